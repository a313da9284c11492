//! What the demo's controllers and configuration hold before the gateway starts.

use crate::simulator::{Dialect, Place, Simulator};

pub(super) const ENTITLEMENT: &str = "
[[entitlements]]
name = 'data-admin'
targets = ['model~prod~frank~*']
levels = ['admin']
max_ttl = '4h'
requesters = { groups = ['data-team'] }
approvers = { users = ['frank'] }
";

pub(super) async fn furnished_juju() -> std::io::Result<Simulator> {
    let juju = Simulator::start_release("3.6.20").await?;
    juju.record_calls(false);
    for user in [
        "bob", "carol", "dave", "frank", "grace", "heidi", "ivan", "olivia", "peggy",
    ] {
        juju.add_user(user);
    }
    for model in ["web", "db", "staging", "payments"] {
        juju.add_model("alice", model);
    }
    for model in ["etl", "warehouse"] {
        juju.add_model("frank", model);
    }
    juju.add_offer("alice/db.postgresql");
    juju.set_level(&Place::model("alice/web"), "carol", Some("read"));
    juju.set_level(&Place::model("alice/staging"), "dave", Some("write"));
    juju.set_level(&Place::model("frank/etl"), "dave", Some("admin"));
    Ok(juju)
}

pub(super) async fn furnished_jaas() -> std::io::Result<Simulator> {
    let jaas = Simulator::start(Dialect::Jaas).await?;
    jaas.record_calls(false);
    jaas.add_model("alice@example.com", "shop");
    jaas.add_offer("alice@example.com/shop.catalogue");
    jaas.add_group_or_role("group-support");
    jaas.set_tuple("user-erin@example.com member group-support", true);
    jaas.set_tuple(
        "group-support#member reader model-alice@example.com/shop",
        true,
    );
    Ok(jaas)
}
