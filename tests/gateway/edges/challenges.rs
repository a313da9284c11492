//! What `WWW-Authenticate` tells a client (RFC 6750, 3).

use crate::support::*;

#[tokio::test]
async fn a_challenge_names_an_error_only_if_a_token_was_sent() {
    let app = TestApp::start(Dialect::Juju36).await;
    let expired = token(json!({"sub": "ops", "role": "admin", "exp": 1000}));
    let invalid = r#"Bearer error="invalid_token""#;
    let sending = |value| app.anonymous.with("authorization", value);
    for (client, status, challenge) in [
        (app.anonymous.clone(), 401, "Bearer"),
        (sending("Basic Ym9iOmJvYg=="), 401, "Bearer"),
        (sending("Bearer "), 401, "Bearer"),
        (sending("bearer nonsense"), 401, invalid),
        (app.anonymous.bearing(&expired), 401, invalid),
        (
            app.anonymous.named("ann", "reader"),
            403,
            r#"Bearer error="insufficient_scope""#,
        ),
    ] {
        let answer = client.put(BOB_ON_WEB, access("read")).await;
        assert_eq!(
            (answer.status, answer.header("www-authenticate")),
            (status, challenge)
        );
    }
    let pasted = app
        .anonymous
        .request("GET", BOB_ON_WEB)
        .header("authorization", "Bearer “quoted”".as_bytes());
    assert_eq!(
        pasted.send().await.unwrap().headers()["www-authenticate"],
        invalid
    );
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_page_may_send_conditions_and_read_challenges() {
    let app = TestApp::with(
        Dialect::Juju36,
        "cors.origins = ['https://portal.example.com']",
    )
    .await;
    let page = app.anonymous.with("origin", "https://portal.example.com");
    let asking = page.with("access-control-request-method", "PUT");
    let preflight = asking.send("OPTIONS", BOB_ON_WEB, "").await;
    assert!(
        preflight
            .header("access-control-allow-headers")
            .contains("if-none-match")
    );
    let refused = page.get(BOB_ON_WEB).await;
    assert!(
        refused
            .header("access-control-expose-headers")
            .contains("www-authenticate")
    );
}
