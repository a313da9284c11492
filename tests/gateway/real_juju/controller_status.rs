//! What an operator is told of a disabled account, an upgrade, and a user whom Juju will not remove.

use super::*;

#[tokio::test]
async fn offboarding_before_juju_4_says_to_grant_login_before_removing_the_user() {
    for release in BEFORE_4 {
        let app = start(release).await;
        for (query, left) in [("?dry_run=true", "login"), ("", "-")] {
            let path = format!("/v1/users/bob/offboard{query}");
            let answer = app.admin.act(&path).await.ok();
            assert_eq!(app.level(&Place::Controller, "bob"), left);
            assert!(
                mentions(&answer["warnings"], &["login", "remove-user"]),
                "{answer}"
            );
        }
    }
}

#[tokio::test]
async fn offboarding_gives_no_advice_on_removal_where_none_is_needed() {
    for (release, user) in [("3.6.20", "eve@external"), ("4.0.8", "bob")] {
        let app = start(release).await;
        Target::controller().set_by_hand(&app, user, "login");
        let answer = app
            .admin
            .act(&format!("/v1/users/{user}/offboard"))
            .await
            .ok();
        assert_eq!(app.level(&Place::Controller, user), "-");
        assert!(!mentions(&answer["warnings"], &["remove-user"]), "{answer}");
    }
}

#[test]
fn the_offboarding_recipe_says_to_grant_login_before_removing_the_user() {
    let mut recipes = include_str!("../../../docs/recipes.md").split("\n## ");
    let recipe = recipes.find(|one| one.starts_with("Offboard")).unwrap();
    assert!(
        recipe.contains("login") && recipe.contains("remove-user"),
        "{recipe}"
    );
}

async fn disconnected(app: &TestApp) -> bool {
    let metrics = app.anonymous.get("/metrics").await.text;
    !metrics.contains("jag_controllers_disconnected 0\n")
}

#[tokio::test]
async fn an_account_disabled_while_connected_is_a_matter_of_rights_and_shows_in_the_status() {
    for release in RELEASES {
        let app = start(release).await;
        for target in Target::of_each_kind() {
            let (path, level) = (target.grant("bob"), target.highest());
            Route::Grant.claim(&app, &[&target], "carol", level).await;
            assert_eq!(status(&app.admin).await["status"], "connected");
            assert!(!disconnected(&app).await);

            app.juju.disable_user(USERNAME);
            app.admin
                .put(&path, access(level))
                .await
                .problem(502, "juju-rights");
            assert_ne!(target.level(&app, "bob"), level);
            let status = status(&app.admin).await;
            assert_ne!(status["status"], "connected");
            assert!(status["last_error"].is_string(), "{status}");
            assert!(disconnected(&app).await);
            app.juju.enable_user(USERNAME);
        }
    }
}

#[tokio::test]
async fn an_expiry_waits_for_a_disabled_account_and_takes_no_target_for_gone() {
    for release in RELEASES {
        let app = start(release).await;
        let targets = [&Target::web(), &Target::postgresql(), &Target::cloud("aws")];
        Route::Expiry.claim(&app, &targets, "bob", "admin").await;
        app.juju.disable_user(USERNAME);
        app.after(3601).await;
        _ = app.gateway().scan_once().await;
        assert_ne!(status(&app.admin).await["status"], "connected");
        assert_eq!(
            app.admin.all("/v1/grants?state=target_gone").await,
            json!([])
        );
        app.juju.enable_user(USERNAME);
        retries(&app).await;
        assert_eq!(targets.map(|target| target.level(&app, "bob")), ["-"; 3]);
    }
}

#[tokio::test]
async fn the_status_says_that_juju_is_upgrading_until_it_is_done() {
    for release in RELEASES {
        let app = start(release).await;
        app.juju.set_upgrading(true);
        let refused = app.portal.put(BOB_ON_WEB, access("write")).await;
        refused.problem(503, "juju-unavailable");
        let during = status(&app.admin).await;
        assert_ne!(during["status"], "connected");
        assert!(during.to_string().contains("upgrad"), "{during}");
        assert!(disconnected(&app).await);

        app.juju.set_upgrading(false);
        app.portal.put(BOB_ON_WEB, access("read")).await.created();
        assert_eq!(app.history(&web(), "bob"), "read");
        assert_eq!(status(&app.admin).await["status"], "connected");
    }
}

#[tokio::test]
async fn the_log_tells_of_an_upgrade_once_however_often_the_gateway_logs_in() {
    let setup = setup("3.6.20", "").await;
    let juju = &setup.juju;
    juju.set_upgrading(true);
    let gateway = setup.serve().await;
    eventually("it has tried again and again", async || {
        juju.counts().logins >= 3
    })
    .await;
    let during = status(&gateway.client).await;
    assert!(during.to_string().contains("upgrad"), "{during}");
    assert_eq!(logged(&gateway, "upgrad").len(), 1, "{}", gateway.log());
    assert!(
        logged(&gateway, "lost the connection").len() <= 1,
        "{}",
        gateway.log()
    );

    juju.set_upgrading(false);
    eventually("it connects by itself", async || {
        status(&gateway.client).await["status"] == "connected"
    })
    .await;
}
