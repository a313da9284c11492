//! Cloud and controller grants.

use crate::support::*;

on_both_dialects!(
    cloud_and_controller_grants_take_the_same_routes,
    external_users_are_released_though_juju_cannot_list_them,
    powerful_targets_take_the_admin_role,
);

async fn cloud_and_controller_grants_take_the_same_routes(app: TestApp) {
    let body = json!({"kind": "cloud", "target": "prod:aws", "user": "bob", "access": "admin"});
    app.admin.post("/v1/grants", body).await.created();
    app.admin
        .put("/v1/grants/cloud~prod~aws~bob", access("add-model"))
        .await
        .ok();
    app.admin.delete("/v1/grants/cloud~prod~aws~bob").await.ok();
    assert_eq!(
        app.history(&Place::cloud("aws"), "bob"),
        "admin add-model -"
    );

    app.admin
        .put(
            "/v1/targets/controller~prod/policy",
            policy(&[("superuser", "bob")]),
        )
        .await
        .ok();
    app.admin
        .delete("/v1/targets/controller~prod/policy")
        .await
        .ok();
    assert_eq!(app.history(&Place::Controller, "bob"), "superuser login");
    let controller = app.admin.get("/v1/targets/controller~prod").await.ok();
    assert!(column(&controller["grants"], "user").starts_with("admin alice bob"));
    assert_eq!(column(&controller["incomplete"], "code"), "unlistable");
}

async fn external_users_are_released_though_juju_cannot_list_them(app: TestApp) {
    for (place, target, low, high) in [
        (Place::cloud("aws"), "cloud~prod~aws", "add-model", "admin"),
        (Place::Controller, "controller~prod", "login", "superuser"),
    ] {
        app.juju.set_level(&place, "everyone@external", Some(low));
        app.juju.add_user("eve@external");
        app.juju.set_level(&place, "fay@external", Some(low));
        for (user, left) in [("eve@external", "-"), ("fay@external", low)] {
            let path = format!("/v1/grants/{target}~{user}");
            app.admin.put(&path, access(high)).await.created();
            assert_eq!(app.level(&place, user), high);
            app.scan().await;
            app.admin.delete(&path).await.ok();
            assert_eq!(app.level(&place, user), left, "{path}");
        }
    }
}

async fn powerful_targets_take_the_admin_role(app: TestApp) {
    for (target, level) in [
        ("cloud~prod~aws", "add-model"),
        ("controller~prod", "superuser"),
        ("model~prod~admin~controller", "read"),
    ] {
        app.portal
            .put(&format!("/v1/grants/{target}~bob"), access(level))
            .await
            .problem(403, "forbidden");
        let bulk = json!({"grant": [{"targets": [target], "users": ["bob"], "access": level}]});
        app.portal
            .post("/v1/changes", bulk)
            .await
            .problem(403, "forbidden");
    }
    assert_eq!(app.juju.counts().writes, 0);
}
