//! The configured controllers, what is on them, and what Juju and the ledger say of a target.

mod inventory;
mod read;
mod resolve;
mod strays;
mod subject;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use inventory::{Inventory, may_hold_offers};
pub use read::Reach;
pub use resolve::{Located, Lookup};
pub use strays::not_searched;
pub use subject::{Census, Subject};

use crate::access::{
    Code, ControllerName, Error, Naming, Protection, Scope, Target, TargetId, UserName, listing,
};
use crate::backend::Backend;
use crate::ledger::Ledger;
use crate::runtime::{Clock, Guarded};

pub struct Directory {
    controllers: BTreeMap<ControllerName, Arc<dyn Backend>>,
    default: Option<ControllerName>,
    /// From the latest listings. It saves a call, and the read that follows must bear it out.
    remembered: Guarded<HashMap<TargetId, Target>>,
    protection: Arc<Protection>,
    ledger: Arc<Ledger>,
    clock: Clock,
}

impl Directory {
    pub fn new(
        controllers: Vec<Arc<dyn Backend>>,
        default: Option<ControllerName>,
        protection: Arc<Protection>,
        ledger: Arc<Ledger>,
        clock: Clock,
    ) -> Self {
        let only = controllers.first().filter(|_| controllers.len() == 1);
        Self {
            default: default.or(only.map(|only| only.name().clone())),
            protection,
            controllers: controllers
                .into_iter()
                .map(|one| (one.name().clone(), one))
                .collect(),
            remembered: Guarded::default(),
            ledger,
            clock,
        }
    }

    /// Those on which the scope allows anything, by name.
    pub fn controllers<'a>(&'a self, scope: &Scope) -> Vec<&'a Arc<dyn Backend>> {
        let all = self.controllers.values();
        all.filter(|one| scope.reaches(one.name())).collect()
    }

    pub fn find(&self, name: &ControllerName) -> Option<&Arc<dyn Backend>> {
        self.controllers.get(name)
    }

    pub fn controller(
        &self,
        name: &ControllerName,
        scope: &Scope,
    ) -> Result<&Arc<dyn Backend>, Error> {
        self.find(name).ok_or_else(|| {
            let names = self.names(scope);
            Error::new(
                Code::UnknownController,
                format!("The gateway has no controller named {name}. Use one of: {names}."),
            )
        })
    }

    /// `None` until the controller has been reached.
    pub fn naming_of(&self, name: &ControllerName) -> Option<Naming> {
        Some(self.controllers.get(name)?.status().server?.naming)
    }

    /// An unknown naming is taken for the strictest, under which a token's patterns match the least.
    pub fn strictest_naming(&self, name: &ControllerName) -> Naming {
        self.naming_of(name).unwrap_or(Naming::Exact)
    }

    fn names(&self, scope: &Scope) -> String {
        listing(self.controllers(scope).iter().map(|one| one.name()))
    }

    /// Whether `Bob` is known to be another user than `bob` on every controller.
    pub fn counts_case_everywhere(&self) -> bool {
        let mut naming = self.controllers.keys().map(|name| self.naming_of(name));
        naming.all(|naming| naming.is_some_and(Naming::counts_case))
    }

    /// Those of the blocked names that stand for this user on some controller.
    pub async fn blocks_on(&self, user: &UserName) -> Result<Vec<UserName>, Error> {
        let case_counts = self.counts_case_everywhere();
        let extent = crate::access::Extent::of([user]);
        let mut blocked = self.ledger.blocked(&extent).await?;
        blocked.retain(|name| !case_counts || name == user);
        Ok(blocked)
    }
}
