//! The row about an offer whose every change makes Juju 3 walk through the models before it.

use std::collections::HashSet;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use juju_access_gateway::simulator::{Fault, Place};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bare::{items, text};
use crate::profile::Profile;
use crate::rig::{Rig, names, report};

const URL: &str = "admin/z.db";
const POLICY: &str = "/v1/targets/offer~prod~admin~z~db/policy";
/// Over twice what Juju 3 takes to apply the items one by one.
const PATIENCE: Duration = Duration::from_secs(300);

/// Whether the gateway came to have nothing pending in time.
async fn settles(rig: &Rig) -> bool {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let page = rig.call(
            Method::GET,
            "/v1/grants?state=pending&limit=1",
            &Value::Null,
        );
        if page.await.parse::<Value>().unwrap()["items"] == json!([]) {
            return true;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    false
}

pub async fn far_offer(profile: Profile) {
    let (mut rig, users) = (
        Rig::with_settings(profile, 1000, "").await,
        names("user", 1000),
    );
    rig.models("m", 200);
    rig.juju.add_model("admin", "z");
    rig.juju.add_offer(URL);
    rig.start().await;
    rig.warm_up().await;
    rig.charge();
    let (arrivals, arrived) = mpsc::channel();
    rig.juju.set_hook(move |call| {
        for change in items(&call.params["changes"]) {
            let item =
                ["user-tag", "action", "access"].map(|field| text(&change[field]).to_owned());
            _ = arrivals.send(item);
        }
        Fault::None
    });

    let body = json!({"bindings": [{"access": "consume", "users": users}]});
    // Kept across both, so that a grant that is sent again after the PUT has ended counts too.
    let mut seen = HashSet::new();
    for (method, level) in [(Method::PUT, Some("consume")), (Method::DELETE, None)] {
        rig.juju.clear_calls();
        let began = Instant::now();
        let (status, _) = rig.attempt(method.clone(), POLICY, &body).await;
        let has_ended = status == 200 || (status == 202 && settles(&rig).await);
        let (seconds, writes) = (began.elapsed().as_secs_f64(), rig.juju.counts().writes);
        let done = rig.holding(&Place::offer(URL), &users, level);
        let sent = Vec::from_iter(arrived.try_iter());
        let again = sent
            .iter()
            .filter(|item| !seen.insert((*item).clone()))
            .count();
        report(
            &format!("1,000 users on an offer after 200 models, {method}, {profile}"),
            format!(
                "{status}, {} after {seconds:.1} s with {done} users done; {} items in {writes} writes, {again} sent again",
                if has_ended {
                    "finished"
                } else {
                    "NOT finished"
                },
                sent.len()
            ),
            "it finishes, and no item is sent twice",
            has_ended && done == users.len() && sent.len() >= users.len() && again == 0,
        );
    }
}
