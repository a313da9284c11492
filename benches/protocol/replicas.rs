//! The row about two replicas on PostgreSQL that want the same model.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use crate::rig::{Setup, names, report};
use crate::support::installation::Engine;

const WRITES: usize = 12;

pub async fn fairness() {
    let setup = Setup {
        engine: Engine::Postgres,
        ..Setup::new(WRITES + 1).juju_timeout(2)
    };
    let mut rig = setup.build().await;
    let model = rig.models("m", 1).remove(0);
    rig.start().await;
    let (replica, mut other) = (rig.installation.serve("other").await, rig.client.clone());
    other.base.clone_from(&replica.base);
    rig.juju
        .set_latency(Duration::from_millis(100), Duration::ZERO);

    let body = json!({"access": "read"});
    let hog = async |set: usize| {
        let path = format!("/v1/grants/{}~user{WRITES}?set=set{set}", model.id);
        for method in [Method::PUT, Method::DELETE].into_iter().cycle() {
            rig.attempt(method, &path, &body).await;
        }
    };
    let users = names("user", WRITES);
    let write = async |(turn, user): (u32, &String)| {
        sleep(Duration::from_millis(500) * turn).await;
        let (began, path) = (Instant::now(), format!("/v1/grants/{}~{user}", model.id));
        let (status, _) = other.attempt(Method::PUT, &path, &body).await;
        (status, began.elapsed())
    };
    let answers = tokio::select! {
        answers = join_all((2..).zip(&users).map(write)) => answers,
        _ = join_all((0..3).map(hog)) => unreachable!("they never stop"),
    };
    let succeeded = answers.iter().filter(|(status, _)| *status == 201).count();
    let slowest = answers.iter().map(|(_, took)| *took).max().unwrap();
    let granted = rig.holding(&model.place, &users, Some("read"));
    report(
        "writes through one replica, while three callers keep the model busy through the other",
        format!(
            "{succeeded} of {WRITES} succeeded and {granted} are granted, the slowest in {slowest:.2?}"
        ),
        "each succeeds in under 2 s",
        succeeded == WRITES && granted == WRITES && slowest < Duration::from_secs(2),
    );
}
