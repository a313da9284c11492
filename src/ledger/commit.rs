//! Durable writes. Commits that arrive together share one transaction, and so one flush to disk.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::{mpsc, oneshot};

use super::lease::{Tenure, confirm};
use super::pool::Pool;
use super::scans::ScanWrite;
use super::store::store;
use super::teams::{self, TeamWrite};
use super::{Lease, Ledger, Offboarding, bounded, history, unavailable};
use crate::access::{ControllerName, Delta, Error, TargetKey, Time, UserName};

const MOST_IN_A_TRANSACTION: usize = 256;

/// What is written all or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    pub at: Time,
    pub delta: Delta,
    pub blocked: Vec<UserName>,
    pub blocked_by_directory: Vec<UserName>,
    /// Also ends their offboardings.
    pub unblocked: Vec<UserName>,
    pub offboardings: Vec<Offboarding>,
    pub offboarded: Vec<(UserName, ControllerName)>,
    /// Targets that a scan, at `at`, found as the ledger has them. They need no lease.
    pub surveyed: Vec<TargetKey>,
    pub scan: Option<ScanWrite>,
    pub teams: TeamWrite,
    /// Each webhook's name, and the last audit record that it is through with.
    pub delivered: Vec<(String, i64)>,
}

pub(super) struct Queued {
    commit: Commit,
    tenure: Option<Arc<Tenure>>,
    done: oneshot::Sender<Result<(), Error>>,
}

impl Ledger {
    /// Writes nothing, and fails as stale, if the lease has been taken over or a guard fails.
    pub async fn commit(&self, commit: Commit, lease: &Lease) -> Result<(), Error> {
        let (done, outcome) = oneshot::channel();
        _ = self.commits.send(Queued {
            commit,
            tenure: lease.tenure(),
            done,
        });
        let stopped = |_| Err(unavailable(sqlx::Error::WorkerCrashed));
        let outcome = outcome.await.unwrap_or_else(stopped);
        let failed = outcome.as_ref().is_err_and(|error| !error.stale);
        self.last_commit_failed.store(failed, Ordering::Relaxed);
        outcome
    }
}

pub(super) async fn serve(pool: Arc<Pool>, mut queue: mpsc::UnboundedReceiver<Queued>) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, MOST_IN_A_TRANSACTION).await > 0 {
        let outcome = bounded(transact(&pool, &batch)).await;
        let mut finished = Vec::with_capacity(batch.len());
        for (index, queued) in batch.drain(..).enumerate() {
            finished.push(queued.commit);
            // The transaction may yet commit, so the next writer must not start from the old records.
            if let Some(tenure) = queued.tenure.filter(|_| outcome.is_err()) {
                tenure.give_up();
            }
            _ = queued.done.send(match &outcome {
                Ok(written) if written.get(index) == Some(&true) => Ok(()),
                Ok(_) => Err(Error::stale()),
                Err(error) => Err(error.clone()),
            });
        }
        // Freeing a large commit takes a while, and its writer need not wait for that.
        tokio::task::yield_now().await;
        drop(finished);
    }
}

/// Tells which of the commits still had their lease, passed their guards, and were written.
async fn transact(pool: &Pool, batch: &[Queued]) -> sqlx::Result<Vec<bool>> {
    let shared = pool.is_shared();
    // First, while the grants are still as another replica left them.
    if shared {
        history::catch_up(pool).await;
    }
    let mut transaction = pool.begin().await?;
    let tenures = Vec::from_iter(batch.iter().filter_map(|queued| queued.tenure.as_deref()));
    confirm(&mut transaction, &tenures).await?;
    let (mut written, mut commits) = (Vec::with_capacity(batch.len()), Vec::new());
    let mut needs_lock = shared;
    for Queued { commit, tenure, .. } in batch {
        let is_valid = tenure.as_ref().is_none_or(|one| !one.is_lost())
            && teams::store(&mut transaction, commit, &mut needs_lock).await?;
        commits.extend(is_valid.then_some(commit));
        written.push(is_valid);
    }
    let grants = commits.iter().map(|commit| commit.delta.grants.len());
    if grants.sum::<usize>() > MOST_IN_A_TRANSACTION {
        transaction.plan_afresh().await?;
    }
    store(&mut transaction, &commits, shared).await?;
    transaction.commit().await?;
    Ok(written)
}
