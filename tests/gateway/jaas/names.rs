//! Names and levels that JAAS cannot use.

use super::*;

#[tokio::test]
async fn a_name_with_no_domain_or_the_level_login_is_refused_on_every_route() {
    let app = jaas().await;
    let before = app.juju.tuples();
    let cases = [
        (shop(), "bob", "read", "no domain"),
        (catalogue(), "bob@local", "read", "no domain"),
        (Target::controller(), BOB, "login", "`login`"),
    ];
    for (target, user, level, cause) in &cases {
        for (route, query) in each(Route::RELEASING, &["", "?dry_run=true"]) {
            let answer = route
                .claim_as(&app.admin, &[target], user, level, query)
                .await;
            let detail = answer.problem(422, "invalid-request");
            assert!(detail.contains(cause), "{detail}");
        }
    }
    let mixed = policy(&[("read", &format!("{BOB} carol"))]);
    app.admin
        .put(&shop().path("/policy"), mixed)
        .await
        .problem(422, "invalid-request");
    assert_eq!(
        (app.juju.tuples(), app.actions("").await),
        (before, String::new())
    );
}

#[tokio::test]
async fn a_stray_relation_of_such_a_name_can_be_read_and_ended_but_not_imported() {
    let app = jaas().await;
    for target in [shop(), mail()] {
        target.set_by_hand(&app, "bob", "write");
    }
    let shown = app.admin.get("/v1/users/bob").await.ok();
    assert_eq!(column(&shown["grants"], "live_access"), "write write");
    assert_eq!(
        codes(&app.admin.act(&shop().path("/import")).await.ok()),
        "no-domain"
    );
    app.admin.act(&(shop().grant("bob") + "/revoke")).await.ok();
    let answer = offboard(&app, "bob").await.ok();
    assert_eq!(
        (&answer["complete"], codes(&answer)),
        (&json!(true), String::new())
    );
    assert_eq!(
        [shop(), mail()].map(|target| held(&app, &target, "bob")),
        ["", ""]
    );
}

#[tokio::test]
async fn the_refusal_of_a_rewritten_address_gives_the_name_that_jaas_uses() {
    let (app, known) = (jaas().await, "bob-ba8484f@example.com");
    let body = json!({"target": shop().id, "user": "bob_b@example.com", "access": "read"});
    for answer in [
        app.admin.post("/v1/grants", body).await,
        app.admin
            .put(&shop().grant("bob_b@example.com"), access("read"))
            .await,
        offboard(&app, "bob_b@example.com").await,
    ] {
        assert!(
            matches!(answer.status, 400 | 422) && answer.text.contains(known),
            "{}",
            answer.text
        );
    }
    assert_eq!(app.juju.counts().writes, 0);
    Route::Grant.claim(&app, &[&shop()], known, "read").await;
}

#[tokio::test]
async fn a_client_id_without_its_domain_holds_nothing() {
    let answer = offboard(&jaas().await, "0f8fad5b-d9cb-469f-a165-70867728950e")
        .await
        .ok();
    assert_eq!(codes(&answer), "nothing-found");
}
