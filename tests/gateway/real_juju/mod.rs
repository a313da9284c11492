//! The oddities, failures and costs of real controllers, on each route, kind of target and release.

mod audit_log;
mod call_counts;
mod certificates;
mod cloud_outage;
mod cloud_users;
mod controller_status;
mod foreign_models;
mod kubernetes;
mod large_writes;
mod lesser_account;
mod letter_case;
mod odd_names;
mod offer_walk;
mod protected_accounts;
mod removed_users;

use crate::support::cases::*;
use crate::support::*;

/// Adds models that sort before alice's others.
fn add_models(app: &TestApp, count: usize) -> Vec<Target> {
    let add = |number| {
        let name = format!("app{number:03}");
        app.juju.add_model("alice", &name);
        Target::model(&format!("alice/{name}"))
    };
    (0..count).map(add).collect()
}

/// The items of every write that the controller got.
fn changes_sent(app: &TestApp) -> Vec<Value> {
    let writes = app.juju.calls().into_iter().filter(|call| call.is_write());
    let items = writes.flat_map(|call| call.params["changes"].as_array().cloned());
    items.flatten().collect()
}

/// The distinct names in those items, joined by spaces.
fn names_sent(app: &TestApp) -> String {
    let changes = changes_sent(app);
    let tags = changes.iter().filter_map(|item| item["user-tag"].as_str());
    let mut names = Vec::from_iter(tags.map(|tag| tag.trim_start_matches("user-")));
    names.sort_unstable();
    names.dedup();
    names.join(" ")
}

/// The first controller's entry in the list of them.
async fn status(client: &Client) -> Value {
    client.get("/v1/controllers").await.ok()["items"][0].take()
}

/// The lines of the program's log that contain the text.
fn logged(gateway: &Process, text: &str) -> Vec<String> {
    let log = gateway.log();
    let lines = log.lines().filter(|line| line.contains(text));
    lines.map(str::to_owned).collect()
}
