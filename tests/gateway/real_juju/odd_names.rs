//! Names that Juju does not check, or reads as patterns.

use super::*;

#[tokio::test]
async fn a_claim_on_an_offer_ends_though_another_has_its_name_in_capitals() {
    for (release, route) in each(JUJU_4, Route::ALL) {
        let app = start(release).await;
        let [lower, upper] = ["alice/db.db", "alice/db.DB"].map(|url| {
            let uuid = app.juju.add_offer_by("alice", url);
            (Target::offer(url), uuid)
        });
        route.claim(&app, &[&lower.0], "bob", "consume").await;
        app.scan().await;
        let grant = app.admin.get(&lower.0.grant("bob")).await.ok();
        assert_eq!(grant["target_uuid"], lower.1);
        route.end(&app, &[&lower.0], "bob").await;
        assert_eq!(app.history(&lower.0.place, "bob"), "consume -");
        assert_eq!(app.history(&upper.0.place, "bob"), "");
    }
}

#[tokio::test]
async fn an_offer_in_capitals_does_not_stand_in_for_a_namesake_that_went() {
    for release in JUJU_4 {
        let app = start(release).await;
        let (lower, upper) = (Target::postgresql(), Target::offer("alice/db.PostgreSQL"));
        app.juju.add_offer_by("alice", "alice/db.PostgreSQL");
        app.juju.destroy(&lower.place);
        let refused = app.portal.put(&lower.grant("bob"), access("consume")).await;
        refused.problem(404, "target-not-found");
        assert_eq!(app.juju.counts().writes, 0);
        assert_eq!(upper.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn access_to_an_offer_in_capitals_is_not_taken_for_access_to_its_namesake() {
    for release in JUJU_4 {
        let app = start(release).await;
        let [lower, upper] = ["alice/db.db", "alice/db.DB"].map(|url| {
            app.juju.add_offer_by("alice", url);
            Target::offer(url)
        });
        upper.set_by_hand(&app, "bob", "admin");
        app.scan().await;
        assert_eq!(lower.state(&app, "bob").await, "");
        Route::Grant.claim(&app, &[&lower], "bob", "consume").await;
        Route::Grant.finish(&app, &[&lower], "bob").await;
        assert_eq!(
            [&lower, &upper].map(|one| one.level(&app, "bob")),
            ["-", "admin"]
        );
    }
}

#[tokio::test]
async fn offboarding_names_an_offer_that_juju_4_can_list_and_not_change() {
    for (release, name) in each(JUJU_4, &["db-1", "DB", "my_db"]) {
        let app = start(release).await;
        let url = format!("alice/db.{name}");
        app.juju.add_offer_by("carol", &url);
        Target::postgresql().set_by_hand(&app, "carol", "consume");
        let read = app.admin.get("/v1/users/carol").await.ok();
        let plan = app.admin.act("/v1/users/carol/offboard?dry_run=true").await;
        let answer = app.admin.act("/v1/users/carol/offboard").await;
        assert_eq!(app.level(&offer(), "carol"), "-");
        assert_eq!(app.level(&Place::offer(&url), "carol"), "admin");
        assert_eq!(answer.json["complete"], false, "{}", answer.text);
        for body in [answer.json, plan.json, read] {
            assert!(mentions(&body["incomplete"], &[name]), "{body}");
        }
    }
}

#[tokio::test]
async fn check_names_an_offer_that_juju_4_can_list_and_not_change() {
    for release in JUJU_4 {
        let setup = setup(release, "").await;
        setup.juju.add_offer_by("carol", "alice/db.db-1");
        let (_, report) = output(setup.command("check")).await;
        assert!(report.contains("db-1"), "{report}");
        assert_eq!(setup.juju.counts().writes, 0);
    }
}

/// dave is an admin of the second cloud, which the first one's name matches as a pattern.
async fn with_two_clouds(release: &str) -> (TestApp, Target, Target) {
    let app = start(release).await;
    let [dotted, dashed] = ["aws.eu", "aws-eu"].map(|name| {
        app.juju.add_cloud(name);
        Target::cloud(name)
    });
    dashed.set_by_hand(&app, "dave", "admin");
    (app, dotted, dashed)
}

#[tokio::test]
async fn a_claim_on_a_cloud_with_a_dot_is_stored_whatever_a_similar_cloud_holds() {
    for (release, route) in each(BEFORE_4, Route::ALL) {
        let (app, dotted, dashed) = with_two_clouds(release).await;
        let made = route.claim(&app, &[&dotted], "dave", "add-model").await;
        assert!(!mentions(&made["warnings"], &["already-held"]), "{made}");
        app.scan().await;
        route.finish(&app, &[&dotted], "dave").await;
        assert_eq!(app.history(&dotted.place, "dave"), "add-model -");
        let left = if route == Route::Offboard {
            "-"
        } else {
            "admin"
        };
        assert_eq!(dashed.level(&app, "dave"), left);
    }
}

#[tokio::test]
async fn a_grant_by_hand_on_a_cloud_with_a_dot_outlasts_a_higher_claim() {
    for release in BEFORE_4 {
        let (app, dotted, dashed) = with_two_clouds(release).await;
        dotted.set_by_hand(&app, "dave", "add-model");
        Route::Grant.claim(&app, &[&dotted], "dave", "admin").await;
        Route::Grant.finish(&app, &[&dotted], "dave").await;
        assert_eq!(app.history(&dotted.place, "dave"), "admin add-model");
        assert_eq!(dashed.level(&app, "dave"), "admin");
    }
}

#[tokio::test]
async fn an_exclusive_policy_on_a_cloud_with_a_dot_finishes_and_spares_a_similar_cloud() {
    for release in BEFORE_4 {
        let (app, dotted, dashed) = with_two_clouds(release).await;
        dotted.set_by_hand(&app, "carol", "admin");
        let body = exclusive("add-model", "bob");
        app.admin.put(&dotted.path("/policy"), body).await.ok();
        let levels = ["bob", "carol", "dave"].map(|user| dotted.level(&app, user));
        assert_eq!(levels, ["add-model", "-", "-"]);
        assert_eq!(dashed.level(&app, "dave"), "admin");
    }
}
