//! The rows about declared sets and groups.

use reqwest::Method;
use serde_json::{Value, json};

use crate::background::with_models;
use crate::expiry::{lateness, seconds};
use crate::rig::{Model, Rig, Setup, comes_true, median, milliseconds, names, report};

const SET: &str = "/v1/sets/team";
const GROUP: &str = "/v1/groups/team";

/// With the group of the first `members` users, and the models m0, m1 and so on.
async fn with_group(members: usize, models: usize) -> (Rig, Vec<Model>) {
    let mut setup = Setup::new(1500).juju_timeout(60);
    setup.settings += "\nlimits.grants_per_request = 20000";
    let (rig, models) = with_models(setup, models).await;
    rig.call(
        Method::PUT,
        GROUP,
        &json!({"members": names("user", members)}),
    )
    .await;
    (rig, models)
}

/// Until the set is in sync.
async fn declare(rig: &Rig) {
    let binding = json!({"targets": ["model~prod~admin~m*"], "groups": ["team"], "access": "read"});
    let (status, text) = rig
        .attempt(Method::PUT, SET, &json!({"bindings": [binding]}))
        .await;
    assert!(status <= 202, "{text:.300}");
    let is_in_sync = async || {
        rig.call(Method::GET, SET, &Value::Null)
            .await
            .contains(r#""state":"in_sync""#)
    };
    assert!(status == 200 || comes_true(300, is_in_sync).await);
}

fn require_readers(rig: &Rig, models: &[Model], members: usize) {
    let users = names("user", members);
    models
        .iter()
        .for_each(|model| rig.require_readers(model, &users));
}

/// How many writes Juju gets, and the audit records about grants.
async fn effects(rig: &Rig, work: impl Future) -> (usize, Vec<Value>) {
    let (since, writes) = (chrono::Utc::now(), rig.juju.counts().writes);
    work.await;
    let path = format!("/v1/audit?limit=1000&since={}", since.format("%FT%T%.3fZ"));
    let mut records = rig.client.list(&path).await.unwrap();
    records.retain(|record| !record["grant_id"].is_null());
    (rig.juju.counts().writes - writes, records)
}

async fn first_apply(has_costs: bool) {
    let (mut as_set, mut as_changes) = (Vec::new(), Vec::new());
    for is_set in [true, false].repeat(3) {
        let (rig, models) = with_group(200, 100).await;
        if has_costs {
            rig.charge();
        }
        let targets = Vec::from_iter(models.iter().map(|model| &model.id));
        let body =
            json!({"grant": [{"targets": targets, "users": names("user", 200), "access": "read"}]});
        match is_set {
            true => as_set.push(milliseconds(declare(&rig)).await),
            false => {
                as_changes.push(milliseconds(rig.call(Method::POST, "/v1/changes", &body)).await)
            }
        }
        require_readers(&rig, &models, 200);
    }
    let (as_set, as_changes) = (median(as_set), median(as_changes));
    report(
        &format!(
            "a group of 200 on 100 models, with {}",
            if has_costs {
                "the invented costs"
            } else {
                "no delay"
            }
        ),
        format!(
            "{as_set:.0} ms against {as_changes:.0} ms through /v1/changes, {:.2} times",
            as_set / as_changes
        ),
        "at most 1.25 times",
        as_set <= 1.25 * as_changes,
    );
}

pub async fn one_group() {
    first_apply(true).await;
    first_apply(false).await;
    let (rig, models) = with_group(200, 100).await;
    declare(&rig).await;
    let member = format!("{GROUP}/members/user200");
    for (what, method, level) in [
        ("joiner", Method::PUT, Some("read")),
        ("leaver", Method::DELETE, None),
    ] {
        let (writes, records) = effects(&rig, rig.call(method, &member, &Value::Null)).await;
        assert_eq!(rig.models_where(&models, "user200", level), models.len());
        let others = records
            .iter()
            .filter(|one| one["user"] != "user200")
            .count();
        report(
            &format!("one {what} of that group"),
            format!(
                "{writes} writes, and {} audit records, of which {others} are of other users",
                records.len()
            ),
            "at most 4 writes, and only that user's grants",
            writes <= 4 && others == 0,
        );
    }
    let (writes, records) = effects(&rig, declare(&rig)).await;
    require_readers(&rig, &models, 200);
    report(
        "applying it again, unchanged",
        format!(
            "{writes} writes, and {} audit records of grants",
            records.len()
        ),
        "none of either",
        writes == 0 && records.is_empty(),
    );
}

pub async fn large_set() {
    let (rig, models) = with_group(100, 100).await;
    let small = milliseconds(declare(&rig)).await;
    require_readers(&rig, &models, 100);
    drop(rig);

    let (rig, models) = with_group(1000, 100).await;
    let elsewhere = rig.models("other", 20);
    // They end throughout the time that the set may take.
    let ends = (0..100).map(|number| 1000 + (small * 0.15) as i64 * number);
    let claims = Vec::from_iter(elsewhere.iter().cycle().zip(ends));
    let (done, large) = tokio::sync::oneshot::channel();
    let declaring = async {
        _ = done.send(milliseconds(declare(&rig)).await);
        std::future::pending::<()>().await;
    };
    let worst = lateness(&rig, &claims, declaring).await[claims.len() - 1];
    let large = large.await.unwrap_or(f64::INFINITY);
    let is_given = async || {
        models
            .iter()
            .all(|model| rig.juju.levels(&model.place).len() > 1000)
    };
    assert!(comes_true(300, is_given).await);
    require_readers(&rig, &models, 1000);
    let peak = rig.memory("VmHWM");
    report(
        "a set of 100,000 grants",
        format!(
            "{peak:.0} MiB at its peak; {large:.0} ms against {small:.0} ms for 10,000, {:.1} times; expiries elsewhere {} late at worst",
            large / small,
            seconds(worst)
        ),
        "under 250 MiB, at most 15 times, and under 1 s late",
        peak < 250.0 && large <= 15.0 * small && worst < 1.0,
    );
}
