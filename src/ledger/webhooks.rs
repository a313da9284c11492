//! How far each webhook has got in the audit trail.

use super::decode::AuditEntry;
use super::rows::AUDIT;
use super::sql::{Sql, Statements, insert, number, text};
use super::{Commit, Ledger, bounded};
use crate::access::{Error, Happening, Time};

pub(super) const WEBHOOKS: (&str, &str) = ("webhooks", "name, seq");

/// The most records that one statement goes through.
const STRETCH: i64 = 4096;

#[derive(Clone, Debug)]
pub struct Subscription {
    pub name: String,
    /// `None` is all of them, those of later releases too.
    pub actions: Option<Vec<Happening>>,
}

/// The next records for one webhook.
pub struct Undelivered {
    pub records: Vec<AuditEntry>,
    /// Where it stands, and where it will once those are delivered.
    pub from: i64,
    pub to: i64,
}

pub(super) fn positions(commit: &Commit) -> Statements<'_> {
    let rows = commit
        .delivered
        .iter()
        .map(|(name, seq)| vec![text(name), number(*seq)]);
    insert(
        WEBHOOKS,
        rows,
        " ON CONFLICT (name) DO UPDATE SET seq = excluded.seq",
    )
}

impl Subscription {
    fn position(&self) -> Sql {
        let sql = Sql::new("SELECT seq, (SELECT coalesce(max(seq), 0) FROM audit) FROM webhooks");
        sql.given(" WHERE name = ", Some(text(&self.name)))
    }

    fn next(&self, (from, to): (i64, i64), most: usize) -> Sql {
        let mut sql = Sql::new("SELECT ")
            .then(AUDIT)
            .given(" FROM audit WHERE seq > ", Some(number(from)))
            .given(" AND seq <= ", Some(number(to)));
        if let Some(actions) = &self.actions {
            sql = sql.then(" AND action IN ").list(actions);
        }
        sql.given(" ORDER BY seq LIMIT ", Some(number(most as i64)))
    }
}

impl Ledger {
    /// A webhook that is new starts after the newest record.
    pub async fn subscribe(&self, subscription: &Subscription) -> Result<(), Error> {
        let sql = Sql::new("INSERT INTO webhooks (name, seq) SELECT ")
            .bind(text(&subscription.name))
            .then(", coalesce(max(seq), 0) FROM audit WHERE 1 = 1 ON CONFLICT DO NOTHING");
        bounded(self.writer.fetch(sql)).await.map(drop)
    }

    pub async fn undelivered(
        &self,
        subscription: &Subscription,
        most: usize,
    ) -> Result<Undelivered, Error> {
        let (from, newest) = self
            .listed(subscription.position())
            .await?
            .pop()
            .unwrap_or((0, 0));
        let to = newest.min(from + STRETCH);
        let records = match from < to {
            true => {
                self.listed::<AuditEntry>(subscription.next((from, to), most))
                    .await?
            }
            false => Vec::new(),
        };
        let last = records.get(most - 1).map(|last| last.seq);
        Ok(Undelivered {
            records,
            from,
            to: last.unwrap_or(to),
        })
    }

    /// When the oldest record that it has yet to get was written. Like the backlog, anyone may ask.
    pub async fn oldest_undelivered(
        &self,
        subscription: &Subscription,
    ) -> Result<Option<Time>, Error> {
        let _turn = self.counting.lock().await;
        let (from, newest) = self
            .rows(subscription.position())
            .await?
            .pop()
            .unwrap_or((0, 0));
        let span = (from, newest.min(from + 2 * STRETCH));
        let oldest = self
            .rows::<AuditEntry>(subscription.next(span, 1))
            .await?
            .pop();
        Ok(oldest.map(|one| one.recorded_at))
    }
}
