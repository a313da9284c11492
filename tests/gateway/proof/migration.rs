//! A lowering follows a model that moves to another controller.

use super::*;

/// Claims `admin` for bob on the model alice/db and on its offer.
async fn claimed(release: &str, route: Route) -> (TestApp, Simulator, [Target; 2]) {
    let mut app = start(release).await;
    let dialect = if release == V4 {
        Dialect::Juju4
    } else {
        Dialect::Juju36
    };
    let edge = app.add_edge(dialect).await;
    let targets = [Target::db(), Target::postgresql()];
    route.claim(&app, &targets.each_ref(), "bob", "admin").await;
    (app, edge, targets)
}

#[track_caller]
fn assert_lowered(edge: &Simulator, targets: &[Target; 2]) {
    let levels = targets.each_ref().map(|one| edge.level(&one.place, "bob"));
    assert_eq!(levels, [None, None]);
}

#[tokio::test]
async fn a_model_is_not_gone_while_a_controller_that_may_have_it_is_down() {
    for (release, route) in each(BOTH, &[Route::Grant, Route::Changes]) {
        let (app, edge, targets) = claimed(release, route).await;
        app.juju.migrate("alice/db", &edge);
        edge.set_down(true);
        for answer in route.try_end(&app, &targets.each_ref(), "bob").await {
            answer.expect(202);
        }
        for target in &targets {
            assert_eq!(target.state(&app, "bob").await, "pending");
            assert_eq!(edge.level(&target.place, "bob").unwrap(), "admin");
        }
    }
}

#[tokio::test]
async fn a_migrated_model_is_lowered_when_its_new_controller_comes_back() {
    let mut cases = each(&[V3], Route::ALL);
    cases.push((V4, Route::Grant));
    for (release, route) in cases {
        let (app, edge, targets) = claimed(release, route).await;
        app.juju.migrate("alice/db", &edge);
        edge.set_down(true);
        route.end(&app, &targets.each_ref(), "bob").await;
        retries(&app).await;
        edge.set_down(false);
        retries(&app).await;
        assert_lowered(&edge, &targets);
    }
}

#[tokio::test]
async fn a_model_is_not_gone_while_a_controller_that_may_have_it_answers_with_errors() {
    let (app, edge, targets) = claimed(V3, Route::Grant).await;
    app.juju.migrate("alice/db", &edge);
    edge.set_hook(|call| match call.is_login() || call.is_ping() {
        true => Fault::None,
        false => Fault::Fail {
            message: "no reachable servers".into(),
            code: String::new(),
        },
    });
    for answer in Route::Grant.try_end(&app, &targets.each_ref(), "bob").await {
        answer.expect(202);
    }
    edge.clear_hook();
    retries(&app).await;
    assert_lowered(&edge, &targets);
}

#[tokio::test]
async fn a_claim_that_ends_after_the_export_is_lowered_on_the_copy() {
    let mut cases = each(
        &[V3],
        &[
            Route::Grant,
            Route::Policy,
            Route::Expiry,
            Route::Revoke,
            Route::Offboard,
        ],
    );
    cases.push((V4, Route::Changes));
    for (release, route) in cases {
        let (app, edge, targets) = claimed(release, route).await;
        app.juju.begin_migration("alice/db", &edge);
        route.end(&app, &targets.each_ref(), "bob").await;
        retries(&app).await;
        app.juju.finish_migration("alice/db", &edge);
        scan_and_retry(&app).await;
        assert_lowered(&edge, &targets);
    }
}

#[tokio::test]
async fn a_claim_keeps_its_spelling_where_the_new_controller_lists_no_such_user() {
    let mut app = start(V3).await;
    let edge = app.add_edge(Dialect::Juju4).await;
    Target::web().give(&app, "Eve@external", "admin").await;
    Target::web().set_by_hand(&app, "Eve@external", "-");
    app.juju.migrate("alice/web", &edge);
    edge.set_level(&web(), USERNAME, Some("admin"));
    app.scan().await;
    let reconcile = "/v1/targets/model~edge~alice~web/reconcile";
    app.admin.act(reconcile).await.ok();
    let levels = ["Eve@external", "eve@external"].map(|user| edge.level(&web(), user));
    assert_eq!(levels, [Some("admin".into()), None]);
}

#[tokio::test]
async fn a_migration_is_not_over_because_juju_stops_telling_of_it() {
    for (release, target) in each(BOTH, &[0, 1]) {
        let (app, edge, targets) = claimed(release, Route::Grant).await;
        app.juju.begin_migration("alice/db", &edge);
        Route::Grant.end(&app, &[&targets[target]], "bob").await;
        app.juju.set_hook(|call| match &*call.method {
            "ModelInfo" => Fault::Fail {
                message: "the cloud does not answer".into(),
                code: String::new(),
            },
            _ => Fault::None,
        });
        retries(&app).await;
        app.juju.finish_migration("alice/db", &edge);
        app.juju.clear_hook();
        scan_and_retry(&app).await;
        assert_eq!(edge.level(&targets[target].place, "bob"), None);
    }
}

#[tokio::test]
async fn a_lowering_whose_answer_is_lost_after_the_export_is_repeated_on_the_copy() {
    for (release, target) in each(BOTH, &[0, 1]) {
        let (app, edge, targets) = claimed(release, Route::Grant).await;
        let target = &targets[target];
        app.juju.begin_migration("alice/db", &edge);
        app.juju
            .fault_next(target.write_method(), Fault::HangUpAfter);
        Route::Grant.end(&app, &[target], "bob").await;
        app.juju.finish_migration("alice/db", &edge);
        scan_and_retry(&app).await;
        assert_eq!(edge.level(&target.place, "bob"), None);
    }
}
