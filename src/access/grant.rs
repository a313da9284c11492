//! The ledger's record of one user on one target, and the rules that depend on it alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Claim, Held, Holder, Identity, Kind, Level, Origin, Time, spelled_enum};

spelled_enum! {
    /// A grant is in the first of these that applies.
    State {
        TargetGone = "target_gone",
        Pending = "pending",
        Unverified = "unverified",
        Drifted = "drifted",
        Unmanaged = "unmanaged",
        InSync = "in_sync",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// The spelling is `None` where it is that of the key.
    pub identity: Identity,
    pub claims: BTreeMap<Holder, Claim>,
    /// The level last read or confirmed.
    pub live: Option<Level>,
    /// A live level that the gateway does not know, and so never writes over.
    pub foreign: Option<String>,
    pub outside: Option<Level>,
    /// Juju did not list the user at the last read, and that proved nothing.
    pub unverified: bool,
    /// A level that Juju shows for the user, and that has proved not to be their own.
    pub inherited: Option<Level>,
    /// The user's name was lower-cased for a controller that ignores case.
    pub any_case: bool,
    pub observed_at: Option<Time>,
    pub doubt: Option<Doubt>,
    pub work: Option<Work>,
    /// When a job should next look at the doubt or the work.
    pub due_at: Option<Time>,
}

/// Changes that were sent and not answered. Juju has no cancel, so they can still land.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// The highest of their destinations.
    pub level: Option<Level>,
    pub until: Time,
    /// Where the latest of them leads, and who sent it.
    pub latest: Option<Level>,
    pub origin: Origin,
}

/// A write that named this grant and has not finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub origin: Origin,
    pub since: Time,
    pub asks: Vec<Ask>,
    pub undo: Option<Undo>,
    pub revoking: Option<Revoking>,
    pub attempts: u32,
    pub last_error: Option<String>,
}

/// A claim whose level has not yet been seen in Juju. Only an ask ever raises a grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    pub holder: Holder,
    /// What the holder's claim goes back to if Juju refuses.
    pub earlier: Option<Claim>,
    /// The outside access that the claim took over, which a refusal gives back.
    pub imported: Option<Level>,
}

/// Takes back the raise of a refused request, even where a claim would allow it to stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undo {
    pub to: Option<Level>,
}

/// Until the work is done, nothing above `spared` counts as outside access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revoking {
    pub spared: Option<Level>,
    /// An import of a grant that cannot be read, not a revoke.
    pub importing: bool,
}

/// What the rules need to know about a grant's target and user.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub kind: Kind,
    pub exclusive: bool,
    /// Outside access up to this level is protected.
    pub spared: Option<Level>,
}

impl Grant {
    /// The highest level that the gateway has seen or may itself have caused.
    pub fn known(&self) -> Option<Level> {
        self.live
            .max(self.doubt.as_ref().and_then(|doubt| doubt.level))
    }

    pub fn claimed(&self) -> Option<Level> {
        self.leading_claim().map(|(_, claim)| claim.terms.level)
    }

    /// The highest claim that was made for the account that now has the name.
    pub(super) fn leading_claim(&self) -> Option<(&Holder, &Claim)> {
        let current = self.claims.iter();
        let current = current.filter(|(_, claim)| !claim.for_former_account);
        current.max_by_key(|(_, claim)| claim.terms.level)
    }

    /// Whether a former account's claim names more than the user holds.
    pub(super) fn falls_short_of_a_former_account(&self) -> bool {
        let mut claims = self.claims.values();
        claims.any(|claim| claim.for_former_account && Some(claim.terms.level) > self.live)
    }

    pub(super) fn level_claimed_by(&self, holder: &Holder) -> Option<Level> {
        let claim = self.claims.get(holder)?;
        (!claim.for_former_account).then_some(claim.terms.level)
    }

    pub(super) fn asked(&self) -> Option<Level> {
        let asks = self.work.iter().flat_map(|work| &work.asks);
        asks.filter_map(|ask| self.level_claimed_by(&ask.holder))
            .max()
    }

    pub(super) fn revoking(&self) -> Option<Revoking> {
        self.work.as_ref().and_then(|work| work.revoking)
    }

    /// Rule 1.
    pub(super) fn observe(&mut self, held: Option<&Held>) {
        let (live, foreign) = match held {
            Some(Held::Foreign(name)) => (None, Some(name.clone())),
            Some(&Held::Level(level)) => (Some(level), None),
            None => (None, None),
        };
        if live > self.known().max(self.claimed()) {
            self.credit_outside(live);
        }
        if foreign.is_none() {
            self.outside = self.outside.min(live);
        }
        (self.live, self.foreign) = (live, foreign);
    }

    /// Notes that someone else gave this level.
    pub(super) fn credit_outside(&mut self, level: Option<Level>) {
        let level = self
            .revoking()
            .map_or(level, |revoking| level.min(revoking.spared));
        self.outside = self.outside.max(level);
    }

    /// Rule 2.
    pub fn wanted(&self, standing: Standing) -> Option<Level> {
        let outside = if standing.exclusive {
            self.outside.min(standing.spared)
        } else {
            self.outside
        };
        self.claimed().max(outside)
    }

    /// Rule 3: where a write that names this grant leaves it.
    pub fn destination(&self, standing: Standing) -> Option<Level> {
        let from = if self.unverified {
            self.known()
        } else {
            self.live
        };
        self.ceiling(standing).min(from).max(self.asked())
    }

    /// What unfinished work is heading for, even if a change that is in doubt has landed.
    pub fn heading(&self, standing: Standing) -> Option<Level> {
        self.ceiling(standing).min(self.known()).max(self.asked())
    }

    fn ceiling(&self, standing: Standing) -> Option<Level> {
        match self.work.as_ref().and_then(|work| work.undo) {
            // An undo restores what was there, including what exclusivity would remove.
            Some(undo) => self.claimed().min(undo.to).max(self.outside),
            None => self.wanted(standing),
        }
    }

    /// Whether a change that landed late left the user with more than anyone accounts for.
    pub(super) fn has_excess(&self) -> bool {
        let level = if self.unverified {
            self.known()
        } else {
            self.live
        };
        level > self.claimed().max(self.outside)
    }

    /// The state while the target exists.
    pub fn state(&self, standing: Standing) -> State {
        if self.work.is_some() {
            State::Pending
        } else if self.unverified {
            State::Unverified
        } else if self.needs_repair(standing) || self.falls_short_of_a_former_account() {
            State::Drifted
        } else if self.claims.is_empty() {
            State::Unmanaged
        } else {
            State::InSync
        }
    }

    /// Rule 5: whether it has drifted in a way that a write could mend.
    pub fn needs_repair(&self, standing: Standing) -> bool {
        self.work.is_none()
            && !self.unverified
            && self.foreign.is_none()
            && self.live != self.wanted(standing)
    }

    pub fn is_protected(&self, standing: Standing) -> bool {
        self.foreign.is_some() || self.outside.min(standing.spared).is_some()
    }

    /// The live level as Juju spells it.
    pub fn live_name(&self) -> Option<String> {
        self.foreign
            .clone()
            .or_else(|| self.live.map(|level| level.to_string()))
    }

    pub fn outside_name(&self) -> Option<String> {
        self.foreign
            .clone()
            .or_else(|| self.outside.map(|level| level.to_string()))
    }

    /// Whether there is no access, claim or work to show. A doubt alone is only watched.
    pub fn is_vacant(&self) -> bool {
        self.claims.is_empty()
            && self.live.is_none()
            && self.foreign.is_none()
            && self.work.is_none()
    }

    /// Whether a raise is unfinished, to a level that Juju has not confirmed.
    pub fn is_raising(&self) -> bool {
        self.asked() > self.live
    }

    /// Whether an expired claim's level is not yet lowered.
    pub fn is_overdue(&self) -> bool {
        let expiry = |work: &Work| work.origin.actor == Origin::system("expiry").actor;
        self.work.as_ref().is_some_and(expiry)
    }

    /// Whether an offboarding's revoke is unfinished. The work does not tell it from other revokes.
    pub fn is_offboarding(&self) -> bool {
        self.revoking().is_some_and(|revoking| !revoking.importing)
    }

    /// Whether the ledger can forget it.
    pub(super) fn is_void(&self) -> bool {
        self.is_vacant() && self.doubt.is_none()
    }

    /// Whether a job has something to do for it.
    pub fn is_due(&self, now: Time) -> bool {
        self.due_at.is_some_and(|due| due <= now)
            || self
                .claims
                .values()
                .any(|claim| claim.terms.has_expired(now))
    }

    /// Who keeps the user's access in place, for messages.
    pub(super) fn holders(&self) -> Vec<String> {
        let claims = self.claims.iter();
        let claims = claims.map(|(holder, claim)| format!("{holder} claims {}", claim.terms.level));
        let outside = self
            .outside_name()
            .map(|level| format!("{level} was given outside the gateway"));
        claims.chain(outside).collect()
    }
}
