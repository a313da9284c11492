//! The database: claims, outside access, unfinished work, history and the audit trail. All SQL is
//! here.
//!
//! One set of queries serves SQLite and PostgreSQL. Every write goes through [`Ledger::commit`].

mod commit;
mod copy;
mod decode;
mod history;
mod lease;
mod load;
mod open;
mod page;
mod periods;
mod rows;
mod schedule;
mod sql;
mod store;
mod time_line;
mod turn;

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::any::AnyRow;
use sqlx::{AnyPool, FromRow};
use tokio::sync::mpsc;

pub use commit::Commit;
pub use copy::{backup, copy_to_postgres};
pub use decode::{AuditEntry, StoredClaim, Uninterpreted};
pub use lease::Lease;
pub use load::Records;
pub use open::{Location, diagnose};
pub use page::{AuditFilter, GrantFilter, Page};
pub use schedule::{DueTarget, Offboarding, Urgency};
use sql::{Sql, decoded};

use crate::access::{Code, Error};

/// A server that stops answering must not hold its callers for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Ledger {
    readers: AnyPool,
    /// One connection, used by the task that receives `commits`.
    writer: AnyPool,
    commits: mpsc::UnboundedSender<commit::Queued>,
    /// This process's name among its replicas. `None` on SQLite, which has none.
    replica: Option<String>,
    /// Keeps a second gateway off a SQLite ledger.
    file_lock: Option<File>,
    last_commit_failed: AtomicBool,
}

impl Ledger {
    async fn rows<T: for<'r> FromRow<'r, AnyRow>>(&self, sql: Sql) -> Result<Vec<T>, Error> {
        let rows = bounded(fetch(&self.readers, sql)).await?;
        decoded(&rows).map_err(unavailable)
    }

    /// Whether it can be read and, if the last write failed, written again.
    pub async fn require_ready(&self) -> Result<(), Error> {
        if self.last_commit_failed.load(Ordering::Relaxed) {
            let probe = "UPDATE counters SET value = value + 1 WHERE name = 'probe'";
            bounded(fetch(&self.writer, Sql::new(probe))).await?;
            self.last_commit_failed.store(false, Ordering::Relaxed);
        }
        let any = Sql::new("SELECT value FROM counters");
        bounded(fetch(&self.readers, any)).await.map(drop)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
        if let Some(file) = &self.file_lock {
            _ = file.unlock();
        }
    }
}

async fn fetch(pool: &AnyPool, sql: Sql) -> sqlx::Result<Vec<AnyRow>> {
    sql.fetch(&mut *pool.acquire().await?).await
}

async fn bounded<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
    let outcome = tokio::time::timeout(LONGEST_WAIT, work).await;
    let timed_out = || sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
    outcome
        .unwrap_or_else(|_| Err(timed_out()))
        .map_err(unavailable)
}

/// The cause goes to the log alone.
fn unavailable(cause: sqlx::Error) -> Error {
    tracing::error!(%cause, "the ledger failed");
    Error::new(
        Code::LedgerUnavailable,
        "The gateway cannot use its database. Try again later; its log has the cause.",
    )
}
