//! The transition function: each transition as a row, and every sequence of events up to a depth.

mod fixtures;
mod table;
mod walk;
