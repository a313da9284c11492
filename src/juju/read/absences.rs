//! Why a user is not on a list, where that would end work or erase a known level.
//!
//! Juju 4 leaves out a disabled user, and keeps their grants (`domain/access/state/permission.go`).
//! Before 4, offers and clouds leave out a removed user, and keep theirs (`RemoveUser` in
//! `state/user.go`).

use std::collections::{BTreeSet, HashMap};

use serde::de::IgnoredAny;

use super::{Outcome, Probed};
use crate::access::{Error, Expectation, Finding, Kind, Snapshot, Unknown, UserName};
use crate::backend::{Account, Probe};
use crate::juju::session::{ReadError, Session};
use crate::juju::users::Users;
use crate::juju::wire::{CONTROLLER_ACCESS, Tag};

const DISABLED: Unknown = Unknown::Disabled { revocable: false };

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
        let strangers = self.never_existed(&users, &absent).await;

        let mut doubtful = Vec::new();
        for (probe, outcome) in outcomes.iter_mut() {
            if let Outcome::Seen(snapshot) = outcome
                && self.explain_on(probe, snapshot, &users, &strangers)
            {
                doubtful.push(*probe);
            }
        }
        // A list and a lookup are two moments: the user may have been enabled, or added, in between.
        let again = Box::pin(self.read_lists(&doubtful)).await.into_iter();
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

    async fn add_users(&self, mut users: Users, more: &BTreeSet<UserName>) -> Result<Users, Error> {
        let unknown = more.iter().filter(|user| !users.contains_key(user));
        users.extend(self.look_up(unknown.cloned().collect()).await?);
        Ok(users)
    }

    /// Those of the missing users who were not removed either, which only this method tells.
    async fn never_existed(
        &self,
        users: &Result<Users, Error>,
        absent: &BTreeSet<UserName>,
    ) -> BTreeSet<UserName> {
        let leaves_grants = !self.login().server.capabilities.removal_leaves.is_empty();
        let missing = users.iter().flatten().filter(|(key, user)| {
            leaves_grants && user.account == Account::Missing && absent.contains(key)
        });
        let missing = Vec::from_iter(missing.map(|(key, _)| key));
        let tags = Vec::from_iter(missing.iter().map(|user| Tag::user(user)));
        let answers = self.ask_each::<IgnoredAny>(CONTROLLER_ACCESS, &tags).await;
        let strangers = missing.into_iter().zip(answers).filter(|(user, answer)| {
            matches!(answer, Err(ReadError::Refused(no)) if no.says_never_a_user(user))
        });
        strangers.map(|(user, _)| user.clone()).collect()
    }

    /// Marks those whose absence proves nothing. Tells whether any is left for a second list to prove.
    fn explain_on(
        &self,
        probe: &Probe,
        snapshot: &mut Snapshot,
        users: &Result<Users, Error>,
        strangers: &BTreeSet<UserName>,
    ) -> bool {
        let capabilities = snapshot.capabilities;
        let mut is_doubtful = false;
        for one in absentees(probe, snapshot) {
            let user = users.as_ref().map(|users| users.get(&one.user));
            if let Ok(Some(user)) = user {
                snapshot
                    .identities
                    .insert(one.user.clone(), user.identity.clone());
            }
            let why = match user.map(|user| user.map(|user| user.account)) {
                Ok(Some(Account::Disabled)) if capabilities.hides_disabled_users => DISABLED,
                _ if !one.needs_explaining() => continue,
                Ok(Some(Account::Missing)) => {
                    if capabilities.removal_leaves.is_empty() || strangers.contains(&one.user) {
                        continue;
                    }
                    Unknown::Removed
                }
                Ok(Some(Account::Active | Account::Disabled)) => {
                    is_doubtful = true;
                    continue;
                }
                // The account may not look users up.
                Ok(None) => Unknown::Omitted,
                Err(_) if !one.concerned => Unknown::NotAsked,
                Err(error) => {
                    snapshot.failure = Some(error.clone());
                    Unknown::Unreadable
                }
            };
            snapshot
                .findings
                .insert(one.user.clone(), Finding::Unknown(why));
        }
        is_doubtful
    }
}

/// The expected users who are not listed, of those whom such a list can hide.
fn absentees<'p>(probe: &'p Probe, snapshot: &Snapshot) -> Vec<&'p Expectation> {
    let (kind, capabilities) = (probe.target.kind(), snapshot.capabilities);
    let can_be_hidden = |user: &UserName| {
        capabilities.hides_disabled_users
            || (user.is_local() && capabilities.removal_leaves.contains(&kind))
    };
    let absent = probe.expected.iter().filter(|one| {
        let found = snapshot.finding(&one.user);
        // The query behind `ReadOrNone` does not match a removed user either.
        let is_absent = matches!(
            found,
            Finding::Nothing | Finding::Unknown(Unknown::ReadOrNone)
        );
        kind != Kind::Controller && is_absent && can_be_hidden(&one.user)
    });
    absent.collect()
}
