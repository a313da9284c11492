//! Who can really do what, and why: users' own grants joined with all that they inherit, over time.

mod caveats;
mod question;
mod span;
mod spell;
mod standing;
mod tie;
mod way;

pub use caveats::{BlindSpot, Caveat, Doubt, Knowledge, Scanned};
pub use question::{Question, Times};
pub use span::Span;
pub use spell::{Position, Spell};
pub use standing::{Facts, Holding, Period, Site, Stay};
pub use tie::{Party, Tie};
pub use way::Way;
