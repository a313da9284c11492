//! Offboarding: block a user, then revoke on every target of every controller.
//!
//! The block is committed first and read under each target's lock, which the sweep then takes in
//! turn. So no claim can slip in behind the sweep.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;

use super::{ChangeSet, Writer};
use crate::access::{
    Action, AuditRecord, Caller, Change, ControllerName, Error, Event, Happening, Holder,
    LONGEST_RETRY, Naming, Options, Origin, Request, Role, Scope, SetName, Target, UserName,
    backoff,
};
use crate::backend::Gap;
use crate::ledger::{Commit, Offboarding};

/// Targets that are locked at a time, so that other requests get their turns.
const TARGETS_PER_CHANGE: usize = 100;

/// What an offboarding did, and where it has not looked yet.
#[derive(Default)]
pub struct Departure {
    pub changes: Vec<Change>,
    pub gaps: Vec<Gap>,
}

impl Writer {
    pub async fn offboard(&self, request: &Request, user: &UserName) -> Result<Departure, Error> {
        let hold = self.lock_user(user).await?;
        let (directory, dry_run) = (&self.directory, request.options.dry_run);
        let configured = directory.controllers(&Scope::default());
        let offboardings = Vec::from_iter(configured.iter().map(|controller| Offboarding {
            user: user.clone(),
            controller: controller.name().clone(),
            origin: request.origin.clone(),
            attempts: 0,
            due_at: directory.clock.now(),
        }));
        let mut recorded = BTreeMap::<ControllerName, Vec<Target>>::new();
        recorded.extend(
            configured
                .iter()
                .map(|one| (one.name().clone(), Vec::new())),
        );
        for record in directory.ledger.targets_of(user, None).await? {
            let controller = record.target.id.controller.clone();
            recorded.entry(controller).or_default().push(record.target);
        }
        if !dry_run {
            let mut commit = self.noting(Happening::Blocked, user, &request.origin);
            if directory.blocks_on(user).await?.contains(user) {
                commit.delta.audit.clear();
            }
            commit.blocked.push(user.clone());
            commit.offboardings.clone_from(&offboardings);
            directory.ledger.commit(commit, &hold.lease).await?;
        }

        let sweeps = recorded
            .into_iter()
            .map(|(name, targets)| self.sweep(request, user, name, targets));
        let mut departure = Departure::default();
        for Departure { changes, gaps } in join_all(Vec::from_iter(sweeps)).await {
            departure.changes.extend(changes);
            departure.gaps.extend(gaps);
        }
        if !dry_run {
            // If this fails, a job sweeps once more and finds nothing.
            let commit = self.progress(offboardings, &departure.gaps);
            _ = directory.ledger.commit(commit, &hold.lease).await;
        }
        Ok(departure)
    }

    /// Sweeps a controller that an offboarding could not finish with.
    pub async fn resume_offboarding(&self, listed: &Offboarding) -> Result<(), Error> {
        let (user, name, ledger) = (&listed.user, &listed.controller, &self.directory.ledger);
        let hold = self.lock_user(user).await?;
        let is_same = |one: &Offboarding| {
            (&one.user, &one.controller, one.attempts) == (user, name, listed.attempts)
        };
        let Some(current) = ledger.offboardings().await?.into_iter().find(is_same) else {
            return Ok(());
        };
        let recorded = ledger.targets_of(user, None).await?.into_iter();
        let recorded = recorded.map(|record| record.target);
        let recorded = recorded
            .filter(|target| target.id.controller == *name)
            .collect();
        let request = on_behalf_of(&current.origin)?;
        let Departure { gaps, .. } = self.sweep(&request, user, name.clone(), recorded).await;
        ledger
            .commit(self.progress(vec![current], &gaps), &hold.lease)
            .await
    }

    /// Tells whether there was a block to lift.
    pub async fn lift_block(&self, request: &Request, user: &UserName) -> Result<bool, Error> {
        let hold = self.lock_user(user).await?;
        let blocks = self.directory.blocks_on(user).await?;
        let was_blocked = !blocks.is_empty();
        if was_blocked && !request.options.dry_run {
            let mut commit = self.noting(Happening::Unblocked, user, &request.origin);
            commit.unblocked = blocks;
            self.directory.ledger.commit(commit, &hold.lease).await?;
        }
        Ok(was_blocked)
    }

    /// Revokes on all that is listed on one controller, and on what the ledger has of the user there.
    async fn sweep(
        &self,
        request: &Request,
        user: &UserName,
        name: ControllerName,
        recorded: Vec<Target>,
    ) -> Departure {
        let (mut targets, gaps) = match self.directory.controller(&name, &Scope::default()) {
            Ok(controller) => {
                self.directory
                    .inventory(&**controller, user, &Scope::default())
                    .await
            }
            Err(_) => Default::default(),
        };
        let mut departure = Departure {
            gaps,
            changes: Vec::new(),
        };
        let listed = BTreeSet::from_iter(targets.iter().map(|target| target.key.clone()));
        targets.extend(
            recorded
                .into_iter()
                .filter(|target| !listed.contains(&target.key)),
        );
        let action = Action::Offboard(user.clone());
        for targets in targets.chunks(TARGETS_PER_CHANGE) {
            let set = ChangeSet::uniform(Some(request.clone()), targets.to_vec(), &action);
            match self.run(set).await {
                Ok(change) => departure.changes.push(change),
                Err(error) => departure.gaps.push(Gap::controller(&name, error)),
            }
        }
        departure
    }

    /// Ends the offboardings of controllers with no gap that could close, and puts the others off.
    fn progress(&self, offboardings: Vec<Offboarding>, gaps: &[Gap]) -> Commit {
        let (now, mut commit) = (self.directory.clock.now(), Commit::default());
        for one in offboardings {
            if gaps
                .iter()
                .any(|gap| !gap.is_lasting && gap.id.controller == one.controller)
            {
                commit.offboardings.push(Offboarding {
                    due_at: now + backoff(one.attempts, LONGEST_RETRY, fastrand::f64()),
                    attempts: one.attempts.saturating_add(1),
                    ..one
                });
            } else {
                commit.offboarded.push((one.user, one.controller));
            }
        }
        commit
    }

    /// A commit with an audit record about the user alone.
    fn noting(&self, happening: Happening, user: &UserName, origin: &Origin) -> Commit {
        let mut commit = Commit {
            at: self.directory.clock.now(),
            ..Commit::default()
        };
        commit.delta.audit.push(AuditRecord {
            target: None,
            target_key: None,
            user: Some(user.clone()),
            naming: Naming::AnyCase,
            event: Event::new(happening, origin.clone()),
        });
        commit
    }
}

/// The request of the admin who began an offboarding.
fn on_behalf_of(origin: &Origin) -> Result<Request, Error> {
    let manager = origin.actor.clone();
    Ok(Request {
        caller: Caller {
            actor: manager.clone(),
            manager: manager.clone(),
            role: Role::Admin,
            scope: Scope::default(),
        },
        holder: Holder {
            manager,
            set: SetName::parse("default")?,
        },
        origin: origin.clone(),
        options: Options::default(),
    })
}
