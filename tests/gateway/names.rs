//! IDs, Juju's spellings, and finding targets.

use crate::support::*;

on_both_dialects!(
    every_spelling_leads_to_one_grant,
    a_shared_name_needs_its_owner,
    wrong_names_are_refused_with_their_cause,
    letter_case_counts_only_on_juju_4,
    several_controllers_need_a_prefix_or_a_default,
    targets_are_listed_filtered_and_paged,
);

async fn grant(app: &TestApp, kind: &str, target: &str, user: &str) -> Answer {
    let body = json!({"kind": kind, "target": target, "user": user, "access": " Read "});
    app.portal.post("/v1/grants", body).await
}

async fn every_spelling_leads_to_one_grant(app: TestApp) {
    let uuid = app.portal.get(WEB).await.ok()["uuid"]
        .as_str()
        .unwrap()
        .to_uppercase();
    for target in [
        "prod:alice/web",
        "alice/web",
        "web",
        " PROD:alice@local/Web\r\n",
        &uuid,
        "model~prod~alice~web",
    ] {
        let made = grant(&app, "Model", target, " bob@local").await;
        assert_eq!(
            made.json["id"], "model~prod~alice~web~bob",
            "{target}: {}",
            made.text
        );
    }
    for target in ["prod:alice/db.postgresql", "db.postgresql"] {
        let made = grant(&app, "offer", target, "a.b+c@example.com").await;
        let read = app.portal.get(made.header("location")).await.ok();
        assert_eq!(
            read["id"],
            "offer~prod~alice~db~postgresql~a.b+c@example.com"
        );
    }
    assert_eq!(
        (
            app.history(&web(), "bob"),
            app.history(&offer(), "a.b+c@example.com")
        ),
        ("read".into(), "read".into())
    );
}

async fn a_shared_name_needs_its_owner(app: TestApp) {
    grant(&app, "model", "db", "bob").await.created();
    app.juju.add_model("carol", "db");
    app.juju.add_offer("carol/db.postgresql");
    let refused = grant(&app, "model", "db", "dave").await;
    refused.problem(409, "ambiguous-target");
    assert_eq!(
        refused.json["candidates"],
        json!(["model~prod~alice~db", "model~prod~carol~db"])
    );
    grant(&app, "offer", "db.postgresql", "dave")
        .await
        .problem(409, "ambiguous-target");

    let both = json!({"grant": [{
        "kind": "offer", "targets": ["alice/db.postgresql", "carol/db.postgresql"], "users": ["dave"], "access": "consume"
    }]});
    app.portal.post("/v1/changes", both).await.ok();
    assert_eq!(app.history(&offer(), "dave"), "consume");
    assert_eq!(
        app.history(&Place::offer("carol/db.postgresql"), "dave"),
        "consume"
    );
}

async fn wrong_names_are_refused_with_their_cause(app: TestApp) {
    for (kind, target, status, code, cause) in [
        (
            "offer",
            "other:alice/db.postgresql",
            422,
            "unknown-controller",
            "prod",
        ),
        (
            "offer",
            "alice/db.postgresql:db",
            422,
            "invalid-request",
            "endpoint",
        ),
        (
            "offer",
            "alice/db.postgres",
            404,
            "target-not-found",
            "db.postgres",
        ),
        (
            "offer",
            "alice/none.postgresql",
            404,
            "target-not-found",
            "none",
        ),
        (
            "model",
            "alice/db.postgresql",
            422,
            "invalid-request",
            "offer",
        ),
        ("model", "bob/web", 404, "target-not-found", "bob/web"),
        (
            "model",
            "00000000-0000-4000-8000-000000000000",
            404,
            "target-not-found",
            "0000",
        ),
        (
            "model",
            "model~prod~web",
            400,
            "malformed-id",
            "model~CONTROLLER~OWNER~MODEL",
        ),
        ("app", "alice/web", 422, "invalid-request", "`kind`"),
    ] {
        let detail = grant(&app, kind, target, "bob").await.problem(status, code);
        assert!(detail.contains(cause), "{target}: {detail}");
    }
    let detail = app
        .admin
        .act("/v1/targets/prod:web/import")
        .await
        .problem(400, "malformed-id");
    assert!(
        detail.contains("offer~CONTROLLER~OWNER~MODEL~OFFER"),
        "{detail}"
    );
    assert_eq!(app.juju.counts().writes, 0);
}

async fn letter_case_counts_only_on_juju_4(app: TestApp) {
    let upper = grant(&app, "model", "alice/web", "Eve@Example.com")
        .await
        .created();
    let lower = grant(&app, "model", "alice/web", "eve@example.com").await;
    let listed = app.portal.all("/v1/grants?user=EVE@example.com").await;
    if app.is_juju4().await {
        assert_eq!(
            (&upper["user"], lower.status, &listed),
            (&json!("Eve@Example.com"), 201, &json!([]))
        );
        assert_eq!(app.juju.counts().writes, 2);
    } else {
        assert_eq!(
            (&upper["user"], lower.status),
            (&json!("eve@example.com"), 200)
        );
        assert_eq!(column(&listed, "user"), "eve@example.com");
        app.juju.add_model("Frank", "app");
        app.juju.add_offer("Frank/app.api");
        grant(&app, "offer", "frank/app.api", "BOB").await.created();
        assert_eq!(app.level(&Place::offer("Frank/app.api"), "bob"), "read");
    }
}

async fn several_controllers_need_a_prefix_or_a_default(mut app: TestApp) {
    let edge = app.add_edge(Dialect::Juju4).await;
    edge.add_user("bob");
    edge.add_model("alice", "web");
    assert!(
        grant(&app, "model", "alice/web", "bob")
            .await
            .problem(422, "invalid-request")
            .contains("edge, prod")
    );
    app.setup
        .settings
        .insert_str(0, "default_controller = 'edge'\n");
    app.restart().await;
    grant(&app, "model", "alice/web", "bob").await.created();
    assert_eq!(
        (
            edge.level(&web(), "bob").as_deref(),
            &*app.level(&web(), "bob")
        ),
        (Some("read"), "-")
    );

    edge.set_down(true);
    let page = app.portal.get("/v1/targets?name=web").await.ok();
    assert_eq!(column(&page["items"], "id"), "model~prod~alice~web");
    assert_eq!(column(&page["incomplete"], "id"), "controller~edge");
    assert_eq!(
        column(&app.portal.all("/v1/controllers?limit=1").await, "status"),
        "unavailable connected"
    );
}

async fn targets_are_listed_filtered_and_paged(app: TestApp) {
    app.juju.add_offer("alice/web.http");
    let uuid = app.juju.add_offer("alice/db.replica");
    let everything = "prod:admin/controller prod:alice/db prod:alice/web prod:aws prod \
        prod:alice/db.postgresql prod:alice/db.replica prod:alice/web.http";
    for (query, expected) in [
        ("limit=100", everything),
        ("limit=1", everything),
        ("kind=OFFER&name=http", "prod:alice/web.http"),
        ("owner=admin", "prod:admin/controller"),
        ("controller=prod&kind=cloud", "prod:aws"),
        (&format!("uuid={uuid}"), "prod:alice/db.replica"),
    ] {
        assert_eq!(
            column(
                &app.portal.all(&format!("/v1/targets?{query}")).await,
                "target"
            ),
            expected
        );
    }
    app.portal
        .get("/v1/targets?controller=none")
        .await
        .problem(422, "unknown-controller");
}

#[tokio::test]
async fn an_owner_whose_name_juju_normalises_is_still_protected() {
    let app = TestApp::start(Dialect::Juju4).await;
    app.juju.set_version("4.0.2");
    app.juju.add_model("Eve@example.com", "app");
    let revoke = "/v1/grants/model~prod~eve-example-com~app~Eve@example.com/revoke";
    assert_eq!(app.admin.act(revoke).await.ok()["protected"], true);
    assert_eq!(
        app.level(&Place::model("Eve@example.com/app"), "Eve@example.com"),
        "admin"
    );
}
