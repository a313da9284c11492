//! Trouble that lasts a while: signals, the database's restarts and the controllers' outages.

use std::time::Duration;

use futures_util::future::join_all;
use juju_access_gateway::simulator::{Outage, Simulator};
use sqlx::{Connection, Executor, SqliteConnection};

use crate::estate::CONTROLLERS;
use crate::soak::{Soak, pause};
use crate::support::installation::Engine;
use crate::support::postgres;

/// Longer than a lease, so that the other replica takes over from one that then wakes.
pub const LONGEST_STOP: Duration = Duration::from_secs(4);
const LONGEST_HOLD: Duration = Duration::from_secs(3);

/// Returns once the run is over and everything is healed.
pub async fn disturb(soak: &Soak) {
    let controllers = soak.estate.controllers.iter();
    tokio::join!(
        strike_processes(soak),
        take_controllers_down(soak),
        join_all(controllers.map(|juju| land_late_calls(soak, juju))),
    );
}

async fn during(soak: &Soak, what: &str, trouble: impl Future<Output = ()>) {
    {
        let mut oracle = soak.oracle();
        oracle.count("Disturbances", what);
        oracle.disturbances.note(format!("{what} begins"));
        oracle.disturbed_by += 1;
    }
    trouble.await;
    let mut oracle = soak.oracle();
    oracle.disturbances.note(format!("{what} ends"));
    oracle.disturbed_by -= 1;
}

/// They take turns, so that a short run has them all.
async fn strike_processes(soak: &Soak) {
    let (fleet, victim) = (&soak.fleet, soak.fleet.victim());
    let longest_calm = (soak.duration.as_millis() as u64 / 6).clamp(2000, 10_000);
    for turn in (0..3).cycle() {
        if !soak.goes_on_after(1000..longest_calm).await {
            return;
        }
        match (turn, soak.engine) {
            (0, Engine::Sqlite) if soak.is_steady() => {}
            (0, _) => {
                let crash = async {
                    until_a_write_arrives(soak).await;
                    fleet.kill(victim);
                    pause(0..1500).await;
                    fleet.revive(victim).await;
                };
                during(soak, "SIGKILL", crash).await;
            }
            (1, _) => {
                let stop = async {
                    until_a_write_arrives(soak).await;
                    fleet.signal(victim, "STOP");
                    pause(500..LONGEST_STOP.as_millis() as u64).await;
                    fleet.signal(victim, "CONT");
                    // What it was about to send arrives now.
                    pause(500..600).await;
                };
                during(soak, "SIGSTOP", stop).await;
            }
            (_, Engine::Sqlite) => during(soak, "SQLite locked", lock_sqlite(soak)).await,
            (_, Engine::Postgres) => {
                let mode = fastrand::choice(["fast", "immediate"]).unwrap();
                let restart = async {
                    postgres::control(&format!("--mode {mode} stop")).await;
                    pause(0..1500).await;
                    postgres::control("start").await;
                };
                during(soak, &format!("PostgreSQL restart, {mode}"), restart).await;
            }
        }
    }
}

/// The load is light, so a signal at a random moment would mostly find the gateway idle.
async fn until_a_write_arrives(soak: &Soak) {
    let controllers = || soak.estate.controllers.iter();
    let writes = || {
        controllers()
            .map(|juju| juju.counts().writes)
            .sum::<usize>()
    };
    let before = writes();
    while writes() == before && !soak.is_over() {
        pause(1..20).await;
    }
}

async fn lock_sqlite(soak: &Soak) {
    let url = &soak.fleet.installation.database;
    let mut connection = SqliteConnection::connect(url).await.unwrap();
    connection.execute("BEGIN IMMEDIATE").await.unwrap();
    pause(500..3000).await;
    connection.close().await.unwrap();
}

async fn take_controllers_down(soak: &Soak) {
    while soak.goes_on_after(5000..30_000).await {
        let controller = fastrand::usize(..CONTROLLERS.len());
        let (juju, (name, _)) = (
            &soak.estate.controllers[controller],
            CONTROLLERS[controller],
        );
        let parts = [None, Some(Outage::OpenFga), Some(Outage::Database)];
        let part = fastrand::choice(parts).flatten().filter(|_| juju.is_jaas());
        let set_down = |is_down| match part {
            Some(part) => juju.set_outage(part, is_down),
            None => juju.set_down(is_down),
        };
        let outage = async {
            set_down(true);
            pause(500..4000).await;
            set_down(false);
        };
        let what = part.map_or("controller".into(), |part| format!("{part:?} on"));
        during(soak, &format!("outage of {what} {name}"), outage).await;
    }
}

async fn land_late_calls(soak: &Soak, juju: &Simulator) {
    while soak
        .goes_on_after(200..LONGEST_HOLD.as_millis() as u64)
        .await
    {
        juju.release_held();
    }
    juju.clear_hook();
    juju.release_held();
}
