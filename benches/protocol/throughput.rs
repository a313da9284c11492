//! The rows in which 64 clients put and delete grants on 64 models, with no delay in the simulator.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::rig::{Model, Rig, Setup, median, report};
use crate::support::installation::Engine;
use crate::support::postgres;

const CLIENTS: usize = 64;
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(2);

struct Contender {
    rig: Rig,
    models: Vec<Model>,
    engine: Engine,
}

#[derive(Clone, Copy)]
struct Figures {
    changes_a_second: f64,
    /// In milliseconds, with the database's.
    cpu_a_change: f64,
}

impl Contender {
    async fn start(setup: Setup<'_>) -> Self {
        let engine = setup.engine;
        let mut rig = setup.build().await;
        let models = rig.models("m", CLIENTS);
        rig.start().await;
        Self {
            rig,
            models,
            engine,
        }
    }

    fn cpu_seconds(&self) -> f64 {
        match self.engine {
            Engine::Sqlite => self.rig.cpu_seconds(),
            Engine::Postgres => self.rig.cpu_seconds() + postgres::cpu_seconds(),
        }
    }

    async fn round(&self, length: Duration) -> Figures {
        let (rig, body) = (&self.rig, json!({"access": "read"}));
        let (cpu, began) = (self.cpu_seconds(), Instant::now());
        let client = async |(number, model): (usize, &Model)| {
            let (user, mut changes) = (format!("user{number}"), 0.0);
            let path = format!("/v1/grants/{}~{user}", model.id);
            while began.elapsed() < length {
                for (method, level) in [(Method::PUT, Some("read")), (Method::DELETE, None)] {
                    rig.call(method, &path, &body).await;
                    assert_eq!(rig.juju.level(&model.place, &user).as_deref(), level);
                    changes += 1.0;
                }
            }
            changes
        };
        let changes = join_all(self.models.iter().enumerate().map(client)).await;
        let changes: f64 = changes.into_iter().sum();
        Figures {
            changes_a_second: changes / began.elapsed().as_secs_f64(),
            cpu_a_change: (self.cpu_seconds() - cpu) * 1000.0 / changes,
        }
    }
}

/// The medians of each. They take turns, so that a machine that slows down slows both.
async fn race([one, other]: [Setup<'_>; 2]) -> [Figures; 2] {
    let contenders = [Contender::start(one).await, Contender::start(other).await];
    for contender in &contenders {
        contender.round(ROUND / 4).await;
    }
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (contender, rounds) in contenders.iter().zip(&mut rounds) {
            rounds.push(contender.round(ROUND).await);
        }
    }
    rounds.map(|rounds| Figures {
        changes_a_second: median(rounds.iter().map(|one| one.changes_a_second).collect()),
        cpu_a_change: median(rounds.iter().map(|one| one.cpu_a_change).collect()),
    })
}

fn on(engine: Engine) -> Setup<'static> {
    Setup {
        engine,
        ..Setup::new(CLIENTS)
    }
}

pub async fn against_the_release() {
    let what = "64 clients on 64 models, no delay, SQLite";
    let Some(program) = std::env::var_os("RELEASE_PROGRAM") else {
        return println!(
            "{what}: NOT MEASURED, since RELEASE_PROGRAM names no build of the release"
        );
    };
    let release = Setup {
        program: program.into(),
        ..on(Engine::Sqlite)
    };
    let figures = race([on(Engine::Sqlite), release]).await;
    let [this, release] = figures.map(|one| one.changes_a_second);
    report(
        what,
        format!(
            "{this:.0} changes a second against the release's {release:.0}, {:.2} times",
            this / release
        ),
        "twice the release's",
        this >= 2.0 * release,
    );
}

pub async fn cpu_on_each_engine() {
    let figures = race([on(Engine::Postgres), on(Engine::Sqlite)]).await;
    let [postgres, sqlite] = figures.map(|one| one.cpu_a_change);
    let [postgres_rate, sqlite_rate] = figures.map(|one| one.changes_a_second);
    report(
        "64 clients on 64 models, no delay, PostgreSQL",
        format!(
            "{postgres:.2} ms of CPU a change against SQLite's {sqlite:.2}, {:.2} times; {postgres_rate:.0} changes a second against {sqlite_rate:.0}",
            postgres / sqlite
        ),
        "at most twice SQLite's CPU, the database's included",
        postgres <= 2.0 * sqlite,
    );
}
