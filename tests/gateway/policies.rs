//! Lists: a target's policy, a user's grants, and many by many.

use futures_util::future::join_all;

use crate::support::*;

on_both_dialects!(
    two_managers_lists_coexist_in_either_order_of_deletion,
    a_replacing_put_leaves_other_routes_and_hand_changes_alone,
    one_unknown_user_among_500_changes_nothing,
    raises_go_before_lowerings,
    a_deleted_user_who_is_still_listed_blocks_nothing,
    of_three_callers_with_one_etag_exactly_one_wins,
    order_and_repeats_do_not_matter,
    a_users_grants_are_replaced_across_targets,
    changes_are_many_by_many_and_all_or_nothing,
    stale_entries_in_a_replacing_put_only_warn,
    import_claims_the_outside_access_and_moves_nothing,
    a_dry_run_of_a_list_shows_the_very_plan,
);

const BOBS_GRANTS: &str = "/v1/users/bob/grants";

fn bob_on(models: &[&str], level: &str) -> Value {
    json!({"bindings": [{"kind": "model", "targets": models, "access": level}]})
}

async fn two_managers_lists_coexist_in_either_order_of_deletion(app: TestApp) {
    let levels = || {
        ["bob", "carol", "dave"]
            .map(|user| app.level(&offer(), user))
            .join(" ")
    };
    for (first, second, between) in [
        (&app.portal, &app.script, "- read read"),
        (&app.script, &app.portal, "consume consume -"),
    ] {
        app.portal
            .put(OFFER_POLICY, policy(&[("consume", "bob carol")]))
            .await
            .ok();
        app.script
            .put(OFFER_POLICY, policy(&[("read", "carol dave")]))
            .await
            .ok();
        assert_eq!(levels(), "consume consume read");
        first.delete(OFFER_POLICY).await.ok();
        assert_eq!(levels(), between);
        second.delete(OFFER_POLICY).await.ok();
        assert_eq!(levels(), "- - -");
    }
    app.portal
        .get(OFFER_POLICY)
        .await
        .problem(404, "not-claimed");
    app.portal
        .delete(OFFER_POLICY)
        .await
        .problem(404, "not-claimed");
    assert_eq!(app.level(&offer(), "alice"), "admin");
}

async fn a_replacing_put_leaves_other_routes_and_hand_changes_alone(app: TestApp) {
    app.juju.add_user("erin");
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.portal
        .put(WEB_POLICY, policy(&[("write", "bob carol")]))
        .await
        .ok();
    app.juju.set_level(&web(), "dave", Some("read"));
    app.juju.set_level(&web(), "carol", None);
    app.portal
        .put(WEB_POLICY, policy(&[("write", "carol erin")]))
        .await
        .ok();
    let levels = ["bob", "carol", "dave", "erin"].map(|user| app.level(&web(), user));
    assert_eq!(levels, ["read", "write", "read", "write"]);
}

async fn one_unknown_user_among_500_changes_nothing(app: TestApp) {
    let users = Vec::from_iter((0..500).map(|n| format!("user{n}")));
    users
        .iter()
        .filter(|user| *user != "user317")
        .for_each(|user| app.juju.add_user(user));
    app.juju.set_level(&web(), "user5", Some("read"));
    app.portal
        .put(WEB_POLICY, policy(&[("admin", "bob"), ("read", "user7")]))
        .await
        .ok();
    let (held, claimed) = (app.juju.levels(&web()), app.portal.get(WEB_POLICY).await);

    let refused = app
        .portal
        .put(WEB_POLICY, policy(&[("write", &users.join(" "))]))
        .await;
    refused.problem(422, "unknown-user");
    assert_eq!(
        column(&refused.json["errors"], "id"),
        "model~prod~alice~web~user317"
    );
    app.after(60).await;
    assert_eq!(app.juju.levels(&web()), held);
    assert_eq!(
        app.portal.get(WEB_POLICY).await.header("etag"),
        claimed.header("etag")
    );
    assert_eq!(
        app.history(&web(), "bob"),
        "admin",
        "no lowering may be sent"
    );
    assert_eq!(app.history(&web(), "user5"), "write read");
    assert_eq!(app.portal.all("/v1/grants?state=pending").await, json!([]));
}

async fn raises_go_before_lowerings(app: TestApp) {
    app.portal
        .put(WEB_POLICY, policy(&[("admin", "bob"), ("read", "carol")]))
        .await
        .ok();
    app.juju.clear_calls();
    app.portal
        .put(
            WEB_POLICY,
            policy(&[("write", "bob"), ("admin", "carol dave")]),
        )
        .await
        .ok();
    let writes = app.juju.calls().into_iter().filter(|call| call.is_write());
    let writes = Vec::from_iter(writes.map(|call| column(&call.params["changes"], "action")));
    assert_eq!(writes, ["grant grant", "revoke"]);
    assert_eq!(app.history(&web(), "bob"), "admin write");
}

async fn a_deleted_user_who_is_still_listed_blocks_nothing(app: TestApp) {
    app.portal
        .put(WEB_POLICY, policy(&[("read", "bob")]))
        .await
        .ok();
    app.juju.remove_user("bob");
    for query in ["?dry_run=true", ""] {
        let put = app
            .portal
            .put(
                &format!("{WEB_POLICY}{query}"),
                policy(&[("read", "bob carol")]),
            )
            .await
            .ok();
        assert_eq!(column(&put["warnings"], "code"), "raise-refused");
        assert_eq!(column(&put["grants"], "state"), "drifted in_sync");
    }
    assert_eq!(app.level(&web(), "carol"), "read");
    app.portal
        .put(WEB_POLICY, policy(&[("write", "bob carol")]))
        .await
        .problem(422, "unknown-user");
    assert_eq!(
        app.portal
            .put(WEB_POLICY, policy(&[("read", "carol")]))
            .await
            .ok()["state"],
        "in_sync"
    );
}

async fn of_three_callers_with_one_etag_exactly_one_wins(app: TestApp) {
    let first = app
        .portal
        .put(WEB_POLICY, policy(&[("read", "alice")]))
        .await;
    let racer = app.portal.with("if-match", first.header("etag"));
    let users = ["bob", "carol", "dave"];
    let answers =
        join_all(users.map(|user| racer.put(WEB_POLICY, policy(&[("read", user)])))).await;
    assert_eq!(
        answers.iter().filter(|answer| answer.status == 200).count(),
        1
    );
    for (user, answer) in users.into_iter().zip(answers) {
        if answer.status != 200 {
            answer.problem(412, "precondition-failed");
        }
        assert_eq!(
            app.history(&web(), user),
            if answer.status == 200 { "read" } else { "" }
        );
    }
}

async fn order_and_repeats_do_not_matter(app: TestApp) {
    let one = app
        .portal
        .put(
            WEB_POLICY,
            policy(&[("write", "dave"), ("read", "carol bob")]),
        )
        .await;
    let same = policy(&[
        ("read", "bob"),
        ("write", "dave dave@local"),
        ("read", "carol"),
    ]);
    let other = app.portal.put(WEB_POLICY, same).await;
    assert_eq!(one.header("etag"), other.header("etag"));
    assert_eq!(other.json["bindings"][0]["users"], json!(["bob", "carol"]));
    let read = app.portal.get(WEB_POLICY).await.ok();
    assert_eq!(
        app.portal.put(WEB_POLICY, read).await.header("etag"),
        one.header("etag")
    );
    for wrong in [
        policy(&[("read", "bob"), ("write", "bob")]),
        policy(&[("consume", "bob")]),
        policy(&[]),
    ] {
        app.portal
            .put(WEB_POLICY, wrong)
            .await
            .problem(422, "invalid-request");
    }
    assert_eq!(app.juju.counts().writes, 1);
}

async fn a_users_grants_are_replaced_across_targets(app: TestApp) {
    let db = Place::model("alice/db");
    let mut body = bob_on(&["alice/web", "alice/db"], "write");
    let on_offer = json!({"targets": ["offer~prod~alice~db~postgresql"], "access": "consume"});
    body["bindings"].as_array_mut().unwrap().push(on_offer);
    let made = app.portal.put(BOBS_GRANTS, body).await;
    let read = app.portal.get(BOBS_GRANTS).await;
    assert_eq!(made.header("etag"), read.header("etag"));
    let same = app.portal.with("if-match", read.header("etag"));
    assert_eq!(
        same.put(BOBS_GRANTS, read.ok()).await.ok()["changes"],
        json!([])
    );

    same.put(BOBS_GRANTS, bob_on(&["alice/db"], "read"))
        .await
        .ok();
    same.put(BOBS_GRANTS, json!({"bindings": []}))
        .await
        .problem(412, "precondition-failed");
    assert_eq!(
        [web(), db.clone(), offer()].map(|place| app.level(&place, "bob")),
        ["-", "read", "-"]
    );
    app.portal
        .put(BOBS_GRANTS, json!({"bindings": []}))
        .await
        .ok();
    assert_eq!(app.history(&db, "bob"), "write read -");
}

#[tokio::test]
async fn one_user_on_200_models_takes_few_calls() {
    let app = TestApp::with(Dialect::Juju4, "juju.calls_in_flight = 1").await;
    let models = Vec::from_iter((0..200).map(|n| format!("alice/m{n}")));
    models
        .iter()
        .for_each(|model| drop(app.juju.add_model("alice", &model[6..])));
    app.juju
        .set_latency(std::time::Duration::from_millis(5), Default::default());
    app.portal
        .put(
            BOBS_GRANTS,
            bob_on(&Vec::from_iter(models.iter().map(String::as_str)), "read"),
        )
        .await
        .ok();
    assert!(
        models
            .iter()
            .all(|model| app.level(&Place::model(model), "bob") == "read")
    );
    let counts = app.juju.counts();
    assert_eq!((counts.calls, counts.most_in_flight), (7, 1));
}

async fn changes_are_many_by_many_and_all_or_nothing(app: TestApp) {
    let entry = |targets: &[&str], users: &[&str]| json!({"kind": "model", "targets": targets, "users": users});
    let granting = |mut entry: Value| {
        entry["access"] = "write".into();
        entry
    };
    let both = ["alice/web", "alice/db"];
    let made = app
        .portal
        .post(
            "/v1/changes",
            json!({"grant": [granting(entry(&both, &["bob", "carol"]))]}),
        )
        .await
        .ok();
    assert_eq!(
        column(&made["grants"], "live_access"),
        "write write write write"
    );

    for (wrong, status, code) in [
        (
            entry(&["alice/web", "alice/none"], &["dave"]),
            404,
            "target-not-found",
        ),
        (entry(&both, &["dave", "nobody"]), 422, "unknown-user"),
        (entry(&both, &["bob"]), 422, "invalid-request"),
    ] {
        let body = json!({"grant": [granting(wrong)], "release": [entry(&both, &["bob"])]});
        app.portal
            .post("/v1/changes", body)
            .await
            .problem(status, code);
        assert_eq!(
            (app.history(&web(), "bob"), app.level(&web(), "dave")),
            ("write".into(), "-".into())
        );
    }
    let release = json!({"release": [entry(&["alice/web", "alice/none"], &["bob"]), entry(&["db"], &["dave"])]});
    let released = app.portal.post("/v1/changes", release).await.ok();
    assert_eq!(
        column(&released["warnings"], "code"),
        "not-claimed not-claimed"
    );
    assert_eq!(
        (app.level(&web(), "bob"), app.level(&web(), "carol")),
        ("-".into(), "write".into())
    );
}

async fn stale_entries_in_a_replacing_put_only_warn(app: TestApp) {
    let mut body = policy(&[("read", "bob"), ("write", "carol")]);
    body["bindings"][1]["expires_at"] = "2001-01-01T00:00:00Z".into();
    assert_eq!(
        column(
            &app.portal.put(WEB_POLICY, body).await.ok()["warnings"],
            "code"
        ),
        "binding-expired"
    );
    assert_eq!(app.history(&web(), "carol"), "");

    app.portal
        .put(BOBS_GRANTS, bob_on(&["alice/db"], "write"))
        .await
        .ok();
    app.juju.destroy(&Place::model("alice/db"));
    let put = app
        .portal
        .put(BOBS_GRANTS, bob_on(&["alice/db", "alice/web"], "write"))
        .await
        .ok();
    assert_eq!(column(&put["warnings"], "code"), "target-gone");
    assert_eq!(column(&put["grants"], "state"), "target_gone in_sync");
    assert_eq!(app.level(&web(), "bob"), "write");
    app.portal
        .put(BOBS_GRANTS, bob_on(&["alice/db"], "admin"))
        .await
        .problem(404, "target-not-found");
}

async fn import_claims_the_outside_access_and_moves_nothing(app: TestApp) {
    let import = format!("{WEB}/import");
    assert_eq!(
        column(&app.admin.act(&import).await.ok()["warnings"], "code"),
        "nothing-found"
    );
    for (user, level) in [
        ("bob", "write"),
        ("carol", "read"),
        ("dave", "read"),
        ("admin", "admin"),
    ] {
        app.juju.set_level(&web(), user, Some(level));
    }
    let timed = json!({"bindings": [{"access": "read", "users": ["dave"], "ttl": "1h"}]});
    app.admin.put(WEB_POLICY, timed).await.ok();
    let imported = app.admin.act(&import).await.ok();
    assert_eq!(column(&imported["grants"], "user"), "bob carol dave");
    assert_eq!(column(&imported["warnings"], "code"), "timed-claim");
    assert_eq!(app.juju.counts().writes, 0);

    app.admin.delete(WEB_POLICY).await.ok();
    let levels = ["bob", "carol", "dave", "admin", "alice"].map(|user| app.level(&web(), user));
    assert_eq!(levels, ["-", "-", "read", "admin", "admin"]);
}

async fn a_dry_run_of_a_list_shows_the_very_plan(app: TestApp) {
    app.juju.set_level(&web(), "dave", Some("write"));
    let mut exclusive = policy(&[("read", "bob")]);
    exclusive["exclusive"] = true.into();
    let changes = json!({"grant": [{"targets": ["model~prod~alice~db"], "users": ["bob"], "access": "admin"}]});
    for (method, path, body) in [
        ("POST", format!("{WEB}/import"), Value::Null),
        ("PUT", WEB_POLICY.to_owned(), exclusive),
        (
            "PUT",
            BOBS_GRANTS.to_owned(),
            bob_on(&["alice/web"], "write"),
        ),
        ("POST", "/v1/changes".to_owned(), changes),
        ("POST", format!("{WEB}/reconcile"), Value::Null),
        ("DELETE", WEB_POLICY.to_owned(), Value::Null),
        ("POST", format!("{BOB_ON_WEB}/revoke"), Value::Null),
        ("POST", "/v1/users/bob/offboard".to_owned(), Value::Null),
        ("DELETE", "/v1/users/bob/offboard".to_owned(), Value::Null),
    ] {
        let before = (app.juju.counts().writes, app.actions("").await);
        let planned = app
            .admin
            .send(method, &format!("{path}?dry_run=true"), body.to_string())
            .await
            .ok();
        assert_eq!(
            (app.juju.counts().writes, app.actions("").await),
            before,
            "{path}"
        );
        let done = app.admin.send(method, &path, body.to_string()).await.ok();
        assert_eq!(
            (&planned["changes"], &planned["warnings"]),
            (&done["changes"], &done["warnings"]),
            "{path}"
        );
    }
    assert_eq!(app.history(&web(), "bob"), "read write -");
}
