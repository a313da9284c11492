//! The filters of the lists of grants, audit records, users and targets.

use crate::support::*;

/// One field of a whole list, taken an item at a time so that each cursor is used.
async fn listed(client: &Client, path: &str, field: &str) -> String {
    column(&client.all(&format!("/v1/{path}&limit=1")).await, field)
}

async fn claim(client: &Client, id: &str, terms: Value) {
    client
        .put(&format!("/v1/grants/{id}"), terms)
        .await
        .created();
}

#[tokio::test]
async fn grants_by_level_controller_and_expiry() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju4).await;
    edge.add_model("alice", "shop");
    for (id, access, ttl) in [
        ("model~prod~alice~web~bob", "write", Some("2h")),
        ("model~prod~alice~web~carol", "read", Some("10d")),
        ("offer~prod~alice~db~postgresql~dave", "consume", None),
        ("model~edge~alice~shop~erin@example.com", "admin", None),
    ] {
        claim(&app.portal, id, json!({"access": access, "ttl": ttl})).await;
    }
    claim(&app.script, "model~prod~alice~web~bob", access("read")).await;
    for (query, expected) in [
        ("access=write&controller=prod&manager=local:portal", "bob"),
        ("access=read&controller=prod&set=default", "bob carol dave"),
        ("access=consume&set=default", "dave"),
        ("access=admin&set=default", "erin@example.com"),
        ("controller=edge&user=erin@example.com", "erin@example.com"),
        ("controller=edge&user=bob", ""),
        ("expires_before=1h", ""),
        ("expires_before=7d", "bob"),
        ("expires_before=2999-01-01", "bob carol"),
        ("expires_before=7d&manager=local:script", ""),
    ] {
        let users = listed(&app.admin, &format!("grants?{query}"), "user").await;
        assert_eq!(users, expected, "{query}");
    }
    let narrowed = json!({"sub": "ops", "role": "reader", "targets": ["model~prod~*~*"]});
    let narrowed = app.anonymous.bearing(&token(narrowed));
    let refused = narrowed.get("/v1/grants?controller=edge").await;
    refused.problem(403, "forbidden");
}

#[tokio::test]
async fn the_trail_by_action_actor_and_age_in_either_order() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.after(3 * 3600).await;
    app.script.put(BOB_ON_WEB, access("write")).await.created();
    app.script.delete(BOB_ON_WEB).await.ok();
    for (query, expected) in [
        ("actor=local:script", "claimed raised released lowered"),
        ("action=raised", "raised raised"),
        ("action=raised&actor=local:portal", "raised"),
        ("user=bob&since=1h", "claimed raised released lowered"),
        ("user=bob&since=2000-01-01&until=1h", "claimed raised"),
        ("until=2000-01-01", ""),
    ] {
        let path = format!("audit?{query}");
        assert_eq!(
            listed(&app.admin, &path, "action").await,
            expected,
            "{query}"
        );
        let backwards = Vec::from_iter(expected.split_whitespace().rev());
        let path = format!("{path}&order=desc");
        assert_eq!(
            listed(&app.admin, &path, "action").await,
            backwards.join(" ")
        );
        let exporter = app.admin.with("accept", "text/csv");
        let csv = exporter.get(&format!("/v1/{path}")).await.text;
        let rows = csv.lines().skip(1).filter_map(|row| row.split(',').nth(6));
        assert_eq!(Vec::from_iter(rows), backwards);
    }
}

#[tokio::test]
async fn a_bad_time_or_a_contradiction_is_refused_with_the_cause() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (path, cause) in [
        ("grants?expires_before=soon", "a duration, such as 7d"),
        ("grants?expires_before=2030-02-30", "a date"),
        ("grants?expires_before=2030-01-31T17:00", "no offset"),
        ("grants?expires_before=3M", "minutes or months"),
        ("grants?expires_before=500years", "100 years"),
        ("grants?kind=model&access=consume", "not a level of model"),
        (
            "grants?target_id=controller~prod&controller=edge",
            "is on prod",
        ),
        ("audit?since=1h&until=7d", "later than `until`"),
    ] {
        let answer = app.admin.get(&format!("/v1/{path}")).await;
        let detail = answer.problem(422, "invalid-request");
        assert!(detail.contains(cause), "{path}: {detail}");
    }
}

#[tokio::test]
async fn users_are_known_by_a_grant_a_past_a_group_or_a_block() {
    let app = TestApp::start(Dialect::Juju36).await;
    claim(&app.portal, "model~prod~alice~web~bob", access("read")).await;
    claim(
        &app.portal,
        "model~prod~alice~db~b+1@example.com",
        access("read"),
    )
    .await;
    claim(&app.portal, "model~prod~alice~web~carol", access("read")).await;
    let carol = "/v1/grants/model~prod~alice~web~carol";
    app.portal.delete(carol).await.ok();
    let team = json!({"members": ["BOB", "erin@example.com"]});
    app.admin.put("/v1/groups/team", team).await.ok();
    app.admin.act("/v1/users/dave/offboard").await.ok();
    // Whoever else the writes came across.
    let names = async |client: &Client, query: &str| {
        let all = column(
            &client.all(&format!("/v1/users?{query}&limit=1")).await,
            "user",
        );
        let ours = |name: &&str| !["admin", "alice", "everyone@external", USERNAME].contains(name);
        let mut names = Vec::from_iter(all.split_whitespace().filter(ours));
        names.sort();
        names.join(" ")
    };
    for (query, expected) in [
        ("search=", "b+1@example.com bob carol dave erin@example.com"),
        ("blocked=true", "dave"),
        (
            "blocked=false&search=A",
            "b+1@example.com carol erin@example.com",
        ),
        ("search=%25", ""),
        ("search=b_b", ""),
    ] {
        assert_eq!(names(&app.admin, query).await, expected, "{query}");
    }
    let blocked = app.admin.all("/v1/users?search=DAV").await;
    assert_eq!(blocked, json!([{"user": "dave", "blocked": true}]));
    for (limit, pattern, expected) in [
        ("targets", "model~prod~alice~web", "bob"),
        ("users", "*@example.com", "b+1@example.com erin@example.com"),
    ] {
        let claims = json!({"sub": "ops", "role": "reader", limit: [pattern]});
        let narrowed = app.anonymous.bearing(&token(claims));
        assert_eq!(names(&narrowed, "").await, expected);
    }
}

#[tokio::test]
async fn on_juju_4_each_spelling_is_a_user() {
    let app = TestApp::start(Dialect::Juju4).await;
    for user in ["Erin@example.com", "erin@example.com"] {
        claim(
            &app.portal,
            &format!("model~prod~alice~web~{user}"),
            access("read"),
        )
        .await;
    }
    app.admin
        .act("/v1/users/ERIN@example.com/offboard")
        .await
        .ok();
    assert_eq!(
        listed(&app.admin, "users?search=erin", "user").await,
        "ERIN@example.com Erin@example.com erin@example.com"
    );
    let blocked = listed(&app.admin, "users?blocked=true", "user").await;
    assert_eq!(blocked, "ERIN@example.com");
}

#[tokio::test]
async fn targets_are_found_by_part_of_either_name_without_asking_juju() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.add_model("alice", "old-web");
    app.scan().await;
    app.juju.destroy(&Place::model("alice/old-web"));
    app.scan().await;
    app.juju.set_down(true);
    let claims = json!({"sub": "x", "role": "reader", "targets": ["model~prod~alice~w*"]});
    let narrowed = app.anonymous.bearing(&token(claims));
    assert_eq!(
        listed(&narrowed, "targets?search=alice", "id").await,
        "model~prod~alice~web"
    );
    for (search, expected) in [
        ("prod:Alice/w", "model~prod~alice~web"),
        ("WEB", "model~prod~alice~web"),
        ("alice/db.post", "offer~prod~alice~db~postgresql"),
        ("~db", "model~prod~alice~db offer~prod~alice~db~postgresql"),
        ("w_b", ""),
        ("%25", ""),
    ] {
        let path = format!("targets?search={search}");
        assert_eq!(listed(&app.admin, &path, "id").await, expected, "{search}");
    }
}
