//! The connections of one purpose.
//!
//! A connection is kept only after work that succeeded, so dropping it is what rolls a transaction
//! back. The driver's own pool knows one host, and spends two round trips on testing a connection
//! at each use. Here, work that finds its connection lost starts again on a new one.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Connection};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::{Instant, timeout};

use super::server::Server;
use super::session::{Purpose, Session, is_lost};
use super::sql::{Decode, Sql, Stored, decode};
use super::{LONGEST_WAIT, timed_out};
use crate::runtime::Guarded;

/// A connection that was idle for so long may have been dropped on the way without a word.
const LONGEST_UNTESTED: Duration = Duration::from_secs(5);
const LONGEST_TEST: Duration = Duration::from_secs(2);
/// So that a name that has come to mean another address is followed.
const LONGEST_LIFE: Duration = Duration::from_secs(30 * 60);

pub(super) struct Pool {
    server: Arc<Server>,
    purpose: Purpose,
    size: u32,
    places: Semaphore,
    idle: Guarded<Vec<Kept>>,
}

struct Kept {
    session: Session,
    era: u64,
    made_at: Instant,
    /// `None` until it has done some work.
    used_at: Option<Instant>,
}

pub(super) struct Transaction<'a> {
    pool: &'a Pool,
    kept: Kept,
    _place: SemaphorePermit<'a>,
}

impl Pool {
    /// Connections are made as they are needed.
    pub fn new(server: &Arc<Server>, purpose: Purpose) -> Arc<Self> {
        let size = match purpose {
            Purpose::Writing | Purpose::Leasing | Purpose::LookingUp => 1,
            Purpose::Reading if server.is_shared => 6,
            Purpose::Reading | Purpose::Listing => 2,
        };
        Arc::new(Self {
            server: server.clone(),
            purpose,
            size,
            places: Semaphore::new(size as usize),
            idle: Guarded::default(),
        })
    }

    /// Whether other replicas may be using the database.
    pub fn is_shared(&self) -> bool {
        self.server.is_shared
    }

    async fn place(&self) -> sqlx::Result<SemaphorePermit<'_>> {
        let place = self.places.acquire().await;
        place.map_err(|_| sqlx::Error::PoolClosed)
    }

    async fn take(&self) -> sqlx::Result<Kept> {
        loop {
            let Some(mut kept) = self.idle.lock().pop() else {
                break;
            };
            if !self.is_shared() || self.is_sound(&mut kept).await {
                return Ok(kept);
            }
        }
        Ok(Kept {
            // Boxed, since it would otherwise make every caller's future large.
            session: Box::pin(self.server.connect(self.purpose)).await?,
            era: self.server.era(),
            made_at: Instant::now(),
            used_at: None,
        })
    }

    async fn is_sound(&self, kept: &mut Kept) -> bool {
        if kept.era != self.server.era() || kept.made_at.elapsed() > LONGEST_LIFE {
            return false;
        }
        if kept
            .used_at
            .is_none_or(|at| at.elapsed() < LONGEST_UNTESTED)
        {
            return true;
        }
        let tested = timeout(LONGEST_TEST, kept.session.connection.ping()).await;
        let answered = matches!(tested, Ok(Ok(())));
        if !answered {
            self.server.end_era(kept.era);
        }
        answered
    }

    fn keep(&self, mut kept: Kept) {
        kept.used_at = Some(Instant::now());
        self.idle.lock().push(kept);
    }

    /// Passes the failure on, unless a new connection may do better.
    fn give_up(&self, kept: Kept, cause: sqlx::Error) -> sqlx::Result<()> {
        if !self.is_shared() || !is_lost(&cause) {
            return Err(cause);
        }
        self.server.end_era(kept.era);
        kept.used_at.map(drop).ok_or(cause)
    }

    /// The statement must be one that can be repeated.
    pub async fn fetch(&self, sql: Sql) -> sqlx::Result<Vec<AnyRow>> {
        self.fetch_in(self.place().await?, sql, Ok).await
    }

    /// The database goes on with a statement whose caller has left, so the statement keeps its place.
    pub async fn fetch_to_the_end<T: Stored>(self: Arc<Self>, sql: Sql) -> sqlx::Result<Vec<T>> {
        let (mut answer, answered) = oneshot::channel();
        tokio::spawn(async move {
            let place = tokio::select! {
                place = self.place() => place,
                () = answer.closed() => return,
            };
            let rows = timeout(LONGEST_WAIT, async {
                self.fetch_in(place?, sql, decode).await
            });
            _ = answer.send(rows.await.unwrap_or_else(|_| Err(timed_out())));
        });
        answered.await.unwrap_or(Err(sqlx::Error::WorkerCrashed))
    }

    async fn fetch_in<T: Send>(
        &self,
        _place: SemaphorePermit<'_>,
        mut sql: Sql,
        decode: Decode<T>,
    ) -> sqlx::Result<Vec<T>> {
        loop {
            let mut kept = self.take().await?;
            let attempt = match self.is_shared() {
                true => sql.clone(),
                false => std::mem::take(&mut sql),
            };
            match kept.session.fetch(attempt, decode).await {
                Ok(rows) => {
                    self.keep(kept);
                    return Ok(rows);
                }
                Err(cause) => self.give_up(kept, cause)?,
            }
        }
    }

    pub async fn fetch_as<T: Stored>(&self, sql: Sql) -> sqlx::Result<Vec<T>> {
        self.fetch_in(self.place().await?, sql, decode).await
    }

    pub async fn begin(&self) -> sqlx::Result<Transaction<'_>> {
        let _place = self.place().await?;
        loop {
            let mut kept = self.take().await?;
            match kept.session.begin().await {
                Ok(()) => {
                    return Ok(Transaction {
                        pool: self,
                        kept,
                        _place,
                    });
                }
                Err(cause) => self.give_up(kept, cause)?,
            }
        }
    }

    /// Waits for the work that is under way, and allows no more.
    pub async fn close(&self) {
        let _all = timeout(LONGEST_WAIT, self.places.acquire_many(self.size)).await;
        self.places.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for kept in idle {
            _ = kept.session.connection.close().await;
        }
    }
}

impl Transaction<'_> {
    /// For work so large that a poor plan would cost more than a new one.
    pub async fn plan_afresh(&mut self) -> sqlx::Result<()> {
        self.kept.session.forget_plans_after(Duration::ZERO).await
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        self.kept.session.commit().await?;
        self.pool.keep(self.kept);
        Ok(())
    }
}

impl Deref for Transaction<'_> {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.kept.session.connection
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.kept.session.connection
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::future::{Either, select};

    use crate::access::{Extent, Kind, TargetKey, UserName};
    use crate::ledger::{AuditFilter, Commit, GrantFilter, Lease, Ledger, Location};
    use crate::runtime::Clock;

    #[tokio::test]
    async fn lists_that_have_all_their_connections_hold_up_no_write_or_expiry() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("gateway.db"));
        let ledger = Ledger::open(&location, chrono::Utc::now()).await.unwrap();
        let listers = &ledger.listers;
        let taken = listers.places.acquire_many(listers.size).await.unwrap();
        let mut lists = pin!(select(
            Box::pin(ledger.audit(AuditFilter::default(), 10)),
            Box::pin(ledger.grants(GrantFilter::default(), 10)),
        ));
        let others = pin!(async {
            let (key, now) = (TargetKey::new(Kind::Model, "a"), Clock::default().moment());
            let bob = UserName::parse("bob").unwrap();
            ledger.due_targets(now).await.unwrap();
            for extent in [Extent::Whole, Extent::of([&bob])] {
                ledger.load(&[&key], &extent).await.unwrap();
            }
            let commit = Commit {
                blocked: vec![bob.clone()],
                ..Commit::default()
            };
            ledger.commit(commit, &Lease::default()).await.unwrap();
            assert_eq!(ledger.blocked(&Extent::Whole).await.unwrap(), [bob]);
        });
        let first = select(&mut lists, others).await;
        assert!(matches!(first, Either::Right(_)), "a list did not wait");

        drop(taken);
        assert!(matches!(
            lists.await,
            Either::Left((Ok(_), _)) | Either::Right((Ok(_), _))
        ));
    }
}
