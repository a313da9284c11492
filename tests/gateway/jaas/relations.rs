//! Which relations the gateway adds and removes, and which it never touches.

use super::*;

#[tokio::test]
async fn each_claim_has_its_own_relation() {
    let (app, path) = (jaas().await, shop().grant(BOB));
    app.juju.set_relation(&shop().place, BOB, "admin", true);
    app.portal.put(&path, access("read")).await.created();
    app.script.put(&path, access("write")).await.created();
    assert_eq!(held(&app, &shop(), BOB), "read write admin");
    app.script.delete(&path).await.ok();
    assert_eq!(held(&app, &shop(), BOB), "read admin");
    app.juju.set_relation(&shop().place, BOB, "admin", false);
    assert_eq!(app.portal.get(&path).await.ok()["state"], "in_sync");
    app.portal.delete(&path).await.ok();
    assert_eq!(held(&app, &shop(), BOB), "");
}

#[tokio::test]
async fn a_relation_that_was_there_before_its_claim_stays() {
    let app = jaas().await;
    app.juju.set_relation(&shop().place, BOB, "write", true);
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    Route::Grant.finish(&app, &[&shop()], BOB).await;
    assert_eq!(
        (held(&app, &shop(), BOB), app.juju.counts().writes),
        ("write".into(), 0)
    );
}

#[tokio::test]
async fn a_replaced_claim_gives_up_its_relation_so_a_hand_grant_of_it_is_seen() {
    let app = jaas().await;
    for level in ["read", "admin"] {
        Route::Grant.claim(&app, &[&shop()], BOB, level).await;
    }
    assert_eq!(held(&app, &shop(), BOB), "admin");
    app.juju.set_relation(&shop().place, BOB, "read", true);
    app.scan().await;
    let trail = app.admin.all(&format!("/v1/audit?user={BOB}")).await;
    let last = trail.as_array().unwrap().last().unwrap();
    assert_eq!(
        (&last["action"], &last["access"]),
        (&json!("observed"), &json!("read"))
    );
    Route::Grant.finish(&app, &[&shop()], BOB).await;
    assert_eq!(held(&app, &shop(), BOB), "read");
}

#[tokio::test]
async fn the_weaker_relation_is_added_before_the_stronger_goes() {
    let (app, path) = (jaas().await, shop().grant(BOB));
    app.portal.put(&path, access("admin")).await.created();
    app.script.put(&path, access("write")).await.created();
    app.juju.set_relation(&shop().place, BOB, "write", false);
    app.juju
        .fault_next("AddRelation", failure("out of order", ""));
    app.portal.delete(&path).await.expect(202);
    assert_eq!(held(&app, &shop(), BOB), "admin");
    app.juju.fault_next("RemoveRelation", Fault::HangUpBefore);
    retries(&app).await;
    app.script.delete(&path).await.ok();
    assert_eq!(app.history(&shop().place, BOB), "admin write -");
}

#[tokio::test]
async fn a_stuck_addition_keeps_no_other_relation_in_place() {
    let (app, path) = (jaas().await, shop().grant(BOB));
    app.juju.set_relation(&shop().place, BOB, "write", true);
    Route::Expiry.claim(&app, &[&shop()], BOB, "admin").await;
    app.juju
        .set_hook(|call| match call.method == "AddRelation" {
            true => failure("try again", "try again"),
            false => Fault::None,
        });
    app.script.put(&path, access("read")).await.expect(202);
    app.after(3601).await;
    assert_eq!(held(&app, &shop(), BOB), "write");
}

#[tokio::test]
async fn late_calls_are_mended_beneath_a_higher_relation() {
    let (app, path) = (jaas().await, shop().grant(BOB));
    app.juju.set_relation(&shop().place, BOB, "admin", true);
    for (method, late, mended) in [
        ("AddRelation", "read admin", "admin"),
        ("RemoveRelation", "admin", "read admin"),
    ] {
        app.juju.fault_next(method, Fault::HangUpAndHold);
        app.portal.put(&path, access("read")).await.created();
        app.portal.delete(&path).await.ok();
        if method == "RemoveRelation" {
            app.portal.put(&path, access("read")).await.created();
        }
        app.juju.release_held();
        assert_eq!(held(&app, &shop(), BOB), late);
        retries(&app).await;
        assert_eq!(held(&app, &shop(), BOB), mended);
    }
}

#[tokio::test]
async fn a_refused_request_takes_back_a_relation_that_moved_no_level() {
    let app = jaas().await;
    app.juju.set_relation(&shop().place, BOB, "admin", true);
    refuse_for(&app, CAROL);
    let body = json!({"grant": [
        {"targets": [shop().id], "users": [BOB], "access": "read"},
        {"targets": [mail().id], "users": [CAROL], "access": "read"},
    ]});
    app.portal
        .post("/v1/changes", body)
        .await
        .problem(422, "juju-refused");
    assert_eq!(held(&app, &shop(), BOB), "admin");
}

#[tokio::test]
async fn an_import_takes_every_relation_and_a_refused_one_gives_back_only_its_own() {
    let app = jaas().await;
    for level in ["read", "write"] {
        app.juju.set_relation(&shop().place, BOB, level, true);
    }
    app.admin.act(&shop().path("/import")).await.ok();
    app.admin
        .put(&shop().path("/policy"), policy(&[("write", BOB)]))
        .await
        .ok();
    assert_eq!(app.juju.counts().writes, 0);

    app.juju.set_relation(&shop().place, BOB, "admin", true);
    refuse_for(&app, CAROL);
    let both = policy(&[("write", &format!("{BOB} {CAROL}"))]);
    app.admin
        .put(&shop().path("/policy?import=true"), both)
        .await
        .problem(422, "juju-refused");
    app.admin.delete(&shop().path("/policy")).await.ok();
    assert_eq!(held(&app, &shop(), BOB), "admin");
}

#[tokio::test]
async fn links_groups_roles_and_unknown_relations_are_never_changed() {
    let app = jaas().await;
    app.juju.add_group_or_role("group-sre");
    app.juju.add_group_or_role("role-auditor");
    add_tuples(
        &app,
        &[
            "user-bob@example.com member group-sre",
            "user-bob@example.com assignee role-auditor",
            &format!("group-sre#member writer {SHOP}"),
            &format!("role-auditor#assignee reader {SHOP}"),
            &format!("idpgroup-ops#member administrator {SHOP}"),
            &format!("user-bob@example.com inspector {SHOP}"),
            "user-bob@example.com audit_log_viewer controller-jimm",
            "user-bob@example.com can_addmodel controller-jimm",
            "user-bob@example.com administrator controller-workload",
        ],
    );
    let before = app.juju.tuples();
    for target in of_each_kind() {
        target.set_by_hand(&app, BOB, target.highest());
        app.admin
            .put(&target.path("/policy"), exclusive(target.highest(), CAROL))
            .await
            .ok();
        assert_eq!(held(&app, &target, BOB), "");
        app.admin.act(&target.path("/reconcile")).await.ok();
        app.admin.act(&(target.grant(BOB) + "/revoke")).await.ok();
        app.admin.delete(&target.path("/policy")).await.ok();
    }
    offboard(&app, BOB).await.ok();
    offboard(&app, SERVICE_ACCOUNT).await.ok();
    assert_eq!(app.juju.tuples(), before);
    let methods = Vec::from_iter(app.juju.calls().into_iter().map(|call| call.method));
    assert!(
        !methods
            .iter()
            .any(|name| name.starts_with("Modify") || name.contains("Info"))
    );
}

#[tokio::test]
async fn a_group_that_administers_a_model_keeps_it_from_lockout() {
    let app = jaas().await;
    crowd(&app, &shop());
    Route::Grant.claim(&app, &[&shop()], BOB, "admin").await;
    shop().set_by_hand(&app, ALICE, "-");
    app.admin
        .delete(&shop().grant(BOB))
        .await
        .problem(409, "lockout");
    app.juju.add_group_or_role("group-sre");
    add_tuples(&app, &[&format!("group-sre#member administrator {SHOP}")]);
    app.admin.delete(&shop().grant(BOB)).await.ok();
    assert_eq!(held(&app, &shop(), BOB), "");
}

#[tokio::test]
async fn a_lockout_is_seen_among_many_models() {
    let app = jaas().await;
    let models = add_models(&app, 6);
    let models = Vec::from_iter(&models);
    Route::UserSet.claim(&app, &models, BOB, "admin").await;
    models[3].set_by_hand(&app, ALICE, "-");
    let refused = Route::UserSet
        .end_with(&app, &models, BOB, "")
        .await
        .remove(0);
    refused.problem(409, "lockout");
    assert_eq!(
        column(&refused.json["errors"], "id"),
        format!("{}~{BOB}", models[3].id)
    );
    assert_eq!(held(&app, models[0], BOB), "admin");
}

#[tokio::test]
async fn on_an_older_release_a_repeat_shows_that_someone_else_got_there_first() {
    let app = jaas().await;
    app.juju.refuse_repeats(true);
    for (method, is_held) in [("AddRelation", true), ("RemoveRelation", false)] {
        let (jaas, mut is_first) = (app.juju.clone(), true);
        app.juju.set_hook(move |call| {
            if call.method == method && std::mem::take(&mut is_first) {
                jaas.set_relation(
                    &shop().place,
                    if is_held { BOB } else { CAROL },
                    "write",
                    is_held,
                );
            }
            Fault::None
        });
        let users = format!("{BOB} {CAROL} dave@example.com");
        app.portal
            .put(&shop().path("/policy"), policy(&[("write", &users)]))
            .await
            .ok();
        assert_eq!(held(&app, &shop(), CAROL), "write");
        app.portal.delete(&shop().path("/policy")).await.ok();
        app.juju.clear_hook();
        let left = [BOB, CAROL, "dave@example.com"].map(|user| held(&app, &shop(), user));
        assert_eq!(left, ["write", "", ""]);
    }
}

#[tokio::test]
async fn a_write_that_stops_between_two_hundreds_is_finished_or_undone() {
    let (app, users) = (jaas().await, people(250));
    app.juju.refuse_repeats(true);
    let body = policy(&[("read", &users.join(" "))]);
    let readers = || {
        users
            .iter()
            .filter(|user| held(&app, &shop(), user) == "read")
            .count()
    };
    refuse_for(&app, "person249@");
    app.portal
        .put(&shop().path("/policy"), body.clone())
        .await
        .problem(422, "juju-refused");
    assert_eq!(readers(), 0);
    fault_write(&app, 1, Fault::HangUpAfter);
    app.portal.put(&shop().path("/policy"), body).await.ok();
    assert_eq!(readers(), 250);
    fault_write(
        &app,
        1,
        failure(
            "cannot add or remove relations: EOF",
            "failed request to OpenFGA",
        ),
    );
    app.portal.delete(&shop().path("/policy")).await.ok();
    assert_eq!(readers(), 0);
}

#[tokio::test]
async fn a_write_that_openfga_did_not_answer_may_still_land() {
    let app = jaas().await;
    app.juju.fault_next(
        "AddRelation",
        failure("context deadline exceeded", "failed request to OpenFGA"),
    );
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    Route::Grant.finish(&app, &[&shop()], BOB).await;
    app.juju.set_relation(&shop().place, BOB, "write", true);
    retries(&app).await;
    assert_eq!(held(&app, &shop(), BOB), "");
}

#[tokio::test]
async fn a_claim_cannot_slip_in_behind_an_offboarding() {
    let app = jaas().await;
    app.portal.get(&shop().path("")).await.ok();
    app.juju.fault_next("ListRelationshipTuples", Fault::Hold);
    let overtaking = async {
        eventually("the claim reads", async || app.juju.held() == 1).await;
        assert_eq!(offboard(&app, BOB).await.ok()["complete"], true);
        app.juju.release_held();
    };
    let path = shop().grant(BOB);
    let (claim, ()) = tokio::join!(app.portal.put(&path, access("write")), overtaking);
    claim.problem(409, "user-blocked");
    assert_eq!(
        (app.juju.counts().writes, shop().state(&app, BOB).await),
        (0, String::new())
    );
}

#[tokio::test]
async fn a_repeat_that_jimm_made_itself_is_no_proof_of_a_hand_grant() {
    let app = jaas().await;
    let message = "Write validation error: cannot write a tuple which already exists".into();
    let code = "failed request to OpenFGA".into();
    app.juju
        .fault_next("AddRelation", Fault::FailAfter { message, code });
    let users = format!("{BOB} {CAROL}");
    app.portal
        .put(&shop().path("/policy"), policy(&[("write", &users)]))
        .await
        .ok();
    app.portal.delete(&shop().path("/policy")).await.ok();
    assert_eq!([BOB, CAROL].map(|user| held(&app, &shop(), user)), ["", ""]);
}

#[tokio::test]
async fn an_accepted_step_down_is_not_reversed_by_a_later_refusal() {
    let (app, path) = (jaas().await, shop().grant(BOB));
    app.portal.put(&path, access("admin")).await.created();
    app.juju.set_hook(|call| match call.is_write() {
        true => failure("try again", "try again"),
        false => Fault::None,
    });
    app.portal.put(&path, access("read")).await.expect(202);
    refuse_for(&app, BOB);
    retries(&app).await;
    assert_eq!(shop().state(&app, BOB).await, "pending");
    app.juju.clear_hook();
    retries(&app).await;
    assert_eq!(held(&app, &shop(), BOB), "read");
}

#[tokio::test]
async fn a_claims_missing_relation_is_drift_even_beneath_a_higher_one() {
    let app = jaas().await;
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    shop().set_by_hand(&app, BOB, "admin");
    app.scan().await;
    assert_eq!(shop().state(&app, BOB).await, "drifted");
    app.admin.act(&shop().path("/reconcile")).await.ok();
    assert_eq!(held(&app, &shop(), BOB), "write admin");
}

#[tokio::test]
async fn a_tuple_that_jimm_cannot_list_holds_up_no_expiry() {
    let app = jaas().await;
    Route::Expiry.claim(&app, &[&shop()], BOB, "admin").await;
    add_tuples(&app, &[&format!("idpgroup-/ops#member reader {SHOP}")]);
    app.admin
        .get(&shop().path(""))
        .await
        .problem(503, "juju-unavailable");
    app.after(3601).await;
    assert_eq!(held(&app, &shop(), BOB), "");
}

#[tokio::test]
async fn the_error_of_a_shared_write_names_no_other_user() {
    let app = jaas().await;
    let words = "validation error: user:carol@example.com";
    app.juju.set_hook(move |call| match call.is_write() {
        true => failure(words, "failed request to OpenFGA"),
        false => Fault::None,
    });
    let both = policy(&[("write", &format!("{BOB} carol@example.com"))]);
    let refused = app.portal.put(&shop().path("/policy"), both).await;
    assert_eq!(refused.json["code"], "juju-refused", "{}", refused.text);
    assert_eq!(held(&app, &shop(), BOB), "");
    for (user, is_named) in [(BOB, false), ("carol@example.com", true)] {
        let path = format!("/v1/audit?action=refused&user={user}");
        let reason = column(&app.admin.all(&path).await, "reason");
        assert!(reason.starts_with(user), "{reason}");
        assert_eq!(reason.contains(words), is_named, "{reason}");
    }
}

#[tokio::test]
async fn the_error_of_a_shared_write_names_no_other_target() {
    let app = jaas().await;
    app.juju.set_hook(|call| match call.is_write() {
        true => failure("cloud-lab: cloud not found", "failed to parse tuple"),
        false => Fault::None,
    });
    Route::Changes
        .try_claim(&app, &[&shop(), &lab()], BOB, "admin")
        .await
        .expect(202);
    let pending = app.admin.get(&shop().grant(BOB)).await.ok()["pending"].to_string();
    assert!(
        pending.contains("several targets") && !pending.contains("lab"),
        "{pending}"
    );
}
