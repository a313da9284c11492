//! The row about what ten times as much costs, in the gateway's processor time.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::background::{about_to_expire, with_models};
use crate::rig::{Rig, Setup, names, report};

/// Linux counts processor time in hundredths of a second.
const ENOUGH_CPU_SECONDS: f64 = 0.3;

/// Milliseconds of processor time for one `work`, which is repeated until that can be told.
async fn cost(rig: &Rig, work: impl AsyncFn()) -> f64 {
    let (before, mut times) = (rig.cpu_seconds(), 0.0);
    while rig.cpu_seconds() - before < ENOUGH_CPU_SECONDS {
        work().await;
        times += 1.0;
    }
    (rig.cpu_seconds() - before) * 1000.0 / times
}

async fn sets(count: usize) -> Result<f64, String> {
    let (rig, models) = with_models(Setup::new(1), 1).await;
    let (path, body) = (
        format!("/v1/grants/{}~user0", models[0].id),
        json!({"access": "read"}),
    );
    for set in names("set", count) {
        rig.call(Method::PUT, &format!("{path}?set={set}"), &body)
            .await;
    }
    rig.require_readers(&models[0], &names("user", 1));
    let read = async || rig.call(Method::GET, &path, &Value::Null).await;
    let grant: Value = read().await.parse().unwrap();
    assert_eq!(grant["claims"].as_array().unwrap().len(), count);
    Ok(cost(&rig, async || _ = read().await).await)
}

async fn patterns(count: usize) -> Result<f64, String> {
    let (rig, models) = with_models(Setup::new(1), 500).await;
    rig.spread(&models).await;
    let reader = rig.narrowed_reader(count, &models[499].id);
    let paths = ["/v1/grants?user=user0", "/v1/audit?user=user0"];
    for path in paths {
        let items = reader.list(path).await;
        let items = items.map_err(|status| format!("{status} for {path} with {count} patterns"))?;
        assert!(!items.is_empty() && items.iter().all(|item| item["target_id"] == models[499].id));
    }
    let read = async || {
        for path in paths {
            reader.list(path).await.unwrap();
        }
    };
    Ok(cost(&rig, read).await)
}

async fn models(count: usize) -> Result<f64, String> {
    let (rig, models) = with_models(Setup::new(1), count).await;
    let put_and_release = async || {
        rig.spread(&models).await;
        rig.spread(&[]).await;
        assert_eq!(rig.models_where(&models, "user0", None), count);
    };
    Ok(cost(&rig, put_and_release).await)
}

async fn due_work(count: usize) -> Result<f64, String> {
    let (rig, models) = with_models(Setup::new(1), count).await;
    let (mut spent, mut times) = (0.0, 0.0);
    while spent < ENOUGH_CPU_SECONDS {
        about_to_expire(&rig, &models).await;
        let before = rig.cpu_seconds();
        if !rig.is_lowered_within(60, &models).await {
            return Err(format!("{count} claims had NOT ended after a minute"));
        }
        // The last lowerings are still to be read back and committed.
        sleep(Duration::from_millis(500)).await;
        spent += rig.cpu_seconds() - before;
        times += 1.0;
    }
    Ok(spent * 1000.0 / times)
}

async fn compare(what: &str, few: usize, cost: impl AsyncFn(usize) -> Result<f64, String>) {
    let (figures, met) = match (cost(few).await, cost(10 * few).await) {
        (Ok(small), Ok(large)) => (
            format!(
                "{large:.2} ms of CPU against {small:.2} ms, {:.1} times",
                large / small
            ),
            large <= 15.0 * small,
        ),
        (Err(why), _) | (_, Err(why)) => (why, false),
    };
    let what = format!("{what}, {} against {few}", 10 * few);
    report(&what, figures, "at most 15 times", met);
}

pub async fn everything() {
    compare("reading a grant with claims in many sets", 50, sets).await;
    compare("listing with a token of many patterns", 110, patterns).await;
    compare("putting and releasing a user on many models", 500, models).await;
    compare("many claims that expire together", 500, due_work).await;
}
