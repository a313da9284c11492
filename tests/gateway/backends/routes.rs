//! Every route, on every kind of target.

use super::*;
use crate::support::cases::*;

on_every_backend!(
    each_route_gives_and_ends_the_highest_level,
    each_route_leaves_a_hand_grant_unless_it_sweeps,
    each_level_moves_to_each_other_in_one_step,
    a_dry_run_foresees_the_changes_and_sends_none,
    targets_are_listed_and_found_by_any_name,
    a_target_shows_everyone_who_holds_a_level,
    a_user_shows_claims_and_hand_grants,
    the_audit_trail_tells_each_move,
    an_offboarding_ends_everything_and_blocks,
    an_offboarding_is_not_complete_while_everyone_lets_the_user_in,
);
on!(juju_3 and juju_4, "Nothing stands for `login` on JAAS.": login_can_be_claimed);

async fn each_route_gives_and_ends_the_highest_level(app: TestApp) {
    for (index, route) in Route::ALL.iter().enumerate() {
        for (number, target) in of_each_kind().iter().enumerate() {
            let user = format!("user{index}{number}@example.com");
            route.claim(&app, &[target], &user, target.highest()).await;
            route.finish(&app, &[target], &user).await;
            assert_eq!(target.level(&app, &user), "-");
        }
    }
}

async fn each_route_leaves_a_hand_grant_unless_it_sweeps(app: TestApp) {
    for (index, route) in Route::ALL.iter().enumerate() {
        for (target, low) in [
            (shop(), "read"),
            (catalogue(), "consume"),
            (lab(), "add-model"),
        ] {
            let user = format!("{low}{index}@example.com");
            target.set_by_hand(&app, &user, low);
            route.claim(&app, &[&target], &user, "admin").await;
            route.finish(&app, &[&target], &user).await;
            assert_eq!(
                app.history(&target.place, &user),
                format!("admin {}", route.leaves(low))
            );
        }
    }
}

async fn each_level_moves_to_each_other_in_one_step(app: TestApp) {
    let levels = ["read", "write", "admin"];
    for (from, to) in each(&levels, &levels)
        .into_iter()
        .filter(|(from, to)| from != to)
    {
        let user = format!("{from}.{to}@example.com");
        app.portal
            .put(&shop().grant(&user), access(from))
            .await
            .created();
        let answer = app.portal.put(&shop().grant(&user), access(to)).await.ok();
        assert_eq!(
            (column(&answer["changes"], "before"), &answer["state"]),
            (from.into(), &json!("in_sync"))
        );
        let writes = app.juju.counts().writes;
        app.portal.put(&shop().grant(&user), access(to)).await.ok();
        assert_eq!(
            app.juju.counts().writes,
            writes,
            "an unchanged grant causes no write"
        );
        app.portal.delete(&shop().grant(&user)).await.ok();
        assert_eq!(app.history(&shop().place, &user), format!("{from} {to} -"));
    }
}

async fn a_dry_run_foresees_the_changes_and_sends_none(app: TestApp) {
    shop().set_by_hand(&app, CAROL, "write");
    let bodies = [
        policy(&[("admin", BOB)]),
        exclusive("read", BOB),
        policy(&[("write", CAROL)]),
    ];
    for body in bodies {
        let (path, writes) = (shop().path("/policy"), app.juju.counts().writes);
        let foreseen = app
            .admin
            .put(&format!("{path}?dry_run=true"), body.clone())
            .await
            .json;
        assert_eq!(app.juju.counts().writes, writes);
        let done = app.admin.put(&path, body).await.json;
        assert_ne!(done["changes"], json!([]));
        assert_eq!(
            (&foreseen["changes"], codes(&foreseen)),
            (&done["changes"], codes(&done))
        );
    }
    assert_eq!(
        [BOB, CAROL].map(|user| shop().level(&app, user)),
        ["-", "write"]
    );
}

async fn targets_are_listed_and_found_by_any_name(app: TestApp) {
    let listed = app.portal.all("/v1/targets?limit=2").await;
    let ids = column(&listed, "id");
    for target in of_each_kind() {
        assert!(ids.split(' ').any(|id| id == target.id), "{ids}");
    }
    let shown = app.portal.get(&shop().path("")).await.ok();
    for (kind, name, target) in [
        ("model", "shop", shop()),
        ("model", shown["uuid"].as_str().unwrap(), shop()),
        ("model", "prod:alice@example.com/mail", mail()),
        ("offer", "shop.catalogue", catalogue()),
    ] {
        let body = json!({"kind": kind, "target": name, "user": BOB, "access": "admin"});
        app.portal.post("/v1/grants", body).await.created();
        assert_eq!(target.level(&app, BOB), "admin");
        app.portal.delete(&target.grant(BOB)).await.ok();
    }
    for target in [
        Target::model("alice@example.com/nope"),
        Target::offer("alice@example.com/shop.nope"),
        Target::cloud("nope"),
    ] {
        app.portal
            .put(&target.grant(BOB), access("admin"))
            .await
            .problem(404, "target-not-found");
    }
}

async fn a_target_shows_everyone_who_holds_a_level(app: TestApp) {
    mail().set_by_hand(&app, CAROL, "write");
    app.portal
        .put(&mail().grant(BOB), access("read"))
        .await
        .created();
    let mut shown = app.portal.get(&mail().path("")).await.ok();
    shown["grants"]
        .as_array_mut()
        .unwrap()
        .retain(|grant| grant["user"] != USERNAME);
    assert_eq!(
        column(&shown["grants"], "user"),
        format!("{ALICE} {BOB} {CAROL}")
    );
    assert_eq!(column(&shown["grants"], "live_access"), "admin read write");
    assert_eq!(
        column(&shown["grants"], "state"),
        "unmanaged in_sync unmanaged"
    );
}

async fn a_user_shows_claims_and_hand_grants(app: TestApp) {
    catalogue().set_by_hand(&app, BOB, "consume");
    lab().set_by_hand(&app, BOB, "admin");
    app.portal
        .put(&mail().grant(BOB), access("write"))
        .await
        .created();
    let mut shown = app.portal.get(&format!("/v1/users/{BOB}")).await.ok();
    shown["grants"]
        .as_array_mut()
        .unwrap()
        .retain(|grant| grant["live_access"].is_string());
    assert_eq!(
        column(&shown["grants"], "target_id"),
        [lab().id, mail().id, catalogue().id].join(" ")
    );
    assert_eq!(
        column(&shown["grants"], "outside_access"),
        "admin - consume"
    );
}

async fn the_audit_trail_tells_each_move(app: TestApp) {
    shop().set_by_hand(&app, BOB, "read");
    Route::Expiry.claim(&app, &[&shop()], BOB, "admin").await;
    Route::Expiry.finish(&app, &[&shop()], BOB).await;
    let trail = app.admin.all(&format!("/v1/audit?user={BOB}")).await;
    assert_eq!(
        column(&trail, "action"),
        "observed claimed raised expired lowered"
    );
    assert_eq!(column(&trail, "after"), "read read admin admin read");
    assert_eq!(shop().level(&app, BOB), "read");
    let grant = app.admin.get(&shop().grant(BOB)).await.ok();
    assert!(grant["target_uuid"].is_string());
    for record in trail.as_array().unwrap() {
        assert_eq!(record["target_uuid"], grant["target_uuid"]);
    }
}

async fn an_offboarding_ends_everything_and_blocks(app: TestApp) {
    for target in of_each_kind() {
        target.set_by_hand(&app, BOB, target.highest());
    }
    app.portal
        .put(&mail().grant(BOB), access("write"))
        .await
        .created();
    let path = format!("/v1/users/{BOB}/offboard");
    assert_eq!(app.admin.act(&path).await.ok()["complete"], true);
    for target in of_each_kind().into_iter().chain([mail()]) {
        assert_eq!(target.level(&app, BOB), "-", "{}", target.id);
    }
    app.portal
        .put(&mail().grant(BOB), access("read"))
        .await
        .problem(409, "user-blocked");
    app.admin.delete(&path).await.ok();
    app.portal
        .put(&mail().grant(BOB), access("read"))
        .await
        .created();

    let owner = app
        .admin
        .act(&format!("/v1/users/{ALICE}/offboard"))
        .await
        .ok();
    assert!(
        owner["complete"] == false && codes(&owner).contains("protected"),
        "{owner}"
    );
    assert_eq!(shop().level(&app, ALICE), "admin");
}

async fn an_offboarding_is_not_complete_while_everyone_lets_the_user_in(app: TestApp) {
    mail().set_by_hand(&app, EVERYONE, "write");
    app.portal
        .put(&mail().grant(CAROL), access("admin"))
        .await
        .created();
    let released = app.portal.delete(&mail().grant(CAROL)).await.ok();
    assert_eq!(codes(&released), "inherited-access-remains");
    let answer = app
        .admin
        .act(&format!("/v1/users/{BOB}/offboard"))
        .await
        .ok();
    assert_eq!(answer["complete"], false);
    assert!(mentions(
        &answer["warnings"],
        &["inherited-access-remains", &mail().id, EVERYONE]
    ));
    assert_eq!(mail().level(&app, EVERYONE), "write");
}

async fn login_can_be_claimed(app: TestApp) {
    Route::Grant
        .claim(&app, &[&Target::controller()], BOB, "login")
        .await;
}
