//! The JAAS dialect: JIMM, with one controller behind it and its access in OpenFGA.
//!
//! It is written from JIMM's source, and no recording bears it out. Paths in comments are JIMM's,
//! under `internal/`. The world's `grants` are only a view here: each user's highest own relation.

mod by_hand;
mod inventory;
mod misleading;
mod records;
mod relations;
pub(super) mod rpc;
pub(super) mod state;
mod store;
mod tags;
