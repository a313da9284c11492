//! The soak: real gateway processes against the simulator, through faults and crashes, judged by an
//! oracle that never reads their ledger. `benches/soak` runs it.

mod caller;
mod chaos;
mod errands;
mod estate;
mod fleet;
mod footprint;
mod hand;
mod oracle;
mod request;
mod soak;
#[path = "../support/mod.rs"]
mod support;
mod verdict;
mod wire;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use futures_util::future::join_all;

use caller::Caller;
use estate::CALLERS;
use soak::Soak;
use support::installation::Engine;
use support::usage::Usage;
use verdict::Failure;

#[derive(Parser)]
struct Arguments {
    /// One gateway on SQLite, or two replicas on PostgreSQL
    #[arg(default_value = "sqlite")]
    engine: Engine,
    /// How long the faults last, such as 20m
    #[arg(default_value = "30s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

async fn play(soak: &Soak) -> Result<(), Failure> {
    let callers = Vec::from_iter((0..CALLERS).map(|number| Caller::new(soak, number)));
    let (samples, ..) = tokio::join!(
        footprint::sample(soak),
        join_all(callers.iter().map(Caller::work)),
        hand::meddle(soak),
        chaos::disturb(soak),
    );
    verdict::compare(soak, "With the claims standing").await?;
    join_all(callers.iter().map(Caller::release_everything)).await;
    verdict::compare(soak, "With every claim released").await?;
    verdict::require_no_panic(soak)?;
    footprint::judge(&samples)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (arguments, began) = (Arguments::parse(), Instant::now());
    let mut soak = Soak::new(arguments.engine, arguments.duration).await;
    wire::connect(&soak);
    let outcome = tokio::select! {
        outcome = play(&soak) => outcome,
        failure = verdict::keep_watch(&soak) => Err(failure),
    };
    soak.oracle().print_counts();
    let cpu = Usage(std::process::id()).family_cpu_seconds();
    let share = cpu / began.elapsed().as_secs_f64();
    println!("The soak and its gateways used {share:.2} of a core.");
    let Err(failure) = outcome else {
        println!("Passed: no grant was wrong.");
        return ExitCode::SUCCESS;
    };
    verdict::explain(&soak, &failure).await;
    let folder = &mut soak.fleet.installation.folder;
    folder.disable_cleanup(true);
    println!("The gateways' logs are in {}.", folder.path().display());
    ExitCode::FAILURE
}
