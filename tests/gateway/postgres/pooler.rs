//! PgBouncer in transaction mode.

use super::{contend, reroute, setup, variable};
use crate::support::*;

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn replicas_migrate_and_serve_through_pgbouncer() {
    let mut setup = setup().await;
    let isolation = "default_transaction_isolation = 'serializable'";
    setup.database.set_default(isolation).await;
    let pooler = variable("TEST_PGBOUNCER_ADDRESS");
    reroute(&mut setup, &pooler);
    let (one, other) = tokio::join!(setup.serve(), setup.serve());
    contend(&setup, &[&one, &other]).await;
    one.client.get("/v1/grants").await.ok();
    other.client.get("/readyz").await.ok();
    let (passed, report) = output(setup.command("check")).await;
    assert!(passed, "{report}");

    // Nothing is left on the pooler's connections for its other clients to find.
    let locks = "pg_locks JOIN pg_database ON oid = database \
        WHERE locktype = 'advisory' AND datname = current_database()";
    assert_eq!(setup.database.count(locks).await, 0);
    let mut client = setup.database.at(&pooler).connect().await;
    for _ in 0..8 {
        let left = "SELECT name FROM pg_prepared_statements UNION \
            SELECT name FROM pg_settings WHERE name = 'lock_timeout' AND source = 'session'";
        let left = sqlx::raw_sql(left).fetch_all(&mut client).await.unwrap();
        assert!(left.is_empty());
    }
}
