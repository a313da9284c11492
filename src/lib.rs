//! A REST service that grants and revokes access to Juju, and never disturbs access that it did
//! not give.
//!
//! The product is the program and its HTTP API. `docs/architecture.md` maps these modules.

mod access;
mod api;
mod auth;
mod backend;
mod cli;
mod config;
mod directory;
mod gateway;
mod jaas;
mod jobs;
mod juju;
mod ledger;
mod query;
mod requests;
mod runtime;
mod settings;
mod teams;
mod telemetry;
mod transport;
mod webhooks;
mod write;

pub use cli::run;

/// For this crate's own tests and benchmarks. It may change in any release.
#[doc(hidden)]
pub mod harness {
    pub use crate::config::Config;
    pub use crate::gateway::Gateway;
    pub use crate::ledger::{Commit, Lease, Ledger, Location};
    pub use crate::runtime::Clock;
}

/// For this crate's own demo, tests and benchmarks. It may change in any release.
#[doc(hidden)]
pub mod simulator;
