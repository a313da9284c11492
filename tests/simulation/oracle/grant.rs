//! What the oracle knows about one grant.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::Limit;
use crate::history::{Caller, Level};

pub type Time = DateTime<Utc>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub caller: Caller,
    pub set: &'static str,
    pub level: Level,
    pub is_timed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Claim {
    pub terms: Terms,
    pub expires_at: Option<Time>,
}

/// The lowest and the highest level that the gateway may take for the outside access.
#[derive(Clone, Copy)]
pub struct Span {
    pub low: Level,
    pub high: Level,
}

impl Span {
    pub const ANY: Self = Self {
        low: 0,
        high: Level::MAX,
    };

    pub fn down_to(low: Level) -> Self {
        Self { low, high: 0 }
    }

    pub fn up_to(high: Level) -> Self {
        let low = Level::MAX;
        Self { low, high }
    }
}

/// A level that the gateway moved, which the audit trail must show.
pub struct Move {
    pub step_began: Time,
    pub before: Level,
    pub after: Level,
    pub is_late: bool,
    pub was_hidden: bool,
    /// Whether Juju's answer told the gateway of it.
    pub is_confirmed: bool,
    pub excuse: Option<Limit>,
}

/// What holds only until the gateway's current step ends.
#[derive(Default)]
pub struct DuringStep {
    pub wish: Option<Terms>,
    /// The request asks for the outside access above this level to be ended or handed over.
    pub takes_above: Option<Level>,
    /// The lowest level that a raise was sent for.
    pub lowest_raise: Option<Level>,
    pub is_written: bool,
    /// How the latest item that named the grant fared.
    pub fate: Option<(super::Order, super::Fate)>,
    /// What a hand change excuses, should the gateway write in this step.
    pub race: Option<Span>,
    /// Why the answer may be out of date.
    pub disturbance: Option<Limit>,
    pub account_changes: usize,
}

#[derive(Default)]
pub struct Grant {
    /// What Juju stores.
    pub level: Level,
    pub is_hidden: bool,
    /// Outside access that must stay.
    pub owed: Level,
    /// Outside access that may stay. It is above `owed` where the rules allow either outcome.
    pub spared: Level,
    /// Where a limit lets the gateway be wrong about those two.
    pub leeway: Vec<(Limit, Span)>,
    /// What the outside access was before hand changes that the gateway may not have read yet.
    pub unseen: Option<Span>,
    /// The highest level that is claimed, or is the gateway's and still to be lowered.
    pub covered: Level,
    /// What an answer said is held, for as long as it is claimed and nobody else has interfered.
    pub promised: Level,
    /// As the ledger last listed them.
    pub claims: Vec<Claim>,
    pub state: String,
    /// Every claim that the requests and their answers allow to exist.
    pub possible_claims: Vec<Terms>,
    /// Its claims were made for an earlier account or cloud of this name.
    pub is_namesake: bool,
    /// Those of them that have not been put again.
    pub predecessors_claims: Vec<Terms>,
    /// When the latest change that got no answer can no longer land.
    pub unanswered_until: Option<Time>,
    pub is_being_revoked: bool,
    /// While an offboarding may be under way, what may stay if the block is lifted first.
    pub offboarding: Option<Level>,
    pub moves: Vec<Move>,
    pub step: DuringStep,
    /// The ingredients that touched it, by which failures are told apart.
    pub circumstances: BTreeSet<String>,
}

impl Grant {
    pub fn is_pending(&self) -> bool {
        matches!(&*self.state, "pending" | "abandoned")
    }

    pub fn claimed_by(&self, counts: impl Fn(&Claim) -> bool) -> Level {
        let claims = self.claims.iter().filter(|claim| counts(claim));
        claims.map(|claim| claim.terms.level).max().unwrap_or(0)
    }

    pub fn claimed_at(&self, now: Time) -> Level {
        self.claimed_by(|claim| claim.expires_at.is_none_or(|end| now < end))
    }

    pub fn claim_of(&self, caller: Caller, set: &str) -> Option<Claim> {
        let mut claims = self.claims.iter().copied();
        claims.find(|claim| claim.terms.caller == caller && claim.terms.set == set)
    }

    /// A call that landed late on a hidden grant cannot be seen, only undone once no other can land.
    pub fn hides_late_arrival(&self, now: Time) -> bool {
        self.is_hidden && self.awaits_end_of_watch(now)
    }

    pub fn awaits_end_of_watch(&self, now: Time) -> bool {
        let is_watched = self.unanswered_until.is_some_and(|until| now < until);
        is_watched && self.moves.iter().any(|one| one.is_late)
    }

    pub fn allow(&mut self, limit: Limit, span: Span) {
        self.leeway.push((limit, span));
    }

    pub fn excuse_for_falling_to(&self, level: Level) -> Option<Limit> {
        let found = self.leeway.iter().find(|(_, span)| span.low <= level);
        found.map(|(limit, _)| *limit)
    }

    pub fn excuse_for_holding(&self, level: Level) -> Option<Limit> {
        let found = self.leeway.iter().find(|(_, span)| span.high >= level);
        found.map(|(limit, _)| *limit)
    }

    /// All that the gateway may now take for the outside access, excuses included.
    pub fn widest_span(&self) -> Span {
        let spans = || self.leeway.iter().map(|(_, span)| span);
        Span {
            low: spans().map(|span| span.low).fold(self.owed, Level::min),
            high: spans().map(|span| span.high).fold(self.spared, Level::max),
        }
    }

    /// A move that only a read can reveal is lost once something else changes the level.
    pub fn doubt_unconfirmed_moves(&mut self, limit: Limit) {
        for unconfirmed in self.moves.iter_mut().filter(|one| !one.is_confirmed) {
            unconfirmed.excuse.get_or_insert(limit);
        }
    }
}
