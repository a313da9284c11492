//! The rows about many clients, and about larger requests.

use std::time::Duration;

use futures_util::future::join_all;

use crate::profile::{PER_CALL, PER_ITEM, Profile};
use crate::rig::{Model, Rig, median, milliseconds, names, report};

const CLIENTS: usize = 64;

/// Grants a second, and grants per write to Juju, with each client making `each` grants in turn.
async fn crowd(models: usize, each: usize, delayed: bool) -> (f64, f64) {
    let mut rig = Rig::new(Profile::Invented, CLIENTS * each).await;
    let (targets, users) = (rig.models("m", models), names("user", CLIENTS * each));
    rig.start().await;
    rig.warm_up().await;
    if delayed {
        rig.charge();
    }
    rig.juju.clear_calls();
    let client = async |(users, model): (&[String], &Model)| {
        for user in users {
            rig.grant(&model.id, user).await;
        }
    };
    let took = milliseconds(join_all(
        users.chunks(each).zip(targets.iter().cycle()).map(client),
    ))
    .await;
    for (users, model) in users.chunks(each).zip(targets.iter().cycle()) {
        rig.require_readers(model, users);
    }
    (
        users.len() as f64 * 1000.0 / took,
        users.len() as f64 / rig.juju.counts().writes as f64,
    )
}

pub async fn many_clients() {
    let ((shared, per_write), (apart, _)) =
        (crowd(1, 30, true).await, crowd(CLIENTS, 30, true).await);
    let figures = format!(
        "{per_write:.1} grants a write, {shared:.0} a second; on 64 models {apart:.0} a second"
    );
    report(
        "64 clients on one model",
        figures,
        "8 grants a write, half the rate on 64 models",
        per_write >= 8.0 && shared >= apart / 2.0,
    );
    let ((shared, _), (apart, _)) = (crowd(1, 100, false).await, crowd(CLIENTS, 100, false).await);
    let figures = format!("{apart:.0} grants a second on 64 models, {shared:.0} on one");
    report(
        "64 clients, no delay",
        figures,
        "1,000 a second",
        apart.min(shared) >= 1000.0,
    );
}

pub async fn larger_requests() {
    let (mut rig, users) = (
        Rig::new(Profile::Invented, 10_000).await,
        names("user", 10_000),
    );
    let models = rig.models("m", 20);
    rig.start().await;
    rig.warm_up().await;
    let mut models = models.iter();
    for (per_call, per_item, label) in [
        (PER_CALL, PER_ITEM, ""),
        (Duration::ZERO, Duration::ZERO, ", no delay"),
    ] {
        rig.juju.set_latency(per_call, per_item);
        let mut times = [Vec::new(), Vec::new()];
        for (size, model) in [0, 1].into_iter().cycle().take(10).zip(&mut models) {
            let users = &users[..[1000, 10_000][size]];
            times[size].push(milliseconds(rig.policy(&model.id, users)).await);
            rig.require_readers(model, users);
        }
        let [small, large] = times.map(median);
        let figures = format!(
            "{large:.0} ms against {small:.0} ms, {:.1} times",
            large / small
        );
        report(
            &format!("10,000 grants against 1,000{label}"),
            figures,
            "at most 12 times",
            large <= 12.0 * small,
        );
    }
}
