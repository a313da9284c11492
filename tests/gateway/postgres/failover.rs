//! A primary and its hot standby, behind one address or in a list of hosts.

use super::relay::Relay;
use super::{assert_unready, replicated, reroute, setup, variable};
use crate::support::*;

async fn behind_a_relay() -> (TestApp, Relay) {
    let mut setup = setup().await;
    let relay = Relay::to(setup.database.address()).await;
    reroute(&mut setup, &relay.address);
    let app = setup.start().await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    replicated(&app.setup.database).await;
    (app, relay)
}

/// A port of this machine that refuses connections for as long as the socket lives.
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a standby"]
async fn no_connection_to_a_standby_outlasts_a_failover() {
    let (app, relay) = behind_a_relay().await;
    relay.lead_to(&variable("TEST_STANDBY_ADDRESS"));
    let refused = app.portal.put(BOB_ON_WEB, access("admin")).await;
    refused.problem(503, "ledger-unavailable");
    assert_unready(&app).await;

    relay.lead_to(app.setup.database.address());
    eventually("a write works", async || {
        app.portal.put(BOB_ON_WEB, access("write")).await.status == 200
    })
    .await;
    for _ in 0..10 {
        let grant = app.script.put(BOB_ON_OFFER, access("consume"));
        grant.await.created();
        app.script.delete(BOB_ON_OFFER).await.ok();
    }
    app.anonymous.get("/readyz").await.ok();
    assert_eq!(app.history(&web(), "bob"), "read write");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a standby"]
async fn a_standby_is_not_called_ready_even_before_a_write_fails() {
    let (app, relay) = behind_a_relay().await;
    relay.lead_to(&variable("TEST_STANDBY_ADDRESS"));
    assert_unready(&app).await;
    let (started, said) = output(app.setup.command("serve")).await;
    assert!(!started && said.contains("needs the primary"), "{said}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a standby"]
async fn connections_cut_while_idle_fail_no_request() {
    let (app, relay) = behind_a_relay().await;
    for level in ["write", "admin"] {
        app.admin.get("/v1/audit").await.ok();
        relay.lead_to(app.setup.database.address());
        app.portal.put(BOB_ON_WEB, access(level)).await.ok();
    }
    assert_eq!(app.history(&web(), "bob"), "read write admin");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a standby"]
async fn of_several_hosts_the_writable_one_is_used() {
    let mut setup = setup().await;
    replicated(&setup.database).await;
    let (_socket, down) = closed_port();
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hosts = [
        &down,
        &variable("TEST_STANDBY_ADDRESS"),
        &silent.local_addr().unwrap().to_string(),
        setup.database.address(),
    ];
    let hosts = hosts.join(",");
    reroute(&mut setup, &hosts);
    let app = setup.start().await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    assert_eq!(app.level(&web(), "bob"), "read");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a standby"]
async fn check_says_what_is_wrong_with_each_host() {
    let mut setup = setup().await;
    replicated(&setup.database).await;
    let (_socket, down) = closed_port();
    let standby = variable("TEST_STANDBY_ADDRESS");
    reroute(&mut setup, &format!("{down},{standby}"));
    let (passed, report) = output(setup.command("check")).await;
    assert!(!passed, "{report}");
    assert!(report.contains("host 1: it does not accept"), "{report}");
    assert!(report.contains("host 2: it is read-only"), "{report}");
}
