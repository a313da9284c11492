//! What the benchmarks and the soak share: real gateway processes, their ledger and their cost.

#![allow(dead_code, reason = "each of the two programs uses a part")]

pub mod installation;
pub mod postgres;
pub mod process;
pub mod usage;
