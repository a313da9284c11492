//! Grants that Juju does not list, and errors that seem to tell what they hold.

use super::*;

fn refused(message: &str, code: &str) -> Fault {
    Fault::RefuseItems {
        indexes: vec![0],
        message: message.into(),
        code: code.into(),
    }
}

/// Stores everyone's first raise to the level, and fails that item or the whole call.
fn fail_after_storing(app: &TestApp, level: &'static str, whole_call: bool) {
    let mut armed = true;
    app.juju.set_hook(move |call| {
        let mut indexes = items_for(call, "grant", EVERYONE);
        indexes.retain(|&index| call.params["changes"][index]["access"] == level);
        if indexes.is_empty() || !std::mem::take(&mut armed) {
            return Fault::None;
        }
        let (message, code) = ("the database went away".into(), String::new());
        match whole_call {
            true => Fault::FailAfter { message, code },
            false => Fault::RefuseItemsAfter {
                indexes,
                message,
                code,
            },
        }
    });
}

#[tokio::test]
async fn a_removed_users_claim_on_a_cloud_does_not_return_with_the_name() {
    for (release, route) in each(
        &["2.9.57", V3],
        &[Route::Grant, Route::Policy, Route::Expiry],
    ) {
        let (app, aws) = (start(release).await, Target::cloud("aws"));
        route.claim(&app, &[&aws], "bob", "admin").await;
        app.juju.remove_user("bob");
        route.end(&app, &[&aws], "bob").await;
        app.juju.add_user("bob");
        retries(&app).await;
        assert_eq!(aws.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn offboarding_and_revoke_reach_a_removed_users_hand_made_cloud_grant() {
    for (release, route) in each(&["2.9.57", V3], Route::SWEEPING) {
        let (app, aws) = (start(release).await, Target::cloud("aws"));
        aws.set_by_hand(&app, "bob", "add-model");
        app.juju.remove_user("bob");
        route.end(&app, &[&aws], "bob").await;
        app.juju.add_user("bob");
        retries(&app).await;
        assert_eq!(aws.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn a_model_that_is_not_found_does_not_end_the_lowering_of_everyone_on_its_offer() {
    let (app, db) = (start(V4).await, Target::postgresql());
    for message in [
        r#"model "alice/db": not found"#,
        r#"offer "alice/db.postgresql" not found"#,
    ] {
        for route in CLAIMING {
            route.claim(&app, &[&db], EVERYONE, "consume").await;
            app.juju
                .fault_next(db.write_method(), refused(message, "not found"));
            route.end(&app, &[&db], EVERYONE).await;
            retries(&app).await;
            assert_eq!(db.level(&app, EVERYONE), "read");
        }
    }
}

#[tokio::test]
async fn a_target_that_is_not_found_does_not_end_the_lowering_of_other_hidden_grants() {
    let (app, aws) = (start(V4).await, Target::cloud("aws"));
    aws.give(&app, EVERYONE, "add-model").await;
    app.juju.fault_next(
        aws.write_method(),
        refused(r#"cloud "aws" not found"#, "not found"),
    );
    Route::Grant.end(&app, &[&aws], EVERYONE).await;
    retries(&app).await;
    assert_eq!(aws.level(&app, EVERYONE), "-");

    let (app, db) = (start(V3).await, Target::postgresql());
    db.give(&app, "bob", "read").await;
    app.juju.cut_offer_list(DB_URL, &["bob"]);
    app.juju.fault_next(
        db.write_method(),
        refused(r#"offer "postgresql" not found"#, "not found"),
    );
    Route::Grant.end(&app, &[&db], "bob").await;
    retries(&app).await;
    assert_eq!(db.level(&app, "bob"), "-");
}

#[tokio::test]
async fn a_hidden_raise_that_is_stored_with_an_error_ends_with_its_claim() {
    let steps = [
        (Target::postgresql(), "consume", "read"),
        (Target::postgresql(), "admin", "read"),
        (Target::cloud("aws"), "add-model", "-"),
    ];
    for (whole_call, (target, step, left)) in each(&[false, true], &steps.each_ref()) {
        let app = start(V4).await;
        fail_after_storing(&app, step, whole_call);
        Route::Grant
            .try_claim(&app, &[target], EVERYONE, "admin")
            .await;
        assert!(app.history(&target.place, EVERYONE).contains(step));
        assert_status(
            &app.admin.delete(&target.grant(EVERYONE)).await,
            &[200, 202, 404],
        );
        retries(&app).await;
        assert_eq!(target.level(&app, EVERYONE), *left, "the step to {step}");
    }
}

#[tokio::test]
async fn undoing_a_refused_request_does_not_bring_back_a_hidden_level_revoked_by_hand() {
    for (target, old) in [
        (Target::postgresql(), "read"),
        (Target::cloud("aws"), "add-model"),
    ] {
        let app = start(V4).await;
        let level = if old == "read" { "consume" } else { "admin" };
        target.set_by_hand(&app, EVERYONE, old);
        target.give(&app, EVERYONE, level).await;
        Route::Grant.finish(&app, &[&target], EVERYONE).await;
        target.set_by_hand(&app, EVERYONE, "-");
        let body = policy(&[(level, "everyone@external nobody")]);
        app.admin
            .put(&target.path("/policy"), body)
            .await
            .expect(422);
        retries(&app).await;
        assert_eq!(target.level(&app, EVERYONE), "-");
    }
}

#[tokio::test]
async fn offboarding_everyone_lowers_its_hidden_grants_to_what_is_protected() {
    for (release, level) in each(&[V4, "4.0.0", V3], &["consume", "admin"]) {
        let (app, db, aws) = (
            start(release).await,
            Target::postgresql(),
            Target::cloud("aws"),
        );
        db.set_by_hand(&app, EVERYONE, level);
        aws.set_by_hand(&app, EVERYONE, "add-model");
        accepted(app.admin.act("/v1/users/everyone@external/offboard").await);
        retries(&app).await;
        assert_eq!(
            [db, aws].map(|one| one.level(&app, EVERYONE)),
            ["read", "-"]
        );
    }
}

#[tokio::test]
async fn offboarding_everyone_does_not_say_that_it_found_nothing_after_lowering_a_hidden_grant() {
    let (app, db) = (start(V4).await, Target::postgresql());
    db.set_by_hand(&app, EVERYONE, "consume");
    let answer = accepted(app.admin.act("/v1/users/everyone@external/offboard").await);
    assert_eq!(db.level(&app, EVERYONE), "read");
    assert!(
        !mentions(&answer["warnings"], &["nothing-found"]),
        "{answer}"
    );
}

#[tokio::test]
async fn a_refused_import_leaves_a_hidden_grant_as_outside_access() {
    for (target, by_policy) in each(
        &[&Target::postgresql(), &Target::cloud("aws")],
        &[true, false],
    ) {
        let (app, level) = (start(V4).await, target.below_highest());
        target.set_by_hand(&app, EVERYONE, level);
        let answer = if by_policy {
            let body = policy(&[(level, "everyone@external nobody")]);
            app.admin
                .put(&target.path("/policy?import=true"), body)
                .await
        } else {
            let grant =
                json!({"targets": [target.id], "users": [EVERYONE, "nobody"], "access": level});
            app.admin
                .post("/v1/changes?import=true", json!({"grant": [grant]}))
                .await
        };
        answer.expect(422);
        scan_and_retry(&app).await;
        assert_eq!(target.level(&app, EVERYONE), level);
    }
}

#[tokio::test]
async fn offboarding_everyone_spares_no_read_that_the_gateway_gave() {
    let (app, db) = (start(V4).await, Target::postgresql());
    db.set_by_hand(&app, EVERYONE, "-");
    db.give(&app, EVERYONE, "consume").await;
    accepted(app.admin.act("/v1/users/everyone@external/offboard").await);
    assert_eq!(db.level(&app, EVERYONE), "-");
}
