//! An account that is not a superuser manages what it administers, and owns up to the rest.

use super::*;

/// Leaves the account an admin of alice/web, with no other grant but `login`.
fn demote(juju: &Simulator) {
    juju.set_level(&Place::Controller, USERNAME, Some("login"));
    juju.set_level(&web(), USERNAME, Some("admin"));
    for model in ["alice/db", "admin/controller"] {
        juju.set_level(&Place::model(model), USERNAME, None);
    }
}

async fn admin_of_web(release: &str) -> TestApp {
    let setup = setup(release, "").await;
    demote(&setup.juju);
    setup.juju.add_user("eve");
    setup.start().await
}

#[tokio::test]
async fn a_models_admin_grants_and_goes_back_to_the_level_given_by_hand() {
    for (release, route) in each(RELEASES, Route::ALL) {
        let app = admin_of_web(release).await;
        let web = Target::web();
        web.set_by_hand(&app, "bob", "read");
        route.claim(&app, &[&web], "bob", "admin").await;
        route.end(&app, &[&web], "bob").await;
        let left = route.leaves("read");
        assert_eq!(app.history(&web.place, "bob"), format!("admin {left}"));
    }
}

#[tokio::test]
async fn a_models_admin_puts_policies_scans_and_repairs() {
    for release in RELEASES {
        let app = admin_of_web(release).await;
        let web = Target::web();
        let levels = || ["bob", "carol", "eve"].map(|user| web.level(&app, user));
        web.set_by_hand(&app, "bob", "read");
        let body = policy(&[("write", "carol eve")]);
        app.admin
            .put(&web.path("/policy?dry_run=true"), body.clone())
            .await
            .ok();
        assert_eq!(levels(), ["read", "-", "-"]);
        app.admin.put(WEB_POLICY, body).await.ok();
        assert_eq!(levels(), ["read", "write", "write"]);

        web.set_by_hand(&app, "eve", "read");
        app.scan().await;
        assert_eq!(web.state(&app, "bob").await, "unmanaged");
        assert_eq!(web.state(&app, "eve").await, "drifted");
        app.admin.act(&web.path("/reconcile")).await.ok();
        assert_eq!(levels(), ["read", "write", "write"]);
        app.admin
            .put(WEB_POLICY, exclusive("read", "carol"))
            .await
            .ok();
        assert_eq!(levels(), ["-", "read", "-"]);
        assert_eq!(web.level(&app, USERNAME), "admin");
    }
}

#[tokio::test]
async fn a_models_admin_manages_its_offers() {
    // Juju 3.6.3 refuses a model's admin who is not the offer's.
    for release in ["2.9.57", "3.6.20", "4.0.0", "4.0.8"] {
        let app = admin_of_web(release).await;
        app.juju.add_offer("alice/web.site");
        let site = Target::offer("alice/web.site");
        site.set_by_hand(&app, "bob", "read");
        Route::Expiry.claim(&app, &[&site], "bob", "consume").await;
        app.after(3601).await;
        assert_eq!(app.history(&site.place, "bob"), "consume read");
    }
}

#[tokio::test]
async fn a_claim_on_what_the_account_does_not_administer_changes_nothing() {
    for (release, own) in each(RELEASES, &["-", "write"]) {
        let app = admin_of_web(release).await;
        let (web, db) = (Target::web(), Target::db());
        db.set_by_hand(&app, USERNAME, own);
        Route::Grant.claim(&app, &[&web], "carol", "read").await;
        let [_, offer, cloud, controller] = &Target::of_each_kind();
        for targets in [&[&db][..], &[offer], &[cloud], &[controller], &[&web, &db]] {
            let level = targets[0].highest();
            let answer = Route::Changes.try_claim(&app, targets, "bob", level).await;
            match answer.status {
                404 => answer.problem(404, "target-not-found"),
                _ => answer.problem(502, "juju-rights"),
            };
            retries(&app).await;
            assert!(targets.iter().all(|one| one.level(&app, "bob") != level));
        }
        assert_eq!(
            app.admin.all("/v1/grants?manager=local:ops&user=bob").await,
            json!([])
        );
    }
}

#[tokio::test]
async fn reads_and_offboarding_name_what_the_account_cannot_see() {
    for release in RELEASES {
        let app = admin_of_web(release).await;
        let (web, db) = (Target::web(), Target::db());
        web.set_by_hand(&app, "eve", "write");
        db.set_by_hand(&app, "eve", "write");
        let read = app.admin.get("/v1/users/eve").await.ok();
        assert!(mentions(&read["grants"], &[&web.id]), "{read}");
        assert_ne!(read["incomplete"], json!([]));
        let listed = app.admin.get("/v1/targets").await.ok();
        assert!(mentions(&listed["items"], &[&web.id]), "{listed}");
        assert_ne!(listed["incomplete"], json!([]));

        let answer = &Route::Offboard.end(&app, &[&web], "eve").await[0];
        assert_eq!([web, db].map(|one| one.level(&app, "eve")), ["-", "write"]);
        assert_eq!(answer.json["complete"], false);
        assert_ne!(answer.json["incomplete"], json!([]));
    }
}

#[tokio::test]
async fn an_account_that_cannot_look_users_up_sends_the_listed_or_the_callers_spelling() {
    for release in BEFORE_4 {
        let app = admin_of_web(release).await;
        let web = Target::web();
        app.juju.add_user("Hal");
        web.set_by_hand(&app, "Ivy", "read");
        app.portal
            .put(WEB_POLICY, policy(&[("write", "Hal ivy")]))
            .await
            .ok();
        app.portal.delete(WEB_POLICY).await.ok();
        assert_eq!(names_sent(&app), "Hal Ivy");
        assert_eq!(app.history(&web.place, "Hal"), "write -");
        assert_eq!(app.history(&web.place, "Ivy"), "write read");
    }
}

#[tokio::test]
async fn a_grant_to_an_unknown_user_is_refused_though_the_account_cannot_look_them_up() {
    for release in RELEASES {
        let app = admin_of_web(release).await;
        let answer = app
            .portal
            .put(WEB_POLICY, policy(&[("read", "bob nobody")]))
            .await;
        assert_eq!(answer.status, 422, "{}", answer.text);
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn a_model_out_of_sight_is_neither_gone_nor_empty_and_its_work_goes_on_once_sight_returns() {
    let cases = each(&["-", "read"], &[Route::Grant, Route::Expiry]);
    for (release, (own, route)) in each(RELEASES, &cases) {
        let app = admin_of_web(release).await;
        let web = Target::web();
        web.set_by_hand(&app, "bob", "read");
        route.claim(&app, &[&web], "bob", "admin").await;
        app.portal
            .put(&web.grant("carol"), access("write"))
            .await
            .created();
        app.juju.set_down(true);
        route.end(&app, &[&web], "bob").await;
        web.set_by_hand(&app, USERNAME, own);
        app.juju.set_down(false);
        retries(&app).await;
        app.scan().await;
        assert_eq!(web.state(&app, "bob").await, "pending", "with {own}");
        let other = web.state(&app, "carol").await;
        assert!(
            matches!(&*other, "in_sync" | "unverified"),
            "{other} with {own}"
        );

        web.set_by_hand(&app, USERNAME, "admin");
        retries(&app).await;
        assert_eq!(app.history(&web.place, "bob"), "admin read");
        assert_eq!(app.history(&web.place, "carol"), "write");
    }
}

#[tokio::test]
async fn an_account_demoted_while_connected_manages_what_is_left_and_forgets_nothing() {
    for release in RELEASES {
        let app = start(release).await;
        let (web, db) = (Target::web(), Target::db());
        let targets = [&web, &db, &Target::postgresql(), &Target::cloud("aws")];
        db.set_by_hand(&app, "bob", "read");
        Route::Expiry.claim(&app, &targets, "bob", "admin").await;
        demote(&app.juju);
        _ = app.gateway().scan_once().await;
        app.after(3601).await;
        retries(&app).await;
        assert_eq!(web.level(&app, "bob"), "-");
        app.scan().await;
        // A facade may go on treating an open connection as a superuser's.
        for target in targets
            .iter()
            .filter(|one| one.level(&app, "bob") == "admin")
        {
            assert_eq!(target.state(&app, "bob").await, "pending", "{}", target.id);
        }

        Target::controller().set_by_hand(&app, USERNAME, "superuser");
        db.set_by_hand(&app, USERNAME, "admin");
        retries(&app).await;
        assert_eq!(
            targets.map(|one| one.level(&app, "bob")),
            ["-", "read", "-", "-"]
        );
    }
}

#[tokio::test]
async fn an_offboarding_just_after_a_demotion_is_not_complete() {
    for release in RELEASES {
        let app = start(release).await;
        app.scan().await;
        for target in [Target::web(), Target::db()] {
            target.set_by_hand(&app, "bob", "write");
        }
        demote(&app.juju);
        let answer = app.admin.act("/v1/users/bob/offboard").await;
        assert_eq!(answer.json["complete"], false, "{}", answer.text);
        retries(&app).await;
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn check_passes_and_says_what_the_account_can_manage_and_cannot_see() {
    for release in RELEASES {
        let setup = setup(release, "").await;
        demote(&setup.juju);
        let (passed, report) = output(setup.command("check")).await;
        assert!(passed, "{report}");
        for words in ["not a superuser", "alice/web", "cannot"] {
            assert!(report.contains(words), "no {words:?} in: {report}");
        }
        assert_eq!(setup.juju.counts().writes, 0);
    }
}
