//! PostgreSQL as people run it. `.ci/postgres` starts what these need.

mod failover;
mod leases;
mod pooler;
mod promotion;
mod relay;
mod released;
mod sessions;

use futures_util::future::join_all;

use crate::support::*;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}, as .ci/postgres does"))
}

async fn setup() -> Setup {
    variable("TEST_POSTGRES_URL");
    Setup::new(Dialect::Juju36, "").await
}

/// Has the gateway reach its database through these hosts.
fn reroute(setup: &mut Setup, hosts: &str) {
    let database = &setup.database;
    setup.edit(&database.url.clone(), &database.at(hosts).url);
}

/// Waits until the standby has all that the primary has now.
async fn replicated(database: &Database) {
    let position = sqlx::query_scalar("SELECT CAST(pg_current_wal_lsn() AS TEXT)");
    let position: String = position
        .fetch_one(&mut database.connect().await)
        .await
        .unwrap();
    let standby = Database::server().unwrap();
    let standby = standby.at(&variable("TEST_STANDBY_ADDRESS"));
    let caught_up = format!("pg_last_wal_replay_lsn() AS here WHERE here >= '{position}'");
    eventually("the standby catches up", async || {
        standby.count(&caught_up).await == 1
    })
    .await;
}

/// Eight managers claim and release on two targets, through the gateways in turn.
async fn contend(setup: &Setup, gateways: &[&Process]) {
    setup.juju.set_level(&web(), "bob", Some("read"));
    let managers = (0..8).map(async |number: usize| {
        let gateway = &gateways[number % gateways.len()].client;
        let manager = gateway.named(&format!("manager{number}"), "writer");
        let (grant, place, level) = match number < 4 {
            true => (BOB_ON_WEB, web(), "write"),
            false => (BOB_ON_OFFER, offer(), "consume"),
        };
        for _ in 0..5 {
            manager.put(grant, access(level)).await.created();
            assert_eq!(setup.juju.level(&place, "bob").unwrap(), level);
            manager.delete(grant).await.ok();
        }
    });
    join_all(managers).await;
    assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "read");
    assert_eq!(setup.juju.level(&offer(), "bob"), None);
    let claims = setup.database.count("audit WHERE action = 'claimed'").await;
    assert_eq!(claims, 40);
}

async fn assert_unready(app: &TestApp) {
    let (ready, metrics, (passed, report)) = tokio::join!(
        app.anonymous.get("/readyz"),
        app.anonymous.get("/metrics"),
        output(app.setup.command("check"))
    );
    ready.problem(503, "ledger-unavailable");
    assert!(metrics.text.contains("\njag_ledger_up 0\n"));
    assert!(!passed && report.contains("read-only"), "{report}");
}
