//! Turning the names in a request into a submission: an action for each of some targets.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use crate::access::{
    Action, AuditRecord, Caution, Code, Error, Found, Initiator, Request, Target, TargetId,
    TargetKey, TargetRef, Time, UserName, Warning, no_policy,
};
use crate::directory::{Directory, Located, Lookup, Subject};
use crate::ledger::Ledger;
use crate::ledger::teams::TeamWrite;

/// At most one item for each target.
pub(super) struct Submission {
    pub initiator: Initiator,
    pub items: Vec<TargetAction>,
    pub rider: Rider,
    positions: HashMap<TargetKey, usize>,
}

/// What is committed together with the intent. If a guard fails, neither is.
#[derive(Default)]
pub struct Rider {
    pub teams: TeamWrite,
    pub audit: Vec<AuditRecord>,
}

pub(super) struct TargetAction {
    pub target: Target,
    pub found: Found,
    pub action: Action,
}

impl Submission {
    pub fn new(initiator: Initiator) -> Self {
        Self {
            initiator,
            items: Vec::new(),
            rider: Rider::default(),
            positions: HashMap::new(),
        }
    }

    /// One action on targets that were not named by a caller.
    pub fn uniform(initiator: Initiator, targets: Vec<Target>, action: &Action) -> Self {
        let mut submission = Self::new(initiator);
        for target in targets {
            submission.add(target, Found::Live, action.clone());
        }
        submission
    }

    pub fn add(&mut self, target: Target, found: Found, action: Action) {
        match self.positions.entry(target.key.clone()) {
            Entry::Vacant(vacant) => {
                vacant.insert(self.items.len());
                self.items.push(TargetAction {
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

impl Submission {
    pub async fn resolve(
        directory: &Directory,
        request: &Request,
        actions: &[(TargetRef, Action)],
        fresh: bool,
        now: Time,
    ) -> Result<(Submission, Vec<Warning>), Error> {
        let names = actions.iter();
        let names = Vec::from_iter(names.map(|(name, act)| (name, act.for_namesake().is_some())));
        let scope = &request.caller.scope;
        let located = directory.locate(&names, Lookup { scope, fresh }).await?;
        let mut submission = Self::new(request.into());
        let (mut warnings, mut failures) = (Vec::new(), Vec::new());
        for ((name, action), located) in actions.iter().zip(located) {
            let address = located.as_ref().ok().map(|found| found.address.clone());
            let Err(error) = located.and_then(|found| submission.add_address(found, action)) else {
                continue;
            };
            match address {
                Some(address) => {
                    match Self::without_target(request, action, &address, error, now) {
                        Ok(more) => warnings.extend(more),
                        Err(error) => failures.push((address.to_string(), error)),
                    }
                }
                None => failures.push((name.to_string(), error)),
            }
        }
        match &failures[..] {
            [] => Ok((submission, warnings)),
            [(_, only)] if actions.len() == 1 => Err(only.clone()),
            [(_, first), ..] => {
                let candidates = first.candidates.clone();
                let culprits = failures.into_iter().map(|(id, error)| error.about(id));
                let error = Error::from_culprits(culprits.collect());
                error
                    .map(|()| (submission, warnings))
                    .map_err(|error| Error {
                        candidates,
                        ..error
                    })
            }
        }
    }

    /// What comes of an action at an address where neither Juju nor the ledger has a target.
    fn without_target(
        Request { holder, .. }: &Request,
        action: &Action,
        address: &TargetId,
        cause: Error,
        now: Time,
    ) -> Result<Vec<Warning>, Error> {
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
    pub async fn add_dropped(
        &mut self,
        ledger: &Ledger,
        Request { holder, caller, .. }: &Request,
        user: &UserName,
    ) -> Result<(), Error> {
        for record in ledger.targets_of(user, Some(holder)).await? {
            if caller.scope.allows(&record.target.id, record.target.naming) {
                let (user, wishes) = (user.clone(), Vec::new());
                self.add(
                    record.target,
                    Found::InLedger,
                    Action::ReplaceUser { user, wishes },
                );
            }
        }
        Ok(())
    }
}

/// What must be read of each target of these sets.
pub(super) fn subjects(submissions: &[Submission]) -> Vec<Subject<'_>> {
    let mut subjects = BTreeMap::new();
    for Submission {
        initiator, items, ..
    } in submissions
    {
        for TargetAction { target, action, .. } in items {
            let subject = subjects
                .entry(&target.key)
                .or_insert(Subject::empty(target));
            subject.add(action, initiator.request().map(|request| &request.holder));
        }
    }
    subjects.into_values().collect()
}
