//! Looking in the ledger for what is due, on behalf of all the workers.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Jobs;
use super::worker::Worker;
use crate::access::{ControllerName, Error, has_come};
use crate::ledger::{DueTarget, Offboarding};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// After a failure of the ledger, which leaves the work as due as it was.
pub(super) const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Only names what is due. The work itself stays in the ledger.
#[derive(Default)]
pub(super) struct Look {
    pub targets: Vec<DueTarget>,
    pub offboardings: Vec<Offboarding>,
}

impl Jobs {
    async fn look(&self) -> Result<Look, Error> {
        let now = self.clock.moment();
        let mut offboardings = self.ledger.offboardings().await?;
        offboardings.retain(|one| has_come(one.due_at, now.steady));
        Ok(Look {
            targets: self.ledger.due_targets(now).await?,
            offboardings,
        })
    }

    /// Also finds what is not due yet.
    pub(super) async fn look_ahead(&self, name: &ControllerName) -> Result<Look, Error> {
        Ok(Look {
            targets: self.ledger.unfinished_on(name, self.clock.moment()).await?,
            offboardings: self.ledger.offboardings().await?,
        })
    }

    pub(super) async fn keep_lookout(self: Arc<Self>, looks: watch::Sender<Arc<Look>>) {
        loop {
            let began = Instant::now();
            let pause = match self.look().await {
                Ok(look) => {
                    looks.send_replace(Arc::new(look));
                    // A long backlog must not keep the ledger busy with being listed.
                    (began.elapsed() * 4).clamp(LOOK_INTERVAL, PAUSE_AFTER_FAILURE)
                }
                Err(_) => PAUSE_AFTER_FAILURE,
            };
            sleep(pause).await;
        }
    }

    pub(super) async fn keep_sets(self: Arc<Self>) {
        loop {
            let started = self.teams.start_due().await.map(drop);
            sleep(started.map_or(PAUSE_AFTER_FAILURE, |()| LOOK_INTERVAL)).await;
        }
    }

    /// `ahead` is how far the ledger's clock is ahead of steady time.
    pub(super) async fn keep_time(self: Arc<Self>, mut ahead: TimeDelta) {
        loop {
            sleep(CLOCK_CHECK_INTERVAL).await;
            _ = self.ledger.note_clock_jump(&self.clock, &mut ahead).await;
        }
    }

    /// Does once what is due now.
    pub async fn work_once(self: &Arc<Self>) -> Result<(), Error> {
        self.teams.start_due().await?.await;
        self.close_requests_once().await?;
        let look = self.look().await?;
        let working = self.workers().map(|worker| worker.finish(&look));
        join_all(Vec::from_iter(working))
            .await
            .into_iter()
            .collect()
    }

    /// One for each controller, and one for all that have left the configuration.
    pub(super) fn workers(self: &Arc<Self>) -> impl Iterator<Item = Worker> {
        let names = self.scans.keys().cloned().map(Some).chain([None]);
        names.map(|name| Worker::new(self.clone(), name))
    }
}
