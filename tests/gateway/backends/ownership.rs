//! The ownership rules.

use super::*;
use crate::support::cases::*;

on_every_backend!(
    two_managers_share_a_grant,
    a_hand_grant_above_a_claim_survives_it,
    drift_is_reported_and_reconciled,
    an_import_hands_outside_access_over,
    a_refused_request_gives_back_what_it_imported_and_raised,
    the_import_route_changes_nothing_until_its_release,
    an_exclusive_policy_leaves_only_what_is_claimed,
    a_namesake_target_inherits_nothing,
);
on!(jaas, "Juju keeps one level, so the hand grant leaves no trace.": a_hand_grant_below_a_claim_survives_it);
on!(juju_3 and jaas, "On Juju 4 the gateway's own account stays an admin.": the_last_admin_needs_consent);
on!(juju_4 and jaas, "Juju 3 ignores letter case.": letter_case_counts);

async fn two_managers_share_a_grant(app: TestApp) {
    let path = shop().grant(BOB);
    shop().set_by_hand(&app, BOB, "read");
    app.portal.put(&path, access("admin")).await.created();
    app.script.put(&path, access("write")).await.created();
    app.portal.delete(&path).await.ok();
    app.script.delete(&path).await.ok();
    assert_eq!(app.history(&shop().place, BOB), "admin write read");
}

async fn a_hand_grant_above_a_claim_survives_it(app: TestApp) {
    app.portal
        .put(&shop().grant(BOB), access("read"))
        .await
        .created();
    shop().set_by_hand(&app, BOB, "admin");
    let answer = app.portal.delete(&shop().grant(BOB)).await.ok();
    assert_eq!(
        (shop().level(&app, BOB), codes(&answer)),
        ("admin".into(), "higher-access-remains".into())
    );
}

async fn a_hand_grant_below_a_claim_survives_it(app: TestApp) {
    for (index, route) in Route::ALL.iter().enumerate() {
        let user = format!("user{index}@example.com");
        route.claim(&app, &[&shop()], &user, "admin").await;
        app.juju.set_relation(&shop().place, &user, "write", true);
        route.finish(&app, &[&shop()], &user).await;
        assert_eq!(shop().level(&app, &user), route.leaves("write"));
    }
}

async fn drift_is_reported_and_reconciled(app: TestApp) {
    app.portal
        .put(&shop().grant(BOB), access("write"))
        .await
        .created();
    shop().set_by_hand(&app, BOB, "-");
    app.scan().await;
    assert_eq!(
        (shop().state(&app, BOB).await, shop().level(&app, BOB)),
        ("drifted".into(), "-".into())
    );
    app.admin.act(&shop().path("/reconcile")).await.ok();
    assert_eq!(shop().level(&app, BOB), "write");
    app.portal.delete(&shop().grant(BOB)).await.ok();
    assert_eq!(shop().level(&app, BOB), "-");
}

async fn an_import_hands_outside_access_over(app: TestApp) {
    shop().set_by_hand(&app, BOB, "admin");
    let path = shop().grant(BOB);
    app.admin
        .put(&format!("{path}?import=true"), access("read"))
        .await
        .created();
    app.admin.delete(&path).await.ok();
    assert_eq!(app.history(&shop().place, BOB), "read -");
}

async fn a_refused_request_gives_back_what_it_imported_and_raised(app: TestApp) {
    shop().set_by_hand(&app, BOB, "write");
    refuse_for(&app, CAROL);
    let body = json!({"grant": [
        {"targets": [shop().id], "users": [BOB], "access": "admin"},
        {"targets": [catalogue().id], "users": [CAROL], "access": "consume"},
    ]});
    app.admin
        .post("/v1/changes?import=true", body)
        .await
        .problem(422, "juju-refused");
    app.juju.clear_hook();
    retries(&app).await;
    assert_eq!(
        [shop().level(&app, BOB), catalogue().level(&app, CAROL)],
        ["write", "-"]
    );
    assert_eq!(shop().state(&app, BOB).await, "unmanaged");
}

async fn the_import_route_changes_nothing_until_its_release(app: TestApp) {
    shop().set_by_hand(&app, BOB, "write");
    app.admin.act(&shop().path("/import")).await.ok();
    app.scan().await;
    retries(&app).await;
    assert_eq!(app.juju.counts().writes, 0);
    app.admin.delete(&shop().path("/policy")).await.ok();
    assert_eq!(
        [BOB, ALICE].map(|user| shop().level(&app, user)),
        ["-", "admin"]
    );
}

async fn an_exclusive_policy_leaves_only_what_is_claimed(app: TestApp) {
    for user in [BOB, CAROL] {
        shop().set_by_hand(&app, user, "read");
    }
    let levels = || [ALICE, BOB, CAROL].map(|user| shop().level(&app, user));
    app.admin
        .put(&shop().path("/policy"), exclusive("write", BOB))
        .await
        .ok();
    assert_eq!(levels(), ["admin", "write", "-"]);
    app.script
        .put(&shop().grant(CAROL), access("read"))
        .await
        .problem(409, "exclusive-conflict");
    app.admin.delete(&shop().path("/policy")).await.ok();
    assert_eq!(levels(), ["admin", "read", "-"]);
}

async fn the_last_admin_needs_consent(app: TestApp) {
    let path = mail().grant(BOB);
    app.admin.put(&path, access("admin")).await.created();
    mail().set_by_hand(&app, ALICE, "-");
    app.admin.delete(&path).await.problem(409, "lockout");
    assert_eq!(mail().level(&app, BOB), "admin");
    app.admin.delete(&(path + "?allow_lockout=true")).await.ok();
    assert_eq!(mail().level(&app, BOB), "-");
}

async fn a_namesake_target_inherits_nothing(app: TestApp) {
    let targets = [shop(), catalogue(), lab()];
    for target in &targets {
        app.admin
            .put(&target.grant(BOB), access("admin"))
            .await
            .created();
    }
    app.juju.destroy(&shop().place);
    app.juju.destroy(&lab().place);
    app.scan().await;
    for target in &targets {
        assert_eq!(
            target.state(&app, BOB).await,
            "target_gone",
            "{}",
            target.id
        );
    }
    app.juju.add_model(ALICE, "shop");
    app.juju.add_offer("alice@example.com/shop.catalogue");
    app.juju.add_cloud("lab");
    for target in &targets {
        app.admin.act(&target.path("/reconcile")).await.ok();
        assert_eq!(target.level(&app, BOB), "-", "{}", target.id);
        app.admin.delete(&target.grant(BOB)).await.ok();
    }
}

async fn letter_case_counts(app: TestApp) {
    shop().set_by_hand(&app, "Bob@example.com", "write");
    let answer = app
        .portal
        .put(&shop().grant(BOB), access("read"))
        .await
        .created();
    assert_eq!(codes(&answer), "other-spelling");
    app.portal.delete(&shop().grant(BOB)).await.ok();
    assert_eq!(
        ["Bob@example.com", BOB].map(|user| shop().level(&app, user)),
        ["write", "-"]
    );
}
