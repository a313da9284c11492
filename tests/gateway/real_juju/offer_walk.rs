//! Before Juju 4, an offer call loads every model that sorts before its own, and fails if one goes.

use super::*;

const VANISHED: [&str; 2] = [
    r#"model "5f1c0c6e-7d0b-4d5e-8a53-0f6f3c1d2e4b" not found"#,
    "model 5f1c0c6e-7d0b-4d5e-8a53-0f6f3c1d2e4b has been removed",
];

/// Fails one offer call for alice/db, after letting so many pass.
fn fail_once(app: &TestApp, message: &'static str, passing: usize) {
    let mut seen = 0;
    app.juju.set_hook(move |call| {
        let params = call.params.to_string();
        let is_for_db = params.contains(r#""db""#) || params.contains("alice/db.");
        if call.facade != "ApplicationOffers" || !is_for_db {
            return Fault::None;
        }
        seen += 1;
        match seen == passing + 1 {
            true => Fault::Fail {
                message: message.into(),
                code: "not found".into(),
            },
            false => Fault::None,
        }
    });
}

#[tokio::test]
async fn offboarding_is_not_complete_because_another_model_went_during_an_offer_call() {
    for (release, (message, passing)) in each(BEFORE_4, &each(&VANISHED, &[0, 1, 2])) {
        let app = start(release).await;
        let offer = Target::postgresql();
        app.scan().await;
        offer.set_by_hand(&app, "bob", "consume");
        fail_once(&app, message, passing);
        let answer = &Route::Offboard.end(&app, &[&offer], "bob").await[0];
        assert!(
            offer.level(&app, "bob") == "-" || answer.json["complete"] == false,
            "call {passing}: {}",
            answer.text
        );
        app.after(5).await;
        assert_eq!(offer.level(&app, "bob"), "-", "call {passing}");
    }
}

#[tokio::test]
async fn an_expiry_is_lowered_within_seconds_though_another_model_went_during_an_offer_call() {
    for (release, (message, passing)) in each(BEFORE_4, &each(&VANISHED, &[0, 1])) {
        let app = start(release).await;
        let offer = Target::postgresql();
        Route::Expiry.claim(&app, &[&offer], "bob", "consume").await;
        fail_once(&app, message, passing);
        app.after(3601).await;
        app.after(5).await;
        assert_eq!(offer.level(&app, "bob"), "-", "call {passing}");
    }
}

#[tokio::test]
async fn no_release_is_lost_because_another_model_went_during_an_offer_call() {
    for (message, route) in each(&VANISHED, &[Route::RELEASING, &[Route::Revoke]].concat()) {
        let app = start("3.6.20").await;
        let offer = Target::postgresql();
        route.claim(&app, &[&offer], "bob", "consume").await;
        fail_once(&app, message, 0);
        // A revoke that could not read may ask to be sent again.
        if route.try_end(&app, &[&offer], "bob").await[0].status == 503 {
            route.finish(&app, &[&offer], "bob").await;
        }
        app.after(5).await;
        assert_eq!(offer.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn a_new_claim_is_not_told_that_the_offer_is_missing_because_another_model_went() {
    for (release, message) in each(BEFORE_4, &VANISHED) {
        let app = start(release).await;
        fail_once(&app, message, 0);
        let answer = app.portal.put(BOB_ON_OFFER, access("consume")).await;
        let outcome = (answer.status, &*app.level(&offer(), "bob"));
        assert!(
            matches!(outcome, (201, "consume") | (503, "-")),
            "{}",
            answer.text
        );
    }
}

#[tokio::test]
async fn a_scan_takes_an_offer_for_gone_only_when_its_own_model_went() {
    for (release, (message, passing)) in each(BEFORE_4, &each(&VANISHED, &[0, 1])) {
        let app = start(release).await;
        let offer = Target::postgresql();
        Route::Grant.claim(&app, &[&offer], "bob", "consume").await;
        let mut seen = 0;
        app.juju.set_hook(move |call| {
            let is_for_db = call.params.to_string().contains(r#""db""#);
            seen += usize::from(is_for_db);
            match is_for_db && seen > passing {
                true => Fault::Fail {
                    message: message.into(),
                    code: "not found".into(),
                },
                false => Fault::None,
            }
        });
        app.scan().await;
        assert_eq!(offer.state(&app, "bob").await, "in_sync");
        app.juju.clear_hook();
        app.juju.destroy(&Target::db().place);
        app.scan().await;
        assert_eq!(offer.state(&app, "bob").await, "target_gone");
    }
}

async fn scans(app: &TestApp, count: usize) {
    for _ in 0..count {
        app.after(300).await;
        app.scan().await;
    }
}

#[tokio::test]
async fn scans_spare_models_without_offers_and_an_offboarding_still_finds_a_new_one() {
    let app = start("3.6.20").await;
    let models = add_models(&app, 200).len() + 3;
    scans(&app, 2).await;
    Target::postgresql().set_by_hand(&app, "carol", "consume");
    app.juju.clear_calls();
    scans(&app, 4).await;
    let (loaded, one_listing) = (app.juju.counts().models_loaded, models * (models + 1) / 2);
    assert!(loaded <= 2 * one_listing, "{loaded} models were loaded");
    assert_eq!(Target::postgresql().state(&app, "carol").await, "unmanaged");

    let new = ["alice/app000.api", "alice/app117.api", "alice/web.api"].map(|url| {
        app.juju.add_offer(url);
        app.juju
            .set_level(&Place::offer(url), "bob", Some("consume"));
        Target::offer(url)
    });
    let answer = app.admin.act("/v1/users/bob/offboard").await.ok();
    assert_eq!(new.map(|offer| offer.level(&app, "bob")), ["-"; 3]);
    assert_eq!(answer["complete"], true);
}

#[tokio::test]
async fn the_first_offer_of_a_model_takes_claims_at_once_and_is_found_by_a_later_scan() {
    let app = start("3.6.20").await;
    add_models(&app, 40);
    scans(&app, 2).await;
    let [claimed, unclaimed] = ["alice/app007.api", "alice/app031.api"].map(|url| {
        app.juju.add_offer(url);
        Target::offer(url)
    });
    Route::Grant
        .claim(&app, &[&claimed], "bob", "consume")
        .await;
    unclaimed.set_by_hand(&app, "bob", "consume");
    eventually("a scan finds the offer", async || {
        scans(&app, 1).await;
        assert_eq!(claimed.state(&app, "bob").await, "in_sync");
        unclaimed.state(&app, "bob").await == "unmanaged"
    })
    .await;
}
