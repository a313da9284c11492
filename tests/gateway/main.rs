//! Tests through HTTP, the real ledger and the real Juju client, against the simulator.
//!
//! The ledger is SQLite, or with `TEST_POSTGRES_URL` a new database on that server for each test.

#[macro_use]
mod support;

mod access;
mod audit;
mod authorization;
mod backends;
mod clouds;
mod commands;
mod connection;
mod console;
mod drift;
mod edges;
mod exclusivity;
mod expiry;
mod faults;
mod filters;
mod grants;
mod guards;
mod hidden;
mod http;
mod imports;
mod jaas;
mod ledger;
mod load;
mod names;
mod offboarding;
mod oidc;
mod parameters;
mod policies;
mod postgres;
mod proof;
mod real_controller;
mod real_juju;
mod recipes;
mod replicas;
mod requests;
mod simulator;
mod teams;
mod webhooks;
