//! The spelling that Juju 2.9 and 3 are sent, and the two users that two spellings are on Juju 4.

use super::*;

const OFFER_URL: &str = "alice/db.postgresql";

async fn with_hal(release: &str, settings: &str) -> TestApp {
    let app = start_with(release, settings).await;
    app.juju.add_user("Hal");
    app
}

#[tokio::test]
async fn every_route_sends_the_accounts_own_spelling_on_every_kind_of_target() {
    for (release, route) in each(BEFORE_4, Route::ALL) {
        let app = with_hal(release, "").await;
        for target in Target::of_each_kind() {
            route.claim(&app, &[&target], "hal", target.highest()).await;
            route.finish(&app, &[&target], "hal").await;
            assert_eq!(names_sent(&app), "Hal");
            assert_ne!(target.level(&app, "Hal"), target.highest());
            app.admin.delete("/v1/users/hal/offboard").await.ok();
        }
    }
}

#[tokio::test]
async fn a_model_shows_among_the_users_own_however_the_claim_spelled_them() {
    for (release, typed) in each(BEFORE_4, &["Hal", "hal", "HAL", "hal@local"]) {
        let app = with_hal(release, "").await;
        let body =
            json!({"kind": "model", "target": "alice/web", "user": typed, "access": "write"});
        let made = app.portal.post("/v1/grants", body).await.created();
        assert_eq!(made["id"], "model~prod~alice~web~hal");
        assert_eq!(names_sent(&app), "Hal");
        assert_eq!(app.juju.models_of("Hal"), ["alice/web"]);
    }
}

#[tokio::test]
async fn a_claim_leaves_nothing_that_breaks_the_model_when_its_user_is_added_again() {
    for release in BEFORE_4 {
        let app = with_hal(release, "").await;
        Route::Grant
            .claim(&app, &[&Target::web()], "hal", "write")
            .await;
        // Juju 3.6.20 deletes one grant more with a user, and takes an offer's first.
        Target::postgresql().set_by_hand(&app, "Hal", "read");
        app.juju.remove_user("Hal");
        app.juju.add_user("Hal");
        assert_eq!(
            Vec::from_iter(app.juju.levels(&web()).into_keys()),
            ["alice"]
        );
        let listed = app.admin.get(WEB).await.ok();
        assert_eq!(listed["incomplete"], json!([]));
    }
}

#[tokio::test]
async fn a_repair_sends_the_spelling_that_was_kept_across_a_restart() {
    for (release, user) in each(BEFORE_4, &["Hal", "Eve@external"]) {
        let mut app = with_hal(release, "drift.repair = true").await;
        let web = Target::web();
        Route::Expiry.claim(&app, &[&web], user, "write").await;
        for by_scan in [false, true] {
            web.set_by_hand(&app, user, "-");
            app.restart().await;
            app.juju.clear_calls();
            match by_scan {
                true => app.scan().await,
                false => _ = app.admin.act(&web.path("/reconcile")).await.ok(),
            }
            assert_eq!(names_sent(&app), user);
            assert_eq!(web.level(&app, user), "write");
        }
    }
}

#[tokio::test]
async fn a_release_by_the_returned_id_suspends_the_users_relation() {
    for (release, user) in each(BEFORE_4, &["Hal", "Eve@external"]) {
        let app = with_hal(release, "").await;
        let body = json!({"kind": "offer", "target": OFFER_URL, "user": user, "access": "consume"});
        let made = app.portal.post("/v1/grants", body).await.created();
        let id = made["id"].as_str().unwrap();
        assert_eq!(id, id.to_lowercase());
        app.juju.connect_relation(OFFER_URL, user);
        let path = format!("/v1/grants/{id}?allow_suspend=true");
        app.portal.delete(&path).await.ok();
        assert_eq!(names_sent(&app), user);
        assert!(app.juju.relation_suspended(OFFER_URL, user));
    }
}

#[tokio::test]
async fn every_end_of_a_claim_sends_an_external_user_as_the_claim_spelled_them() {
    for route in Route::ALL {
        let app = start("3.6.20").await;
        let offer = Target::postgresql();
        route
            .claim(&app, &[&offer], "Eve@external", "consume")
            .await;
        app.juju.connect_relation(OFFER_URL, "Eve@external");
        app.scan().await;
        route.finish(&app, &[&offer], "eve@external").await;
        assert_eq!(offer.level(&app, "Eve@external"), "-");
        assert!(app.juju.relation_suspended(OFFER_URL, "Eve@external"));
    }
}

#[tokio::test]
async fn removing_a_grant_made_by_hand_sends_the_accounts_spelling_and_not_the_offers() {
    for (release, route) in each(BEFORE_4, &[Route::Revoke, Route::Offboard, Route::Policy]) {
        let app = with_hal(release, "").await;
        let offer = Target::postgresql();
        offer.set_by_hand(&app, "Hal", "consume");
        app.juju.connect_relation(OFFER_URL, "Hal");
        if route == Route::Policy {
            let path = offer.path("/policy?allow_suspend=true");
            app.admin.put(&path, exclusive("read", "bob")).await.ok();
        } else {
            route.finish(&app, &[&offer], "hal").await;
        }
        assert_eq!(offer.level(&app, "Hal"), "-");
        assert!(app.juju.relation_suspended(OFFER_URL, "Hal"), "{route:?}");
    }
}

#[tokio::test]
async fn offboarding_one_spelling_on_juju_4_does_not_pass_over_the_other_in_silence() {
    let pairs = [("Dave@external", "dave@external"), ("Dave", "dave")];
    for (release, (named, other)) in each(JUJU_4, &pairs) {
        let app = start(release).await;
        let (web, offer) = (Target::web(), Target::postgresql());
        app.juju.add_user(named);
        web.set_by_hand(&app, other, "write");
        Route::Grant.claim(&app, &[&offer], named, "consume").await;
        let answer = &Route::Offboard.end(&app, &[&offer], named).await[0];
        assert_eq!(offer.level(&app, named), "-");
        assert!(
            web.level(&app, other) == "-"
                || answer.json["complete"] == false
                || mentions(&answer.json["warnings"], &[other]),
            "{}",
            answer.text
        );
    }
}

#[tokio::test]
async fn a_claim_on_juju_4_is_granted_as_spelled_and_warns_of_the_other_spelling() {
    let routes = [Route::RELEASING, &[Route::Expiry]].concat();
    for (release, route) in each(JUJU_4, &routes) {
        let app = start(release).await;
        for target in [Target::web(), Target::postgresql()] {
            target.set_by_hand(&app, "dave@external", "read");
            let made = route
                .claim(&app, &[&target], "Dave@external", "admin")
                .await;
            assert!(mentions(&made["warnings"], &["dave@external"]), "{made}");
            route.finish(&app, &[&target], "Dave@external").await;
            let levels = ["Dave@external", "dave@external"].map(|user| target.level(&app, user));
            assert_eq!(levels, ["-", "read"]);
        }
    }
}

#[tokio::test]
async fn a_dry_run_on_juju_4_warns_of_another_spelling_only_where_there_is_one() {
    let app = start("4.0.8").await;
    let web = Target::web();
    web.set_by_hand(&app, "dave@external", "read");
    for (user, warned) in [("Eve@external", false), ("Dave@external", true)] {
        let path = web.grant(user) + "?dry_run=true";
        let plan = app.portal.put(&path, access("write")).await.ok();
        assert_eq!(
            mentions(&plan["warnings"], &["@external"]),
            warned,
            "{plan}"
        );
    }
    assert_eq!(app.juju.counts().writes, 0);
}
