//! An answer says what is so, and warns where a caller would believe otherwise.

use super::*;

const OFFBOARD: &str = "/v1/users/bob@external/offboard";

/// A claim of `read` on the model for the user, with further terms.
async fn post(app: &TestApp, user: &str, terms: Value) -> Answer {
    let mut body = terms;
    body["target"] = Target::web().id.into();
    body["user"] = user.into();
    body["access"] = "read".into();
    app.portal.post("/v1/grants", body).await
}

fn is_refused_or_warned(answer: &Answer) -> bool {
    answer.status == 409 || (answer.status == 200 && mentions(&answer.json["warnings"], &[]))
}

#[tokio::test]
async fn offboarding_is_not_complete_while_the_user_gets_in_through_everyone() {
    for (release, target) in [
        (V3, Target::web()),
        (V4, Target::web()),
        (V3, Target::postgresql()),
        (V3, Target::cloud("aws")),
    ] {
        let app = start(release).await;
        target.set_by_hand(&app, EVERYONE, target.below_highest());
        let answer = accepted(app.admin.act(OFFBOARD).await);
        assert_eq!(answer["complete"], false, "{answer}");
        assert_eq!(target.level(&app, EVERYONE), target.below_highest());
        assert_eq!(
            app.admin.act("/v1/users/bob/offboard").await.ok()["complete"],
            true
        );
    }
}

#[tokio::test]
async fn everyones_login_and_default_read_only_warn_an_offboarding() {
    for release in BOTH {
        let app = start(release).await;
        Target::controller().set_by_hand(&app, EVERYONE, "login");
        Target::web().set_by_hand(&app, "bob@external", "write");
        let answer = app.admin.act(OFFBOARD).await.ok();
        assert_eq!(answer["complete"], true, "{answer}");
        assert!(mentions(&answer["warnings"], &[EVERYONE]), "{answer}");
        assert_eq!(app.level(&web(), "bob@external"), "-");
    }
}

#[tokio::test]
async fn reading_a_superusers_missing_grant_does_not_deny_their_access() {
    for release in BOTH {
        let app = start(release).await;
        Target::controller().set_by_hand(&app, "bob", "superuser");
        for path in [BOB_ON_WEB, BOB_ON_OFFER] {
            let answer = app.portal.get(path).await;
            assert_status(&answer, &[200, 404]);
            assert!(!answer.text.contains("no access"), "{}", answer.text);
        }
    }
}

#[tokio::test]
async fn a_dry_run_foresees_missing_rights_and_the_real_request_is_still_sent() {
    let (app, lab) = (start(V4).await, Target::model("carol/lab"));
    app.juju.add_model_by("carol", "carol", "lab");
    for route in CLAIMING {
        for (query, is_sent) in [("?dry_run=true", false), ("", true)] {
            app.juju.clear_calls();
            route
                .claim_as(&app.admin, &[&lab], "bob", "read", query)
                .await
                .problem(502, "juju-rights");
            assert_eq!(app.juju.counts().writes > 0, is_sent);
        }
    }
    assert_eq!(lab.level(&app, "bob"), "-");
}

#[tokio::test]
async fn a_new_reason_keeps_a_claims_creation_time() {
    let app = start(V3).await;
    let mut seen = Vec::new();
    for reason in ["OPS-1", "OPS-2"] {
        accepted(
            app.portal
                .put(BOB_ON_WEB, json!({"access": "read", "reason": reason}))
                .await,
        );
        let binding = json!({"access": "read", "users": ["bob"], "reason": reason});
        app.portal
            .put(WEB_POLICY, json!({"bindings": [binding]}))
            .await
            .ok();
        let grant = app.portal.get(BOB_ON_WEB).await.ok();
        assert_eq!(
            column(&grant["claims"], "reason"),
            format!("{reason} {reason}")
        );
        seen.push(column(&grant["claims"], "created_at"));
        app.after(60).await;
    }
    assert_eq!(seen[0], seen[1]);
}

#[tokio::test]
async fn a_ttl_that_overflows_is_refused() {
    let (app, web) = (start(V3).await, Target::web());
    for ttl in [
        "18446744073709551615s 1000ms",
        "18446744073709551615s 1000000000ns",
        "18446744073709551615s",
    ] {
        post(&app, "bob", json!({"ttl": ttl})).await.expect(422);
        app.portal
            .put(BOB_ON_WEB, json!({"access": "read", "ttl": ttl}))
            .await
            .expect(422);
        let binding = json!({"access": "read", "users": ["bob"], "ttl": ttl});
        app.portal
            .put(WEB_POLICY, json!({"bindings": [binding]}))
            .await
            .expect(422);
        let grant = json!({"targets": [web.id], "users": ["bob"], "access": "read", "ttl": ttl});
        app.portal
            .post("/v1/changes", json!({"grant": [grant]}))
            .await
            .expect(422);
    }
    assert_eq!(web.level(&app, "bob"), "-");
}

#[tokio::test]
async fn the_latest_expiry_is_refused_or_can_be_put_back() {
    let app = start(V3).await;
    for time in [
        "9999-12-31T23:59:60Z",
        "9999-12-31T23:59:59-01:00",
        "9999-12-31T23:59:59.9999Z",
    ] {
        let answer = app
            .portal
            .put(BOB_ON_WEB, json!({"access": "read", "expires_at": time}))
            .await;
        if answer.status != 422 {
            accepted(answer);
            let grant = app.portal.get(BOB_ON_WEB).await.ok();
            app.portal.put(BOB_ON_WEB, grant).await.ok();
            app.portal.delete(BOB_ON_WEB).await.ok();
        }
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn a_second_post_for_longer_is_refused_or_warned() {
    let app = start(V3).await;
    for (user, first, second) in [
        ("bob", json!({"ttl": "1h"}), json!({"ttl": "8h"})),
        (
            "carol",
            json!({"expires_at": "2999-01-01T00:00:00Z"}),
            json!({"expires_at": "2999-06-01T00:00:00Z"}),
        ),
    ] {
        post(&app, user, first).await.created();
        let answer = post(&app, user, second).await;
        assert!(is_refused_or_warned(&answer), "{}", answer.text);
    }
    app.after(3601).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_second_post_for_less_time_applies_or_is_refused_or_warned() {
    let app = start(V3).await;
    post(&app, "bob", json!({"ttl": "1h"})).await.created();
    let answer = post(&app, "bob", json!({"ttl": "1m"})).await;
    app.after(61).await;
    assert!(
        is_refused_or_warned(&answer) || app.level(&web(), "bob") == "-",
        "{}",
        answer.text
    );
}

#[tokio::test]
async fn a_second_post_with_another_reason_applies_or_is_refused_or_warned() {
    let app = start(V3).await;
    post(&app, "bob", json!({"reason": "OPS-1"}))
        .await
        .created();
    let answer = post(&app, "bob", json!({"reason": "OPS-2"})).await;
    let applies = app.portal.get(BOB_ON_WEB).await.ok()["reason"] == "OPS-2";
    assert!(is_refused_or_warned(&answer) || applies, "{}", answer.text);
}

#[tokio::test]
async fn a_true_retry_of_a_post_has_no_warning_and_keeps_the_first_expiry() {
    let app = start(V3).await;
    for (user, terms) in [
        ("carol", json!({"reason": "OPS-1"})),
        ("bob", json!({"reason": "OPS-1", "ttl": "1h"})),
    ] {
        let first = post(&app, user, terms.clone()).await.created();
        app.after(600).await;
        let second = post(&app, user, terms).await.ok();
        assert_eq!(
            (&second["warnings"], &second["expires_at"]),
            (&json!([]), &first["expires_at"])
        );
    }
    app.after(3001).await;
    assert_eq!(
        ["bob", "carol"].map(|user| app.level(&web(), user)),
        ["-", "read"]
    );
}

/// For each lowering of the user on a model and an offer, whether it warned of a superuser.
async fn superuser_warnings(release: &str, user: &str) -> Vec<bool> {
    let app = start(release).await;
    Target::controller().set_by_hand(&app, "bob", "superuser");
    app.scan().await;
    let (mut answers, targets) = (Vec::new(), [Target::web(), Target::postgresql()]);
    for target in &targets {
        for route in Route::RELEASING.iter().chain(&[Route::Revoke]) {
            route.claim(&app, &[target], user, "admin").await;
            answers.push(route.claim(&app, &[target], user, "read").await);
            answers.push(route.end(&app, &[target], user).await.remove(0).ok());
            assert_eq!(target.level(&app, user), "-");
        }
    }
    answers
        .iter()
        .map(|answer| mentions(&answer["warnings"], &["superuser"]))
        .collect()
}

#[tokio::test]
async fn lowering_a_superuser_warns_that_they_lose_nothing() {
    for release in BOTH {
        assert_eq!(superuser_warnings(release, "bob").await, [true; 20]);
    }
}

#[tokio::test]
async fn lowering_anyone_else_has_no_word_of_superusers() {
    assert_eq!(superuser_warnings(V3, "carol").await, [false; 20]);
}

#[tokio::test]
async fn an_exclusive_policy_does_not_strip_an_offers_creator_in_silence() {
    for release in BOTH {
        let (app, redis) = (start(release).await, Target::offer("alice/db.redis"));
        Target::db().set_by_hand(&app, "carol", "admin");
        app.juju.add_offer_by("carol", "alice/db.redis");
        redis.set_by_hand(&app, "dave", "admin");
        let answer = app
            .admin
            .put(&redis.path("/policy"), exclusive("consume", "bob"))
            .await;
        let keeps = redis.level(&app, "carol") == "admin";
        if answer.status == 409 {
            assert!(keeps && answer.text.contains("carol"), "{}", answer.text);
        } else {
            let answer = answer.ok();
            assert!(
                keeps || mentions(&answer["warnings"], &["carol"]),
                "{answer}"
            );
            assert_eq!(
                ["bob", "dave"].map(|user| redis.level(&app, user)),
                ["consume", "-"]
            );
        }
    }
}
