//! Leases, by which replicas on PostgreSQL exclude each other. They run on the database's clock.
//!
//! Every statement locks its rows in key order, so that replicas cannot deadlock.

use std::time::Duration;

use sqlx::{AnyConnection, AnyPool, FromRow};
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::sql::{Sql, number, text};
use super::{Ledger, bounded, fetch};
use crate::access::Error;

const NOW: &str = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";

/// Renewed while it lives, and given back when dropped. On SQLite it is nothing.
#[derive(Default)]
pub struct Lease(Option<(Tenure, DropGuard)>);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tenure {
    /// Unique to one taking of the keys.
    epoch: String,
    keys: usize,
    length: Duration,
}

impl Lease {
    pub(super) fn tenure(&self) -> Option<Tenure> {
        self.0.as_ref().map(|(tenure, _)| tenure.clone())
    }
}

impl Ledger {
    /// Takes all of the keys or none. `None` if another replica still has one at the deadline.
    /// The caller must exclude the rest of its own process, whose leases it may take over.
    pub async fn lease(
        &self,
        keys: &[String],
        length: Duration,
        deadline: Instant,
    ) -> Result<Option<Lease>, Error> {
        let Some(replica) = self.replica.as_ref().filter(|_| !keys.is_empty()) else {
            return Ok(Some(Lease::default()));
        };
        let tenure = Tenure {
            epoch: uuid::Uuid::new_v4().to_string(),
            keys: keys.len(),
            length,
        };
        while !bounded(take(&self.readers, replica, keys, &tenure)).await? {
            if Instant::now() >= deadline {
                return Ok(None);
            }
            sleep(Duration::from_millis(fastrand::u64(5..40))).await;
        }
        let dropped = CancellationToken::new();
        tokio::spawn(keep(self.readers.clone(), tenure.clone(), dropped.clone()));
        Ok(Some(Lease(Some((tenure, dropped.drop_guard())))))
    }

    /// Takes those of the keys that are free, and tells which they are. It waits, until the
    /// deadline, only while none is.
    pub async fn lease_some(
        &self,
        keys: &[String],
        length: Duration,
        deadline: Instant,
    ) -> Result<(Lease, Vec<String>), Error> {
        let lease = self.lease(keys, length, deadline).await?;
        Ok(lease.map(|all| (all, keys.to_vec())).unwrap_or_default())
    }
}

async fn take(
    pool: &AnyPool,
    replica: &str,
    keys: &[String],
    tenure: &Tenure,
) -> sqlx::Result<bool> {
    // A lease lost in a crash only fails the commit that checks it, so it need not wait for the disk.
    let begin = "BEGIN; SET LOCAL synchronous_commit = off";
    let mut transaction = pool.begin_with(begin).await?;
    let taken =
        Sql::new("INSERT INTO leases (lease_key, holder, epoch, expires_at) SELECT wanted, ")
            .bind(text(replica))
            .then(", ")
            .bind(text(&tenure.epoch))
            .then(", ")
            .then(NOW)
            .then(" + ")
            .bind(number(tenure.length.as_millis() as i64))
            .then(" FROM unnest(string_to_array(")
            .bind(text(keys.join(" ")))
            .then(
                ", ' ')) AS wanted ORDER BY wanted ON CONFLICT (lease_key) DO UPDATE SET \
             holder = excluded.holder, epoch = excluded.epoch, expires_at = excluded.expires_at \
             WHERE leases.holder = excluded.holder OR leases.expires_at <= ",
            )
            .then(NOW)
            .then(" RETURNING 1")
            .fetch(&mut transaction)
            .await?;
    if taken.len() != keys.len() {
        return transaction.rollback().await.map(|()| false);
    }
    transaction.commit().await.map(|()| true)
}

async fn keep(pool: AnyPool, tenure: Tenure, dropped: CancellationToken) {
    while dropped
        .run_until_cancelled(sleep(tenure.length / 3))
        .await
        .is_some()
    {
        if let Ok(mut connection) = pool.acquire().await {
            _ = renew(&mut connection, &[&tenure]).await;
        }
    }
    // If this fails, the lease runs out by itself.
    let ended = Sql::new("DELETE FROM leases WHERE lease_key IN (SELECT lease_key FROM leases");
    let ended = ended.then(" WHERE epoch = ").bind(text(&tenure.epoch));
    _ = fetch(&pool, ended.then(" ORDER BY lease_key FOR UPDATE)")).await;
}

#[derive(FromRow)]
struct Renewed {
    epoch: String,
    keys: i64,
}

/// Extends the tenures that are still whole, and returns them. Inside a transaction, nobody can take
/// them over until it ends.
pub(super) async fn renew<'t>(
    connection: &mut AnyConnection,
    tenures: &[&'t Tenure],
) -> sqlx::Result<Vec<&'t Tenure>> {
    let Some(length) = tenures.iter().map(|tenure| tenure.length).max() else {
        return Ok(Vec::new());
    };
    let epochs = Vec::from_iter(tenures.iter().map(|tenure| tenure.epoch.as_str()));
    let rows = Sql::new("WITH renewed AS (UPDATE leases SET expires_at = ")
        .then(NOW)
        .then(" + ")
        .bind(number(length.as_millis() as i64))
        .then(" WHERE lease_key IN (SELECT lease_key FROM leases WHERE expires_at > ")
        .then(NOW)
        .then(" AND epoch IN ")
        .list(&epochs)
        .then(" ORDER BY lease_key FOR UPDATE) RETURNING epoch)")
        .then(" SELECT epoch, count(*) AS keys FROM renewed GROUP BY epoch")
        .fetch_as(connection)
        .await?;
    let mut whole = Vec::new();
    for Renewed { epoch, keys } in rows {
        let is_it = |one: &&&Tenure| one.epoch == epoch && one.keys as i64 == keys;
        whole.extend(tenures.iter().find(is_it));
    }
    Ok(whole)
}
