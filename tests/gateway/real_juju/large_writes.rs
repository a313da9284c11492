//! Writes of many items: how they are split, and that slow ones are sent once.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use juju_access_gateway::simulator::Costs;

use super::*;

fn external_users(count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|number| format!("user{number}@external")))
}

fn holders(app: &TestApp, target: &Target) -> usize {
    let users = app.juju.levels(&target.place).into_keys();
    users.filter(|user| user.starts_with("user")).count()
}

#[track_caller]
fn assert_each_was_sent_once(app: &TestApp, items: usize) {
    let sent = changes_sent(app);
    let distinct = HashSet::<_>::from_iter(sent.iter().map(Value::to_string));
    assert_eq!((sent.len(), distinct.len()), (items, items));
}

#[tokio::test]
async fn a_thousand_new_external_users_on_a_model_take_one_read_and_full_chunks() {
    for release in ["3.6.20", "4.0.8"] {
        let app = start(release).await;
        app.portal.get(WEB).await.ok();
        app.juju.clear_calls();
        let body = policy(&[("read", &external_users(1000).join(" "))]);
        app.portal.put(WEB_POLICY, body).await.ok();
        assert_eq!(holders(&app, &Target::web()), 1000);
        assert_each_was_sent_once(&app, 1000);
        let counts = app.juju.counts();
        assert!(
            counts.writes <= 12 && counts.calls <= counts.writes + 2,
            "{counts:?}"
        );
    }
}

/// The most writes that are in flight together while one request grants, and while one releases.
async fn most_writes_at_once(release: &str, targets: &[&Target], level: &str) -> [usize; 2] {
    let app = start_with(release, "juju.items_per_call = 10").await;
    for kind in ["Model", "Offer", "Cloud", "Controller"] {
        let (method, delay) = (format!("Modify{kind}Access"), Duration::from_millis(20));
        app.juju.set_method_latency(&method, delay, Duration::ZERO);
    }
    let [now, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let (begun, peak) = (now.clone(), most.clone());
    app.juju.set_hook(move |call| {
        if call.is_write() {
            peak.fetch_max(begun.fetch_add(1, SeqCst) + 1, SeqCst);
        }
        Fault::None
    });
    app.juju.on_reply(move |call, _| {
        now.fetch_sub(usize::from(call.is_write()), SeqCst);
    });
    let (ids, users) = (ids(targets), external_users(40));
    let grant = json!({"grant": [{"targets": ids, "users": users, "access": level}]});
    let release = json!({"release": [{"targets": ids, "users": users}]});
    let mut peaks = [0; 2];
    for (peak, (body, held)) in peaks.iter_mut().zip([(grant, users.len()), (release, 0)]) {
        app.admin.post("/v1/changes", body).await.ok();
        assert!(targets.iter().all(|target| holders(&app, target) == held));
        *peak = most.swap(0, SeqCst);
    }
    peaks
}

#[tokio::test]
async fn the_writes_of_one_request_reach_juju_4_one_after_another() {
    let [model, offer, cloud, controller] = &Target::of_each_kind();
    for release in JUJU_4 {
        for targets in [&[model][..], &[model, offer, cloud], &[controller]] {
            let peaks = most_writes_at_once(release, targets, targets[0].highest()).await;
            assert_eq!(peaks, [1, 1], "{targets:?}");
        }
    }
}

#[tokio::test]
async fn the_writes_of_one_request_reach_juju_3_together() {
    for release in BEFORE_4 {
        let peaks = most_writes_at_once(release, &[&Target::web()], "write").await;
        assert!(peaks.iter().all(|peak| *peak > 1), "{peaks:?}");
    }
}

/// Puts a policy and deletes it, where one call of all its items would outlast the time-out.
async fn assert_slow_items_are_sent_once(app: &TestApp, target: &Target, count: usize) {
    let (path, users) = (target.path("/policy"), external_users(count).join(" "));
    let body = policy(&[("admin", &users)]).to_string();
    for (method, body, held) in [("PUT", body, count), ("DELETE", String::new(), 0)] {
        app.juju.clear_calls();
        let answer = app.admin.send(method, &path, body).await;
        assert!(matches!(answer.status, 200 | 202), "{}", answer.text);
        eventually("the work is done", async || {
            app.after(0).await;
            let pending = app.admin.get("/v1/grants?state=pending&limit=1").await.ok();
            holders(app, target) == held && pending["items"] == json!([])
        })
        .await;
        assert_each_was_sent_once(app, count);
    }
}

#[tokio::test]
async fn many_users_on_an_offer_of_a_late_model_are_each_sent_once() {
    let app = start_with("3.6.20", "juju.timeout = '1s'").await;
    add_models(&app, 200);
    app.juju.set_costs(Costs::Juju3);
    assert_slow_items_are_sent_once(&app, &Target::postgresql(), 30).await;
}

#[tokio::test]
async fn slow_items_are_each_sent_once_on_other_targets_and_releases() {
    // No offer before 3.6.20: a change that lands between its two queries makes its list look cut.
    let case = async |release, target: Target, method| {
        let app = start_with(release, "juju.timeout = '1s'").await;
        app.juju
            .set_method_latency(method, Duration::ZERO, Duration::from_millis(30));
        assert_slow_items_are_sent_once(&app, &target, 120).await;
    };
    tokio::join!(
        case("2.9.57", Target::web(), "ModifyModelAccess"),
        case("3.6.3", Target::cloud("aws"), "ModifyCloudAccess"),
        case("4.0.8", Target::web(), "ModifyModelAccess"),
    );
}
