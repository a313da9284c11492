//! What the release of format 0001 left: its ledger, and what its clients still hold.

use super::tables::{DUMP, assert_lists_the_dump, create_0001, gauge, known_since, periods};
use crate::support::*;

/// A writer for the manager `local:script`, narrowed to `read` on alice's models, until 2125.
const TOKEN: &str = "eyJ0eXAiOiJKV1QiLCJhbGciOiJIUzI1NiJ9.eyJhdWQiOiJqdWp1LWFjY2Vzcy1nYXRld2F5IiwiZXhwIjo0OTIwMDAwMDAwLCJpYXQiOjE3OTgyMTI3NzUsImlzcyI6ImxvY2FsIiwibGV2ZWxzIjpbInJlYWQiXSwibWFuYWdlciI6ImxvY2FsOnNjcmlwdCIsInJvbGUiOiJ3cml0ZXIiLCJzdWIiOiJjaSIsInRhcmdldHMiOlsibW9kZWx-cHJvZH5hbGljZX4qIl19._oLQN-5oHlGq-GCbUmfFHFs0C_TjXXrebFo1UUgUPSg";
/// Of that manager's claim for bob on alice/old.
const ETAG: &str = "\"659def18f3a68dfcb4aed7181da94d2c\"";
/// After alice's grant on alice/web.
const GRANT_CURSOR: &str = "bW9kZWw6NWUzYzk1NmEtYTkwNy00NjRiLWI3MmEtYTJhYTIyZjc5NWUxfmFsaWNl";

/// Starts on the dump's rows, in whichever engine is under test.
async fn upgraded() -> TestApp {
    let setup = Setup::new(Dialect::Juju36, "").await;
    create_0001(&setup.database).await;
    for table in [
        "targets",
        "grants",
        "claims",
        "blocks",
        "offboardings",
        "audit",
    ] {
        let insert = format!("INSERT INTO \"{table}\"");
        let rows = DUMP.lines().filter(|line| line.starts_with(&insert));
        setup.database.execute(&String::from_iter(rows)).await;
    }
    setup.start().await
}

#[tokio::test]
async fn a_released_ledger_opens_whole() {
    let app = upgraded().await;
    assert_lists_the_dump(&app.admin).await;
    // One controller to sweep, and two grants to revoke.
    assert_eq!(gauge(&app, "offboardings_unfinished").await, 3);
    assert_eq!(gauge(&app, "expiries_overdue").await, 0);
    assert_eq!(
        app.setup
            .database
            .count("targets WHERE exclusive_manager = 'local:ops'")
            .await,
        1
    );

    let on_db = |user| format!("/v1/grants/model~prod~alice~db~{user}");
    let blocked = app.portal.put(&on_db("dave"), access("read")).await;
    blocked.problem(409, "user-blocked");
    app.portal
        .put(&on_db("carol"), access("read"))
        .await
        .created();
    assert_eq!(app.actions("cursor=28&user=carol").await, "claimed raised");
}

#[tokio::test]
async fn history_starts_with_each_grant_on_a_target_that_exists() {
    let mut app = upgraded().await;
    let start = known_since(&app.setup.database).await;
    assert!((0..60_000).contains(&(app.clock.now().timestamp_millis() - start)));
    app.restart().await;
    let database = &app.setup.database;
    assert_eq!(known_since(database).await, start);
    let open = format!("periods WHERE began_at = {start} AND ended_at IS NULL");
    assert_eq!(
        (database.count("periods").await, database.count(&open).await),
        (16, 16)
    );
    assert_eq!(database.count("grants").await, 17);
    let summary = async |user| periods(database, user).await.pop().unwrap().summary();
    assert_eq!(
        summary("bob").await,
        "write, outside read, local:portal default admin"
    );
    assert_eq!(summary("carol").await, "owner, outside owner");
}

#[tokio::test]
async fn a_token_an_etag_and_cursors_of_the_release_keep_working() {
    let app = upgraded().await;
    for (list, cursor, field, next) in [
        (
            "grants",
            GRANT_CURSOR,
            "id",
            json!("model~prod~alice~web~bob"),
        ),
        ("audit", "27", "id", json!(28)),
        (
            "targets",
            "model~prod~alice~db",
            "id",
            json!("model~prod~alice~web"),
        ),
        ("controllers", "edge", "name", json!("prod")),
    ] {
        let page = app
            .admin
            .get(&format!("/v1/{list}?cursor={cursor}"))
            .await
            .ok();
        assert_eq!(page["items"][0][field], next, "{list}");
    }

    let (script, old) = (
        app.anonymous.bearing(TOKEN),
        "/v1/grants/model~prod~alice~old~bob",
    );
    script
        .put(BOB_ON_WEB, access("write"))
        .await
        .problem(403, "forbidden");
    script.get(BOB_ON_OFFER).await.problem(403, "forbidden");
    let stale = script.with("if-match", "\"0\"").delete(old).await;
    stale.problem(412, "precondition-failed");
    let released = script.with("if-match", ETAG).delete(old).await.ok();
    assert_eq!(released["claims"], json!([]));
}
