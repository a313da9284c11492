//! A grant's periods: ending the open one and beginning the next, when its access has changed.
//!
//! The comparison is with the stored period and not with the grant's earlier row, so a change that
//! was missed is made up for by the next.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use sqlx::{AnyConnection, FromRow};

use super::rows::PERIOD;
use super::sql::{Row, Sql, Value, for_rows, insert, number, optional, run_all, text};
use crate::access::{Grant, Level, SetName, Time};

/// What stays the same throughout a period.
#[derive(FromRow, PartialEq)]
struct Access {
    account: Option<String>,
    level: String,
    outside: Option<String>,
    claims: String,
}

/// The stored form of a claim. Its expiry is left out, so that a renewal begins no period.
#[derive(Serialize)]
struct PeriodClaim<'a> {
    manager: &'a str,
    set: &'a SetName,
    level: Level,
    reason: Option<&'a str>,
    /// Left out if there is none, so that the periods of earlier releases still compare equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
}

impl Access {
    /// `None` if Juju holds nothing.
    fn of(grant: &Grant, before: Option<&Self>) -> Option<Self> {
        let level = grant.live_name()?;
        let claims = grant
            .claims
            .iter()
            .filter(|(_, claim)| claim.inert.is_none());
        // A revoke forgets outside access at once, but that is what the level is until Juju lowers it.
        let is_claimed = Level::named(&level)
            .is_some_and(|live| claims.clone().any(|(_, claim)| claim.terms.level >= live));
        let was_outside = before.is_some_and(|before| before.outside.as_ref() == Some(&level));
        let outside = match was_outside && !is_claimed {
            true => Some(level.clone()),
            false => grant.outside_name(),
        };
        let claims = claims.map(|(holder, claim)| PeriodClaim {
            manager: &holder.manager,
            set: &holder.set,
            level: claim.terms.level,
            reason: claim.terms.reason.as_deref(),
            group: claim.terms.group().map(|group| &**group),
        });
        Some(Self {
            account: grant
                .identity
                .account
                .as_ref()
                .map(|one| one.as_str().to_owned()),
            level,
            outside,
            claims: serde_json::to_string(&Vec::from_iter(claims)).unwrap_or_default(),
        })
    }
}

#[derive(FromRow)]
struct Period {
    target_key: String,
    user_name: String,
    began_at: i64,
    ended_at: Option<i64>,
    #[sqlx(flatten)]
    access: Access,
}

/// How a grant stands from a moment on.
pub(super) struct Sighting<'a> {
    pub target: &'a str,
    pub user: &'a str,
    /// `None` if it, or its target, has gone.
    pub grant: Option<&'a Grant>,
    pub at: Time,
}

impl Sighting<'_> {
    fn row(&self, began_at: i64, ended_at: Option<i64>, access: &Access) -> Row {
        vec![
            text(self.target),
            text(self.user),
            number(began_at),
            Value::Number(ended_at),
            optional(access.account.as_ref()),
            text(&access.level),
            optional(access.outside.as_ref()),
            text(&access.claims),
        ]
    }

    /// The rows that end the latest period and begin the next, as far as either is needed.
    fn rows(&self, latest: Option<&Period>) -> [Option<Row>; 2] {
        let open = latest.filter(|period| period.ended_at.is_none());
        let before = open.map(|period| &period.access);
        let now = self.grant.and_then(|grant| Access::of(grant, before));
        let same_level =
            before.map(|access| &access.level) == now.as_ref().map(|access| &access.level);
        // Juju may yet refuse the claim that is being raised to.
        let is_provisional = same_level && self.grant.is_some_and(Grant::is_raising);
        if before == now.as_ref() || is_provisional {
            return [None, None];
        }
        // Replicas' clocks differ, and two commits can share a millisecond.
        let earliest =
            latest.map(|period| period.ended_at.unwrap_or(period.began_at.saturating_add(1)));
        let at = self.at.timestamp_millis().max(earliest.unwrap_or(i64::MIN));
        [
            open.map(|period| self.row(period.began_at, Some(at), &period.access)),
            now.map(|access| self.row(at, None, &access)),
        ]
    }
}

/// Of several sightings of a grant, the last counts. The transaction must have the turn.
pub(super) async fn update(
    connection: &mut AnyConnection,
    sightings: &[Sighting<'_>],
) -> sqlx::Result<()> {
    let periods = latest(connection, sightings).await?;
    let by_grant: HashMap<_, _> = periods
        .iter()
        .map(|one| ((&*one.target_key, &*one.user_name), one))
        .collect();
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    let last_first = sightings.iter().rev();
    for one in last_first.filter(|one| seen.insert((one.target, one.user))) {
        let latest = by_grant.get(&(one.target, one.user)).copied();
        rows.extend(one.rows(latest).into_iter().flatten());
    }
    let end =
        " ON CONFLICT (target_key, user_name, began_at) DO UPDATE SET ended_at = excluded.ended_at";
    run_all(
        connection,
        insert(("periods", PERIOD), rows.into_iter(), end),
    )
    .await
}

/// One look into the primary key for each grant, however long its past.
async fn latest(
    connection: &mut AnyConnection,
    sightings: &[Sighting<'_>],
) -> sqlx::Result<Vec<Period>> {
    let keys = Vec::from_iter(
        sightings
            .iter()
            .map(|one| vec![text(one.target), text(one.user)]),
    );
    let tail = " CROSS JOIN periods p WHERE p.target_key = listed.column1 \
        AND p.user_name = listed.column2 AND p.began_at = (SELECT max(began_at) FROM periods \
        WHERE target_key = listed.column1 AND user_name = listed.column2)";
    let mut periods = Vec::new();
    let select = |keys| Sql::new("SELECT ").then(PERIOD).over(keys).then(tail);
    for sql in for_rows(keys.into_iter(), select) {
        periods.extend(sql.fetch_as::<Period>(connection).await?);
    }
    Ok(periods)
}
