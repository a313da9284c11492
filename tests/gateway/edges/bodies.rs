//! Bodies that fit the size limit, and would take many times their size if they were built.

use crate::support::*;

const BOBS_GRANTS: &str = "/v1/users/bob/grants";
const CHANGES: &str = "/v1/changes";

/// Puts 20,000 of `item`, with commas, in place of the `…`.
fn filled(template: &str, item: &str) -> String {
    template.replace('…', &[item; 20_000].join(","))
}

#[tokio::test]
async fn lists_are_counted_before_they_are_built() {
    let app = TestApp::start(Dialect::Juju36).await;
    // Each body is also wrong in a way that building it would find first.
    let release = r#"{"release": [{"users": […], "targets": [0]}]}"#;
    for (method, path, template, item) in [
        ("POST", CHANGES, release, "0"),
        ("PUT", WEB_POLICY, r#"{"bindings": [{"users": […]}]}"#, "0"),
        ("PUT", BOBS_GRANTS, r#"{"bindings": […]}"#, "{}"),
    ] {
        let answer = app.portal.send(method, path, filled(template, item)).await;
        assert!(
            answer.problem(413, "too-large").contains("20000"),
            "{template}"
        );
    }
    assert_eq!(app.juju.counts().logins, 0);
}

#[tokio::test]
async fn the_names_beside_an_empty_list_are_checked_and_name_no_grant() {
    let app = TestApp::start(Dialect::Juju36).await;
    let bob = r#"{"access": "read", "users": ["bob"], "targets": ["model~prod~alice~web"]}"#;
    let send = async |idle: &str, item| {
        let body = filled(&format!(r#"{{"grant": [{idle}, {bob}]}}"#), item);
        app.portal.send("POST", CHANGES, body).await
    };
    let no_users = r#"{"access": "write", "users": [], "targets": […]}"#;
    let no_targets = r#"{"access": "write", "users": […], "targets": []}"#;
    for (idle, item) in [
        (no_users, r#""web""#),
        (no_users, r#""cloud~prod~aws""#),
        (no_targets, r#""no name""#),
    ] {
        send(idle, item).await.problem(422, "invalid-request");
    }
    assert_eq!(app.level(&web(), "bob"), "-");
    send(no_users, r#""model~prod~alice~gone""#).await.ok();
    send(no_targets, r#""carol""#).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read");
    assert_eq!(app.level(&web(), "carol"), "-");
}

#[tokio::test]
async fn a_few_empty_lists_do_not_count_as_grants() {
    let app = TestApp::with(Dialect::Juju36, "limits.grants_per_request = 1").await;
    let bindings = json!([
        {"access": "read", "users": []}, {"access": "write", "users": ["bob"]}, {"access": "admin", "users": []},
    ]);
    app.portal
        .put(WEB_POLICY, json!({"bindings": bindings}))
        .await
        .ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn the_fields_of_an_answer_are_passed_over_unread() {
    let app = TestApp::start(Dialect::Juju36).await;
    // No JSON tree can hold the number or the depth.
    let unbuildable = format!("[1e999, {}{}]", "[".repeat(1000), "]".repeat(1000));
    for (path, template, level) in [
        (BOB_ON_WEB, r#"{"user": …, "access": "write"}"#, "write"),
        (BOB_ON_WEB, r#"{"claims": …, "access": "read"}"#, "read"),
        (
            WEB_POLICY,
            r#"{"grants": …, "bindings": [{"access": "write", "users": ["bob"]}]}"#,
            "write",
        ),
        (
            BOBS_GRANTS,
            r#"{"warnings": …, "bindings": [{"access": "admin", "targets": ["model~prod~alice~web"]}]}"#,
            "admin",
        ),
    ] {
        let answer = app
            .portal
            .send("PUT", path, template.replace('…', &unbuildable))
            .await;
        assert_eq!(app.level(&web(), "bob"), level, "{}", answer.text);
    }
}

#[tokio::test]
async fn a_refusal_does_not_quote_a_long_text() {
    let app = TestApp::start(Dialect::Juju36).await;
    let (long, abandon) = (
        "\u{7f}~\\\"".repeat(50_000),
        format!("{BOB_ON_WEB}/abandon"),
    );
    for (method, path, template) in [
        ("PUT", BOB_ON_WEB, r#"{"access": "…"}"#),
        ("PUT", BOB_ON_WEB, r#"{"access": "read", "ttl": "…"}"#),
        (
            "PUT",
            BOB_ON_WEB,
            r#"{"access": "read", "expires_at": "…"}"#,
        ),
        ("PUT", BOB_ON_WEB, r#"{"access": "read", "…": 0}"#),
        (
            "POST",
            "/v1/grants",
            r#"{"access": "read", "user": "bob", "target": "…"}"#,
        ),
        ("POST", "/v1/grants", r#"{"…": 0}"#),
        ("PUT", WEB_POLICY, r#"{"exclusive": "…"}"#),
        ("PUT", WEB_POLICY, r#"{"bindings": [{"…": 0}]}"#),
        (
            "PUT",
            BOBS_GRANTS,
            r#"{"bindings": [{"access": "read", "targets": ["…"]}]}"#,
        ),
        ("POST", CHANGES, r#"{"grant": "…"}"#),
        ("POST", &abandon, r#"{"…": 0}"#),
        ("DELETE", BOB_ON_WEB, r#"{"…": 0}"#),
    ] {
        let answer = app
            .admin
            .send(method, path, template.replace('…', &long))
            .await;
        assert!(
            answer.problem(422, "invalid-request").len() < 400,
            "{template}"
        );
    }

    let escaped = format!(
        r#"{{"access": "read", "reason": "{}"}}"#,
        "\\u0041".repeat(1024)
    );
    let made = app.portal.send("PUT", BOB_ON_WEB, escaped).await.created();
    assert_eq!(made["reason"], "A".repeat(1024));
}
