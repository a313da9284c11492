//! The database: claims, outside access, unfinished work, history and the audit trail. All SQL is
//! here.
//!
//! One set of queries serves SQLite and PostgreSQL. Every write goes through [`Ledger::commit`].

mod access;
mod commit;
mod copy;
mod decode;
mod history;
mod hosts;
mod lease;
mod load;
mod lookup;
mod narrow;
mod open;
mod page;
mod periods;
mod pool;
mod rows;
mod scans;
mod schedule;
mod server;
mod session;
mod sql;
mod stays;
mod store;
pub mod teams;
mod time_line;
mod trail;
mod turn;
mod users;
mod webhooks;

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};

pub use commit::Commit;
pub use copy::{backup, copy_to_postgres};
pub use decode::{AuditEntry, StoredClaim, Uninterpreted};
pub use lease::Lease;
pub use load::Records;
pub use open::{Location, diagnose};
pub use page::{GrantFilter, Page};
use pool::Pool;
pub use scans::ScanEnd;
pub use schedule::{DueTarget, Offboarding, Urgency};
use sql::{Sql, Stored};
pub use trail::AuditFilter;
pub use users::UserFilter;
pub use webhooks::Subscription;

use crate::access::{Code, Error};

/// A server that stops answering must not hold its callers for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Whoever asks whether the ledger works has less patience.
const LONGEST_PROBE: Duration = Duration::from_secs(5);

pub struct Ledger {
    readers: Arc<Pool>,
    listers: Arc<Pool>,
    /// One connection, used by the task that receives `commits`.
    writer: Arc<Pool>,
    /// Those that only a task of the ledger's own uses.
    other_pools: [Arc<Pool>; 2],
    commits: mpsc::UnboundedSender<commit::Queued>,
    questions: mpsc::UnboundedSender<lookup::Question>,
    searches: narrow::Pace,
    /// Anyone may ask for the backlog, so counting it takes one of the `readers` at most.
    counting: Mutex<()>,
    /// `None` on SQLite, which has no replicas.
    replica: Option<lease::Replica>,
    /// Keeps a second gateway off a SQLite ledger.
    file_lock: Option<File>,
    last_commit_failed: AtomicBool,
}

impl Ledger {
    async fn rows<T: Stored>(&self, sql: Sql) -> Result<Vec<T>, Error> {
        bounded(self.readers.fetch_as(sql)).await
    }

    /// For lists, which must hold up nothing but each other.
    async fn listed<T: Stored>(&self, sql: Sql) -> Result<Vec<T>, Error> {
        bounded(self.listers.clone().fetch_to_the_end(sql)).await
    }

    /// Whether it can be read and written. Only after a write has failed is a real one tried.
    pub async fn require_ready(&self) -> Result<(), Error> {
        let probing = async {
            if self.last_commit_failed.load(Ordering::Relaxed) {
                let probe = "UPDATE counters SET value = value + 1 WHERE name = 'probe'";
                self.writer.fetch(Sql::new(probe)).await?;
                self.last_commit_failed.store(false, Ordering::Relaxed);
            }
            // PostgreSQL refuses this wherever it would refuse a write. SQLite would take its lock.
            let probe = match self.readers.is_shared() {
                true => "UPDATE counters SET value = value WHERE name IS NULL",
                false => "SELECT value FROM counters",
            };
            self.readers.fetch(Sql::new(probe)).await.map(drop)
        };
        within(LONGEST_PROBE, probing).await
    }

    pub async fn close(&self) {
        if let Some(replica) = &self.replica {
            replica.stop().await;
        }
        let pools = [&self.readers, &self.listers, &self.writer];
        for pool in self.other_pools.iter().chain(pools) {
            pool.close().await;
        }
        if let Some(file) = &self.file_lock {
            _ = file.unlock();
        }
    }
}

async fn bounded<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
    within(LONGEST_WAIT, work).await
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome
        .unwrap_or_else(|_| Err(timed_out()))
        .map_err(unavailable)
}

fn timed_out() -> sqlx::Error {
    sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())
}

/// The cause goes to the log alone.
fn unavailable(cause: sqlx::Error) -> Error {
    tracing::error!(%cause, "the ledger failed");
    Error::new(
        Code::LedgerUnavailable,
        "The gateway cannot use its database. Try again later; its log has the cause.",
    )
}
