//! The life of a single grant, and who owns which level.

use futures_util::future::join_all;

use crate::support::*;

on_both_dialects!(
    a_grant_moves_in_single_steps,
    a_repeated_post_keeps_the_first_claim,
    two_managers_share_a_grant,
    one_manager_holds_two_sets,
    a_release_restores_what_the_user_had,
    access_given_by_hand_is_never_lowered,
    a_release_never_raises,
    a_request_about_someone_else_leaves_drift_alone,
    already_has_proves_outside_access,
    an_unknown_user_changes_nothing,
    a_dry_run_shows_the_plan_and_stores_nothing,
    what_a_get_returns_can_be_put_back,
    a_warm_grant_is_a_read_a_lookup_and_a_write_and_a_repeat_no_write,
    waiting_grants_share_a_write_and_fail_alone,
    revoke_ends_every_claim_and_the_outside_access,
    import_lets_a_claim_lower_outside_access,
);

async fn a_grant_moves_in_single_steps(app: TestApp) {
    for (place, kind, name, middle) in [
        (web(), "model", "prod:alice/web", "write"),
        (offer(), "offer", "prod:alice/db.postgresql", "consume"),
    ] {
        let body = json!({"kind": kind, "target": name, "user": "bob", "access": middle, "reason": "OPS-12"});
        let made = app.portal.post("/v1/grants?on_behalf_of=ann", body).await;
        let path = made.header("location").to_owned();
        let made = made.created();
        assert_eq!(
            made["changes"],
            json!([{"id": made["id"], "before": null, "after": middle}])
        );
        assert_eq!(
            (&made["state"], &made["target"]),
            (&json!("in_sync"), &json!(name))
        );
        assert_eq!(made["claims"][0]["on_behalf_of"], "ann");

        for level in ["admin", "read", "admin", middle] {
            let changed = app.portal.put(&path, access(level)).await.ok();
            assert_eq!(
                (&changed["id"], &changed["live_access"]),
                (&made["id"], &json!(level))
            );
        }
        assert_eq!(app.portal.get(&path).await.ok()["access"], middle);
        assert_eq!(
            app.portal.delete(&path).await.ok()["live_access"],
            Value::Null
        );
        assert_eq!(
            app.history(&place, "bob"),
            format!("{middle} admin read admin {middle} -")
        );
        app.portal.get(&path).await.problem(404, "grant-not-found");
        app.portal.delete(&path).await.problem(404, "not-claimed");
    }
    assert_eq!(
        app.setup
            .database
            .count("grants WHERE user_name = 'bob'")
            .await,
        0
    );
}

#[tokio::test]
async fn juju_2_9_is_served_on_its_own_facade_versions() {
    let app = TestApp::start(Dialect::Juju29).await;
    let juju = app.juju.clone();
    a_grant_moves_in_single_steps(app).await;
    let version = |method| {
        juju.calls()
            .iter()
            .find(|call| call.method == method)
            .unwrap()
            .version
    };
    assert_eq!(
        (version("ModifyModelAccess"), version("ModifyOfferAccess")),
        (9, 4)
    );
}

async fn a_repeated_post_keeps_the_first_claim(app: TestApp) {
    let body = |level, ttl: Option<&str>| json!({"target": "model~prod~alice~web", "user": "bob", "access": level, "ttl": ttl});
    let first = app
        .portal
        .post("/v1/grants", body("write", Some("1h")))
        .await
        .created();
    let again = app
        .portal
        .post("/v1/grants", body("write", Some("9h")))
        .await
        .ok();
    assert_eq!(again["expires_at"], first["expires_at"]);
    for other in [body("admin", Some("1h")), body("write", None)] {
        app.portal
            .post("/v1/grants", other)
            .await
            .problem(409, "claim-exists");
    }
    let replaced = app.portal.put(BOB_ON_WEB, access("write")).await.ok();
    assert_eq!(column(&replaced["warnings"], "code"), "claim-replaced");
    assert_eq!(app.history(&web(), "bob"), "write");
}

async fn two_managers_share_a_grant(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    let second = app.script.put(BOB_ON_WEB, access("read")).await.created();
    assert_eq!(
        column(&second["claims"], "manager"),
        "local:portal local:script"
    );
    assert_eq!(column(&second["warnings"], "code"), "higher-access-remains");
    let stranger = app
        .admin
        .delete(BOB_ON_WEB)
        .await
        .problem(404, "not-claimed");
    assert!(
        stranger.contains("local:portal (set default) claims admin"),
        "{stranger}"
    );

    app.portal.delete(BOB_ON_WEB).await.ok();
    app.portal
        .delete(&format!("{BOB_ON_WEB}?manager=local:script"))
        .await
        .problem(403, "forbidden");
    app.admin
        .delete(&format!("{BOB_ON_WEB}?manager=local:script"))
        .await
        .ok();
    assert_eq!(app.history(&web(), "bob"), "admin read -");
}

async fn one_manager_holds_two_sets(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let elevated = format!("{BOB_ON_WEB}?set=on-call");
    app.portal.put(&elevated, access("admin")).await.created();
    assert_eq!(app.portal.get(BOB_ON_WEB).await.ok()["access"], "read");
    app.portal.delete(&elevated).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read admin read");
}

async fn a_release_restores_what_the_user_had(app: TestApp) {
    for (place, path) in [(web(), BOB_ON_WEB), (offer(), BOB_ON_OFFER)] {
        app.juju.set_level(&place, "bob", Some("read"));
        assert_eq!(app.portal.get(path).await.ok()["state"], "unmanaged");
        assert_eq!(
            app.portal.put(path, access("admin")).await.created()["outside_access"],
            "read"
        );
        let released = app.portal.delete(path).await.ok();
        assert_eq!(
            column(&released["warnings"], "code"),
            "higher-access-remains"
        );
        assert_eq!(app.history(&place, "bob"), "admin read");
    }
}

async fn access_given_by_hand_is_never_lowered(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("write"));
    let covered = app.portal.put(BOB_ON_WEB, access("write")).await.created();
    assert_eq!(column(&covered["warnings"], "code"), "already-held");
    app.juju.set_level(&web(), "bob", Some("admin"));
    app.portal.put(BOB_ON_WEB, access("read")).await.ok();
    app.portal.delete(BOB_ON_WEB).await.ok();
    assert_eq!(
        (app.level(&web(), "bob"), app.juju.counts().writes),
        ("admin".into(), 0)
    );
}

async fn a_release_never_raises(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("write"));
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    app.script.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.set_level(&web(), "bob", Some("read"));
    assert_eq!(app.portal.delete(BOB_ON_WEB).await.ok()["state"], "drifted");
    assert_eq!(
        app.script.delete(BOB_ON_WEB).await.ok()["outside_access"],
        "read"
    );
    assert_eq!(
        (app.level(&web(), "bob"), app.history(&web(), "bob")),
        ("read".into(), "admin".into())
    );
}

async fn a_request_about_someone_else_leaves_drift_alone(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.set_level(&web(), "bob", None);
    app.portal
        .put("/v1/grants/model~prod~alice~web~carol", access("read"))
        .await
        .created();
    assert_eq!(app.portal.get(BOB_ON_WEB).await.ok()["state"], "drifted");
    assert_eq!(app.level(&web(), "bob"), "-");
    app.portal.put(BOB_ON_WEB, access("write")).await.ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

async fn already_has_proves_outside_access(app: TestApp) {
    let juju = app.juju.clone();
    app.juju.set_hook(move |call| {
        if call.is_write() {
            juju.set_level(&web(), "bob", Some("write"));
        }
        Fault::None
    });
    let made = app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.clear_hook();
    assert_eq!(
        (&made["outside_access"], &made["changes"]),
        (&json!("write"), &json!([]))
    );
    app.portal.delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

async fn an_unknown_user_changes_nothing(app: TestApp) {
    for target in ["model~prod~alice~web", "offer~prod~alice~db~postgresql"] {
        for query in ["", "?dry_run=true"] {
            let refused = app
                .portal
                .put(&format!("/v1/grants/{target}~bbo{query}"), access("read"))
                .await;
            assert!(refused.problem(422, "unknown-user").contains("bbo"));
            assert_eq!(
                column(&refused.json["errors"], "id"),
                format!("{target}~bbo")
            );
        }
    }
    assert_eq!(
        app.setup
            .database
            .count("grants WHERE user_name = 'bbo'")
            .await,
        0
    );
    app.juju.add_user("bbo");
    app.after(60).await;
    assert_eq!(app.level(&web(), "bbo"), "-");
}

async fn a_dry_run_shows_the_plan_and_stores_nothing(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    let planned = app
        .portal
        .put(&format!("{BOB_ON_WEB}?dry_run=true"), access("admin"))
        .await
        .ok();
    app.portal.get(WEB).await.ok();
    assert_eq!(planned["dry_run"], true);
    assert_eq!(
        (
            app.juju.counts().writes,
            app.setup.database.count("targets").await
        ),
        (0, 0)
    );
    let made = app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    assert_eq!(made["changes"], planned["changes"]);

    let planned = app
        .portal
        .delete(&format!("{BOB_ON_WEB}?dry_run=True"))
        .await
        .ok();
    assert_eq!(column(&planned["changes"], "after"), "read");
    assert_eq!(app.level(&web(), "bob"), "admin");
}

async fn what_a_get_returns_can_be_put_back(app: TestApp) {
    let made = app
        .portal
        .put(
            BOB_ON_WEB,
            json!({"access": "write", "ttl": "1h", "reason": "why"}),
        )
        .await
        .created();
    let read = app.portal.get(BOB_ON_WEB).await;
    let same = app.portal.with("if-match", read.header("etag"));
    for body in [made, read.json.clone()] {
        assert_eq!(
            same.put(BOB_ON_WEB, body).await.ok()["claims"],
            read.json["claims"]
        );
    }
    let elsewhere = app
        .portal
        .put("/v1/grants/model~prod~alice~web~carol", read.json)
        .await;
    assert!(
        elsewhere
            .problem(422, "invalid-request")
            .starts_with("`user`")
    );
    app.portal.put(BOB_ON_WEB, access("read")).await.ok();
    same.delete(BOB_ON_WEB)
        .await
        .problem(412, "precondition-failed");
    assert_eq!(app.history(&web(), "bob"), "write read");
}

async fn a_warm_grant_is_a_read_a_lookup_and_a_write_and_a_repeat_no_write(app: TestApp) {
    for (path, warming) in [
        (BOB_ON_WEB, WEB),
        (BOB_ON_OFFER, "/v1/targets/offer~prod~alice~db~postgresql"),
    ] {
        app.portal.get(warming).await.ok();
        app.juju.clear_calls();
        app.portal.put(path, access("read")).await.created();
        let counts = app.juju.counts();
        assert_eq!((counts.logins, counts.calls, counts.writes), (0, 3, 1));
        app.portal.put(path, access("read")).await.ok();
        assert_eq!(app.juju.counts().writes, 1);
    }
}

async fn waiting_grants_share_a_write_and_fail_alone(app: TestApp) {
    app.portal.get(WEB).await.ok();
    let users = Vec::from_iter((0..30).map(|n| format!("user{n}")));
    users
        .iter()
        .skip(1)
        .for_each(|user| app.juju.add_user(user));
    let tenth = std::time::Duration::from_millis(100);
    app.juju.set_latency(tenth, Default::default());
    let paths = Vec::from_iter(
        users
            .iter()
            .map(|user| format!("/v1/grants/model~prod~alice~web~{user}")),
    );
    let answers = join_all(
        paths
            .iter()
            .map(|path| app.portal.put(path, access("read"))),
    )
    .await;
    answers[0].problem(422, "unknown-user");
    for (user, answer) in users.iter().zip(answers).skip(1) {
        assert_eq!(
            column(&answer.created()["changes"], "id"),
            format!("model~prod~alice~web~{user}")
        );
        assert_eq!(app.history(&web(), user), "read");
    }
    assert!(app.juju.counts().writes < 15, "{:?}", app.juju.counts());
}

async fn revoke_ends_every_claim_and_the_outside_access(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.script
        .put(WEB_POLICY, policy(&[("admin", "bob")]))
        .await
        .ok();
    let revoke = format!("{BOB_ON_WEB}/revoke?reason=leak");
    assert_eq!(app.admin.act(&revoke).await.ok()["claims"], json!([]));
    assert_eq!(app.history(&web(), "bob"), "write admin -");
    assert_eq!(
        column(&app.admin.act(&revoke).await.ok()["warnings"], "code"),
        "nothing-found"
    );
}

async fn import_lets_a_claim_lower_outside_access(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("admin"));
    let importing = format!("{BOB_ON_WEB}?import=true");
    app.portal
        .put(&importing, access("read"))
        .await
        .problem(403, "forbidden");
    assert_eq!(
        app.admin.put(&importing, access("read")).await.created()["outside_access"],
        Value::Null
    );
    app.admin.delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read -");
}
