//! Expiry, unfinished changes, the watch for late arrivals, and offboardings that must go on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::sleep;

use super::Jobs;
use crate::access::{Action, ControllerName, Error, Target};
use crate::ledger::Offboarding;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// After a failure of the ledger or a lock, which leaves the work as due as it was.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

enum Job {
    Resume { target: Target, everything: bool },
    Offboard(Offboarding),
}

/// Marks a job as running until dropped, even by a panic.
struct Running(Arc<Jobs>, String);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.lock().remove(&self.1);
    }
}

impl Jobs {
    async fn due(&self) -> Result<Vec<Job>, Error> {
        let (ledger, now) = (&self.ledger, self.clock.now());
        let targets = ledger.due_targets(now).await?.into_iter();
        let targets = targets.map(|record| Job::Resume {
            target: record.target,
            everything: false,
        });
        let offboardings = ledger.offboardings().await?.into_iter();
        let offboardings = offboardings.filter(|one| one.due_at.0 <= now);
        Ok(targets.chain(offboardings.map(Job::Offboard)).collect())
    }

    /// Does once what is due now.
    pub async fn work_once(&self) -> Result<(), Error> {
        let jobs = self.due().await?;
        join_all(jobs.iter().map(|job| self.perform(job)))
            .await
            .into_iter()
            .collect()
    }

    pub(super) async fn watch_the_ledger(self: Arc<Self>) {
        loop {
            let Ok(jobs) = self.due().await else {
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            for job in jobs {
                let name = match &job {
                    Job::Resume { target, .. } => target.key.to_string(),
                    Job::Offboard(one) => format!("{}~{}", one.controller, one.user),
                };
                if self.running.lock().insert(name.clone()) {
                    self.begin(job, Some(Running(self.clone(), name)));
                }
            }
            sleep(LOOK_INTERVAL).await;
        }
    }

    /// Work for a controller that returns starts at once, whatever its backoff.
    pub(super) async fn resume_on_login(
        self: Arc<Self>,
        name: ControllerName,
        mut logins: watch::Receiver<()>,
    ) {
        let ledger = &self.ledger;
        while logins.changed().await.is_ok() {
            for record in ledger.unfinished_on(&name).await.unwrap_or_default() {
                let (target, everything) = (record.target, true);
                self.begin(Job::Resume { target, everything }, None);
            }
            let offboardings = ledger.offboardings().await.unwrap_or_default().into_iter();
            for offboarding in offboardings.filter(|one| one.controller == name) {
                self.begin(Job::Offboard(offboarding), None);
            }
            // The work itself may be what costs the connection.
            sleep(PAUSE_AFTER_FAILURE).await;
        }
    }

    /// A stop drops the job wherever it is: the ledger has all that is needed to go on.
    fn begin(self: &Arc<Self>, job: Job, running: Option<Running>) {
        let jobs = self.clone();
        self.tasks.repeat(async move {
            if let Err(error) = jobs.perform(&job).await {
                tracing::warn!(code = %error.code, "background work must wait: {error}");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
            drop(running);
        });
    }

    async fn perform(&self, job: &Job) -> Result<(), Error> {
        match job {
            &Job::Resume {
                ref target,
                everything,
            } => {
                let _room = match self.lanes.get(&target.id.controller) {
                    Some(lane) => lane.room.acquire().await.ok(),
                    None => None,
                };
                let action = Action::Resume { everything };
                self.writer.maintain(vec![target.clone()], &action).await
            }
            Job::Offboard(offboarding) => self.writer.resume_offboarding(offboarding).await,
        }
    }
}
