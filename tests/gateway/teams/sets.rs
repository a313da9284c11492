//! Declaring, reading, deleting and handing over a set.

use super::*;

on_both_dialects!(
    a_document_is_kept_true_and_disturbs_nobody_else,
    a_put_is_refused_whole
);

async fn a_document_is_kept_true_and_disturbs_nobody_else(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    app.script
        .put(&Target::db().grant("carol"), access("read"))
        .await
        .created();
    let made = declare_team(&app, "bob carol").await;
    assert_eq!(
        (
            &made["state"],
            &made["claims"],
            made["changes"].as_array().unwrap().len()
        ),
        (&json!("in_sync"), &json!(4), 4)
    );
    assert_eq!(
        [web(), db()].map(|place| levels(&app, &place, "bob carol")),
        ["write write"; 2]
    );
    let claims = &app.portal.get(BOB_ON_WEB).await.ok()["claims"];
    assert_eq!(
        claims[0]["via"],
        json!({"group": "team", "pattern": ALICES})
    );
    let csv = app
        .admin
        .with("accept", "text/csv")
        .get("/v1/grants?user=bob")
        .await
        .text;
    assert!(
        csv.contains(",created_at,group,pattern\n") && csv.contains(",team,model~prod~alice~*\n"),
        "{csv}"
    );

    app.portal
        .put(SET, document(&[("admin", ON_WEB, "dave")]))
        .await
        .ok();
    assert_eq!(levels(&app, &web(), "bob carol dave"), "read - admin");
    assert_eq!(levels(&app, &db(), "bob carol dave"), "- read -");
    assert_eq!(app.portal.delete(SET).await.ok()["claims"], 0);
    assert_eq!(levels(&app, &web(), "bob dave"), "read -");
    app.portal.get(SET).await.problem(404, "set-not-found");
    app.portal.delete(SET).await.problem(404, "set-not-found");
}

async fn a_put_is_refused_whole(app: TestApp) {
    app.admin
        .put(&Target::db().path("/policy"), exclusive("read", "dave"))
        .await
        .ok();
    let writes = app.juju.counts().writes;
    let good = binding("read", ON_WEB, "bob");
    let with = |field: &str, value: Value| {
        let mut bad = good.clone();
        bad[field] = value;
        bad
    };
    for (bad, status, code, words) in [
        (with("users", json!(["bbo"])), 422, "unknown-user", "bbo"),
        (
            with("users", json!(["b b"])),
            422,
            "invalid-request",
            "bindings[1].users[0]",
        ),
        (with("users", json!([])), 422, "invalid-request", "groups"),
        (
            with("groups", json!(["nobody"])),
            422,
            "unknown-group",
            "bindings[1].groups",
        ),
        (
            with("access", json!("consume")),
            422,
            "invalid-request",
            "bindings[1].access",
        ),
        (
            with("ttl", json!("1h")),
            422,
            "invalid-request",
            "each apply",
        ),
        (with("user", json!("bob")), 422, "invalid-request", "user"),
        (
            with("targets", json!([])),
            422,
            "invalid-request",
            "targets",
        ),
        (
            with("targets", json!(["model~prod~*"])),
            422,
            "invalid-request",
            "pattern",
        ),
        (
            with("targets", json!(["model~prod~alice~none"])),
            404,
            "target-not-found",
            "alice/none",
        ),
        (
            with("targets", json!(["model~prdo~alice~*"])),
            422,
            "unknown-controller",
            "prdo",
        ),
        (
            with("targets", json!(["model~prod~alice~db"])),
            409,
            "exclusive-conflict",
            "alice/db",
        ),
    ] {
        for query in ["", "?dry_run=true"] {
            let answer = app
                .portal
                .put(&format!("{SET}{query}"), json!({"bindings": [good, bad]}))
                .await;
            assert!(
                answer.problem(status, code).contains(words),
                "{}",
                answer.text
            );
        }
    }
    let empty = app.portal.put(SET, json!({"bindings": []})).await;
    assert!(empty.problem(422, "invalid-request").contains("DELETE"));
    for set in ["default", "Policy", "user"] {
        let answer = app
            .portal
            .put(&format!("/v1/sets/{set}"), json!({"bindings": [good]}))
            .await;
        answer.problem(422, "invalid-request");
    }
    let misplaced = app
        .portal
        .put(SET, json!({"set": "db", "bindings": [good]}))
        .await;
    misplaced.problem(422, "invalid-request");
    app.portal.get(SET).await.problem(404, "set-not-found");
    assert_eq!(app.juju.counts().writes, writes);
}

#[tokio::test]
async fn applying_again_writes_nothing_but_repairs_drift() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "bob carol").await;
    app.scan().await;
    let (writes, trail) = (app.juju.counts().writes, app.actions("user=bob").await);
    let shown = app.portal.get(SET).await.ok();
    assert_eq!(
        app.portal.put(SET, shown.clone()).await.ok()["changes"],
        json!([])
    );
    app.scan().await;
    assert_eq!(
        (app.juju.counts().writes, app.actions("user=bob").await),
        (writes, trail)
    );

    app.juju.set_level(&web(), "bob", None);
    app.scan().await;
    app.admin
        .put(&format!("{TEAM}/members/dave"), json!({}))
        .await
        .ok();
    assert_eq!(
        (
            levels(&app, &web(), "bob dave"),
            standing(&app.portal).await
        ),
        ("- write".into(), "drifted".into())
    );
    app.portal.put(SET, shown).await.ok();
    assert_eq!(
        (app.level(&web(), "bob"), standing(&app.portal).await),
        ("write".into(), "in_sync".into())
    );
}

#[tokio::test]
async fn a_dry_run_shows_everything_and_changes_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "bob nobody").await;
    let (writes, trail, before) = (
        app.juju.counts().writes,
        app.actions("").await,
        app.portal.get(SET).await,
    );
    let next = document(&[("read", "model~prod~alice~w*", "+team carol")]);
    let answer = app
        .portal
        .put(&format!("{SET}?dry_run=true"), next.clone())
        .await;
    let tag = answer.header("etag").to_owned();
    let plan = answer.ok();
    assert_eq!(
        plan["plan"]["patterns"],
        json!([{"pattern": "model~prod~alice~w*", "targets": [ON_WEB]}])
    );
    assert_eq!(
        column(&plan["plan"]["claims"], "id").replace("model~prod~alice~", ""),
        "db~bob web~bob web~carol"
    );
    assert_eq!(
        (
            column(&plan["changes"], "after"),
            column(&plan["skipped"], "code")
        ),
        ("- read read".into(), "unknown-user".into())
    );
    let leaver = app
        .admin
        .delete(&format!("{TEAM}/members/bob?dry_run=true"))
        .await
        .ok();
    assert_eq!(column(&leaver["changes"], "before"), "write write");
    app.admin.delete(&format!("{TEAM}?dry_run=true")).await.ok();
    app.admin
        .put("/v1/groups/other?dry_run=true", members("bob"))
        .await
        .ok();
    app.portal.delete(&format!("{SET}?dry_run=true")).await.ok();
    let transfer = format!("{SET}/transfer?manager=local:portal&dry_run=true");
    app.admin.post(&transfer, json!({"to": "sre"})).await.ok();
    app.after(60).await;
    assert_eq!(
        (app.juju.counts().writes, app.actions("").await),
        (writes, trail)
    );
    assert_eq!(app.portal.get(SET).await.text, before.text);
    assert_eq!(
        column(&app.admin.all("/v1/groups?limit=1").await, "name"),
        "team"
    );

    let planner = app.portal.with("if-match", &tag);
    planner.put(SET, next.clone()).await.ok();
    planner
        .put(SET, next)
        .await
        .problem(412, "precondition-failed");
    planner
        .delete(SET)
        .await
        .problem(412, "precondition-failed");
    assert_eq!(levels(&app, &web(), "bob carol"), "read read");
}

#[tokio::test]
async fn other_routes_cannot_write_to_a_declared_set() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin
        .put(SET, document(&[("read", ON_WEB, "bob")]))
        .await
        .ok();
    for route in Route::RELEASING {
        let claim = route
            .claim_as(&app.admin, &[&Target::web()], "carol", "read", "?set=web")
            .await;
        claim.problem(409, "set-declared");
        route
            .end_with(&app, &[&Target::web()], "bob", "?set=web")
            .await[0]
            .problem(409, "set-declared");
    }
    app.admin
        .act(&format!("{WEB}/import?set=web"))
        .await
        .problem(409, "set-declared");
    app.script
        .put(
            &format!("{}?set=web", Target::web().grant("carol")),
            access("read"),
        )
        .await
        .created();
    assert_eq!(levels(&app, &web(), "bob carol"), "read read");
}

#[tokio::test]
async fn an_undeclared_set_is_listed_shown_declared_and_deleted() {
    let app = TestApp::start(Dialect::Juju36).await;
    let grant = json!({"grant": [{"kind": "model", "targets": ["web", "db"], "users": ["bob", "carol"], "access": "read"}]});
    app.portal
        .post("/v1/changes?set=web", grant.clone())
        .await
        .ok();
    app.script.post("/v1/changes", grant).await.ok();
    let listed = app.admin.all("/v1/sets?limit=1").await;
    assert_eq!(
        listed[0],
        json!({"manager": "local:portal", "set": "web", "declared": false, "claims": 4})
    );
    assert_eq!(
        column(&app.admin.all("/v1/sets?manager=local:script").await, "set"),
        "default"
    );
    let shown = app
        .script
        .get(&format!("{SET}?manager=local:portal"))
        .await
        .ok();
    assert_eq!(
        (&shown["bindings"][0]["users"], &shown["bindings"][1]),
        (&json!(["bob", "carol"]), &Value::Null)
    );

    let trail = app.actions("user=bob").await;
    assert_eq!(app.portal.put(SET, shown).await.ok()["declared"], true);
    assert_eq!(app.actions("user=bob").await, trail);
    app.script.delete("/v1/sets/default").await.ok();
    assert_eq!(app.history(&web(), "bob"), "read");
    app.portal.delete(SET).await.ok();
    assert_eq!(
        (
            app.history(&web(), "bob"),
            app.admin.all("/v1/sets?limit=5").await
        ),
        ("read -".into(), json!([]))
    );
}

#[tokio::test]
async fn deleting_a_set_ends_its_exclusive_policies() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin
        .put(&format!("{WEB_POLICY}?set=web"), exclusive("read", "bob"))
        .await
        .ok();
    app.admin
        .put(SET, document(&[("read", ON_WEB, "bob")]))
        .await
        .problem(409, "exclusive-conflict");
    app.anonymous
        .named("ops", "writer")
        .delete(SET)
        .await
        .problem(403, "forbidden");
    app.admin.delete(SET).await.ok();
    app.portal
        .put(&Target::web().grant("carol"), access("read"))
        .await
        .created();
    assert_eq!(levels(&app, &web(), "bob carol"), "- read");
}

#[tokio::test]
async fn a_mass_removal_takes_consent_for_that_request() {
    let app = TestApp::start(Dialect::Juju36).await;
    let users = add_users(&app, 22);
    let first = |count: usize| users[..count].join(" ");
    let put = async |query: &str, count| {
        app.portal
            .put(
                &format!("{SET}{query}"),
                document(&[("read", ON_WEB, &first(count))]),
            )
            .await
    };
    put("", 22).await.ok();
    assert!(
        put("", 10)
            .await
            .problem(409, "mass-removal")
            .contains("12 of the 22")
    );
    assert_eq!(app.level(&web(), "user21"), "read");
    put("", 11).await.ok();
    put("", 1).await.ok();
    put("", 22).await.ok();
    put("?allow_mass_removal=true", 1).await.ok();
    assert_eq!(levels(&app, &web(), "user0 user1"), "read -");

    declare_team(&app, &first(22)).await;
    app.admin
        .put(TEAM, members(""))
        .await
        .problem(409, "mass-removal");
    assert_eq!(app.level(&web(), "user21"), "write");
    app.admin
        .put(&format!("{TEAM}?allow_mass_removal=true"), members(""))
        .await
        .ok();
    assert_eq!(app.level(&web(), "user21"), "-");
}

#[tokio::test]
async fn growth_past_the_limit_is_skipped_and_removals_go_on() {
    let app = TestApp::with(Dialect::Juju36, "limits.grants_per_set = 4").await;
    app.portal
        .put(SET, document(&[("read", ALICES, "bob carol dave")]))
        .await
        .problem(413, "too-large");
    declare_team(&app, "bob carol").await;
    let joined = app
        .admin
        .put(&format!("{TEAM}/members/dave"), json!({}))
        .await
        .ok();
    assert_eq!(column(&joined["warnings"], "code"), "too-large too-large");
    assert_eq!(levels(&app, &web(), "bob carol dave"), "write write -");
    app.portal
        .put(SET, document(&[("read", ALICES, "+team")]))
        .await
        .ok();
    app.admin.delete(&format!("{TEAM}/members/bob")).await.ok();
    assert_eq!(
        (
            levels(&app, &db(), "bob carol dave"),
            standing(&app.portal).await
        ),
        ("- read read".into(), "in_sync".into())
    );
}

#[tokio::test]
async fn import_and_consent_cover_only_their_put() {
    let app = TestApp::start(Dialect::Juju36).await;
    for user in ["bob", "carol"] {
        app.juju.set_level(&web(), user, Some("admin"));
    }
    app.admin.put(TEAM, members("bob")).await.ok();
    app.admin
        .put(
            &format!("{SET}?import=true"),
            document(&[("read", ON_WEB, "+team")]),
        )
        .await
        .ok();
    app.admin.put(TEAM, members("bob carol")).await.ok();
    app.scan().await;
    assert_eq!(levels(&app, &web(), "bob carol"), "read admin");

    let on_offer = |users| document(&[("consume", &Target::postgresql().id, users)]);
    app.admin.put(SET, on_offer("dave +team")).await.ok();
    for user in ["bob", "dave"] {
        app.juju.connect_relation("alice/db.postgresql", user);
    }
    app.admin
        .put(SET, on_offer("+team"))
        .await
        .problem(409, "relations-in-use");
    app.admin.delete(SET).await.problem(409, "relations-in-use");
    assert_eq!(levels(&app, &offer(), "bob dave"), "consume consume");
    let left = app.admin.delete(&format!("{TEAM}/members/bob")).await.ok();
    assert!(mentions(&left["warnings"], &["relations-in-use", "bob"]));
    app.admin
        .put(&format!("{SET}?allow_suspend=true"), on_offer("+team"))
        .await
        .ok();
    assert_eq!(levels(&app, &offer(), "bob carol dave"), "- consume -");
}

#[tokio::test]
async fn a_transfer_moves_nothing_and_freezes_the_set() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "bob carol").await;
    app.script
        .put(&format!("{BOB_ON_WEB}?set=web"), access("read"))
        .await
        .created();
    let transfer = async |to: &str| {
        app.admin
            .post(
                &format!("{SET}/transfer?manager=local:portal"),
                json!({"to": to}),
            )
            .await
    };
    transfer("local:script").await.problem(409, "set-exists");
    app.juju.set_down(true);
    let moved = transfer("local:sre").await.ok();
    assert_eq!(
        (&moved["manager"], &moved["frozen"], &moved["claims"]),
        (&json!("local:sre"), &json!(true), &json!(4))
    );
    transfer("local:sre").await.problem(404, "set-not-found");
    app.juju.set_down(false);
    assert_eq!(app.history(&web(), "bob"), "write");

    let sre = app.anonymous.named("sre", "writer");
    app.admin.put(TEAM, members("carol dave")).await.ok();
    app.juju.add_model("alice", "new");
    app.scan().await;
    assert_eq!(
        (
            levels(&app, &web(), "bob carol dave"),
            app.level(&Place::model("alice/new"), "carol")
        ),
        ("read write -".into(), "-".into())
    );
    assert!(standing(&sre).await.starts_with("drifted frozen"));
    sre.put(SET, sre.get(SET).await.ok()).await.ok();
    assert_eq!(
        levels(&app, &Place::model("alice/new"), "carol dave"),
        "write write"
    );
}

#[tokio::test]
async fn a_transfer_keeps_exclusivity_whole() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin
        .put(WEB_POLICY, exclusive("read", "bob"))
        .await
        .ok();
    app.admin
        .put(&Target::web().grant("carol"), access("read"))
        .await
        .created();
    for set in ["policy", "default"] {
        let answer = app
            .admin
            .post(&format!("/v1/sets/{set}/transfer"), json!({"to": "sre"}))
            .await;
        answer.problem(409, "exclusive-conflict");
    }
    app.admin.delete("/v1/sets/default").await.ok();
    app.admin
        .post("/v1/sets/policy/transfer", json!({"to": "sre"}))
        .await
        .ok();
    assert_eq!(
        app.admin
            .get(&format!("{WEB_POLICY}?manager=sre"))
            .await
            .ok()["exclusive"],
        true
    );
    app.admin
        .delete(&format!("{WEB_POLICY}?manager=sre"))
        .await
        .ok();
    assert_eq!(app.history(&web(), "bob"), "read -");
}

#[tokio::test]
async fn a_large_target_is_sent_in_slices() {
    let app = TestApp::start(Dialect::Juju36).await;
    let users = Vec::from_iter((0..2100).map(|number| format!("user{number}@example.com")));
    app.portal
        .put(
            SET,
            document(&[(
                "read",
                &format!("{ON_WEB} model~prod~alice~db"),
                &users.join(" "),
            )]),
        )
        .await;
    eventually("the set is in sync", async || {
        standing(&app.portal).await == "in_sync"
    })
    .await;
    assert_eq!(
        [web(), db()].map(|place| app.juju.levels(&place).len()),
        [2101; 2]
    );
    app.portal.delete(SET).await;
    eventually("the set is gone", async || {
        app.portal.get(SET).await.status == 404
    })
    .await;
    assert_eq!(
        [web(), db()].map(|place| app.juju.levels(&place).len()),
        [1; 2]
    );
}
