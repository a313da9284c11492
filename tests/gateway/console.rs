//! Serving the console. What it does in a browser is tested by `.ci/console`.

use juju_access_gateway::harness::Config;

use crate::oidc::Issuer;
use crate::support::*;

#[tokio::test]
async fn every_file_and_view_is_served_with_no_token() {
    let app = TestApp::start(Dialect::Juju36).await;
    let page = app.anonymous.get("/console/assets/index.html").await;
    let mut paths = Vec::from_iter(["", "/", "/access/model~prod~alice~web"].map(String::from));
    for path in &paths {
        let view = app.anonymous.get(&format!("/console{path}")).await;
        assert_eq!((view.status, &view.text), (200, &page.text));
    }
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/console/app")).unwrap() {
        paths.push(format!("/assets/{}", file.unwrap().file_name().display()));
    }
    for path in paths.iter().map(|path| format!("/console{path}")) {
        let answer = app.anonymous.get(&path).await;
        let media_type = match path.rsplit('.').next().unwrap() {
            "js" => "text/javascript",
            "css" => "text/css",
            "svg" => "image/svg+xml",
            _ => "text/html",
        };
        assert!(
            answer.header("content-type").starts_with(media_type),
            "{path}"
        );
        let policy = answer.header("content-security-policy");
        assert!(policy.ends_with("frame-ancestors 'none'; connect-src 'self'"));
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        let guards = ["x-content-type-options", "referrer-policy", "cache-control"];
        assert_eq!(
            guards.map(|name| answer.header(name)),
            ["nosniff", "no-referrer", "no-cache"]
        );
        let holder = app.anonymous.with("if-none-match", answer.header("etag"));
        assert_eq!(holder.get(&path).await.status, 304);
    }
    for name in ["none.js", "..%2Fpackage.json", "a/index.html"] {
        let answer = app.anonymous.get(&format!("/console/assets/{name}")).await;
        answer.problem(404, "no-route");
    }
}

#[tokio::test]
async fn only_an_issuer_with_a_client_is_offered_and_may_be_called() {
    let (corp, robots) = (
        Issuer::publishing(Vec::new()).await,
        Issuer::publishing(Vec::new()).await,
    );
    let (url, other) = (&corp.url, &robots.url);
    let settings = format!(
        "[[auth.issuers]]\nname = 'corp'\nurl = '{url}'\naudience = 'gateway'\nclient_id = 'console'\n\
         [[auth.issuers]]\nname = 'robots'\nurl = '{other}'\naudience = 'gateway'"
    );
    let app = TestApp::with(Dialect::Juju36, &settings).await;
    eventually("both are discovered", async || {
        corp.fetches() * robots.fetches() > 0
    })
    .await;
    let expected = json!({"demo": false, "issuers": [{
        "name": "corp", "url": url, "client_id": "console", "audience": "gateway",
        "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token")
    }]});
    assert_eq!(
        app.anonymous.get("/console/config.json").await.ok(),
        expected
    );
    let page = app.anonymous.get("/console").await;
    let sources = format!("connect-src 'self' {}", url.trim_end_matches("/realm"));
    assert!(page.header("content-security-policy").ends_with(&sources));
}

#[tokio::test]
async fn no_setting_makes_a_gateway_the_demo() {
    let setup = Setup::new(Dialect::Juju36, "").await;
    for key in ["demo", "is_demo"] {
        let settings = format!("{key} = true\n{}", setup.settings);
        let error = Config::parse(&settings, setup.folder.path()).unwrap_err();
        assert!(format!("{error:#}").contains(key), "{error:#}");
    }
}

#[tokio::test]
async fn the_root_lists_the_routes_or_leads_a_browser_to_the_console() {
    let app = TestApp::start(Dialect::Juju36).await;
    let index = app.anonymous.get("/").await.ok();
    let users = json!({"method": "GET", "path": "/v1/users", "summary": "List users"});
    assert!(index["routes"].as_array().unwrap().contains(&users));
    let browser = app.anonymous.with("accept", "text/html,*/*;q=0.8");
    let landed = browser.request("GET", "/").send().await.unwrap();
    assert_eq!(landed.url().path(), "/console");
}
