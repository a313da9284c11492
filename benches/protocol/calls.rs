//! The rows about which calls a small request costs on a large controller.

use std::time::Instant;

use juju_access_gateway::simulator::Place;
use reqwest::Method;
use serde_json::json;

use crate::profile::Profile;
use crate::rig::{Rig, milliseconds, names, report};

pub async fn many_models(profile: Profile) {
    let mut rig = Rig::new(profile, 1).await;
    rig.start().await;
    rig.warm_up().await;
    // Made after the scan, so that the listing is counted too.
    let models = rig.models("m", 200);
    let targets = Vec::from_iter(models.iter().map(|model| &model.id));
    rig.charge();
    rig.juju.clear_calls();
    let body = json!({"bindings": [{"targets": targets, "access": "read"}]});
    let took = milliseconds(rig.call(Method::PUT, "/v1/users/user0/grants", &body)).await;
    let calls = rig.juju.counts().calls;
    for model in &models {
        rig.require_readers(model, &names("user", 1));
    }
    report(
        &format!("one user on 200 models, {profile}"),
        format!("{calls} calls, {took:.0} ms"),
        "at most 20 calls",
        calls <= 20,
    );
}

pub async fn among_many_users(profile: Profile) {
    let mut rig = Rig::new(profile, 4000).await;
    rig.start().await;
    rig.warm_up().await;
    rig.charge();
    for (kind, id, place, level) in [
        ("cloud", "cloud~prod~aws", Place::cloud("aws"), "add-model"),
        (
            "controller",
            "controller~prod",
            Place::Controller,
            "superuser",
        ),
    ] {
        let (mut figures, mut met) = (Vec::new(), true);
        // An external user's level may be inherited, which is a further reason to list everyone.
        for user in ["user0", "visitor@external"] {
            rig.juju.clear_calls();
            let (path, body) = (format!("/v1/grants/{id}~{user}"), json!({"access": level}));
            let began = Instant::now();
            let (status, _) = rig.attempt(Method::PUT, &path, &body).await;
            let (took, counts) = (began.elapsed().as_millis(), rig.juju.counts());
            let is_done = status == 201 && rig.juju.level(&place, user).as_deref() == Some(level);
            met &= is_done && counts.listings_of_everyone == 0;
            figures.push(format!(
                "{user} {} ({status}) in {took} ms, {} calls, {} for everyone",
                if is_done { "granted" } else { "NOT granted" },
                counts.calls,
                counts.listings_of_everyone
            ));
        }
        let what = format!("one {kind} grant among 4,000 users, {profile}");
        report(&what, figures.join("; "), "no UserInfo for everyone", met);
    }
}
