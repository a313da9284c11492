//! Turning Juju's lists into the three answers: holds this, holds nothing, or unknown and why.
//!
//! The file for each kind of target takes in its list. `absences` then looks into those who are not
//! on it.

mod absences;
mod bundles;
mod clouds;
mod controller;
mod hedge;
mod models;
mod offers;
mod summaries;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};

use super::session::Session;
use super::users::Users;
use super::wire::{UserAccess, finding};
use crate::access::{
    Absence, Error, Finding, Identity, Kind, Reading, Snapshot, Target, Unknown, UserName,
};
use crate::backend::Probe;

/// What a read made of one target. Unlike a [`Reading`], it can still be added to.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly all are the large one")]
enum Outcome {
    Seen(Snapshot),
    Gone,
    /// Another controller has taken the name of the target's own.
    Unconfigured,
    OutOfSight(Error),
    Failed(Error),
}

type Probed<'p> = (&'p Probe, Outcome);

impl From<Result<Outcome, Error>> for Outcome {
    fn from(result: Result<Outcome, Error>) -> Self {
        result.unwrap_or_else(Self::Failed)
    }
}

impl Session<'_> {
    pub async fn read(&self, probes: &[&Probe]) -> Vec<Reading> {
        self.prioritise(probes.iter().map(|probe| probe.priority));
        let lesser_standing = async {
            // Nothing else would show that the account has become a superuser.
            if !self.login().is_superuser {
                _ = Box::pin(self.confirm_standing()).await;
            }
        };
        let (mut outcomes, users, ()) = tokio::join!(
            self.read_lists(probes),
            self.look_up(users_to_identify(probes)),
            lesser_standing
        );
        for (probe, outcome) in &mut outcomes {
            identify(probe, outcome, &users);
        }
        self.explain_absences(&mut outcomes, users).await;

        let readings = outcomes.into_iter().map(|(probe, outcome)| {
            let reading = match outcome {
                Outcome::Seen(snapshot) => {
                    self.controller.stragglers.note(&snapshot);
                    Reading::Seen(Arc::new(snapshot))
                }
                Outcome::Gone => Reading::Gone(Absence::Removed),
                Outcome::Unconfigured => Reading::Gone(Absence::Unconfigured),
                Outcome::OutOfSight(error) => Reading::OutOfSight(error),
                Outcome::Failed(error) => Reading::Failed(error),
            };
            (&probe.target.key, reading)
        });
        let readings: HashMap<_, _> = readings.collect();
        let unread = || Reading::Failed(self.unavailable("left a target out of its answer"));
        let in_order = probes.iter().map(|probe| readings.get(&probe.target.key));
        in_order
            .map(|reading| reading.cloned().unwrap_or_else(unread))
            .collect()
    }

    async fn read_lists<'p>(&self, probes: &[&'p Probe]) -> Vec<Probed<'p>> {
        let of = |kinds: &[Kind]| {
            let chosen = probes.iter().copied();
            Vec::from_iter(chosen.filter(|probe| kinds.contains(&probe.target.kind())))
        };
        let (models, offers) = (of(&[Kind::Model]), of(&[Kind::Offer]));
        let others = of(&[Kind::Cloud, Kind::Controller]);
        let read_other = |probe: &'p Probe| async move {
            let outcome = match probe.target.kind() {
                _ if !probe
                    .target
                    .key
                    .as_str()
                    .contains(&self.login().server.uuid) =>
                {
                    Ok(Outcome::Unconfigured)
                }
                Kind::Cloud => self.read_cloud(probe).await,
                _ => self.read_controller(probe).await,
            };
            (probe, outcome.into())
        };
        // Boxed, so that a read of one kind does not carry the state of all.
        let mut reads = Vec::<BoxFuture<_>>::new();
        if !models.is_empty() {
            reads.push(Box::pin(self.read_models(&models)));
        }
        if !offers.is_empty() {
            reads.push(Box::pin(self.read_offers(&offers)));
        }
        if !others.is_empty() {
            reads.push(Box::pin(self.each(others, read_other)));
        }
        join_all(reads).await.into_iter().flatten().collect()
    }

    /// A snapshot that takes the list at its word.
    fn listed(&self, target: &Target, users: &[UserAccess]) -> Snapshot {
        let mut snapshot = self.snapshot(target);
        for line in users {
            let Ok(spelling) = UserName::parse(&line.user) else {
                continue;
            };
            let (key, found) = (
                self.naming().key(&spelling),
                finding(target.kind(), &line.access),
            );
            if key != spelling {
                snapshot.identities.insert(key.clone(), spelled(spelling));
            }
            // A removed user's record can stand beside that of their namesake.
            if found != Finding::Nothing && found.level() >= snapshot.level(&key) {
                snapshot.findings.insert(key, found);
            }
        }
        self.note_recorded(snapshot.findings.keys());
        snapshot
    }

    /// Whether the list names anyone else, as it does only to those who may see everyone.
    fn shows_others(&self, snapshot: &Snapshot) -> bool {
        let account = self.account();
        snapshot.holders().any(|user| *user != account)
    }
}

fn spelled(spelling: UserName) -> Identity {
    Identity {
        spelling: Some(spelling),
        account: None,
    }
}

/// Their accounts give the spelling to send, and tell a namesake from the user who was meant. A read
/// of the controller looks its users up anyway.
fn users_to_identify(probes: &[&Probe]) -> BTreeSet<UserName> {
    let probes = probes
        .iter()
        .filter(|one| one.target.kind() != Kind::Controller);
    let expected = probes.flat_map(|probe| &probe.expected);
    let local = expected.filter(|one| one.concerned && !one.was_lowered && one.user.is_local());
    local.map(|one| one.user.clone()).collect()
}

/// Without the accounts, a lowering can go on and a raise cannot.
fn identify(probe: &Probe, outcome: &mut Outcome, users: &Result<Users, Error>) {
    let Outcome::Seen(snapshot) = outcome else {
        return;
    };
    let mut local = probe.expected.iter().filter(|one| one.user.is_local());
    match users {
        _ if probe.target.kind() == Kind::Controller => {}
        Ok(users) => {
            let known = local.filter_map(|one| users.get_key_value(&one.user));
            let identities = known.map(|(key, user)| (key.clone(), user.identity.clone()));
            snapshot.identities.extend(identities);
        }
        Err(error)
            if local.any(|one| one.concerned && (probe.everyone || one.wished.is_some())) =>
        {
            *outcome = Outcome::Failed(error.clone());
        }
        Err(_) => {}
    }
}

/// A target that exists, and whose list of users is not to be had.
fn unlisted(mut snapshot: Snapshot, probe: &Probe, why: Unknown, failure: Error) -> Snapshot {
    snapshot.others = Finding::Unknown(Unknown::NotAsked);
    snapshot.failure = Some(failure);
    for one in probe.expected.iter().filter(|one| one.concerned) {
        let finding = snapshot.findings.entry(one.user.clone());
        finding.or_insert(Finding::Unknown(why));
    }
    snapshot
}
