//! What joining and leaving a group does.

use super::*;

on_both_dialects!(
    leaving_one_group_leaves_what_others_give,
    the_next_level_takes_over_with_no_dip,
    a_namesake_of_a_member_inherits_nothing,
    revoked_stays_revoked,
    one_member_whom_juju_refuses_blocks_nobody,
);

async fn leaving_one_group_leaves_what_others_give(app: TestApp) {
    app.admin.put(TEAM, members("bob carol dave")).await.ok();
    app.admin.put("/v1/groups/leads", members("bob")).await.ok();
    let bindings = [
        ("admin", ON_WEB, "+team"),
        ("write", ON_WEB, "+leads"),
        ("read", ON_WEB, "carol"),
    ];
    app.portal.put(SET, document(&bindings)).await.ok();
    app.script
        .put(&Target::web().grant("dave"), access("write"))
        .await
        .created();
    let left = app.admin.delete(TEAM).await.ok();
    assert_eq!(column(&left["changes"], "after"), "write read write");
    assert_eq!(
        ["bob", "carol", "dave"].map(|user| app.history(&web(), user)),
        ["admin write", "admin read", "admin write"]
    );
    assert_eq!(
        app.portal.get(BOB_ON_WEB).await.ok()["claims"][0]["via"],
        json!({"group": "leads", "pattern": null})
    );
}

async fn the_next_level_takes_over_with_no_dip(app: TestApp) {
    app.admin
        .put(TEAM, json!({"members": [{"user": "bob", "ttl": "2h"}]}))
        .await
        .ok();
    let mut bindings = document(&[
        ("admin", ON_WEB, "+team"),
        ("write", ON_WEB, "+team"),
        ("read", ON_WEB, "bob"),
    ]);
    bindings["bindings"][0]["expires_at"] =
        json!(app.clock.now() + std::time::Duration::from_secs(3600));
    app.portal.put(SET, bindings).await.ok();
    app.after(3601).await;
    assert_eq!(app.history(&web(), "bob"), "admin write");
    app.after(3601).await;
    app.scan().await;
    assert_eq!(app.history(&web(), "bob"), "admin write read");
    assert_eq!(
        (
            app.admin.get(TEAM).await.ok()["members"].clone(),
            standing(&app.portal).await
        ),
        (json!([]), "in_sync".into())
    );
}

async fn a_namesake_of_a_member_inherits_nothing(app: TestApp) {
    app.admin.put(TEAM, members("bob")).await.ok();
    let bindings = document(&[("write", ALICES, "+team carol")]);
    app.portal.put(SET, bindings.clone()).await.ok();
    for user in ["bob", "carol"] {
        app.juju.remove_user(user);
        app.juju.add_user(user);
    }
    app.juju.add_model("alice", "new");
    app.portal.put(SET, bindings.clone()).await.ok();
    app.admin.put(TEAM, members("bob dave")).await.ok();
    app.scan().await;
    for place in [web(), Place::model("alice/new")] {
        assert_eq!(levels(&app, &place, "bob carol dave"), "- - write");
    }
    assert!(standing(&app.portal).await.starts_with("drifted namesake"));

    app.admin.put(TEAM, members("")).await.ok();
    app.portal
        .put(SET, document(&[("write", ALICES, "+team")]))
        .await
        .ok();
    app.admin.put(TEAM, members("bob")).await.ok();
    app.portal.put(SET, bindings).await.ok();
    assert_eq!(levels(&app, &web(), "bob carol"), "write write");
}

async fn revoked_stays_revoked(app: TestApp) {
    declare_team(&app, "bob carol").await;
    let bindings = app.portal.get(SET).await.ok();
    for user in ["bob", "carol"] {
        app.admin
            .act(&(Target::web().grant(user) + "/revoke"))
            .await
            .ok();
    }
    assert_eq!(standing(&app.portal).await, "drifted revoked revoked");
    app.portal.put(SET, bindings.clone()).await.ok();
    app.admin.put(TEAM, members("bob carol dave")).await.ok();
    app.admin.act(&format!("{WEB}/reconcile")).await.ok();
    app.scan().await;
    assert_eq!(
        (
            levels(&app, &web(), "bob carol dave"),
            app.level(&db(), "bob")
        ),
        ("- - write".into(), "write".into())
    );

    app.admin.put(TEAM, members("bob")).await.ok();
    app.admin.put(TEAM, members("bob carol")).await.ok();
    assert_eq!(levels(&app, &web(), "bob carol"), "- write");
    app.portal
        .put(&format!("{SET}?restore=true"), bindings.clone())
        .await
        .problem(403, "forbidden");
    app.admin
        .put(
            &format!("{SET}?restore=true&manager=local:portal"),
            bindings,
        )
        .await
        .ok();
    assert_eq!(
        (app.level(&web(), "bob"), standing(&app.portal).await),
        ("write".into(), "in_sync".into())
    );
}

async fn one_member_whom_juju_refuses_blocks_nobody(app: TestApp) {
    app.juju.disable_user("carol");
    declare_team(&app, "bob carol later").await;
    assert_eq!(levels(&app, &web(), "bob carol"), "write -");
    assert_eq!(
        standing(&app.portal).await,
        "drifted juju-refused unknown-user juju-refused unknown-user"
    );
    let trail = app.actions("").await;
    app.scan().await;
    assert!(!app.actions("").await[trail.len()..].contains("claimed"));
    app.juju.enable_user("carol");
    app.juju.add_user("later");
    app.scan().await;
    assert_eq!(
        (
            levels(&app, &web(), "carol later"),
            standing(&app.portal).await
        ),
        ("write write".into(), "in_sync".into())
    );
}

#[tokio::test]
async fn offboarding_ends_memberships_and_bars_a_named_user() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob carol")).await.ok();
    let bindings = document(&[("write", ON_WEB, "+team"), ("read", ON_WEB, "carol")]);
    app.portal.put(SET, bindings.clone()).await.ok();
    for user in ["Bob", "carol"] {
        app.admin
            .act(&format!("/v1/users/{user}/offboard"))
            .await
            .ok();
    }
    assert_eq!(app.admin.get(TEAM).await.ok()["members"], json!([]));
    app.admin
        .put(&format!("{TEAM}/members/bob"), json!({}))
        .await
        .problem(409, "user-blocked");
    let listed = app.admin.put(TEAM, members("bob dave")).await.ok();
    assert_eq!(
        (
            column(&listed["members"], "user"),
            column(&listed["warnings"], "code")
        ),
        ("dave".into(), "user-blocked".into())
    );
    for user in ["bob", "carol"] {
        app.admin
            .delete(&format!("/v1/users/{user}/offboard"))
            .await
            .ok();
    }
    app.portal.put(SET, bindings).await.ok();
    assert_eq!(
        (
            levels(&app, &web(), "bob carol dave"),
            standing(&app.portal).await
        ),
        ("- - write".into(), "drifted revoked".into())
    );
    app.admin
        .put(&format!("{TEAM}/members/bob"), json!({}))
        .await
        .ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_namesake_of_a_group_inherits_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    let bindings = declare_team(&app, "bob").await;
    app.admin.delete(TEAM).await.ok();
    app.portal
        .put(SET, bindings.clone())
        .await
        .problem(422, "unknown-group");
    app.admin.put(TEAM, members("carol")).await.ok();
    app.portal.put(SET, bindings.clone()).await.ok();
    assert_eq!(
        (
            levels(&app, &web(), "bob carol"),
            standing(&app.portal).await
        ),
        ("- -".into(), "drifted unknown-group".into())
    );
    app.portal.delete(SET).await.ok();
    app.portal.put(SET, bindings).await.ok();
    assert_eq!(app.level(&web(), "carol"), "write");
}

#[tokio::test]
async fn a_joiner_or_leaver_takes_one_write_and_touches_nobody_else() {
    let app = TestApp::start(Dialect::Juju36).await;
    (0..20).for_each(|number| drop(app.juju.add_model("alice", &format!("m{number}"))));
    declare_team(&app, "bob carol").await;
    for method in ["PUT", "DELETE"] {
        app.juju.clear_calls();
        let answer = app
            .admin
            .send(method, &format!("{TEAM}/members/dave?reason=HR-1"), "")
            .await;
        let records = app
            .admin
            .all(&format!(
                "/v1/audit?request_id={}",
                answer.header("x-request-id")
            ))
            .await;
        assert_eq!(answer.ok()["changes"].as_array().unwrap().len(), 22);
        assert!(
            records
                .as_array()
                .unwrap()
                .iter()
                .all(|one| one["user"] == "dave" && one["group"] == "team"),
            "{records}"
        );
        assert_eq!(records.as_array().unwrap().len(), 45);
        let calls = app.juju.calls();
        assert_eq!(calls.iter().filter(|call| call.is_write()).count(), 1);
        assert!(
            calls
                .iter()
                .all(|call| !call.params.to_string().contains("bob"))
        );
    }
}

#[tokio::test]
async fn members_as_people_type_them() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "").await;
    let typed = json!({"members": [" Bob@local", "bob", {"user": "Carol", "ttl": "12H"}]});
    let group = app.admin.put("/v1/groups/%20Team", typed).await.ok();
    assert_eq!(
        (column(&group["members"], "user"), &group["source"]),
        ("bob Carol".into(), &json!("local"))
    );
    assert_eq!(app.admin.put(TEAM, group).await.ok()["changes"], json!([]));
    for (bad, words) in [
        (json!(["everyone@external"]), "members[0]"),
        (json!(["bob", {"user": "bob", "ttl": "1h"}]), "two expiries"),
        (json!([{"user": "bob", "tll": "1h"}]), "tll"),
        (json!([7]), "a user's name"),
        (json!(["scim:other"]), "user name"),
    ] {
        let answer = app.admin.put(TEAM, json!({"members": bad})).await;
        assert!(
            answer.problem(422, "invalid-request").contains(words),
            "{}",
            answer.text
        );
    }
    app.admin
        .put(TEAM, json!({"members": vec!["bob"; 20_001]}))
        .await
        .problem(413, "too-large");
    app.admin
        .put("/v1/groups/none/members/bob", json!({}))
        .await
        .problem(404, "group-not-found");
    let stale = app
        .admin
        .with("if-match", app.admin.get(TEAM).await.header("etag"));
    app.admin
        .delete(&format!("{TEAM}/members/CAROL"))
        .await
        .ok();
    stale
        .put(TEAM, members("dave"))
        .await
        .problem(412, "precondition-failed");
    let again = app
        .admin
        .delete(&format!("{TEAM}/members/carol"))
        .await
        .ok();
    assert_eq!(
        (
            column(&again["warnings"], "code"),
            levels(&app, &web(), "bob carol")
        ),
        ("nothing-found".into(), "write -".into())
    );
}

#[tokio::test]
async fn leaving_a_group_never_raises_anyone() {
    let app = TestApp::start(Dialect::Juju36).await;
    for group in [TEAM, "/v1/groups/leads"] {
        app.admin.put(group, members("bob carol")).await.ok();
    }
    let bindings = [
        ("admin", ON_WEB, "+leads"),
        ("write", ALICES, "+team"),
        ("write", "model~prod~alice~db", "+leads"),
    ];
    app.portal.put(SET, document(&bindings)).await.ok();
    [web(), db()]
        .iter()
        .for_each(|place| app.juju.set_level(place, "bob", None));
    app.admin.delete("/v1/groups/leads").await.ok();
    assert_eq!(
        [web(), db()].map(|place| levels(&app, &place, "bob carol")),
        ["- write"; 2]
    );
    let claims = &app.portal.get(&Target::db().grant("carol")).await.ok()["claims"];
    assert_eq!(claims[0]["via"]["group"], "team");
}
