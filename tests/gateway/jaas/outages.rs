//! Neither a short list nor a leftover tuple proves anything.

use super::*;

/// The part is down for the calls of this method alone, as if it came back at once.
fn fail_during(app: &TestApp, part: Outage, method: &'static str) {
    let jaas = app.juju.clone();
    app.juju.set_hook(move |call| {
        jaas.set_outage(part, call.method == method);
        Fault::None
    });
}

#[tokio::test]
async fn in_an_outage_nothing_is_gone_missing_or_complete() {
    for (part, drops) in each(&[Outage::OpenFga, Outage::Database], &[false, true]) {
        let app = jaas().await;
        for target in of_each_kind() {
            Route::Grant
                .claim(&app, &[&target], BOB, target.highest())
                .await;
        }
        mail().set_by_hand(&app, BOB, "write");
        app.juju.add_model(ALICE, "new");
        app.juju.set_outage(part, true);
        if drops {
            app.juju.drop_connections();
        }
        assert!(app.gateway().scan_once().await.is_err());
        let unseen = Target::model("alice@example.com/new").grant(CAROL);
        app.admin
            .put(&unseen, access("read"))
            .await
            .problem(503, "juju-unavailable");
        app.admin.delete(&lab().grant(BOB)).await.expect(202);
        assert_eq!(offboard(&app, BOB).await.expect(202)["complete"], false);
        assert_eq!(
            app.admin.all("/v1/grants?state=target_gone").await,
            json!([])
        );

        app.juju.set_outage(part, false);
        retries(&app).await;
        for target in of_each_kind().into_iter().chain([mail()]) {
            assert_eq!(held(&app, &target, BOB), "", "{} after {part:?}", target.id);
        }
    }
}

#[tokio::test]
async fn a_short_list_is_made_up_for_by_the_links() {
    for method in ["AllModels", "Clouds"] {
        let app = jaas().await;
        let models = add_models(&app, 5);
        let all = app.admin.all("/v1/targets?limit=100").await;
        fail_during(&app, Outage::OpenFga, method);
        assert_eq!(app.admin.all("/v1/targets?limit=100").await, all);
        assert!(column(&all, "id").contains(&models[4].id));
        app.juju.clear_hook();
    }
}

#[tokio::test]
async fn a_database_that_fails_for_a_moment_removes_no_cloud() {
    let app = jaas().await;
    Route::Grant.claim(&app, &[&lab()], BOB, "admin").await;
    let (jaas, mut listings) = (app.juju.clone(), 0);
    app.juju.set_hook(move |call| {
        listings += usize::from(call.method == "ListRelationshipTuples");
        jaas.set_outage(Outage::Database, listings == 1 && call.method != "Clouds");
        jaas.set_outage(Outage::OpenFga, call.method == "Clouds");
        Fault::None
    });
    app.admin.delete(&lab().grant(BOB)).await.ok();
    app.juju.clear_hook();
    assert_eq!(held(&app, &lab(), BOB), "");
}

#[tokio::test]
async fn the_controller_behind_jaas_is_not_needed() {
    let app = jaas().await;
    app.juju.set_outage(Outage::Controller, true);
    for target in of_each_kind() {
        Route::Expiry
            .claim(&app, &[&target], BOB, target.highest())
            .await;
    }
    app.scan().await;
    app.after(3601).await;
    assert_eq!(
        of_each_kind().map(|target| held(&app, &target, BOB)),
        ["", "", "", ""]
    );
}

#[tokio::test]
async fn leftover_tuples_do_not_keep_an_offer_alive() {
    let app = jaas().await;
    Route::Grant
        .claim(&app, &[&catalogue()], BOB, "consume")
        .await;
    app.juju.destroy(&shop().place);
    let leftovers = app.juju.tuples();
    assert!(
        leftovers
            .iter()
            .any(|tuple| tuple.starts_with("user-bob@example.com consumer"))
    );
    app.portal
        .put(&catalogue().grant(CAROL), access("consume"))
        .await
        .problem(404, "target-not-found");
    app.scan().await;
    assert_eq!(catalogue().state(&app, BOB).await, "target_gone");
    assert_eq!(offboard(&app, BOB).await.ok()["complete"], true);
    assert_eq!(app.juju.tuples(), leftovers);
}

#[tokio::test]
async fn a_target_that_has_lost_its_link_is_not_gone() {
    let app = jaas().await;
    let targets = [shop(), catalogue()];
    for target in &targets {
        Route::Expiry.claim(&app, &[target], BOB, "admin").await;
        target.set_by_hand(&app, CAROL, "admin");
    }
    app.juju.set_tuple(
        &format!("{SHOP} model applicationoffer-alice@example.com/shop.catalogue"),
        false,
    );
    app.scan().await;
    assert_eq!(offboard(&app, CAROL).await.ok()["complete"], true);
    app.juju
        .set_tuple(&format!("controller-workload controller {SHOP}"), false);
    app.scan().await;
    app.after(3601).await;
    for target in &targets {
        assert_eq!(
            [BOB, CAROL].map(|user| held(&app, target, user)),
            ["", ""],
            "{}",
            target.id
        );
    }
}

#[tokio::test]
async fn a_destroyed_model_is_found_out_among_many() {
    let app = jaas().await;
    let models = add_models(&app, 8);
    let models = Vec::from_iter(&models);
    Route::UserSet.claim(&app, &models, BOB, "read").await;
    app.juju.destroy(&models[5].place);
    let before = app.juju.tuples();
    Route::UserSet
        .try_claim(&app, &models, CAROL, "read")
        .await
        .problem(404, "target-not-found");
    assert_eq!(app.juju.tuples(), before);
}

#[tokio::test]
async fn a_database_that_fails_during_an_offboarding_hides_no_relation() {
    for healthy_calls in 0..16 {
        let (app, targets) = (jaas().await, [mail(), catalogue()]);
        targets
            .iter()
            .for_each(|target| target.set_by_hand(&app, BOB, "admin"));
        app.admin.get("/v1/controllers").await.ok();
        let (jaas, mut calls) = (app.juju.clone(), 0);
        app.juju.set_hook(move |_| {
            calls += 1;
            jaas.set_outage(Outage::Database, calls > healthy_calls);
            Fault::None
        });
        let answer = offboard(&app, BOB).await;
        let is_clear = || {
            targets
                .iter()
                .all(|target| held(&app, target, BOB).is_empty())
        };
        assert!(answer.status == 202 || is_clear(), "{}", answer.text);
        app.juju.clear_hook();
        app.juju.set_outage(Outage::Database, false);
        retries(&app).await;
        assert!(is_clear());
    }
}

#[tokio::test]
async fn what_a_detached_cloud_brings_back_is_still_the_gateways() {
    let app = jaas().await;
    Route::Expiry.claim(&app, &[&lab()], BOB, "admin").await;
    app.juju.detach_cloud("lab");
    app.scan().await;
    assert_eq!(lab().state(&app, BOB).await, "target_gone");
    app.after(3601).await;
    app.juju.add_cloud("lab");
    assert_eq!(held(&app, &lab(), BOB), "admin");
    app.scan().await;
    retries(&app).await;
    assert_eq!(held(&app, &lab(), BOB), "");
}

#[tokio::test]
async fn a_model_that_no_list_has_is_found_by_its_full_name() {
    let app = jaas().await;
    app.juju
        .set_tuple(&format!("controller-workload controller {SHOP}"), false);
    for target in [shop(), catalogue()] {
        Route::Grant.claim(&app, &[&target], BOB, "admin").await;
    }
}
