//! One grant in the course of one plan: its record, and where its move stands.
//!
//! `stage` lists where a move can stand and what can happen to it, and `transition` is the one
//! function from the two to the next stage. `record` holds the changes to the ledger's record that it
//! makes, and `claims` those that a request makes.

mod claims;
mod record;
mod stage;
mod step;
#[cfg(test)]
#[allow(clippy::wildcard_enum_match_arm, reason = "no right is decided here")]
mod tests;
mod transition;

pub use claims::GrantMove;
pub(super) use claims::Purpose;
pub(super) use stage::Event;
