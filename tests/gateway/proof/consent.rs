//! Consent is judged on the read just before a lowering, with what the request allowed.

use super::*;

/// Ends bob's claim while Juju is down, and has a restarted gateway finish the work.
async fn end_during_an_outage(app: &mut TestApp, route: Route, target: &Target, query: &str) {
    app.juju.set_down(true);
    for answer in route.end_with(app, &[target], "bob", query).await {
        assert_status(&answer, &[202]);
    }
    app.restart().await;
    app.juju.set_down(false);
    retries(app).await;
}

/// bob's level, and whether his relation is suspended, after such an end.
async fn with_a_relation(release: &str, route: Route, query: &str) -> (String, bool) {
    let (mut app, db) = (start(release).await, Target::postgresql());
    route.claim(&app, &[&db], "bob", "consume").await;
    app.juju.connect_relation(DB_URL, "bob");
    end_during_an_outage(&mut app, route, &db, query).await;
    (
        db.level(&app, "bob"),
        app.juju.relation_suspended(DB_URL, "bob"),
    )
}

async fn as_the_last_admin(route: Route, query: &str) -> String {
    let (mut app, web) = (start(V3).await, Target::web());
    route.claim(&app, &[&web], "bob", "admin").await;
    web.set_by_hand(&app, "alice", "-");
    end_during_an_outage(&mut app, route, &web, query).await;
    web.level(&app, "bob")
}

#[tokio::test]
async fn a_job_suspends_no_relation_without_consent() {
    for &route in Route::RELEASING {
        assert_eq!(
            with_a_relation(V3, route, "").await,
            ("consume".into(), false)
        );
    }
    let other_consent = with_a_relation("2.9.57", Route::Grant, "?allow_lockout=true").await;
    assert_eq!(other_consent, ("consume".into(), false));
}

#[tokio::test]
async fn consent_to_suspend_still_holds_when_a_job_finishes_the_release() {
    for &route in Route::RELEASING {
        assert_eq!(
            with_a_relation(V3, route, "?allow_suspend=true").await,
            ("-".into(), true)
        );
    }
}

#[tokio::test]
async fn a_job_needs_no_consent_to_lower_a_user_with_a_relation_on_juju_4() {
    assert_eq!(
        with_a_relation(V4, Route::Grant, "").await,
        ("-".into(), false)
    );
}

#[tokio::test]
async fn a_job_leaves_no_model_without_an_admin_unless_the_release_allowed_it() {
    for route in [Route::Grant, Route::Changes] {
        assert_eq!(as_the_last_admin(route, "").await, "admin");
    }
}

#[tokio::test]
async fn consent_to_a_lockout_still_holds_when_a_job_finishes_the_release() {
    for route in [Route::Grant, Route::Policy] {
        assert_eq!(as_the_last_admin(route, "?allow_lockout=true").await, "-");
    }
}

#[tokio::test]
async fn expiry_revoke_and_offboarding_need_no_consent_in_a_job() {
    for route in [Route::Expiry, Route::Revoke, Route::Offboard] {
        assert_eq!(with_a_relation(V3, route, "").await.0, "-");
        assert_eq!(as_the_last_admin(route, "").await, "-");
    }
}

#[tokio::test]
async fn a_relation_made_while_a_release_is_pending_is_not_suspended() {
    let (app, db) = (start(V3).await, Target::postgresql());
    db.give(&app, "bob", "consume").await;
    jam(&app, "revoke", "bob");
    app.admin.delete(BOB_ON_OFFER).await.expect(202);
    app.juju.connect_relation(DB_URL, "bob");
    app.juju.clear_hook();
    scan_and_retry(&app).await;
    assert_eq!(db.level(&app, "bob"), "consume");

    accepted(app.admin.act(&(db.grant("bob") + "/revoke")).await);
    assert_eq!(db.level(&app, "bob"), "-");
}

#[tokio::test]
async fn a_removed_user_does_not_count_as_the_admin_who_remains() {
    for release in BEFORE_4 {
        let (app, web) = (start(release).await, Target::web());
        app.portal
            .put(WEB_POLICY, policy(&[("admin", "bob carol")]))
            .await
            .ok();
        web.set_by_hand(&app, "alice", "-");
        app.juju.remove_user("carol");
        app.portal
            .put(WEB_POLICY, policy(&[("admin", "carol")]))
            .await;
        retries(&app).await;
        assert_eq!(web.level(&app, "bob"), "admin");
    }
}

#[tokio::test]
async fn a_user_whose_raise_is_stuck_does_not_count_as_the_admin_who_remains() {
    let (app, web) = (start(V3).await, Target::web());
    Route::Policy.claim(&app, &[&web], "bob", "admin").await;
    web.set_by_hand(&app, "alice", "-");
    jam(&app, "grant", "carol");
    Route::Policy
        .try_claim(&app, &[&web], "carol", "admin")
        .await
        .expect(202);
    retries(&app).await;
    let levels = || ["bob", "carol"].map(|user| web.level(&app, user));
    assert_eq!(levels(), ["admin", "-"]);
    app.juju.clear_hook();
    retries(&app).await;
    assert_eq!(levels(), ["-", "admin"]);
}

#[tokio::test]
async fn two_releases_that_overlap_leave_the_model_an_admin() {
    for route in [Route::Grant, Route::UserSet, Route::Changes] {
        let (app, web) = (start(V3).await, Target::web());
        for user in ["bob", "carol"] {
            route.claim(&app, &[&web], user, "admin").await;
        }
        web.set_by_hand(&app, "alice", "-");
        jam(&app, "revoke", "bob");
        assert_status(&route.try_end(&app, &[&web], "bob").await[0], &[202]);
        assert_status(
            &route.try_end(&app, &[&web], "carol").await[0],
            &[200, 202, 409],
        );
        app.juju.clear_hook();
        retries(&app).await;
        let levels = app.juju.levels(&web.place);
        assert!(levels.values().any(|level| level == "admin"), "{levels:?}");
    }
}

#[tokio::test]
async fn a_hidden_admin_who_is_lowered_part_of_the_way_keeps_their_relation() {
    let (app, db) = (start(V3).await, Target::postgresql());
    db.give(&app, "bob", "admin").await;
    jam(&app, "revoke", "bob");
    app.admin.delete(BOB_ON_OFFER).await.expect(202);
    app.juju.connect_relation(DB_URL, "bob");
    app.juju.cut_offer_list(DB_URL, &["bob"]);
    app.juju.clear_hook();
    for _ in 0..2 {
        retries(&app).await;
        scan_and_retry(&app).await;
    }
    assert_eq!(db.level(&app, "bob"), "consume");
    assert_eq!(db.state(&app, "bob").await, "pending");
}
