//! Juju 4 hides a disabled user's grants, whether the user is local or external.

use super::*;

const BOB: &str = "bob@external";

/// Enables bob between the next read of the target and its reply.
fn enable_after_reading(app: &TestApp, target: &Target) {
    let (mut juju, place) = (Some(app.juju.clone()), target.place.clone());
    app.juju.on_reply(move |call, _| {
        let reads_it = match place {
            Place::Model(_) => call.method == "ModelInfo",
            Place::Offer(_) => call.method.ends_with("ApplicationOffers"),
            Place::Cloud(_) => call.method == "CloudInfo",
            Place::Controller => matches!(&*call.method, "GetControllerAccess" | "UserInfo"),
        };
        if let Some(juju) = juju.take_if(|_| reads_it) {
            juju.enable_user("bob");
        }
    });
}

#[tokio::test]
async fn a_claim_that_ends_while_an_external_user_is_disabled_is_lowered_once_they_are_enabled() {
    for &route in Route::ALL {
        let app = start(V4).await;
        let [web, offer, cloud, _] = Target::of_each_kind();
        let targets = [&web, &offer, &cloud];
        route.claim(&app, &targets, BOB, "admin").await;
        app.juju.disable_user(BOB);
        route.end(&app, &targets, BOB).await;
        retries(&app).await;
        assert_eq!(web.state(&app, BOB).await, "pending");
        app.juju.enable_user(BOB);
        retries(&app).await;
        assert_eq!(targets.map(|one| one.level(&app, BOB)), ["-"; 3]);
    }
}

#[tokio::test]
async fn a_disabled_external_user_does_not_come_back_a_superuser() {
    for release in JUJU_4 {
        let (app, controller) = (start(release).await, Target::controller());
        controller.give(&app, BOB, "superuser").await;
        app.juju.disable_user(BOB);
        app.admin.delete(&controller.grant(BOB)).await.expect(202);
        app.juju.enable_user(BOB);
        retries(&app).await;
        assert_eq!(controller.level(&app, BOB), "-");
    }
}

#[tokio::test]
async fn offboarding_and_revoke_reach_what_a_disabled_external_user_was_given_by_hand() {
    for (release, route) in each(JUJU_4, Route::SWEEPING) {
        let (app, targets) = (start(release).await, Target::of_each_kind());
        for target in &targets {
            target.set_by_hand(&app, BOB, target.below_highest());
        }
        app.juju.disable_user(BOB);
        for answer in route.end(&app, &targets.each_ref(), BOB).await {
            assert_ne!(answer.json["complete"], true, "{}", answer.text);
        }
        app.juju.enable_user(BOB);
        retries(&app).await;
        assert_eq!(targets.map(|one| one.level(&app, BOB)), ["-"; 4]);
    }
}

#[tokio::test]
async fn a_dry_run_foresees_the_refusal_of_a_disabled_external_user() {
    let app = start(V4).await;
    app.juju.add_user(BOB);
    app.juju.disable_user(BOB);
    for target in Target::of_each_kind() {
        for route in CLAIMING {
            for query in ["?dry_run=true", ""] {
                let (targets, level) = ([&target], target.highest());
                route
                    .claim_as(&app.admin, &targets, BOB, level, query)
                    .await
                    .expect(422);
            }
        }
        assert_eq!(target.level(&app, BOB), "-");
    }
}

#[tokio::test]
async fn a_user_enabled_just_after_the_read_is_still_lowered() {
    for &route in Route::ALL {
        let (app, web) = (start(V4).await, Target::web());
        route.claim(&app, &[&web], "bob", "admin").await;
        app.juju.disable_user("bob");
        enable_after_reading(&app, &web);
        route.end(&app, &[&web], "bob").await;
        retries(&app).await;
        assert_eq!(web.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn a_user_enabled_just_after_the_read_is_lowered_on_every_kind_of_target() {
    let app = start("4.0.0").await;
    for target in Target::of_each_kind() {
        let before = target.level(&app, "bob");
        target.give(&app, "bob", target.highest()).await;
        app.juju.disable_user("bob");
        enable_after_reading(&app, &target);
        Route::Grant.end(&app, &[&target], "bob").await;
        app.juju.enable_user("bob");
        retries(&app).await;
        assert_eq!(target.level(&app, "bob"), before);
    }
}

#[tokio::test]
async fn a_user_enabled_just_after_the_read_keeps_their_outside_access() {
    for by_scan in [false, true] {
        let app = start(V4).await;
        for (target, outside) in [
            (Target::web(), "read"),
            (Target::postgresql(), "read"),
            (Target::cloud("aws"), "add-model"),
        ] {
            target.set_by_hand(&app, "bob", outside);
            target.give(&app, "bob", "admin").await;
            app.juju.disable_user("bob");
            enable_after_reading(&app, &target);
            match by_scan {
                true => app.scan().await,
                false => {
                    _ = Route::Policy
                        .claim(&app, &[&target], "carol", outside)
                        .await
                }
            }
            app.juju.enable_user("bob");
            Route::Grant.end(&app, &[&target], "bob").await;
            retries(&app).await;
            assert_eq!(target.level(&app, "bob"), outside);
        }
    }
}

#[tokio::test]
async fn a_user_who_is_disabled_between_the_lookup_and_the_list_is_not_taken_for_lowered() {
    let (app, db) = (start(V4).await, Target::postgresql());
    // A watched offer is listed last.
    app.juju.fault_next(db.write_method(), Fault::HangUpAndHold);
    db.give(&app, "bob", "admin").await;
    app.juju.discard_held();
    let juju = app.juju.clone();
    app.juju.set_hook(move |call| {
        if call.method == "ListApplicationOffers" {
            juju.disable_user("bob");
        }
        Fault::None
    });
    app.admin.delete(&db.grant("bob")).await.expect(202);
    app.juju.clear_hook();
    app.juju.enable_user("bob");
    retries(&app).await;
    assert_eq!(db.level(&app, "bob"), "-");
}
