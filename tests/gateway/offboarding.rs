//! Everything that a user holds, and taking it all away.

use crate::support::*;

on_both_dialects!(
    offboarding_revokes_everything_and_blocks_until_lifted,
    a_controller_that_is_down_is_swept_when_it_returns,
    it_is_not_complete_while_protected_or_unread_access_remains,
    no_claim_slips_in_beside_an_offboarding,
);

const OFFBOARD_BOB: &str = "/v1/users/bob/offboard";

async fn offboarding_revokes_everything_and_blocks_until_lifted(app: TestApp) {
    let places = [web(), offer(), Place::cloud("aws"), Place::Controller];
    app.portal
        .put(WEB_POLICY, policy(&[("write", "bob carol")]))
        .await
        .ok();
    app.juju.set_level(&offer(), "bob", Some("consume"));
    app.juju.connect_relation("alice/db.postgresql", "bob");
    app.juju.set_level(&places[2], "bob", Some("add-model"));
    let held = app.portal.get("/v1/users/bob").await.ok();
    assert_eq!(
        column(&held["grants"], "live_access"),
        "add-model login write consume"
    );

    let gone = app
        .admin
        .act(&format!("{OFFBOARD_BOB}?reason=left"))
        .await
        .ok();
    assert_eq!(
        (&gone["complete"], &gone["grants"]),
        (&json!(true), &json!([]))
    );
    let warnings = match app.is_juju4().await {
        true => "relations-in-use",
        false => "login-needed relations-in-use",
    };
    assert_eq!(column(&gone["warnings"], "code"), warnings);
    assert_eq!(
        places.clone().map(|place| app.level(&place, "bob")),
        ["-"; 4]
    );
    assert_eq!(
        app.portal.get("/v1/users/bob@local").await.ok()["blocked"],
        true
    );

    app.portal
        .put(BOB_ON_WEB, access("read"))
        .await
        .problem(409, "user-blocked");
    let listed = app
        .portal
        .put(WEB_POLICY, policy(&[("write", "bob carol")]))
        .await
        .ok();
    assert_eq!(column(&listed["warnings"], "code"), "user-blocked");
    assert_eq!(
        (app.level(&web(), "bob"), app.level(&web(), "carol")),
        ("-".into(), "write".into())
    );

    assert_eq!(app.admin.delete(OFFBOARD_BOB).await.ok()["blocked"], false);
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    assert_eq!(app.history(&web(), "bob"), "write - read");
    let typo = app.admin.act("/v1/users/bbo/offboard").await.ok();
    assert_eq!(column(&typo["warnings"], "code"), "nothing-found");
}

async fn a_controller_that_is_down_is_swept_when_it_returns(mut app: TestApp) {
    let edge = app.add_edge(Dialect::Juju36).await;
    edge.add_model("alice", "web");
    edge.set_level(&web(), "bob", Some("admin"));
    app.juju.set_level(&web(), "bob", Some("read"));
    edge.set_down(true);
    let partial = app.admin.act(OFFBOARD_BOB).await.expect(202);
    assert_eq!(
        (&partial["complete"], &partial["state"]),
        (&json!(false), &json!("pending"))
    );
    assert_eq!(column(&partial["incomplete"], "id"), "controller~edge");
    assert_eq!(app.level(&web(), "bob"), "-");

    app.restart().await;
    app.after(60).await;
    edge.set_down(false);
    app.after(60).await;
    assert_eq!(
        (
            edge.level(&web(), "bob"),
            edge.level(&Place::Controller, "bob")
        ),
        (None, None)
    );
    assert_eq!(app.setup.database.count("offboardings").await, 0);
    let records = app
        .admin
        .all("/v1/audit?target_id=model~edge~alice~web")
        .await;
    assert_eq!(
        column(&records, "actor"),
        "system:drift local:ops local:ops"
    );
}

async fn it_is_not_complete_while_protected_or_unread_access_remains(app: TestApp) {
    let owner = app.admin.act("/v1/users/alice/offboard").await.ok();
    assert_eq!(
        (&owner["complete"], &owner["grants"][0]["protected"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(app.level(&web(), "alice"), "admin");

    app.juju.set_level(&web(), "bob", Some("write"));
    app.juju.break_model("alice/web", true);
    app.juju.set_hook(|call| match call.method.as_str() {
        "ModelUserInfo" | "ListModelSummaries" => Fault::Fail {
            message: "no".into(),
            code: String::new(),
        },
        _ => Fault::None,
    });
    let unread = app.admin.act(OFFBOARD_BOB).await.expect(202);
    assert_eq!(unread["complete"], false);
    assert_eq!(column(&unread["incomplete"], "id"), "model~prod~alice~web");
    app.juju.break_model("alice/web", false);
    app.after(60).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

async fn no_claim_slips_in_beside_an_offboarding(app: TestApp) {
    app.juju.fault_next("ModifyModelAccess", Fault::Hold);
    let offboarding = async {
        eventually("the grant is in flight", async || app.juju.held() == 1).await;
        let releasing = async {
            eventually("bob is blocked", async || {
                app.setup.database.count("blocks").await == 1
            })
            .await;
            app.juju.release_held();
        };
        tokio::join!(app.admin.act(OFFBOARD_BOB), releasing).0
    };
    let (granted, gone) = tokio::join!(app.portal.put(BOB_ON_WEB, access("admin")), offboarding);
    assert_eq!(
        (granted.status, &gone.ok()["complete"]),
        (201, &json!(true))
    );
    assert_eq!(app.history(&web(), "bob"), "admin -");
}

#[tokio::test]
async fn a_user_whom_juju_4_has_disabled_is_swept_once_enabled() {
    let app = TestApp::start(Dialect::Juju4).await;
    app.juju.set_level(&web(), "bob", Some("admin"));
    app.juju.disable_user("bob");
    assert_eq!(
        column(
            &app.admin.get("/v1/users/bob").await.ok()["incomplete"],
            "id"
        ),
        "controller~prod"
    );
    assert_eq!(
        app.admin.act(OFFBOARD_BOB).await.expect(202)["complete"],
        false
    );
    app.after(60).await;
    app.juju.enable_user("bob");
    app.after(60).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_block_holds_in_any_letter_case_on_juju_3() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.admin.act("/v1/users/BOB/offboard").await.ok();
    app.portal
        .put("/v1/grants/model~prod~alice~web~Bob", access("read"))
        .await
        .problem(409, "user-blocked");
    app.admin.delete(OFFBOARD_BOB).await.ok();
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    assert_eq!(app.history(&web(), "bob"), "read - read");
}
