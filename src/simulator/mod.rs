//! A simulated Juju controller or JAAS, for the demo, the tests and the benchmarks.
//!
//! It keeps users, models, offers, clouds and grants, and serves Juju's RPC over a TLS websocket on
//! loopback. It imports nothing from the rest of the crate, so that a mistake in the Juju client
//! cannot agree with itself. Paths in comments are those of Juju's source.

mod accounts;
mod audit;
mod call;
mod caller;
mod changes;
mod clouds;
mod connection;
mod costs;
mod dispatch;
mod grants;
mod handle;
mod jaas;
mod job;
mod login;
mod models;
mod offers;
mod pacing;
mod place;
mod records;
mod release;
mod request;
mod rpc;
mod server;
mod setup;
mod shared;
mod steering;
mod sync;
mod traffic;
mod transitions;
mod user_admin;
mod users;
mod wire;
mod world;

pub use call::{Call, Fault};
pub use costs::Costs;
pub use handle::{SERVICE_ACCOUNT, Simulator, USERNAME};
pub use jaas::state::{Outage, RelationChange};
pub use place::Place;
pub use release::Dialect;
pub use traffic::Counts;
