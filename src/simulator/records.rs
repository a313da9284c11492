//! What the world keeps about a user, and about the grants on a place.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::place::Place;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Active,
    Disabled,
    Removed,
}

pub(super) struct User {
    pub name: String,
    /// Differs for each creation, of any name.
    pub account: u64,
    pub created: DateTime<Utc>,
    pub created_by: String,
    pub own_password: Option<String>,
    pub disabled: bool,
    pub removed: bool,
    /// How often the name was removed. Juju 4 keeps a record for each time.
    pub removals: usize,
}

impl User {
    pub fn status(&self) -> Status {
        match (self.removed, self.disabled) {
            (true, _) => Status::Removed,
            (false, true) => Status::Disabled,
            (false, false) => Status::Active,
        }
    }
}

#[derive(Clone)]
pub(super) struct Grant {
    pub user: String,
    pub level: String,
}

/// The grants on one place, by `World::key`.
#[derive(Clone, Default)]
pub(super) struct Grants {
    pub by_user: BTreeMap<String, Grant>,
    /// Before 4, a grant on a model or the controller is two records, a membership and a
    /// permission. These are the spellings of the members whose permission has gone.
    pub stranded: BTreeMap<String, String>,
    /// Spares the last-admin check a walk over every grant.
    pub admins: BTreeSet<String>,
}

impl Grants {
    pub fn remove(&mut self, key: &str) -> Option<Grant> {
        self.admins.remove(key);
        self.by_user.remove(key)
    }
}

/// A level that an RPC changed.
pub(super) struct Move {
    pub place: Place,
    pub user: String,
    pub before: Option<String>,
    pub after: Option<String>,
}
