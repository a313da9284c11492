//! How transactions take turns at the audit trail and the periods.

use sqlx::{Any, AnyConnection, Connection, FromRow, Transaction};

use super::decode::Millis;
use super::sql::Sql;
use crate::access::Time;

pub(super) async fn begin(
    connection: &mut AnyConnection,
    shared: bool,
) -> sqlx::Result<Transaction<'_, Any>> {
    let begin = if shared { "BEGIN" } else { "BEGIN IMMEDIATE" };
    connection.begin_with(begin).await
}

/// Among replicas, the counter's row stays locked until the transaction ends, which makes records
/// commit in the order of their numbers. Whoever has it must not then wait for a target or a grant.
pub(super) async fn take(connection: &mut AnyConnection, shared: bool) -> sqlx::Result<()> {
    if !shared {
        return Ok(());
    }
    let turn = Sql::new("UPDATE counters SET value = value + 1 WHERE name = 'audit'");
    turn.execute(connection).await
}

#[derive(Default, FromRow)]
pub(super) struct Newest {
    pub seq: i64,
    #[sqlx(try_from = "Millis")]
    pub recorded_at: Time,
}

pub(super) async fn newest_record(connection: &mut AnyConnection) -> sqlx::Result<Newest> {
    let newest = Sql::new("SELECT seq, recorded_at FROM audit ORDER BY seq DESC LIMIT 1");
    Ok(newest.fetch_as(connection).await?.pop().unwrap_or_default())
}
