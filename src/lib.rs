//! A REST service that grants and revokes access to Juju, and never disturbs access that it did
//! not give.

#[allow(dead_code, unused_imports)]
mod access;
#[allow(dead_code, unused_imports)]
mod auth;
#[doc(hidden)]
pub mod simulator;
