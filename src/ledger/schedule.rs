//! Finding the work that jobs must do.

use super::Ledger;
use super::load::select_targets;
use super::rows::{self, Columns, OFFBOARDING};
use super::sql::{Sql, text, time};
use crate::access::{ControllerName, Error, Origin, TargetRecord, Time, UserName};

/// A controller on which an offboarded user has still to be looked for.
#[derive(Clone, Debug)]
pub struct Offboarding {
    pub user: UserName,
    pub controller: ControllerName,
    pub origin: Origin,
    pub attempts: u32,
    pub due_at: Time,
}

/// How much needs an operator's eye.
#[derive(Debug, Default)]
pub struct Backlog {
    pub pending: i64,
    pub drifted: i64,
    pub unverified: i64,
    /// Grants whose claim has expired and whose level is not yet lowered.
    pub overdue: i64,
    pub offboardings: i64,
}

impl Ledger {
    /// Targets with an expired claim, or with work that is due. Work on a gone target waits for it.
    pub async fn due_targets(&self, now: Time) -> Result<Vec<TargetRecord>, Error> {
        let sql = select_targets()
            .then("target_key IN (SELECT target_key FROM claims WHERE expires_at <= ")
            .bind(time(now))
            .then(
                " UNION ALL SELECT g.target_key FROM grants g CROSS JOIN targets t WHERE \
                 t.target_key = g.target_key AND t.gone_at IS NULL AND g.due_at <= ",
            )
            .bind(time(now));
        self.rows(sql.then(")"), rows::target).await
    }

    /// A controller's targets with unfinished work, due or not.
    pub async fn unfinished_on(&self, name: &ControllerName) -> Result<Vec<TargetRecord>, Error> {
        let sql = select_targets()
            .then("target_key IN (SELECT target_key FROM grants WHERE due_at >= 0)")
            .then(" AND gone_at IS NULL AND controller = ");
        self.rows(sql.bind(text(name)), rows::target).await
    }

    pub async fn offboardings(&self) -> Result<Vec<Offboarding>, Error> {
        let sql = Sql::new("SELECT ")
            .then(OFFBOARDING)
            .then(" FROM offboardings");
        let offboardings = self.rows(sql, |row| {
            let mut columns = Columns::of(row);
            Ok(Offboarding {
                user: columns.user()?,
                controller: columns.needed(|name| ControllerName::parse(name).ok())?,
                origin: columns.needed(|json| serde_json::from_str(json).ok())?,
                attempts: columns.number()?.map_or(0, |attempts| attempts as u32),
                due_at: columns.time()?.unwrap_or_default(),
            })
        });
        offboardings.await
    }

    pub async fn backlog(&self, now: Time) -> Result<Backlog, Error> {
        const COUNT: &str = "(SELECT count(*) FROM grants g CROSS JOIN targets t WHERE \
            t.target_key = g.target_key AND t.gone_at IS NULL AND g.state = ";
        let mut sql = Sql::new("SELECT ");
        for state in ["'pending'), ", "'drifted'), ", "'unverified'), "] {
            sql = sql.then(COUNT).then(state);
        }
        let sql = sql
            .then(COUNT)
            .then("'pending' AND g.work LIKE '%\"actor\":\"system:expiry\"%')")
            .then(" + (SELECT count(*) FROM claims WHERE expires_at <= ")
            .bind(time(now))
            .then("), (SELECT count(*) FROM offboardings)");
        let counted = self.rows(sql, |row| {
            let mut columns = Columns::of(row);
            let mut count = || columns.number().map(Option::unwrap_or_default);
            Ok(Backlog {
                pending: count()?,
                drifted: count()?,
                unverified: count()?,
                overdue: count()?,
                offboardings: count()?,
            })
        });
        Ok(counted.await?.pop().unwrap_or_default())
    }
}
