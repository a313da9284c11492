//! Turning the names in a request into a change set.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Writer;
use crate::access::{
    Action, Caution, Code, Error, Found, Request, Target, TargetId, TargetKey, TargetRef, UserName,
    Warning, no_policy,
};
use crate::directory::{Located, Lookup};

/// At most one item for each target.
pub(super) struct ChangeSet {
    /// `None` for the gateway's own jobs.
    pub request: Option<Request>,
    pub items: Vec<Item>,
    positions: HashMap<TargetKey, usize>,
}

pub(super) struct Item {
    pub target: Target,
    pub found: Found,
    pub action: Action,
}

impl ChangeSet {
    fn new(request: Option<Request>) -> Self {
        Self {
            request,
            items: Vec::new(),
            positions: HashMap::new(),
        }
    }

    /// One action on targets that were not named by a caller.
    pub fn uniform(request: Option<Request>, targets: Vec<Target>, action: &Action) -> Self {
        let mut set = Self::new(request);
        for target in targets {
            set.add(target, Found::Live, action.clone());
        }
        set
    }

    fn add(&mut self, target: Target, found: Found, action: Action) {
        match self.positions.entry(target.key.clone()) {
            Entry::Vacant(vacant) => {
                vacant.insert(self.items.len());
                self.items.push(Item {
                    target,
                    found,
                    action,
                });
            }
            Entry::Occupied(position) => {
                if let Some(item) = self.items.get_mut(*position.get()) {
                    item.action.absorb(action);
                    // A migrated target can be named at its old address too.
                    if found < item.found {
                        (item.target, item.found) = (target, found);
                    }
                }
            }
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &TargetKey> {
        self.items.iter().map(|item| &item.target.key)
    }

    /// Adds the targets at one address. Only a release, or a declared state, does without a live one.
    fn add_address(&mut self, located: Located, action: &Action) -> Result<(), Error> {
        let declares = matches!(
            action,
            Action::ReplacePolicy { .. } | Action::ReplaceUser { .. }
        );
        let for_recorded = match located.live {
            Ok((target, found)) => {
                self.add(target, found, action.clone());
                action.for_namesake()
            }
            Err(error) if located.recorded.is_empty() => return Err(error),
            Err(error) if declares && error.code == Code::TargetNotFound => Some(action.clone()),
            Err(_) if action.only_releases() => action.for_namesake(),
            Err(error) => return Err(error),
        };
        if let Some(action) = for_recorded {
            for target in located.recorded {
                self.add(target, Found::InLedger, action.clone());
            }
        }
        Ok(())
    }
}

impl Writer {
    pub(super) async fn resolve(
        &self,
        request: &Request,
        actions: &[(TargetRef, Action)],
        fresh: bool,
    ) -> Result<(ChangeSet, Vec<Warning>), Error> {
        let names = actions.iter();
        let names = Vec::from_iter(names.map(|(name, act)| (name, act.for_namesake().is_some())));
        let scope = &request.caller.scope;
        let located = self
            .directory
            .locate(&names, Lookup { scope, fresh })
            .await?;
        let mut set = ChangeSet::new(Some(request.clone()));
        let (mut warnings, mut failures) = (Vec::new(), Vec::new());
        for ((name, action), located) in actions.iter().zip(located) {
            let address = located.as_ref().ok().map(|found| found.address.clone());
            let Err(error) = located.and_then(|found| set.add_address(found, action)) else {
                continue;
            };
            match address {
                Some(address) => match self.without_target(request, action, &address, error) {
                    Ok(more) => warnings.extend(more),
                    Err(error) => failures.push((address.to_string(), error)),
                },
                None => failures.push((name.to_string(), error)),
            }
        }
        match &failures[..] {
            [] => Ok((set, warnings)),
            [(_, only)] if actions.len() == 1 => Err(only.clone()),
            [(_, first), ..] => {
                let candidates = first.candidates.clone();
                let culprits = failures.into_iter().map(|(id, error)| error.about(id));
                let error = Error::from_culprits(culprits.collect());
                error.map(|()| (set, warnings)).map_err(|error| Error {
                    candidates,
                    ..error
                })
            }
        }
    }

    /// What comes of an action at an address where neither Juju nor the ledger has a target.
    fn without_target(
        &self,
        Request { holder, .. }: &Request,
        action: &Action,
        address: &TargetId,
        cause: Error,
    ) -> Result<Vec<Warning>, Error> {
        let now = self.directory.clock.now();
        let warn = |code, detail: String| {
            let warning = |user: &UserName| Warning::new(address.grant(user), code, detail.clone());
            Ok(action.users().into_iter().map(warning).collect())
        };
        let unclaimed = format!("{holder} holds no claim to release. {cause}");
        match (action, cause.code) {
            (Action::Release(_), Code::JujuUnavailable) => {
                Err(Error::new(Code::NotClaimed, unclaimed))
            }
            (Action::DeletePolicy, Code::JujuUnavailable) => Err(no_policy(holder, address)),
            (Action::Edit { wishes, .. }, Code::JujuUnavailable | Code::TargetNotFound)
                if wishes.is_empty() =>
            {
                warn(Caution::NotClaimed, unclaimed)
            }
            (Action::ReplaceUser { wishes, .. }, Code::TargetNotFound)
                if wishes.iter().all(|wish| wish.terms.has_expired(now)) =>
            {
                warn(
                    Caution::BindingExpired,
                    "The binding has expired and was skipped.".into(),
                )
            }
            _ => Err(cause),
        }
    }

    /// Adds a release for each claim of the user that the new list leaves out.
    pub(super) async fn add_dropped(
        &self,
        set: &mut ChangeSet,
        Request { holder, caller, .. }: &Request,
        user: &UserName,
    ) -> Result<(), Error> {
        for record in self.directory.ledger.targets_of(user, Some(holder)).await? {
            if caller.scope.allows(&record.target.id, record.target.naming) {
                let (user, wishes) = (user.clone(), Vec::new());
                set.add(
                    record.target,
                    Found::InLedger,
                    Action::ReplaceUser { user, wishes },
                );
            }
        }
        Ok(())
    }
}
