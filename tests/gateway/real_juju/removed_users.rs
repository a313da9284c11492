//! What a removed user keeps before Juju 4, and what Juju 4 hides once the name is used again.

use super::*;

/// Adds lea, and returns three offers and a cloud. Juju 3.6.20 deletes one such grant with its user.
fn estate(app: &TestApp) -> [Target; 4] {
    app.juju.add_user("lea");
    let offers = ["alice/db.redis", "alice/web.site"].map(|url| {
        app.juju.add_offer(url);
        Target::offer(url)
    });
    let [redis, site] = offers;
    [Target::postgresql(), redis, site, Target::cloud("aws")]
}

fn levels(app: &TestApp, targets: &[Target; 4]) -> [String; 4] {
    targets.each_ref().map(|target| target.level(app, "lea"))
}

async fn assert_held_grants_are_pending(app: &TestApp, targets: &[Target; 4]) {
    let held = targets.iter().filter(|one| one.level(app, "lea") != "-");
    let held = Vec::from_iter(held);
    assert!(held.len() >= 2, "Juju cannot revoke the offer grants yet");
    for target in held {
        assert_eq!(target.state(app, "lea").await, "pending", "{}", target.id);
    }
}

async fn assert_nothing_returns_with_the_name(app: &TestApp, targets: &[Target; 4]) {
    app.juju.add_user("lea");
    retries(app).await;
    assert_eq!(levels(app, targets), ["-"; 4]);
    assert_eq!(app.admin.all("/v1/grants?state=pending").await, json!([]));
}

#[tokio::test]
async fn claims_that_end_after_a_removal_stay_pending_and_do_not_return_with_the_name() {
    for (release, route) in each(BEFORE_4, Route::ALL) {
        let app = start(release).await;
        let targets = estate(&app);
        route.claim(&app, &targets.each_ref(), "lea", "admin").await;
        app.juju.remove_user("lea");
        for answer in route.end(&app, &targets.each_ref(), "lea").await {
            assert_ne!(answer.json["complete"], true, "{}", answer.text);
        }
        retries(&app).await;
        assert_eq!(targets[3].level(&app, "lea"), "-", "a cloud revoke works");
        assert_held_grants_are_pending(&app, &targets).await;
        assert_nothing_returns_with_the_name(&app, &targets).await;
    }
}

#[tokio::test]
async fn scans_and_restarts_do_not_forget_what_a_removed_user_keeps() {
    for (release, level) in each(BEFORE_4, &["read", "admin"]) {
        let mut app = start(release).await;
        let targets = estate(&app);
        let [offers @ .., cloud] = targets.each_ref();
        Route::Expiry.claim(&app, &offers, "lea", level).await;
        Route::Expiry.claim(&app, &[cloud], "lea", "admin").await;
        app.juju.remove_user("lea");
        app.scan().await;
        app.after(3601).await;
        app.scan().await;
        app.restart().await;
        app.after(86_400).await;
        app.scan().await;
        assert_held_grants_are_pending(&app, &targets).await;
        assert_nothing_returns_with_the_name(&app, &targets).await;
    }
}

#[tokio::test]
async fn claimed_grants_that_return_with_the_name_still_end_with_their_claims() {
    for release in BEFORE_4 {
        let app = start(release).await;
        let (targets, route) = (estate(&app), Route::Changes);
        route.claim(&app, &targets.each_ref(), "lea", "admin").await;
        app.juju.remove_user("lea");
        app.scan().await;
        app.juju.add_user("lea");
        app.scan().await;
        route.finish(&app, &targets.each_ref(), "lea").await;
        assert_eq!(levels(&app, &targets), ["-"; 4]);
    }
}

#[tokio::test]
async fn offboarding_is_not_complete_while_a_removed_user_holds_a_grant_made_by_hand() {
    for (release, scanned) in each(BEFORE_4, &[true, false]) {
        let app = start(release).await;
        let targets = estate(&app);
        for target in &targets {
            target.set_by_hand(&app, "lea", "admin");
        }
        if scanned {
            app.scan().await;
        }
        app.juju.remove_user("lea");
        for _ in 0..2 {
            let answer = app.admin.act("/v1/users/lea/offboard").await;
            assert_eq!(answer.json["complete"], false, "{}", answer.text);
            retries(&app).await;
        }
        assert_eq!(targets[3].level(&app, "lea"), "-", "a cloud revoke works");
        assert_held_grants_are_pending(&app, &targets).await;
        assert_nothing_returns_with_the_name(&app, &targets).await;
    }
}

#[tokio::test]
async fn revoke_reaches_grants_made_by_hand_that_no_list_shows_after_a_removal() {
    for release in BEFORE_4 {
        let app = start(release).await;
        let targets = estate(&app);
        for target in &targets {
            target.set_by_hand(&app, "lea", "admin");
        }
        app.juju.remove_user("lea");
        Route::Revoke.end(&app, &targets.each_ref(), "lea").await;
        assert_held_grants_are_pending(&app, &targets).await;
        assert_nothing_returns_with_the_name(&app, &targets).await;
    }
}

#[tokio::test]
async fn offboarding_a_removed_user_who_kept_nothing_is_complete() {
    for release in RELEASES {
        let app = start(release).await;
        let targets = estate(&app);
        Route::Grant
            .claim(&app, &[&Target::web()], "lea", "write")
            .await;
        app.juju.remove_user("lea");
        let answer = app.admin.act("/v1/users/lea/offboard").await.ok();
        assert_eq!(answer["complete"], true, "{answer}");
        assert_nothing_returns_with_the_name(&app, &targets).await;
        assert_eq!(app.level(&web(), "lea"), "-");
    }
}

#[tokio::test]
async fn only_a_missing_permission_proves_that_a_removed_user_has_left_an_offer() {
    let messages = [
        r#"offer "postgresql" not found"#,
        r#"model "5f1c0c6e-7d0b-4d5e-8a53-0f6f3c1d2e4b" not found"#,
        r#"user "lea" not found"#,
    ];
    for (release, message) in each(BEFORE_4, &messages) {
        let app = start(release).await;
        let (targets, route) = (estate(&app), Route::Changes);
        route.claim(&app, &targets.each_ref(), "lea", "admin").await;
        app.juju.remove_user("lea");
        app.juju.set_hook(move |call| match &*call.method {
            "ModifyOfferAccess" => Fault::RefuseItems {
                indexes: (0..call.items()).collect(),
                message: message.into(),
                code: "not found".into(),
            },
            _ => Fault::None,
        });
        route.end(&app, &targets.each_ref(), "lea").await;
        retries(&app).await;
        assert_held_grants_are_pending(&app, &targets).await;
        app.juju.clear_hook();
        assert_nothing_returns_with_the_name(&app, &targets).await;
    }
}

#[tokio::test]
async fn claims_end_at_once_on_juju_4_where_a_removal_deletes_every_grant() {
    for (release, route) in each(JUJU_4, &[Route::Changes, Route::Offboard]) {
        let app = start(release).await;
        let targets = estate(&app);
        route.claim(&app, &targets.each_ref(), "lea", "admin").await;
        app.juju.remove_user("lea");
        route.finish(&app, &targets.each_ref(), "lea").await;
        assert_nothing_returns_with_the_name(&app, &targets).await;
    }
}

async fn with_dave_added_again(release: &str, settings: &str) -> TestApp {
    let app = start_with(release, settings).await;
    app.juju.remove_user("dave");
    app.juju.add_user("dave");
    app
}

#[tokio::test]
async fn a_name_used_again_on_juju_4_is_not_left_a_superuser() {
    for (release, route) in each(JUJU_4, Route::ALL) {
        let app = with_dave_added_again(release, "").await;
        let controller = Target::controller();
        route.claim(&app, &[&controller], "dave", "superuser").await;
        app.scan().await;
        route.finish(&app, &[&controller], "dave").await;
        assert_ne!(controller.level(&app, "dave"), "superuser");
        assert_ne!(controller.state(&app, "dave").await, "pending");
    }
}

#[tokio::test]
async fn revoke_and_offboarding_reach_the_hidden_controller_grant_of_a_name_used_again() {
    for (release, route) in each(JUJU_4, Route::SWEEPING) {
        let app = with_dave_added_again(release, "").await;
        let controller = Target::controller();
        controller.set_by_hand(&app, "dave", "superuser");
        route.finish(&app, &[&controller], "dave").await;
        assert_eq!(controller.level(&app, "dave"), "-");
    }
}

#[tokio::test]
async fn repairing_scans_write_nothing_for_the_hidden_grant_of_a_name_used_again() {
    for release in JUJU_4 {
        let app = with_dave_added_again(release, "drift.repair = true").await;
        let controller = Target::controller();
        Route::Grant
            .claim(&app, &[&controller], "dave", "superuser")
            .await;
        let before = app.actions("user=dave").await;
        app.juju.clear_calls();
        for _ in 0..3 {
            app.after(300).await;
            app.scan().await;
        }
        assert_eq!(changes_sent(&app), [] as [Value; 0]);
        assert_eq!(app.actions("user=dave").await, before);
        assert_eq!(controller.level(&app, "dave"), "superuser");
    }
}
