//! The ledger itself: as a file, across releases, and as a record of the past.

mod file;
mod gauges;
mod later_release;
mod lookups;
mod narrowed;
mod periods;
mod released;
mod released_work;
mod tables;
