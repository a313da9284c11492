//! Old work must not take away access that was given after it.

use super::*;

#[tokio::test]
async fn a_revoke_that_timed_out_and_lands_late_does_not_defeat_a_newer_claim() {
    let (app, web) = (start_with(V3, "juju.timeout = '2s'").await, Target::web());
    web.give(&app, "bob", "admin").await;
    app.juju.fault_next(web.write_method(), Fault::Hold);
    app.admin.delete(BOB_ON_WEB).await.expect(202);
    accepted(app.script.put(BOB_ON_WEB, access("write")).await);
    app.juju.release_held();
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "write");
}

#[tokio::test]
async fn a_late_revoke_is_mended_on_every_kind_of_target() {
    for (release, route) in each(BOTH, &[Route::Grant, Route::Expiry, Route::Revoke]) {
        let app = start(release).await;
        let second = app.anonymous.named("second", "admin");
        for target in Target::of_each_kind() {
            let level = target.highest();
            route.claim(&app, &[&target], "bob", level).await;
            app.juju
                .fault_next(target.write_method(), Fault::HangUpAndHold);
            route.end(&app, &[&target], "bob").await;
            accepted(second.put(&target.grant("bob"), access(level)).await);
            assert_eq!(app.juju.held(), 1);
            app.juju.release_held();
            retries(&app).await;
            assert_eq!(target.level(&app, "bob"), level);
        }
    }
}

#[tokio::test]
async fn access_given_by_hand_after_a_block_is_lifted_is_not_revoked() {
    for (release, target) in each(
        BOTH,
        &[&Target::web(), &Target::postgresql(), &Target::cloud("aws")],
    ) {
        let app = start(release).await;
        let lowest = if matches!(target.place, Place::Cloud(_)) {
            "add-model"
        } else {
            "read"
        };
        target.give(&app, "bob", lowest).await;
        app.juju.set_down(true);
        app.admin.act("/v1/users/bob/offboard").await.expect(202);
        let lifting = app.admin.delete("/v1/users/bob/offboard").await;
        let given = [target, &Target::db()];
        for target in given {
            target.set_by_hand(&app, "bob", "admin");
        }
        app.juju.set_down(false);
        retries(&app).await;
        if lifting.status < 300 {
            assert_eq!(given.map(|one| one.level(&app, "bob")), ["admin"; 2]);
        } else {
            assert_status(&lifting, &[409, 503]);
            app.portal
                .put(BOB_ON_WEB, access("read"))
                .await
                .problem(409, "user-blocked");
        }
    }
}

#[tokio::test]
async fn lifting_a_block_does_not_spare_the_claims_that_the_offboarding_ended() {
    let (app, web) = (start(V3).await, Target::web());
    web.give(&app, "bob", "write").await;
    app.juju.set_down(true);
    app.admin.act("/v1/users/bob/offboard").await.expect(202);
    assert_status(
        &app.admin.delete("/v1/users/bob/offboard").await,
        &[200, 202, 409, 503],
    );
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "-");
}

#[tokio::test]
async fn lifting_a_block_does_not_call_off_a_revoke_from_before_it() {
    let (app, web) = (start(V4).await, Target::web());
    web.set_by_hand(&app, "bob", "write");
    app.juju.disable_user("bob");
    accepted(app.admin.act(&(web.grant("bob") + "/revoke")).await);
    accepted(app.admin.act("/v1/users/bob/offboard").await);
    app.admin.delete("/v1/users/bob/offboard").await.ok();
    app.juju.enable_user("bob");
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "-");
}

#[tokio::test]
async fn lifting_a_block_does_not_call_off_the_offboarding_of_another_spelling() {
    let (app, web) = (start(V4).await, Target::web());
    app.juju.add_user("Bob");
    web.set_by_hand(&app, "bob", "write");
    app.juju.disable_user("bob");
    accepted(app.admin.act("/v1/users/bob/offboard").await);
    accepted(app.admin.act("/v1/users/Bob/offboard").await);
    app.admin.delete("/v1/users/Bob/offboard").await.ok();
    app.juju.enable_user("bob");
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "-");
}
