//! What one read of a target showed, and what it could not show.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Error, Grant, Level, Target, UserName};

#[derive(Clone, Debug)]
pub enum Reading {
    Seen(Arc<Snapshot>),
    /// No configured controller that answered has it, and its own said so.
    Gone,
    Failed(Error),
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub target: Target,
    pub listed: HashMap<UserName, Held>,
    /// Users who are not listed, where that proves nothing (rule 10).
    pub hidden: HashMap<UserName, Hidden>,
    /// The list lacks someone who should be on it, so every absence is in doubt.
    pub cut_short: bool,
    /// This version of Juju can drop users from such a list without a sign.
    pub may_omit: bool,
    /// The grants that Juju cannot list on such a target.
    pub unlistable: Option<&'static str>,
    /// Users with live relations to an offer.
    pub connected: HashSet<UserName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Held {
    Level(Level),
    /// A level that the gateway does not know, as Juju spells it.
    Foreign(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    Disabled {
        revocable: bool,
    },
    /// Juju never shows this user's own level here.
    Unlistable,
    CutShort,
    /// Missing from a list that can be cut short, and proved to hold less than `consume`.
    ReadOrNone,
}

/// What the ledger believes of a user, which tells a read how hard to look for them.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub user: UserName,
    /// The range of levels that the user may hold, if any.
    pub lowest: Option<Level>,
    pub highest: Option<Level>,
    pub revoking: bool,
    /// The level that is about to be asked for.
    pub wished: Option<Level>,
}

impl Expectation {
    pub fn new(user: &UserName, grant: &Grant) -> Self {
        let in_doubt = grant.doubt.as_ref().and_then(|doubt| doubt.latest);
        Self {
            user: user.clone(),
            lowest: grant.live.into_iter().chain(in_doubt).min(),
            highest: grant.known(),
            revoking: grant.revoking().is_some(),
            wished: grant.asked(),
        }
    }

    /// Whether a list without this user needs a second look.
    pub fn needs_explaining(&self) -> bool {
        self.highest.is_some() || self.revoking
    }
}

impl Snapshot {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            listed: HashMap::new(),
            hidden: HashMap::new(),
            cut_short: false,
            may_omit: false,
            unlistable: None,
            connected: HashSet::new(),
        }
    }

    pub(super) fn sighting(&self, user: &UserName) -> Result<Option<&Held>, Hidden> {
        match (self.listed.get(user), self.hidden.get(user)) {
            (Some(held), _) => Ok(Some(held)),
            (None, Some(&hidden)) => Err(hidden),
            (None, None) if self.cut_short => Err(Hidden::CutShort),
            (None, None) => Ok(None),
        }
    }

    pub fn level(&self, user: &UserName) -> Option<Level> {
        match self.listed.get(user) {
            Some(&Held::Level(level)) => Some(level),
            _ => None,
        }
    }
}
