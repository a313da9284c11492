//! Due work is taken in bulk, and is bounded however much of it there is.

use super::*;

#[tokio::test]
async fn claims_that_expire_together_share_their_calls() {
    for release in BOTH {
        let app = start(release).await;
        let models = add_models(&app, 250);
        lend(&app, &models).await.ok();
        app.juju.clear_calls();
        app.after(3601).await;
        assert_eq!(held(&app, &models), 0);
        assert_eq!(count_calls(&app, Call::is_write), 3);
    }
}

#[tokio::test]
async fn offers_in_many_models_share_their_reads() {
    for release in BOTH {
        let app = start(release).await;
        let mut offers = Vec::new();
        // Two owners' models have the same names, which Juju confuses within one call.
        for (owner, number) in each(&["alice", "carol"], &Vec::from_iter(0..40)) {
            let url = format!("{owner}/m{number}.db");
            app.juju.add_model(owner, &format!("m{number}"));
            app.juju.add_offer(&url);
            offers.push(Target::offer(&url));
        }
        offers[41].set_by_hand(&app, "bob", "consume");
        lend(&app, &offers).await.ok();
        app.juju.clear_calls();
        app.after(3601).await;
        assert_eq!(held(&app, &offers), 1);
        assert_eq!(offers[41].level(&app, "bob"), "consume");
        let calls = count_calls(&app, |_| true);
        assert!(calls <= 20, "{calls}");
    }
}

#[tokio::test]
async fn destroyed_models_that_are_found_together_share_a_listing() {
    for has_edge in [false, true] {
        let mut app = start("3.6.20").await;
        if has_edge {
            app.add_edge(Dialect::Juju36).await;
        }
        let models = add_models(&app, 120);
        lend(&app, &models).await.ok();
        for model in models.iter().step_by(2) {
            app.juju.destroy(&model.place);
        }
        app.juju.clear_calls();
        app.after(3601).await;
        assert_eq!(held(&app, &models), 0);
        assert_eq!(
            app.admin.all("/v1/grants?manager=local:ops").await,
            json!([])
        );
        let listings = count_calls(&app, |call| call.method == "ListModels");
        assert!(listings <= 6, "{listings}");
    }
}

#[tokio::test]
async fn unanswered_changes_are_watched_in_bulk() {
    let app = start("3.6.20").await;
    let models = add_models(&app, 200);
    let mut writes = 0;
    app.juju.set_hook(move |call| {
        writes += usize::from(call.is_write());
        match call.is_write() && writes <= 2 {
            true => Fault::HangUpAndHold,
            false => Fault::None,
        }
    });
    lend(&app, &models).await.ok();
    let targets = ids(&Vec::from_iter(&models));
    let release = json!({"release": [{"targets": targets, "users": ["bob"]}]});
    app.admin.post("/v1/changes", release).await.ok();
    app.juju.clear_calls();
    app.after(3).await;
    assert_eq!(count_calls(&app, |call| call.method == "ModelInfo"), 2);

    app.juju.release_held();
    assert!(held(&app, &models) >= 100);
    app.after(3).await;
    assert_eq!(held(&app, &models), 0);
}

#[tokio::test]
async fn logins_start_no_second_attempt_at_a_target() {
    let app = start("3.6.20").await;
    let models = add_models(&app, 150);
    lend(&app, &models).await.ok();
    app.juju.set_down(true);
    let releasing = app.admin.post("/v1/users/bob/offboard", json!({}));
    releasing.await.expect(202);
    stall(&app.juju, |_| true);
    app.juju.set_down(false);
    app.gateway().start_jobs();
    for _ in 0..3 {
        app.juju.clear_calls();
        let reads = || count_calls(&app, |call| call.method == "ModelInfo");
        eventually("the work is tried again", async || reads() > 0).await;
        let tasks = tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks();
        assert!(tasks < 100, "{tasks}");
        app.juju.drop_connections();
    }
    app.juju.clear_hook();
    app.juju.drop_connections();
    eventually("bob is lowered", async || held(&app, &models) == 0).await;
}

#[tokio::test]
async fn an_offboarding_does_not_wait_afresh_for_each_hundred_targets() {
    for only_writes in [false, true] {
        let mut app = start("3.6.20").await;
        let models = add_models(&app, 600);
        lend(&app, &models).await.ok();
        let patient = app.setup.settings.clone();
        app.setup
            .edit("\n[auth.local]", "juju.timeout = '1s'\n[auth.local]");
        app.restart().await;
        stall(&app.juju, move |call| call.is_write() || !only_writes);
        app.juju.clear_calls();
        app.admin.act("/v1/users/bob/offboard").await.expect(202);
        let method = ["ListModels", "ModifyModelAccess"][usize::from(only_writes)];
        assert!(count_calls(&app, |call| call.method == method) <= 3);
        assert!(count_calls(&app, |call| call.method == "ModelInfo" && call.items() > 1) <= 3);
        assert_eq!(
            app.admin.all("/v1/grants?manager=local:ops").await,
            json!([])
        );

        app.juju.clear_hook();
        app.juju.discard_held();
        app.setup.settings = patient;
        app.restart().await;
        retries(&app).await;
        assert_eq!(held(&app, &models), 0);
    }
}

#[tokio::test]
async fn a_grant_that_a_later_release_wrote_holds_up_no_other_in_its_batch() {
    let app = start("3.6.20").await;
    let models = add_models(&app, 3);
    lend(&app, &models).await.ok();
    let spoil = "UPDATE claims SET level = 'overlord' WHERE target_key IN \
        (SELECT target_key FROM targets WHERE address = 'model~prod~alice~m0')";
    app.setup.database.execute(spoil).await;
    app.clock.advance(std::time::Duration::from_secs(3601));
    app.gateway().start_jobs();
    eventually("the others end", async || held(&app, &models[1..]) == 0).await;
    assert_eq!(models[0].level(&app, "bob"), "admin");
}
