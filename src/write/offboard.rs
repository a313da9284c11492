//! Offboarding: block a user, then revoke on every target of every controller.
//!
//! The block is committed first and read under each target's lock, which the sweep then takes in
//! turn. So no claim can slip in behind the sweep. `blocks.rs` sees to that where the sweep takes only
//! the targets on which the user holds something.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::blocking::TARGETS_PER_CHANGE;
use super::inheritance;
use super::lines::Manner;
use super::submission::Submission;
use super::writer::Writer;
use crate::access::{
    Action, Code, ControllerName, Error, Initiator, LONGEST_RETRY, Plan, Request, Scope, Target,
    UserName, Warning, backoff, rights,
};
use crate::backend::{Gap, WayIn};
use crate::ledger::{Commit, Offboarding};

/// What an offboarding did, and where it has not looked yet.
#[derive(Default)]
pub struct Departure {
    pub changes: Vec<Plan>,
    pub gaps: Vec<Gap>,
    pub warnings: Vec<Warning>,
    /// The user keeps more than everyone's defaults, through a group, a role or the like.
    pub is_let_in: bool,
}

fn too_slow(name: &ControllerName) -> Error {
    let detail = format!("Controller {name} is slow to answer, so a job does the rest.");
    Error::new(Code::JujuUnavailable, detail)
}

impl Writer {
    pub async fn offboard(&self, request: &Request, user: &UserName) -> Result<Departure, Error> {
        rights::require_offboarding(&request.caller)?;
        let hold = self.locks.user(user, Manner::Urgent).await?;
        let (directory, dry_run) = (&self.directory, request.options.dry_run);
        let configured = directory.controllers(&Scope::default());
        let offboardings = self.offboardings(user, &request.origin);
        if !dry_run {
            let mut commit = self.blocking(user, &request.origin).await?;
            commit.blocked.push(user.clone());
            self.end_memberships(user, &request.origin, &mut commit)
                .await?;
            self.ledger.commit(commit, &hold.lease).await?;
        }
        let mut recorded = BTreeMap::<ControllerName, Vec<Target>>::new();
        recorded.extend(
            configured
                .iter()
                .map(|one| (one.name().clone(), Vec::new())),
        );
        let records = match self.ledger.targets_of(user, None).await {
            // The block stands, and the jobs do the rest.
            Err(error) if !dry_run => {
                let gaps = recorded
                    .keys()
                    .map(|name| Gap::controller(name, error.clone()));
                return Ok(Departure {
                    gaps: gaps.collect(),
                    ..Departure::default()
                });
            }
            records => records?,
        };
        for record in records {
            let controller = record.target.id.controller.clone();
            recorded.entry(controller).or_default().push(record.target);
        }

        let sweeps = recorded.into_iter().map(|(name, recorded)| async move {
            let deadline = Instant::now() + self.timeout * 2;
            let unlisted = |_| (Vec::new(), vec![Gap::controller(&name, too_slow(&name))]);
            let listing = timeout_at(deadline, self.inventory(&name, user)).await;
            let listing = listing.unwrap_or_else(unlisted);
            let sweep = self.sweep(request.into(), user, (&name, deadline), listing, recorded);
            let (mut departure, ways) =
                tokio::join!(sweep, self.all_ways_in(&name, user, deadline));
            match ways {
                Ok(ways) => {
                    departure.is_let_in = ways.iter().any(|way| way.is_proved && !way.is_default);
                    departure.warnings.extend(ways.iter().map(WayIn::warning));
                }
                // No job would act on the answer, so none is left to ask again.
                Err(error) if departure.gaps.is_empty() => {
                    departure.gaps.push(Gap::controller(&name, error).lasting());
                }
                Err(_) => {}
            }
            departure
        });
        let mut departure = Departure::default();
        for Departure {
            changes,
            gaps,
            warnings,
            is_let_in,
        } in join_all(Vec::from_iter(sweeps)).await
        {
            departure.changes.extend(changes);
            departure.gaps.extend(gaps);
            departure.warnings.extend(warnings);
            departure.is_let_in |= is_let_in;
        }
        let mut seen = BTreeSet::new();
        departure.warnings.retain(|one| seen.insert(one.clone()));
        if !dry_run {
            // If this fails, a job sweeps once more and finds nothing.
            let commit = self.progress(offboardings, &departure.gaps);
            _ = self.ledger.commit(commit, &hold.lease).await;
        }
        Ok(departure)
    }

    /// Sweeps a controller that an offboarding could not finish with.
    pub async fn resume_offboarding(&self, listed: &Offboarding) -> Result<(), Error> {
        let (user, name, ledger) = (&listed.user, &listed.controller, &self.ledger);
        // Before the lock, which the user's offboarding on other controllers needs too. Nobody waits
        // for a job, which must get to the end of the longest listing.
        let began = Instant::now();
        let listing = self.inventory(name, user).await;
        let deadline = match &listing.1[..] {
            [] => began + self.timeout * 2,
            _ => began + self.timeout,
        };
        let hold = self.locks.user(user, Manner::Urgent).await?;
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
        let initiator = Initiator::System(current.origin.clone());
        let sweep = self.sweep(initiator, user, (name, deadline), listing, recorded);
        let Departure { gaps, .. } = sweep.await;
        ledger
            .commit(self.progress(vec![current], &gaps), &hold.lease)
            .await
    }

    async fn all_ways_in(
        &self,
        name: &ControllerName,
        user: &UserName,
        deadline: Instant,
    ) -> Result<Vec<WayIn>, Error> {
        let Some(controller) = self.directory.find(name) else {
            return Ok(Vec::new());
        };
        let ways = timeout_at(deadline, controller.all_ways_in(user)).await;
        let ways = ways.unwrap_or_else(|_| Err(inheritance::too_slow(name)));
        ways.map_err(|error| {
            let detail = format!("What {user} gets through groups and roles is unknown. {error}");
            Error::new(error.code, detail)
        })
    }

    async fn inventory(&self, name: &ControllerName, user: &UserName) -> (Vec<Target>, Vec<Gap>) {
        let (directory, everywhere) = (&self.directory, Scope::default());
        match directory.controller(name, &everywhere) {
            Ok(controller) => directory.inventory(&**controller, user, &everywhere).await,
            Err(_) => Default::default(),
        }
    }

    /// Revokes on all that is listed on one controller, and on what the ledger has of the user there.
    async fn sweep(
        &self,
        initiator: Initiator,
        user: &UserName,
        (name, deadline): (&ControllerName, Instant),
        (mut targets, gaps): (Vec<Target>, Vec<Gap>),
        recorded: Vec<Target>,
    ) -> Departure {
        let too_slow = too_slow(name);
        let mut departure = Departure {
            gaps,
            ..Departure::default()
        };
        let listed = BTreeSet::from_iter(targets.iter().map(|target| target.key.clone()));
        targets.extend(
            recorded
                .into_iter()
                .filter(|target| !listed.contains(&target.key)),
        );
        let action = Action::Offboard(user.clone());
        for targets in targets.chunks(TARGETS_PER_CHANGE) {
            let submission = Submission::uniform(initiator.clone(), targets.to_vec(), &action);
            // From then on the revokes are only recorded, and the controller's worker sends them.
            let failure = (Instant::now() >= deadline).then_some(&too_slow);
            let for_locks = match initiator {
                Initiator::Caller(_) => deadline,
                Initiator::System(_) => self.locks.deadline(),
            };
            match self.run_by(submission, for_locks, failure).await {
                Ok(plan) => {
                    departure.warnings.extend(plan.warnings());
                    departure
                        .warnings
                        .extend(self.warn_of_superusers(&plan).await);
                    departure.changes.push(plan);
                }
                Err(error) => departure.gaps.push(Gap::controller(name, error)),
            }
        }
        departure
    }

    /// Ends the offboardings of controllers with no gap that could close, and puts the others off.
    fn progress(&self, offboardings: Vec<Offboarding>, gaps: &[Gap]) -> Commit {
        let (now, mut commit) = (self.clock.moment().steady, Commit::default());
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
}
