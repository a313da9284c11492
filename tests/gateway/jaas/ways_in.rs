//! Access that remains through groups, roles, everyone and links.

use super::*;

/// Tuples that let bob in on the shop's offer, and the words that name the way.
const WAYS: [(&[&str], &[&str]); 7] = [
    (
        &[
            "user-bob@example.com member group-sre",
            "group-sre#member consumer OFFER",
        ],
        &["consume", "group sre"],
    ),
    (
        &[
            "user-bob@example.com member group-web",
            "group-web#member member group-sre",
            "group-sre#member admin OFFER",
        ],
        &["group sre"],
    ),
    (
        &[
            "user-bob@example.com member group-sre",
            "group-sre#member assignee role-operator",
            "role-operator#assignee consumer OFFER",
        ],
        &["role operator"],
    ),
    (
        &[
            "user-everyone@external member group-sre",
            "group-sre#member consumer OFFER",
        ],
        &["group sre"],
    ),
    (
        &["user-everyone@external consumer OFFER"],
        &["consume", EVERYONE],
    ),
    (
        &[
            "user-bob@example.com member group-sre",
            "group-sre#member admin MODEL",
        ],
        &["group sre"],
    ),
    (
        &["user-bob@example.com admin controller-workload"],
        &["administrator", "controller"],
    ),
];

async fn with_tuples(tuples: &[&str]) -> TestApp {
    let app = jaas().await;
    for set in ["group-sre", "group-web", "role-operator"] {
        app.juju.add_group_or_role(set);
    }
    for tuple in tuples {
        let tuple = tuple.replace("OFFER", "applicationoffer-alice@example.com/shop.catalogue");
        app.juju.set_tuple(
            &tuple
                .replace("MODEL", SHOP)
                .replace(" admin ", " administrator "),
            true,
        );
    }
    app
}

fn names_way(answer: &Value, words: &[&str]) -> bool {
    mentions(
        &answer["warnings"],
        &[&["inherited-access-remains"], words].concat(),
    )
}

#[tokio::test]
async fn a_release_and_an_offboarding_name_each_way_in() {
    for (tuples, words) in WAYS {
        let app = with_tuples(tuples).await;
        for &route in Route::RELEASING.iter().chain(Route::SWEEPING) {
            route.claim(&app, &[&catalogue()], BOB, "admin").await;
            let answer = route.end(&app, &[&catalogue()], BOB).await.remove(0).ok();
            assert!(names_way(&answer, words), "{tuples:?}: {answer}");
            assert_eq!(
                answer["complete"].as_bool(),
                (route == Route::Offboard).then_some(false)
            );
            assert_eq!(held(&app, &catalogue(), BOB), "");
        }
    }
}

#[tokio::test]
async fn a_dry_run_names_the_way_in_too() {
    let (tuples, words) = WAYS[0];
    let app = with_tuples(tuples).await;
    Route::Grant
        .claim(&app, &[&catalogue()], BOB, "admin")
        .await;
    for route in [Route::Grant, Route::Offboard] {
        let answer = route
            .end_with(&app, &[&catalogue()], BOB, "?dry_run=true")
            .await
            .remove(0)
            .ok();
        assert!(names_way(&answer, words), "{answer}");
    }
    assert_eq!(held(&app, &catalogue(), BOB), "admin");
}

#[tokio::test]
async fn a_group_that_gives_no_more_or_lacks_the_user_is_not_named() {
    let tuples = [
        "user-bob@example.com member group-sre",
        "group-sre#member reader MODEL",
        "group-web#member admin MODEL",
    ];
    let app = with_tuples(&tuples).await;
    Route::Grant.claim(&app, &[&shop()], BOB, "admin").await;
    assert_eq!(
        codes(&Route::Grant.claim(&app, &[&shop()], BOB, "read").await),
        ""
    );
    let shown = app.portal.get(&shop().path("")).await.ok();
    assert_eq!(column(&shown["incomplete"], "code"), "unlistable");
    assert_eq!(offboard(&app, CAROL).await.ok()["complete"], true);
}

#[tokio::test]
async fn everyones_defaults_only_warn() {
    let app = with_tuples(&["user-bob@example.com member group-sre"]).await;
    let aws = Target::cloud("aws");
    Route::Grant.claim(&app, &[&aws], BOB, "admin").await;
    let answer = offboard(&app, BOB).await.ok();
    assert_eq!(answer["complete"], true, "{answer}");
    assert!(names_way(&answer, &[&catalogue().id, "read", EVERYONE]));
    assert!(names_way(&answer, &[&aws.id, "add-model", EVERYONE]));
    assert_eq!(
        codes(&answer).matches("inherited-access-remains").count(),
        2
    );
    assert!(mentions(
        &answer["warnings"],
        &["inheritance-unknown", "identity provider", "cannot be seen"]
    ));

    lab().set_by_hand(&app, EVERYONE, "add-model");
    assert_eq!(offboard(&app, BOB).await.ok()["complete"], false);
}

#[tokio::test]
async fn a_relation_that_is_no_level_keeps_an_offboarding_incomplete() {
    let app = with_tuples(&["user-bob@example.com audit_log_viewer controller-jimm"]).await;
    let answer = offboard(&app, BOB).await.ok();
    assert!(
        answer["complete"] == false && names_way(&answer, &["audit_log_viewer"]),
        "{answer}"
    );
}

#[tokio::test]
async fn a_providers_group_is_said_to_be_out_of_sight() {
    let app = with_tuples(&["idpgroup-ops#member writer MODEL"]).await;
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    let answer = app.admin.delete(&shop().grant(BOB)).await.ok();
    assert!(
        mentions(
            &answer["warnings"],
            &["inheritance-unknown", "group ops", "cannot be seen"]
        ),
        "{answer}"
    );
}

#[tokio::test]
async fn a_way_in_that_could_not_be_looked_for_is_not_taken_for_none() {
    let app = jaas().await;
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    app.juju.set_hook(|call| {
        match call.method == "CheckRelations" || call.params["tuple"]["target_object"] == "group" {
            true => failure("connection refused", ""),
            false => Fault::None,
        }
    });
    assert_eq!(
        codes(&app.admin.delete(&shop().grant(BOB)).await.ok()),
        "inheritance-unknown"
    );
    let answer = offboard(&app, BOB).await.ok();
    assert!(
        answer["complete"] == false && mentions(&answer["incomplete"], &["groups and roles"]),
        "{answer}"
    );
    assert_eq!(held(&app, &shop(), BOB), "");
}

#[tokio::test]
async fn a_revoke_that_finds_no_relation_still_names_the_way_in() {
    let (tuples, words) = WAYS[0];
    let app = with_tuples(tuples).await;
    let answer = app
        .admin
        .act(&(catalogue().grant(BOB) + "/revoke"))
        .await
        .ok();
    assert!(names_way(&answer, words), "{answer}");
    Route::Grant
        .claim(&app, &[&catalogue()], BOB, "admin")
        .await;
    app.juju.set_down(true);
    assert_eq!(
        codes(&app.admin.delete(&catalogue().grant(BOB)).await.expect(202)),
        "inheritance-unknown"
    );
}

#[tokio::test]
async fn a_read_back_of_a_large_target_does_not_forget_its_groups() {
    let app = jaas().await;
    for number in 0..110 {
        add_tuples(
            &app,
            &[&format!("user-p{number}@example.com inspector {SHOP}")],
        );
    }
    add_tuples(&app, &[&format!("idpgroup-ops#member writer {SHOP}")]);
    shop().set_by_hand(&app, BOB, "write");
    let answer = app
        .admin
        .put(&shop().path("/policy"), exclusive("read", CAROL))
        .await
        .ok();
    assert!(
        mentions(&answer["warnings"], &[BOB, "group ops"]),
        "{answer}"
    );
}
