//! The statements that write commits.

use sqlx::AnyConnection;

use super::Commit;
use super::rows::{self, Columns};
use super::sql::{LONGEST_LIST, Sql, Value, for_rows, number, text, time};

const UPDATE_TARGET: &str = " ON CONFLICT (target_key) DO UPDATE SET \
    controller = excluded.controller, address = excluded.address, series = excluded.series, \
    owner_spelling = excluded.owner_spelling, model_uuid = excluded.model_uuid, \
    hosts_controller = excluded.hosts_controller, gone_at = excluded.gone_at, \
    exclusive_manager = excluded.exclusive_manager, exclusive_set = excluded.exclusive_set, \
    surveyed_at = excluded.surveyed_at";

const UPDATE_GRANT: &str = " ON CONFLICT (target_key, user_name) DO UPDATE SET \
    live = excluded.live, foreign_level = excluded.foreign_level, outside = excluded.outside, \
    unverified = excluded.unverified, any_case = excluded.any_case, \
    observed_at = excluded.observed_at, doubt = excluded.doubt, work = excluded.work, \
    due_at = excluded.due_at, state = excluded.state";

const UPDATE_CLAIM: &str = " ON CONFLICT (target_key, user_name, manager, set_name) DO UPDATE SET \
    level = excluded.level, expires_at = excluded.expires_at, reason = excluded.reason, \
    actor = excluded.actor, on_behalf_of = excluded.on_behalf_of, created_at = excluded.created_at";

const UPDATE_OFFBOARDING: &str = " ON CONFLICT (user_name, controller) DO UPDATE SET \
    origin = excluded.origin, attempts = excluded.attempts, due_at = excluded.due_at";

pub(super) async fn insert(
    connection: &mut AnyConnection,
    (table, columns): (&'static str, &'static str),
    rows: Vec<Vec<Value>>,
    on_conflict: &'static str,
) -> sqlx::Result<()> {
    let head = ["INSERT INTO ", table, " (", columns, ") VALUES "];
    for_rows(connection, &head, rows, on_conflict).await
}

/// SQLite uses an index for a list of rows only if it comes from a `SELECT`.
async fn delete(
    connection: &mut AnyConnection,
    (table, key): (&'static str, &'static str),
    keys: Vec<Vec<Value>>,
) -> sqlx::Result<()> {
    let head = [
        "DELETE FROM ",
        table,
        " WHERE (",
        key,
        ") IN (SELECT * FROM (VALUES ",
    ];
    for_rows(connection, &head, keys, ") AS listed)").await
}

/// No two of the commits touch one row, since each was made under its own locks.
pub(super) async fn store(
    connection: &mut AnyConnection,
    commits: &[&Commit],
    shared: bool,
) -> sqlx::Result<()> {
    store_grants(connection, commits).await?;
    for commit in commits {
        store_blocks(connection, commit).await?;
        for keys in commit.surveyed.chunks(LONGEST_LIST) {
            let sql = Sql::new("UPDATE targets SET surveyed_at = ").bind(time(commit.at));
            sql.then(" WHERE target_key IN (SELECT target_key FROM targets WHERE target_key IN ")
                .list(keys)
                .then(if shared {
                    " FOR UPDATE SKIP LOCKED)"
                } else {
                    ")"
                })
                .execute(&mut *connection)
                .await?;
        }
    }
    append_audit(connection, commits).await
}

async fn store_grants(connection: &mut AnyConnection, commits: &[&Commit]) -> sqlx::Result<()> {
    let deltas = commits.iter().map(|commit| &commit.delta);
    let targets = deltas.clone().flat_map(|delta| delta.targets.values());
    let targets = targets.map(rows::target_row).collect();
    let [mut grants, mut claims, mut ended_claims, mut ended_grants] = [const { Vec::new() }; 4];
    for change in deltas.flat_map(|delta| &delta.grants) {
        let (key, user) = (&change.target, &change.user);
        match &change.grant {
            Some(grant) => grants.push(rows::grant_row(key, user, grant, change.state)),
            None => ended_grants.push(vec![text(key), text(user)]),
        }
        for (holder, claim) in &change.claims {
            let mut row = rows::claim_key(key, user, holder);
            row.extend(claim.iter().flat_map(rows::claim_terms));
            match claim {
                Some(_) => claims.push(row),
                None => ended_claims.push(row),
            }
        }
    }
    insert(
        connection,
        ("targets", rows::TARGET),
        targets,
        UPDATE_TARGET,
    )
    .await?;
    insert(connection, ("grants", rows::GRANT), grants, UPDATE_GRANT).await?;
    insert(connection, ("claims", rows::CLAIM), claims, UPDATE_CLAIM).await?;
    let claim_key = "target_key, user_name, manager, set_name";
    delete(connection, ("claims", claim_key), ended_claims).await?;
    delete(
        connection,
        ("grants", "target_key, user_name"),
        ended_grants,
    )
    .await
}

async fn store_blocks(connection: &mut AnyConnection, commit: &Commit) -> sqlx::Result<()> {
    let names = |users: &[_]| Vec::from_iter(users.iter().map(|user| vec![text(user)]));
    let blocks = ("blocks", "user_name");
    insert(
        connection,
        blocks,
        names(&commit.blocked),
        " ON CONFLICT DO NOTHING",
    )
    .await?;
    delete(connection, blocks, names(&commit.unblocked)).await?;
    delete(
        connection,
        ("offboardings", "user_name"),
        names(&commit.unblocked),
    )
    .await?;

    let open = commit.offboardings.iter().map(|one| {
        let (origin, due_at) = (rows::json(Some(&one.origin)), time(one.due_at));
        vec![
            text(&one.user),
            text(&one.controller),
            origin,
            number(one.attempts),
            due_at,
        ]
    });
    let table = ("offboardings", rows::OFFBOARDING);
    insert(connection, table, open.collect(), UPDATE_OFFBOARDING).await?;
    let done = commit.offboarded.iter();
    let done = done.map(|(user, controller)| vec![text(user), text(controller)]);
    delete(
        connection,
        ("offboardings", "user_name, controller"),
        done.collect(),
    )
    .await
}

/// Last, because the counter's row lock is what makes records commit in the order of their numbers.
async fn append_audit(connection: &mut AnyConnection, commits: &[&Commit]) -> sqlx::Result<()> {
    let count: usize = commits.iter().map(|commit| commit.delta.audit.len()).sum();
    if count == 0 {
        return Ok(());
    }
    let take = Sql::new("UPDATE counters SET value = value + ").bind(number(count as i64));
    take.then(" WHERE name = 'audit'")
        .execute(&mut *connection)
        .await?;
    let newest = Sql::new("SELECT seq, recorded_at FROM audit ORDER BY seq DESC LIMIT 1");
    let (mut seq, mut at) = (0, Default::default());
    if let Some(row) = newest.fetch(&mut *connection).await?.first() {
        let mut columns = Columns::of(row);
        seq = columns.number()?.unwrap_or_default();
        at = columns.time()?.unwrap_or_default();
    }
    let mut records = Vec::with_capacity(count);
    for commit in commits {
        at = commit.at.max(at);
        for record in &commit.delta.audit {
            seq += 1;
            records.push(rows::audit_row(seq, at, record));
        }
    }
    insert(connection, ("audit", rows::AUDIT), records, "").await
}
