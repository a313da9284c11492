//! What is particular to JAAS, against its simulator. `backends/` has what it shares with Juju.

mod beside_juju;
mod calls;
mod login;
mod names;
mod outages;
mod relations;
mod ways_in;

pub use juju_access_gateway::simulator::{Outage, SERVICE_ACCOUNT};

use crate::backends::*;
use crate::support::cases::*;
use crate::support::*;

const SHOP: &str = "model-alice@example.com/shop";

async fn jaas() -> TestApp {
    crate::backends::start(Dialect::Jaas).await
}

/// The levels of the user's own relations, as in `read admin`.
fn held(app: &TestApp, target: &Target, user: &str) -> String {
    app.juju.relations(&target.place, user).join(" ")
}

fn add_tuples(app: &TestApp, tuples: &[&str]) {
    for tuple in tuples {
        app.juju.set_tuple(tuple, true);
    }
}

async fn offboard(app: &TestApp, user: &str) -> Answer {
    app.admin.act(&format!("/v1/users/{user}/offboard")).await
}

fn people(count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|number| format!("person{number}@example.com")))
}

/// Gives the model more tuples than two pages hold.
fn crowd(app: &TestApp, target: &Target) {
    for user in people(250) {
        target.set_by_hand(app, &user, "read");
    }
}

fn add_models(app: &TestApp, count: usize) -> Vec<Target> {
    let models = (0..count).map(|number| {
        app.juju.add_model(ALICE, &format!("m{number}"));
        Target::model(&format!("{ALICE}/m{number}"))
    });
    models.collect()
}
