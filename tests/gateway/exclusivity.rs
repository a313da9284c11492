//! Exclusive policies, protected access, and consent.

use crate::support::*;

on_both_dialects!(
    an_exclusive_policy_removes_all_but_protected_access,
    exclusivity_keeps_other_managers_out_until_it_is_switched_off,
    take_over_ends_other_managers_claims,
    a_refused_exclusive_policy_takes_nothing_over,
    protected_users_can_be_named_and_never_lose_access,
    a_level_that_the_gateway_does_not_know_is_left_alone,
    leaving_a_model_without_an_admin_needs_consent,
    suspending_relations_needs_consent,
    an_offers_default_reader_goes_only_when_named,
);

fn exclusive(bindings: &[(&str, &str)]) -> Value {
    let mut body = policy(bindings);
    body["exclusive"] = true.into();
    body
}

async fn an_exclusive_policy_removes_all_but_protected_access(app: TestApp) {
    for (user, level) in [
        ("bob", "read"),
        ("carol", "admin"),
        ("dave", "write"),
        ("admin", "write"),
    ] {
        app.juju.set_level(&web(), user, Some(level));
    }
    let levels = || {
        ["alice", "admin", "bob", "carol", "dave"]
            .map(|user| app.level(&web(), user))
            .join(" ")
    };
    app.portal
        .put(WEB_POLICY, exclusive(&[("read", "bob")]))
        .await
        .problem(403, "forbidden");
    app.admin
        .put(
            WEB_POLICY,
            exclusive(&[("admin", "bob"), ("write", "carol")]),
        )
        .await
        .ok();
    assert_eq!(levels(), "admin write admin write -");

    app.juju.set_level(&web(), "dave", Some("read"));
    let target = app.portal.get(WEB).await.ok();
    assert_eq!(
        target["exclusive_holder"],
        json!({"manager": "local:ops", "set": "policy"})
    );
    assert_eq!(
        (&target["state"], &*app.level(&web(), "dave")),
        (&json!("drifted"), "read")
    );
    assert_eq!(
        app.admin.act(&format!("{WEB}/reconcile")).await.ok()["state"],
        "in_sync"
    );

    app.admin.delete(WEB_POLICY).await.ok();
    assert_eq!(levels(), "admin write read write -");
}

async fn exclusivity_keeps_other_managers_out_until_it_is_switched_off(app: TestApp) {
    app.admin.put(BOB_ON_WEB, access("write")).await.created();
    app.admin
        .put(WEB_POLICY, exclusive(&[("read", "carol")]))
        .await
        .ok();
    assert_eq!(
        app.admin
            .put(WEB_POLICY, policy(&[("read", "dave")]))
            .await
            .ok()["exclusive"],
        true
    );
    assert_eq!(
        app.level(&web(), "bob"),
        "write",
        "the manager's other sets count"
    );
    app.portal
        .put(BOB_ON_WEB, access("admin"))
        .await
        .problem(409, "exclusive-conflict");
    app.anonymous
        .named("ops", "writer")
        .delete(WEB_POLICY)
        .await
        .problem(403, "forbidden");

    let mut off = policy(&[("read", "dave")]);
    off["exclusive"] = false.into();
    app.admin.put(WEB_POLICY, off).await.ok();
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    assert_eq!(app.history(&web(), "bob"), "write admin");
}

async fn take_over_ends_other_managers_claims(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    let body = exclusive(&[("read", "carol")]);
    assert!(
        app.admin
            .put(WEB_POLICY, body.clone())
            .await
            .problem(409, "exclusive-conflict")
            .contains("local:portal")
    );
    app.admin
        .put(&format!("{WEB_POLICY}?take_over=true"), body)
        .await
        .ok();
    assert_eq!(app.history(&web(), "bob"), "write -");
    assert_eq!(
        app.actions("user=bob").await,
        "claimed raised taken-over lowered"
    );
}

async fn a_refused_exclusive_policy_takes_nothing_over(app: TestApp) {
    app.juju.set_level(&web(), "dave", Some("read"));
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    let taking = format!("{WEB_POLICY}?take_over=true");
    app.admin
        .put(&taking, exclusive(&[("write", "carol dave nobody")]))
        .await
        .problem(422, "unknown-user");
    app.after(60).await;
    assert_eq!(
        app.portal.get(WEB).await.ok()["exclusive_holder"],
        Value::Null
    );
    assert_eq!(app.portal.get(BOB_ON_WEB).await.ok()["access"], "write");
    assert_eq!(
        ["bob", "carol", "dave"].map(|user| app.level(&web(), user)),
        ["write", "-", "read"]
    );
}

async fn protected_users_can_be_named_and_never_lose_access(mut app: TestApp) {
    app.setup
        .settings
        .insert_str(0, "protected_users = ['admin', 'dave@local']\n");
    app.restart().await;
    for (place, path) in [(web(), WEB_POLICY), (offer(), OFFER_POLICY)] {
        for user in ["admin", "dave", USERNAME] {
            app.juju.set_level(&place, user, Some("admin"));
        }
        let held = app.juju.levels(&place);
        for _ in 0..2 {
            let body = exclusive(&[("read", "alice admin dave gateway")]);
            let put = app
                .admin
                .put(&format!("{path}?import=true"), body)
                .await
                .ok();
            assert_eq!(put["changes"], json!([]));
        }
        app.admin.delete(path).await.ok();
        for user in ["alice", "admin", "dave", USERNAME] {
            let grant = path
                .replace("targets", "grants")
                .replace("/policy", &format!("~{user}"));
            app.admin.act(&format!("{grant}/revoke")).await.ok();
        }
        assert_eq!(app.juju.levels(&place), held);
    }
}

async fn a_level_that_the_gateway_does_not_know_is_left_alone(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("owner"));
    let put = app
        .admin
        .put(WEB_POLICY, exclusive(&[("write", "bob")]))
        .await
        .ok();
    let bob = &put["grants"][0];
    assert_eq!(
        (&bob["live_access"], &bob["protected"], &bob["state"]),
        (&json!("owner"), &json!(true), &json!("in_sync"))
    );
    app.admin.act(&format!("{BOB_ON_WEB}/revoke")).await.ok();
    assert_eq!(
        (app.level(&web(), "bob"), app.juju.counts().writes),
        ("owner".into(), 0)
    );
}

async fn leaving_a_model_without_an_admin_needs_consent(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    for user in ["alice", USERNAME] {
        app.juju.set_level(&web(), user, Some("read"));
    }
    app.portal.delete(BOB_ON_WEB).await.problem(409, "lockout");
    let consenting = app
        .portal
        .delete(&format!("{BOB_ON_WEB}?allow_lockout=true"))
        .await;
    if app.is_juju4().await {
        consenting.problem(409, "lockout");
        assert_eq!(app.level(&web(), "bob"), "admin");
    } else {
        assert_eq!(column(&consenting.ok()["warnings"], "code"), "lockout");
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

async fn suspending_relations_needs_consent(app: TestApp) {
    app.portal
        .put(BOB_ON_OFFER, access("consume"))
        .await
        .created();
    app.juju.connect_relation("alice/db.postgresql", "bob");
    let mut lowered = app.portal.put(BOB_ON_OFFER, access("read")).await;
    if !app.is_juju4().await {
        lowered.problem(409, "relations-in-use");
        assert!(!app.juju.relation_suspended("alice/db.postgresql", "bob"));
        lowered = app
            .portal
            .put(
                &format!("{BOB_ON_OFFER}?allow_suspend=true"),
                access("read"),
            )
            .await;
        assert!(app.juju.relation_suspended("alice/db.postgresql", "bob"));
    }
    assert_eq!(
        column(&lowered.ok()["warnings"], "code"),
        "relations-in-use"
    );
    assert_eq!(app.history(&offer(), "bob"), "consume read");
}

async fn an_offers_default_reader_goes_only_when_named(app: TestApp) {
    let everyone = "/v1/grants/offer~prod~alice~db~postgresql~everyone@external";
    app.portal
        .put(everyone, access("consume"))
        .await
        .problem(403, "forbidden");
    app.admin.put(everyone, access("consume")).await.created();
    app.admin.delete(everyone).await.ok();
    app.admin
        .put(OFFER_POLICY, exclusive(&[("consume", "eve@external")]))
        .await
        .ok();
    let deleted = app.admin.delete(OFFER_POLICY).await.ok();
    assert_eq!(
        column(&deleted["warnings"], "code"),
        "inherited-access-remains"
    );
    assert_eq!(app.history(&offer(), "everyone@external"), "consume read");
    app.admin.act(&format!("{everyone}/revoke")).await.ok();
    assert_eq!(app.level(&offer(), "everyone@external"), "-");
}
