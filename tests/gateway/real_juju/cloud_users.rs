//! What a Juju 4 cloud's list of users proves, and a cloud that has no user to list.

use super::*;

const EVE: &str = "eve@external";

#[tokio::test]
async fn reconcile_repairs_the_only_external_user_of_a_cloud() {
    for (release, lowered) in each(JUJU_4, &["add-model", "-"]) {
        let app = start(release).await;
        let aws = Target::cloud("aws");
        Route::Grant.claim(&app, &[&aws], EVE, "admin").await;
        aws.set_by_hand(&app, EVE, lowered);
        app.admin.act(&aws.path("/reconcile")).await.ok();
        assert_eq!(aws.level(&app, EVE), "admin");
    }
}

#[tokio::test]
async fn a_scan_reports_a_listed_level_below_the_claim_though_it_may_be_inherited() {
    for (release, shared) in each(JUJU_4, &["-", "add-model"]) {
        let app = start(release).await;
        let aws = Target::cloud("aws");
        aws.set_by_hand(&app, "everyone@external", shared);
        Route::Grant.claim(&app, &[&aws], EVE, "admin").await;
        aws.set_by_hand(&app, EVE, "add-model");
        app.scan().await;
        assert_eq!(aws.state(&app, EVE).await, "drifted");
        assert_eq!(aws.level(&app, EVE), "add-model");
    }
}

#[tokio::test]
async fn a_repairing_scan_restores_external_users_who_were_all_lowered_alike() {
    for release in JUJU_4 {
        let app = start_with(release, "drift.repair = true").await;
        let (aws, users) = (Target::cloud("aws"), [EVE, "fay@external"]);
        let body = policy(&[("admin", &users.join(" "))]);
        app.admin.put(&aws.path("/policy"), body).await.ok();
        for user in users {
            aws.set_by_hand(&app, user, "add-model");
        }
        app.scan().await;
        assert_eq!(users.map(|user| aws.level(&app, user)), ["admin"; 2]);
    }
}

#[tokio::test]
async fn a_claim_made_again_repairs_the_only_external_user_of_a_cloud() {
    for (release, route) in each(JUJU_4, Route::RELEASING) {
        let app = start(release).await;
        let aws = Target::cloud("aws");
        route.claim(&app, &[&aws], EVE, "admin").await;
        aws.set_by_hand(&app, EVE, "add-model");
        route.claim(&app, &[&aws], EVE, "admin").await;
        assert_eq!(app.history(&aws.place, EVE), "admin admin");
    }
}

#[tokio::test]
async fn a_release_does_not_take_an_external_users_raise_by_hand_in_silence() {
    for (release, route) in each(JUJU_4, Route::RELEASING) {
        let app = start(release).await;
        let aws = Target::cloud("aws");
        route.claim(&app, &[&aws], EVE, "add-model").await;
        aws.set_by_hand(&app, EVE, "admin");
        let answer = &route.end(&app, &[&aws], EVE).await[0];
        assert!(
            aws.level(&app, EVE) == "admin" || mentions(&answer.json["warnings"], &[EVE]),
            "{}",
            answer.text
        );
    }
}

/// A cloud on which only carol has a grant.
fn carols_cloud(app: &TestApp) -> Target {
    app.juju.add_cloud("gce");
    let cloud = Target::cloud("gce");
    cloud.set_by_hand(app, "admin", "-");
    cloud.set_by_hand(app, "carol", "admin");
    cloud
}

#[tokio::test]
async fn a_cloud_whose_only_user_is_disabled_takes_claims_and_keeps_her_grant() {
    for (release, route) in each(JUJU_4, Route::ALL) {
        let app = start(release).await;
        let cloud = carols_cloud(&app);
        app.juju.disable_user("carol");
        route.claim(&app, &[&cloud], "bob", "add-model").await;
        route.finish(&app, &[&cloud], "bob").await;
        assert_eq!(app.history(&cloud.place, "bob"), "add-model -");
        assert_eq!(cloud.level(&app, "carol"), "admin");
    }
}

#[tokio::test]
async fn a_cloud_whose_only_user_was_removed_does_not_hold_up_an_offboarding() {
    for release in RELEASES {
        let app = start(release).await;
        carols_cloud(&app);
        app.juju.remove_user("carol");
        Target::web().set_by_hand(&app, "bob", "write");
        let answer = app.admin.act("/v1/users/bob/offboard").await.ok();
        assert_eq!(answer["complete"], true, "{answer}");
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn a_cloud_that_lost_its_last_user_is_read_as_empty_and_repaired() {
    for release in RELEASES {
        let app = start(release).await;
        let cloud = carols_cloud(&app);
        Route::Grant
            .claim(&app, &[&cloud], "bob", "add-model")
            .await;
        for user in ["bob", "carol"] {
            cloud.set_by_hand(&app, user, "-");
        }
        app.scan().await;
        assert_eq!(cloud.state(&app, "bob").await, "drifted");
        app.admin.act(&cloud.path("/reconcile")).await.ok();
        assert_eq!(cloud.level(&app, "bob"), "add-model");
    }
}
