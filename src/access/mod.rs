//! Names, claims and the ownership rules, as pure functions: no I/O, no clock and no async.
//!
//! A [`Grant`] is the ledger's record of one user on one target. A [`TargetState`] holds a
//! target's records beside what Juju showed, and a [`Plan`] applies a request to some of those and
//! then yields the steps to send. The rule numbers in comments are those of `docs/ownership.md`.

#![deny(clippy::wildcard_enum_match_arm)]

mod action;
mod audit;
mod caller;
mod capabilities;
mod claim;
mod consent;
mod delta;
pub mod effective;
mod error;
mod finding;
mod grant;
mod grant_move;
mod id;
mod identity;
mod layers;
mod level;
mod level_set;
mod names;
mod plan;
mod planner;
mod protection;
mod reference;
pub mod requests;
mod retry;
pub mod rights;
mod scope;
mod snapshot;
mod step;
mod target;
mod target_state;
pub mod teams;
#[cfg(test)]
mod tests;
mod time;
mod user_pattern;
mod warning;
mod work;

pub use action::{Action, Declared, Extent, Gravity, Initiator, Options, Request, Wish};
pub use audit::{AuditRecord, Event, Happening, Origin};
pub use caller::{Caller, Recalls, Role};
pub use capabilities::{Capabilities, Naming};
pub use claim::{Claim, Holder, Inert, Terms, Via};
pub use consent::Leaving;
pub use delta::Delta;
pub use error::{Code, Culprit, Error, each_at};
pub use finding::{Finding, Held, Unknown};
pub use grant::{Grant, GrantRules, State};
pub use grant_move::GrantMove;
pub use id::{GrantId, Path, TargetId};
pub use identity::{AccountId, Identity};
pub use layers::{Edit, Layers};
pub use level::{Kind, Level};
pub use level_set::LevelSet;
pub use names::{ControllerName, FoldedName, SetName, Text, UserName, free_text};
pub use plan::{Found, Plan, PlannedStep, TargetPlan, no_policy};
pub use protection::Protection;
pub use reference::{Reference, TargetRef};
pub use retry::{LONGEST_RETRY, backoff, has_come, latest_due};
pub use scope::{Pattern, Scope};
pub use snapshot::{Absence, Expectation, Migration, Reading, Snapshot};
pub use step::{Answer, Cause, Failure, Step};
pub use target::{Target, TargetKey, TargetRecord};
pub use target_state::{TargetRead, TargetState};
pub use time::{Moment, SteadyTime, Time};
pub use user_pattern::UserPattern;
pub use warning::{Caution, Warning};

/// Declares an enum whose variants have fixed spellings in the API, the ledger or both.
macro_rules! spelled_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant,)+ }

        #[allow(dead_code, reason = "not every enum is read back from text")]
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }

            /// Ignores letter case and surrounding space.
            pub fn named(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|v| v.as_str().eq_ignore_ascii_case(text.trim()))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
use spelled_enum;

/// Stores a type as the text that `$write` gives and its own `parse` takes.
macro_rules! stored_as_text {
    ($name:ty, $write:path) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&$write(self))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                Self::parse(&text).map_err(serde::de::Error::custom)
            }
        }
    };
}
use stored_as_text;

/// Lists values for a message: `read, write, admin`.
pub fn listing<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
    values.join(", ")
}
