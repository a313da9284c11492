//! Paging, and how many calls things take.

use super::*;

fn methods(app: &TestApp) -> Vec<String> {
    Vec::from_iter(app.juju.calls().into_iter().map(|call| call.method))
}

#[tokio::test]
async fn one_grant_is_a_read_and_a_write() {
    let app = jaas().await;
    for target in of_each_kind() {
        app.admin.get(&target.path("")).await.ok();
        app.juju.clear_calls();
        Route::Grant
            .claim(&app, &[&target], BOB, target.highest())
            .await;
        assert_eq!(
            methods(&app),
            ["ListRelationshipTuples", "AddRelation"],
            "{}",
            target.id
        );
    }
}

#[tokio::test]
async fn a_thousand_users_take_ten_writes_and_are_all_read_back() {
    let (app, users) = (jaas().await, people(1000));
    app.portal
        .put(
            &shop().path("/policy"),
            policy(&[("read", &users.join(" "))]),
        )
        .await
        .ok();
    assert_eq!(
        (
            app.juju.counts().writes,
            app.juju.levels(&shop().place).len()
        ),
        (10, 1001)
    );
    let shown = app.portal.get(&shop().path("")).await.ok();
    assert_eq!(shown["grants"].as_array().unwrap().len(), 1001);
    app.portal.delete(&shop().path("/policy")).await.ok();
    assert_eq!(
        (
            app.juju.counts().writes,
            app.juju.levels(&shop().place).len()
        ),
        (20, 1)
    );
}

#[tokio::test]
async fn a_hand_grant_on_a_later_page_is_found_without_the_other_pages() {
    let app = jaas().await;
    crowd(&app, &shop());
    shop().set_by_hand(&app, BOB, "read");
    app.admin.get(&shop().path("")).await.ok();
    app.juju.clear_calls();
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    assert!(app.juju.calls().iter().all(|call| {
        call.params["continuation_token"]
            .as_str()
            .is_none_or(str::is_empty)
    }));
    Route::Grant.finish(&app, &[&shop()], BOB).await;
    assert_eq!(held(&app, &shop(), BOB), "read");
    app.admin
        .put(&shop().path("/policy"), exclusive("read", CAROL))
        .await
        .ok();
    assert_eq!(
        Vec::from_iter(app.juju.levels(&shop().place).into_keys()),
        [ALICE, CAROL]
    );
}

#[tokio::test]
async fn an_offboarding_takes_no_listing_for_each_target() {
    let calls = async |models: usize| {
        let app = jaas().await;
        let mut targets = add_models(&app, models);
        for number in 0..models {
            let url = format!("{ALICE}/m{number}.db");
            app.juju.add_offer(&url);
            targets.push(Target::offer(&url));
        }
        let holds = Vec::from_iter(targets.iter().step_by(2));
        holds
            .iter()
            .for_each(|target| target.set_by_hand(&app, BOB, "admin"));
        let answer = offboard(&app, BOB).await.ok();
        assert!(
            answer["complete"] == true && !codes(&answer).contains("lockout"),
            "{answer}"
        );
        assert!(
            holds
                .iter()
                .all(|target| held(&app, target, BOB).is_empty())
        );
        app.juju.counts().calls
    };
    assert_eq!(calls(10).await, calls(90).await);
}

#[tokio::test]
async fn names_are_not_paired_with_uuids_across_a_change() {
    let app = jaas().await;
    let models = add_models(&app, 5);
    models[..4]
        .iter()
        .for_each(|model| model.set_by_hand(&app, BOB, "read"));
    let (jaas, moved) = (app.juju.clone(), models.clone());
    app.juju.set_hook(move |call| {
        if call.params["resolve_uuids"] == true {
            jaas.set_level(&moved[0].place, BOB, None);
            jaas.set_level(&moved[4].place, BOB, Some("read"));
        }
        Fault::None
    });
    let shown = app.admin.get(&format!("/v1/users/{BOB}")).await.ok();
    app.juju.clear_hook();
    assert_eq!(
        column(&shown["grants"], "target_id"),
        Vec::from_iter(models[1..4].iter().map(|one| &*one.id)).join(" ")
    );
    for grant in shown["grants"].as_array().unwrap() {
        let target = app
            .admin
            .get(&format!(
                "/v1/targets/{}",
                grant["target_id"].as_str().unwrap()
            ))
            .await
            .ok();
        assert_eq!(grant["target_uuid"], target["uuid"]);
    }
}
