//! An expiry on a healthy controller goes ahead of whatever is stalled. Nothing here times out, so
//! an expiry that waited would wait for good.

use std::time::Duration;

use futures_util::future::join_all;

use super::*;

const PATIENT: &str = "juju.timeout = '1h'";
const ON_EDGE: &str = "model~edge~alice~api";

async fn with_edge() -> (TestApp, Simulator) {
    let mut app = start_with("3.6.20", PATIENT).await;
    let edge = app.add_edge(Dialect::Juju36).await;
    edge.add_user("carol");
    edge.add_model("alice", "api");
    let warming = app.admin.get(&format!("/v1/targets/{ON_EDGE}")).await;
    warming.ok();
    (app, edge)
}

async fn expire(app: &TestApp) {
    let working = tokio::time::timeout(Duration::from_secs(60), app.after(3601));
    working.await.expect("the expiry waits");
}

/// Names alice/web and a model on edge.
fn write_to_both(app: &TestApp, body: Value, query: &str) -> tokio::task::JoinHandle<Answer> {
    let (client, path) = (app.admin.clone(), format!("/v1/changes{query}"));
    tokio::spawn(async move { client.post(&path, body).await })
}

fn for_carol(access: Option<&str>) -> Value {
    let mut item = json!({"targets": [Target::web().id, ON_EDGE], "users": ["carol"]});
    match access {
        Some(access) => {
            item["access"] = access.into();
            json!({"grant": [item]})
        }
        None => json!({"release": [item]}),
    }
}

fn carols_levels(app: &TestApp, edge: &Simulator) -> String {
    let on_edge = edge.level(&Place::model("alice/api"), "carol");
    format!(
        "{} {}",
        app.level(&web(), "carol"),
        on_edge.as_deref().unwrap_or("-")
    )
}

#[tokio::test]
async fn claims_that_wait_for_another_controller_give_way_and_stay_whole() {
    for (query, stalled_from) in [("", 0), ("", 2), ("?dry_run=true", 0), ("?dry_run=true", 2)] {
        let (app, edge) = with_edge().await;
        lend(&app, &[Target::web()]).await.ok();
        // A read is two calls, and the third is the write or the dry run's look at the user.
        let mut calls = 0..;
        stall(&edge, move |_| calls.next() >= Some(stalled_from));
        let write = |_| write_to_both(&app, for_carol(Some("write")), query);
        let requests = Vec::from_iter((0..4).map(write));
        eventually("edge is stalled", async || edge.held() > 0).await;
        expire(&app).await;
        assert_eq!(app.level(&web(), "bob"), "-");

        edge.clear_hook();
        edge.release_held();
        for answer in join_all(requests).await {
            let answer = answer.unwrap();
            assert!(matches!(answer.status, 200 | 202), "{}", answer.text);
        }
        retries(&app).await;
        let expected = if query.is_empty() {
            "write write"
        } else {
            "- -"
        };
        assert_eq!(carols_levels(&app, &edge), expected);
    }
}

#[tokio::test]
async fn a_release_that_gives_way_is_accepted_and_finished() {
    // Stalled in the read, the write and the read-back.
    for stalled_from in [0, 2, 3] {
        let (app, edge) = with_edge().await;
        lend(&app, &[Target::web()]).await.ok();
        let claiming = write_to_both(&app, for_carol(Some("write")), "");
        claiming.await.unwrap().ok();
        let mut calls = 0..;
        stall(&edge, move |_| calls.next() >= Some(stalled_from));
        let release = write_to_both(&app, for_carol(None), "");
        eventually("edge is stalled", async || edge.held() > 0).await;
        app.clock.advance(Duration::from_secs(3601));
        app.gateway().start_jobs();
        eventually("bob is lowered", async || app.level(&web(), "bob") == "-").await;
        release.await.unwrap().expect(202);

        edge.clear_hook();
        edge.release_held();
        eventually("carol is lowered", async || {
            carols_levels(&app, &edge) == "- -"
        })
        .await;
    }
}

#[tokio::test]
async fn an_offboarding_passes_the_writes_that_wait_for_another_controller() {
    let (app, edge) = with_edge().await;
    lend(&app, &[Target::web(), Target::db()]).await.ok();
    stall(&edge, |_| true);
    let write = |_| write_to_both(&app, for_carol(Some("write")), "");
    let _requests = Vec::from_iter((0..4).map(write));
    eventually("edge is stalled", async || edge.held() > 0).await;
    let client = app.admin.clone();
    let _offboarding = tokio::spawn(async move { client.act("/v1/users/bob/offboard").await });
    eventually("bob is lowered", async || {
        held(&app, &[Target::web(), Target::db()]) == 0
    })
    .await;
}

#[tokio::test]
async fn an_offboarding_waits_for_one_of_the_writes_for_its_user() {
    let (app, edge) = with_edge().await;
    app.admin.get(&Target::web().path("")).await.ok();
    edge.add_user("bob");
    Target::web().set_by_hand(&app, "bob", "admin");
    stall(&edge, |_| true);
    let write = |_| {
        let client = app.portal.clone();
        let body = json!({"bindings": [{"targets": [ON_EDGE], "access": "read"}]});
        tokio::spawn(async move { client.put("/v1/users/bob/grants", body).await })
    };
    let writes = Vec::from_iter((0..4).map(write));
    eventually("edge is stalled", async || edge.held() > 0).await;
    let client = app.admin.clone();
    let offboarding = tokio::spawn(async move { client.act("/v1/users/bob/offboard").await });
    // Nothing shows that it has joined the line, so give it the time of many other requests.
    for _ in 0..50 {
        app.admin.get("/v1/grants").await.ok();
    }
    edge.clear_hook();
    edge.release_held();
    offboarding.await.unwrap().ok();
    let answers = join_all(writes).await.into_iter().map(Result::unwrap);
    let too_late = answers.filter(|one| one.json["warnings"][0]["code"] == "user-blocked");
    assert_eq!(too_late.count(), 3);
    assert_eq!(app.level(&web(), "bob"), "-");
    assert_eq!(edge.level(&Place::model("alice/api"), "bob"), None);
}

#[tokio::test]
async fn a_releases_retry_passes_the_claims_that_wait_for_another_controller() {
    let (app, edge) = with_edge().await;
    let bob = Target::web().grant("bob");
    app.admin.put(&bob, access("read")).await.created();
    app.juju.set_hook(|call| match call.is_write() {
        true => Fault::Fail {
            message: "try again".into(),
            code: "try again".into(),
        },
        false => Fault::None,
    });
    app.admin.delete(&bob).await.expect(202);
    app.juju.clear_hook();
    stall(&edge, |_| true);
    let _request = write_to_both(&app, for_carol(Some("write")), "");
    eventually("edge is stalled", async || edge.held() > 0).await;
    app.clock.advance(Duration::from_secs(31));
    app.gateway().start_jobs();
    eventually("bob is lowered", async || app.level(&web(), "bob") == "-").await;
}

#[tokio::test]
async fn the_search_for_a_missing_model_holds_up_no_other_expiry() {
    let (app, edge) = with_edge().await;
    let models = [Target::web(), Target::db()];
    lend(&app, &models).await.ok();
    app.juju.destroy(&models[1].place);
    stall(&edge, |_| true);
    app.clock.advance(Duration::from_secs(3601));
    app.gateway().start_jobs();
    eventually("bob is lowered", async || app.level(&web(), "bob") == "-").await;
    assert_eq!(models[1].state(&app, "bob").await, "pending");
}

#[tokio::test]
async fn a_model_with_a_silent_cloud_holds_up_no_other_expiry() {
    let app = start_with("3.6.20", PATIENT).await;
    let silent = app.juju.add_model("alice", "silent");
    let models = [Target::web(), Target::db(), Target::model("alice/silent")];
    lend(&app, &models).await.ok();
    stall(&app.juju, move |call| {
        call.method == "ModelInfo" && call.params.to_string().contains(&silent)
    });
    expire(&app).await;
    assert_eq!(held(&app, &models[..2]), 0);

    app.juju.clear_hook();
    retries(&app).await;
    assert_eq!(held(&app, &models), 0);
}

#[tokio::test]
async fn raises_that_hang_hold_up_no_lowering() {
    let app = start_with("3.6.20", PATIENT).await;
    let models = add_models(&app, 250);
    let asked =
        json!({"targets": [Target::web().id], "users": ["carol"], "access": "read", "ttl": "1h"});
    app.admin
        .post("/v1/changes", json!({"grant": [asked]}))
        .await
        .ok();
    // Otherwise the first scan has something to record on alice/web, in a batch with the raises.
    app.scan().await;
    let busy = || Fault::Fail {
        message: "try again".into(),
        code: "try again".into(),
    };
    app.juju
        .set_hook(move |call| if call.is_write() { busy() } else { Fault::None });
    let targets = ids(&Vec::from_iter(&models));
    let grant = json!({"targets": targets, "users": ["bob"], "access": "read"});
    app.admin
        .post("/v1/changes", json!({"grant": [grant]}))
        .await
        .expect(202);

    stall(&app.juju, |call| {
        call.params["changes"][0]["action"] == "grant"
    });
    app.gateway().start_jobs();
    // The drift scan may take up a batch of its own.
    eventually("the raises fill their room", async || app.juju.held() >= 2).await;
    app.clock.advance(Duration::from_secs(3601));
    eventually("carol is lowered", async || {
        app.level(&web(), "carol") == "-"
    })
    .await;
    assert_eq!(held(&app, &models), 0);
    assert!(app.juju.held() <= 3);
}

#[tokio::test]
async fn an_expirys_calls_pass_the_readers_that_wait_for_the_controller() {
    let app = start_with("3.6.20", &format!("{PATIENT}\njuju.calls_in_flight = 1")).await;
    lend(&app, &[Target::web()]).await.ok();
    app.admin.get(&Target::db().path("")).await.ok();
    stall(&app.juju, |_| true);
    let read = |_| {
        let client = app.admin.clone();
        tokio::spawn(async move { client.get(&Target::db().path("")).await })
    };
    let readers = Vec::from_iter((0..200).map(read));
    eventually("the readers wait", async || app.juju.held() == 1).await;
    app.juju
        .set_latency(Duration::from_millis(100), Duration::ZERO);
    app.juju.clear_hook();
    app.juju.release_held();
    eventually("some are served", async || {
        readers.iter().any(|one| one.is_finished())
    })
    .await;
    expire(&app).await;
    assert_eq!(app.level(&web(), "bob"), "-");
    let waiting = readers.iter().filter(|one| !one.is_finished()).count();
    assert!(waiting > 50, "{waiting}");
}

#[tokio::test]
async fn an_expiry_that_cannot_wait_to_hear_of_a_migration_still_follows_it() {
    let (app, edge) = with_edge().await;
    lend(&app, &[Target::web()]).await.ok();
    app.juju.begin_migration("alice/web", &edge);
    stall(&app.juju, |call| call.method == "ModelInfo");
    expire(&app).await;
    assert_eq!(app.level(&web(), "bob"), "-");

    app.juju.clear_hook();
    app.juju.finish_migration("alice/web", &edge);
    retries(&app).await;
    assert_eq!(edge.level(&web(), "bob"), None);
}

#[tokio::test]
async fn an_expiry_shares_no_call_with_a_raise_that_hangs_on_its_target() {
    let app = start_with("3.6.20", PATIENT).await;
    lend(&app, &[Target::web()]).await.ok();
    app.juju.set_hook(|call| match call.is_write() {
        true => Fault::Fail {
            message: "try again".into(),
            code: "try again".into(),
        },
        false => Fault::None,
    });
    let carol = Target::web().grant("carol");
    app.admin.put(&carol, access("read")).await.expect(202);
    stall(&app.juju, |call| {
        call.params.to_string().contains("\"grant\"")
    });
    app.clock.advance(Duration::from_secs(3601));
    app.gateway().start_jobs();
    eventually("bob is lowered", async || app.level(&web(), "bob") == "-").await;
}
