//! A claim: one manager's wish that a grant be at least at some level.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Level, SetName, Text, Time, spelled_enum};

/// One set of one manager, which holds at most one claim per grant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub manager: Text,
    pub set: SetName,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms {
    pub level: Level,
    pub expires_at: Option<Time>,
    pub reason: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Arc<Via>>,
}

/// How a declared set comes to imply a claim.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Via {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Text>,
    /// The lower and longer terms that take over when these end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Terms>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub terms: Terms,
    pub actor: Text,
    pub on_behalf_of: Option<Text>,
    pub created_at: Time,
    /// Why it gives nothing, if it does not. It is still listed, and can be released.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inert: Option<Inert>,
}

spelled_enum! {
    Inert {
        /// It was made for an earlier user or cloud of the same name.
        Predecessor = "predecessor",
        /// It was made by a caller who may not raise its user, and who found the level there.
        Powerless = "powerless",
    }
}

impl Claim {
    pub fn gives(&self) -> Option<Level> {
        self.inert.is_none().then_some(self.terms.level)
    }
}

impl Terms {
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    pub fn group(&self) -> Option<&Text> {
        self.via.as_ref()?.group.as_ref()
    }

    pub fn pattern(&self) -> Option<&Text> {
        self.via.as_ref()?.pattern.as_ref()
    }

    /// These terms, and then each that takes over.
    pub fn rungs(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |terms| terms.via.as_ref()?.next.as_ref())
    }

    pub fn in_force(&self, now: Time) -> Option<&Self> {
        self.rungs().find(|terms| !terms.has_expired(now))
    }

    fn end(&self) -> Time {
        self.expires_at.unwrap_or(Time::MAX_UTC)
    }

    pub(super) fn ending_by(&self, end: Option<Time>) -> Self {
        Self {
            expires_at: self.expires_at.into_iter().chain(end).min(),
            ..self.clone()
        }
    }

    pub(super) fn with_via(self, via: Via) -> Self {
        let via = (via != Via::default()).then(|| via.into());
        Self { via, ..self }
    }

    /// What gives, at each moment, the highest of the offers that have not ended. The order in which
    /// they come makes no difference.
    pub(super) fn ladder(mut offers: Vec<Self>) -> Option<Self> {
        offers.sort_by(|one, other| one.rank().cmp(&other.rank()));
        offers.dedup_by(|lower, higher| lower.end() <= higher.end());
        offers.into_iter().rev().fold(None, |next, terms| {
            if terms.rungs().nth(1) == next.as_ref() {
                return Some(terms);
            }
            let (group, pattern) = (terms.group().cloned(), terms.pattern().cloned());
            Some(terms.with_via(Via {
                group,
                pattern,
                next,
            }))
        })
    }

    fn rank(&self) -> impl Ord {
        let source = (self.group(), self.pattern(), &self.reason);
        (Reverse((self.level, self.end())), source)
    }

    /// These terms, cut down so that they never give more than `limit` would. It is `limit` itself
    /// if they never give less.
    pub(super) fn within(&self, limit: &Self) -> Self {
        let pairs = self.rungs().flat_map(|own| {
            limit.rungs().map(|other| Self {
                level: own.level.min(other.level),
                ..own.ending_by(other.expires_at)
            })
        });
        let cut = Self::ladder(pairs.collect());
        cut.filter(|cut| !cut.gives_the_same_as(limit))
            .unwrap_or_else(|| limit.clone())
    }

    pub(super) fn gives_the_same_as(&self, other: &Self) -> bool {
        let span = |terms: &Self| (terms.level, terms.expires_at);
        self.rungs().map(span).eq(other.rungs().map(span))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (set {})", self.manager, self.set)
    }
}
