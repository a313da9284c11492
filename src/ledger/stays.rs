//! Where each target has been, and when: ending a stay and beginning the next as it moves or goes.

use std::collections::HashMap;

use sqlx::{AnyConnection, FromRow};

use super::Commit;
use super::sql::{LONGEST_LIST, Row, Sql, Value, insert, number, run_all, text};
use crate::access::{TargetRecord, Time};

pub(super) const STAYS: (&str, &str) = (
    "stays",
    "target_key, began_at, ended_at, kind, controller, address, series",
);

#[derive(FromRow)]
pub(super) struct StoredStay {
    pub target_key: String,
    pub began_at: i64,
    pub ended_at: Option<i64>,
    pub address: String,
    pub series: String,
}

/// Each target's stays come oldest first.
pub(super) fn select(keys: &[impl std::fmt::Display]) -> Sql {
    Sql::new(
        "SELECT target_key, began_at, ended_at, address, series FROM stays WHERE target_key IN ",
    )
    .list(keys)
    .then(" ORDER BY target_key, began_at")
}

/// Of a row that is there already, only the end is written.
fn row(record: &TargetRecord, began_at: i64, ended_at: Option<i64>) -> Row {
    let target = &record.target;
    vec![
        text(&target.key),
        number(began_at),
        Value::Number(ended_at),
        text(target.kind()),
        text(&target.id.controller),
        text(&target.id),
        text(target.naming),
    ]
}

fn rows(record: &TargetRecord, at: Time, latest: Option<&StoredStay>) -> [Option<Row>; 2] {
    let open = latest.filter(|stay| stay.ended_at.is_none());
    let (exists, target) = (record.gone_at.is_none(), &record.target);
    let is_same = |stay: &StoredStay| {
        stay.address == target.id.to_string() && stay.series == target.naming.as_str()
    };
    if exists && open.is_some_and(is_same) {
        return [None, None];
    }
    // Replicas' clocks differ, and two commits can share a millisecond.
    let earliest = latest.map(|stay| {
        stay.began_at
            .saturating_add(1)
            .max(stay.ended_at.unwrap_or(0))
    });
    let at = record
        .gone_at
        .unwrap_or(at)
        .timestamp_millis()
        .max(earliest.unwrap_or(i64::MIN));
    [
        open.map(|stay| row(record, stay.began_at, Some(at))),
        exists.then(|| row(record, at, None)),
    ]
}

/// Each target is written under its own lock, so this needs no turn.
pub(super) async fn update(
    connection: &mut AnyConnection,
    commits: &[&Commit],
) -> sqlx::Result<()> {
    let mut records = Vec::new();
    for commit in commits {
        records.extend(
            commit
                .delta
                .targets
                .values()
                .map(|record| (record, commit.at)),
        );
    }
    for some in records.chunks(LONGEST_LIST) {
        let keys = Vec::from_iter(some.iter().map(|(record, _)| &record.target.key));
        let stored = select(&keys).fetch_as::<StoredStay>(connection).await?;
        let latest: HashMap<_, _> = stored
            .iter()
            .map(|stay| (&*stay.target_key, stay))
            .collect();
        let mut changed = Vec::new();
        for (record, at) in some {
            let latest = latest.get(record.target.key.as_str()).copied();
            changed.extend(rows(record, *at, latest).into_iter().flatten());
        }
        let end = " ON CONFLICT (target_key, began_at) DO UPDATE SET ended_at = excluded.ended_at";
        run_all(connection, insert(STAYS, changed.into_iter(), end)).await?;
    }
    Ok(())
}
