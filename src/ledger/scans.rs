//! What a scan leaves beside the grants: the ties of groups and roles, and a note that it is done.

use std::collections::BTreeSet;

use sqlx::AnyConnection;

use super::decode::Millis;
use super::sql::{Row, Sql, Value, for_rows, insert, number, run_all, text, time};
use super::{Commit, Lease, Ledger};
use crate::access::effective::{BlindSpot, Doubt, Scanned, Span, Tie};
use crate::access::{ControllerName, Error, Time};

pub(super) const TIES: (&str, &str) = (
    "ties",
    "place, controller, holder, level, began_at, ended_at",
);
pub(super) const SCANS: (&str, &str) = ("scans", "controller, first_at, due_at, blind_spot");
pub(super) const LAPSES: (&str, &str) = ("lapses", "controller, doubt, began_at, ended_at");

/// Few, so that an expiry's commit never waits long behind one.
const TIES_PER_COMMIT: usize = 256;

/// A tie's place, holder and level.
type StoredTie = (String, String, String);

#[derive(Debug)]
pub struct ScanWrite {
    controller: ControllerName,
    change: Change,
}

#[derive(Debug)]
enum Change {
    Begun(Vec<StoredTie>),
    Ended(Vec<StoredTie>),
    Done(ScanEnd),
}

#[derive(Debug)]
pub struct ScanEnd {
    pub left_some_unread: bool,
    pub blind_spot: BlindSpot,
    /// From when the next scan is overdue.
    pub due_at: Time,
}

fn stored(tie: Tie) -> StoredTie {
    match tie {
        Tie::Member { holder, of } => (of.to_string(), holder.to_string(), String::new()),
        Tie::Holds { holder, level, on } => (on.to_string(), holder.to_string(), level.to_string()),
    }
}

impl Ledger {
    /// `ties` are all that the controller has. Only the difference is written.
    pub async fn record_ties(
        &self,
        controller: &ControllerName,
        ties: Vec<Tie>,
        at: Time,
    ) -> Result<(), Error> {
        let open = Sql::new("SELECT place, holder, level FROM ties WHERE ended_at IS NULL")
            .given(" AND controller = ", Some(text(controller)));
        let open = BTreeSet::from_iter(self.listed::<StoredTie>(open).await?);
        let seen = BTreeSet::from_iter(ties.into_iter().map(stored));
        let begun = Vec::from_iter(seen.difference(&open).cloned());
        let ended = Vec::from_iter(open.difference(&seen).cloned());
        // In this order, a reader in between misses nobody.
        for some in begun.chunks(TIES_PER_COMMIT) {
            self.note(controller, Change::Begun(some.to_vec()), at)
                .await?;
        }
        for some in ended.chunks(TIES_PER_COMMIT) {
            self.note(controller, Change::Ended(some.to_vec()), at)
                .await?;
        }
        Ok(())
    }

    pub async fn record_scan(
        &self,
        controller: &ControllerName,
        end: ScanEnd,
        at: Time,
    ) -> Result<(), Error> {
        self.note(controller, Change::Done(end), at).await
    }

    async fn note(
        &self,
        controller: &ControllerName,
        change: Change,
        at: Time,
    ) -> Result<(), Error> {
        let controller = controller.clone();
        let commit = Commit {
            at,
            scan: Some(ScanWrite { controller, change }),
            ..Commit::default()
        };
        self.commit(commit, &Lease::default()).await
    }

    /// Each with the lapses that meet the window.
    pub(super) async fn scans(&self, window: Span) -> Result<Vec<Scanned>, Error> {
        let lapses = Sql::new("SELECT controller, doubt, min(began_at), ")
            .then("CASE WHEN count(*) = count(ended_at) THEN max(ended_at) END FROM lapses")
            .given(" WHERE began_at < ", Some(number(window.to)))
            .given(
                " AND (ended_at IS NULL OR ended_at > ",
                Some(number(window.from)),
            )
            .then(") GROUP BY controller, doubt ORDER BY doubt");
        let lapses = self
            .listed::<(String, String, i64, Option<i64>)>(lapses)
            .await?;
        let sql = Sql::new("SELECT ").then(SCANS.1).then(" FROM scans");
        let rows = self.listed::<(String, Millis, Millis, String)>(sql).await?;
        let scans = rows.into_iter().filter_map(|(name, first, due, spot)| {
            let own = lapses.iter().filter(|(controller, ..)| *controller == name);
            let own = own.filter_map(|(_, doubt, from, to)| {
                Some((Doubt::named(doubt)?, Span::new(*from, *to)))
            });
            Some(Scanned {
                controller: ControllerName::parse(&name).ok()?,
                first_at: first.0,
                due_at: due.0,
                lapses: own.collect(),
                blind_spot: BlindSpot::named(&spot),
            })
        });
        Ok(scans.collect())
    }
}

fn end_scan(controller: &ControllerName, end: &ScanEnd, at: Time) -> [Sql; 3] {
    let was_overdue = Sql::new("INSERT INTO lapses (")
        .then(LAPSES.1)
        .given(") SELECT controller, ", Some(text(Doubt::ScanOverdue)))
        .given(", due_at, ", Some(time(at)))
        .given(" FROM scans WHERE controller = ", Some(text(controller)))
        .given(" AND due_at < ", Some(time(at)))
        .then(" ON CONFLICT DO NOTHING");
    let unread = match end.left_some_unread {
        true => Sql::new("INSERT INTO lapses (controller, doubt, began_at) VALUES (")
            .bind(text(controller))
            .given(", ", Some(text(Doubt::PartlyScanned)))
            .given(", ", Some(time(at)))
            .then(") ON CONFLICT DO NOTHING"),
        false => Sql::new("UPDATE lapses SET ended_at = ")
            .bind(time(at))
            .given(
                " WHERE ended_at IS NULL AND controller = ",
                Some(text(controller)),
            ),
    };
    let done = Sql::new("INSERT INTO scans (")
        .then(SCANS.1)
        .given(") VALUES (", Some(text(controller)))
        .given(", ", Some(time(at)))
        .given(", ", Some(time(end.due_at)))
        .given(", ", Some(text(end.blind_spot)))
        .then(") ON CONFLICT (controller) DO UPDATE SET due_at = excluded.due_at, ")
        .then("blind_spot = excluded.blind_spot");
    [was_overdue, unread, done]
}

/// The transaction must have the turn, since replicas scan under no lease.
pub(super) async fn store(connection: &mut AnyConnection, commit: &Commit) -> sqlx::Result<()> {
    let Some(ScanWrite { controller, change }) = &commit.scan else {
        return Ok(());
    };
    let at = commit.at;
    let key = |(place, holder, level): &StoredTie| -> Row {
        vec![text(place), text(controller), text(holder), text(level)]
    };
    let statements = match change {
        Change::Begun(ties) => {
            let rows = ties
                .iter()
                .map(|tie| [key(tie), vec![time(at), Value::Number(None)]].concat());
            insert(
                TIES,
                Vec::from_iter(rows).into_iter(),
                " ON CONFLICT DO NOTHING",
            )
        }
        Change::Ended(ties) => for_rows(
            Vec::from_iter(ties.iter().map(key)).into_iter(),
            move |keys| {
                Sql::new("UPDATE ties SET ended_at = ")
                .bind(time(at))
                .then(" WHERE ended_at IS NULL AND (place, controller, holder, level) IN (SELECT *")
                .over(keys)
                .then(")")
            },
        ),
        Change::Done(end) => Box::new(end_scan(controller, end, at).into_iter()),
    };
    run_all(connection, statements).await
}
