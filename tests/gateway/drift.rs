//! The drift scan, and targets that are destroyed, made again or migrated.

use crate::support::*;

on_both_dialects!(
    the_scan_reports_every_target_and_repairs_nothing,
    the_scan_repairs_when_told_to,
    one_unreadable_model_hides_no_other,
    a_target_that_is_made_again_inherits_nothing,
    claims_follow_a_migration,
    a_release_made_while_a_model_was_away_is_lowered_when_it_returns,
    unreachable_is_not_missing,
);

async fn states(app: &TestApp, user: &str) -> String {
    column(
        &app.admin
            .all(&format!("/v1/grants?user={user}&kind=model"))
            .await,
        "state",
    )
}

async fn the_scan_reports_every_target_and_repairs_nothing(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.set_level(&web(), "bob", Some("read"));
    app.juju.set_level(&offer(), "carol", Some("consume"));
    app.scan().await;
    let carol = app.admin.all("/v1/grants?user=carol&kind=offer").await;
    assert_eq!(column(&carol, "outside_access"), "consume");
    assert_eq!(
        column(&app.admin.all("/v1/grants?state=drifted").await, "user"),
        "bob"
    );
    assert!(
        app.anonymous
            .get("/metrics")
            .await
            .text
            .contains("jag_grants_drifted 1\n")
    );

    let records = app.setup.database.count("audit").await;
    app.after(300).await;
    app.scan().await;
    assert_eq!(
        (
            app.setup.database.count("audit").await,
            app.juju.counts().writes
        ),
        (records, 1)
    );
    let later = app.admin.all("/v1/grants?user=carol&kind=offer").await;
    assert!(column(&later, "observed_at") > column(&carol, "observed_at"));
    app.admin.act(&format!("{WEB}/reconcile")).await.ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

async fn the_scan_repairs_when_told_to(mut app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    let exclusive = json!({"exclusive": true, "bindings": [{"access": "read", "users": ["bob"]}]});
    app.admin.put(OFFER_POLICY, exclusive).await.ok();
    app.juju.set_level(&web(), "bob", None);
    app.juju.set_level(&web(), "dave", Some("read"));
    app.juju.set_level(&offer(), "dave", Some("admin"));
    app.setup.settings.insert_str(0, "drift.repair = true\n");
    app.restart().await;
    app.gateway().start_jobs();
    let repaired =
        async || app.level(&web(), "bob") == "write" && app.level(&offer(), "dave") == "-";
    eventually("the first scan repairs both", repaired).await;
    assert_eq!(app.level(&web(), "dave"), "read");
}

async fn one_unreadable_model_hides_no_other(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.break_model("alice/web", true);
    app.juju
        .set_level(&Place::model("alice/db"), "carol", Some("read"));
    app.scan().await;
    assert_eq!(
        (states(&app, "bob").await, states(&app, "carol").await),
        ("in_sync".into(), "unmanaged".into())
    );
    app.juju.set_hook(|call| match call.method.as_str() {
        "ModelUserInfo" | "ListModelSummaries" => Fault::Fail {
            message: "no".into(),
            code: String::new(),
        },
        _ => Fault::None,
    });
    let user = app.portal.get("/v1/users/carol").await.ok();
    assert_eq!(column(&user["incomplete"], "id"), "model~prod~alice~web");
    assert!(column(&user["grants"], "id").contains("model~prod~alice~db~carol"));
}

async fn a_target_that_is_made_again_inherits_nothing(app: TestApp) {
    for (place, path) in [(web(), BOB_ON_WEB), (offer(), BOB_ON_OFFER)] {
        app.portal.put(path, access("admin")).await.created();
        app.juju.destroy(&place);
        assert_eq!(app.portal.get(path).await.ok()["state"], "target_gone");
        app.portal
            .put(path, access("read"))
            .await
            .problem(404, "target-not-found");
        match &place {
            Place::Offer(url) => app.juju.add_offer(url),
            _ => app.juju.add_model("alice", "web"),
        };
        app.scan().await;
        app.admin
            .act(&format!(
                "{}/reconcile",
                path.replace("grants", "targets").replace("~bob", "")
            ))
            .await
            .ok();
        assert_eq!(app.level(&place, "bob"), "-");
        assert_eq!(
            column(
                &app.portal
                    .all("/v1/grants?state=target_gone&manager=local:portal")
                    .await,
                "user"
            ),
            "bob"
        );

        app.juju.set_level(&place, "bob", Some("read"));
        app.portal.delete(path).await.ok();
        assert_eq!(
            (
                app.level(&place, "bob"),
                app.setup.database.count("claims").await
            ),
            ("read".into(), 0)
        );
    }
}

async fn claims_follow_a_migration(mut app: TestApp) {
    let edge = app.add_edge(Dialect::Juju4).await;
    let db = Place::model("alice/db");
    app.juju.set_level(&db, "bob", Some("read"));
    let timed = json!({"access": "admin", "ttl": "1h"});
    app.portal
        .put("/v1/grants/model~prod~alice~db~bob", timed)
        .await
        .created();
    app.portal
        .put(BOB_ON_OFFER, access("consume"))
        .await
        .created();
    app.juju.migrate("alice/db", &edge);
    edge.set_level(&db, USERNAME, Some("admin"));

    app.after(3600).await;
    assert_eq!(edge.level(&db, "bob").unwrap(), "read");
    app.scan().await;
    app.portal
        .delete("/v1/grants/offer~edge~alice~db~postgresql~bob")
        .await
        .ok();
    assert_eq!(edge.level(&offer(), "bob"), None);
}

async fn a_release_made_while_a_model_was_away_is_lowered_when_it_returns(app: TestApp) {
    let elsewhere = Simulator::start(Dialect::Juju36).await.unwrap();
    app.portal
        .put(WEB_POLICY, policy(&[("write", "carol")]))
        .await
        .ok();
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    app.juju.migrate("alice/web", &elsewhere);
    assert_eq!(
        app.portal.delete(BOB_ON_WEB).await.ok()["state"],
        "target_gone"
    );
    app.after(60).await;
    elsewhere.migrate("alice/web", &app.juju);
    app.scan().await;
    app.after(60).await;
    assert_eq!(
        (app.level(&web(), "bob"), states(&app, "carol").await),
        ("-".into(), "in_sync".into())
    );
}

async fn unreachable_is_not_missing(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.set_down(true);
    assert!(app.gateway().scan_once().await.is_err());
    app.portal
        .get(BOB_ON_WEB)
        .await
        .problem(503, "juju-unavailable");
    assert_eq!(states(&app, "bob").await, "in_sync");
}

#[tokio::test]
async fn a_claim_follows_a_user_whose_case_counts_after_a_migration() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju4).await;
    app.juju.set_level(&web(), "Eve@external", Some("read"));
    app.portal
        .put(
            "/v1/grants/model~prod~alice~web~eve@external",
            json!({"access": "admin", "ttl": "1h"}),
        )
        .await
        .created();
    app.juju.migrate("alice/web", &edge);
    edge.set_level(&web(), USERNAME, Some("admin"));
    app.after(3600).await;
    assert_eq!(edge.level(&web(), "Eve@external").unwrap(), "read");
}
