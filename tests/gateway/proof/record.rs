//! The audit trail and the gauges account for every move, under the right name.

use super::*;

#[tokio::test]
async fn a_revoke_of_a_hidden_grant_is_audited() {
    let (db, aws) = (Target::postgresql(), Target::cloud("aws"));
    for (route, (release, target, user, level)) in each(
        Route::SWEEPING,
        &[
            (V4, &db, EVERYONE, "consume"),
            (V4, &aws, EVERYONE, "add-model"),
            (V3, &db, "bob", "read"),
        ],
    ) {
        let app = start(release).await;
        target.set_by_hand(&app, user, level);
        if release == V3 {
            app.juju.cut_offer_list(DB_URL, &[user]);
        }
        let answers = route.end(&app, &[target], user).await;
        assert_ne!(target.level(&app, user), level);
        let request = answers[0].header("x-request-id");
        let query = format!("request_id={request}&target_id={}&user={user}", target.id);
        assert_ne!(app.actions(&query).await, "");
    }
}

#[tokio::test]
async fn a_hidden_raise_whose_answer_is_lost_is_recorded_as_the_callers() {
    for release in JUJU_4 {
        let (app, aws) = (start(release).await, Target::cloud("aws"));
        app.juju.fault_next(aws.write_method(), Fault::HangUpAfter);
        accepted(
            app.admin
                .put(&aws.grant(EVERYONE), access("add-model"))
                .await,
        );
        retries(&app).await;
        assert_eq!(aws.level(&app, EVERYONE), "add-model");
        let moves = records(&app, &format!("user={EVERYONE}"), &["raised", "observed"]).await;
        assert_eq!(column(&moves, "actor"), "local:ops", "{moves}");
    }
}

#[tokio::test]
async fn taking_over_an_exclusive_policy_records_the_end_of_the_first() {
    let app = start(V3).await;
    let second = app.anonymous.named("second", "admin");
    for target in &Target::of_each_kind()[..3] {
        app.admin
            .put(&target.path("/policy"), exclusive("admin", "bob"))
            .await
            .ok();
        second
            .put(
                &target.path("/policy?take_over=true"),
                exclusive("admin", "carol"),
            )
            .await
            .ok();
        assert_eq!(
            ["bob", "carol"].map(|user| target.level(&app, user)),
            ["-", "admin"]
        );
        let query = format!("target_id={}", target.id);
        let trail = records(&app, &query, &["exclusive-set", "exclusive-cleared"]).await;
        assert_eq!(
            column(&trail, "action"),
            "exclusive-set exclusive-cleared exclusive-set"
        );
        assert_eq!(trail[1]["manager"], trail[0]["manager"]);
    }
}

#[tokio::test]
async fn audit_records_tell_a_target_from_its_namesake() {
    let app = start(V3).await;
    let (model, offer) = (Target::model("alice/lab"), Target::offer("alice/lab.api"));
    let mut uuids = Vec::new();
    for _ in 0..2 {
        uuids.push([
            app.juju.add_model("alice", "lab"),
            app.juju.add_offer("alice/lab.api"),
        ]);
        model.give(&app, "bob", "read").await;
        offer.give(&app, "bob", "read").await;
        app.juju.destroy(&model.place);
    }
    for (index, target) in [model, offer].iter().enumerate() {
        let query = format!("user=bob&target_id={}", target.id);
        let trail = records(&app, &query, &["claimed", "raised"]).await;
        let (old, new) = (&uuids[0][index], &uuids[1][index]);
        assert_eq!(
            column(&trail, "target_uuid"),
            format!("{old} {old} {new} {new}")
        );
    }
}

/// An expiry waits for bob to be enabled, and meanwhile `ci` repeats its own claim.
async fn with_a_waiting_expiry(route: Route) -> TestApp {
    let (app, web) = (start(V4).await, Target::web());
    let ci = app.anonymous.named("ci", "writer");
    accepted(route.claim_as(&ci, &[&web], "bob", "read", "").await);
    app.portal
        .put(BOB_ON_WEB, json!({"access": "admin", "ttl": "1h"}))
        .await
        .created();
    app.juju.disable_user("bob");
    app.after(3601).await;
    accepted(route.claim_as(&ci, &[&web], "bob", "read", "").await);
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "admin");
    app
}

#[tokio::test]
async fn a_waiting_expiry_keeps_its_actor_when_another_claim_is_repeated() {
    for route in [Route::Grant, Route::Policy, Route::UserSet] {
        let app = with_a_waiting_expiry(route).await;
        app.juju.enable_user("bob");
        retries(&app).await;
        assert_eq!(app.level(&web(), "bob"), "read");
        assert_eq!(
            column(&records(&app, "user=bob", &["lowered"]).await, "actor"),
            "system:expiry"
        );
    }
}

#[tokio::test]
async fn a_waiting_expiry_stays_overdue_when_another_claim_is_repeated() {
    for route in [Route::Grant, Route::Changes] {
        let app = with_a_waiting_expiry(route).await;
        assert_eq!(gauge(&app, "jag_expiries_overdue").await, 1);
        app.juju.enable_user("bob");
        retries(&app).await;
        assert_eq!(gauge(&app, "jag_expiries_overdue").await, 0);
    }
}

#[tokio::test]
async fn a_waiting_release_keeps_its_actor_when_another_claim_is_repeated() {
    let app = start(V3).await;
    app.script.put(BOB_ON_WEB, access("read")).await.created();
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    jam(&app, "revoke", "bob");
    app.portal.delete(BOB_ON_WEB).await.expect(202);
    accepted(app.script.put(BOB_ON_WEB, access("read")).await);
    app.juju.clear_hook();
    retries(&app).await;
    assert_eq!(app.level(&web(), "bob"), "read");
    assert_eq!(
        column(&records(&app, "user=bob", &["lowered"]).await, "actor"),
        "local:portal"
    );
}

#[tokio::test]
async fn an_offboarding_counts_as_unfinished_until_the_access_is_gone() {
    for (release, claimed) in each(BOTH, &[true, false]) {
        let (app, db) = (start(release).await, Target::postgresql());
        match claimed {
            true => db.give(&app, "bob", "consume").await,
            false => db.set_by_hand(&app, "bob", "consume"),
        }
        app.juju.disable_user("bob");
        app.admin.act("/v1/users/bob/offboard").await.expect(202);
        for _ in 0..2 {
            assert!(gauge(&app, "jag_offboardings_unfinished").await > 0);
            retries(&app).await;
        }
        app.juju.enable_user("bob");
        retries(&app).await;
        assert_eq!(db.level(&app, "bob"), "-");
        assert_eq!(gauge(&app, "jag_offboardings_unfinished").await, 0);
    }
}
