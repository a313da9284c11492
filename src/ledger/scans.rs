//! What a scan leaves beside the grants: the ties of groups and roles, and a note that it is done.

use std::collections::BTreeSet;

use sqlx::AnyConnection;

use super::decode::Millis;
use super::sql::{Row, Sql, Value, for_rows, insert, number, run_all, text, time};
use super::{Commit, Lease, Ledger};
use crate::access::effective::{BlindSpot, Scanned, Tie};
use crate::access::{ControllerName, Error, Time};

pub(super) const TIES: (&str, &str) = (
    "ties",
    "place, controller, holder, level, began_at, ended_at",
);
pub(super) const SCANS: (&str, &str) =
    ("scans", "controller, first_at, last_at, unread, blind_spot");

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
    Done {
        unread: usize,
        blind_spot: BlindSpot,
    },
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
        unread: usize,
        blind_spot: BlindSpot,
        at: Time,
    ) -> Result<(), Error> {
        self.note(controller, Change::Done { unread, blind_spot }, at)
            .await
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

    pub(super) async fn scans(&self) -> Result<Vec<Scanned>, Error> {
        let sql = Sql::new("SELECT ").then(SCANS.1).then(" FROM scans");
        let rows = self
            .listed::<(String, Millis, Millis, i64, String)>(sql)
            .await?;
        let scans = rows
            .into_iter()
            .filter_map(|(name, first, last, unread, spot)| {
                Some(Scanned {
                    controller: ControllerName::parse(&name).ok()?,
                    first_at: first.0,
                    last_at: last.0,
                    left_some_unread: unread > 0,
                    blind_spot: BlindSpot::named(&spot),
                })
            });
        Ok(scans.collect())
    }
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
        Change::Done { unread, blind_spot } => {
            let unread = number(i64::try_from(*unread).unwrap_or(i64::MAX));
            let row = vec![
                text(controller),
                time(at),
                time(at),
                unread,
                text(blind_spot),
            ];
            let again = " ON CONFLICT (controller) DO UPDATE SET last_at = excluded.last_at, \
                unread = excluded.unread, blind_spot = excluded.blind_spot";
            insert(SCANS, std::iter::once(row), again)
        }
    };
    run_all(connection, statements).await
}
