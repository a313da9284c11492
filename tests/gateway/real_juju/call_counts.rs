//! How many calls a write costs, and that it asks only about the users whom it names.

use std::time::Duration;

use super::*;

/// The methods called, without logins and pings.
fn methods(app: &TestApp) -> Vec<String> {
    let calls = app.juju.calls().into_iter();
    let calls = calls.filter(|call| !call.is_login() && !call.is_ping());
    calls.map(|call| call.method).collect()
}

/// Leaves the connection open, the target known and the counts at nothing.
async fn warm(app: &TestApp, target: &Target) {
    Route::Grant
        .claim(app, &[target], "carol", target.highest())
        .await;
    app.juju.clear_calls();
}

#[tokio::test]
async fn a_warm_grant_on_a_model_is_a_read_at_most_one_lookup_beside_it_and_a_write() {
    for release in RELEASES {
        let app = start(release).await;
        warm(&app, &Target::web()).await;
        // Calls that are sent together are then in flight together.
        app.juju
            .set_latency(Duration::from_millis(100), Duration::ZERO);
        Route::Grant
            .claim(&app, &[&Target::web()], "bob", "write")
            .await;
        let (mut methods, counts) = (methods(&app), app.juju.counts());
        assert_eq!(methods.pop().unwrap(), "ModifyModelAccess");
        methods.sort();
        assert!(
            methods == ["ModelInfo"] || methods == ["ModelInfo", "UserInfo"],
            "{methods:?}"
        );
        assert_eq!(counts.most_in_flight, methods.len());
        assert_eq!((counts.logins, counts.listings_of_everyone), (0, 0));
    }
}

#[tokio::test]
async fn a_warm_grant_on_any_other_target_is_a_handful_of_calls() {
    for (release, user) in each(RELEASES, &["bob", "eve@external"]) {
        let app = start(release).await;
        for target in &Target::of_each_kind()[1..] {
            warm(&app, target).await;
            Route::Grant
                .claim(&app, &[target], user, target.highest())
                .await;
            let counts = app.juju.counts();
            assert!(counts.calls <= 5, "{:?}", methods(&app));
            assert_eq!((counts.logins, counts.listings_of_everyone), (0, 0));
        }
    }
}

#[tokio::test]
async fn a_policy_looks_up_its_local_users_in_one_call_and_its_new_external_users_in_none() {
    for release in RELEASES {
        let app = start(release).await;
        warm(&app, &Target::web()).await;
        let body = policy(&[("write", "bob dave eve@external fay@external")]);
        app.portal.put(WEB_POLICY, body).await.ok();
        assert_eq!(names_sent(&app), "bob dave eve@external fay@external");
        let mut lookups = app.juju.calls();
        lookups.retain(|call| call.method == "UserInfo");
        assert!(lookups.len() <= 1, "{lookups:?}");
        assert!(!format!("{lookups:?}").contains("@external"), "{lookups:?}");
    }
}

#[tokio::test]
async fn one_user_on_two_hundred_models_takes_at_most_twenty_calls() {
    for (release, route) in each(&["3.6.20", "4.0.8"], &[Route::UserSet, Route::Changes]) {
        let app = start(release).await;
        let models = add_models(&app, 200);
        let models = Vec::from_iter(&models);
        route.claim(&app, &models, "bob", "write").await;
        assert!(app.juju.counts().calls <= 20, "{:?}", methods(&app));
        app.juju.clear_calls();
        route.finish(&app, &models, "bob").await;
        assert!(app.juju.counts().calls <= 20, "{:?}", methods(&app));
        assert!(models.iter().all(|model| model.level(&app, "bob") == "-"));
    }
}

#[tokio::test]
async fn no_write_on_a_cloud_or_the_controller_lists_everyone() {
    for (release, route) in each(RELEASES, Route::ALL) {
        let app = start(release).await;
        for number in 0..200 {
            app.juju.add_user(&format!("user{number}"));
        }
        let targets = [Target::cloud("aws"), Target::controller()];
        for (target, user) in each(&targets.each_ref(), &["bob", "eve@external"]) {
            route.claim(&app, &[target], user, target.highest()).await;
            route.finish(&app, &[target], user).await;
            assert_ne!(target.level(&app, user), target.highest());
            assert_eq!(app.juju.counts().listings_of_everyone, 0);
            app.admin
                .delete(&format!("/v1/users/{user}/offboard"))
                .await
                .ok();
        }
    }
}

#[tokio::test]
async fn neither_a_dry_run_nor_the_read_of_one_grant_lists_everyone() {
    for release in RELEASES {
        let app = start(release).await;
        for target in [Target::cloud("aws"), Target::controller()] {
            let (path, level) = (target.grant("bob"), target.highest());
            let plan = app
                .admin
                .put(&format!("{path}?dry_run=true"), access(level))
                .await
                .ok();
            assert_eq!(column(&plan["changes"], "after"), level);
            target.set_by_hand(&app, "bob", level);
            assert_eq!(app.admin.get(&path).await.ok()["live_access"], level);
        }
        let counts = app.juju.counts();
        assert_eq!((counts.listings_of_everyone, counts.writes), (0, 0));
    }
}

/// As among thousands of users, where the answer takes longer than any time-out.
fn never_list_everyone(app: &TestApp) {
    app.juju
        .set_hook(|call| match (&*call.method, call.items()) {
            ("UserInfo", 0) => Fault::Hold,
            _ => Fault::None,
        });
}

#[tokio::test]
async fn a_claim_expires_where_everyone_cannot_be_listed_in_time() {
    for release in RELEASES {
        let app = start_with(release, "juju.timeout = '2s'").await;
        let (aws, controller) = (Target::cloud("aws"), Target::controller());
        Route::Expiry.claim(&app, &[&aws], "bob", "admin").await;
        Route::Expiry
            .claim(&app, &[&controller], "bob", "superuser")
            .await;
        never_list_everyone(&app);
        app.after(3601).await;
        assert_eq!(
            [aws, controller].map(|one| one.level(&app, "bob")),
            ["-", "login"]
        );
        assert_eq!(app.juju.held(), 0);
    }
}

#[tokio::test]
async fn a_listing_of_everyone_that_is_under_way_holds_up_no_expiry() {
    let listers = ["/reconcile", "/import", "/policy", "scan"];
    for (release, lister) in each(&["3.6.20", "4.0.8"], &listers) {
        let app = start_with(release, "juju.timeout = '5s'").await;
        let controller = Target::controller();
        Route::Expiry
            .claim(&app, &[&controller], "bob", "superuser")
            .await;
        never_list_everyone(&app);
        let path = controller.path(lister);
        let listing = async {
            match lister {
                "scan" => _ = app.gateway().scan_once().await,
                "/policy" => _ = app.admin.put(&path, exclusive("login", "bob")).await,
                _ => _ = app.admin.act(&path).await,
            }
        };
        let expiring = async {
            eventually("the listing is under way", async || app.juju.held() > 0).await;
            app.after(3601).await;
        };
        tokio::select! {
            () = listing => panic!("the expiry waited for {lister} to give up"),
            () = expiring => assert_eq!(controller.level(&app, "bob"), "login", "{lister}"),
        }
    }
}

#[tokio::test]
async fn exclusivity_import_and_reconcile_on_the_controller_still_find_users_whom_nobody_named() {
    for release in RELEASES {
        let app = start(release).await;
        let controller = Target::controller();
        let imported = app.admin.act(&controller.path("/import")).await.ok();
        assert!(mentions(&imported["bindings"], &["dave"]), "{imported}");
        controller.set_by_hand(&app, "erin", "superuser");
        let body = exclusive("login", "bob");
        app.admin.put(&controller.path("/policy"), body).await.ok();
        assert_eq!(controller.level(&app, "erin"), "-");
        controller.set_by_hand(&app, "fay", "superuser");
        app.admin.act(&controller.path("/reconcile")).await.ok();
        assert_eq!(controller.level(&app, "fay"), "-");
    }
}
