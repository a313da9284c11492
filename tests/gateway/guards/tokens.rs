//! What a local token can carry, and what `/v1/me` says of it.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::*;

/// Whether the command printed a token, and that or its complaint.
async fn issue(setup: &Setup, flags: &str) -> (bool, String) {
    output(setup.command(&format!("token --subject bot {flags}"))).await
}

#[tokio::test]
async fn me_shows_any_caller_its_limits_and_entitlements() {
    let entitlement = "[[entitlements]]
        name = 'on-call'
        targets = ['model~prod~*~*']
        levels = ['write']
        max_ttl = '4h'
        requesters = { users = ['bob'] }
        approvers = { users = ['alice'] }";
    let app = TestApp::with(Dialect::Juju36, entitlement).await;
    let bare = json!({
        "actor": "local:bot", "manager": "local:bot", "user": null, "targets": null, "levels": null, "users": null,
        "max_ttl": null, "require_reason": false, "entitlements": [], "approves": [], "incomplete": [],
    });
    let offered = json!([{
        "name": "on-call", "targets": [ON_WEB], "patterns": ["model~prod~*~*"], "levels": ["write"], "max_ttl": "4h", "approvals": 1,
    }]);
    for (flags, shown) in [
        ("--role provisioner", json!({"role": "provisioner"})),
        (
            "--role admin --manager sre",
            json!({"role": "admin", "manager": "sre"}),
        ),
        (
            "--role requester --as alice",
            json!({"role": "requester", "user": "alice", "approves": ["on-call"]}),
        ),
        (
            "--role writer --as bob --target model~prod~alice~web --level write --user *@example.com --user self --max-ttl 90m --require-reason",
            json!({
                "role": "writer", "user": "bob", "targets": [ON_WEB], "levels": ["write"], "users": ["*@example.com", "bob"],
                "max_ttl": "1h 30m", "require_reason": true, "entitlements": offered,
            }),
        ),
    ] {
        let (printed, token) = issue(&app.setup, flags).await;
        assert!(printed, "{token}");
        let me = app.anonymous.bearing(token.trim()).get("/v1/me").await.ok();
        assert_eq!(me, merged(bare.clone(), &shown));
    }
}

/// The first release takes only the first audience, and would ignore a limit that it does not know.
#[tokio::test]
async fn only_a_token_with_a_new_limit_or_role_has_the_later_audience() {
    let setup = Setup::new(Dialect::Juju36, "").await;
    let (first, later) = ("juju-access-gateway", "juju-access-gateway/2");
    for (flags, audience) in [
        ("--role reader", first),
        ("--role admin --as bob", first),
        (
            "--role writer --manager sre --target model~prod~*~* --level read",
            first,
        ),
        ("--role requester --as bob", later),
        ("--role provisioner", later),
        ("--role reader --user bob", later),
        ("--role writer --user self --as bob", later),
        ("--role writer --max-ttl 1h", later),
        ("--role admin --require-reason", later),
    ] {
        let (printed, token) = issue(&setup, flags).await;
        assert!(printed, "{token}");
        let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap());
        let claims: Value = serde_json::from_slice(&payload.unwrap()).unwrap();
        assert_eq!(claims["aud"], audience, "{flags}");
        assert!(claims["iat"].is_u64(), "{claims}");
    }
}

#[tokio::test]
async fn a_token_with_a_bad_limit_is_neither_issued_nor_accepted() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (flag, at_fault, claims) in [
        ("--max-ttl soon", "`max_ttl`", json!({"max_ttl": "soon"})),
        ("--user a/b", "`users`", json!({"users": ["a/b"]})),
        ("--user self", "`users`", json!({"users": ["self"]})),
        (
            "--as everyone@external",
            "`as`",
            json!({"user": "everyone@external"}),
        ),
        (
            "--manager entitlement:x",
            "`manager`",
            json!({"manager": "entitlement:x"}),
        ),
        (
            "--manager Entitlement:x",
            "`manager`",
            json!({"manager": "Entitlement:x"}),
        ),
    ] {
        let (printed, complaint) = issue(&app.setup, &format!("--role admin {flag}")).await;
        assert!(!printed && complaint.contains(at_fault), "{complaint}");
        bot(&app, claims)
            .put(BOB_ON_WEB, access("read"))
            .await
            .problem(401, "unauthenticated");
    }
    assert_eq!(app.juju.counts().writes, 0);
}

#[tokio::test]
async fn no_admin_acts_as_an_entitlement_or_hands_it_a_set() {
    let app = TestApp::start(Dialect::Juju36).await;
    let carols = document(json!({"users": ["carol"]}));
    app.admin.put(SET, carols.clone()).await.ok();
    let writes = app.juju.counts().writes;
    for manager in ["entitlement:on-call", "ENTITLEMENT:on-call"] {
        let as_it = |path: &str| format!("{path}?manager={manager}");
        for answer in [
            app.admin.put(&as_it(BOB_ON_WEB), access("read")).await,
            app.admin.delete(&as_it(BOB_ON_WEB)).await,
            app.admin
                .put(&as_it(WEB_POLICY), policy(&[("read", "bob")]))
                .await,
            app.admin.put(&as_it(SET), carols.clone()).await,
            app.admin.delete(&as_it(SET)).await,
        ] {
            answer.problem(403, "forbidden");
        }
        app.admin
            .post(&format!("{SET}/transfer"), json!({"to": manager}))
            .await
            .problem(422, "invalid-request");
    }
    assert_eq!(app.juju.counts().writes, writes);
    assert_eq!(
        column(&app.admin.all("/v1/sets?limit=10").await, "manager"),
        "local:ops"
    );
}
