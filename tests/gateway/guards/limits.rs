//! `max_ttl`, `require_reason` and `users`, on each way to make, replace or see a claim.

use std::time::Duration;

use super::*;

fn in_minutes(app: &TestApp, minutes: u64) -> Value {
    json!(app.clock.now() + Duration::from_secs(60 * minutes))
}

const WAYS: [&str; 6] = ["post", "put", "changes", "policy", "user", "set"];

/// Claims write on web for the user, on these terms.
async fn claim(client: &Client, way: &str, user: &str, terms: &Value) -> Answer {
    println!("{way} for {user} with {terms}");
    let with = |fields: Value| merged(merged(access("write"), terms), &fields);
    let both = with(json!({"targets": [ON_WEB], "users": [user]}));
    let (method, path, body): (&str, String, Value) = match way {
        "post" => (
            "POST",
            "/v1/grants".into(),
            with(json!({"target": ON_WEB, "user": user})),
        ),
        "put" => ("PUT", Target::web().grant(user), with(json!({}))),
        "changes" => ("POST", "/v1/changes".into(), json!({"grant": [both]})),
        "policy" => (
            "PUT",
            WEB_POLICY.into(),
            json!({"bindings": [with(json!({"users": [user]}))]}),
        ),
        "user" => (
            "PUT",
            format!("/v1/users/{user}/grants"),
            json!({"bindings": [with(json!({"targets": [ON_WEB]}))]}),
        ),
        _ => ("PUT", SET.into(), json!({"bindings": [both]})),
    };
    client.send(method, &path, body.to_string()).await
}

#[tokio::test]
async fn a_claim_beyond_a_limit_is_refused_by_that_limits_name() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (limit, value, terms) in [
        ("max_ttl", json!("1h"), json!({})),
        ("max_ttl", json!("1h"), json!({"ttl": "3601s"})),
        ("max_ttl", json!("1h"), json!({"ttl": "3650d"})),
        (
            "max_ttl",
            json!("1h"),
            json!({"expires_at": in_minutes(&app, 90)}),
        ),
        ("require_reason", json!(true), json!({})),
        ("require_reason", json!(true), json!({"reason": " "})),
        ("users", json!(["carol", "bob@*.com", "bo"]), json!({})),
        ("users", json!([]), json!({})),
    ] {
        let client = bot(&app, json!({limit: value}));
        // A document takes no `ttl` from anyone.
        for way in WAYS
            .into_iter()
            .filter(|way| *way != "set" || terms["ttl"].is_null())
        {
            let detail = claim(&client, way, "bob", &terms)
                .await
                .problem(403, "forbidden");
            assert!(detail.contains(&format!("`{limit}`")), "{detail}");
        }
    }
    assert_eq!(app.juju.counts().writes, 0);
    assert_eq!(app.admin.all("/v1/sets?limit=10").await, json!([]));
}

#[tokio::test]
async fn a_claim_within_the_limits_is_made_and_ends_by_the_cap() {
    let app = TestApp::start(Dialect::Juju36).await;
    let client = bot(
        &app,
        json!({"role": "writer", "max_ttl": "1h", "require_reason": true, "users": ["b*"]}),
    );
    for way in WAYS {
        let terms = match way {
            "put" | "set" => json!({"expires_at": in_minutes(&app, 60), "reason": "OPS-12"}),
            _ => json!({"ttl": "1h", "reason": "OPS-12"}),
        };
        let answer = claim(&client, way, "bob", &terms).await;
        assert_eq!(app.level(&web(), "bob"), "write", "{}", answer.text);
        app.after(3601).await;
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn a_capped_token_makes_nothing_permanent() {
    let app = TestApp::start(Dialect::Juju36).await;
    Target::web().set_by_hand(&app, "carol", "write");
    let (client, hour) = (
        bot(&app, json!({"max_ttl": "1h"})),
        json!({"access": "read", "ttl": "1h"}),
    );
    client.put(BOB_ON_WEB, hour.clone()).await.created();
    let one_of_two = json!({"bindings": [
        {"users": ["bob"], "access": "admin", "ttl": "1h"}, {"users": ["dave"], "access": "read"},
    ]});
    let timed = document(json!({"users": ["carol"], "expires_at": in_minutes(&app, 30)}));
    for answer in [
        client.put(BOB_ON_WEB, access("read")).await,
        client.put(WEB_POLICY, one_of_two).await,
        client.act(&format!("{WEB}/import")).await,
        client
            .put(&(Target::web().grant("carol") + "?import=true"), hour)
            .await,
        client.put(&format!("{SET}?import=true"), timed).await,
    ] {
        assert!(answer.problem(403, "forbidden").contains("`max_ttl`"));
    }
    app.after(3601).await;
    assert_eq!(app.history(&web(), "bob"), "read -");
    assert_eq!(levels(&app, &web(), "carol dave"), "write -");
}

#[tokio::test]
async fn an_import_takes_only_the_tokens_users_and_needs_its_reason() {
    let app = TestApp::start(Dialect::Juju36).await;
    for user in ["bob", "carol"] {
        Target::web().set_by_hand(&app, user, "write");
    }
    let client = bot(&app, json!({"users": ["carol"], "require_reason": true}));
    let import = format!("{WEB}/import?set=taken");
    client.act(&import).await.problem(403, "forbidden");
    client.act(&format!("{import}&reason=OPS-12")).await.ok();
    bot(&app, json!({})).delete("/v1/sets/taken").await.ok();
    assert_eq!(levels(&app, &web(), "bob carol"), "write -");
}

#[tokio::test]
async fn a_policy_is_replaced_only_for_the_tokens_users() {
    let app = TestApp::start(Dialect::Juju36).await;
    let (full, client) = (
        bot(&app, json!({})),
        bot(&app, json!({"users": ["carol", "dave"]})),
    );
    let held = || levels(&app, &web(), "bob carol dave");
    full.put(WEB_POLICY, policy(&[("write", "bob carol")]))
        .await
        .ok();
    let replaced = client
        .put(WEB_POLICY, policy(&[("read", "dave")]))
        .await
        .ok();
    assert!(!replaced.to_string().contains("bob"), "{replaced}");
    assert_eq!(held(), "write - read");
    let release = json!({"release": [{"targets": [ON_WEB], "users": ["dave", "bob"]}]});
    client
        .post("/v1/changes?set=policy", release)
        .await
        .problem(403, "forbidden");
    client
        .delete("/v1/sets/policy")
        .await
        .problem(403, "forbidden");
    assert_eq!(held(), "write - read");
    client.delete(WEB_POLICY).await.ok();
    assert_eq!(held(), "write - -");

    // An exclusive policy decides for everyone.
    client
        .put(WEB_POLICY, exclusive("read", "dave"))
        .await
        .problem(403, "forbidden");
    full.put(WEB_POLICY, exclusive("write", "bob")).await.ok();
    client
        .put(WEB_POLICY, policy(&[("read", "dave")]))
        .await
        .problem(403, "forbidden");
    client.delete(WEB_POLICY).await.problem(403, "forbidden");
    assert_eq!(held(), "write - -");
}

#[tokio::test]
async fn drift_is_shown_and_repaired_only_for_the_tokens_users() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal
        .put(WEB_POLICY, policy(&[("write", "bob carol dave")]))
        .await
        .ok();
    let client = bot(&app, json!({"users": ["carol", "dave"]}));
    Target::web().set_by_hand(&app, "bob", "-");
    assert_eq!(client.get(WEB).await.ok()["state"], "in_sync");
    Target::web().set_by_hand(&app, "carol", "-");
    app.scan().await;
    for (list, users) in [
        ("/v1/grants?limit=1&kind=model", "carol dave"),
        ("/v1/grants?limit=1&state=drifted", "carol"),
    ] {
        assert_eq!(column(&client.all(list).await, "user"), users);
    }
    for list in ["/v1/grants", "/v1/audit"] {
        let csv = client.with("accept", "text/csv").get(list).await.text;
        assert!(csv.contains("carol") && !csv.contains("bob"), "{csv}");
        client
            .get(&format!("{list}?user=bob"))
            .await
            .problem(403, "forbidden");
    }
    let repaired = client.act(&format!("{WEB}/reconcile")).await.ok();
    assert!(!repaired.to_string().contains("bob"), "{repaired}");
    assert_eq!(levels(&app, &web(), "bob carol dave"), "- write write");
}

#[tokio::test]
async fn a_token_restores_or_replaces_only_a_set_within_its_limits() {
    let app = TestApp::start(Dialect::Juju36).await;
    let (full, old) = (
        bot(&app, json!({})),
        document(json!({"users": ["bob", "carol"]})),
    );
    full.put(SET, old.clone()).await.ok();
    app.admin.act(&format!("{BOB_ON_WEB}/revoke")).await.ok();
    let restore = format!("{SET}?restore=true");
    let modest =
        document(json!({"users": ["bob"], "expires_at": in_minutes(&app, 30), "reason": "OPS-12"}));
    for limit in [
        json!({"users": ["bob"]}),
        json!({"max_ttl": "1h"}),
        json!({"require_reason": true}),
    ] {
        let client = bot(&app, limit);
        for (path, body) in [(&*restore, &old), (&*restore, &modest), (SET, &modest)] {
            client
                .put(path, body.clone())
                .await
                .problem(403, "forbidden");
        }
        assert_eq!(levels(&app, &web(), "bob carol"), "- write");
    }
    full.put(&restore, old).await.ok();
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn what_a_capped_set_gives_later_ends_when_the_rest_does() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob")).await.ok();
    let timed = json!({"groups": ["team"], "expires_at": in_minutes(&app, 60), "reason": "OPS-12"});
    bot(&app, json!({"max_ttl": "1h", "require_reason": true}))
        .put(SET, document(timed))
        .await
        .ok();
    let held =
        || [web(), Place::model("alice/new")].map(|place| levels(&app, &place, "bob carol dave"));

    app.after(1800).await;
    app.admin.put(TEAM, members("bob carol")).await.ok();
    app.juju.add_model("alice", "new");
    app.scan().await;
    assert_eq!(held(), ["write write -"; 2]);
    app.after(1801).await;
    app.admin.put(TEAM, members("bob carol dave")).await.ok();
    app.scan().await;
    assert_eq!(held(), ["- - -"; 2]);
}

#[tokio::test]
async fn a_token_with_a_users_limit_binds_patterns_but_no_group() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob")).await.ok();
    let client = bot(&app, json!({"users": ["*"]}));
    client
        .put(SET, document(json!({"groups": ["team"]})))
        .await
        .problem(403, "forbidden");
    client
        .put(SET, document(json!({"users": ["carol"]})))
        .await
        .ok();
    app.juju.add_model("alice", "new");
    app.scan().await;
    assert_eq!(
        levels(&app, &Place::model("alice/new"), "bob carol"),
        "- write"
    );
}

#[tokio::test]
async fn a_pattern_matches_whole_names_and_never_everyone() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (pattern, user, level) in [
        ("*", "everyone@external", "-"),
        ("*", "Everyone@External", "-"),
        ("*@external", "everyone@external", "-"),
        ("everyone@external", "everyone@external", "-"),
        ("*@external", "bob", "-"),
        ("b*", "bob@external", "-"),
        ("*@example.com", "eve@example.com.test", "-"),
        ("self", "carol", "-"),
        ("self", "dave@external", "-"),
        ("self", "dave", "write"),
        ("*@example.com", "eve@example.com", "write"),
        ("*", "eve@external", "write"),
        ("b*", "bob", "write"),
    ] {
        let client = bot(&app, json!({"users": [pattern], "user": "dave"}));
        let answer = claim(&client, "post", user, &json!({})).await;
        answer.expect(if level == "-" { 403 } else { 201 });
        assert_eq!(app.level(&web(), user), level, "{pattern}");
    }
}

#[tokio::test]
async fn a_capped_token_puts_back_no_claim_that_it_could_not_have_made() {
    let app = TestApp::start(Dialect::Juju36).await;
    let body = |ttl: &str| json!({"target": "model~prod~alice~web", "user": "bob", "access": "admin", "ttl": ttl});
    app.admin.post("/v1/grants", body("365d")).await.created();
    Target::web().set_by_hand(&app, "bob", "-");
    let claims = json!({"sub": "ops", "role": "admin", "max_ttl": "1h"});
    let (capped, reconcile) = (
        app.anonymous.bearing(&token(claims)),
        format!("{WEB}/reconcile"),
    );
    for answer in [
        capped.act(&reconcile).await,
        capped.post("/v1/grants", body("1h")).await,
    ] {
        assert!(answer.problem(403, "forbidden").contains("max_ttl"));
    }
    assert_eq!(app.level(&web(), "bob"), "-");
    app.admin.act(&reconcile).await.ok();
    assert_eq!(app.level(&web(), "bob"), "admin");
}

#[tokio::test]
async fn the_records_of_a_roll_back_name_no_other_grant() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.fault_next("ModifyModelAccess", refusing(&[1], ""));
    let both = policy(&[("write", "bob carol")]);
    let refused = app.portal.put(WEB_POLICY, both).await;
    assert_eq!(refused.json["code"], "juju-refused", "{}", refused.text);
    assert_eq!(levels(&app, &web(), "bob carol"), "- -");

    let reader = bot(&app, json!({"role": "reader", "users": ["bob"]}));
    let seen = reader.get("/v1/audit").await.text;
    assert!(seen.contains("Juju refused another grant"), "{seen}");
    assert!(!seen.contains("carol") && !seen.contains("today"), "{seen}");
    let own = app.admin.all("/v1/audit?user=carol&action=refused").await;
    assert!(column(&own, "reason").contains("not today"), "{own}");
}

#[tokio::test]
async fn the_refused_grant_has_the_cause_even_if_its_claim_was_not_new() {
    let app = TestApp::start(Dialect::Juju36).await;
    let put = async |users: &[&str]| {
        let grant = json!({"targets": [ON_WEB], "users": users, "access": "write"});
        app.portal
            .post("/v1/changes", json!({"grant": [grant]}))
            .await
    };
    put(&["carol"]).await.ok();
    app.juju.set_level(&web(), "carol", None);
    app.juju.fault_next("ModifyModelAccess", refusing(&[1], ""));
    put(&["bob", "carol"]).await.problem(422, "juju-refused");
    assert_eq!(levels(&app, &web(), "bob carol"), "- -");
    let own = app.admin.all("/v1/audit?user=carol&action=refused").await;
    assert!(column(&own, "reason").contains("not today"), "{own}");
}

#[tokio::test]
async fn the_error_of_a_call_for_several_targets_is_kept_on_none_of_them() {
    let app = TestApp::start(Dialect::Juju36).await;
    let mut writes = 0;
    app.juju.set_hook(move |call| {
        writes += usize::from(call.is_write());
        match (call.is_write(), writes) {
            (true, 1) => crate::backends::failure("could not lookup model: db", ""),
            (true, _) => Fault::Hold,
            (false, _) => Fault::None,
        }
    });
    let both =
        json!({"targets": [ON_WEB, "model~prod~alice~db"], "users": ["bob"], "access": "write"});
    let meanwhile = async {
        eventually("both are sent again", async || app.juju.held() == 2).await;
        let pending = app.admin.all("/v1/grants?state=pending").await.to_string();
        app.juju.release_held();
        pending
    };
    let (answer, pending) = tokio::join!(
        app.portal.post("/v1/changes", json!({"grant": [both]})),
        meanwhile
    );
    answer.ok();
    assert!(
        pending.contains("several targets") && !pending.contains("lookup"),
        "{pending}"
    );
    assert_eq!(app.level(&web(), "bob"), "write");
}
