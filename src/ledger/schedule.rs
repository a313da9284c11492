//! Finding the work that jobs must do.

use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::Ledger;
use super::decode::{Millis, parsed};
use super::load::select_targets;
use super::rows::OFFBOARDING;
use super::sql::{Sql, text, time};
use crate::access::{ControllerName, Error, Origin, SteadyTime, TargetRecord, Time, UserName};

/// A controller on which an offboarded user has still to be looked for.
#[derive(Clone, Debug)]
pub struct Offboarding {
    pub user: UserName,
    pub controller: ControllerName,
    pub origin: Origin,
    pub attempts: u32,
    pub due_at: SteadyTime,
}

impl FromRow<'_, AnyRow> for Offboarding {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        #[derive(FromRow)]
        struct OffboardingRow {
            user_name: String,
            controller: String,
            origin: String,
            attempts: i64,
            due_at: Millis,
        }
        let row = OffboardingRow::from_row(row)?;
        Ok(Self {
            user: parsed(&row.user_name, UserName::parse)?,
            controller: parsed(&row.controller, ControllerName::parse)?,
            origin: parsed(&row.origin, |json| serde_json::from_str(json))?,
            attempts: row.attempts.try_into().unwrap_or(u32::MAX),
            due_at: SteadyTime(row.due_at.0),
        })
    }
}

/// How much needs an operator's eye.
#[derive(Debug, Default, FromRow)]
pub struct Backlog {
    pub pending: i64,
    pub drifted: i64,
    pub unverified: i64,
    pub abandoned: i64,
    /// Grants whose claim has expired and whose level is not yet lowered.
    pub overdue: i64,
    /// Controllers still to be swept for a user, and grants still to be revoked.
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
        self.rows(sql.then(")")).await
    }

    /// A controller's targets with unfinished work, due or not.
    pub async fn unfinished_on(&self, name: &ControllerName) -> Result<Vec<TargetRecord>, Error> {
        let sql = select_targets()
            .then("target_key IN (SELECT target_key FROM grants WHERE due_at >= 0)")
            .then(" AND gone_at IS NULL AND controller = ");
        self.rows(sql.bind(text(name))).await
    }

    pub async fn offboardings(&self) -> Result<Vec<Offboarding>, Error> {
        let sql = Sql::new("SELECT ")
            .then(OFFBOARDING)
            .then(" FROM offboardings");
        self.rows(sql).await
    }

    pub async fn backlog(&self, now: Time) -> Result<Backlog, Error> {
        const COUNT: &str = "(SELECT count(*) FROM grants g CROSS JOIN targets t WHERE \
            t.target_key = g.target_key AND t.gone_at IS NULL AND g.state = ";
        let mut sql = Sql::new("SELECT ");
        for counted in [
            "'pending') AS pending, ",
            "'drifted') AS drifted, ",
            "'unverified') AS unverified, ",
            "'abandoned') AS abandoned, ",
            "'pending' AND g.offboarding = 1) + (SELECT count(*) FROM offboardings) AS offboardings, ",
            "'pending' AND g.overdue = 1) + (SELECT count(*) FROM claims WHERE expires_at <= ",
        ] {
            sql = sql.then(COUNT).then(counted);
        }
        let sql = sql.bind(time(now)).then(") AS overdue");
        Ok(self.rows(sql).await?.pop().unwrap_or_default())
    }
}
