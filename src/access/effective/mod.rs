//! Who can really do what, and why: users' own grants joined with all that they inherit, over time.

mod caveats;
mod question;
mod span;
mod spell;
mod standing;
mod tie;
mod way;

pub use caveats::{BlindSpot, Caveat, Scanned, caveats};
pub use question::{Question, Times};
pub use span::Span;
pub use spell::{Position, Spell};
pub use standing::{Facts, Period, Site, Stay};
pub use tie::{Party, Tie};
pub use way::Way;
