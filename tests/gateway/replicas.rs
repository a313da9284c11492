//! Two real processes on one PostgreSQL database. Set `TEST_POSTGRES_URL`, and pass `--include-ignored`.

use std::time::Duration;

use futures_util::future::join_all;

use crate::support::*;

const MODIFY: &str = "ModifyModelAccess";

/// They start together, on an empty database. A lease lasts six seconds.
pub async fn pair() -> (Setup, Process, Process) {
    let setup = Setup::new(Dialect::Juju36, "juju.timeout = '2s'").await;
    assert!(setup.database.is_postgres(), "set TEST_POSTGRES_URL");
    let (one, other) = tokio::join!(setup.serve(), setup.serve());
    assert_eq!(
        setup
            .database
            .count("_sqlx_migrations WHERE version = 1")
            .await,
        1
    );
    (setup, one, other)
}

/// Sends a grant through `gateway`, and signals it while Juju holds the call.
async fn interrupt(
    setup: &Setup,
    gateway: &Process,
    body: Value,
    signal: &str,
) -> tokio::task::JoinHandle<Option<Answer>> {
    setup.juju.fault_next(MODIFY, Fault::Hold);
    let client = gateway.client.clone();
    let request = tokio::spawn(async move {
        client
            .attempt("PUT", BOB_ON_WEB, body.to_string())
            .await
            .ok()
    });
    eventually("the grant is in flight", async || setup.juju.held() == 1).await;
    gateway.signal(signal);
    request
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn conflicting_writes_through_both_end_correctly() {
    let (setup, one, other) = pair().await;
    setup.juju.set_level(&web(), "bob", Some("read"));
    let cycle = async |gateway: &Process, set: &str, level: &str| {
        let path = format!("{BOB_ON_WEB}?set={set}");
        for _ in 0..15 {
            gateway.client.put(&path, access(level)).await.created();
            let held = setup.juju.level(&web(), "bob").unwrap();
            assert!(
                held == level || held == "admin",
                "the other replica lowered bob to {held}"
            );
            gateway.client.delete(&path).await.ok();
        }
    };
    tokio::join!(cycle(&one, "one", "admin"), cycle(&other, "other", "write"));
    assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "read");

    let first = one
        .client
        .put(WEB_POLICY, policy(&[("read", "alice")]))
        .await;
    let racers =
        [&one, &other].map(|gateway| gateway.client.with("if-match", first.header("etag")));
    let (carol, dave) = (policy(&[("read", "carol")]), policy(&[("read", "dave")]));
    let answers = tokio::join!(
        racers[0].put(WEB_POLICY, carol),
        racers[1].put(WEB_POLICY, dave)
    );
    assert_eq!(answers.0.status + answers.1.status, 200 + 412);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_never_rests_does_not_starve_the_other() {
    let (setup, one, other) = pair().await;
    let latency = Duration::from_millis(100);
    setup.juju.set_latency(latency, Duration::ZERO);
    let busy = join_all((0..3).map(async |set| {
        let path = format!("{BOB_ON_WEB}?set=s{set}");
        loop {
            one.client.put(&path, access("read")).await.created();
            one.client.delete(&path).await.ok();
        }
    }));
    let occasional = async {
        for level in ["read", "write", "read", "write", "read", "write"] {
            tokio::time::sleep(latency * 3).await;
            let carol = "/v1/grants/model~prod~alice~web~carol";
            let answer = other.client.put(carol, access(level)).await;
            assert_eq!(setup.juju.level(&web(), "carol").unwrap(), level);
            assert!(answer.status <= 201, "{}", answer.text);
        }
    };
    tokio::select! { _ = busy => {}, () = occasional => {} }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_survivor_finishes_a_killed_replicas_work_and_its_expiries() {
    let (setup, one, other) = pair().await;
    let request = interrupt(
        &setup,
        &one,
        json!({"access": "admin", "ttl": "12s"}),
        "KILL",
    )
    .await;
    assert!(request.await.unwrap().is_none());
    setup.juju.discard_held();
    let history = || setup.juju.history(&web(), "bob");
    eventually("the grant is made and ends", async || {
        history() == [Some("admin".into()), None]
    })
    .await;
    let is_recorded = async || {
        column(
            &other
                .client
                .all("/v1/audit?user=bob&manager=local:ops")
                .await,
            "action",
        ) == "claimed raised expired lowered"
    };
    eventually("the trail is whole", is_recorded).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_paused_past_its_lease_cannot_commit() {
    let (setup, one, other) = pair().await;
    let request = interrupt(&setup, &one, access("admin"), "STOP").await;
    setup.juju.release_held();
    eventually("the other takes over", async || {
        other.client.delete(BOB_ON_WEB).await.status == 200
    })
    .await;
    let trail = other
        .client
        .all("/v1/audit?user=bob&manager=local:ops")
        .await;

    one.signal("CONT");
    request.await.unwrap().unwrap().expect(202);
    assert_eq!(
        one.client.all("/v1/audit?user=bob&manager=local:ops").await,
        trail
    );
    assert_eq!(
        one.client.all("/v1/grants?user=bob&kind=model").await,
        json!([])
    );
    assert_eq!(setup.juju.level(&web(), "bob"), None);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_reader_paging_the_audit_trail_misses_nothing() {
    let (setup, one, other) = pair().await;
    let writing = join_all((0..60).map(|n| {
        setup.juju.add_model("alice", &format!("m{n}"));
        let client = [&one.client, &other.client][n % 2];
        async move {
            client
                .put(
                    &format!("/v1/grants/model~prod~alice~m{n}~bob"),
                    access("read"),
                )
                .await
                .created()
        }
    }));
    let (mut last, mut raised) = (0, 0);
    let reading = eventually("every raise is read", async || {
        let page = one
            .client
            .get(&format!("/v1/audit?limit=9&cursor={last}"))
            .await
            .ok();
        for record in page["items"].as_array().unwrap() {
            last += 1;
            assert_eq!(record["id"], last);
            raised += usize::from(record["action"] == "raised");
        }
        raised == 60
    });
    tokio::join!(writing, reading);
}

/// `TEST_POSTGRES_CTL` is a command that takes `stop` or `start`. Run this test on its own.
#[tokio::test]
#[ignore = "needs PostgreSQL, and restarts it"]
async fn a_database_restart_gives_503_and_then_recovers() {
    let (setup, one, other) = pair().await;
    let control = |verb| Database::control("TEST_POSTGRES_CTL", verb);
    one.client.put(BOB_ON_WEB, access("read")).await.created();
    control("stop").await;
    let (refused, unready) = tokio::join!(
        one.client.put(BOB_ON_WEB, access("admin")),
        other.client.get("/readyz")
    );
    control("start").await;
    refused.problem(503, "ledger-unavailable");
    unready.problem(503, "ledger-unavailable");
    eventually("it is ready again", async || {
        other.client.get("/readyz").await.status == 200
    })
    .await;
    one.client.put(BOB_ON_WEB, access("write")).await.ok();
    other.client.delete(BOB_ON_WEB).await.ok();
    assert_eq!(
        setup.juju.history(&web(), "bob"),
        [Some("read".into()), Some("write".into()), None]
    );
}
