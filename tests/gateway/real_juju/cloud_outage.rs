//! Models whose cloud is down, silent or slow, on which `ModelInfo` depends and access does not.

use std::time::Duration;

use super::*;

/// Juju 4 asks the controller's cloud, whichever model is read.
fn break_cloud(app: &TestApp, release: &str) {
    match JUJU_4.contains(&release) {
        true => app.juju.break_controller_cloud(true),
        false => app.juju.break_model("alice/web", true),
    }
}

#[tokio::test]
async fn a_claim_ends_at_the_level_given_by_hand_while_the_cloud_is_down() {
    for (release, route) in each(RELEASES, Route::ALL) {
        let app = start(release).await;
        let web = Target::web();
        if BEFORE_4.contains(&release) {
            web.set_by_hand(&app, USERNAME, "read");
        }
        web.set_by_hand(&app, "bob", "read");
        route.claim(&app, &[&web], "bob", "admin").await;
        break_cloud(&app, release);
        route.end(&app, &[&web], "bob").await;
        app.after(5).await;
        let left = route.leaves("read");
        assert_eq!(app.history(&web.place, "bob"), format!("admin {left}"));
        assert_ne!(web.state(&app, "bob").await, "pending");
    }
}

#[tokio::test]
async fn claims_scans_and_repairs_go_on_while_the_cloud_is_down() {
    for release in RELEASES {
        let app = start(release).await;
        let web = Target::web();
        web.set_by_hand(&app, USERNAME, "admin");
        web.set_by_hand(&app, "carol", "write");
        break_cloud(&app, release);
        Route::Policy
            .claim(&app, &[&web], "eve@external", "write")
            .await;
        web.set_by_hand(&app, "eve@external", "read");
        app.scan().await;
        assert_eq!(web.state(&app, "carol").await, "unmanaged");
        assert_eq!(web.state(&app, "eve@external").await, "drifted");
        app.admin.act(&web.path("/reconcile")).await.ok();
        assert_eq!(web.level(&app, "eve@external"), "write");
    }
}

#[tokio::test]
async fn revoke_and_offboarding_need_neither_the_cloud_nor_a_grant_for_the_account() {
    for (release, route) in each(BEFORE_4, Route::SWEEPING) {
        let app = start(release).await;
        let web = Target::web();
        break_cloud(&app, release);
        for user in ["bob", "eve@external"] {
            web.set_by_hand(&app, user, "write");
            route.end(&app, &[&web], user).await;
            app.after(5).await;
            assert_eq!(web.level(&app, user), "-");
            assert_eq!(web.level(&app, USERNAME), "-");
        }
    }
}

#[tokio::test]
async fn a_local_users_claim_expires_with_neither_the_cloud_nor_a_grant_for_the_account() {
    for release in BEFORE_4 {
        let app = start(release).await;
        let web = Target::web();
        web.set_by_hand(&app, "bob", "read");
        Route::Expiry.claim(&app, &[&web], "bob", "admin").await;
        break_cloud(&app, release);
        app.after(3601).await;
        app.after(5).await;
        assert_eq!(app.history(&web.place, "bob"), "admin read");
        assert_eq!(web.level(&app, USERNAME), "-");
    }
}

#[tokio::test]
async fn a_local_namesakes_level_is_not_taken_for_an_external_users() {
    for release in BEFORE_4 {
        let app = start(release).await;
        let web = Target::web();
        web.set_by_hand(&app, "bob", "admin");
        Route::Expiry
            .claim(&app, &[&web], "bob@external", "write")
            .await;
        break_cloud(&app, release);
        app.after(3601).await;
        app.scan().await;
        app.juju.break_model("alice/web", false);
        retries(&app).await;
        assert_eq!(app.history(&web.place, "bob@external"), "write -");
        assert_eq!(web.level(&app, "bob"), "admin");
    }
}

/// No `ModelInfo` that names alice/web is answered. bob has `write` on alice/db by hand.
async fn with_a_silent_model(release: &str) -> TestApp {
    let app = start_with(release, "juju.timeout = '1s'").await;
    let found = app.admin.get("/v1/targets?kind=model&name=web").await.ok();
    let uuid = column(&found["items"], "uuid");
    app.juju.set_hook(move |call| {
        match call.method == "ModelInfo" && call.params.to_string().contains(&uuid) {
            true => Fault::Hold,
            false => Fault::None,
        }
    });
    Target::db().set_by_hand(&app, "bob", "write");
    app
}

#[tokio::test]
async fn a_model_that_never_answers_hides_no_other_from_the_scan() {
    let case = async |release| {
        let app = with_a_silent_model(release).await;
        let mut scans = 0;
        while Target::db().state(&app, "bob").await != "unmanaged" {
            assert!(scans < 3, "bob's grant is still unseen on {release}");
            _ = app.gateway().scan_once().await;
            scans += 1;
        }
        assert_eq!(app.juju.counts().writes, 0);
    };
    tokio::join!(case("3.6.20"), case("4.0.8"));
}

#[tokio::test]
async fn a_model_that_never_answers_hides_no_other_from_the_read_of_a_user() {
    let app = with_a_silent_model("3.6.20").await;
    let read = app.admin.get("/v1/users/bob").await.ok();
    assert!(
        mentions(&read["grants"], &["model~prod~alice~db~bob"]),
        "{read}"
    );
    assert!(
        !mentions(&read["incomplete"], &["model~prod~alice~db"]),
        "{read}"
    );
}

#[tokio::test]
async fn a_model_that_never_answers_keeps_no_other_from_an_offboarding() {
    let app = with_a_silent_model("3.6.20").await;
    app.admin.act("/v1/users/bob/offboard").await;
    app.after(5).await;
    assert_eq!(Target::db().level(&app, "bob"), "-");
}

#[tokio::test]
async fn a_write_on_more_slow_models_than_one_read_has_time_for_succeeds() {
    let case = async |release, route: Route| {
        let app = start_with(release, "juju.timeout = '1500ms'").await;
        let models = add_models(&app, 100);
        let models = Vec::from_iter(&models);
        app.juju
            .set_method_latency("ModelInfo", Duration::ZERO, Duration::from_millis(20));
        let mut answer = route.try_claim(&app, &models, "bob", "write").await;
        if answer.status == 503 {
            answer = route.try_claim(&app, &models, "bob", "write").await;
        }
        assert!(matches!(answer.status, 200 | 202), "{}", answer.text);
        eventually("bob is on every model", async || {
            app.after(1).await;
            models
                .iter()
                .all(|model| model.level(&app, "bob") == "write")
        })
        .await;
    };
    tokio::join!(
        case("3.6.20", Route::UserSet),
        case("2.9.57", Route::Changes)
    );
}
