//! Users whom Juju does not list, and lists that its missing rights cut down.

use crate::support::*;

on_both_dialects!(an_account_that_loses_superuser_sees_no_target_as_empty_or_gone);

const OFFER_URL: &str = "alice/db.postgresql";

#[tokio::test]
async fn a_release_waits_for_a_user_whom_juju_4_has_disabled() {
    let app = TestApp::start(Dialect::Juju4).await;
    app.juju.set_level(&web(), "bob", Some("read"));
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.disable_user("bob");
    app.scan().await;
    let hidden = app.portal.get(BOB_ON_WEB).await.ok();
    assert_eq!(
        (&hidden["state"], &hidden["outside_access"]),
        (&json!("unverified"), &json!("read"))
    );
    assert!(
        app.script
            .put(BOB_ON_WEB, access("admin"))
            .await
            .problem(422, "juju-refused")
            .contains("disabled")
    );

    let released = app.portal.delete(BOB_ON_WEB).await.expect(202);
    assert!(
        released["pending"]["last_error"]
            .as_str()
            .unwrap()
            .contains("disabled")
    );
    app.portal
        .put("/v1/grants/model~prod~alice~web~carol", access("read"))
        .await
        .created();
    app.after(60).await;
    app.juju.enable_user("bob");
    app.after(60).await;
    assert_eq!(app.history(&web(), "bob"), "write read");
}

#[tokio::test]
async fn a_first_grant_that_juju_3_stores_with_an_error_is_still_ours() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.disable_user("bob");
    assert_eq!(
        app.portal.put(BOB_ON_WEB, access("write")).await.created()["outside_access"],
        Value::Null
    );
    app.portal
        .put(BOB_ON_WEB, access("admin"))
        .await
        .problem(422, "juju-refused");
    app.portal.delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.history(&web(), "bob"), "write -");
}

#[tokio::test]
async fn what_everyone_held_on_juju_4_is_found_one_level_at_a_time() {
    let app = TestApp::start(Dialect::Juju4).await;
    app.juju
        .set_level(&offer(), "everyone@external", Some("consume"));
    let everyone = "/v1/grants/offer~prod~alice~db~postgresql~everyone@external";
    let made = app.admin.put(everyone, access("admin")).await.created();
    assert_eq!(
        (&made["state"], &made["outside_access"]),
        (&json!("unverified"), &json!("consume"))
    );
    app.admin.delete(everyone).await.ok();
    assert_eq!(app.history(&offer(), "everyone@external"), "admin consume");
    let target = app
        .admin
        .get("/v1/targets/offer~prod~alice~db~postgresql")
        .await
        .ok();
    assert_eq!(column(&target["incomplete"], "code"), "unlistable");
}

#[tokio::test]
async fn a_user_cut_from_an_offers_list_is_still_released_to_what_they_had() {
    for (outside, claimed, history) in [
        (None, "read", "read -"),
        (Some("read"), "admin", "admin read"),
    ] {
        let app = TestApp::start(Dialect::Juju36).await;
        app.juju.set_level(&offer(), "bob", outside);
        app.portal
            .put(BOB_ON_OFFER, access(claimed))
            .await
            .created();
        app.juju.cut_offer_list(OFFER_URL, &["bob"]);
        app.scan().await;
        assert_eq!(
            app.portal.get(BOB_ON_OFFER).await.ok()["state"],
            "unverified"
        );
        app.portal.delete(BOB_ON_OFFER).await.ok();
        assert_eq!(app.history(&offer(), "bob"), history);
    }
}

#[tokio::test]
async fn unlisted_access_to_an_offer_is_neither_buried_nor_spared_by_revoke() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.set_level(&offer(), "bob", Some("consume"));
    app.juju.set_level(&offer(), "carol", Some("read"));
    app.juju.cut_offer_list(OFFER_URL, &["bob", "carol"]);
    app.portal
        .put(BOB_ON_OFFER, access("admin"))
        .await
        .created();
    app.portal.delete(BOB_ON_OFFER).await.ok();
    assert_eq!(app.history(&offer(), "bob"), "admin consume");
    app.admin
        .act("/v1/grants/offer~prod~alice~db~postgresql~carol/revoke")
        .await
        .ok();
    assert_eq!(app.level(&offer(), "carol"), "-");
}

#[tokio::test]
async fn an_unlisted_reader_is_told_from_one_who_was_removed_even_if_an_answer_is_lost() {
    for (still_reads, left) in [(true, "read"), (false, "-")] {
        let app = TestApp::start(Dialect::Juju36).await;
        app.juju.set_level(&offer(), "bob", Some("read"));
        app.scan().await;
        match still_reads {
            true => app.juju.cut_offer_list(OFFER_URL, &["bob"]),
            false => app.juju.set_level(&offer(), "bob", None),
        }
        app.juju.fault_next("ModifyOfferAccess", Fault::HangUpAfter);
        app.portal
            .put(BOB_ON_OFFER, access("consume"))
            .await
            .created();
        app.portal.delete(BOB_ON_OFFER).await.ok();
        assert_eq!(app.level(&offer(), "bob"), left);
    }
}

#[tokio::test]
async fn juju_4_without_the_accounts_own_admin_is_a_matter_of_rights() {
    let app = TestApp::start(Dialect::Juju4).await;
    app.portal
        .put(BOB_ON_OFFER, access("consume"))
        .await
        .created();
    for model in ["alice/web", "alice/db"] {
        app.juju.set_level(&Place::model(model), USERNAME, None);
    }
    assert!(
        app.portal
            .get(BOB_ON_OFFER)
            .await
            .problem(502, "juju-rights")
            .contains("juju grant gateway admin alice/db")
    );
    app.portal
        .put(BOB_ON_WEB, access("read"))
        .await
        .problem(502, "juju-rights");
    app.scan().await;
    assert_eq!(
        column(
            &app.portal.all("/v1/grants?user=bob&kind=offer").await,
            "state"
        ),
        "in_sync"
    );
    assert_eq!(app.level(&web(), "bob"), "-");
}

async fn an_account_that_loses_superuser_sees_no_target_as_empty_or_gone(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    // The rights go between the login and the first read on the new connection.
    let juju = app.juju.clone();
    app.juju.set_hook(move |call| {
        if call.method == "ModelInfo" {
            juju.set_level(&Place::Controller, USERNAME, Some("login"));
        }
        Fault::None
    });
    app.juju.drop_connections();
    // On Juju 4 it is still an admin of the model.
    let status = if app.is_juju4().await { 200 } else { 202 };
    let released = app.portal.delete(BOB_ON_WEB).await.expect(status);
    assert_eq!(released["outside_access"], "read");
    app.juju.clear_hook();
    app.juju
        .set_level(&Place::Controller, USERNAME, Some("superuser"));
    app.after(60).await;
    assert_eq!(app.history(&web(), "bob"), "write read");
}

#[tokio::test]
async fn a_model_with_no_users_is_not_taken_for_gone() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.set_level(&web(), "alice", None);
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    assert_eq!(app.level(&web(), "bob"), "admin");

    app.juju
        .set_level(&Place::model("admin/controller"), "admin", None);
    let on_controller = app.portal.put(
        "/v1/grants/model~prod~admin~controller~bob",
        access("admin"),
    );
    on_controller.await.problem(403, "forbidden");
}

#[tokio::test]
async fn a_removed_users_leftover_offer_grant_blocks_no_list_and_is_not_forgotten() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal
        .put(OFFER_POLICY, policy(&[("consume", "bob dave")]))
        .await
        .ok();
    app.juju.remove_user("bob");
    let put = app
        .portal
        .put(OFFER_POLICY, policy(&[("consume", "bob carol")]))
        .await
        .ok();
    assert_eq!(column(&put["warnings"], "code"), "raise-refused");
    assert_eq!(
        ["carol", "dave"].map(|user| app.level(&offer(), user)),
        ["consume", "-"]
    );

    // Juju cannot revoke it, and would give it to a new user of that name.
    app.portal.delete(OFFER_POLICY).await.expect(202);
    app.juju.add_user("bob");
    app.after(60).await;
    assert_eq!(
        ["bob", "carol"].map(|user| app.level(&offer(), user)),
        ["-", "-"]
    );
}
