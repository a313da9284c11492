//! The rows about which calls the work costs on JAAS.

use juju_access_gateway::simulator::Call;
use reqwest::Method;
use serde_json::Value;

use crate::profile::Profile;
use crate::rig::{Model, Rig, milliseconds, report};

const MODELS: usize = 2000;
const LEAVER: &str = "leaver@example.com";

/// What the work took: milliseconds, listings of tuples, writes, and calls of any kind.
async fn cost(rig: &Rig, work: impl Future) -> (f64, usize, usize, usize) {
    rig.juju.clear_calls();
    let took = milliseconds(work).await;
    let is_listing = |call: &&Call| call.method == "ListRelationshipTuples";
    let (listings, counts) = (
        rig.juju.calls().iter().filter(is_listing).count(),
        rig.juju.counts(),
    );
    (took, listings, counts.writes, counts.calls)
}

pub async fn costs() {
    let mut rig = Rig::new(Profile::Jaas, 0).await;
    let models = rig.models("m", MODELS);
    rig.start().await;
    rig.charge();
    rig.juju.record_calls(true);
    let people = Vec::from_iter((0..1000).map(|number| format!("person{number}@example.com")));

    rig.policy(&models[0].id, &people[..95]).await;
    let (took, _, writes, calls) = cost(&rig, rig.grant(&models[0].id, &people[95])).await;
    rig.require_readers(&models[0], &people[..96]);
    report(
        "one grant among 97 relations on JAAS",
        format!("{calls} calls, {took:.0} ms"),
        "a read and a write",
        (calls, writes) == (2, 1),
    );

    let (took, _, writes, calls) = cost(&rig, rig.policy(&models[1].id, &people)).await;
    rig.require_readers(&models[1], &people);
    report(
        "1,000 users on one model on JAAS",
        format!("{writes} writes among {calls} calls, {took:.0} ms"),
        "at most 12 writes",
        writes <= 12,
    );

    for held in [1, 100] {
        offboarding(&rig, &models[2..2 + held]).await;
    }
}

async fn offboarding(rig: &Rig, held: &[Model]) {
    for model in held {
        rig.juju.set_level(&model.place, LEAVER, Some("write"));
    }
    let path = format!("/v1/users/{LEAVER}/offboard");
    let (took, listings, _, calls) = cost(rig, rig.call(Method::POST, &path, &Value::Null)).await;
    assert_eq!(rig.models_where(held, LEAVER, None), held.len());
    report(
        &format!("offboarding from {} of {MODELS} models on JAAS", held.len()),
        format!("{listings} listings among {calls} calls, {took:.0} ms"),
        "at most 30 listings, however many targets",
        listings <= 30,
    );
}
