//! Declared sets, groups, patterns, access files and SCIM.

mod files;
mod groups;
mod jaas;
mod outages;
mod patterns;
mod replicas;
mod rights;
mod scim;
mod sets;

use crate::support::cases::*;
use crate::support::*;

const SET: &str = "/v1/sets/web";
const TEAM: &str = "/v1/groups/team";
const ALICES: &str = "model~prod~alice~*";
const ON_WEB: &str = "model~prod~alice~web";

fn db() -> Place {
    Place::model("alice/db")
}

/// Names that start with `+` are groups: `("write", "model~prod~alice~*", "+team eve")`.
fn binding(level: &str, targets: &str, names: &str) -> Value {
    let groups = Vec::from_iter(names.split(' ').filter_map(|name| name.strip_prefix('+')));
    let users = Vec::from_iter(names.split(' ').filter(|name| !name.starts_with('+')));
    json!({"access": level, "targets": Vec::from_iter(targets.split(' ')), "groups": groups, "users": users})
}

fn document(bindings: &[(&str, &str, &str)]) -> Value {
    let bindings = bindings
        .iter()
        .map(|(level, targets, names)| binding(level, targets, names));
    json!({"bindings": Value::from_iter(bindings)})
}

fn members(names: &str) -> Value {
    json!({"members": Vec::from_iter(names.split_whitespace())})
}

/// The group `team` with these members, and a writer's set that gives it write on alice's models.
async fn declare_team(app: &TestApp, names: &str) -> Value {
    app.admin.put(TEAM, members(names)).await.ok();
    app.portal
        .put(SET, document(&[("write", ALICES, "+team")]))
        .await
        .ok()
}

/// What the controller holds for each of these users.
fn levels(app: &TestApp, place: &Place, users: &str) -> String {
    Vec::from_iter(users.split(' ').map(|user| app.level(place, user))).join(" ")
}

/// The set's state, and the codes of what it skips.
async fn standing(client: &Client) -> String {
    let set = client.get(SET).await.ok();
    format!(
        "{} {}",
        set["state"].as_str().unwrap(),
        column(&set["skipped"], "code")
    )
    .trim()
    .into()
}

fn add_users(app: &TestApp, count: usize) -> Vec<String> {
    let users = Vec::from_iter((0..count).map(|number| format!("user{number}")));
    users.iter().for_each(|user| app.juju.add_user(user));
    users
}

/// The directory's client.
fn directory(app: &TestApp) -> Client {
    app.anonymous.named("entra", "provisioner")
}
