//! Runs the simulated Juju controller on its own, for outside checks and benchmarks.
//!
//! It prints one line of JSON that says how to connect, and runs until its input closes or it is
//! signalled.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use juju_access_gateway::simulator::{Dialect, Simulator, USERNAME};
use serde_json::json;

#[derive(Clone, Copy, ValueEnum)]
enum Series {
    #[value(name = "2.9")]
    Juju29,
    #[value(name = "3.6")]
    Juju36,
    #[value(name = "4")]
    Juju4,
}

/// A simulated Juju controller on loopback.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "3.6")]
    dialect: Series,
    /// A release of that dialect, such as 3.6.20.
    #[arg(long)]
    version: Option<String>,
    /// Delay of each call, such as 20ms.
    #[arg(long, default_value = "0s", value_parser = humantime::parse_duration)]
    call_latency: Duration,
    /// Further delay for each item of a bulk call.
    #[arg(long, default_value = "0s", value_parser = humantime::parse_duration)]
    item_latency: Duration,
    /// Pay the delay for items under one controller-wide lock.
    #[arg(long)]
    serialise_items: bool,
    /// Add the users user0, user1 and so on.
    #[arg(long, default_value_t = 0)]
    users: usize,
    /// Add the models admin/model0, admin/model1 and so on.
    #[arg(long, default_value_t = 0)]
    models: usize,
    /// Add the offers offer0, offer1 and so on to each of those models.
    #[arg(long, default_value_t = 0)]
    offers: usize,
    /// Write each request and its reply to this file, as one line of JSON.
    #[arg(long)]
    log: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let simulator = Simulator::start(match options.dialect {
        Series::Juju29 => Dialect::Juju29,
        Series::Juju36 => Dialect::Juju36,
        Series::Juju4 => Dialect::Juju4,
    })
    .await?;
    if let Some(version) = &options.version {
        simulator.set_version(version);
    }
    simulator.record_calls(false);
    simulator.set_latency(options.call_latency, options.item_latency);
    simulator.serialise_items(options.serialise_items);
    for user in 0..options.users {
        simulator.add_user(&format!("user{user}"));
    }
    for model in 0..options.models {
        simulator.add_model("admin", &format!("model{model}"));
        for offer in 0..options.offers {
            simulator.add_offer(&format!("admin/model{model}.offer{offer}"));
        }
    }
    if let Some(path) = &options.log {
        let mut log = File::create(path).with_context(|| format!("creating {}", path.display()))?;
        simulator.on_reply(move |call, reply| {
            let line = json!({
                "facade": call.facade,
                "version": call.version,
                "method": call.method,
                "params": call.params,
                "reply": reply,
            });
            if let Err(error) = log.write_all(format!("{line}\n").as_bytes()) {
                eprintln!("cannot write the log: {error}");
                std::process::exit(1);
            }
        });
    }

    let details = json!({
        "address": simulator.address().to_string(),
        "ca_cert": simulator.ca_cert(),
        "username": USERNAME,
        "password": simulator.password(),
        "uuid": simulator.uuid(),
    });
    println!("{details}");
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    Ok(())
}
