//! A model's levels, as numbers.

pub const LEVELS: [&str; 4] = ["-", "read", "write", "admin"];

/// A position in [`LEVELS`].
pub type Level = usize;

pub fn level_of(name: Option<&str>) -> Level {
    let position = LEVELS.iter().position(|&level| Some(level) == name);
    position.unwrap_or(0)
}
