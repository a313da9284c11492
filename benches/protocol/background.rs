//! The rows about the calls and the time that background work takes on many targets.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use chrono::{DateTime, SubsecRound, Utc};
use juju_access_gateway::simulator::Fault;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::rig::{Model, Rig, SPREAD, Setup, comes_true, report, spread_over};

/// A running gateway, and models that its scan has not seen.
pub async fn with_models(setup: Setup<'_>, count: usize) -> (Rig, Vec<Model>) {
    let mut rig = setup.build().await;
    rig.start().await;
    let models = rig.models("m", count);
    (rig, models)
}

/// Gives user0 claims on these models that all end at one time, and returns just before that time,
/// with it and with how long the request that raised them took.
pub async fn about_to_expire(rig: &Rig, models: &[Model]) -> (DateTime<Utc>, Duration) {
    let began = Instant::now();
    rig.spread(models).await;
    // The expiry comes in a second request, once it is known how long this machine needs for one.
    let took = began.elapsed();
    let end = (Utc::now() + took * 2 + Duration::from_millis(700)).trunc_subsecs(3);
    let mut body = spread_over(models);
    body["bindings"][0]["expires_at"] = json!(end);
    rig.call(Method::PUT, SPREAD, &body).await;
    let left = (end - Duration::from_millis(200) - Utc::now()).to_std();
    sleep(left.expect("the claims were made before their end")).await;
    (end, took)
}

fn outcome(is_done: bool) -> &'static str {
    if is_done {
        "all lowered"
    } else {
        "NOT all lowered"
    }
}

pub async fn mass_expiry() {
    let (rig, models) = with_models(Setup::new(1), 3000).await;
    rig.juju
        .set_latency(Duration::from_millis(20), Duration::ZERO);
    let (end, request) = about_to_expire(&rig, &models).await;
    rig.juju.clear_calls();
    let is_done = rig.is_lowered_within(40, &models).await;
    let (late, request) = ((Utc::now() - end).as_seconds_f64(), request.as_secs_f64());
    // The last lowerings are still to be read back.
    sleep(Duration::from_secs(1)).await;
    let calls = rig.juju.counts().calls;
    report(
        "3,000 claims that expire together",
        format!(
            "{calls} calls, {} after {late:.1} s; their request took {request:.1} s",
            outcome(is_done)
        ),
        "at most 300 calls, within 3 s plus twice the request's time",
        is_done && calls <= 300 && late <= 3.0 + 2.0 * request,
    );
}

pub async fn destroyed_models() {
    let (rig, models) = with_models(Setup::new(1), 600).await;
    let listings = Arc::new(AtomicUsize::new(0));
    let counted = listings.clone();
    rig.juju.set_hook(move |call| {
        counted.fetch_add((call.method == "ListModels").into(), Ordering::Relaxed);
        Fault::None
    });
    about_to_expire(&rig, &models[..300]).await;
    listings.store(0, Ordering::Relaxed);
    models[..300]
        .iter()
        .for_each(|model| rig.juju.destroy(&model.place));
    let have_ended = comes_true(30, async || {
        let grants = rig
            .client
            .list("/v1/grants?manager=local:bench&limit=1000")
            .await;
        grants.is_ok_and(|grants| grants.is_empty())
    });
    let (have_ended, listings) = (have_ended.await, listings.load(Ordering::Relaxed));
    report(
        "claims that expire together on 300 destroyed models",
        format!(
            "{listings} listings of all models, {}",
            if have_ended {
                "all ended"
            } else {
                "NOT all ended"
            }
        ),
        "at most 15 listings",
        have_ended && listings <= 15,
    );
}

pub async fn watch_after_a_crash() {
    let (mut rig, models) = with_models(Setup::new(1), 500).await;
    rig.juju.set_hook(|call| {
        if call.is_write() {
            Fault::Hold
        } else {
            Fault::None
        }
    });
    let body = spread_over(&models);
    tokio::select! {
        answer = rig.attempt(Method::PUT, SPREAD, &body) => panic!("answered unsent: {answer:?}"),
        has_arrived = comes_true(20, async || rig.juju.held() > 0) => assert!(has_arrived),
    }
    rig.kill();
    sleep(Duration::from_millis(100)).await;
    rig.juju.clear_hook();
    rig.start().await;
    let readers = || rig.models_where(&models, "user0", Some("read"));
    assert!(comes_true(60, async || readers() == models.len()).await);
    sleep(Duration::from_secs(1)).await;
    rig.juju.clear_calls();
    sleep(Duration::from_secs(4)).await;
    let rate = rig.juju.counts().calls as f64 / 4.0;

    rig.spread(&[]).await;
    rig.juju.release_held();
    let (landed, began) = (readers(), Instant::now());
    let is_done = rig.is_lowered_within(15, &models).await;
    let took = began.elapsed().as_secs_f64();
    report(
        "the watch on 500 models after a crash",
        format!(
            "{rate:.1} calls a second; {landed} late raises, {} after {took:.1} s",
            outcome(is_done)
        ),
        "at most 20 calls a second, and a late change lowered in under 10 s",
        rate <= 20.0 && landed > 0 && is_done && took < 10.0,
    );
}

pub async fn offboarding_in_a_stall() {
    let (rig, models) = with_models(Setup::new(1).juju_timeout(2), 1000).await;
    rig.spread(&models).await;
    rig.juju.set_hook(|_| Fault::Hold);
    let (began, path) = (Instant::now(), "/v1/users/user0/offboard");
    let (status, _) = rig.attempt(Method::POST, path, &Value::Null).await;
    let took = began.elapsed().as_secs_f64();
    rig.juju.clear_hook();
    rig.juju.discard_held();
    rig.juju.drop_connections();
    let is_done = rig.is_lowered_within(45, &models).await;
    report(
        "offboarding from 1,000 models of a stalled controller",
        format!(
            "{status} after {took:.1} s, which is {:.1} time-outs; {} once it recovered",
            took / 2.0,
            outcome(is_done)
        ),
        "202 in under five time-outs, and the access ends",
        status == 202 && took < 10.0 && is_done,
    );
}
