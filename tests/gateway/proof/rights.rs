//! A token gains nothing through later work, and learns nothing outside its scope.

use super::*;

fn limited(app: &TestApp, limit: &str, value: &str) -> Client {
    app.anonymous.bearing(&token(
        json!({"sub": "team", "role": "writer", limit: [value]}),
    ))
}

/// The gateway may refuse this, or accept it and never raise for it.
async fn writer_claims_for_everyone(app: &TestApp, route: Route, target: &Target, level: &str) {
    let answer = route
        .claim_as(&app.portal, &[target], EVERYONE, level, "")
        .await;
    assert_status(&answer, &[200, 201, 202, 403]);
}

#[tokio::test]
async fn repair_does_not_raise_everyone_for_a_writers_claim() {
    for release in BOTH {
        let app = start_with(release, REPAIR).await;
        for target in [Target::web(), Target::postgresql()] {
            for &route in CLAIMING {
                target.set_by_hand(&app, EVERYONE, target.below_highest());
                writer_claims_for_everyone(&app, route, &target, target.below_highest()).await;
                target.set_by_hand(&app, EVERYONE, "-");
                app.scan().await;
                app.after(31).await;
                assert_eq!(target.level(&app, EVERYONE), "-");
                app.portal.delete(&target.grant(EVERYONE)).await;
            }
        }
    }
}

#[tokio::test]
async fn reconcile_does_not_raise_everyone_for_a_writers_claim_on_a_hidden_grant() {
    for release in JUJU_4 {
        let (app, db) = (start(release).await, Target::postgresql());
        db.set_by_hand(&app, EVERYONE, "-");
        for &route in CLAIMING {
            writer_claims_for_everyone(&app, route, &db, "read").await;
            accepted(app.admin.act(&db.path("/reconcile")).await);
            retries(&app).await;
            assert_eq!(db.level(&app, EVERYONE), "-");
            app.portal.delete(&db.grant(EVERYONE)).await;
        }
    }
}

#[tokio::test]
async fn a_writer_cannot_claim_everyones_default_on_an_offer_that_has_lost_it() {
    for release in BEFORE_4 {
        let (app, offer) = (start(release).await, Target::postgresql());
        let grant = offer.grant(EVERYONE);
        offer.set_by_hand(&app, EVERYONE, "-");
        // A raise that may still land makes a list without the reader look as if it were cut.
        app.juju
            .fault_next(offer.write_method(), Fault::HangUpAndHold);
        app.admin.put(&grant, access("read")).await.created();
        app.admin.delete(&grant).await.ok();
        app.portal.put(&grant, access("read")).await.expect(403);
        assert_eq!(offer.level(&app, EVERYONE), "-");
    }
}

#[tokio::test]
async fn a_job_that_finishes_a_writers_policy_does_not_raise_everyone() {
    for release in BOTH {
        let (app, web) = (start(release).await, Target::web());
        web.set_by_hand(&app, EVERYONE, "write");
        jam(&app, "grant", "carol");
        let answer = app
            .portal
            .put(WEB_POLICY, policy(&[("write", "carol everyone@external")]))
            .await;
        assert_status(&answer, &[202, 403]);
        web.set_by_hand(&app, EVERYONE, "-");
        app.juju.clear_hook();
        retries(&app).await;
        assert_eq!(web.level(&app, EVERYONE), "-");
    }
}

#[tokio::test]
async fn a_job_raises_no_higher_than_the_writers_token_allows() {
    for release in BOTH {
        let (app, web) = (start(release).await, Target::web());
        web.give(&app, "bob", "admin").await;
        web.set_by_hand(&app, "bob", "-");
        jam(&app, "grant", "bob");
        limited(&app, "levels", "read")
            .put(BOB_ON_WEB, access("read"))
            .await
            .expect(202);
        app.juju.clear_hook();
        retries(&app).await;
        assert_eq!(web.level(&app, "bob"), "read");
    }
}

#[tokio::test]
async fn a_job_that_finishes_a_writers_release_neither_repairs_nor_revokes() {
    for release in BOTH {
        let (app, web) = (start(release).await, Target::web());
        web.give(&app, EVERYONE, "read").await;
        web.give(&app, "carol", "admin").await;
        web.set_by_hand(&app, "bob", "read");
        app.portal
            .put(WEB_POLICY, policy(&[("write", "bob carol")]))
            .await
            .ok();
        app.juju.set_down(true);
        app.portal.delete(WEB_POLICY).await.expect(202);
        web.set_by_hand(&app, EVERYONE, "-");
        web.set_by_hand(&app, "carol", "-");
        app.juju.set_down(false);
        retries(&app).await;
        assert_eq!(
            ["bob", "carol", EVERYONE].map(|user| web.level(&app, user)),
            ["read", "-", "-"]
        );
    }
}

#[tokio::test]
async fn a_pattern_for_local_owners_does_not_reach_an_external_owner() {
    for release in BOTH {
        let app = start(release).await;
        app.juju.add_model("jo@external", "data");
        app.juju.add_offer("jo@external/data.feed");
        for (pattern, target) in [
            ("model~prod~*@local~*", Target::model("jo@external/data")),
            ("model~prod~j*@local~*", Target::model("jo@external/data")),
            (
                "offer~prod~*@local~*~*",
                Target::offer("jo@external/data.feed"),
            ),
        ] {
            let client = limited(&app, "targets", pattern);
            for route in CLAIMING {
                // A token whose pattern is refused is not authenticated.
                assert_status(
                    &route
                        .claim_as(&client, &[&target], "bob", "admin", "")
                        .await,
                    &[401, 403],
                );
            }
            assert_eq!(target.level(&app, "bob"), "-");
        }
    }
}

#[tokio::test]
async fn an_offers_name_does_not_reveal_a_model_that_has_no_such_offer() {
    for release in BOTH {
        let app = start(release).await;
        app.juju.add_model("carol", "db");
        let client = limited(&app, "targets", "offer~prod~*~*~postgresql");
        let (one, many) = (
            json!({"kind": "offer", "target": "db.postgresql", "user": "bob", "access": "read"}),
            json!({"kind": "offer", "targets": ["db.postgresql"], "access": "read"}),
        );
        for answer in [
            client.post("/v1/grants", one).await,
            client
                .put("/v1/users/bob/grants", json!({"bindings": [many]}))
                .await,
        ] {
            assert!(
                answer.status < 500 && !answer.text.contains("carol"),
                "{}",
                answer.text
            );
        }
    }
}
