//! Every operation against no token, too low a role, a token for other targets, and each limit.

use std::collections::BTreeSet;

use crate::support::*;

/// What a token for other targets gets.
#[derive(PartialEq)]
enum Outsider {
    Refused,
    /// An answer that shows nothing of those it may not see.
    Filtered,
    /// It is told that there is no such thing.
    NotFound,
    /// The route is about no target.
    Served,
}

/// What a token gets whose limit the operation's example goes beyond.
#[derive(Clone, Copy)]
enum Limited {
    Forbidden,
    /// The user is left out of the answer, and left alone.
    Hidden,
    /// The limit does not apply, for this reason, so the token fares like one without it.
    Moot(&'static str),
}

use Limited::*;
use Outsider::*;

const READS: Limited = Moot("it writes no claim");
const ENDS: Limited = Moot("it only takes away");
const REPAIRS: Limited = Moot("it enforces the claims that stand, and makes none");
const NO_USER: Limited = Moot("it shows nobody's access");
const REASONED: Limited = Moot("every request has a reason");

const ROLES: [&str; 5] = ["provisioner", "requester", "reader", "writer", "admin"];

const OPEN: [&str; 5] = [
    "get_index",
    "get_health",
    "get_readiness",
    "get_metrics",
    "get_openapi",
];

/// The least role, and what comes of other targets and of `users`, `max_ttl` and `require_reason`.
#[rustfmt::skip]
const OPERATIONS: &[(&str, &str, Outsider, [Limited; 3])] = &[
    ("list_grants", "reader", Filtered, [Hidden, READS, READS]),
    ("create_grant", "writer", Refused, [Forbidden; 3]),
    ("get_grant", "reader", Refused, [Forbidden, READS, READS]),
    ("put_grant", "writer", Refused, [Forbidden; 3]),
    ("release_grant", "writer", Refused, [Forbidden, ENDS, ENDS]),
    ("revoke_grant", "admin", Refused, [Forbidden, ENDS, ENDS]),
    ("abandon_grant", "admin", Refused, [Forbidden, ENDS, ENDS]),
    ("apply_changes", "writer", Refused, [Forbidden; 3]),
    ("list_targets", "reader", Filtered, [NO_USER, READS, READS]),
    ("get_target", "reader", Refused, [Hidden, READS, READS]),
    ("reconcile_target", "admin", Refused, [Hidden, REPAIRS, REPAIRS]),
    ("list_controllers", "reader", Filtered, [NO_USER, READS, READS]),
    ("get_policy", "reader", Refused, [Hidden, READS, READS]),
    ("put_policy", "writer", Refused, [Forbidden; 3]),
    ("delete_policy", "writer", Refused, [Hidden, ENDS, ENDS]),
    ("import_target", "admin", Refused, [Hidden, Forbidden, Forbidden]),
    ("list_users", "reader", Filtered, [Hidden, READS, READS]),
    ("get_user", "reader", Filtered, [Forbidden, READS, READS]),
    ("get_user_grants", "reader", Filtered, [Forbidden, READS, READS]),
    ("put_user_grants", "writer", Refused, [Forbidden; 3]),
    ("offboard_user", "admin", Refused, [Forbidden; 3]),
    ("unblock_user", "admin", Refused, [Forbidden; 3]),
    ("list_sets", "reader", Filtered, [Hidden, READS, READS]),
    ("get_set", "reader", NotFound, [Hidden, READS, READS]),
    ("put_set", "writer", Refused, [Forbidden; 3]),
    ("delete_set", "writer", Refused, [Forbidden; 3]),
    ("transfer_set", "admin", Refused, [Forbidden; 3]),
    ("list_groups", "reader", Served, [Hidden, READS, READS]),
    ("get_group", "reader", Served, [Hidden, READS, READS]),
    ("put_group", "admin", Refused, [Forbidden; 3]),
    ("delete_group", "admin", Refused, [Forbidden; 3]),
    ("put_member", "admin", Refused, [Forbidden; 3]),
    ("delete_member", "admin", Refused, [Forbidden; 3]),
    ("list_access", "reader", Filtered, [Hidden, READS, READS]),
    ("list_audit", "reader", Filtered, [Hidden, READS, READS]),
    ("create_request", "requester", Refused, [Forbidden, Forbidden, REASONED]),
    ("list_requests", "requester", Filtered, [Hidden, READS, READS]),
    ("get_request", "requester", NotFound, [Hidden, READS, READS]),
    ("approve_request", "requester", NotFound, [Hidden, Forbidden, REASONED]),
    ("deny_request", "requester", NotFound, [Hidden, ENDS, ENDS]),
    ("withdraw_request", "requester", NotFound, [Hidden, ENDS, ENDS]),
    ("get_me", "provisioner", Filtered, [NO_USER, READS, READS]),
    ("revoke_tokens", "admin", Refused, [Forbidden; 3]),
];

const ENTITLEMENT: &str = "[[entitlements]]
    name = 'on-call'
    targets = ['model~prod~alice~*']
    levels = ['admin']
    max_ttl = '4h'
    requesters = { users = ['bob', 'dave'] }
    approvers = { users = ['dave'] }";

/// A token of the manager `local:ops` for dave, who may both ask and approve.
fn dave(app: &TestApp, role: &str, limits: Value) -> Client {
    let mut claims = limits;
    (claims["sub"], claims["user"]) = ("ops".into(), "dave".into());
    claims["role"] = role.into();
    app.anonymous.bearing(&token(claims))
}

/// The spec's examples, with a waiting request of bob's wherever they name a request.
async fn examples_for(app: &TestApp) -> Vec<(String, String, String, String)> {
    let bob = token(json!({"sub": "bob", "role": "requester", "user": "bob"}));
    let asking = json!({"target": "model~prod~alice~web", "access": "admin", "ttl": "1h", "reason": "INC-7"});
    let request = app
        .anonymous
        .bearing(&bob)
        .post("/v1/requests", asking)
        .await
        .created();
    let mut examples = examples(&app.anonymous.get("/openapi.json").await.ok());
    for (_, _, path, _) in &mut examples {
        *path = path.replace(
            "01900000-0000-7000-8000-000000000000",
            request["id"].as_str().unwrap(),
        );
    }
    examples
}

fn narrowed(app: &TestApp, targets: &[&str]) -> Client {
    app.anonymous.bearing(&token(
        json!({"sub": "ops", "role": "admin", "targets": targets}),
    ))
}

/// The operation's ID, its method, and its path and body as the spec's own examples give them.
fn examples(spec: &Value) -> Vec<(String, String, String, String)> {
    let mut examples = Vec::new();
    for (path, item) in spec["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let mut path = path.clone();
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let example = parameter["schema"]["examples"][0].as_str();
                let variable = format!("{{{}}}", parameter["name"].as_str().unwrap());
                path = path.replace(&variable, example.unwrap_or_default());
            }
            let schema =
                operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
            let body =
                schema.and_then(|schema| spec.pointer(&format!("{}/examples/0", &schema[1..])));
            examples.push((
                operation["operationId"].as_str().unwrap().to_owned(),
                method.to_uppercase(),
                path,
                body.map(Value::to_string).unwrap_or_default(),
            ));
        }
    }
    examples
}

#[tokio::test]
async fn no_operation_escapes_the_table() {
    let mut app = TestApp::with(Dialect::Juju36, ENTITLEMENT).await;
    let _edge = app.add_edge(Dialect::Juju4).await;
    app.admin
        .put(
            "/v1/users/bob/grants",
            json!({"bindings": [{"targets": ["model~prod~alice~web"], "access": "read"}]}),
        )
        .await
        .ok();
    let team = json!({"members": ["carol"]});
    app.admin.put("/v1/groups/web-team", team).await.ok();
    let binding =
        json!({"targets": ["model~prod~alice~web"], "groups": ["web-team"], "access": "read"});
    app.admin
        .put("/v1/sets/web", json!({"bindings": [binding]}))
        .await
        .ok();
    app.scan().await;
    let (outsider, writes) = (
        dave(&app, "admin", json!({"targets": ["model~prod~alice~db"]})),
        app.juju.counts().writes,
    );
    let examples = examples_for(&app).await;
    let listed = OPERATIONS.iter().map(|(id, ..)| *id).chain(OPEN);
    assert_eq!(
        BTreeSet::from_iter(examples.iter().map(|(id, ..)| id.as_str())),
        listed.collect()
    );

    for (id, method, path, body) in &examples {
        let send = async |client: &Client| client.send(method, path, body.clone()).await;
        let Some((_, role, outside, _)) = OPERATIONS.iter().find(|(known, ..)| known == id) else {
            let open = send(&app.anonymous).await;
            assert_eq!(open.status, 200, "{id}");
            assert!(
                id == "get_openapi"
                    || !["bob", "alice", "prod", "ops"]
                        .iter()
                        .any(|name| open.text.contains(name))
            );
            continue;
        };
        let anonymous = send(&app.anonymous).await;
        anonymous.problem(401, "unauthenticated");
        assert_eq!(anonymous.header("www-authenticate"), "Bearer");
        for lower in ROLES.into_iter().take_while(|lower| lower != role) {
            send(&dave(&app, lower, json!({})))
                .await
                .problem(403, "forbidden");
        }
        let answer = send(&outsider).await;
        if *outside == Refused {
            answer.problem(403, "forbidden");
        } else if *outside == NotFound {
            answer.expect(404);
        } else if *outside == Served {
            assert!(!answer.ok().to_string().contains("alice"), "{id}");
        } else {
            assert!(
                answer.status == 200
                    && !answer.text.contains("web")
                    && !answer.text.contains("edge"),
                "{id}: {}",
                answer.text
            );
        }
    }
    assert_eq!(app.juju.counts().writes, writes);
    for (id, method, path, body) in &examples {
        let role = OPERATIONS
            .iter()
            .find(|(known, ..)| known == id)
            .map_or("reader", |(_, role, ..)| role);
        let answer = dave(&app, role, json!({}))
            .send(method, path, body.clone())
            .await;
        assert!(
            [200, 201, 404, 409].contains(&answer.status),
            "{id}: {}",
            answer.text
        );
    }
}

#[tokio::test]
async fn no_operation_ignores_a_limit() {
    let app = TestApp::with(Dialect::Juju36, ENTITLEMENT).await;
    app.juju.set_level(&web(), "bob", Some("read"));
    let on_web = ["model~prod~alice~web"];
    for (path, body) in [
        (BOB_ON_WEB, access("read")),
        (&*format!("{BOB_ON_WEB}?set=for-bob"), access("read")),
        (WEB_POLICY, policy(&[("write", "bob")])),
        ("/v1/groups/web-team", json!({"members": ["bob", "carol"]})),
        (
            "/v1/sets/web",
            json!({"bindings": [{"targets": on_web, "users": ["bob"], "access": "read"}]}),
        ),
    ] {
        let answer = app.admin.put(path, body).await;
        assert!(answer.status < 300, "{}", answer.text);
    }
    app.scan().await;
    let examples = examples_for(&app).await;
    let unlimited = dave(&app, "admin", json!({}));
    let limits = [
        json!({"users": ["carol"]}),
        json!({"max_ttl": "30m"}),
        json!({"require_reason": true}),
    ];
    let traces = async || (app.juju.counts().writes, app.actions("user=bob").await);
    let before = traces().await;

    for (id, method, path, body) in examples
        .iter()
        .filter(|(id, ..)| !OPEN.contains(&id.as_str()))
    {
        let row = OPERATIONS.iter().find(|(known, ..)| known == id);
        let (.., outcomes) = row.unwrap_or_else(|| panic!("{id} has no row"));
        let body = body.replace(r#""reason":"OPS-12""#, r#""reason":null"#);
        let rehearsal = match method.as_str() {
            "GET" => path.clone(),
            _ => format!("{path}?dry_run=true"),
        };
        let free = unlimited.send(method, &rehearsal, body.clone()).await;
        assert!(
            [200, 404, 409].contains(&free.status),
            "{id}: {}",
            free.text
        );
        for (limit, outcome) in limits.iter().zip(outcomes) {
            println!("{id} with {limit}");
            let client = dave(&app, "admin", limit.clone());
            let send = async |path: &str| client.send(method, path, body.clone()).await;
            match outcome {
                Forbidden => {
                    for path in [&rehearsal, path] {
                        send(path).await.problem(403, "forbidden");
                    }
                }
                Hidden => {
                    assert!(free.text.contains("bob"), "nothing to hide: {}", free.text);
                    for path in [&rehearsal, path] {
                        let Answer { status, text, .. } = send(path).await;
                        assert!(
                            [200, 404].contains(&status) && !text.contains("bob"),
                            "{text}"
                        );
                    }
                }
                Moot(why) => {
                    let Answer { status, text, .. } = send(&rehearsal).await;
                    assert_eq!(status, free.status, "{why}: {text}");
                    let has_users = !limit["users"].is_null();
                    assert!(!(has_users && text.contains("bob")), "{why}: {text}");
                }
            }
            assert_eq!(traces().await, before);
        }
    }
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_narrowed_token_learns_nothing_of_other_targets() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    app.add_edge(Dialect::Juju36).await.set_down(true);
    let hidden_uuid = app.juju.add_model("carol", "web");
    app.juju.add_model("alison", "web");
    let client = narrowed(&app, &["model~prod~ali*~*"]);
    let grant = async |target: &str| {
        client
            .post(
                "/v1/grants",
                json!({"kind": "model", "target": target, "user": "bob", "access": "read"}),
            )
            .await
    };
    let absent_uuid = "00000000-0000-4000-8000-000000000000";
    for (there, absent) in [
        ("prod:carol/web", "prod:carol/none"),
        ("edge:alice/web", "none:alice/web"),
        (
            &format!("prod:{hidden_uuid}"),
            &format!("prod:{absent_uuid}"),
        ),
    ] {
        let details = [grant(there).await, grant(absent).await]
            .map(|answer| answer.problem(403, "forbidden"));
        assert_eq!(details[0].replace(there, absent), details[1]);
    }
    assert_eq!(
        grant("prod:web").await.json["candidates"],
        json!(["model~prod~alice~web", "model~prod~alison~web"])
    );
    assert!(
        !grant("web")
            .await
            .problem(422, "invalid-request")
            .contains("edge")
    );
    let page = client.get("/v1/targets").await.ok();
    assert_eq!(
        (column(&page["items"], "owner"), &page["incomplete"]),
        ("alice alice alison".into(), &json!([]))
    );
    client
        .get("/v1/audit?target_id=model~prod~carol~web")
        .await
        .problem(403, "forbidden");
}

#[tokio::test]
async fn a_narrowed_token_pages_and_replaces_only_within_its_scope() {
    let app = TestApp::start(Dialect::Juju36).await;
    let names = ["a-1", "a-2", "b-1", "b-2", "c-1"];
    names
        .iter()
        .for_each(|name| drop(app.juju.add_model("alice", name)));
    let everywhere = json!({"bindings": [{"kind": "model", "targets": names, "access": "read"}]});
    app.admin.put("/v1/users/bob/grants", everywhere).await.ok();
    // In SQL's LIKE, the underscore of the second pattern would match the hyphen.
    let client = narrowed(&app, &["model~prod~alice~b*", "model~prod~alice~a_*"]);
    for list in ["/v1/grants?limit=1", "/v1/audit?limit=1"] {
        let seen = column(&client.all(list).await, "target_id");
        assert_eq!(
            BTreeSet::from_iter(seen.split(' ')),
            ["model~prod~alice~b-1", "model~prod~alice~b-2"].into()
        );
    }
    client
        .put("/v1/users/bob/grants", json!({"bindings": []}))
        .await
        .ok();
    let levels = names.map(|name| app.level(&Place::model(&format!("alice/{name}")), "bob"));
    assert_eq!(levels, ["read", "read", "-", "-", "read"]);
}

#[tokio::test]
async fn a_token_claims_only_its_levels_and_may_share_a_manager() {
    let app = TestApp::start(Dialect::Juju36).await;
    let member = |name| {
        app.anonymous.bearing(&token(
            json!({"sub": name, "role": "admin", "manager": "sre", "levels": ["read"]}),
        ))
    };
    member("ann")
        .put(BOB_ON_WEB, access("write"))
        .await
        .problem(403, "forbidden");
    member("ann")
        .put(WEB_POLICY, policy(&[("read", "bob"), ("admin", "carol")]))
        .await
        .problem(403, "forbidden");
    member("ann")
        .act("/v1/users/bob/offboard")
        .await
        .problem(403, "forbidden");
    let made = member("ann")
        .put(BOB_ON_WEB, access("read"))
        .await
        .created();
    assert_eq!(
        (
            column(&made["claims"], "manager"),
            column(&made["claims"], "actor")
        ),
        ("sre".into(), "local:ann".into())
    );
    member("ben").delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read -");
}

#[tokio::test]
async fn a_local_token_must_be_whole_current_and_in_the_header() {
    let app = TestApp::start(Dialect::Juju36).await;
    let now = jsonwebtoken::get_current_timestamp();
    let with = |name: &str, value: Value| {
        let mut claims = json!({"sub": "ops", "role": "admin"});
        claims[name] = value;
        token(claims)
    };
    let good = with("nbf", now.into());
    for bad in [
        with("exp", (now - 2).into()),
        with("exp", Value::Null),
        with("nbf", (now + 600).into()),
        with("aud", "other".into()),
        with("iss", "Local".into()),
        with("sub", "".into()),
        with("role", "root".into()),
        with("targets", json!(["*"])),
        format!("{}.AAAA", good.rsplit_once('.').unwrap().0),
        "not.a.token".into(),
    ] {
        app.anonymous
            .bearing(&bad)
            .get("/v1/grants")
            .await
            .problem(401, "unauthenticated");
    }
    app.anonymous
        .get(&format!("/v1/grants?access_token={good}"))
        .await
        .problem(401, "unauthenticated");
    app.anonymous
        .with("authorization", &format!("bearer  {good}"))
        .get("/v1/grants")
        .await
        .ok();
}
