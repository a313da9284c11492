//! What holds on every route: errors, limits, TLS, CORS and the spec.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn the_committed_spec_is_current() {
    let app = TestApp::start(Dialect::Juju36).await;
    assert!(
        app.anonymous.get("/openapi.json").await.text == include_str!("../../openapi/openapi.json"),
        "run: cargo run -q -- openapi > openapi/openapi.json"
    );
}

#[tokio::test]
async fn the_docs_page_loads_nothing_from_outside() {
    let app = TestApp::start(Dialect::Juju36).await;
    let page = app.anonymous.get("/docs").await.text;
    assert!(
        page.contains("swagger-ui-bundle.js")
            && !page.contains("//cdn")
            && !page.contains("https://")
    );
    let script = app.anonymous.get("/docs/swagger-initializer.js").await.text;
    assert!(
        script.contains(r#""validatorUrl": "none""#) && script.contains("/openapi.json"),
        "{script}"
    );
}

#[tokio::test]
async fn a_mistake_is_refused_by_name_and_changes_nothing() {
    let app = TestApp::start(Dialect::Juju36).await;
    let long = json!({"access": "read", "reason": "x".repeat(1025)}).to_string();
    let put = |body| ("PUT", BOB_ON_WEB.to_owned(), body);
    let query = |query: &str| {
        (
            "PUT",
            format!("{BOB_ON_WEB}?{query}"),
            r#"{"access": "read"}"#,
        )
    };
    let get = |path: &str| ("GET", path.to_owned(), "");
    for ((method, path, body), status, code, named) in [
        (
            put(r#"{"access": "read", "expire_at": "2030-01-01T00:00:00Z"}"#),
            422,
            "invalid-request",
            "expire_at",
        ),
        (
            put(r#"{"access": "read", "dry_run": true}"#),
            422,
            "invalid-request",
            "?dry_run=true",
        ),
        (
            put(r#"{"access": "read", "access": "admin"}"#),
            422,
            "invalid-request",
            "access",
        ),
        (
            put(r#"{"access": "consume"}"#),
            422,
            "invalid-request",
            "read, write, admin",
        ),
        (
            put(r#"{"access": "read", "ttl": 60}"#),
            422,
            "invalid-request",
            "ttl",
        ),
        (
            put(r#"{"access": "read", "ttl": "60"}"#),
            422,
            "invalid-request",
            "unit",
        ),
        (
            put(r#"{"access": "read", "ttl": ""}"#),
            422,
            "invalid-request",
            "ttl",
        ),
        (
            put(r#"{"access": "read", "ttl": "30M"}"#),
            422,
            "invalid-request",
            "months",
        ),
        (
            put(r#"{"access": "read", "ttl": "99999999years"}"#),
            422,
            "invalid-request",
            "100 years",
        ),
        (
            put(r#"{"access": "read", "ttl": "1h", "expires_at": "2999-01-01T00:00:00Z"}"#),
            422,
            "invalid-request",
            "both",
        ),
        (
            put(r#"{"access": "read", "expires_at": "2001-01-01T00:00:00Z"}"#),
            422,
            "invalid-request",
            "past",
        ),
        (
            put(r#"{"access": "read", "reason": "a\u0000b"}"#),
            422,
            "invalid-request",
            "NUL",
        ),
        (put(&long), 422, "invalid-request", "1024"),
        (put("{}"), 422, "invalid-request", "access"),
        (put(r#"["read"]"#), 422, "invalid-request", "object"),
        (put("access=read"), 400, "malformed-request", "JSON"),
        (
            (
                "PUT",
                WEB_POLICY.into(),
                r#"{"bindings": [{"access": "read", "users": ["b_b"]}]}"#,
            ),
            422,
            "invalid-request",
            "`bindings[0].users`",
        ),
        (
            (
                "POST",
                "/v1/users/bob/offboard".into(),
                r#"{"dry_run": true}"#,
            ),
            422,
            "invalid-request",
            "`dry_run`",
        ),
        (
            ("DELETE", BOB_ON_WEB.into(), "dry_run=true"),
            422,
            "invalid-request",
            "query string",
        ),
        (query("dryrun=true"), 400, "malformed-request", "dryrun"),
        (query("dry_run"), 400, "malformed-request", "dry_run=true"),
        (
            query("dry_run=true&dry_run=false"),
            400,
            "malformed-request",
            "once",
        ),
        (query("set=a_b"), 400, "malformed-request", "set"),
        (get("/v1/grants?user="), 400, "malformed-request", "user"),
        (
            get("/v1/grants?user=a+b@example.com"),
            400,
            "malformed-request",
            "%2B",
        ),
        (
            get("/v1/grants?state=fine"),
            400,
            "malformed-request",
            "in_sync",
        ),
        (
            get("/v1/grants?limit=1001"),
            400,
            "malformed-request",
            "1000",
        ),
        (
            get("/v1/grants?cursor=%00"),
            400,
            "malformed-request",
            "next_cursor",
        ),
        (
            get("/v1/audit?since=yesterday"),
            400,
            "malformed-request",
            "RFC 3339",
        ),
        (
            get("/v1/grants/model~prod~alice~web"),
            400,
            "malformed-id",
            "~USER",
        ),
        (get("/v1/grants/%FF"), 400, "malformed-id", "UTF-8"),
        (get("/v1/grants/prod:alice/web"), 404, "no-route", "~"),
        (
            ("PATCH", BOB_ON_WEB.into(), ""),
            405,
            "method-not-allowed",
            "PATCH",
        ),
    ] {
        let detail = app
            .admin
            .send(method, &path, body.to_owned())
            .await
            .problem(status, code);
        assert!(detail.contains(named), "{path} {body}: {detail}");
    }
    assert_eq!(
        (app.juju.counts().calls, app.actions("").await),
        (0, String::new())
    );
    assert!(
        app.admin
            .send("PATCH", BOB_ON_WEB, "")
            .await
            .header("allow")
            .contains("DELETE")
    );
}

#[tokio::test]
async fn a_body_is_json_whatever_it_is_called() {
    let app = TestApp::start(Dialect::Juju36).await;
    let curl = app
        .portal
        .with("content-type", "application/x-www-form-urlencoded");
    curl.send(
        "PUT",
        BOB_ON_WEB,
        "\u{feff}{\r\n\"access\": \"READ\"\r\n}\r\n",
    )
    .await
    .created();
    assert_eq!(app.level(&web(), "bob"), "read");
}

#[tokio::test]
async fn too_much_is_refused_before_juju_is_asked() {
    let app = TestApp::start(Dialect::Juju36).await;
    let names = |prefix, count| Vec::from_iter((0..count).map(|n| format!("{prefix}{n}")));
    for (method, path, body) in [
        (
            "PUT",
            WEB_POLICY,
            json!({"bindings": [{"access": "read", "users": names("user", 10_001)}]}),
        ),
        (
            "PUT",
            "/v1/users/bob/grants",
            json!({"bindings": [{"kind": "model", "access": "read", "targets": names("m", 10_001)}]}),
        ),
        (
            "POST",
            "/v1/changes",
            json!({"release": [{"kind": "model", "targets": names("m", 101), "users": names("user", 100)}]}),
        ),
        (
            "PUT",
            BOB_ON_WEB,
            json!({"access": "read", "reason": " ".repeat(4 << 20)}),
        ),
    ] {
        app.portal
            .send(method, path, body.to_string())
            .await
            .problem(413, "too-large");
    }
    assert_eq!(app.juju.counts().logins, 0);
}

#[tokio::test]
async fn requests_in_flight_are_limited_for_each_manager() {
    let app = TestApp::with(Dialect::Juju36, "limits.requests_in_flight = 1").await;
    app.juju.fault_next("ModifyModelAccess", Fault::Hold);
    let meanwhile = async {
        eventually("the grant is in flight", async || app.juju.held() == 1).await;
        app.portal
            .get("/v1/grants")
            .await
            .problem(429, "too-many-requests");
        app.script.get("/v1/grants").await.ok();
        app.juju.release_held();
    };
    tokio::join!(app.portal.put(BOB_ON_WEB, access("read")), meanwhile)
        .0
        .created();
    app.portal.get("/v1/grants").await.ok();
}

#[tokio::test]
async fn a_slow_client_is_cut_off() {
    let app = TestApp::with(Dialect::Juju36, "limits.client_timeout = '300ms'").await;
    let token = token(json!({"sub": "ops", "role": "admin"}));
    let headers = format!(
        "PUT {BOB_ON_WEB} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: 99\r\n"
    );
    for (sent, answer) in [
        (String::new(), ""),
        (headers.clone(), ""),
        (format!("{headers}\r\n{{"), "request-timeout"),
    ] {
        let mut socket = TcpStream::connect(app.gateway().address()).await.unwrap();
        socket.write_all(sent.as_bytes()).await.unwrap();
        let mut received = String::new();
        let closed = tokio::time::timeout(
            std::time::Duration::from_secs(20),
            socket.read_to_string(&mut received),
        )
        .await;
        assert!(
            closed.is_ok() && received.contains(answer),
            "{sent}: {received}"
        );
    }
}

#[tokio::test]
async fn cors_is_off_until_origins_are_listed() {
    let allowed = async |app: &TestApp, origin| {
        let browser = app
            .anonymous
            .with("origin", origin)
            .with("access-control-request-method", "PUT");
        let answer = browser.send("OPTIONS", BOB_ON_WEB, "").await;
        answer.headers.contains_key("access-control-allow-origin")
    };
    assert!(
        !allowed(
            &TestApp::start(Dialect::Juju36).await,
            "https://portal.example.com"
        )
        .await
    );
    let app = TestApp::with(
        Dialect::Juju36,
        "cors.origins = ['https://Portal.example.com/']",
    )
    .await;
    assert!(
        allowed(&app, "https://portal.example.com").await
            && !allowed(&app, "https://other.example.com").await
    );
    let answer = app
        .portal
        .with("origin", "https://portal.example.com")
        .get(BOB_ON_WEB)
        .await;
    answer.problem(404, "grant-not-found");
    assert!(
        answer
            .header("access-control-expose-headers")
            .contains("etag")
    );
}

#[tokio::test]
async fn it_serves_tls_when_given_a_certificate() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let setup = Setup::new(
        Dialect::Juju36,
        "tls = { cert_file = 'cert.pem', key_file = 'key.pem' }",
    )
    .await;
    setup.write("cert.pem", &identity.cert.pem());
    setup.write("key.pem", &identity.signing_key.serialize_pem());
    let app = setup.start().await;
    let root = reqwest::Certificate::from_der(identity.cert.der()).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([root])
        .build()
        .unwrap();
    let answer = client
        .get(format!("https://{}/readyz", app.gateway().address()))
        .send()
        .await;
    assert_eq!(answer.unwrap().status(), 200);
    assert!(app.anonymous.attempt("GET", "/readyz", "").await.is_err());
}

#[tokio::test]
async fn metrics_count_requests_and_calls_by_route() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.set_down(true);
    app.portal.delete(BOB_ON_WEB).await.expect(202);
    let metrics = app.anonymous.get("/metrics").await.text;
    for line in [
        r#"jag_http_requests_total{method="PUT",route="/v1/grants/{id}",status="201"} 1"#,
        r#"jag_juju_calls_total{method="ModifyModelAccess",outcome="answered"} 1"#,
        "jag_grants_pending 1",
        "jag_controllers_disconnected 1",
        "jag_expiries_overdue 0",
    ] {
        assert!(
            metrics.lines().any(|one| one == line),
            "no {line} in {metrics}"
        );
    }
}
