//! The configured controllers, what is on them, and what Juju and the ledger say of a target.

mod inventory;
mod resolve;
mod survey;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use inventory::Gap;
pub use resolve::{Located, Lookup};
pub use survey::{Subject, expectations};

use crate::access::{
    Code, ControllerName, Error, Protection, Scope, Series, Target, TargetId, UserName, listing,
};
use crate::juju::Controller;
use crate::ledger::Ledger;
use crate::runtime::{Clock, Guarded};

pub struct Directory {
    controllers: BTreeMap<ControllerName, Arc<Controller>>,
    default: Option<ControllerName>,
    /// From the latest listings. It saves a call, and the read that follows must bear it out.
    remembered: Guarded<HashMap<TargetId, Target>>,
    pub protection: Arc<Protection>,
    pub ledger: Ledger,
    pub clock: Clock,
}

impl Directory {
    pub fn new(
        controllers: Vec<Controller>,
        default: Option<ControllerName>,
        protected_users: Vec<UserName>,
        ledger: Ledger,
        clock: Clock,
    ) -> Self {
        let only = controllers.first().filter(|_| controllers.len() == 1);
        let accounts = controllers.iter();
        let accounts = accounts.map(|one| (one.name.clone(), one.account.clone()));
        Self {
            default: default.or(only.map(|only| only.name.clone())),
            protection: Arc::new(Protection {
                users: protected_users,
                accounts: accounts.collect(),
            }),
            controllers: controllers
                .into_iter()
                .map(|one| (one.name.clone(), Arc::new(one)))
                .collect(),
            remembered: Guarded::default(),
            ledger,
            clock,
        }
    }

    /// Those on which the scope allows anything, by name.
    pub fn controllers<'a>(&'a self, scope: &Scope) -> Vec<&'a Arc<Controller>> {
        let all = self.controllers.values();
        all.filter(|one| scope.reaches(&one.name)).collect()
    }

    pub fn controller(
        &self,
        name: &ControllerName,
        scope: &Scope,
    ) -> Result<&Arc<Controller>, Error> {
        self.controllers.get(name).ok_or_else(|| {
            let names = self.names(scope);
            Error::new(
                Code::UnknownController,
                format!("The gateway has no controller named {name}. Use one of: {names}."),
            )
        })
    }

    fn names(&self, scope: &Scope) -> String {
        listing(self.controllers(scope).iter().map(|one| &one.name))
    }

    /// Those of the blocked names that stand for this user on some controller.
    pub async fn blocks_on(&self, user: &UserName) -> Result<Vec<UserName>, Error> {
        let mut series = self.controllers.values().map(|one| one.series());
        let case_counts = series.all(|series| series.is_some_and(Series::is_juju4));
        let extent = crate::access::Extent::of([user]);
        let mut blocked = self.ledger.blocked(&extent).await?;
        blocked.retain(|name| !case_counts || name == user);
        Ok(blocked)
    }
}
