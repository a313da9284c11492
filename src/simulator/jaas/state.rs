//! What JIMM holds beyond models, offers and clouds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use uuid::Uuid;

use super::store::Store;
use crate::simulator::place::Place;

/// Something that JIMM depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outage {
    OpenFga,
    Database,
    IdentityProvider,
    /// The one behind JIMM.
    Controller,
}

/// A user's own relation that an RPC added or removed, as the level that it stands for.
pub struct RelationChange {
    pub place: Place,
    pub user: String,
    pub level: &'static str,
    pub is_added: bool,
}

#[derive(Default)]
pub(in crate::simulator) struct Jimm {
    pub(super) store: Store,
    /// The tag of the controller behind JIMM.
    pub(super) behind: String,
    /// What the database has, by tag.
    pub(super) places: HashMap<String, Place>,
    /// The names of groups and roles, by tag.
    pub(super) sets: BTreeMap<String, String>,
    pub(super) outages: BTreeSet<Outage>,
    /// Before `14ff0fd7`, or with OpenFGA before 1.10.
    pub(super) refuses_repeats: bool,
    /// What an ingress puts before `/api`.
    pub path_prefix: &'static str,
    /// Not yet told to the observer.
    pub changes: Vec<RelationChange>,
}

impl Jimm {
    pub fn new() -> Self {
        Self {
            behind: format!("controller-{}", Uuid::new_v4()),
            path_prefix: "/jimm",
            ..Self::default()
        }
    }

    pub(super) fn lacks(&self, part: Outage) -> bool {
        self.outages.contains(&part)
    }
}
