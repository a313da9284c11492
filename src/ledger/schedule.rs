//! Finding the work that jobs must do.

use std::collections::HashMap;

use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::Ledger;
use super::decode::{GrantKey, Millis, parsed};
use super::rows::OFFBOARDING;
use super::sql::{LONGEST_LIST, Sql, Value, text, time};
use crate::access::{
    ControllerName, Error, Moment, Origin, SteadyTime, Target, TargetKey, TargetRecord, Time,
    UserName, latest_due,
};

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
            // Not knowing who asked is no reason to leave the access, or to stop every other job.
            origin: serde_json::from_str(&row.origin).unwrap_or_else(|_| Origin::system("settle")),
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
    /// Declared sets whose claims are still to follow a change.
    pub sets: i64,
}

/// The most pressing thing that is due on a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A claim has expired.
    Expired,
    /// The lowering after an expiry must be tried again.
    Overdue,
    Lowering,
    Raise,
    /// A change that got no answer may have landed.
    Watch,
}

#[derive(Clone, Debug)]
pub struct DueTarget {
    pub controller: ControllerName,
    pub key: TargetKey,
    pub urgency: Urgency,
    pub grants: usize,
}

impl FromRow<'_, AnyRow> for DueTarget {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (controller, key, urgency, grants) = <(String, String, i64, i64)>::from_row(row)?;
        Ok(Self {
            controller: parsed(&controller, ControllerName::parse)?,
            key: TargetKey::from_stored(key),
            urgency: match urgency {
                0 => Urgency::Expired,
                1 => Urgency::Overdue,
                2 => Urgency::Lowering,
                3 => Urgency::Raise,
                _ => Urgency::Watch,
            },
            grants: grants.try_into().unwrap_or(usize::MAX),
        })
    }
}

const DUE_TARGETS: &str =
    "SELECT t.controller, t.target_key, CAST(min(urgency) AS BIGINT), count(*) FROM (";
const BY_TARGET: &str = " GROUP BY t.target_key, t.controller";

/// The bounds between which a `due_at` has not come.
fn not_due(now: Moment, everything: bool) -> [Value; 2] {
    let latest = latest_due(now.steady);
    let earliest = if everything { latest } else { now.steady };
    [time(earliest.0), time(latest.0)]
}

/// Each part reads one range of an index. Work on a gone target waits for it, but its claims expire.
fn due_grants(sql: Sql, now: Moment, everything: bool) -> Sql {
    const UNFINISHED: &str = " UNION ALL SELECT target_key, CASE \
        WHEN coalesce(state, '') <> 'pending' THEN 4 WHEN overdue = 1 THEN 1 \
        WHEN lowering = 1 THEN 2 ELSE 3 END FROM grants WHERE due_at ";
    let [earliest, latest] = not_due(now, everything);
    sql.then("SELECT target_key, 0 AS urgency FROM claims WHERE expires_at <= ")
        .bind(time(now.time))
        .then(UNFINISHED)
        .given("<= ", Some(earliest))
        .then(UNFINISHED)
        .given("> ", Some(latest))
        .then(") AS due CROSS JOIN targets t WHERE t.target_key = due.target_key")
        .then(" AND (urgency = 0 OR t.gone_at IS NULL)")
}

impl Ledger {
    /// Targets with an expired claim, or with work that is due.
    pub async fn due_targets(&self, now: Moment) -> Result<Vec<DueTarget>, Error> {
        let sql = due_grants(Sql::new(DUE_TARGETS), now, false);
        self.rows(sql.then(BY_TARGET)).await
    }

    /// The same for one controller, with the work that is not due yet.
    pub async fn unfinished_on(
        &self,
        name: &ControllerName,
        now: Moment,
    ) -> Result<Vec<DueTarget>, Error> {
        let sql = due_grants(Sql::new(DUE_TARGETS), now, true);
        let sql = sql.given(" AND t.controller = ", Some(text(name)));
        self.rows(sql.then(BY_TARGET)).await
    }

    /// Whose grants on each of these targets are due, or with `everything` are unfinished.
    pub async fn due_users(
        &self,
        keys: &[TargetKey],
        now: Moment,
        everything: bool,
    ) -> Result<Vec<(Target, Vec<UserName>)>, Error> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for keys in keys.chunks(LONGEST_LIST) {
            // The expressions keep the plan to these targets, however much is due elsewhere.
            let sql = Sql::new("SELECT target_key, user_name FROM claims WHERE target_key IN ")
                .list(keys)
                .given(" AND expires_at + 0 <= ", Some(time(now.time)))
                .then(" UNION SELECT target_key, user_name FROM grants WHERE target_key IN ")
                .list(keys);
            let [earliest, latest] = not_due(now, everything);
            let sql = sql.then(" AND (due_at + 0 <= ").bind(earliest);
            let sql = sql.then(" OR due_at + 0 > ").bind(latest).then(")");
            for GrantKey(key, user) in self.rows(sql).await? {
                users.entry(key).or_default().push(user);
            }
        }
        let records = self
            .targets(&Vec::from_iter(users.keys()))
            .await?
            .into_iter();
        let due = records.filter_map(|TargetRecord { target, .. }| {
            users.remove(&target.key).map(|users| (target, users))
        });
        Ok(due.collect())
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
        let sql = sql.bind(time(now)).then(
            ") AS overdue, (SELECT count(*) FROM declared_sets WHERE due_at IS NOT NULL) AS sets",
        );
        let _turn = self.counting.lock().await;
        Ok(self.rows(sql).await?.pop().unwrap_or_default())
    }
}
