//! Juju's own accounts and a model's creator, under policies that would strip them.

use super::*;

const OWN: [&str; 2] = ["juju-metrics", "juju-metrics-r0"];

async fn with_jujus_accounts(release: &str, settings: &str) -> TestApp {
    let app = start_with(release, settings).await;
    for user in OWN {
        Target::controller().set_by_hand(&app, user, "login");
    }
    app
}

fn own_levels(app: &TestApp) -> [String; 2] {
    OWN.map(|user| app.level(&Place::Controller, user))
}

#[tokio::test]
async fn an_exclusive_policy_on_the_controller_spares_jujus_own_accounts_and_no_lookalike() {
    for release in RELEASES {
        let app = with_jujus_accounts(release, "drift.repair = true").await;
        let (controller, others) = (Target::controller(), ["juju-metricsx", "my-juju-metrics"]);
        for user in others {
            app.juju.add_user(user);
        }
        let body = exclusive("login", "bob");
        app.admin.put(&controller.path("/policy"), body).await.ok();
        assert_eq!(own_levels(&app), ["login"; 2]);
        assert_eq!(others.map(|user| controller.level(&app, user)), ["-"; 2]);

        app.juju.add_user("juju-metrics-r1");
        app.admin.act(&controller.path("/reconcile")).await.ok();
        app.scan().await;
        assert_eq!(own_levels(&app), ["login"; 2]);
        assert_eq!(controller.level(&app, "juju-metrics-r1"), "login");
    }
}

#[tokio::test]
async fn revoke_and_offboarding_spare_jujus_own_accounts_and_say_so() {
    for (release, route) in each(&["3.6.20", "4.0.8"], Route::SWEEPING) {
        let app = with_jujus_accounts(release, "").await;
        for user in OWN {
            let answer = &route.end(&app, &[&Target::controller()], user).await[0];
            assert_eq!(own_levels(&app), ["login"; 2]);
            assert!(
                mentions(&answer.json["warnings"], &["protected"]),
                "{}",
                answer.text
            );
        }
    }
}

#[tokio::test]
async fn an_import_leaves_jujus_own_accounts_out_of_the_policy() {
    for release in ["3.6.20", "4.0.8"] {
        let app = with_jujus_accounts(release, "").await;
        let controller = Target::controller();
        app.admin.act(&controller.path("/import")).await.ok();
        app.admin.delete(&controller.path("/policy")).await.ok();
        assert_eq!(own_levels(&app), ["login"; 2]);
        assert_eq!(controller.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn an_exclusive_policy_does_not_strip_a_models_creator_in_silence() {
    for release in JUJU_4 {
        let app = start(release).await;
        app.juju.add_model_by("carol", "team", "web");
        let model = Target::model("team/web");
        model.set_by_hand(&app, USERNAME, "admin");
        for query in ["?dry_run=true", ""] {
            let path = model.path("/policy") + query;
            let answer = app.admin.put(&path, exclusive("read", "bob")).await;
            if answer.status == 409 {
                assert!(answer.text.contains("carol"), "{}", answer.text);
                assert_eq!(app.juju.counts().writes, 0);
                continue;
            }
            let answer = answer.ok();
            let kept =
                model.level(&app, "carol") == "admin" && !mentions(&answer["changes"], &["carol"]);
            assert!(
                kept || mentions(&answer["warnings"], &["carol"]),
                "{answer}"
            );
            assert_eq!(model.level(&app, "bob") == "read", query.is_empty());
        }
    }
}
