//! Juju logs every call of a connection that makes one call which is not on its read-only list.

use super::*;

/// Has a hundred models with an offer each, and has scanned them twice.
async fn scanned_estate(release: &str, settings: &str) -> TestApp {
    let app = start_with(release, settings).await;
    for number in 0..add_models(&app, 100).len() {
        app.juju.add_offer(&format!("alice/app{number:03}.api"));
    }
    app.scan().await;
    app.scan().await;
    app.juju.clear_calls();
    app
}

#[track_caller]
fn assert_few_calls_were_logged(app: &TestApp) {
    let counts = app.juju.counts();
    assert!(counts.audit_logged < 100, "{counts:?}");
}

#[tokio::test]
async fn scans_stay_out_of_jujus_audit_log_whatever_is_written_meanwhile() {
    for release in ["2.9.57", "3.6.20", "4.0.8"] {
        let app = scanned_estate(release, "").await;
        let (web, watched) = (Target::web(), Target::offer("alice/app050.api"));
        for user in ["bob", "carol", "dave"] {
            watched.set_by_hand(&app, user, "consume");
            let targets = [&web];
            tokio::join!(
                app.scan(),
                Route::Grant.claim(&app, &targets, user, "write")
            );
            assert_eq!(watched.state(&app, user).await, "unmanaged");
        }
        assert_few_calls_were_logged(&app);
    }
}

#[tokio::test]
async fn a_scan_that_repairs_has_only_its_repairs_logged() {
    let app = scanned_estate("3.6.20", "drift.repair = true").await;
    let web = Target::web();
    Route::Grant.claim(&app, &[&web], "bob", "write").await;
    for _ in 0..3 {
        web.set_by_hand(&app, "bob", "-");
        app.scan().await;
        assert_eq!(web.level(&app, "bob"), "write");
    }
    assert_few_calls_were_logged(&app);
}

#[tokio::test]
async fn reading_a_model_whose_cloud_is_down_does_not_put_the_scan_in_the_log() {
    let app = scanned_estate("3.6.20", "").await;
    Target::web().set_by_hand(&app, USERNAME, "read");
    app.juju.break_model("alice/web", true);
    for _ in 0..3 {
        app.scan().await;
    }
    assert_few_calls_were_logged(&app);
}

#[tokio::test]
async fn a_scan_leaves_no_connection_open_whose_calls_juju_would_keep_in_memory() {
    for release in RELEASES {
        let app = start(release).await;
        Route::Grant
            .claim(&app, &[&Target::web()], "bob", "write")
            .await;
        for _ in 0..3 {
            app.scan().await;
        }
        eventually("only the connection that writes is left", async || {
            app.juju.open_connections() == 1
        })
        .await;
    }
}
