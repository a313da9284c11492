//! Entitlements, requests and their approval.

mod asking;
mod deciding;
mod ending;
mod outages;
mod terminal;

use crate::support::cases::*;
use crate::support::*;

const REQUESTS: &str = "/v1/requests";
const ONCALL: &str = "/v1/groups/oncall";
const LEADS: &str = "/v1/groups/leads";

/// `one` takes an approval, `two` takes two, and `now` takes none.
const ENTITLEMENTS: &str = "
[[entitlements]]
name = 'one'
targets = ['model~prod~*~*']
levels = ['write']
max_ttl = '4h'
lapse = '1h'
requesters = { groups = ['oncall'] }
approvers = { groups = ['leads'] }

[[entitlements]]
name = 'two'
targets = ['model~prod~alice~web']
levels = ['admin']
max_ttl = '4h'
approvals = 2
requesters = { groups = ['oncall'] }
approvers = { groups = ['leads'], users = ['Erin@external'] }

[[entitlements]]
name = 'now'
targets = ['model~prod~alice~db']
levels = ['admin']
max_ttl = '1h'
approvals = 0
requesters = { groups = ['oncall'] }
";

/// bob and carol may ask, and carol and dave approve.
async fn fill_groups(admin: &Client) {
    admin
        .put(ONCALL, json!({"members": ["bob", "carol"]}))
        .await
        .ok();
    admin
        .put(LEADS, json!({"members": ["carol", "dave"]}))
        .await
        .ok();
}

async fn entitled(dialect: Dialect) -> TestApp {
    let app = TestApp::with(dialect, ENTITLEMENTS).await;
    fill_groups(&app.admin).await;
    app
}

fn token_of(subject: &str, user: &str) -> String {
    token(json!({"sub": subject, "role": "requester", "user": user}))
}

fn person(app: &TestApp, user: &str) -> Client {
    app.anonymous.bearing(&token_of(user, user))
}

fn asking(level: &str, model: &str) -> Value {
    json!({"kind": "model", "target": format!("prod:{model}"), "access": level, "ttl": "1h", "reason": "INC-7"})
}

fn path_of(request: &Value) -> String {
    format!("{REQUESTS}/{}", request["id"].as_str().unwrap())
}

/// The path of bob's new request on alice/web.
async fn ask(app: &TestApp, level: &str) -> String {
    path_of(
        &person(app, "bob")
            .post(REQUESTS, asking(level, "alice/web"))
            .await
            .created(),
    )
}

async fn decide(app: &TestApp, user: &str, request: &str, verb: &str) -> Answer {
    person(app, user).act(&format!("{request}/{verb}")).await
}

/// bob's request for write on alice/web, which dave has approved.
async fn granted(app: &TestApp) -> String {
    let request = ask(app, "write").await;
    decide(app, "dave", &request, "approve").await.ok();
    assert_eq!(app.level(&web(), "bob"), "write");
    request
}

async fn state(admin: &Client, request: &str) -> String {
    admin.get(request).await.ok()["state"]
        .as_str()
        .unwrap()
        .into()
}

/// The request's state, and what the controller holds for bob on alice/web.
async fn outcome(app: &TestApp, request: &str) -> String {
    format!(
        "{} {}",
        state(&app.admin, request).await,
        app.level(&web(), "bob")
    )
}

async fn count_claims(admin: &Client, request: &str) -> usize {
    let id = request.rsplit('/').next().unwrap();
    let grants = admin.all("/v1/grants?user=bob").await;
    let claims = grants
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|grant| grant["claims"].as_array().unwrap());
    claims.filter(|claim| claim["set"] == id).count()
}
