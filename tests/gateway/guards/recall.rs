//! Revoking an actor's tokens.

use std::time::{Duration, Instant};

use jsonwebtoken::get_current_timestamp;

use super::*;
use crate::replicas::pair;

const RECALL: &str = "/v1/actors/local:bot/revoke-tokens";

/// A token that was issued so many seconds from now.
fn issued(app: &TestApp, seconds: i64) -> Client {
    bot(
        app,
        json!({"iat": get_current_timestamp() as i64 + seconds}),
    )
}

#[tokio::test]
async fn tokens_issued_so_far_are_refused_for_good_and_later_ones_work() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let revoked = [issued(&app, -600), issued(&app, 0), bot(&app, json!({}))];
    revoked[0].put(BOB_ON_WEB, access("read")).await.created();
    assert_eq!(app.admin.act(RECALL).await.ok()["actor"], "local:bot");
    assert!(app.actions("limit=100").await.ends_with("tokens-revoked"));
    for _ in 0..2 {
        for client in &revoked {
            for answer in [
                client.get("/v1/me").await,
                client.put(BOB_ON_WEB, access("admin")).await,
            ] {
                assert!(answer.problem(401, "unauthenticated").contains("revoked"));
            }
        }
        app.restart().await;
    }
    // It ends no claim, and stops no other actor of the same manager.
    assert_eq!(app.level(&web(), "bob"), "read");
    bot(&app, json!({"sub": "colleague", "manager": "local:bot"}))
        .put(BOB_ON_WEB, access("write"))
        .await
        .ok();
    issued(&app, 1).delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read write -");
}

#[tokio::test]
async fn a_revoked_actors_set_gives_nobody_more_but_still_removes() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob carol")).await.ok();
    let teams = document(json!({"groups": ["team"]}));
    issued(&app, 0).put(SET, teams.clone()).await.ok();
    let other = document(
        json!({"groups": ["team"], "targets": [Target::postgresql().id], "access": "consume"}),
    );
    app.portal.put(SET, other).await.ok();
    assert_eq!(
        app.admin.act(RECALL).await.ok()["frozen"],
        json!([{"manager": "local:bot", "set": "web"}])
    );

    app.admin.put(TEAM, members("carol dave")).await.ok();
    app.juju.add_model("alice", "new");
    app.scan().await;
    let held = || {
        [web(), Place::model("alice/new"), offer()]
            .map(|place| levels(&app, &place, "bob carol dave"))
    };
    assert_eq!(held(), ["- write -", "- - -", "- consume consume"]);
    let later = issued(&app, 1);
    assert_eq!(later.get(SET).await.ok()["frozen"], true);
    assert_eq!(later.put(SET, teams).await.ok()["frozen"], false);
    assert_eq!(
        held(),
        ["- write write", "- write write", "- consume consume"]
    );
}

#[tokio::test]
async fn a_dry_run_or_a_refusal_revokes_and_freezes_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob")).await.ok();
    let client = issued(&app, 0);
    client
        .put(SET, document(json!({"groups": ["team"]})))
        .await
        .ok();
    let plan = app.admin.act(&format!("{RECALL}?dry_run=true")).await.ok();
    assert_eq!(
        (&plan["dry_run"], &*column(&plan["frozen"], "set")),
        (&json!(true), "web")
    );
    for lesser in [
        json!({"role": "writer"}),
        json!({"targets": ["model~*~*~*"]}),
        json!({"levels": ["admin"]}),
        json!({"users": ["*"]}),
        json!({"max_ttl": "1h"}),
        json!({"require_reason": true}),
    ] {
        bot(&app, lesser)
            .act(RECALL)
            .await
            .problem(403, "forbidden");
    }
    for slip in ["bot", "locl:bot", "local:"] {
        app.admin
            .act(&format!("/v1/actors/{slip}/revoke-tokens"))
            .await
            .problem(422, "invalid-request");
    }
    assert_eq!(client.get(SET).await.ok()["frozen"], false);
    app.admin.put(TEAM, members("bob carol")).await.ok();
    assert_eq!(app.level(&web(), "carol"), "write");
    assert!(!app.actions("limit=100").await.contains("tokens-revoked"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn another_replica_refuses_them_within_five_seconds() {
    let (setup, one, other) = pair().await;
    let leaked = other.client.named("bot", "writer");
    leaked.get("/v1/me").await.ok();
    one.client.act(RECALL).await.ok();
    let deadline = Instant::now() + Duration::from_secs(5);
    eventually("the token is refused", async || {
        let is_late = Instant::now() > deadline;
        let is_refused = leaked.get("/v1/me").await.status == 401;
        assert!(is_refused || !is_late, "it still works after five seconds");
        is_refused
    })
    .await;
    leaked
        .put(BOB_ON_WEB, access("read"))
        .await
        .problem(401, "unauthenticated");
    assert_eq!(setup.juju.level(&web(), "bob"), None);
}

#[tokio::test]
async fn a_time_of_issue_that_is_yet_to_come_escapes_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    let in_milliseconds = jsonwebtoken::get_current_timestamp() * 1000;
    let claims = json!({"sub": "bot", "role": "writer", "iat": in_milliseconds});
    let bot = app.anonymous.bearing(&token(claims));
    bot.get(WEB).await.ok();
    app.admin
        .act("/v1/actors/local:bot/revoke-tokens")
        .await
        .ok();
    bot.put(BOB_ON_WEB, access("read"))
        .await
        .problem(401, "unauthenticated");
    assert_eq!(app.level(&web(), "bob"), "-");
}
