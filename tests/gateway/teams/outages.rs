//! A removal is never lost, whatever crashes, is down or is under way.

use super::*;

#[tokio::test]
async fn a_removal_waits_for_juju_and_for_no_raise() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob carol")).await.ok();
    app.portal
        .put(
            SET,
            document(&[("admin", ALICES, "+team"), ("read", ALICES, "carol")]),
        )
        .await
        .ok();
    app.juju.set_down(true);
    app.admin.put(TEAM, members("dave")).await.expect(202);
    assert_eq!(
        column(&app.admin.all("/v1/grants?set=web").await, "user"),
        "carol carol"
    );
    assert!(standing(&app.portal).await.starts_with("pending"));
    assert!(
        app.anonymous
            .get("/metrics")
            .await
            .text
            .contains("jag_sets_pending 1")
    );
    app.restart().await;
    app.after(10).await;
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(
        ["bob", "carol", "dave"].map(|user| app.history(&web(), user)),
        ["admin -", "admin read", "admin"]
    );
    assert_eq!(standing(&app.portal).await, "in_sync");
}

#[tokio::test]
async fn while_juju_is_down_a_put_can_only_take_away() {
    let app = TestApp::start(Dialect::Juju36).await;
    let on = |users| document(&[("write", ALICES, users), ("admin", ON_WEB, users)]);
    app.portal.put(SET, on("bob carol")).await.ok();
    app.juju.set_down(true);
    app.portal
        .put(SET, on("bob dave"))
        .await
        .problem(503, "juju-unavailable");
    app.portal.put(SET, on("bob")).await.expect(202);
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(levels(&app, &web(), "bob carol dave"), "admin - -");

    app.juju.set_down(true);
    app.portal.delete(SET).await.expect(202);
    assert_eq!(standing(&app.portal).await, "pending");
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(app.level(&db(), "bob"), "-");
}

#[tokio::test]
async fn a_crash_at_any_call_loses_no_removal() {
    for number in 1..=4 {
        let mut app = TestApp::start(Dialect::Juju36).await;
        declare_team(&app, "bob carol").await;
        let (crash, mut calls) = (app.gateway().kill_switch(), 0);
        app.juju.set_hook(move |_| {
            calls += 1;
            if calls < number {
                return Fault::None;
            }
            crash.cancel();
            Fault::HangUpBefore
        });
        _ = app
            .admin
            .attempt("PUT", TEAM, members("carol dave").to_string())
            .await;
        assert!(app.gateway().kill_switch().is_cancelled(), "{number}");
        app.juju.clear_hook();
        app.restart().await;
        retries(&app).await;
        assert_eq!(
            [web(), db()].map(|place| levels(&app, &place, "bob carol dave")),
            ["- write write"; 2]
        );
    }
}

#[tokio::test]
async fn a_slice_that_was_overtaken_gives_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "carol").await;
    let bob = format!("{TEAM}/members/bob");
    app.juju.fault_next("ModelInfo", Fault::Hold);
    let overtaking = async {
        eventually("the slice is being read", async || app.juju.held() == 1).await;
        app.admin.delete(&bob).await.ok();
        app.juju.release_held();
    };
    let (joined, ()) = tokio::join!(app.admin.put(&bob, json!({})), overtaking);
    assert_eq!(joined.ok()["changes"], json!([]));
    assert_eq!(
        [web(), db()].map(|place| app.history(&place, "bob")),
        ["", ""]
    );
}

#[tokio::test]
async fn a_stalled_controller_holds_up_no_removal_on_another() {
    let mut app = TestApp::with(Dialect::Juju36, "juju.timeout = '30s'").await;
    let edge = app.add_edge(Dialect::Juju36).await;
    ["bob", "carol"].iter().for_each(|user| edge.add_user(user));
    edge.add_model("alice", "web");
    app.admin.put(TEAM, members("bob")).await.ok();
    app.portal
        .put(SET, document(&[("write", "model~*~alice~web", "+team")]))
        .await
        .ok();
    edge.set_hook(|_| Fault::Hold);
    let (carol, bob) = (
        format!("{TEAM}/members/carol"),
        format!("{TEAM}/members/bob"),
    );
    let leaving = async {
        eventually("carol has joined on prod", async || {
            app.level(&web(), "carol") == "write"
        })
        .await;
        let watching = async {
            eventually("bob has left prod", async || {
                app.level(&web(), "bob") == "-"
            })
            .await;
            assert_eq!(edge.level(&web(), "bob").unwrap(), "write");
            edge.clear_hook();
            edge.release_held();
        };
        tokio::join!(app.admin.delete(&bob), watching).0.ok();
    };
    tokio::join!(app.admin.put(&carol, json!({})), leaving);
    assert_eq!(
        ["bob", "carol"].map(|user| edge.level(&web(), user)),
        [None, Some("write".into())]
    );
}

#[tokio::test]
async fn a_refused_raise_skips_only_its_grant_and_keeps_nothing_that_has_ended() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal
        .put(SET, document(&[("write", ON_WEB, "bob")]))
        .await
        .ok();
    let mut next = document(&[("admin", ON_WEB, "bob carol")]);
    next["bindings"][0]["expires_at"] =
        json!(app.clock.now() + std::time::Duration::from_secs(3600));
    let (message, code) = ("not today".to_owned(), String::new());
    app.juju.fault_next(
        "ModifyModelAccess",
        Fault::RefuseItems {
            indexes: vec![0],
            message,
            code,
        },
    );
    let answer = app.portal.put(SET, next).await.ok();
    assert!(
        mentions(
            &answer["skipped"],
            &["juju-refused", "web~bob", "not today"]
        ),
        "{answer}"
    );
    assert_eq!(levels(&app, &web(), "bob carol"), "write admin");
    app.after(3601).await;
    assert_eq!(levels(&app, &web(), "bob carol"), "- -");
}

#[tokio::test]
async fn many_writers_of_one_group_each_get_their_change() {
    let app = TestApp::start(Dialect::Juju36).await;
    let users = add_users(&app, 24);
    declare_team(&app, &users[..12].join(" ")).await;
    let writes = users.iter().enumerate().map(async |(number, user)| {
        let (method, level) = if number < 12 {
            ("DELETE", "-")
        } else {
            ("PUT", "write")
        };
        if app
            .admin
            .send(method, &format!("{TEAM}/members/{user}"), "")
            .await
            .status
            == 200
        {
            assert_eq!(app.level(&web(), user), level);
        }
    });
    futures_util::future::join_all(writes).await;
    retries(&app).await;
    assert_eq!(
        levels(&app, &db(), &users.join(" ")),
        ["- ".repeat(12), "write ".repeat(12)].concat().trim()
    );
}

#[tokio::test]
async fn a_removal_that_a_put_overtakes_still_needs_no_consent() {
    let app = TestApp::start(Dialect::Juju36).await;
    let on_offer = |names| document(&[("consume", &Target::postgresql().id, names)]);
    app.admin.put(TEAM, members("bob")).await.ok();
    app.portal.put(SET, on_offer("+team")).await.ok();
    app.juju.connect_relation("alice/db.postgresql", "bob");
    app.juju.fault_next("UserInfo", Fault::Hold);
    let overtaking = async {
        eventually("carol is being looked up", async || app.juju.held() == 1).await;
        app.portal.put(SET, on_offer("+team dave")).await.ok();
        app.juju.release_held();
    };
    tokio::join!(app.admin.put(TEAM, members("carol")), overtaking);
    assert_eq!(
        levels(&app, &offer(), "bob carol dave"),
        "- consume consume"
    );
}

#[tokio::test]
async fn a_put_gains_no_consent_from_a_group_write_that_overtakes_it() {
    let app = TestApp::start(Dialect::Juju36).await;
    let on_offer = |names| document(&[("consume", &Target::postgresql().id, names)]);
    app.admin.put(TEAM, members("bob")).await.ok();
    app.portal.put(SET, on_offer("+team dave")).await.ok();
    let overtaking = async {
        eventually("the document has committed", async || {
            // Only calls that were held before the trail was read are surely the check's.
            let is_held = app.juju.held() > 0;
            let is_declared = app.actions("").await.matches("set-declared").count() == 2;
            if is_held && !is_declared {
                app.juju.release_one_held(0);
            }
            is_declared
        })
        .await;
        app.juju.connect_relation("alice/db.postgresql", "dave");
        app.juju.clear_hook();
        app.admin.put(TEAM, members("bob carol")).await;
        app.juju.release_held();
    };
    app.juju.set_hook(|call| {
        if call.method == "UserInfo" {
            Fault::Hold
        } else {
            Fault::None
        }
    });
    let (put, ()) = tokio::join!(app.portal.put(SET, on_offer("+team")), overtaking);
    put.expect(202);
    assert_eq!(levels(&app, &offer(), "carol dave"), "consume consume");
    app.portal
        .put(&format!("{SET}?allow_suspend=true"), on_offer("+team"))
        .await
        .ok();
    assert_eq!(app.level(&offer(), "dave"), "-");
}

#[tokio::test]
async fn a_repeated_removal_is_accepted_and_not_done_until_juju_agrees() {
    let app = TestApp::start(Dialect::Juju36).await;
    declare_team(&app, "bob").await;
    app.juju.set_down(true);
    for _ in 0..2 {
        app.admin
            .delete(&format!("{TEAM}/members/bob"))
            .await
            .expect(202);
    }
    app.admin.put(TEAM, members("")).await.expect(202);
    let moved = app
        .admin
        .post(
            &format!("{SET}/transfer?manager=local:portal"),
            json!({"to": "sre"}),
        )
        .await;
    assert_eq!(moved.ok()["pending"], 2);
    app.juju.set_down(false);
    retries(&app).await;
    app.admin.delete(&format!("{TEAM}/members/bob")).await.ok();
    assert_eq!(app.level(&web(), "bob"), "-");
}
