//! Bounds under load, stalls and clock jumps, as counts and orderings.
