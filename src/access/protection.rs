//! Rule 8: outside access that is never imported, revoked or removed by exclusivity.

use std::collections::BTreeMap;

use super::{ControllerName, GrantRules, Kind, Level, Naming, Target, TargetRecord, UserName};

#[derive(Debug, Default)]
pub struct Protection {
    pub users: Vec<UserName>,
    /// The gateway's own account on each controller.
    pub accounts: BTreeMap<ControllerName, UserName>,
}

impl Protection {
    pub fn rules(&self, record: &TargetRecord, user: &UserName) -> GrantRules {
        GrantRules {
            kind: record.target.kind(),
            exclusive: record.exclusive.is_some(),
            spared: self.spared(&record.target, user),
            migration: super::Migration::None,
        }
    }

    /// The level up to which the user's outside access is protected.
    fn spared(&self, target: &Target, user: &UserName) -> Option<Level> {
        let is_default_reader = target.kind() == Kind::Offer && user.is_everyone();
        self.spared_when_named(target, user)
            .or(is_default_reader.then_some(Level::Read))
    }

    /// The same, against a `revoke` or `import=true` of that very grant.
    pub(super) fn spared_when_named(&self, target: &Target, user: &UserName) -> Option<Level> {
        let owner = target.id.owner();
        let mut protected = self
            .users
            .iter()
            .chain(self.accounts.get(&target.id.controller))
            .chain(owner);
        let may_be_owner = target.naming == Naming::NormalisedOwners
            && owner.is_some_and(|owner| owner.as_str() == qualifier(user));
        let is_protected = may_be_owner
            || is_jujus_own(user)
            || protected.any(|name| target.naming.same_user(name, user));
        target.kind().highest().filter(|_| is_protected)
    }
}

/// The accounts by which a controller's metrics are read (`internal/worker/controlsocket/`).
fn is_jujus_own(user: &UserName) -> bool {
    let rest = user.as_str().strip_prefix("juju-metrics");
    user.is_local() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// How Juju 4.0.0 to 4.0.6 spell an owner (`core/model/model.go`).
fn qualifier(user: &UserName) -> String {
    user.as_str()
        .to_ascii_lowercase()
        .replace(['.', '+', '@'], "-")
}
