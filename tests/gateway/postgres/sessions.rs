//! The gateway's connections: what the server's defaults do to them, and who shares them.

use futures_util::future::join_all;
use sqlx::Executor;

use super::{assert_unready, contend, setup};
use crate::support::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_default_isolation_level_does_not_matter() {
    for level in ["repeatable read", "serializable"] {
        let setup = setup().await;
        let isolation = format!("default_transaction_isolation = '{level}'");
        setup.database.set_default(&isolation).await;
        let (one, other) = tokio::join!(setup.serve(), setup.serve());
        contend(&setup, &[&one, &other]).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_is_made_read_only_is_not_ready() {
    let app = setup().await.start().await;
    app.anonymous.get("/readyz").await.ok();
    let database = &app.setup.database;
    let read_only = "default_transaction_read_only = on";
    database.set_default(read_only).await;
    let cut = "(SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity \
        WHERE datname = current_database() AND pid <> pg_backend_pid()) AS cut";
    assert!(database.count(cut).await > 0);
    assert_unready(&app).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn lists_that_are_stuck_hold_up_nothing_else() {
    let app = setup().await.start().await;
    let database = &app.setup.database;
    let mut locker = database.connect().await;
    locker.execute("BEGIN; LOCK TABLE audit").await.unwrap();
    let lists = join_all((0..20).map(|_| app.admin.get("/v1/audit")));
    let others = async {
        let waiting = "pg_stat_activity WHERE datname = current_database() \
            AND wait_event_type = 'Lock'";
        eventually("lists are stuck", async || {
            database.count(waiting).await >= 2
        })
        .await;
        app.anonymous.get("/readyz").await.ok();
        let metrics = app.anonymous.get("/metrics").await.text;
        assert!(metrics.contains("\njag_ledger_up 1\n"));
        app.after(1).await;
        let rehearsal = format!("{WEB_POLICY}?dry_run=true");
        let rehearsed = app.portal.put(&rehearsal, policy(&[("read", "bob")])).await;
        assert!(rehearsed.status < 300, "{}", rehearsed.text);
        assert_eq!(database.count(waiting).await, 2);
        locker.execute("COMMIT").await.unwrap();
    };
    for list in tokio::join!(lists, others).0 {
        list.ok();
    }
}
