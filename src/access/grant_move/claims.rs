//! A grant's move as a plan sees it: the claims that it edits, and the events that it passes on.

use super::record::Record;
use super::stage::{Event, Sight, Stage};
use super::transition::transition;
use crate::access::retry::{DOUBT_CHECK, FIRST_RETRY, LONGEST_RETRY, backoff};
use crate::access::work::{Floor, PendingRaise, Revoking, Work};
use crate::access::{
    self, Claim, Failure, Finding, Grant, Happening, Held, Holder, Identity, Inert, Level, Origin,
    Standing, Step, Time, Unknown, UserName,
};

#[derive(Clone, Debug, Default)]
pub struct GrantMove {
    record: Record,
    stage: Stage,
    /// What the ledger holds.
    pub(in crate::access) stored: Grant,
    /// The record before this plan named it, and why it did. Only a named grant moves.
    named: Option<(Grant, Purpose)>,
}

/// What the request said about the grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::access) enum Purpose {
    /// Nothing of its own: it is reconciled, or its earlier work goes on.
    Upkeep,
    /// If the raise `is_essential`, its refusal fails the whole request.
    Claim {
        level: Level,
        is_essential: bool,
    },
    Release,
}

/// What others may ask.
impl GrantMove {
    pub fn grant(&self) -> &Grant {
        &self.record.grant
    }

    pub fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// Whether the request claimed or released this grant.
    pub fn is_addressed(&self) -> bool {
        self.purpose() != Purpose::Upkeep
    }

    /// Whether this plan has work here that is not finished.
    pub fn is_pending(&self) -> bool {
        self.is_named() && self.grant().is_pending()
    }

    /// The levels before and after, if this plan moved the grant in Juju.
    pub fn movement(&self) -> Option<(Option<Level>, Option<Level>)> {
        let from = self.record.moved_from.filter(|_| self.is_named())?;
        (from != self.grant().live).then_some((from, self.grant().live))
    }

    /// Why the latest read could not tell what the user holds.
    pub fn unknown(&self) -> Option<Unknown> {
        self.stage.sight().and_then(Sight::unknown)
    }

    pub fn awaits_read(&self) -> bool {
        self.is_pending() && matches!(self.stage, Stage::Unread | Stage::Answered(..))
    }

    /// The destination of a lowering that Juju has accepted, and that is still to be read back.
    pub fn lowered_to(&self) -> Option<Option<Level>> {
        let Stage::Answered(attempt, Ok(())) = &self.stage else {
            return None;
        };
        (!attempt.step.is_raise()).then(|| attempt.step.destination())
    }
}

/// Moving it.
impl GrantMove {
    pub(in crate::access) fn new(grant: Grant) -> Self {
        Self {
            stored: grant.clone(),
            record: Record {
                grant,
                ..Record::default()
            },
            ..Self::default()
        }
    }

    pub(in crate::access) fn on(&mut self, event: Event, rules: Standing) {
        let stage = std::mem::take(&mut self.stage);
        self.stage = transition(stage, event, &mut self.record, rules);
    }

    #[cfg(test)]
    pub(super) fn stage_name(&self) -> String {
        let stage = format!("{:?}", self.stage);
        stage.split('(').next().unwrap_or_default().to_owned()
    }

    pub(in crate::access) fn due_step(&self) -> Option<Step> {
        let Stage::Due(_, step) = self.stage else {
            return None;
        };
        Some(step)
    }

    pub(in crate::access) fn refusal(&self) -> Option<&Failure> {
        let Stage::Refused(_, failure) = &self.stage else {
            return None;
        };
        Some(failure)
    }

    /// Whether the request still needs this holder's raise.
    pub(in crate::access) fn is_essential(&self, holder: Option<&Holder>) -> bool {
        let mut raises = self.grant().work.iter().flat_map(|work| &work.raises);
        matches!(
            self.purpose(),
            Purpose::Claim {
                is_essential: true,
                ..
            }
        ) && raises.any(|raise| Some(&raise.holder) == holder)
    }

    /// For a dry run: what the read after its latest step would show.
    pub(in crate::access) fn foreseen_finding(&self) -> Option<Finding> {
        let Stage::Answered(attempt, outcome) = &self.stage else {
            return None;
        };
        let level = match outcome {
            Ok(()) => attempt.step.destination(),
            Err(_) => self.grant().live,
        };
        Some(match attempt.sight.unknown() {
            Some(why) if !(why == Unknown::Masked && attempt.step.is_raise()) => {
                Finding::Unknown(why)
            }
            Some(_) | None => level
                .map(Held::Level)
                .map_or(Finding::Nothing, Finding::Holds),
        })
    }

    pub(in crate::access) fn blame(&mut self, error: &str) {
        self.record.blame(error);
    }

    pub(in crate::access) fn take_events(&mut self) -> Vec<access::Event> {
        std::mem::take(&mut self.record.events)
    }

    pub(in crate::access) fn revoked_unseen(&self) -> bool {
        self.record.revoked_unseen
    }

    /// Sets when a job next looks at the grant. `jitter`, from 0 to 1, is given once this plan has
    /// given up, and spreads out retries that failed together.
    pub(in crate::access) fn schedule(&mut self, now: Time, jitter: Option<f64>) {
        let named = self.is_named();
        let grant = &mut self.record.grant;
        let work = grant.work.as_mut().filter(|work| !work.is_abandoned);
        grant.due_at = match (work, &grant.doubt, jitter) {
            (None, None, _) => None,
            (None, Some(_), _) => grant.due_at.filter(|_| !named).or(Some(now + DOUBT_CHECK)),
            (Some(_), ..) if !named => grant.due_at.or(Some(now)),
            // Counts only if the gateway dies before this plan ends.
            (Some(_), _, None) => Some(now + FIRST_RETRY),
            (Some(work), late, Some(jitter)) => {
                let longest = late.as_ref().map_or(LONGEST_RETRY, |_| DOUBT_CHECK);
                let delay = backoff(work.attempts, longest, jitter);
                work.attempts = work.attempts.saturating_add(1);
                Some(now + delay)
            }
        };
    }
}

/// Who the user is.
impl GrantMove {
    /// Keeps a caller's capitals. Juju's own spelling replaces them, where a read gives it.
    pub(in crate::access) fn spell(&mut self, key: &UserName, typed: &UserName) {
        if typed != key {
            self.record.grant.identity.spelling = Some(typed.clone());
        }
    }

    pub(in crate::access) fn set_any_case(&mut self, any_case: bool) {
        self.record.grant.any_case = any_case;
    }

    /// Moves the record to another spelling of its user.
    pub(in crate::access) fn hand_over(&mut self) -> Grant {
        let mut grant = std::mem::take(&mut self.record.grant);
        grant.identity.spelling = None;
        grant
    }

    pub(in crate::access) fn take_over(&mut self, grant: Grant) {
        self.record.grant = grant;
    }

    /// Rule 13. `leftovers_stay` tells whether a removed user's grant here passes to their namesake.
    pub(in crate::access) fn identify(
        &mut self,
        user: &UserName,
        found: &Identity,
        leftovers_stay: bool,
    ) {
        let recorded = &mut self.record.grant.identity;
        if let Some(spelling) = &found.spelling {
            recorded.spelling = (spelling != user).then(|| spelling.clone());
        }
        // A removed account stays on record, so that the next one is seen to be another.
        let account = found.account.as_ref();
        let Some(account) = account.filter(|one| !one.is_nobody() || recorded.account.is_none())
        else {
            return;
        };
        let earlier = recorded.account.replace(account.clone());
        if user.is_local() && earlier.is_some_and(|earlier| account.replaces(&earlier)) {
            let reason = "the user was removed, and the name is now a new account's";
            self.part_with_predecessor(leftovers_stay, reason);
        }
    }

    /// Its cloud has been removed, and all access with it.
    pub(in crate::access) fn outlive_cloud(&mut self) {
        if self.grant().claimed().is_some() || self.grant().live_name().is_some() {
            self.part_with_predecessor(false, "the cloud was removed");
        }
        self.record.grant.work = None;
    }

    /// The user or the target has been replaced by a namesake, or is about to be.
    fn part_with_predecessor(&mut self, leftovers_stay: bool, reason: &str) {
        let grant = &mut self.record.grant;
        let before = grant.live_name();
        for claim in grant.claims.values_mut() {
            claim.inert = Some(Inert::Predecessor);
        }
        if let Some(work) = &mut grant.work {
            (work.raises, work.restore) = (Vec::new(), None);
        }
        // All that the namesake has is then someone else's doing.
        if !leftovers_stay {
            (grant.live, grant.outside, grant.foreign) = (None, None, None);
        }
        if before.is_some() || !grant.claims.is_empty() {
            let origin = Origin {
                reason: Some(reason.to_owned()),
                ..Origin::system("drift")
            };
            self.record.events.push(access::Event {
                before,
                after: grant.live_name(),
                ..access::Event::new(Happening::Observed, origin)
            });
        }
    }
}

/// Editing its claims.
impl GrantMove {
    pub(in crate::access) fn before(&self) -> Option<&Grant> {
        self.named.as_ref().map(|(before, _)| before)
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
            .get_or_insert_with(|| (grant.clone(), Purpose::Upkeep))
            .1
    }

    /// Makes the grant one that this plan moves.
    pub(in crate::access) fn name(&mut self, origin: &Origin, now: Time) -> &mut Work {
        self.resume();
        self.record.start_work(origin, now)
    }

    pub(in crate::access) fn work_mut(&mut self) -> Option<&mut Work> {
        self.record.grant.work.as_mut()
    }

    /// Leaves the grant as it was before a repair named it.
    pub(in crate::access) fn leave_alone(&mut self) {
        self.record.grant.work = None;
    }

    /// Rule 5: has the grant moved to wanted, in either direction.
    pub(in crate::access) fn reconcile(&mut self, origin: &Origin, now: Time) {
        self.name(origin, now);
        self.record.ask_for_leading_claim(origin);
    }

    /// Makes or replaces a claim, and audits that. Nothing is raised for it yet.
    pub(in crate::access) fn put_claim(&mut self, holder: &Holder, claim: Claim, origin: &Origin) {
        let claimed = self.grant().claimed();
        self.record
            .note(Happening::Claimed, origin.clone(), Some(claim.terms.level));
        self.record.grant.claims.insert(holder.clone(), claim);
        self.credit_lowering(claimed, origin);
    }

    /// Rule 6 for a whole target, where the claim only takes the place of outside access.
    pub(in crate::access) fn adopt_as(&mut self, holder: &Holder, claim: Claim) {
        self.record.grant.claims.insert(holder.clone(), claim);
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
        now: Time,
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

    pub(in crate::access) fn expire(&mut self, now: Time) {
        let has_expired = |claim: &Claim| claim.terms.has_expired(now);
        if self.grant().claims.values().any(has_expired) {
            self.end_claims(Happening::Expired, &Origin::expiry(), now, |_, claim| {
                has_expired(claim)
            });
        }
    }

    /// Ends every claim, and the outside access that is not spared.
    pub(in crate::access) fn revoke(&mut self, revoking: Revoking, origin: &Origin, now: Time) {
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
            let outside = std::mem::replace(&mut self.record.grant.outside, revoking.spared);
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
            let outside = std::mem::replace(&mut self.record.grant.outside, spared);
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
        rules: Standing,
        now: Time,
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
            let claims = &mut self.record.grant.claims;
            let refused = match earlier {
                Some(earlier) => claims.insert(holder.clone(), earlier),
                None => claims.remove(&holder),
            };
            let origin = Origin {
                reason: Some(failure.message.clone()),
                ..origin.unwrap_or_else(|| own_origin.clone())
            };
            // A repair that keeps failing would otherwise add a record at every scan.
            let is_repair = origin.is_system() && refused.as_ref() == claims.get(&holder);
            self.record.credit_outside(imported.min(self.grant().live));
            if let Some(refused) = refused.filter(|_| !is_repair) {
                let origin = origin.concerning(&holder, &refused.terms);
                self.record
                    .note(Happening::Refused, origin, Some(refused.terms.level));
            }
        }
        self.expire(now);
    }

    /// Puts back the claims and work from before this plan, and has its raise undone.
    pub(in crate::access) fn roll_back(&mut self, origin: &Origin, rules: Standing, now: Time) {
        let Some((before, _)) = self.named.take() else {
            return;
        };
        self.on(Event::Withdrawn, rules);
        let Record {
            grant,
            moved_from,
            imported,
            ..
        } = &mut self.record;
        let (moved_from, imported) = (*moved_from, imported.take());
        let claims = std::mem::replace(&mut grant.claims, before.claims);
        let may_be_raised = moved_from.is_some() || grant.doubt != before.doubt;
        (grant.work, grant.due_at) = (before.work, before.due_at);
        self.record.credit_outside(imported.min(self.grant().live));
        if claims != self.grant().claims || self.grant().outside != self.stored.outside {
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
