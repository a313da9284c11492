//! The rows about writing. Every sample has a model of its own, so that all start alike.

use std::time::Duration;

use futures_util::future::join_all;
use juju_access_gateway::simulator::{Place, USERNAME};
use reqwest::Method;
use serde_json::json;

use crate::floor::Floor;
use crate::rig::{PER_CALL, PER_ITEM, Rig, median, milliseconds, names, report};

const CLIENTS: usize = 64;

/// Checks on the controller that admin/NAME has this many users besides its owner.
fn require_granted(rig: &Rig, name: &str, users: usize) {
    assert_eq!(
        rig.juju
            .levels(&Place::model(&format!("admin/{name}")))
            .len(),
        users + 1
    );
}

pub async fn one_grant() {
    let mut rig = Rig::new(1).await;
    let (ours, bare, user) = (
        rig.models("ours", 200),
        rig.models("bare", 200),
        names("user", 1),
    );
    rig.start().await;
    let mut floor = Floor::log_in(&rig.juju).await;
    rig.juju.set_latency(PER_CALL, PER_ITEM);
    let (mut gateway_times, mut floor_times, mut most) = (Vec::new(), Vec::new(), (0, 0));
    for ((target, _), (_, uuid)) in ours.iter().zip(&bare) {
        floor_times.push(milliseconds(floor.grant(uuid, &user)).await);
        rig.juju.clear_calls();
        gateway_times.push(milliseconds(rig.grant(target, &user[0])).await);
        most = most.max((rig.juju.counts().calls, rig.juju.counts().logins));
    }
    require_granted(&rig, "ours199", 1);
    let (gateway, floor) = (median(gateway_times), median(floor_times));
    let figures = format!(
        "{gateway:.1} ms, floor {floor:.1} ms, {:.2} times; {} calls, {} logins",
        gateway / floor,
        most.0,
        most.1
    );
    report(
        "one grant",
        figures,
        "2 calls, no login, at most 1.2 times the floor",
        most == (2, 0) && gateway <= 1.2 * floor,
    );
}

/// Milliseconds, without its login, as `libjuju.py` times itself.
async fn libjuju(rig: &Rig, manner: &str, uuid: &str) -> f64 {
    let python =
        std::env::var("LIBJUJU_PYTHON").expect("run benches/run, which installs python-libjuju");
    let juju = &rig.juju;
    let job = json!({
        "address": juju.address(), "ca_cert": juju.ca_cert(), "username": USERNAME, "password": juju.password(),
        "manner": manner, "model": uuid, "users": 1000,
    });
    let mut command = std::process::Command::new(python);
    command
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/libjuju.py"))
        .arg(job.to_string());
    let output = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    printed
        .trim()
        .parse()
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

pub async fn many_users() {
    for serialised in [false, true] {
        let (mut rig, users) = (Rig::new(1000).await, names("user", 1000));
        let (ours, bare, python) = (
            rig.models("ours", 9),
            rig.models("bare", 9),
            rig.models("python", 2),
        );
        rig.start().await;
        let mut floor = Floor::log_in(&rig.juju).await;
        rig.juju.set_latency(PER_CALL, PER_ITEM);
        rig.juju.serialise_items(serialised);
        let (mut gateway_times, mut floor_times) = (Vec::new(), Vec::new());
        for ((target, _), (_, uuid)) in ours.iter().zip(&bare) {
            floor_times.push(milliseconds(floor.grant(uuid, &users)).await);
            gateway_times.push(milliseconds(rig.policy(target, &users)).await);
        }
        let (gateway, floor) = (median(gateway_times), median(floor_times));
        let (looped, gathered) = (
            libjuju(&rig, "loop", &python[0].1).await,
            libjuju(&rig, "gather", &python[1].1).await,
        );
        ["ours8", "bare8", "python0", "python1"]
            .iter()
            .for_each(|name| require_granted(&rig, name, 1000));
        let figures = format!(
            "{gateway:.0} ms, floor {floor:.0} ms, {:.2} times; libjuju loop {looped:.0} ms, {:.1} times ours; gathered {gathered:.0} ms, {:.1} times ours",
            gateway / floor,
            looped / gateway,
            gathered / gateway
        );
        match serialised {
            true => println!("1,000 users, items serialised: {figures}"),
            false => report(
                "1,000 users",
                figures,
                "25 times faster than the loop, at most 1.5 times the floor",
                looped >= 25.0 * gateway && gateway <= 1.5 * floor,
            ),
        }
    }
}

pub async fn many_models() {
    let mut rig = Rig::new(1).await;
    rig.start().await;
    // Made after the scan, so that the listing is counted too.
    let targets = Vec::from_iter(rig.models("m", 200).into_iter().map(|(id, _)| id));
    rig.juju.set_latency(PER_CALL, PER_ITEM);
    rig.juju.clear_calls();
    let body = json!({"bindings": [{"targets": targets, "access": "read"}]});
    let took = milliseconds(rig.call(Method::PUT, "/v1/users/user0/grants", &body)).await;
    require_granted(&rig, "m199", 1);
    let calls = rig.juju.counts().calls;
    report(
        "one user on 200 models",
        format!("{calls} calls, {took:.0} ms"),
        "at most 20 calls",
        calls <= 20,
    );
}

/// Grants a second, and grants per write to Juju, with each client making `each` grants in turn.
async fn crowd(models: usize, each: usize, delayed: bool) -> (f64, f64) {
    let mut rig = Rig::new(CLIENTS * each).await;
    let (targets, users) = (rig.models("m", models), names("user", CLIENTS * each));
    rig.start().await;
    if delayed {
        rig.juju.set_latency(PER_CALL, PER_ITEM);
    }
    rig.juju.clear_calls();
    let client = async |(users, (target, _)): (&[String], &(String, String))| {
        for user in users {
            rig.grant(target, user).await;
        }
    };
    let took = milliseconds(join_all(
        users.chunks(each).zip(targets.iter().cycle()).map(client),
    ))
    .await;
    require_granted(&rig, "m0", users.len() / models);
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
    let (mut rig, users) = (Rig::new(10_000).await, names("user", 10_000));
    let models = rig.models("m", 20);
    rig.start().await;
    let mut models = models.iter();
    for (per_call, per_item, label) in [
        (PER_CALL, PER_ITEM, ""),
        (Duration::ZERO, Duration::ZERO, ", no delay"),
    ] {
        rig.juju.set_latency(per_call, per_item);
        let mut times = [Vec::new(), Vec::new()];
        for (size, (target, _)) in [0, 1].into_iter().cycle().take(10).zip(&mut models) {
            times[size]
                .push(milliseconds(rig.policy(target, &users[..[1000, 10_000][size]])).await);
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
    require_granted(&rig, "m19", 10_000);
}
