//! The periods of each grant: who held what, from when until when, and why.

use std::time::Duration;

use super::tables::{Period, periods};
use crate::support::*;

async fn of_bob(app: &TestApp) -> Vec<Period> {
    periods(&app.setup.database, "bob").await
}

async fn summaries(app: &TestApp) -> Vec<String> {
    of_bob(app).await.iter().map(Period::summary).collect()
}

fn now(app: &TestApp) -> i64 {
    app.clock.now().timestamp_millis()
}

#[tokio::test]
async fn a_period_begins_with_each_change_of_level_or_reason() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.set_level(&web(), "bob", Some("read"));
    app.scan().await;
    let claim = |reason, ttl| json!({"access": "write", "reason": reason, "ttl": ttl});
    app.portal
        .put(BOB_ON_WEB, claim("OPS-1", "1h"))
        .await
        .created();
    app.portal.put(BOB_ON_WEB, claim("OPS-1", "2h")).await.ok();
    app.scan().await;
    app.portal.put(BOB_ON_WEB, claim("OPS-2", "2h")).await.ok();
    app.script.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.set_level(&web(), "bob", None);
    app.scan().await;
    assert_eq!(
        summaries(&app).await,
        [
            "read, outside read",
            "write, outside read, local:portal default write OPS-1",
            "write, outside read, local:portal default write OPS-2",
            "write, outside read, local:portal default write OPS-2, local:script default read",
        ]
    );
    let periods = of_bob(&app).await;
    assert!(
        periods
            .windows(2)
            .all(|two| two[0].ended_at == Some(two[1].began_at))
    );
    assert!(periods[3].ended_at.is_some());
}

#[tokio::test]
async fn access_ends_when_juju_lowers_it_and_not_when_its_claim_does() {
    let app = TestApp::start(Dialect::Juju36).await;
    let timed = json!({"access": "read", "ttl": "1h"});
    app.portal.put(BOB_ON_WEB, timed).await.created();
    app.juju.set_down(true);
    app.after(3600).await;
    app.clock.advance(Duration::from_secs(3600));
    let back = now(&app);
    app.juju.set_down(false);
    eventually("the level is lowered", async || {
        app.after(60).await;
        app.level(&web(), "bob") == "-"
    })
    .await;
    assert_eq!(
        summaries(&app).await,
        ["read, local:portal default read", "read"]
    );
    let lingering = &of_bob(&app).await[1];
    assert!(lingering.began_at < back && lingering.ended_at > Some(back));
}

#[tokio::test]
async fn a_refused_raise_leaves_no_trace() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let before = of_bob(&app).await;
    let refusal = Fault::Fail {
        message: "no".into(),
        code: String::new(),
    };
    app.juju.fault_next("ModifyModelAccess", refusal);
    app.portal
        .put(BOB_ON_WEB, access("admin"))
        .await
        .problem(422, "juju-refused");
    assert_eq!((before.len(), of_bob(&app).await), (1, before));
}

#[tokio::test]
async fn a_namesake_target_has_its_own_past() {
    let app = TestApp::start(Dialect::Juju36).await;
    let old = app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.destroy(&web());
    app.scan().await;
    let new = app.juju.add_model("alice", "web");
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    let old = old["target_uuid"].as_str().unwrap();

    let periods = of_bob(&app).await;
    let lives = periods
        .iter()
        .map(|one| (&one.target_key["model:".len()..], one.ended_at.is_some()));
    assert_eq!(Vec::from_iter(lives), [(old, true), (&*new, false)]);
    let raises = app
        .admin
        .all("/v1/audit?user=bob&target_id=model~prod~alice~web")
        .await;
    let uuids = column(&raises, "target_uuid");
    assert!(uuids.starts_with(old) && uuids.ends_with(&new), "{uuids}");
    let csv = app
        .admin
        .with("accept", "text/csv")
        .get("/v1/audit")
        .await
        .text;
    assert!(
        csv.lines()
            .next()
            .unwrap()
            .ends_with(",request_id,target_uuid,group")
    );
}

#[tokio::test]
async fn a_target_that_comes_back_begins_new_periods() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju36).await;
    let elsewhere = Simulator::start(Dialect::Juju36).await.unwrap();
    let path = "/v1/grants/model~prod~alice~web~eve@external";
    app.portal.put(path, access("read")).await.created();
    app.juju.migrate("alice/web", &elsewhere);
    app.scan().await;
    app.clock.advance(Duration::from_secs(60));
    elsewhere.migrate("alice/web", &edge);
    app.scan().await;
    let periods = periods(&app.setup.database, "eve@external").await;
    assert_eq!(
        Vec::from_iter(periods.iter().map(Period::summary)),
        ["read, local:portal default read"; 2]
    );
    assert!(periods[0].ended_at.unwrap() + 60_000 <= periods[1].began_at);
    assert_eq!(periods[1].ended_at, None);
}

#[tokio::test]
async fn a_namesake_account_has_its_own_past() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.remove_user("bob");
    app.juju.add_user("bob");
    app.juju.set_level(&web(), "bob", Some("read"));
    app.script.put(BOB_ON_WEB, access("read")).await.created();
    let periods = of_bob(&app).await;
    let (first, last) = (&periods[0], periods.last().unwrap());
    assert!(
        first.account.is_some() && first.account != last.account,
        "{periods:?}"
    );
    assert_eq!(
        last.summary(),
        "read, outside read, local:script default read"
    );
}

#[tokio::test]
async fn a_large_write_makes_one_period_for_each_user() {
    let app = TestApp::start(Dialect::Juju36).await;
    let users = Vec::from_iter((0..1000).map(|n| format!("user{n}@external")));
    let body = json!({"bindings": [{"access": "read", "users": users}]});
    for _ in 0..2 {
        app.portal.put(WEB_POLICY, body.clone()).await.ok();
        assert_eq!(
            app.setup
                .database
                .count("periods WHERE user_name LIKE 'user%'")
                .await,
            1000
        );
    }
    app.portal.delete(WEB_POLICY).await.ok();
    let open = "periods WHERE user_name LIKE 'user%' AND ended_at IS NULL";
    assert_eq!(app.setup.database.count(open).await, 0);
}

#[tokio::test]
async fn what_the_previous_release_changes_is_dated_by_its_audit_records() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let at = now(&app) + 5000;
    // It takes bob's access away, and gives carol the same.
    let by_the_release = format!(
        "INSERT INTO grants (target_key, user_name, state, live, unverified, any_case) \
             SELECT target_key, 'carol', state, live, 0, 1 FROM grants; \
         UPDATE claims SET user_name = 'carol'; \
         DELETE FROM grants WHERE user_name = 'bob'; \
         INSERT INTO audit (seq, recorded_at, action, actor, address, user_name, series) VALUES \
             (3, {at}, 'lowered', 'local:portal', 'model~prod~alice~web', 'bob', '3'), \
             (4, {at} + 1000, 'raised', 'local:portal', 'model~prod~alice~web', 'carol', '3')"
    );
    app.setup.database.execute(&by_the_release).await;
    app.clock.advance(Duration::from_secs(60));
    // Only on PostgreSQL can the two run side by side.
    if !app.setup.database.is_postgres() {
        app.restart().await;
    }
    app.portal
        .put(BOB_ON_OFFER, access("consume"))
        .await
        .created();
    assert_eq!(
        Vec::from_iter(of_bob(&app).await.iter().map(|one| one.ended_at)),
        [Some(at)]
    );
    let carol = &periods(&app.setup.database, "carol").await[0];
    assert_eq!((carol.began_at, carol.ended_at), (at + 1000, None));
    assert_eq!(carol.summary(), "read, local:portal default read");
}
