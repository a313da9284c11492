//! What the ledger keeps of a move that is not over.
//!
//! These are stored as JSON, which a replica of the previous release reads and writes too. So no
//! field is renamed there, and a new one has a default.

use serde::{Deserialize, Serialize};

use super::{Claim, Happening, Holder, Level, LevelSet, Moment, Origin, SteadyTime, Time};

/// A write that named the grant and has not finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// Whose doing its lowering is.
    pub origin: Origin,
    pub since: Time,
    /// The same moment. The previous release leaves it out.
    #[serde(default)]
    pub steady_since: Option<SteadyTime>,
    #[serde(rename = "asks")]
    pub raises: Vec<PendingRaise>,
    /// Takes back the raise of a refused request, even where a claim would allow it to stay.
    pub undo: Option<Floor>,
    pub revoking: Option<Revoking>,
    pub attempts: u32,
    pub last_error: Option<String>,
    /// Outside access that Juju dropped when it was only asked to lower to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Level>,
    /// Whether its lowering may do the harm of rule 9. The previous release asked before it wrote.
    #[serde(default = "given")]
    pub has_consent: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_expiry: bool,
    /// An admin has stopped the retries.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_abandoned: bool,
}

fn given() -> bool {
    true
}

/// A claim whose level has not yet been seen in Juju.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingRaise {
    pub holder: Holder,
    /// What the holder's claim goes back to if Juju refuses.
    pub earlier: Option<Claim>,
    /// The outside access that the claim took over, which a refusal gives back.
    pub imported: Option<Level>,
    /// Whose doing it is, if not that of the work's own origin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// Where a lowering leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Floor {
    pub to: Option<Level>,
}

/// Until the work is done, nothing above `spared` counts as outside access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revoking {
    pub spared: Option<Level>,
    /// An import of a grant that cannot be read, not a revoke.
    pub importing: bool,
    /// A revoke of this very grant, which lifting its user's block does not call off.
    #[serde(default)]
    pub by_name: bool,
}

/// Changes that can still land, since Juju has no cancel. A migration is one too: it puts back the
/// level that it copied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnansweredChange {
    /// The highest of their destinations.
    pub level: Option<Level>,
    pub until: SteadyTime,
    /// Where the latest of them leads, and who sent it.
    pub latest: Option<Level>,
    pub origin: Origin,
    /// The lowest destination of those that lower.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floor: Option<Floor>,
    /// Juju has reported a migration, and not yet its end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_copied: bool,
    /// The layers that they add and remove, where levels are kept apart.
    #[serde(default, skip_serializing_if = "LevelSet::is_empty")]
    pub adds: LevelSet,
    #[serde(default, skip_serializing_if = "LevelSet::is_empty")]
    pub removes: LevelSet,
}

impl Work {
    pub(super) fn new(origin: &Origin, now: Moment) -> Self {
        Self {
            origin: origin.clone(),
            since: now.time,
            steady_since: Some(now.steady),
            raises: Vec::new(),
            undo: None,
            revoking: None,
            attempts: 0,
            last_error: None,
            restore: None,
            has_consent: true,
            follows_expiry: false,
            is_abandoned: false,
        }
    }

    pub(super) fn began_before(&self, time: SteadyTime) -> bool {
        self.steady_since.unwrap_or(SteadyTime(self.since)) < time
    }

    /// The raises that are pending stay the doing of whoever asked for them.
    pub(super) fn put_down_to(&mut self, origin: &Origin) {
        let earlier = std::mem::replace(&mut self.origin, origin.clone());
        for raise in &mut self.raises {
            raise.origin.get_or_insert_with(|| earlier.clone());
        }
    }
}

impl Revoking {
    pub(super) fn happening(self) -> Happening {
        match self.by_name {
            true => Happening::Revoked,
            false => Happening::Offboarded,
        }
    }

    pub(super) fn is_offboarding(self) -> bool {
        !self.importing && !self.by_name
    }
}

impl UnansweredChange {
    /// These changes and the earlier ones together.
    pub(super) fn after(self, earlier: Option<&Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        Self {
            level: self.level.max(earlier.level),
            until: self.until.max(earlier.until),
            floor: self.floor.into_iter().chain(earlier.floor).min(),
            is_copied: self.is_copied || earlier.is_copied,
            adds: self.adds | earlier.adds,
            removes: self.removes | earlier.removes,
            ..self
        }
    }

    /// Whether one of them can have taken the user down to this level.
    pub(super) fn may_lower_to(&self, level: Option<Level>) -> bool {
        self.floor.is_some_and(|floor| floor.to <= level)
    }
}
