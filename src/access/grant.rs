//! The ledger's record of one user on one target, and the rules that depend on it alone.

use std::collections::BTreeMap;

use super::work::{Revoking, UnansweredChange, Work};
use super::{
    Claim, Holder, Identity, Kind, Layers, Level, Migration, Moment, Origin, SteadyTime, Time,
    has_come, spelled_enum,
};

spelled_enum! {
    /// A grant is in the first of these that applies.
    State {
        TargetGone = "target_gone",
        Abandoned = "abandoned",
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
    /// Boxed, because a map keeps room for eleven even where a grant has one.
    pub claims: BTreeMap<Holder, Box<Claim>>,
    /// The level last read or confirmed.
    pub live: Option<Level>,
    /// A live level that the gateway does not know, and so never writes over.
    pub foreign: Option<String>,
    pub outside: Option<Level>,
    /// Only where the controller keeps levels apart.
    pub layers: Option<Layers>,
    /// The last read could not tell what the user holds.
    pub unverified: bool,
    /// A level that Juju shows for the user, and that has proved not to be their own.
    pub inherited: Option<Level>,
    /// The user's name was lower-cased for a controller that ignores case.
    pub any_case: bool,
    pub observed_at: Option<Time>,
    /// These two are large and seldom there, and a plan holds several copies of each grant.
    pub unanswered: Option<Box<UnansweredChange>>,
    pub work: Option<Box<Work>>,
    /// When a job should next look at the unanswered change or the work.
    pub due_at: Option<SteadyTime>,
}

/// What the rules need to know about a grant's target and user.
#[derive(Clone, Copy, Debug)]
pub struct GrantRules {
    pub kind: Kind,
    pub exclusive: bool,
    /// Outside access up to this level is protected.
    pub spared: Option<Level>,
    pub migration: Migration,
}

impl Grant {
    /// The highest level that the gateway has seen or may itself have caused.
    pub fn known(&self) -> Option<Level> {
        self.live
            .max(self.unanswered.as_ref().and_then(|one| one.level))
    }

    /// Whether a migration may yet put back a level that the grant has now.
    pub(super) fn is_moving(&self, rules: GrantRules) -> bool {
        match rules.migration {
            Migration::None => false,
            Migration::UnderWay | Migration::Unawaited => true,
            Migration::Untold => self.unanswered.as_ref().is_some_and(|one| one.is_copied),
        }
    }

    /// The highest level that the user may hold now, as far as the gateway can tell.
    pub(super) fn presumed(&self) -> Option<Level> {
        match self.unverified {
            true => self.known(),
            false => self.live,
        }
    }

    /// The lowest level that the user may hold, if nobody else has changed it.
    pub(super) fn assured(&self) -> Option<Level> {
        let floor = self.unanswered.as_ref().and_then(|one| one.floor);
        floor.map_or(self.live, |floor| floor.to.min(self.live))
    }

    pub fn claimed(&self) -> Option<Level> {
        self.claims.values().filter_map(|claim| claim.gives()).max()
    }

    pub(super) fn leading_claim(&self) -> Option<(&Holder, &Claim)> {
        let claims = self
            .claims
            .iter()
            .map(|(holder, claim)| (holder, &**claim))
            .filter(|(_, claim)| claim.gives().is_some());
        claims.max_by_key(|(_, claim)| claim.terms.level)
    }

    /// A claim that gives nothing, and names more than the user holds.
    pub(super) fn unmet_inert_claim(&self) -> Option<&Claim> {
        let mut claims = self.claims.values().map(Box::as_ref);
        claims.find(|claim| claim.inert.is_some() && Some(claim.terms.level) > self.live)
    }

    /// The level that unfinished work must raise it to. Nothing else ever raises a grant.
    pub(super) fn asked(&self) -> Option<Level> {
        self.asked_levels().max().max(self.work.as_ref()?.restore)
    }

    pub(super) fn asked_levels(&self) -> impl Iterator<Item = Level> {
        let raises = self.work.iter().flat_map(|work| &work.raises);
        raises.filter_map(|raise| self.claims.get(&raise.holder)?.gives())
    }

    /// Whose doing the next raise is.
    pub(super) fn raiser(&self) -> Option<&Origin> {
        let work = self.work.as_ref()?;
        let raises = work.raises.iter();
        let highest = raises.max_by_key(|raise| self.claims.get(&raise.holder)?.gives());
        highest
            .and_then(|raise| raise.origin.as_ref())
            .or(Some(&work.origin))
    }

    pub(super) fn revoking(&self) -> Option<Revoking> {
        self.work.as_ref().and_then(|work| work.revoking)
    }

    /// Rule 2.
    pub fn wanted(&self, rules: GrantRules) -> Option<Level> {
        let outside = if rules.exclusive {
            self.outside_up_to(rules.spared)
        } else {
            self.outside
        };
        self.claimed().max(outside)
    }

    /// Rule 3: where a write that names this grant leaves it.
    pub fn destination(&self, rules: GrantRules) -> Option<Level> {
        self.ceiling(rules).min(self.presumed()).max(self.asked())
    }

    /// What unfinished work is heading for, even if an unanswered change has landed.
    pub fn heading(&self, rules: GrantRules) -> Option<Level> {
        self.ceiling(rules).min(self.known()).max(self.asked())
    }

    fn ceiling(&self, rules: GrantRules) -> Option<Level> {
        match self.work.as_ref().and_then(|work| work.undo) {
            // An undo restores what was there, including what exclusivity would remove.
            Some(undo) => self.claimed().min(undo.to).max(self.outside),
            None => self.wanted(rules),
        }
    }

    /// Whether the user has more than anyone accounts for.
    pub(super) fn has_excess(&self) -> bool {
        self.presumed() > self.claimed().max(self.outside)
            || self
                .spare_layers()
                .iter()
                .any(|level| Some(level) < self.live)
    }

    /// The state while the target exists.
    pub fn state(&self, rules: GrantRules) -> State {
        if self.is_abandoned() {
            State::Abandoned
        } else if self.work.is_some() {
            State::Pending
        } else if self.unverified {
            State::Unverified
        } else if self.needs_repair(rules) || self.unmet_inert_claim().is_some() {
            State::Drifted
        } else if self.claims.is_empty() {
            State::Unmanaged
        } else {
            State::InSync
        }
    }

    /// Rule 5: whether it has drifted in a way that a write could mend.
    pub fn needs_repair(&self, rules: GrantRules) -> bool {
        self.work.is_none()
            && !self.unverified
            && self.foreign.is_none()
            && (self.live != self.wanted(rules)
                || self.claimed().is_some_and(|level| !self.meets(level)))
    }

    pub fn is_pending(&self) -> bool {
        self.work.is_some() && !self.is_abandoned()
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.is_abandoned)
    }

    /// Whether a claim has expired, and its level is not yet lowered.
    pub fn is_overdue(&self) -> bool {
        let work = self.work.as_ref();
        let has_expired = work.is_some_and(|one| one.follows_expiry || one.origin.is_expiry());
        has_expired && self.known() > self.claimed().max(self.outside)
    }

    /// Whether its unfinished work takes access away.
    pub fn is_lowering(&self) -> bool {
        self.is_pending() && (self.has_excess() || self.revoking().is_some())
    }

    /// Whether an offboarding's revoke is unfinished.
    pub fn is_offboarding(&self) -> bool {
        self.revoking().is_some_and(Revoking::is_offboarding)
    }

    /// Whether that revoke is all there is, and no read has ever said anything of the user here.
    pub(super) fn is_offboarded_unread(&self) -> bool {
        self.is_offboarding()
            && self.observed_at.is_none()
            && !self.unverified
            && self.unanswered.is_none()
            && self.live.is_none()
    }

    pub fn is_protected(&self, rules: GrantRules) -> bool {
        self.foreign.is_some() || self.outside_up_to(rules.spared).is_some()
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

    /// Whether there is no access, claim or work to show. An unanswered change alone is only watched.
    pub fn is_vacant(&self) -> bool {
        self.claims.is_empty()
            && self.live.is_none()
            && self.foreign.is_none()
            && self.work.is_none()
    }

    /// Whether a raise is unfinished, to a level that Juju has not confirmed.
    pub fn is_raising(&self) -> bool {
        self.asked().is_some_and(|level| !self.meets(level))
    }

    /// Whether the ledger can forget it.
    pub(super) fn is_void(&self) -> bool {
        self.is_vacant() && self.unanswered.is_none()
    }

    /// Whether a job has something to do for it.
    pub fn is_due(&self, now: Moment) -> bool {
        self.due_at.is_some_and(|due| has_come(due, now.steady))
            || self
                .claims
                .values()
                .any(|claim| claim.terms.has_expired(now.time))
    }

    /// Who keeps the user's access in place, for messages.
    pub(super) fn holders(&self) -> Vec<String> {
        let claims = self.claims.iter();
        let claims = claims
            .filter_map(|(holder, claim)| Some(format!("{holder} claims {}", claim.gives()?)));
        let outside = self
            .outside_name()
            .map(|level| format!("{level} was given outside the gateway"));
        claims.chain(outside).collect()
    }
}
