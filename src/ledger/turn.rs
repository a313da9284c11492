//! How transactions take turns at the audit trail and the periods.

use sqlx::{AnyConnection, FromRow};

use super::decode::Millis;
use super::sql::Sql;
use crate::access::Time;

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

impl Newest {
    pub fn select() -> Sql {
        Sql::new("SELECT seq, recorded_at FROM audit ORDER BY seq DESC LIMIT 1")
    }
}

pub(super) async fn newest_record(connection: &mut AnyConnection) -> sqlx::Result<Newest> {
    let newest = Newest::select().fetch_as(connection).await?.pop();
    Ok(newest.unwrap_or_default())
}
