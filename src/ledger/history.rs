//! Keeping the periods in step with the grants: at each commit, when history starts, and after a
//! replica of the previous release, which writes no periods, has changed something.

use std::collections::{BTreeMap, HashMap, HashSet};

use sqlx::{AnyConnection, FromRow};

use super::Commit;
use super::decode::{GRANT_WITH_CLAIM, JOIN_CLAIMS, Millis, StoredGrant, gather_claims};
use super::periods::{self, Sighting};
use super::pool::Pool;
use super::sql::{Sql, insert, number, text, time};
use super::turn::{self, Newest};
use crate::access::{Happening, Time};

/// The rows of `counters` that belong to the periods.
pub(super) const COUNTERS: [&str; 2] = [KNOWN_SINCE, HISTORY_SEQ];
pub(super) const KNOWN_SINCE: &str = "known_since";
const HISTORY_SEQ: &str = "history_seq";

/// Few, so that other replicas wait only briefly for their turn.
const TARGETS_PER_TRANSACTION: usize = 16;
/// A commit waits for this many, so that no backlog holds up an expiry.
const TARGETS_PER_CATCH_UP: usize = 64;

/// When each of a target's grants came to stand as it does.
#[derive(Clone, Default)]
struct Dates {
    /// By the name in lower case.
    of_users: HashMap<String, Time>,
    otherwise: Time,
}

/// By target key.
type Targets = BTreeMap<String, Dates>;

fn all_at(otherwise: Time) -> Dates {
    Dates {
        otherwise,
        ..Dates::default()
    }
}

/// Runs once the commits' targets and grants are written.
pub(super) async fn record(
    connection: &mut AnyConnection,
    commits: &[&Commit],
) -> sqlx::Result<()> {
    let (mut sightings, mut came_or_went) = (Vec::new(), Targets::new());
    for commit in commits {
        for record in &commit.delta.audit {
            if let (Happening::TargetGone | Happening::TargetFound, Some(key)) =
                (record.event.happening, &record.target_key)
            {
                came_or_went.insert(key.to_string(), all_at(commit.at));
            }
        }
        for change in commit.delta.grants.iter().filter(|one| !one.target_is_gone) {
            let grant = change.grant.as_ref();
            // A raise is recorded when it ends. Access that was lost meanwhile cannot wait for that.
            if grant.is_some_and(|grant| grant.is_raising() && grant.live >= change.live_before) {
                continue;
            }
            sightings.push(Sighting {
                target: change.target.as_str(),
                user: change.user.as_str(),
                grant,
                at: commit.at,
            });
        }
    }
    periods::update(connection, &sightings).await?;
    for (key, dates) in &came_or_went {
        restate(connection, key, dates).await?;
    }
    Ok(())
}

/// Opens a period for each grant, unless history has begun. It can be repeated after a crash, and
/// by several replicas at once.
pub(super) async fn begin(pool: &Pool, now: Time) -> sqlx::Result<()> {
    let begun = Sql::new("SELECT 1 FROM counters WHERE name = ").bind(text(KNOWN_SINCE));
    if !pool.fetch(begun).await?.is_empty() {
        return Ok(());
    }
    let newest = pool.fetch_as::<Newest>(Newest::select()).await?.pop();
    let newest = newest.unwrap_or_default();
    let existing = Sql::new("SELECT target_key FROM targets WHERE gone_at IS NULL");
    let keys = pool.fetch_as::<(String,)>(existing).await?.into_iter();
    let targets = keys.map(|(key,)| (key, all_at(now))).collect();
    restate_all(pool, &targets).await?;
    let counters = [
        vec![text(KNOWN_SINCE), time(now)],
        vec![text(HISTORY_SEQ), number(newest.seq)],
    ];
    let noted = insert(
        ("counters", "name, value"),
        counters.into_iter(),
        " ON CONFLICT DO NOTHING",
    );
    for sql in noted {
        pool.fetch(sql).await?;
    }
    Ok(())
}

/// Numbers of the audit records that the previous release wrote.
#[derive(FromRow)]
struct Progress {
    taken_in: i64,
    newest: i64,
}

/// The last that the previous release recorded about a user, or a whole target.
#[derive(FromRow)]
struct Unkeyed {
    address: String,
    user_name: Option<String>,
    recorded_at: Millis,
    first_seq: i64,
}

/// Takes in what the previous release has changed, dated by its audit records. Of several changes
/// to one grant since the last call, only the outcome is kept.
///
/// A lowering must not fail for the sake of history, so a failure is left to the next call. Tells
/// whether another call would take in more.
pub(super) async fn catch_up(pool: &Pool) -> bool {
    take_in_unkeyed(pool).await.unwrap_or_else(|cause| {
        tracing::warn!(%cause, "could not add an older replica's changes to the history");
        false
    })
}

async fn take_in_unkeyed(pool: &Pool) -> sqlx::Result<bool> {
    const UNKEYED: &str = " FROM audit WHERE target_key IS NULL AND address IS NOT NULL";
    // Asked apart, so that the usual answer costs one look into an index on any query plan.
    let progress = Sql::new("SELECT value AS taken_in, (SELECT coalesce(max(seq), 0)")
        .then(UNKEYED)
        .given(
            ") AS newest FROM counters WHERE name = ",
            Some(text(HISTORY_SEQ)),
        );
    let progress = pool.fetch_as::<Progress>(progress).await?.pop();
    let Some(Progress { taken_in, newest }) = progress.filter(|one| one.taken_in < one.newest)
    else {
        return Ok(false);
    };
    let records = Sql::new("SELECT lower(address) AS address, lower(user_name) AS user_name, ")
        .then("max(recorded_at) AS recorded_at, min(seq) AS first_seq")
        .then(UNKEYED)
        .given(" AND seq > ", Some(number(taken_in)))
        .given(" AND seq <= ", Some(number(newest)))
        .then(" GROUP BY 1, 2 ORDER BY first_seq");
    let records = pool.fetch_as::<Unkeyed>(records).await?;
    let (mut by_address, mut reached) = (HashMap::<String, Dates>::new(), newest);
    for record in records {
        if by_address.len() >= TARGETS_PER_CATCH_UP && !by_address.contains_key(&record.address) {
            reached = reached.min(record.first_seq - 1);
            continue;
        }
        let (dates, at) = (
            by_address.entry(record.address).or_default(),
            record.recorded_at.0,
        );
        dates.otherwise = dates.otherwise.max(at);
        dates
            .of_users
            .extend(record.user_name.map(|user| (user, at)));
    }
    let mut targets = Targets::new();
    for (address, dates) in by_address {
        let namesakes = Sql::new("SELECT target_key FROM targets WHERE lower(address) = ");
        let keys = pool
            .fetch_as::<(String,)>(namesakes.bind(text(address)))
            .await?;
        targets.extend(keys.into_iter().map(|(key,)| (key, dates.clone())));
    }
    restate_all(pool, &targets).await?;
    let advance = Sql::new("UPDATE counters SET value = ")
        .bind(number(reached))
        .given(" WHERE name = ", Some(text(HISTORY_SEQ)))
        .given(" AND value < ", Some(number(reached)));
    pool.fetch(advance).await.map(|_| reached < newest)
}

async fn restate_all(pool: &Pool, targets: &Targets) -> sqlx::Result<()> {
    for some in Vec::from_iter(targets).chunks(TARGETS_PER_TRANSACTION) {
        let mut transaction = pool.begin().await?;
        turn::take(&mut transaction, pool.is_shared()).await?;
        for (key, dates) in some {
            restate(&mut transaction, key, dates).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}

/// Makes all of a target's periods agree with its stored grants.
async fn restate(connection: &mut AnyConnection, key: &str, dates: &Dates) -> sqlx::Result<()> {
    let gone = Sql::new("SELECT gone_at FROM targets WHERE gone_at IS NOT NULL AND target_key = ");
    let gone = gone
        .bind(text(key))
        .fetch_as::<(Millis,)>(connection)
        .await?
        .pop();
    let open = Sql::new("SELECT user_name FROM periods WHERE ended_at IS NULL AND target_key = ");
    let open = open
        .bind(text(key))
        .fetch_as::<(String,)>(connection)
        .await?;
    let mut grants = Vec::<StoredGrant>::new();
    if gone.is_none() {
        grants = Sql::new("SELECT g.target_key, ")
            .then(GRANT_WITH_CLAIM)
            .then(" FROM grants g")
            .then(JOIN_CLAIMS)
            .given(" WHERE g.target_key = ", Some(text(key)))
            .then(" ORDER BY g.user_name")
            .fetch_as(connection)
            .await?;
        gather_claims(&mut grants);
    }
    let stored: HashSet<_> = grants.iter().map(|one| one.user.as_str()).collect();
    let mut sightings = Vec::new();
    let mut sight = |user, grant| {
        let changed = dates.of_users.get(&str::to_ascii_lowercase(user));
        let at = gone.map_or(*changed.unwrap_or(&dates.otherwise), |(at,)| at.0);
        sightings.push(Sighting {
            target: key,
            user,
            grant,
            at,
        });
    };
    // The later release that wrote any other keeps its periods.
    for one in grants.iter().filter(|one| one.is_understood()) {
        sight(one.user.as_str(), Some(&one.grant));
    }
    for (user,) in open.iter().filter(|(user,)| !stored.contains(&**user)) {
        sight(user, None);
    }
    periods::update(connection, &sightings).await
}
