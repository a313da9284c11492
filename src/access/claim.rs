//! A claim: one manager's wish that a grant be at least at some level.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Level, SetName, Text, Time, spelled_enum};

/// One set of one manager, which holds at most one claim per grant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub manager: Text,
    pub set: SetName,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms {
    pub level: Level,
    pub expires_at: Option<Time>,
    pub reason: Option<Text>,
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
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (set {})", self.manager, self.set)
    }
}
