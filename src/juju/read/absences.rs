//! Why a user is not on a list, where that would end work or erase a known level.
//!
//! Juju 4 leaves out a disabled user, and keeps their grants (`domain/access/state/permission.go`).
//! Before 4, offers and clouds leave out a removed user, and keep theirs (`RemoveUser` in
//! `state/user.go`). So does a model, if the grant is not spelled as the name in the removal.

use std::collections::{BTreeSet, HashMap};

use super::{Outcome, Probed};
use crate::access::{Error, Expectation, Finding, Kind, Snapshot, Unknown, UserName};
use crate::backend::{Account, Probe};
use crate::juju::session::Session;
use crate::juju::users::Users;

const DISABLED: Finding = Finding::Unknown(Unknown::Disabled { revocable: false });

impl Session<'_> {
    /// `identified` are those who were looked up beside the lists.
    pub(super) async fn explain_absences(
        &self,
        outcomes: &mut [Probed<'_>],
        identified: Result<Users, Error>,
    ) {
        let absent = outcomes.iter().flat_map(|(probe, outcome)| match outcome {
            Outcome::Seen(snapshot) => absentees(probe, snapshot),
            _ => Vec::new(),
        });
        let absent = absent.filter(|one| one.needs_explaining());
        let absent = BTreeSet::from_iter(absent.map(|one| one.user.clone()));
        let users = match identified {
            Ok(users) => self.add_users(users, &absent).await,
            Err(error) => Err(error),
        };

        let mut doubtful = Vec::new();
        for (probe, outcome) in outcomes.iter_mut() {
            if let Outcome::Seen(snapshot) = outcome
                && explain(probe, snapshot, &users)
            {
                doubtful.push(*probe);
            }
        }
        // A list and a lookup are two moments: the user may have been enabled, or added, in between.
        let again = self.read_lists(&doubtful).await.into_iter();
        let mut again: HashMap<_, _> = again.map(|(probe, one)| (&probe.target.key, one)).collect();
        for (probe, outcome) in outcomes {
            let Some(mut later) = again.remove(&probe.target.key) else {
                continue;
            };
            if let (Outcome::Seen(first), Outcome::Seen(second)) = (&mut *outcome, &mut later) {
                second.identities.extend(first.identities.drain());
                for one in absentees(probe, second) {
                    // Whoever the first list showed has only just gone, and is not yet explained.
                    let found = match first.finding(&one.user) {
                        Finding::Holds(_) => Finding::Unknown(Unknown::NotAsked),
                        found => found.clone(),
                    };
                    second.findings.insert(one.user.clone(), found);
                }
                second.failure = second.failure.take().or(first.failure.take());
            }
            *outcome = later;
        }
    }

    /// Afresh, since a user who was disabled or removed after an earlier lookup is not listed either.
    async fn add_users(
        &self,
        mut users: Users,
        absent: &BTreeSet<UserName>,
    ) -> Result<Users, Error> {
        users.extend(self.look_up(absent.clone()).await?);
        Ok(users)
    }
}

/// Marks those whose absence proves nothing. Tells whether any is left for a second list to prove.
fn explain(probe: &Probe, snapshot: &mut Snapshot, users: &Result<Users, Error>) -> bool {
    let hides_disabled = snapshot.capabilities.hides_disabled_users;
    let mut is_doubtful = false;
    for one in absentees(probe, snapshot) {
        let user = users.as_ref().map(|users| users.get(&one.user));
        if let Ok(Some(user)) = user {
            snapshot
                .identities
                .insert(one.user.clone(), user.identity.clone());
        }
        let was_listable = snapshot.failure_for(Some(&one.user)).is_none();
        let found = match user {
            Ok(Some(user)) if user.account == Account::Disabled && hides_disabled => DISABLED,
            _ if !one.needs_explaining() => continue,
            Ok(Some(user)) if user.was_removed => Finding::Unknown(Unknown::Removed),
            Ok(Some(user)) if user.account == Account::Missing => Finding::Nothing,
            _ if !was_listable => continue,
            Ok(Some(_)) => {
                is_doubtful |= hides_disabled || probe.target.kind() != Kind::Model;
                continue;
            }
            // The account may not look users up.
            Ok(None) if !hides_disabled && probe.target.kind() == Kind::Model => continue,
            Ok(None) => Finding::Unknown(Unknown::Omitted),
            Err(_) if !one.concerned => Finding::Unknown(Unknown::NotAsked),
            Err(error) => {
                snapshot.failure = Some(error.clone());
                Finding::Unknown(Unknown::Unreadable)
            }
        };
        snapshot.findings.insert(one.user.clone(), found);
    }
    is_doubtful
}

/// The expected users who are not listed, of those whom such a list can hide.
fn absentees<'p>(probe: &'p Probe, snapshot: &Snapshot) -> Vec<&'p Expectation> {
    let (kind, capabilities) = (probe.target.kind(), snapshot.capabilities);
    let can_be_hidden = |one: &Expectation| {
        let is_kept = capabilities.removal_leaves.contains(&kind)
            || ((one.may_outlive_user || one.revoking) && !capabilities.removal_leaves.is_empty());
        capabilities.hides_disabled_users || (one.user.is_local() && is_kept)
    };
    let absent = probe.expected.iter().filter(|one| {
        let is_absent = match snapshot.finding(&one.user) {
            // The query behind `ReadOrNone` does not match a removed user either.
            Finding::Nothing | Finding::Unknown(Unknown::ReadOrNone) => true,
            Finding::Unknown(Unknown::Withheld | Unknown::Unreadable) => {
                capabilities.hides_disabled_users
            }
            _ => false,
        };
        kind != Kind::Controller && is_absent && can_be_hidden(one)
    });
    absent.collect()
}
