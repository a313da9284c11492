//! An admin can give up on work that can never finish.

use super::*;

const PAST_SETTLE: u64 = 700;

async fn abandon(client: &Client, target: &Target, query: &str) -> Answer {
    client
        .act(&format!("{}/abandon{query}", target.grant("bob")))
        .await
}

/// Juju 3 refuses every revoke on an offer for a removed user.
async fn with_a_release_that_cannot_finish() -> (TestApp, Target) {
    let (app, db) = (start(V3).await, Target::postgresql());
    db.give(&app, "bob", "consume").await;
    app.juju.remove_user("bob");
    app.admin.delete(BOB_ON_OFFER).await.expect(202);
    (app, db)
}

/// Abandons a lowering from the highest level, after which Juju would accept it.
async fn give_up_on(app: &TestApp, target: &Target) {
    target.give(app, "bob", target.highest()).await;
    jam(app, "revoke", "bob");
    app.admin.delete(&target.grant("bob")).await.expect(202);
    app.after(PAST_SETTLE).await;
    abandon(&app.admin, target, "?reason=OPS-7").await.ok();
    app.juju.clear_hook();
}

#[tokio::test]
async fn an_abandoned_grant_is_audited_listed_and_counted_and_juju_may_still_hold_it() {
    for in_body in [false, true] {
        let (app, db) = with_a_release_that_cannot_finish().await;
        app.after(PAST_SETTLE).await;
        let answer = match in_body {
            true => {
                app.admin
                    .post(&(db.grant("bob") + "/abandon"), json!({"reason": "OPS-7"}))
                    .await
            }
            false => abandon(&app.admin, &db, "?reason=OPS-7").await,
        };
        let grant = answer.ok();
        assert_eq!(grant["state"], "abandoned");
        assert!(mentions(&grant["warnings"], &["may still hold"]), "{grant}");
        assert_eq!(db.level(&app, "bob"), "consume");
        let trail = records(&app, "user=bob", &["abandoned"]).await;
        assert_eq!(
            ["actor", "reason"].map(|field| column(&trail, field)),
            ["local:ops", "OPS-7"]
        );
        assert_eq!(
            column(&app.admin.all("/v1/grants?state=abandoned").await, "user"),
            "bob"
        );
        assert_eq!(gauge(&app, "jag_grants_abandoned").await, 1);
        assert_eq!(gauge(&app, "jag_grants_pending").await, 0);
    }
}

#[tokio::test]
async fn only_a_grant_that_has_been_pending_past_the_settle_time_can_be_abandoned() {
    let ((app, db), web) = (with_a_release_that_cannot_finish().await, Target::web());
    app.after(500).await;
    abandon(&app.admin, &db, "?reason=OPS-7")
        .await
        .problem(409, "not-stuck");
    assert_eq!(db.state(&app, "bob").await, "pending");
    web.give(&app, "carol", "read").await;
    app.after(PAST_SETTLE).await;
    app.admin
        .act(&(web.grant("carol") + "/abandon?reason=OPS-7"))
        .await
        .problem(409, "not-stuck");
    assert_eq!(web.level(&app, "carol"), "read");
}

#[tokio::test]
async fn abandoning_takes_an_admin_in_scope_and_a_reason_and_a_dry_run_changes_nothing() {
    let (app, db) = with_a_release_that_cannot_finish().await;
    app.after(PAST_SETTLE).await;
    let elsewhere = token(json!({"sub": "ops", "role": "admin", "targets": ["model~prod~*~*"]}));
    for client in [&app.portal, &app.anonymous.bearing(&elsewhere)] {
        abandon(client, &db, "?reason=OPS-7")
            .await
            .problem(403, "forbidden");
    }
    abandon(&app.admin, &db, "").await.expect(422);
    assert_eq!(
        abandon(&app.admin, &db, "?reason=OPS-7&dry_run=true")
            .await
            .ok()["dry_run"],
        true
    );
    assert_eq!(records(&app, "user=bob", &["abandoned"]).await, json!([]));
    app.juju.add_user("bob");
    retries(&app).await;
    assert_eq!(db.level(&app, "bob"), "-");
}

#[tokio::test]
async fn an_abandoned_grant_sends_nothing_more_through_scans_and_restarts() {
    let (mut app, db) = with_a_release_that_cannot_finish().await;
    app.after(PAST_SETTLE).await;
    abandon(&app.admin, &db, "?reason=OPS-7").await.ok();
    app.juju.clear_calls();
    scan_and_retry(&app).await;
    app.restart().await;
    app.juju.add_user("bob");
    scan_and_retry(&app).await;
    assert_eq!(app.juju.counts().writes, 0);
    assert_eq!(db.level(&app, "bob"), "consume");
    assert_eq!(db.state(&app, "bob").await, "abandoned");
}

#[tokio::test]
async fn what_an_abandoned_grant_holds_is_never_outside_access() {
    for (release, by_revoke) in each(BOTH, &[false, true]) {
        let app = start(release).await;
        for target in &Target::of_each_kind()[..3] {
            give_up_on(&app, target).await;
            app.after(PAST_SETTLE).await;
            app.scan().await;
            let grant = app.admin.get(&target.grant("bob")).await.ok();
            assert_eq!(
                (&grant["state"], &grant["outside_access"]),
                (&json!("abandoned"), &Value::Null)
            );
            assert_eq!(target.level(&app, "bob"), "admin");
            let path = match by_revoke {
                true => target.grant("bob") + "/revoke",
                false => target.path("/reconcile"),
            };
            app.admin.act(&path).await.ok();
            assert_eq!(target.level(&app, "bob"), "-");
            assert_eq!(gauge(&app, "jag_grants_abandoned").await, 0);
        }
    }
}

#[tokio::test]
async fn a_read_that_proves_an_abandoned_grant_right_ends_it() {
    for release in BOTH {
        let (app, web) = (start(release).await, Target::web());
        give_up_on(&app, &web).await;
        web.set_by_hand(&app, "bob", "-");
        app.scan().await;
        assert_eq!(app.admin.all("/v1/grants?state=abandoned").await, json!([]));
        assert_eq!(gauge(&app, "jag_grants_abandoned").await, 0);
    }
}
