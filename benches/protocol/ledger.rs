//! The row about a large ledger, which is filled through the API like any other.

use reqwest::Method;
use serde_json::{Value, json};

use crate::profile::Profile;
use crate::rig::{Rig, median, milliseconds, names, report};

const PAGE: usize = 20;
const USERS_PER_MODEL: usize = 19;

/// Each model gets 20 grants, its owner's included, and over 200 audit records.
async fn fill(models: usize) -> (Rig, Vec<String>) {
    let (mut rig, users) = (
        Rig::new(Profile::Invented, USERS_PER_MODEL).await,
        names("user", USERS_PER_MODEL),
    );
    let targets = Vec::from_iter(rig.models("m", models).into_iter().map(|model| model.id));
    rig.start().await;
    for level in ["read", "write", "admin", "write", "read", "write"] {
        for targets in targets.chunks(500) {
            let body = json!({"grant": [{"targets": targets, "users": users, "access": level}]});
            rig.call(Method::POST, "/v1/changes", &body).await;
        }
    }
    // A user, a manager and a set that are rare, and as far from the start as can be.
    let few = &targets[models - PAGE..];
    let body = json!({"grant": [{"targets": few, "users": ["rare@external"], "access": "read"}]});
    rig.call(Method::POST, "/v1/changes?manager=rare&set=rare", &body)
        .await;
    let last: Value = rig
        .call(Method::GET, "/v1/audit?manager=rare", &Value::Null)
        .await
        .parse()
        .unwrap();
    let [request, time] =
        ["request_id", "time"].map(|field| last["items"][0][field].as_str().unwrap());
    println!(
        "    a ledger of {models} models has {} audit records",
        last["items"][2 * PAGE - 1]["id"]
    );
    let shared = [
        "user=user7",
        "user=rare@external",
        "manager=local:bench",
        "manager=rare",
        &format!("target_id={}", few[0]),
    ]
    .map(str::to_owned);
    let grants = [
        "set=rare",
        "state=in_sync",
        "state=unmanaged",
        "state=drifted",
        "state=target_gone",
        "kind=model",
        "kind=offer",
    ];
    let grants = shared.iter().cloned().chain(grants.map(str::to_owned));
    let audit = shared.iter().cloned().chain([
        format!("request_id={request}"),
        format!("since={time}"),
        format!("until={time}"),
    ]);
    let paths = grants
        .map(|filter| format!("/v1/grants?{filter}"))
        .chain(audit.map(|filter| format!("/v1/audit?{filter}")));
    (
        rig,
        paths.map(|path| format!("{path}&limit={PAGE}")).collect(),
    )
}

pub async fn large_ledger() {
    let ((small, small_paths), (mut large, large_paths)) = (fill(50).await, fill(5000).await);
    let mut worst = (0.0, String::new());
    for (small_path, large_path) in small_paths.iter().zip(&large_paths) {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..101 {
            times[0].push(milliseconds(small.call(Method::GET, small_path, &Value::Null)).await);
            times[1].push(milliseconds(large.call(Method::GET, large_path, &Value::Null)).await);
        }
        let [small, large] = times.map(median);
        let figures = format!(
            "{large_path}: {large:.2} ms against {small:.2} ms, {:.2} times",
            large / small
        );
        println!("    {figures}");
        if large / small > worst.0 {
            worst = (large / small, figures);
        }
    }
    report(
        "the worst filtered page",
        worst.1,
        "at most twice",
        worst.0 <= 2.0,
    );

    large.charge();
    let seconds = milliseconds(large.start()).await / 1000.0;
    let (peak, idle) = (large.memory("VmHWM"), large.memory("VmRSS"));
    let figures =
        format!("{peak:.0} MiB at most in a scan of {seconds:.0} s, {idle:.0} MiB after it");
    report(
        "memory",
        figures,
        "under 150 MiB in a scan, under 40 MiB idle",
        peak < 150.0 && idle < 40.0,
    );
}
