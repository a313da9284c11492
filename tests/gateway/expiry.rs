//! Claims that end by themselves.

use crate::support::*;

on_both_dialects!(
    every_claiming_route_takes_a_ttl,
    expiry_falls_back_and_needs_no_consent,
    an_expiry_missed_while_down_happens_on_return,
    the_running_jobs_end_a_claim_by_themselves,
);

async fn every_claiming_route_takes_a_ttl(app: TestApp) {
    let target = "model~prod~alice~web";
    let users = ["bob", "carol", "dave", "eve@external", "fay@external"];
    for (method, path, body) in [
        ("PUT", BOB_ON_WEB, json!({"access": "read", "ttl": "1h"})),
        (
            "POST",
            "/v1/grants",
            json!({"target": target, "user": "carol", "access": "read", "ttl": "60m"}),
        ),
        (
            "PUT",
            WEB_POLICY,
            json!({"bindings": [{"users": ["dave"], "access": "read", "ttl": "1H"}]}),
        ),
        (
            "PUT",
            "/v1/users/eve@external/grants",
            json!({"bindings": [{"targets": [target], "access": "read", "ttl": "3600s"}]}),
        ),
        (
            "POST",
            "/v1/changes",
            json!({"grant": [{"targets": [target], "users": ["fay@external"], "access": "read", "ttl": "1h"}]}),
        ),
    ] {
        assert!(app.portal.send(method, path, body.to_string()).await.status < 202);
    }
    app.after(3500).await;
    assert_eq!(users.map(|user| app.level(&web(), user)), ["read"; 5]);
    app.after(100).await;
    assert_eq!(users.map(|user| app.level(&web(), user)), ["-"; 5]);
    assert_eq!(
        app.actions("user=bob").await,
        "claimed raised expired lowered"
    );
}

async fn expiry_falls_back_and_needs_no_consent(app: TestApp) {
    app.script.put(BOB_ON_OFFER, access("read")).await.created();
    let soon = (app.clock.now() + std::time::Duration::from_secs(600)).to_rfc3339();
    app.portal
        .put(
            BOB_ON_OFFER,
            json!({"access": "consume", "expires_at": soon}),
        )
        .await
        .created();
    app.juju.connect_relation("alice/db.postgresql", "bob");
    app.after(600).await;
    assert_eq!(app.history(&offer(), "bob"), "read consume read");
}

async fn an_expiry_missed_while_down_happens_on_return(mut app: TestApp) {
    app.portal
        .put(BOB_ON_WEB, json!({"access": "admin", "ttl": "1h"}))
        .await
        .created();
    app.juju.set_down(true);
    app.after(7200).await;
    let waiting = app.portal.get(BOB_ON_WEB).await.ok();
    assert_eq!(
        (&waiting["state"], &waiting["claims"]),
        (&json!("pending"), &json!([]))
    );
    assert!(
        app.anonymous
            .get("/metrics")
            .await
            .text
            .contains("jag_expiries_overdue 1\n")
    );
    app.stop().await;
    app.juju.set_down(false);
    app.restart().await;
    app.gateway().start_jobs();
    eventually("bob loses admin", async || app.level(&web(), "bob") == "-").await;
}

async fn the_running_jobs_end_a_claim_by_themselves(app: TestApp) {
    app.gateway().start_jobs();
    app.portal
        .put(BOB_ON_WEB, json!({"access": "write", "ttl": "1s"}))
        .await
        .created();
    eventually("the claim ends", async || {
        app.history(&web(), "bob") == "write -"
    })
    .await;
}
