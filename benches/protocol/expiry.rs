//! The rows about how late an expiry is on a healthy controller, whatever else goes on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::{SubsecRound, TimeDelta, Utc};
use futures_util::future::join_all;
use juju_access_gateway::simulator::{Fault, Simulator};
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use crate::client::Client;
use crate::profile::Profile;
use crate::rig::{Model, Rig, Setup, comes_true, names, report};

const USERS: usize = 10_000;
const FAR_OFFER: &str = "offer~far~admin~db~pg";
/// A lowering that has not come so many seconds after the last expiry counts as infinitely late.
const PATIENCE: u64 = 6;
/// What a caller waits after a refusal, so that quick refusals do not make it a test of the CPU.
const PAUSE: Duration = Duration::from_millis(100);

struct Scene {
    rig: Rig,
    far: Simulator,
    web: Model,
    others: Vec<Model>,
}

pub fn seconds(late: f64) -> String {
    match late.is_finite() {
        true => format!("{late:.2} s"),
        false => format!("over {PATIENCE} s"),
    }
}

impl Scene {
    async fn new() -> Self {
        let far = Simulator::start_release(Profile::Invented.release())
            .await
            .unwrap();
        far.record_calls(false);
        far.add_model("admin", "db");
        far.add_offer("admin/db.pg");
        names("user", 100)
            .iter()
            .for_each(|user| far.add_user(user));
        let setup = Setup {
            far: Some(&far),
            ..Setup::new(USERS).juju_timeout(5)
        };
        let mut rig = setup.build().await;
        let (web, others) = (rig.models("web", 1).remove(0), rig.models("m", 50));
        rig.start().await;
        // A name that is not known yet would stall its request before any lock is taken.
        rig.grant(FAR_OFFER, "user0").await;
        Self {
            rig,
            far,
            web,
            others,
        }
    }

    /// A long audit trail, and a reader who may see only the records about `web`, at its end.
    async fn reader_of_a_long_trail(&self) -> Client {
        for model in self.rig.models("large", 3) {
            // In parts, so that a slow machine does not run into the short time-out.
            for users in names("user", USERS).chunks(2000) {
                let grant = json!({"targets": [model.id], "users": users, "access": "read"});
                let body = json!({"grant": [grant]});
                self.rig.call(Method::POST, "/v1/changes", &body).await;
            }
        }
        self.rig.narrowed_reader(201, &self.web.id)
    }

    /// `far` stops answering, and the writers keep naming it, each with one of these models.
    async fn stall(&self, writers: usize, models: &[Model]) {
        self.far.set_hook(|_| Fault::Hold);
        let writer = async |(number, model): (usize, &Model)| {
            let path = format!("/v1/users/user{number}/grants");
            let body = json!({"bindings": [{"targets": [model.id, FAR_OFFER], "access": "read"}]});
            loop {
                self.rig.attempt(Method::PUT, &path, &body).await;
                sleep(PAUSE).await;
            }
        };
        join_all((0..writers).zip(models.iter().cycle()).map(writer)).await;
    }
}

/// Makes claims that last so many milliseconds, each for a user of its own, and then keeps up
/// the trouble. Returns how many seconds late each was lowered, least first.
pub async fn lateness(rig: &Rig, claims: &[(&Model, i64)], trouble: impl Future) -> Vec<f64> {
    let now = Utc::now().trunc_subsecs(3);
    let lowered = Arc::new(Mutex::new(HashMap::new()));
    let observed = lowered.clone();
    rig.juju.on_change(move |_, user, _, after| {
        if after.is_none() {
            observed.lock().unwrap().insert(user.to_owned(), Utc::now());
        }
    });
    let claims = Vec::from_iter((1000..).zip(claims).map(|(number, (model, lasts))| {
        (
            model,
            format!("user{number}"),
            now + TimeDelta::milliseconds(*lasts),
        )
    }));
    let grant = Vec::from_iter(claims.iter().map(|(model, user, end)| {
        json!({"targets": [model.id], "users": [user], "access": "read", "expires_at": end})
    }));
    rig.call(Method::POST, "/v1/changes", &json!({"grant": grant}))
        .await;
    for (model, user, _) in &claims {
        rig.require_readers(model, std::slice::from_ref(user));
    }
    let last = claims.iter().map(|(_, _, end)| *end).max().unwrap();
    let all_lowered = async {
        sleep((last - Utc::now()).to_std().unwrap()).await;
        let is_lowered = |user: &String| lowered.lock().unwrap().contains_key(user);
        comes_true(PATIENCE, async || {
            claims.iter().all(|(_, user, _)| is_lowered(user))
        })
        .await
    };
    tokio::select! {
        _ = all_lowered => {}
        _ = trouble => unreachable!("it never stops"),
    }
    let lowered = lowered.lock().unwrap();
    let mut lateness = Vec::from_iter(claims.iter().map(|(_, user, end)| {
        lowered
            .get(user)
            .map_or(f64::INFINITY, |at| (*at - *end).as_seconds_f64())
    }));
    lateness.sort_by(f64::total_cmp);
    assert!(lateness[0] >= 0.0, "a claim ended early");
    lateness
}

async fn six_readers(reader: &Client) {
    let read = async |_| {
        loop {
            if reader.list("/v1/audit").await.is_err() {
                sleep(PAUSE).await;
            }
        }
    };
    join_all((0..6).map(read)).await;
}

pub async fn under_everything() {
    let scene = Scene::new().await;
    let reader = scene.reader_of_a_long_trail().await;
    // They span more than a time-out, so that they meet the writers at every point of their wait.
    let ends = (0..300).map(|n| 3000 + 25 * n);
    let claims = Vec::from_iter(scene.others.iter().cycle().zip(ends));
    let trouble = async { tokio::join!(scene.stall(100, &scene.others), six_readers(&reader)) };
    let lateness = lateness(&scene.rig, &claims, trouble).await;
    let [median, p99, worst] =
        [50, 99, 100].map(|percent| lateness[claims.len() * percent / 100 - 1]);
    report(
        "300 expiries, while another controller stalls, 100 writers wait and six readers page",
        format!(
            "{} late at the median, {} at the 99th percentile, {} at worst",
            seconds(median),
            seconds(p99),
            seconds(worst)
        ),
        "under 1 s at the 99th percentile, and never 3 s",
        p99 < 1.0 && worst < 3.0,
    );
}

pub async fn beside_a_stalled_controller() {
    for (writers, share_the_model) in [(8, true), (100, false)] {
        let scene = Scene::new().await;
        let mut claims = vec![(&scene.web, 9000)];
        let (models, named) = match share_the_model {
            true => (std::slice::from_ref(&scene.web), "its model"),
            false => {
                claims.extend(scene.others.iter().map(|model| (model, 8000)));
                (&scene.others[..], "50 other models with expiries")
            }
        };
        let lateness = lateness(&scene.rig, &claims, scene.stall(writers, models)).await;
        let worst = lateness[claims.len() - 1];
        report(
            &format!("an expiry, while {writers} writers name a stalled controller and {named}"),
            format!("{} late at worst", seconds(worst)),
            "under 3 s",
            worst < 3.0,
        );
    }
}

pub async fn beside_readers() {
    let scene = Scene::new().await;
    let (rig, reader) = (&scene.rig, scene.reader_of_a_long_trail().await);
    let (users, body) = (names("user", 10), json!({"access": "read"}));
    let write = async |(turn, user): (u32, &String)| {
        sleep(Duration::from_millis(300) * turn).await;
        let (began, path) = (
            Instant::now(),
            format!("/v1/grants/{}~{user}", scene.others[0].id),
        );
        let (status, _) = rig.attempt(Method::PUT, &path, &body).await;
        (status, began.elapsed())
    };
    let claims = [(&scene.web, 4000)];
    let (lateness, answers) = tokio::join!(
        lateness(&scene.rig, &claims, six_readers(&reader)),
        join_all((3..).zip(&users).map(write))
    );
    let succeeded = answers.iter().filter(|(status, _)| *status == 201).count();
    let slowest = answers.iter().map(|(_, took)| *took).max().unwrap();
    let granted = rig.holding(&scene.others[0].place, &users, Some("read"));
    let has_expiry =
        |records: Vec<serde_json::Value>| records.iter().any(|one| one["action"] == "expired");
    let can_page = comes_true(20, async || {
        reader.list("/v1/audit").await.is_ok_and(has_expiry)
    })
    .await;
    report(
        "an expiry and ten writes, while six readers with 201 patterns page a long audit trail",
        format!(
            "{} late; {succeeded} writes succeeded and {granted} are granted, the slowest in {slowest:.2?}; a reader {} its records",
            seconds(lateness[0]),
            if can_page { "reached" } else { "did NOT reach" }
        ),
        "under 3 s late, each write in under 2 s, and readers can still page",
        lateness[0] < 3.0
            && succeeded.min(granted) == users.len()
            && slowest < Duration::from_secs(2)
            && can_page,
    );
}
