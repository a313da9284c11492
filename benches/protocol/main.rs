//! The release build beside its peers, against the simulator. `benches/run` runs it.
//!
//! Arguments pick from [`ROWS`] by name. Those that start with `juju-` run on the costs measured on
//! Juju 3 and on Juju 4, and the others on invented costs or none. `LEDGER=postgres` moves the
//! rows that name no engine from SQLite to PostgreSQL.

mod access;
mod background;
#[path = "../../tests/gateway/real_controller/bare.rs"]
mod bare;
mod bulk;
mod calls;
mod client;
mod expiry;
mod floor;
mod jaas;
mod ledger;
mod libjuju;
mod load;
mod memory;
mod offer;
mod profile;
mod replicas;
mod requests;
mod rig;
mod single;
#[path = "../support/mod.rs"]
mod support;
mod teams;
mod tenfold;
mod throughput;

use std::process::ExitCode;

use futures_util::future::LocalBoxFuture;

use profile::Profile;

type Row = fn() -> LocalBoxFuture<'static, ()>;

const ROWS: [(&str, Row); 32] = [
    ("single", || {
        Box::pin(single::one_grant(Profile::Invented, 1.2))
    }),
    ("bulk", || Box::pin(bulk::local_users())),
    ("spread", || Box::pin(calls::many_models(Profile::Invented))),
    ("crowd", || Box::pin(load::many_clients())),
    ("scale", || Box::pin(load::larger_requests())),
    ("ledger", || Box::pin(ledger::large_ledger())),
    ("access", || Box::pin(access::long_past())),
    ("juju-single", || {
        Box::pin(on_both(|profile| single::one_grant(profile, 1.25)))
    }),
    ("juju-bulk", || Box::pin(on_both(bulk::new_external_users))),
    ("juju-spread", || Box::pin(on_both(calls::many_models))),
    ("juju-lookup", || Box::pin(on_both(calls::among_many_users))),
    ("juju-offer", || Box::pin(on_both(offer::far_offer))),
    ("jaas", || Box::pin(jaas::costs())),
    ("throughput", || Box::pin(throughput::against_the_release())),
    (
        "postgres-cpu",
        || Box::pin(throughput::cpu_on_each_engine()),
    ),
    ("postgres-fair", || Box::pin(replicas::fairness())),
    ("expiry", || Box::pin(expiry::under_everything())),
    ("expiry-stall", || {
        Box::pin(expiry::beside_a_stalled_controller())
    }),
    ("expiry-readers", || Box::pin(expiry::beside_readers())),
    ("expiry-mass", || Box::pin(background::mass_expiry())),
    ("destroyed", || Box::pin(background::destroyed_models())),
    ("watch", || Box::pin(background::watch_after_a_crash())),
    (
        "offboard",
        || Box::pin(background::offboarding_in_a_stall()),
    ),
    ("memory-backlog", || Box::pin(memory::backlog())),
    ("memory-request", || Box::pin(memory::wide_request())),
    ("memory-body", || Box::pin(memory::bodies())),
    ("memory-idle", || Box::pin(memory::idle())),
    ("teams", || Box::pin(teams::one_group())),
    ("teams-large", || Box::pin(teams::large_set())),
    ("approval", || Box::pin(requests::approval())),
    ("dead-receiver", || Box::pin(requests::dead_receiver())),
    ("tenfold", || Box::pin(tenfold::everything())),
];

async fn on_both(row: impl AsyncFn(Profile)) {
    for profile in Profile::MEASURED {
        row(profile).await;
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let wanted = Vec::from_iter(
        arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-')),
    );
    let names = ROWS.map(|(name, _)| name);
    if let Some(word) = wanted.iter().find(|word| !names.contains(word)) {
        eprintln!("There is no row {word}, only: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    for (name, row) in ROWS {
        if wanted.is_empty() || wanted.contains(&name) {
            row().await;
        }
    }
    ExitCode::SUCCESS
}
