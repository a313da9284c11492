//! The statements that write commits.

use sqlx::AnyConnection;

use super::sql::{LONGEST_LIST, Sql, Statements, delete, insert, number, run_all, text, time};
use super::teams::DIRECTORY;
use super::turn::{self, Newest};
use super::{Commit, history, rows, scans, stays, webhooks};

const UPDATE_TARGET: &str = " ON CONFLICT (target_key) DO UPDATE SET \
    controller = excluded.controller, address = excluded.address, series = excluded.series, \
    owner_spelling = excluded.owner_spelling, model_uuid = excluded.model_uuid, \
    hosts_controller = excluded.hosts_controller, gone_at = excluded.gone_at, \
    exclusive_manager = excluded.exclusive_manager, exclusive_set = excluded.exclusive_set, \
    surveyed_at = excluded.surveyed_at, allow_managers = excluded.allow_managers";

const UPDATE_GRANT: &str = " ON CONFLICT (target_key, user_name) DO UPDATE SET \
    live = excluded.live, foreign_level = excluded.foreign_level, outside = excluded.outside, \
    unverified = excluded.unverified, any_case = excluded.any_case, \
    observed_at = excluded.observed_at, doubt = excluded.doubt, work = excluded.work, \
    due_at = excluded.due_at, state = excluded.state, spelling = excluded.spelling, \
    account = excluded.account, inherited_level = excluded.inherited_level, \
    overdue = excluded.overdue, offboarding = excluded.offboarding, lowering = excluded.lowering, \
    layers = excluded.layers";

const UPDATE_CLAIM: &str = " ON CONFLICT (target_key, user_name, manager, set_name) DO UPDATE SET \
    level = excluded.level, expires_at = excluded.expires_at, reason = excluded.reason, \
    actor = excluded.actor, on_behalf_of = excluded.on_behalf_of, \
    created_at = excluded.created_at, inert = excluded.inert, via = excluded.via";

const UPDATE_OFFBOARDING: &str = " ON CONFLICT (user_name, controller) DO UPDATE SET \
    origin = excluded.origin, attempts = excluded.attempts, due_at = excluded.due_at";

/// No two of the commits touch one row, since each was made under its own locks.
pub(super) async fn store(
    connection: &mut AnyConnection,
    commits: &[&Commit],
    shared: bool,
) -> sqlx::Result<()> {
    run_all(connection, grants(commits)).await?;
    stays::update(connection, commits).await?;
    for commit in commits {
        run_all(connection, blocks(commit)).await?;
        run_all(connection, webhooks::positions(commit)).await?;
        for keys in commit.surveyed.chunks(LONGEST_LIST) {
            let sql = Sql::new("UPDATE targets SET surveyed_at = ").bind(time(commit.at));
            sql.then(" WHERE target_key IN (SELECT target_key FROM targets WHERE target_key IN ")
                .list(keys)
                .then(if shared {
                    " FOR UPDATE SKIP LOCKED)"
                } else {
                    ")"
                })
                .execute(connection)
                .await?;
        }
    }
    let recorded = |commit: &&Commit| {
        !commit.delta.audit.is_empty() || !commit.delta.grants.is_empty() || commit.scan.is_some()
    };
    if commits.iter().any(recorded) {
        // Other replicas wait from here on, so it comes last.
        turn::take(connection, shared).await?;
        history::record(connection, commits).await?;
        for commit in commits {
            scans::store(connection, commit).await?;
        }
    }
    if commits.iter().any(|commit| !commit.delta.audit.is_empty()) {
        let newest = turn::newest_record(connection).await?;
        run_all(connection, audit(commits, newest)).await?;
    }
    Ok(())
}

fn grants<'a>(commits: &'a [&Commit]) -> Statements<'a> {
    let deltas = commits.iter().map(|commit| &commit.delta);
    let targets = deltas.clone().flat_map(|delta| delta.targets.values());
    let changes = deltas.flat_map(|delta| &delta.grants);
    let grants = changes.clone().filter_map(|one| {
        Some(rows::grant_row(
            &one.target,
            &one.user,
            one.grant.as_ref()?,
            one.state,
        ))
    });
    let ended_grants = changes.clone().filter(|one| one.grant.is_none());
    let ended_grants = ended_grants.map(|one| vec![text(&one.target), text(&one.user)]);
    let claims = |are_ended: bool| {
        changes.clone().flat_map(move |one| {
            let claims = one
                .claims
                .iter()
                .filter(move |(_, claim)| claim.is_none() == are_ended);
            claims.map(|(holder, claim)| {
                rows::claim_row(&one.target, &one.user, holder, claim.as_deref())
            })
        })
    };
    let statements = [
        insert(
            ("targets", rows::TARGET),
            targets.map(rows::target_row),
            UPDATE_TARGET,
        ),
        insert(("grants", rows::GRANT), grants, UPDATE_GRANT),
        insert(("claims", rows::CLAIM), claims(false), UPDATE_CLAIM),
        delete(
            ("claims", "target_key, user_name, manager, set_name"),
            claims(true),
        ),
        delete(("grants", "target_key, user_name"), ended_grants),
    ];
    Box::new(statements.into_iter().flatten())
}

fn blocks(commit: &Commit) -> Statements<'_> {
    let name = |user| vec![text(user)];
    let open = commit.offboardings.iter().map(|one| {
        let (origin, due_at) = (rows::json(Some(&one.origin)), time(one.due_at.0));
        vec![
            text(&one.user),
            text(&one.controller),
            origin,
            number(one.attempts),
            due_at,
        ]
    });
    let by_directory = commit.blocked_by_directory.iter();
    let done = commit.offboarded.iter();
    let done = done.map(|(user, controller)| vec![text(user), text(controller)]);
    let statements = [
        // An admin's block takes the place of the directory's, and never the other way round.
        insert(
            ("blocks", "user_name"),
            commit.blocked.iter().map(name),
            " ON CONFLICT (user_name) DO UPDATE SET source = NULL",
        ),
        insert(
            ("blocks", "user_name, source"),
            by_directory.map(|user| vec![text(user), text(DIRECTORY)]),
            " ON CONFLICT DO NOTHING",
        ),
        delete(("blocks", "user_name"), commit.unblocked.iter().map(name)),
        delete(
            ("offboardings", "user_name"),
            commit.unblocked.iter().map(name),
        ),
        insert(
            ("offboardings", rows::OFFBOARDING),
            open,
            UPDATE_OFFBOARDING,
        ),
        delete(("offboardings", "user_name, controller"), done),
    ];
    Box::new(statements.into_iter().flatten())
}

fn audit<'a>(commits: &'a [&Commit], newest: Newest) -> Statements<'a> {
    let (seq, mut at) = (newest.seq, newest.recorded_at);
    let timed = commits.iter().flat_map(move |commit| {
        at = commit.at.max(at);
        commit.delta.audit.iter().zip(std::iter::repeat(at))
    });
    let records = timed
        .zip(seq + 1..)
        .map(|((record, at), seq)| rows::audit_row(seq, at, record));
    insert(("audit", rows::AUDIT), records, "")
}
