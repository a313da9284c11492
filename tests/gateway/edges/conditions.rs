//! `If-None-Match`, on reads and writes (RFC 9110, 13.1.2).

use futures_util::future::join_all;

use crate::support::*;

const BOBS_GRANTS: &str = "/v1/users/bob/grants";

/// Each resource with an ETag, and the body that gives bob a level on the model through it.
fn resources(level: &str) -> [(&'static str, Value); 3] {
    let binding = json!({"targets": ["model~prod~alice~web"], "access": level});
    [
        (BOB_ON_WEB, access(level)),
        (WEB_POLICY, policy(&[(level, "bob")])),
        (BOBS_GRANTS, json!({"bindings": [binding]})),
    ]
}

on_both_dialects!(a_read_is_304_until_anything_that_it_shows_has_changed);

async fn a_read_is_304_until_anything_that_it_shows_has_changed(app: TestApp) {
    for ((path, read), (_, write)) in resources("read").into_iter().zip(resources("write")) {
        let first = app.portal.put(path, read).await.header("etag").to_owned();
        app.after(5).await;
        for sent in [
            first.clone(),
            format!("W/{first}"),
            format!("\"other\", {first}"),
            "*".into(),
        ] {
            for method in ["GET", "HEAD"] {
                let answer = app
                    .portal
                    .with("if-none-match", &sent)
                    .send(method, path, "")
                    .await;
                assert_eq!(
                    (answer.status, answer.header("etag"), &*answer.text),
                    (304, &*first, ""),
                    "{path}"
                );
            }
        }

        let mut known = first.clone();
        let mut has_changed = async || {
            let answer = app.portal.with("if-none-match", &known).get(path).await;
            known = answer.header("etag").to_owned();
            let again = app.portal.with("if-none-match", &known).get(path).await;
            assert_eq!((answer.status, again.status), (200, 304), "{path}");
            answer.json
        };
        app.juju.set_level(&web(), "bob", None);
        assert_eq!(has_changed().await["state"], "drifted");
        app.juju.set_level(&web(), "bob", Some("read"));
        assert_eq!(has_changed().await["state"], "in_sync");
        app.script.put(BOB_ON_WEB, access("read")).await.created();
        has_changed().await;
        app.script.delete(BOB_ON_WEB).await.ok();
        app.juju.set_level(&web(), "bob", None);
        has_changed().await;

        // Its claims are still those of the first tag.
        let guarded = app.portal.with("if-match", &first);
        guarded.put(path, write.clone()).await.ok();
        assert_eq!(app.level(&web(), "bob"), "write");
        has_changed().await;
        guarded
            .put(path, write)
            .await
            .problem(412, "precondition-failed");
        app.admin.act(&format!("{BOB_ON_WEB}/revoke")).await.ok();
    }
}

#[tokio::test]
async fn a_tag_over_the_claims_alone_guards_a_write_and_never_gives_304() {
    let app = TestApp::start(Dialect::Juju36).await;
    let made = app.portal.put(BOB_ON_WEB, access("read")).await;
    let earlier = format!("{}\"", made.header("etag").split(',').next().unwrap());
    app.juju.set_level(&web(), "bob", None);
    let read = app
        .portal
        .with("if-none-match", &earlier)
        .get(BOB_ON_WEB)
        .await;
    assert_eq!(read.ok()["live_access"], Value::Null);
    app.portal
        .with("if-match", &earlier)
        .put(BOB_ON_WEB, access("write"))
        .await
        .ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_write_goes_ahead_only_if_nothing_matches() {
    for ((path, read), (_, admin)) in resources("read").into_iter().zip(resources("admin")) {
        let app = TestApp::start(Dialect::Juju36).await;
        // Another manager's claim is no part of this resource.
        app.script.put(BOB_ON_WEB, access("read")).await.created();
        let unless = |tag| app.portal.with("if-none-match", tag);
        let made = unless("*").put(path, read).await;
        for tag in ["*", made.header("etag")] {
            for path in [path.to_owned(), format!("{path}?dry_run=true")] {
                unless(tag)
                    .put(&path, admin.clone())
                    .await
                    .problem(412, "precondition-failed");
            }
        }
        assert_eq!(app.history(&web(), "bob"), "read");
        unless("\"other\"").put(path, admin).await.ok();
        assert_eq!(app.level(&web(), "bob"), "admin");
    }
}

#[tokio::test]
async fn of_callers_who_create_at_once_exactly_one_wins() {
    let levels = ["read", "write", "admin"];
    for resource in 0..3 {
        let app = TestApp::start(Dialect::Juju36).await;
        let creator = app.portal.with("if-none-match", "*");
        let puts = levels.map(|level| {
            let (path, body) = resources(level)[resource].clone();
            creator.put(path, body)
        });
        let answers = levels.into_iter().zip(join_all(puts).await);
        let winners = Vec::from_iter(
            answers
                .filter(|(_, answer)| answer.status != 412)
                .map(|(level, _)| level),
        );
        assert_eq!(winners, [app.history(&web(), "bob")]);
    }
}

#[tokio::test]
async fn no_other_write_goes_ahead_in_spite_of_the_header() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (path, body) in resources("read") {
        app.admin.put(path, body).await;
    }
    let target = "model~prod~alice~web";
    let create = json!({"target": target, "user": "bob", "access": "read"});
    let changes =
        json!({"grant": [{"targets": [target], "users": ["carol", "bob"], "access": "admin"}]});
    for (method, path, body) in [
        ("POST", "/v1/grants", create),
        ("DELETE", BOB_ON_WEB, Value::Null),
        ("POST", &format!("{BOB_ON_WEB}/revoke"), Value::Null),
        (
            "POST",
            &format!("{BOB_ON_WEB}/abandon"),
            json!({"reason": "stuck"}),
        ),
        ("DELETE", WEB_POLICY, Value::Null),
        ("POST", &format!("{WEB}/import"), Value::Null),
        ("POST", &format!("{WEB}/reconcile"), Value::Null),
        ("POST", "/v1/changes", changes),
        ("POST", "/v1/users/bob/offboard", Value::Null),
        ("DELETE", "/v1/users/bob/offboard", Value::Null),
    ] {
        let answer = app
            .admin
            .with("if-none-match", "*")
            .send(method, path, body.to_string())
            .await;
        answer.problem(412, "precondition-failed");
    }
    assert_eq!(app.history(&web(), "bob"), "read");
    assert_eq!(app.level(&web(), "carol"), "-");
}

#[tokio::test]
async fn a_tag_holds_up_no_write_that_has_none() {
    let app = TestApp::start(Dialect::Juju36).await;
    let made = app.portal.put(BOB_ON_WEB, access("read")).await;
    let admin = app.admin.with("if-none-match", made.header("etag"));
    admin.act("/v1/users/bob/offboard").await.ok();
    assert_eq!(app.history(&web(), "bob"), "read -");
}
