//! Runs the simulated Juju controller on its own, for outside checks and benchmarks.
//!
//! It prints one line of JSON that says how to connect, and runs until its input closes or it is
//! signalled. Each line of input is a [`Command`], answered with `ok` once it is done.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use juju_access_gateway::simulator::{Costs, Dialect, Place, Simulator, USERNAME};
use serde::Deserialize;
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

#[derive(Clone, Copy, ValueEnum)]
enum Profile {
    #[value(name = "3")]
    Juju3,
    #[value(name = "4")]
    Juju4,
}

/// What no call can do, such as `{"do": "remove-model", "model": "admin/web"}`.
#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case", deny_unknown_fields)]
enum Command {
    /// Makes a relation whose status never changes.
    Relate {
        offer: String,
        user: String,
        status: String,
    },
    SetLife {
        model: String,
        life: String,
    },
    RemoveModel {
        model: String,
    },
    SetUpgrading {
        on: bool,
    },
}

fn obey_input(simulator: &Simulator) -> anyhow::Result<()> {
    for line in io::stdin().lines() {
        let line = line?;
        match serde_json::from_str(&line).with_context(|| format!("reading the command {line}"))? {
            Command::Relate {
                offer,
                user,
                status,
            } => {
                simulator.connect_relation(&offer, &user);
                simulator.pin_relation_status(&offer, &user, &status);
            }
            Command::SetLife { model, life } => simulator.set_life(&model, &life),
            Command::RemoveModel { model } => simulator.destroy(&Place::Model(model)),
            Command::SetUpgrading { on } => simulator.set_upgrading(on),
        }
        println!("ok");
    }
    Ok(())
}

/// A simulated Juju controller on loopback.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "3.6")]
    dialect: Series,
    /// A release such as 3.6.20, which then decides the dialect.
    #[arg(long, value_parser = release)]
    version: Option<String>,
    /// Start as a controller just bootstrapped on this cloud, with no account but admin.
    #[arg(long, value_name = "CLOUD", requires = "version")]
    bare: Option<String>,
    /// Take as long as a real controller of this major version.
    #[arg(long)]
    costs: Option<Profile>,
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

fn release(version: &str) -> Result<String, &'static str> {
    match version.split('.').next() {
        Some("2" | "3" | "4") => Ok(version.to_owned()),
        _ => Err("not a release of Juju 2, 3 or 4"),
    }
}

async fn start(options: &Options) -> io::Result<Simulator> {
    match (&options.version, &options.bare) {
        (Some(version), Some(cloud)) => Simulator::start_bare(version, cloud).await,
        (Some(version), None) => Simulator::start_release(version).await,
        (None, _) => {
            let dialect = match options.dialect {
                Series::Juju29 => Dialect::Juju29,
                Series::Juju36 => Dialect::Juju36,
                Series::Juju4 => Dialect::Juju4,
            };
            Simulator::start(dialect).await
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let simulator = start(&options).await?;
    match options.costs {
        Some(Profile::Juju3) => simulator.set_costs(Costs::Juju3),
        Some(Profile::Juju4) => simulator.set_costs(Costs::Juju4),
        None => {}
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
        "username": if options.bare.is_some() { "admin" } else { USERNAME },
        "password": simulator.password(),
        "uuid": simulator.uuid(),
    });
    println!("{details}");
    tokio::task::spawn_blocking(move || obey_input(&simulator)).await?
}
