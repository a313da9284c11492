//! Bounds under load, stalls and clock jumps, as counts and orderings.

mod bulk;
mod clock;
mod stalls;

use juju_access_gateway::simulator::Call;

use crate::support::cases::*;
use crate::support::*;

const BOTH: &[&str] = &["3.6.20", "4.0.8"];

/// Models of alice's on which the gateway's account is an admin.
fn add_models(app: &TestApp, count: usize) -> Vec<Target> {
    let models = (0..count).map(|number| {
        app.juju.add_model("alice", &format!("m{number}"));
        Target::model(&format!("alice/m{number}"))
    });
    models.collect()
}

/// Gives bob `admin` on each for an hour, in one request.
async fn lend(app: &TestApp, targets: &[Target]) -> Answer {
    let targets = ids(&Vec::from_iter(targets));
    let grant = json!({"targets": targets, "users": ["bob"], "access": "admin", "ttl": "1h"});
    app.admin
        .post("/v1/changes", json!({"grant": [grant]}))
        .await
}

/// On how many of the targets bob holds anything.
fn held(app: &TestApp, targets: &[Target]) -> usize {
    let holding = targets.iter().filter(|one| one.level(app, "bob") != "-");
    holding.count()
}

fn count_calls(app: &TestApp, counts: impl Fn(&Call) -> bool) -> usize {
    app.juju.calls().iter().filter(|call| counts(call)).count()
}

/// Has the controller never answer the calls that are picked.
fn stall(juju: &Simulator, mut picks: impl FnMut(&Call) -> bool + Send + 'static) {
    juju.set_hook(
        move |call| match !call.is_login() && !call.is_ping() && picks(call) {
            true => Fault::Hold,
            false => Fault::None,
        },
    );
}
