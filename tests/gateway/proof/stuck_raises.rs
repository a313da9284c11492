//! A raise that Juju keeps putting off delays no lowering.

use super::*;

#[tokio::test]
async fn a_replaced_user_is_lowered_while_the_raise_of_their_successor_is_stuck() {
    for release in BOTH {
        let app = start(release).await;
        let [web, offer, cloud, _] = Target::of_each_kind();
        for target in [web, offer, cloud] {
            let level = target.below_highest();
            Route::Policy.claim(&app, &[&target], "bob", level).await;
            jam(&app, "grant", "carol");
            Route::Policy
                .try_claim(&app, &[&target], "carol", level)
                .await
                .expect(202);
            retries(&app).await;
            let levels = || ["bob", "carol"].map(|user| target.level(&app, user));
            assert_eq!(levels(), ["-", "-"]);
            app.juju.clear_hook();
            retries(&app).await;
            assert_eq!(levels(), ["-", level]);
        }
    }
}

#[tokio::test]
async fn a_stuck_raise_on_one_target_delays_no_lowering_on_another() {
    for route in [Route::UserSet, Route::Changes] {
        let (app, web, db) = (start(V3).await, Target::web(), Target::db());
        route.claim(&app, &[&web], "bob", "write").await;
        jam(&app, "grant", "bob");
        let answer = if route == Route::UserSet {
            route.try_claim(&app, &[&db], "bob", "write").await
        } else {
            let body = json!({
                "grant": [{"targets": [db.id], "users": ["bob"], "access": "write"}],
                "release": [{"targets": [web.id], "users": ["bob"]}],
            });
            app.admin.post("/v1/changes", body).await
        };
        answer.expect(202);
        retries(&app).await;
        assert_eq!([web, db].map(|one| one.level(&app, "bob")), ["-", "-"]);
    }
}

#[tokio::test]
async fn an_expiry_does_not_wait_for_another_users_stuck_raise() {
    let (app, web) = (start(V3).await, Target::web());
    Route::Expiry.claim(&app, &[&web], "bob", "admin").await;
    jam(&app, "grant", "carol");
    app.portal
        .put(&web.grant("carol"), access("read"))
        .await
        .expect(202);
    app.after(3601).await;
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "-");
}

#[tokio::test]
async fn a_hidden_grant_is_lowered_while_a_lesser_claims_raise_is_stuck() {
    for route in [Route::Grant, Route::Policy, Route::Expiry] {
        let (app, db) = (start(V3).await, Target::postgresql());
        route.claim(&app, &[&db], "bob", "admin").await;
        app.juju.cut_offer_list(DB_URL, &["bob"]);
        jam(&app, "grant", "bob");
        accepted(app.script.put(BOB_ON_OFFER, access("read")).await);
        route.end(&app, &[&db], "bob").await;
        retries(&app).await;
        assert_eq!(db.level(&app, "bob"), "read");
    }
}

#[tokio::test]
async fn everyone_is_lowered_on_juju_4_while_a_lesser_claims_raise_is_stuck() {
    let (app, db) = (start(V4).await, Target::postgresql());
    db.give(&app, EVERYONE, "admin").await;
    jam(&app, "grant", EVERYONE);
    let second = app.anonymous.named("second", "admin");
    accepted(second.put(&db.grant(EVERYONE), access("consume")).await);
    Route::Grant.end(&app, &[&db], EVERYONE).await;
    retries(&app).await;
    assert_eq!(db.level(&app, EVERYONE), "consume");
}
