//! How a plan edits a grant's claims.

use super::record::Record;
use super::{Event, GrantMove, Purpose};
use crate::access::work::{Floor, PendingRaise, Revoking, Work};
use crate::access::{
    Claim, Failure, Grant, GrantRules, Happening, Holder, Layers, Level, Moment, Origin, Terms,
};

impl GrantMove {
    pub(in crate::access) fn before(&self) -> Option<&Grant> {
        self.named.as_ref().map(|(before, _)| &**before)
    }

    pub(in crate::access) fn purpose(&self) -> Purpose {
        self.named
            .as_ref()
            .map_or(Purpose::Upkeep, |&(_, purpose)| purpose)
    }

    /// Lets this plan carry on with the grant's unfinished work.
    pub(in crate::access) fn resume(&mut self) -> &mut Purpose {
        let grant = &self.record.grant;
        &mut self
            .named
            .get_or_insert_with(|| (Box::new(grant.clone()), Purpose::Upkeep))
            .1
    }

    /// Makes the grant one that this plan moves.
    pub(in crate::access) fn name(&mut self, origin: &Origin, now: Moment) -> &mut Work {
        self.resume();
        self.record.start_work(origin, now)
    }

    pub(in crate::access) fn work_mut(&mut self) -> Option<&mut Work> {
        self.record.grant.work.as_deref_mut()
    }

    /// Drops its work, and leaves the level as it is.
    pub(in crate::access) fn leave_alone(&mut self) {
        self.record.grant.work = None;
    }

    /// Rule 5: has the grant moved to wanted, in either direction.
    pub(in crate::access) fn reconcile(&mut self, origin: &Origin, now: Moment) {
        self.name(origin, now);
        self.record.ask_for_leading_claim(origin);
    }

    /// Makes or replaces a claim, and audits that. Nothing is raised for it yet.
    pub(in crate::access) fn put_claim(&mut self, holder: &Holder, claim: Claim, origin: &Origin) {
        let claimed = self.grant().claimed();
        self.record
            .note(Happening::Claimed, origin.clone(), Some(claim.terms.level));
        self.record
            .grant
            .claims
            .insert(holder.clone(), claim.into());
        self.credit_lowering(claimed, origin);
    }

    /// Rule 6 for a whole target, where the claim only takes the place of outside access.
    pub(in crate::access) fn adopt_as(&mut self, holder: &Holder, claim: Claim) {
        self.record
            .grant
            .claims
            .insert(holder.clone(), claim.into());
    }

    pub(in crate::access) fn ask(
        &mut self,
        holder: &Holder,
        earlier: Option<Claim>,
        origin: &Origin,
    ) {
        self.record.ask(holder, earlier, origin);
    }

    /// A lowering is the doing of whoever last took its destination down.
    fn credit_lowering(&mut self, claimed_before: Option<Level>, origin: &Origin) {
        let grant = &mut self.record.grant;
        let has_fallen = grant.claimed() < claimed_before;
        if let Some(work) = grant.work.as_mut().filter(|_| has_fallen) {
            work.put_down_to(origin);
        }
    }

    /// Ends the claims that `ends` picks, and tells whether there were any.
    pub(in crate::access) fn end_claims(
        &mut self,
        happening: Happening,
        origin: &Origin,
        now: Moment,
        ends: impl Fn(&Holder, &Claim) -> bool,
    ) -> bool {
        let ended = self
            .grant()
            .claims
            .iter()
            .filter(|(holder, claim)| ends(holder, claim));
        let ended =
            Vec::from_iter(ended.map(|(holder, claim)| (holder.clone(), claim.terms.clone())));
        for (holder, terms) in &ended {
            let (origin, claimed) = (origin.concerning(holder, terms), self.grant().claimed());
            // Expiry is no part of the request at hand, so its refusal must not take it back.
            if happening != Happening::Expired {
                self.resume();
            }
            let work = self.record.start_work(&origin, now);
            work.raises.retain(|raise| raise.holder != *holder);
            if happening == Happening::Expired {
                work.follows_expiry = true;
                work.has_consent |= terms.level.needs_consent_to_lose();
            }
            self.record.grant.claims.remove(holder);
            self.credit_lowering(claimed, &origin);
            self.record.note(happening, origin, Some(terms.level));
        }
        !ended.is_empty()
    }

    pub(in crate::access) fn expire(&mut self, now: Moment) {
        let has_expired = |claim: &Claim| claim.terms.has_expired(now.time);
        if !self.grant().claims.values().any(|claim| has_expired(claim)) {
            return;
        }
        let expired = self.grant().claims.iter();
        let expired = expired.filter(|(_, claim)| has_expired(claim));
        let successors = expired.filter_map(|(holder, claim)| {
            let next = Claim {
                terms: claim.terms.in_force(now.time)?.clone(),
                ..(**claim).clone()
            };
            Some((holder.clone(), next, self.pending_raise(holder).cloned()))
        });
        let successors = Vec::from_iter(successors);
        self.end_claims(Happening::Expired, &Origin::expiry(), now, |_, claim| {
            has_expired(claim)
        });
        for (holder, next, raise) in successors {
            self.work_mut()
                .into_iter()
                .for_each(|work| work.raises.extend(raise.clone()));
            self.step_down(&holder, next, &Origin::expiry());
        }
    }

    fn pending_raise(&self, holder: &Holder) -> Option<&PendingRaise> {
        let mut raises = self.grant().work.iter().flat_map(|work| &work.raises);
        raises.find(|raise| raise.holder == *holder)
    }

    /// Puts a claim in the place of one that gave more. It raises nobody, but where levels are kept
    /// apart it gets a layer of its own.
    fn step_down(&mut self, holder: &Holder, claim: Claim, origin: &Origin) {
        let origin = Origin {
            reason: claim.terms.reason.clone(),
            ..origin.concerning(holder, &claim.terms)
        };
        let grant = self.grant();
        let needs_layer = grant.layers.is_some() && claim.gives() <= grant.live;
        let fallback = needs_layer.then(|| claim.clone());
        self.put_claim(holder, claim, &origin);
        if needs_layer {
            self.ask(holder, fallback, &origin);
        }
    }

    /// Leaves the holder's claim, and what a refusal would bring back, giving no more than `terms`.
    pub(in crate::access) fn cut_down(
        &mut self,
        holder: &Holder,
        terms: &Terms,
        origin: &Origin,
        now: Moment,
    ) {
        let raises = self.work_mut().into_iter().flat_map(|one| &mut one.raises);
        let raises = raises.filter(|raise| raise.holder == *holder);
        for earlier in raises.filter_map(|raise| raise.earlier.as_mut()) {
            earlier.terms = terms.within(&earlier.terms);
        }
        let claim = self.grant().claims.get(holder);
        let Some(claim) = claim.filter(|claim| claim.terms != *terms) else {
            return;
        };
        let cut = terms.within(&claim.terms);
        let cut = Claim {
            terms: if terms.gives_the_same_as(&cut) {
                terms.clone()
            } else {
                cut
            },
            ..(**claim).clone()
        };
        if cut != **claim {
            self.name(origin, now);
            self.step_down(holder, cut, origin);
        }
    }

    /// Makes one holder's claim, and its unfinished work, another's.
    pub(in crate::access) fn transfer(&mut self, from: &Holder, to: &Holder, origin: &Origin) {
        if let Some(work) = self.work_mut() {
            let raisers = work.raises.iter_mut().map(|raise| &mut raise.holder);
            let holders = raisers.chain(&mut work.origin.holder);
            holders
                .filter(|holder| *holder == from)
                .for_each(|holder| holder.clone_from(to));
        }
        if let Some(claim) = self.record.grant.claims.remove(from) {
            let (origin, level) = (origin.concerning(to, &claim.terms), claim.terms.level);
            self.record.grant.claims.insert(to.clone(), claim);
            self.record
                .note(Happening::Transferred, origin, Some(level));
        }
    }

    /// Ends every claim, and the outside access that is not spared.
    pub(in crate::access) fn revoke(&mut self, revoking: Revoking, origin: &Origin, now: Moment) {
        let happening = revoking.happening();
        let ended_claims = self.end_claims(happening, origin, now, |_, _| true);
        let work = self.name(origin, now);
        // Lifting a block calls off an offboarding's revoke, but not one that was asked for by name.
        let by_name = revoking.by_name || work.revoking.is_some_and(|earlier| earlier.by_name);
        (work.revoking, work.restore) = (
            Some(Revoking {
                by_name,
                ..revoking
            }),
            None,
        );
        if !ended_claims {
            work.put_down_to(origin);
        }
        *self.resume() = Purpose::Release;
        if self.grant().outside > revoking.spared {
            let outside = self.grant().outside;
            self.record.grant.take_outside(revoking.spared);
            let origin = Origin {
                holder: None,
                ..origin.clone()
            };
            self.record.note(happening, origin, outside);
        }
    }

    /// Rule 12: from now on, what the user is given is outside access again. What they were seen to
    /// hold is still lowered.
    pub(in crate::access) fn end_offboarding(&mut self) {
        if let Some(work) = self.work_mut() {
            work.revoking.take_if(|revoking| revoking.is_offboarding());
        }
    }

    /// Rule 14.
    pub(in crate::access) fn abandon(&mut self, origin: &Origin) {
        self.resume();
        if let Some(work) = self.work_mut() {
            (work.is_abandoned, work.raises, work.restore) = (true, Vec::new(), None);
        }
        self.record
            .note(Happening::Abandoned, origin.clone(), self.grant().known());
    }

    /// Rule 6, as part of a claim.
    pub(in crate::access) fn import(&mut self, origin: &Origin, spared: Option<Level>) {
        // What a hidden grant holds comes out only as it is raised, and must be imported too.
        let is_hidden = self.unknown().is_some();
        if let Some(work) = self.work_mut().filter(|_| is_hidden) {
            work.revoking.get_or_insert(Revoking {
                spared,
                importing: true,
                by_name: false,
            });
        }
        self.adopt(origin, spared);
    }

    /// Hands the outside access above `spared` to the claims.
    pub(in crate::access) fn adopt(&mut self, origin: &Origin, spared: Option<Level>) {
        if self.grant().outside > spared {
            let outside = self.grant().outside;
            let taken = self.record.grant.take_outside(spared);
            self.record.mark_imported(taken);
            self.record.imported = outside;
            // An unfinished undo leaves outside access alone, and must do so under its new name.
            if let Some(undo) = self.work_mut().and_then(|work| work.undo.as_mut()) {
                undo.to = undo.to.max(outside);
            }
            self.record
                .note(Happening::Imported, origin.clone(), outside);
        }
    }

    /// Brings back the claims from before the raises that Juju has refused.
    pub(in crate::access) fn withdraw_raises(
        &mut self,
        failure: &Failure,
        rules: GrantRules,
        now: Moment,
    ) {
        self.on(Event::Withdrawn, rules);
        let Some(work) = self.work_mut() else { return };
        work.revoking.take_if(|revoking| revoking.importing);
        work.restore = None;
        let own_origin = work.origin.clone();
        for PendingRaise {
            holder,
            earlier,
            imported,
            origin,
        } in std::mem::take(&mut work.raises)
        {
            let Grant { claims, layers, .. } = &mut self.record.grant;
            let current = claims.get(&holder).and_then(|claim| claim.gives());
            let refused = match earlier {
                // Only its layer was refused. The claim came down, and must not go up again.
                Some(earlier) if layers.is_some() && earlier.gives() > current => None,
                Some(earlier) => claims.insert(holder.clone(), earlier.into()),
                None => claims.remove(&holder),
            };
            let origin = Origin {
                reason: Some(failure.message.as_str().into()),
                ..origin.unwrap_or_else(|| own_origin.clone())
            };
            // A repair that keeps failing would otherwise add a record at every scan.
            let is_repair = origin.is_system() && refused.as_ref() == claims.get(&holder);
            self.record.give_back(imported);
            if let Some(refused) = refused.filter(|_| !is_repair) {
                let origin = origin.concerning(&holder, &refused.terms);
                self.record
                    .note(Happening::Refused, origin, Some(refused.terms.level));
            }
        }
        self.expire(now);
    }

    /// Puts back the claims and work from before this plan, and has its raise undone.
    pub(in crate::access) fn roll_back(&mut self, origin: &Origin, rules: GrantRules, now: Moment) {
        let Some((before, _)) = self.named.take() else {
            return;
        };
        let is_the_cause = self.refusal().is_some();
        self.on(Event::Withdrawn, rules);
        let Record {
            grant,
            moved_from,
            imported,
            ..
        } = &mut *self.record;
        let (moved_from, imported) = (*moved_from, imported.take());
        let claims = std::mem::replace(&mut grant.claims, before.claims);
        let held = |layers: Option<Layers>| layers.map(|layers| layers.held);
        let may_be_raised = moved_from.is_some()
            || grant.unanswered != before.unanswered
            || held(grant.layers) != held(before.layers);
        (grant.work, grant.due_at) = (before.work, before.due_at);
        self.record.give_back(imported);
        let had_changed =
            claims != self.grant().claims || self.grant().outside != self.stored.outside;
        if had_changed || is_the_cause {
            let refused = origin.holder.as_ref().and_then(|holder| claims.get(holder));
            let level = refused.map(|claim| claim.terms.level);
            self.record.note(Happening::Refused, origin.clone(), level);
        }
        if may_be_raised {
            let to = moved_from.unwrap_or(self.grant().live);
            self.name(origin, now).undo.get_or_insert(Floor { to });
        }
        self.expire(now);
    }
}
