//! The statements on `leases` and `lease_requests`. Only PostgreSQL runs them.
//!
//! The keeper serves a whole replica, so its statements pass over a row that is locked, and never
//! wait for another's commit. Those that can wait go in key order, so replicas cannot deadlock.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{AnyConnection, FromRow};

use crate::ledger::pool::Pool;
use crate::ledger::sql::{Sql, number, text};

/// The previous release goes by `expires_at`. To this one, a change in it only shows a renewal.
const NOW: &str = "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)";
/// Many keys travel as one text, in both directions. None holds a space.
const KEYS: &str = "SELECT string_agg(lease_key, ' ') FROM ";

pub(super) type Keys = HashSet<String>;

pub(super) struct Table {
    pool: Arc<Pool>,
    replica: Arc<str>,
}

/// How some keys stand.
pub(super) struct Survey {
    pub leased_elsewhere: Keys,
    pub leased_here: Keys,
    /// Another replica is first in the queue.
    pub promised: Keys,
    pub requested_here: Keys,
}

/// Rows of another replica's that were written together, and not since.
#[derive(Clone, Debug, FromRow, Hash, PartialEq, Eq)]
pub(super) struct Trace {
    /// An epoch and its `expires_at`, or else a replica and its ticket.
    pub name: String,
    pub stamp: i64,
    pub is_request: bool,
    /// In milliseconds, if the row tells.
    pub lasts: Option<i64>,
}

impl Sql {
    fn array(self, keys: &[impl Borrow<str>]) -> Self {
        self.then("string_to_array(")
            .bind(text(keys.join(" ")))
            .then(", ' ')")
    }

    fn among(self, keys: &[impl Borrow<str>]) -> Self {
        self.then(" lease_key = ANY(").array(keys).then(")")
    }

    fn leased_by(self, replica: &str, keys: &[impl Borrow<str>]) -> Self {
        self.then("SELECT lease_key FROM leases WHERE")
            .among(keys)
            .given(" AND holder = ", Some(text(replica)))
    }

    fn promised_to_others(self, replica: &str, keys: &[impl Borrow<str>]) -> Self {
        self.then("SELECT lease_key FROM (SELECT DISTINCT ON (lease_key) lease_key, replica")
            .then(" FROM lease_requests WHERE")
            .among(keys)
            .then(" ORDER BY lease_key, ticket) AS first WHERE replica <> ")
            .bind(text(replica))
    }
}

fn renewal(replica: &str, keys: &[impl Borrow<str>], locking: &'static str) -> Sql {
    Sql::new("WITH renewed AS (UPDATE leases SET expires_at = lasts + ")
        .then(NOW)
        .then(" WHERE lease_key = ANY(ARRAY(")
        .leased_by(replica, keys)
        .then(locking)
        .then(")) RETURNING lease_key, epoch) ")
}

/// Each epoch that is still held, with its keys.
pub(super) async fn renew_and_lock(
    transaction: &mut AnyConnection,
    replica: &str,
    keys: &[&str],
) -> sqlx::Result<Vec<(String, String)>> {
    renewal(replica, keys, " ORDER BY lease_key FOR UPDATE")
        .then("SELECT epoch, string_agg(lease_key, ' ') FROM renewed GROUP BY epoch")
        .fetch_as(transaction)
        .await
}

fn split(keys: Option<String>) -> Keys {
    let keys = keys.iter().flat_map(|keys| keys.split(' '));
    keys.map(str::to_owned).collect()
}

impl Table {
    pub fn new(pool: Arc<Pool>, replica: Arc<str>) -> Self {
        Self { pool, replica }
    }

    async fn keys(&self, sql: Sql) -> sqlx::Result<Keys> {
        let (keys,) = self.pool.fetch_as(sql).await?.pop().unwrap_or((None,));
        Ok(split(keys))
    }

    /// Takes those that are neither leased nor promised to another, and returns them.
    pub async fn take(&self, keys: &[String], epoch: &str, length: Duration) -> sqlx::Result<Keys> {
        let lasts = || Some(number(length.as_millis() as i64));
        let sql = Sql::new("WITH taken AS (INSERT INTO leases")
            .then(" (lease_key, holder, epoch, lasts, expires_at) SELECT lease_key")
            .given(", ", Some(text(&self.replica)))
            .given(", ", Some(text(epoch)))
            .given(", ", lasts())
            .given(", ", lasts())
            .then(" + ")
            .then(NOW)
            .then(" FROM (SELECT unnest(")
            .array(keys)
            .then(") AS lease_key EXCEPT SELECT lease_key FROM leases WHERE")
            .among(keys)
            .then(" EXCEPT ")
            .promised_to_others(&self.replica, keys)
            .then(") AS free ORDER BY lease_key ON CONFLICT DO NOTHING RETURNING lease_key) ");
        self.keys(sql.then(KEYS).then("taken")).await
    }

    /// Returns those that were renewed.
    pub async fn renew(&self, keys: &[String]) -> sqlx::Result<Keys> {
        let sql = renewal(&self.replica, keys, " FOR UPDATE SKIP LOCKED");
        self.keys(sql.then(KEYS).then("renewed")).await
    }

    /// Returns those that were locked, and so are still to be given back.
    pub async fn give_back(&self, keys: &[String]) -> sqlx::Result<Keys> {
        let sql = Sql::new("WITH ended AS (DELETE FROM leases WHERE lease_key = ANY(ARRAY(")
            .leased_by(&self.replica, keys)
            .then(" FOR UPDATE SKIP LOCKED)) RETURNING lease_key) ")
            .then(KEYS)
            .then("(")
            .leased_by(&self.replica, keys)
            .then(" EXCEPT SELECT lease_key FROM ended) AS kept");
        self.keys(sql).await
    }

    /// This replica's leases for which another is waiting.
    pub async fn wanted_elsewhere(&self) -> sqlx::Result<Keys> {
        let sql = Sql::new(KEYS)
            .then("lease_requests r WHERE replica <> ")
            .bind(text(&self.replica))
            .then(" AND (SELECT holder FROM leases l WHERE l.lease_key = r.lease_key) = ");
        self.keys(sql.bind(text(&self.replica))).await
    }

    pub async fn survey(&self, keys: &[String]) -> sqlx::Result<Survey> {
        let rows_of = |sql: Sql, table, test| {
            let sql = sql.then("(").then(KEYS).then(table).among(keys);
            sql.given(test, Some(text(&self.replica))).then("), ")
        };
        let sql = rows_of(Sql::new("SELECT "), "leases WHERE", " AND holder <> ");
        let sql = rows_of(sql, "leases WHERE", " AND holder = ");
        let sql = rows_of(sql, "lease_requests WHERE", " AND replica = ")
            .then("(")
            .then(KEYS)
            .then("(")
            .promised_to_others(&self.replica, keys)
            .then(") AS promised)");
        let row = self.pool.fetch_as(sql).await?.pop();
        let (elsewhere, here, requested, promised) = row.unwrap_or((None, None, None, None));
        Ok(Survey {
            leased_elsewhere: split(elsewhere),
            leased_here: split(here),
            promised: split(promised),
            requested_here: split(requested),
        })
    }

    /// Joins each key's queue. A transaction's number orders the queue without any clock.
    pub async fn request(&self, keys: &[String]) -> sqlx::Result<()> {
        let sql =
            Sql::new("INSERT INTO lease_requests (lease_key, replica, ticket) SELECT unnest(")
                .array(keys)
                .given("), ", Some(text(&self.replica)))
                .then(", txid_current() ON CONFLICT DO NOTHING");
        self.pool.fetch(sql).await.map(drop)
    }

    pub async fn withdraw(&self, keys: &[String]) -> sqlx::Result<()> {
        self.end_requests(|sql| sql.among(keys).then(" AND replica = "), &self.replica)
            .await
    }

    /// Sends the other replicas to the back. One that still waits joins the queue again.
    pub async fn pass_over(&self, keys: &[String]) -> sqlx::Result<()> {
        self.end_requests(
            |sql| sql.among(keys).then(" AND replica <> "),
            &self.replica,
        )
        .await
    }

    /// `which` ends in a comparison with the replica.
    async fn end_requests(
        &self,
        which: impl FnOnce(Sql) -> Sql,
        replica: &str,
    ) -> sqlx::Result<()> {
        let sql = Sql::new("DELETE FROM lease_requests WHERE ctid = ANY(ARRAY(")
            .then("SELECT ctid FROM lease_requests WHERE");
        let sql = which(sql).bind(text(replica));
        let sql = sql.then(" FOR UPDATE SKIP LOCKED))");
        self.pool.fetch(sql).await.map(drop)
    }

    /// The previous release states no length, and can neither renew nor use a lease that is past
    /// its `expires_at`. Such a one lasts no longer.
    pub async fn traces(&self) -> sqlx::Result<Vec<Trace>> {
        let sql = Sql::new("SELECT epoch AS name, expires_at AS stamp, false AS is_request, ")
            .then("coalesce(lasts, CASE WHEN expires_at <= ")
            .then(NOW)
            .then(" THEN 0 END) AS lasts FROM leases WHERE holder <> ")
            .bind(text(&self.replica))
            .then(
                " UNION SELECT replica, ticket, true, NULL FROM lease_requests WHERE replica <> ",
            );
        self.pool.fetch_as(sql.bind(text(&self.replica))).await
    }

    /// Deletes the rows that are still as they were seen.
    pub async fn erase(&self, trace: &Trace) -> sqlx::Result<()> {
        let stamp = || Some(number(trace.stamp));
        if trace.is_request {
            let which = |sql: Sql| sql.given(" ticket = ", stamp()).then(" AND replica = ");
            return self.end_requests(which, &trace.name).await;
        }
        let sql = Sql::new("DELETE FROM leases WHERE lease_key = ANY(ARRAY(")
            .given("SELECT lease_key FROM leases WHERE expires_at = ", stamp())
            .given(" AND epoch = ", Some(text(&trace.name)))
            .then(" FOR UPDATE SKIP LOCKED))");
        self.pool.fetch(sql).await.map(drop)
    }
}
