//! Which targets a document stands for, as targets come, go and move.

use super::*;

on_both_dialects!(
    a_scan_takes_in_new_targets_of_every_kind,
    a_namesake_inherits_only_by_a_pattern
);

async fn a_scan_takes_in_new_targets_of_every_kind(app: TestApp) {
    let bindings = [
        ("write", "model~prod~alice~web-*", "bob"),
        ("consume", "offer~*~alice~*~*", "bob"),
        ("add-model", "cloud~prod~edge*", "bob"),
    ];
    app.admin.put(SET, document(&bindings)).await.ok();
    let models = ["alice/web-1", "alice/my-web-1", "carol/web-1"];
    for (owner, name) in models.map(|model| model.split_once('/').unwrap()) {
        app.juju.add_model(owner, name);
    }
    app.juju.add_offer("alice/web-1.api");
    app.juju.add_cloud("edge-1");
    app.scan().await;
    assert_eq!(
        models.map(|model| app.level(&Place::model(model), "bob")),
        ["write", "-", "-"]
    );
    let others = [
        offer(),
        Place::offer("alice/web-1.api"),
        Place::cloud("edge-1"),
        web(),
    ];
    assert_eq!(
        others.map(|place| app.level(&place, "bob")),
        ["consume", "consume", "add-model", "-"]
    );
}

async fn a_namesake_inherits_only_by_a_pattern(app: TestApp) {
    app.juju.add_cloud("edge");
    app.admin.put(TEAM, members("bob")).await.ok();
    let bindings = document(&[
        ("admin", &format!("{ON_WEB} cloud~prod~edge"), "+team"),
        ("read", ALICES, "carol"),
    ]);
    app.admin.put(SET, bindings.clone()).await.ok();
    app.juju.destroy(&web());
    app.juju.destroy(&Place::cloud("edge"));
    app.scan().await;
    app.juju.add_model("alice", "web");
    app.juju.add_cloud("edge");
    app.scan().await;
    app.admin.put(TEAM, members("bob dave")).await.ok();
    let again = app.admin.put(SET, bindings.clone()).await.ok();
    assert_eq!(
        (
            column(&again["warnings"], "code")
                .matches("namesake")
                .count(),
            &again["state"]
        ),
        (2, &json!("drifted"))
    );
    assert_eq!(
        (
            levels(&app, &web(), "bob carol dave"),
            levels(&app, &Place::cloud("edge"), "bob dave")
        ),
        ("- read -".into(), "- -".into())
    );

    app.admin
        .put(SET, document(&[("read", ALICES, "carol")]))
        .await
        .ok();
    app.admin.put(SET, bindings).await.ok();
    assert_eq!(
        (
            app.level(&web(), "bob"),
            app.level(&Place::cloud("edge"), "dave")
        ),
        ("admin".into(), "admin".into())
    );
    assert_eq!(standing(&app.admin).await, "in_sync");
}

#[tokio::test]
async fn a_migrated_model_leaves_a_pattern_and_keeps_its_name() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju36).await;
    ["bob", "carol", "dave"]
        .iter()
        .for_each(|user| edge.add_user(user));
    let bindings = document(&[
        ("write", ALICES, "bob"),
        ("write", ON_WEB, "carol"),
        ("write", "model~*~alice~web", "dave"),
    ]);
    app.portal.put(SET, bindings.clone()).await.ok();
    app.juju.migrate("alice/web", &edge);
    app.scan().await;
    app.portal.put(SET, bindings).await.ok();
    assert_eq!(
        ["bob", "carol", "dave"].map(|user| edge.level(&web(), user).unwrap_or("-".into())),
        ["-", "write", "write"]
    );
    assert_eq!(
        (edge.history(&web(), "dave"), app.level(&db(), "bob")),
        (vec![], "write".into())
    );
}

#[tokio::test]
async fn a_failed_or_partial_listing_drops_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    let bindings = document(&[
        ("write", ALICES, "bob"),
        ("consume", "offer~prod~*~*~*", "bob"),
    ]);
    app.portal.put(SET, bindings.clone()).await.ok();
    for method in ["ListModels", "ListApplicationOffers", "ModelInfo"] {
        let (message, code) = ("the database is away".to_owned(), String::new());
        let fault = Fault::Fail { message, code };
        app.juju.clear_calls();
        app.juju.set_hook(move |call| {
            if call.method == method {
                fault.clone()
            } else {
                Fault::None
            }
        });
        _ = app.gateway().scan_once().await;
        app.portal.put(SET, bindings.clone()).await;
        assert!(
            app.juju.calls().iter().any(|call| call.method == method),
            "{method}"
        );
        app.juju.clear_hook();
        retries(&app).await;
    }
    assert_eq!(
        [web(), db(), offer()].map(|place| app.history(&place, "bob")),
        ["write", "write", "consume"]
    );
    assert_eq!(standing(&app.portal).await, "in_sync");
}

#[tokio::test]
async fn a_match_that_is_held_exclusively_is_skipped_until_it_is_free() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "bob").await;
    app.admin
        .put(
            &format!("{WEB_POLICY}?take_over=true"),
            exclusive("read", "dave"),
        )
        .await
        .ok();
    app.after(1).await;
    assert_eq!(standing(&app.portal).await, "drifted exclusive-conflict");
    declare_team(&app, "bob carol").await;
    assert_eq!(
        [web(), db()].map(|place| levels(&app, &place, "bob carol")),
        ["- -", "write write"]
    );
    app.admin.delete(WEB_POLICY).await.ok();
    app.scan().await;
    assert_eq!(levels(&app, &web(), "bob carol"), "write write");
}

#[tokio::test]
async fn a_joiner_gets_nothing_on_a_named_cloud_that_was_replaced_between_scans() {
    let app = TestApp::start(Dialect::Juju36).await;
    let cloud = Target::cloud("edge");
    app.juju.add_cloud("edge");
    app.admin.put(TEAM, members("bob")).await.ok();
    app.admin
        .put(SET, document(&[("admin", &cloud.id, "+team")]))
        .await
        .ok();
    app.juju.destroy(&cloud.place);
    app.admin.put(TEAM, members("bob carol")).await.ok();
    app.juju.add_cloud("edge");
    app.scan().await;
    app.admin.put(TEAM, members("bob carol dave")).await.ok();
    assert_eq!(levels(&app, &cloud.place, "bob carol dave"), "- - -");
}
