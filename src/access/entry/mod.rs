//! One grant in the course of one change: its record, and what this change has learnt of it.
//!
//! This file edits claims. `observe` takes in what Juju shows, and `drive` moves the level.

mod drive;
mod observe;

use super::grant::{Ask, Doubt, Revoking, Undo, Work};
use super::{
    Claim, Event, Failure, Grant, Happening, Holder, Level, Origin, Step, Time, Unknown, UserName,
};

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub grant: Grant,
    /// What the ledger holds.
    pub(super) stored: Grant,
    pub(super) events: Vec<Event>,
    /// The record before this change named it. Only a named grant moves.
    pub(super) before: Option<Grant>,
    pub(super) purpose: Purpose,
    /// A refused raise fails the whole request.
    pub(super) demanded: bool,
    pub(super) refusal: Option<Failure>,
    /// The level that this change first moved the grant from.
    moved_from: Option<Option<Level>>,
    sight: Sight,
    flight: Option<Flight>,
    /// The highest level that a hidden grant has been proved to reach.
    rung: Option<Level>,
    /// Juju has answered a lowering that no read can confirm.
    lowered: bool,
    /// Juju cannot do the lowering yet, so waiting is pointless.
    stuck: bool,
    /// Its next step must not share a call with another target's.
    pub(super) goes_alone: bool,
    /// Only Juju's answer to a raise meets an ask on a hidden grant, not the ledger's word.
    insists: bool,
    is_spelled_by_juju: bool,
}

/// What the request said about the grant, which decides its warnings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Purpose {
    #[default]
    Nothing,
    Claim(Level),
    Release,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Sight {
    /// Nothing may be sent before the next read.
    #[default]
    Unread,
    Listed,
    Hidden(Unknown),
}

/// A step that has been sent, until its result is certain.
#[derive(Clone, Debug)]
struct Flight {
    step: Step,
    earlier_doubt: Option<Doubt>,
    failure: Option<Failure>,
}

impl Entry {
    pub(super) fn new(grant: Grant) -> Self {
        Self {
            stored: grant.clone(),
            grant,
            ..Self::default()
        }
    }

    pub fn is_named(&self) -> bool {
        self.before.is_some()
    }

    /// Whether the request claimed or released this grant.
    pub fn is_addressed(&self) -> bool {
        self.purpose != Purpose::Nothing
    }

    /// The levels before and after, if this change moved the grant in Juju.
    pub fn movement(&self) -> Option<(Option<Level>, Option<Level>)> {
        let from = self.moved_from?;
        (from != self.grant.live).then_some((from, self.grant.live))
    }

    /// Keeps a caller's capitals, where Juju has not said how it spells the user.
    pub(super) fn spell(&mut self, key: &UserName, typed: &UserName) {
        if typed != key && !self.is_spelled_by_juju {
            self.grant.identity.spelling = Some(typed.clone());
        }
    }

    /// Why the latest read could not tell what the user holds.
    pub fn unknown(&self) -> Option<Unknown> {
        match self.sight {
            Sight::Hidden(why) => Some(why),
            Sight::Unread | Sight::Listed => None,
        }
    }

    /// Lets this change carry on with the grant's unfinished work.
    pub(super) fn resume(&mut self) {
        self.before.get_or_insert_with(|| self.grant.clone());
    }

    /// Makes the grant one that this change moves. Unfinished work is inherited.
    pub(super) fn name(&mut self, origin: &Origin, now: Time) -> &mut Work {
        self.resume();
        self.start_work(origin, now)
    }

    fn start_work(&mut self, origin: &Origin, now: Time) -> &mut Work {
        self.grant.due_at = Some(now);
        let work = self.grant.work.get_or_insert_with(|| Work {
            origin: origin.clone(),
            since: now,
            asks: Vec::new(),
            undo: None,
            revoking: None,
            attempts: 0,
            last_error: None,
        });
        work.origin.clone_from(origin);
        work
    }

    /// Audits something that moved no level.
    pub(super) fn note(&mut self, happening: Happening, origin: Origin, access: Option<Level>) {
        let live = self.grant.live_name();
        self.events.push(Event {
            happening,
            origin,
            access,
            before: live.clone(),
            after: live,
        });
    }

    /// Has the grant raised to the holder's claim. `earlier` is what a refusal brings back.
    pub(super) fn ask(&mut self, holder: &Holder, earlier: Option<Claim>, imported: Option<Level>) {
        let Some(work) = &mut self.grant.work else {
            return;
        };
        // A claim that never took effect is nothing to go back to.
        match work.asks.iter_mut().find(|ask| ask.holder == *holder) {
            Some(ask) => ask.imported = ask.imported.max(imported),
            None => work.asks.push(Ask {
                holder: holder.clone(),
                earlier,
                imported,
            }),
        }
    }

    /// Rule 5: has the grant moved to wanted, in either direction.
    pub(super) fn reconcile(&mut self, origin: &Origin, now: Time) {
        self.name(origin, now);
        self.insists = true;
        if let Some((holder, claim)) = self.grant.leading_claim() {
            let (holder, claim) = (holder.clone(), claim.clone());
            self.ask(&holder, Some(claim), None);
        }
    }

    /// Ends the claims that `ends` picks, and tells whether there were any.
    pub(super) fn end_claims(
        &mut self,
        happening: Happening,
        origin: &Origin,
        now: Time,
        ends: impl Fn(&Holder, &Claim) -> bool,
    ) -> bool {
        let claims = self
            .grant
            .claims
            .iter()
            .filter(|(holder, claim)| ends(holder, claim));
        let ended: Vec<_> = claims
            .map(|(holder, claim)| (holder.clone(), claim.terms.clone()))
            .collect();
        for (holder, terms) in &ended {
            let origin = origin.concerning(holder, terms);
            // Expiry is no part of the request at hand, so its refusal must not take it back.
            if happening != Happening::Expired {
                self.resume();
            }
            self.start_work(&origin, now)
                .asks
                .retain(|ask| ask.holder != *holder);
            self.grant.claims.remove(holder);
            self.note(happening, origin, Some(terms.level));
        }
        !ended.is_empty()
    }

    pub(super) fn expire(&mut self, now: Time) {
        if self
            .grant
            .claims
            .values()
            .any(|claim| claim.terms.has_expired(now))
        {
            let origin = Origin::system("expiry");
            self.end_claims(Happening::Expired, &origin, now, |_, claim| {
                claim.terms.has_expired(now)
            });
        }
    }

    /// Ends every claim, and the outside access above `spared`.
    pub(super) fn revoke(
        &mut self,
        happening: Happening,
        origin: &Origin,
        spared: Option<Level>,
        now: Time,
    ) {
        self.end_claims(happening, origin, now, |_, _| true);
        self.name(origin, now).revoking = Some(Revoking {
            spared,
            importing: false,
        });
        self.purpose = Purpose::Release;
        if self.grant.outside > spared {
            let outside = std::mem::replace(&mut self.grant.outside, spared);
            self.note(
                happening,
                Origin {
                    holder: None,
                    ..origin.clone()
                },
                outside,
            );
        }
    }

    /// Rule 6, as part of a claim.
    pub(super) fn import(&mut self, origin: &Origin, spared: Option<Level>) -> Option<Level> {
        // What a hidden grant holds comes out only as it is raised, and must be imported too.
        if let (Some(work), true) = (&mut self.grant.work, self.grant.unverified) {
            work.revoking.get_or_insert(Revoking {
                spared,
                importing: true,
            });
        }
        self.adopt(origin, spared)
    }

    /// Hands the outside access above `spared` to the claims, and returns what it was.
    pub(super) fn adopt(&mut self, origin: &Origin, spared: Option<Level>) -> Option<Level> {
        if self.grant.outside <= spared {
            return None;
        }
        let outside = std::mem::replace(&mut self.grant.outside, spared);
        self.note(Happening::Imported, origin.clone(), outside);
        outside
    }

    /// Brings back the claims from before the raises that Juju has refused.
    pub(super) fn withdraw_asks(&mut self, failure: &Failure, now: Time) {
        let Some(work) = &mut self.grant.work else {
            return;
        };
        work.revoking = work.revoking.filter(|revoking| !revoking.importing);
        let origin = Origin {
            reason: Some(failure.message.clone()),
            ..work.origin.clone()
        };
        for Ask {
            holder,
            earlier,
            imported,
        } in std::mem::take(&mut work.asks)
        {
            let refused = match earlier {
                Some(earlier) => self.grant.claims.insert(holder.clone(), earlier),
                None => self.grant.claims.remove(&holder),
            };
            self.grant.credit_outside(imported.min(self.grant.live));
            // A repair that keeps failing would otherwise add a record at every scan.
            let is_repair =
                origin.is_system() && refused.as_ref() == self.grant.claims.get(&holder);
            if let Some(refused) = refused.filter(|_| !is_repair) {
                let origin = origin.concerning(&holder, &refused.terms);
                self.note(Happening::Refused, origin, Some(refused.terms.level));
            }
        }
        self.expire(now);
    }

    /// Puts back the claims and work from before this change, and has its raise undone.
    pub(super) fn roll_back(&mut self, origin: &Origin, now: Time) {
        let Some(before) = self.before.take() else {
            return;
        };
        let claims = std::mem::replace(&mut self.grant.claims, before.claims);
        let may_be_raised = self.moved_from.is_some() || self.grant.doubt != before.doubt;
        self.grant.work = before.work;
        self.grant.due_at = before.due_at;
        self.grant
            .credit_outside(before.outside.min(self.grant.live));
        self.refusal = None;
        self.demanded = false;
        if claims != self.grant.claims || self.grant.outside != self.stored.outside {
            let refused = origin.holder.as_ref().and_then(|holder| claims.get(holder));
            self.note(
                Happening::Refused,
                origin.clone(),
                refused.map(|claim| claim.terms.level),
            );
        }
        if may_be_raised {
            let work = self.name(origin, now);
            work.undo.get_or_insert(Undo { to: before.live });
        }
        self.expire(now);
    }
}
