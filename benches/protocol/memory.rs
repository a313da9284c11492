//! The rows about the gateway's resident memory.

use std::time::{Duration, Instant};

use juju_access_gateway::simulator::Fault;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::background::with_models;
use crate::rig::{SPREAD, Setup, names, report, spread_over};

/// The default of `limits.body_bytes`.
const BODY_BYTES: usize = 4 << 20;

pub async fn backlog() {
    let (rig, models) = with_models(Setup::new(1), 1000).await;
    rig.spread(&models).await;
    rig.juju.set_down(true);
    let (status, _) = rig.attempt(Method::PUT, SPREAD, &spread_over(&[])).await;
    assert_eq!(status, 202);
    rig.juju.set_hook(|call| {
        if call.is_login() {
            Fault::None
        } else {
            Fault::Hold
        }
    });
    rig.juju.clear_calls();
    rig.juju.set_down(false);
    let flap = async || {
        sleep(Duration::from_secs(1)).await;
        rig.juju.drop_connections();
        rig.juju.discard_held();
    };
    while rig.juju.counts().logins < 3 {
        flap().await;
    }
    let (before, mut growth) = (rig.memory("VmRSS"), 0.0_f64);
    for _ in 0..15 {
        flap().await;
        growth = growth.max(rig.memory("VmRSS") - before);
    }
    let logins = rig.juju.counts().logins;
    rig.juju.clear_hook();
    rig.juju.drop_connections();
    let is_done = rig.is_lowered_within(45, &models).await;
    report(
        "1,000 releases that wait for a controller which drops each connection",
        format!(
            "{growth:.0} MiB more than {before:.0} in 15 s, after {logins} logins; {} once it recovered",
            if is_done {
                "all lowered"
            } else {
                "NOT all lowered"
            }
        ),
        "under 30 MiB more, and the access ends",
        growth < 30.0 && is_done,
    );
}

pub async fn wide_request() {
    for count in [10_000, 2500] {
        let (rig, models) = with_models(Setup::new(1), count).await;
        rig.juju
            .set_latency(Duration::from_millis(300), Duration::ZERO);
        let (before, began) = (rig.memory("VmRSS"), Instant::now());
        rig.spread(&models).await;
        let took = began.elapsed();
        // Work that fell due meanwhile counts too.
        sleep(Duration::from_secs(1)).await;
        let peak = rig.memory("VmHWM");
        let limit = before + (250.0 - before) * count as f64 / 10_000.0;
        report(
            &format!("one request on {count} models"),
            format!("{peak:.0} MiB at its peak, from {before:.0}, in {took:.1?}"),
            &format!("under {limit:.0} MiB"),
            peak < limit,
        );
    }
}

/// The largest body that has items in the place of the `*`. Each `#` in an item is its number.
fn filled(frame: &str, item: &str) -> String {
    let mut items = String::new();
    for number in 0.. {
        let next = item.replace('#', &number.to_string());
        if frame.len() + items.len() + next.len() > BODY_BYTES {
            break;
        }
        items += &next;
        items.push(',');
    }
    frame.replace('*', items.trim_end_matches(','))
}

pub async fn bodies() {
    let (mut rig, models) = with_models(Setup::new(1), 1).await;
    let grant = (Method::PUT, "/v1/grants/model~prod~admin~m0~user0");
    let policy = (Method::PUT, "/v1/targets/model~prod~admin~m0/policy");
    let (user, changes) = ((Method::PUT, SPREAD), (Method::POST, "/v1/changes"));
    let cases = [
        (&grant, r#"{"access":"read","claims":[*]}"#, r#"{"a":0}"#),
        (&grant, r#"{"access":"read","user":[*]}"#, "[0]"),
        (&grant, r#"{"access":"read",*}"#, r##""#":0"##),
        (
            &changes,
            r#"{"grant":[{"access":"read","kind":"model","users":[],"targets":[*]}]}"#,
            r#""a""#,
        ),
        (
            &changes,
            r#"{"grant":[{"access":"read","targets":[],"users":[*]}]}"#,
            r#""aa""#,
        ),
        (
            &changes,
            r#"{"release":[{"kind":"model","users":[],"targets":[*]}]}"#,
            r#""a""#,
        ),
        (
            &changes,
            r#"{"release":[*]}"#,
            r#"{"targets":["controller~prod"],"users":[]}"#,
        ),
        (
            &policy,
            r#"{"bindings":[{"access":"read","users":[*]}]}"#,
            r#""a""#,
        ),
        (
            &policy,
            r#"{"bindings":[{"access":"read","users":["user0"]}],"grants":[*]}"#,
            "0",
        ),
        (
            &user,
            r#"{"bindings":[*]}"#,
            r#"{"access":"read","targets":[]}"#,
        ),
        (&user, r#"{"bindings":[],"grants":[*]}"#, r#"{"a":{"a":0}}"#),
    ];
    let mut worst = 0.0_f64;
    for ((method, path), frame, item) in cases {
        // A process has one peak.
        rig.start().await;
        let before = rig.memory("VmRSS");
        let (status, _) = rig
            .client
            .send(method.clone(), path, filled(frame, item))
            .await;
        let added = rig.memory("VmHWM") - before;
        println!("    {added:.0} MiB and {status}: {method} {path} {frame} of {item}");
        assert!(status < 500);
        if status < 300 && *path != SPREAD {
            rig.require_readers(&models[0], &names("user", 1));
        }
        worst = worst.max(added);
    }
    report(
        "the worst body of 4 MiB",
        format!("{worst:.0} MiB more"),
        "under 100 MiB more",
        worst < 100.0,
    );
}

/// With its owner's, each of 5,000 models has 20 grants.
pub async fn idle() {
    let (mut rig, models) = with_models(Setup::new(19), 5000).await;
    let users = names("user", 19);
    for models in models.chunks(500) {
        let targets = Vec::from_iter(models.iter().map(|model| &model.id));
        let body = json!({"grant": [{"targets": targets, "users": users, "access": "read"}]});
        rig.call(Method::POST, "/v1/changes", &body).await;
    }
    models
        .iter()
        .for_each(|model| rig.require_readers(model, &users));
    // The first scan records the owners. The second finds the ledger as a later start would.
    rig.start().await;
    rig.start().await;
    rig.call(Method::GET, "/metrics", &Value::Null).await;
    sleep(Duration::from_secs(3)).await;
    let [idle, own] = ["VmRSS", "RssAnon"].map(|figure| rig.memory(figure));
    report(
        "idle after a scan, on a ledger of 100,000 grants",
        format!("{idle:.0} MiB, of which {own:.0} are not mapped from a file"),
        "under 40 MiB",
        idle < 40.0,
    );
}
