//! Warning of the access that users keep by other ways than a grant of their own.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use tokio::time::timeout;

use super::writer::Writer;
use crate::access::{Caution, Code, ControllerName, Error, Kind, Plan, Target, UserName, Warning};
use crate::backend::{Lowered, WayIn};

impl WayIn {
    pub(super) fn warning(&self) -> Warning {
        let Self {
            grant,
            access,
            through,
            ..
        } = self;
        let user = &grant.user;
        match self.is_proved {
            true => Warning::inherited(grant, access, through),
            false => {
                let detail = format!("{user} may still get {access} through {through}.");
                Warning::new(grant, Caution::InheritanceUnknown, detail)
            }
        }
    }
}

fn unasked(target: &Target, user: &UserName) -> Warning {
    let name = &target.id.controller;
    let detail = format!(
        "Controller {name} could not say whether {user} still gets in through a group or role."
    );
    Warning::new(target.id.grant(user), Caution::InheritanceUnknown, detail)
}

pub(super) fn too_slow(name: &ControllerName) -> Error {
    let detail = format!("Controller {name} is slow to answer.");
    Error::new(Code::JujuUnavailable, detail)
}

impl Writer {
    /// The write is done, and is not failed for want of a warning.
    pub(super) async fn warn_of_inheritance(&self, plan: &Plan) -> Vec<Warning> {
        let (mut by_controller, mut warnings) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (target_state, user) in plan.lowered(true) {
            let target = target_state.target();
            let Some(snapshot) = target_state.snapshot() else {
                warnings.extend(
                    self.has_groups(&target.id.controller)
                        .then(|| unasked(target, user)),
                );
                continue;
            };
            if snapshot.capabilities.has_groups {
                by_controller
                    .entry(&target.id.controller)
                    .or_default()
                    .push(Lowered {
                        target,
                        user,
                        level: target_state.level_left(user),
                        has_sets: snapshot.unlistable.is_some(),
                    });
            }
        }
        let asked = by_controller.iter();
        let asked = asked.map(|(name, lowered)| self.warn_of_ways_in(name, lowered));
        warnings.extend(join_all(Vec::from_iter(asked)).await.concat());
        warnings.extend(self.warn_of_superusers(plan).await);
        warnings
    }

    fn has_groups(&self, name: &ControllerName) -> bool {
        let server = self
            .directory
            .find(name)
            .and_then(|one| one.status().server);
        server.is_some_and(|server| server.capabilities.has_groups)
    }

    async fn warn_of_ways_in(
        &self,
        name: &ControllerName,
        lowered: &[Lowered<'_>],
    ) -> Vec<Warning> {
        let Some(controller) = self.directory.find(name) else {
            return Vec::new();
        };
        let ways = timeout(self.timeout, controller.ways_in(lowered)).await;
        match ways.unwrap_or_else(|_| Err(too_slow(name))) {
            Ok(ways) => ways.iter().map(WayIn::warning).collect(),
            // The cause may name a target that is outside the caller's scope.
            Err(_) => Vec::from_iter(lowered.iter().map(|one| unasked(one.target, one.user))),
        }
    }

    /// A superuser loses nothing by a lowering. The drift scan has recorded who is one.
    pub(super) async fn warn_of_superusers(&self, plan: &Plan) -> Vec<Warning> {
        let lowered = plan.lowered(false).filter(|(one, _)| {
            one.target().kind() != Kind::Controller && !one.capabilities().has_groups
        });
        let lowered = Vec::from_iter(lowered);
        let users = BTreeSet::from_iter(lowered.iter().map(|(_, user)| UserName::folded(user)));
        let superusers = self.ledger.superusers(&users).await.unwrap_or_default();
        let warnings = lowered.into_iter().filter_map(|(target_state, user)| {
            let id = &target_state.target().id;
            let detail = || {
                format!(
                    "{user} is a superuser of {}, and so can still do anything here.",
                    id.controller
                )
            };
            let is_superuser = superusers
                .iter()
                .any(|(on, name)| *on == id.controller && name == user);
            is_superuser
                .then(|| Warning::new(id.grant(user), Caution::InheritedAccessRemains, detail()))
        });
        warnings.collect()
    }
}
