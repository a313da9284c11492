//! The managers whose claims an exclusive policy lets stand.

use super::*;

/// An exclusive policy that gives dave read.
fn allowing(managers: &[&str]) -> Value {
    merged(
        exclusive("read", "dave"),
        &json!({"allow_managers": managers}),
    )
}

#[tokio::test]
async fn an_allowed_managers_claims_stand_and_nothing_else_does() {
    let app = TestApp::start(Dialect::Juju36).await;
    let (carol, held) = (Target::web().grant("carol"), || {
        levels(&app, &web(), "bob carol dave")
    });
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    Target::web().set_by_hand(&app, "carol", "admin");
    app.admin
        .put(WEB_POLICY, allowing(&["local:portal"]))
        .await
        .ok();
    assert_eq!(held(), "write - read");

    app.script
        .put(&carol, access("admin"))
        .await
        .problem(409, "exclusive-conflict");
    app.portal.put(&carol, access("read")).await.created();
    Target::web().set_by_hand(&app, "bob", "admin");
    app.admin.act(&format!("{WEB}/reconcile")).await.ok();
    assert_eq!(held(), "write read read");
    app.portal.delete(BOB_ON_WEB).await.ok();
    assert_eq!(held(), "- read read");
}

#[tokio::test]
async fn the_list_stays_when_left_out_and_goes_with_the_exclusivity() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    app.admin
        .put(WEB_POLICY, allowing(&["local:portal"]))
        .await
        .ok();
    app.restart().await;
    for body in [
        policy(&[("write", "dave")]),
        exclusive("read", "dave"),
        app.admin.get(WEB_POLICY).await.ok(),
    ] {
        assert_eq!(
            app.admin.put(WEB_POLICY, body).await.ok()["allow_managers"],
            json!(["local:portal"])
        );
    }
    app.portal
        .put(SET, document(json!({"users": ["bob"]})))
        .await
        .ok();
    assert_eq!(app.level(&web(), "bob"), "write");

    app.admin.delete(WEB_POLICY).await.ok();
    let open = merged(allowing(&["local:portal"]), &json!({"exclusive": false}));
    app.admin
        .put(WEB_POLICY, open)
        .await
        .problem(422, "invalid-request");
    app.admin
        .put(WEB_POLICY, exclusive("read", "dave"))
        .await
        .problem(409, "exclusive-conflict");
    assert_eq!(levels(&app, &web(), "bob dave"), "write -");
}

#[tokio::test]
async fn dropping_a_manager_that_has_claims_needs_take_over() {
    let app = TestApp::start(Dialect::Juju36).await;
    let (carol, held) = (Target::web().grant("carol"), || {
        levels(&app, &web(), "bob carol dave")
    });
    app.admin
        .put(
            WEB_POLICY,
            allowing(&["local:portal", "local:script", "idle"]),
        )
        .await
        .ok();
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.script.put(&carol, access("write")).await.created();
    app.admin
        .put(WEB_POLICY, allowing(&["local:portal", "local:script"]))
        .await
        .ok();

    let fewer = allowing(&["local:script"]);
    let detail = app
        .admin
        .put(WEB_POLICY, fewer.clone())
        .await
        .problem(409, "exclusive-conflict");
    assert!(detail.contains("local:portal"), "{detail}");
    assert_eq!(held(), "write write read");
    app.admin
        .put(&format!("{WEB_POLICY}?take_over=true"), fewer)
        .await
        .ok();
    app.portal
        .put(BOB_ON_WEB, access("write"))
        .await
        .problem(409, "exclusive-conflict");
    assert_eq!(held(), "- write read");
}
