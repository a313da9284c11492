//! A new account or cloud inherits nothing from an earlier one of its name.

use super::*;

fn replace_bob(app: &TestApp) {
    app.juju.remove_user("bob");
    app.juju.add_user("bob");
}

async fn reconciled_after_bob_is_replaced(release: &str) -> (TestApp, Target) {
    let (app, web) = (start(release).await, Target::web());
    app.portal
        .put(WEB_POLICY, policy(&[("admin", "bob"), ("read", "carol")]))
        .await
        .ok();
    replace_bob(&app);
    web.set_by_hand(&app, "carol", "-");
    accepted(app.admin.act(&web.path("/reconcile")).await);
    retries(&app).await;
    (app, web)
}

#[tokio::test]
async fn reconcile_repairs_others_and_gives_a_new_account_nothing() {
    for release in RELEASES {
        let (app, web) = reconciled_after_bob_is_replaced(release).await;
        assert_eq!(
            ["bob", "carol"].map(|user| web.level(&app, user)),
            ["-", "read"]
        );
    }
}

#[tokio::test]
async fn a_new_claim_for_a_new_account_is_granted_and_repaired() {
    for release in BOTH {
        let (app, web) = reconciled_after_bob_is_replaced(release).await;
        accepted(app.portal.put(BOB_ON_WEB, access("admin")).await);
        assert_eq!(web.level(&app, "bob"), "admin");
        web.set_by_hand(&app, "bob", "-");
        accepted(app.admin.act(&web.path("/reconcile")).await);
        assert_eq!(web.level(&app, "bob"), "admin");
    }
}

#[tokio::test]
async fn a_lesser_claim_for_a_new_account_does_not_revive_the_old_accounts_claim() {
    for release in BOTH {
        let (app, web) = (start_with(release, REPAIR).await, Target::web());
        web.give(&app, "bob", "admin").await;
        replace_bob(&app);
        accepted(app.portal.put(BOB_ON_WEB, access("read")).await);
        scan_and_retry(&app).await;
        assert_eq!(web.level(&app, "bob"), "read");
    }
}

#[tokio::test]
async fn a_repairing_scan_gives_a_new_account_nothing_and_repairs_others() {
    for (release, restart) in each(&["2.9.57", V3, V4], &[false, true]) {
        let (mut app, web) = (start_with(release, REPAIR).await, Target::web());
        web.give(&app, "bob", "admin").await;
        web.give(&app, "carol", "read").await;
        replace_bob(&app);
        web.set_by_hand(&app, "carol", "-");
        if restart {
            app.restart().await;
        }
        scan_and_retry(&app).await;
        assert_eq!(
            ["bob", "carol"].map(|user| web.level(&app, user)),
            ["-", "read"]
        );
    }
}

#[tokio::test]
async fn a_new_account_is_raised_on_no_kind_of_target() {
    for release in BOTH {
        let (app, targets) = (start_with(release, REPAIR).await, Target::of_each_kind());
        for target in &targets {
            target.give(&app, "bob", target.highest()).await;
        }
        replace_bob(&app);
        // Before Juju 4, offer and cloud grants return with the name.
        for target in &targets[1..3] {
            target.set_by_hand(&app, "bob", "-");
        }
        scan_and_retry(&app).await;
        for target in &targets {
            accepted(app.admin.act(&target.path("/reconcile")).await);
        }
        assert_eq!(
            targets.map(|one| one.level(&app, "bob")),
            ["-", "-", "-", "login"]
        );
    }
}

#[tokio::test]
async fn a_pending_raise_is_not_finished_for_a_new_account() {
    for release in BOTH {
        let app = start(release).await;
        jam(&app, "grant", "bob");
        app.portal
            .put(BOB_ON_WEB, access("admin"))
            .await
            .expect(202);
        replace_bob(&app);
        app.juju.clear_hook();
        retries(&app).await;
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

async fn with_the_cloud_replaced(release: &str) -> (TestApp, Target) {
    let (app, aws) = (start_with(release, REPAIR).await, Target::cloud("aws"));
    aws.give(&app, "bob", "admin").await;
    app.juju.destroy(&aws.place);
    scan_and_retry(&app).await;
    assert_eq!(aws.state(&app, "bob").await, "target_gone");
    app.juju.add_cloud("aws");
    (app, aws)
}

#[tokio::test]
async fn a_new_cloud_inherits_no_claims() {
    for release in BOTH {
        let (app, aws) = with_the_cloud_replaced(release).await;
        scan_and_retry(&app).await;
        accepted(app.admin.act(&aws.path("/reconcile")).await);
        assert_eq!(aws.level(&app, "bob"), "-");
        aws.give(&app, "bob", "add-model").await;
    }
}

#[tokio::test]
async fn releasing_a_claim_on_a_removed_cloud_lowers_nobody_on_the_new_one() {
    let (app, aws) = with_the_cloud_replaced(V3).await;
    aws.set_by_hand(&app, "bob", "admin");
    Route::Grant.end(&app, &[&aws], "bob").await;
    scan_and_retry(&app).await;
    assert_eq!(aws.level(&app, "bob"), "admin");
}

#[tokio::test]
async fn a_controller_that_returns_to_the_configuration_has_the_same_clouds() {
    let mut app = start(V3).await;
    let without_edge = app.setup.settings.clone();
    let edge = app.add_edge(Dialect::Juju36).await;
    edge.add_user("bob");
    let grant = "/v1/grants/cloud~edge~aws~bob";
    app.admin.put(grant, access("admin")).await.created();
    let with_edge = std::mem::replace(&mut app.setup.settings, without_edge);
    app.restart().await;
    scan_and_retry(&app).await;
    app.setup.settings = with_edge;
    app.restart().await;
    scan_and_retry(&app).await;
    app.admin.delete(grant).await.ok();
    assert_eq!(edge.level(&Place::cloud("aws"), "bob"), None);
}

#[tokio::test]
async fn a_removal_that_a_release_finds_first_disarms_the_other_claims_too() {
    for release in BOTH {
        let (app, aws) = (start_with(release, REPAIR).await, Target::cloud("aws"));
        aws.give(&app, "bob", "admin").await;
        aws.give(&app, "carol", "admin").await;
        app.juju.destroy(&aws.place);
        accepted(app.admin.delete(&aws.grant("bob")).await);
        scan_and_retry(&app).await;
        app.juju.add_cloud("aws");
        scan_and_retry(&app).await;
        accepted(app.admin.act(&aws.path("/reconcile")).await);
        assert_eq!(aws.level(&app, "carol"), "-");
    }
}

#[tokio::test]
async fn a_cloud_that_is_made_again_before_any_scan_inherits_neither_claims_nor_revokes() {
    for release in BOTH {
        let (app, aws) = (start_with(release, REPAIR).await, Target::cloud("aws"));
        aws.give(&app, "bob", "admin").await;
        aws.give(&app, "carol", "admin").await;
        app.juju.destroy(&aws.place);
        accepted(app.admin.act(&(aws.grant("carol") + "/revoke")).await);
        app.juju.add_cloud("aws");
        aws.set_by_hand(&app, "carol", "admin");
        scan_and_retry(&app).await;
        let levels = ["bob", "carol"].map(|user| aws.level(&app, user));
        assert_eq!(levels, ["-", "admin"]);
    }
}
