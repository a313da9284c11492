//! Models on Juju 4 that someone else made, where the gateway's account has no grant.

use super::*;

const RELEASE: &str = "4.0.8";

/// A model of carol's, and an offer in it.
fn carols(juju: &Simulator, name: &str) -> (Target, Target) {
    juju.add_model_by("carol", "carol", name);
    let url = format!("carol/{name}.api");
    juju.add_offer_by("carol", &url);
    (Target::model(&format!("carol/{name}")), Target::offer(&url))
}

#[tokio::test]
async fn a_request_is_refused_whole_and_blames_only_the_model_with_no_grant() {
    for (route, position) in each(&[Route::UserSet, Route::Changes], &[0, 1, 2]) {
        let app = start(RELEASE).await;
        app.juju.add_model("dave", "web");
        let (foreign, _) = carols(&app.juju, "lab");
        let (first, last) = (Target::web(), Target::model("dave/web"));
        let mut targets = vec![&first, &last];
        targets.insert(position, &foreign);
        let answer = route.try_claim(&app, &targets, "bob", "write").await;
        let detail = answer.problem(502, "juju-rights");
        let blamed = format!("{detail} {}", answer.json["errors"]);
        assert!(
            blamed.contains("lab") && !blamed.contains("web"),
            "{blamed}"
        );
        retries(&app).await;
        for target in targets {
            assert_eq!(target.level(&app, "bob"), "-");
            assert_eq!(target.state(&app, "bob").await, "");
        }
    }
}

#[tokio::test]
async fn lowerings_are_delayed_only_on_the_model_where_the_account_lost_its_grant() {
    for route in [
        Route::Expiry,
        Route::Offboard,
        Route::Changes,
        Route::UserSet,
    ] {
        let app = start(RELEASE).await;
        let models = add_models(&app, 9);
        let (targets, foreign) = (Vec::from_iter(&models), &models[4]);
        route.claim(&app, &targets, "bob", "write").await;
        foreign.set_by_hand(&app, USERNAME, "-");
        let answers = route.try_end(&app, &targets, "bob").await;
        let held = || {
            let held = models.iter().filter(|one| one.level(&app, "bob") != "-");
            Vec::from_iter(held.map(|one| one.id.as_str()))
        };
        if let Some(refused) = answers.iter().find(|answer| answer.status == 502) {
            assert_ne!(route, Route::Offboard, "{}", refused.text);
            let named = |one: &&Target| refused.text.contains(&one.id[one.id.len() - 6..]);
            assert_eq!(
                ids(&Vec::from_iter(models.iter().filter(named))),
                ids(&[foreign])
            );
            assert_eq!(held().len(), models.len(), "a refusal changes nothing");
            continue;
        }
        assert_eq!(held(), [&foreign.id]);
        let pending = app.admin.all("/v1/grants?state=pending").await;
        assert_eq!(column(&pending, "target_id"), foreign.id);
        foreign.set_by_hand(&app, USERNAME, "read");
        retries(&app).await;
        assert_eq!(foreign.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn revoke_and_offboarding_reach_an_offer_whose_users_the_account_cannot_list() {
    for (own, route) in each(&["-", "read"], Route::SWEEPING) {
        let app = start(RELEASE).await;
        let (model, offer) = carols(&app.juju, "lab");
        model.set_by_hand(&app, USERNAME, own);
        offer.set_by_hand(&app, "bob", "consume");
        let answers = route.try_end(&app, &[&offer], "bob").await;
        assert_eq!(offer.level(&app, "bob"), "-", "{}", answers[0].text);
        assert_eq!(answers[0].status, 200, "{}", answers[0].text);
        assert_eq!(model.level(&app, USERNAME), own);
    }
}

#[tokio::test]
async fn an_offer_that_the_account_cannot_list_keeps_no_offboarding_pending() {
    let app = start(RELEASE).await;
    carols(&app.juju, "lab");
    Target::web().set_by_hand(&app, "dave", "write");
    let answer = app.admin.act("/v1/users/dave/offboard").await.ok();
    assert_ne!(answer["state"], "pending");
    assert_eq!(app.level(&web(), "dave"), "-");
    app.juju.clear_calls();
    retries(&app).await;
    assert_eq!(app.juju.counts().calls, 0);
}

#[tokio::test]
async fn a_new_claim_on_an_offer_that_the_account_cannot_list_is_refused() {
    let app = start(RELEASE).await;
    let (_, offer) = carols(&app.juju, "lab");
    for route in Route::RELEASING {
        let answer = route.try_claim(&app, &[&offer], "bob", "consume").await;
        answer.problem(502, "juju-rights");
    }
    assert_eq!(app.juju.counts().writes, 0);
}

#[tokio::test]
async fn the_refusal_says_that_an_admin_of_the_model_must_give_the_grant() {
    let app = start(RELEASE).await;
    let (model, offer) = carols(&app.juju, "lab");
    for target in [model, offer] {
        let answer = app.portal.put(&target.grant("bob"), access("read")).await;
        let detail = answer.problem(502, "juju-rights");
        let advice = detail.split(". ").find(|one| one.contains("juju grant"));
        let advice = advice.unwrap_or_default();
        assert!(
            advice.contains("admin of") && advice.contains("carol/lab"),
            "{detail}"
        );
        assert_eq!(target.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn scans_warn_once_of_each_model_with_no_grant() {
    let setup = setup(RELEASE, "drift.interval = '50ms'").await;
    let names = ["first-lab", "second-lab"];
    for name in names {
        carols(&setup.juju, name);
        setup
            .juju
            .add_offer_by("carol", &format!("carol/{name}.other"));
    }
    let gateway = setup.serve().await;
    eventually("three scans are done", async || {
        logged(&gateway, "scan is done").len() >= 3
    })
    .await;
    for name in names {
        let mut warnings = logged(&gateway, name);
        warnings.retain(|line| line.contains("WARN"));
        assert_eq!(warnings.len(), 1, "{warnings:#?}");
    }
    assert_eq!(setup.juju.counts().writes, 0);
}
