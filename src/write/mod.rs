//! The one write path, and the only sender of changes to Juju.
//!
//! Every route and job takes the same steps: resolve names, lock, read Juju, plan, commit the
//! intent, send the raises, send the lowerings and read them back, commit the result.

mod blocking;
mod blocks;
mod carry_out;
mod census;
mod inheritance;
mod lines;
mod locks;
mod offboard;
mod prepare;
mod queue;
mod refusal;
mod resume;
mod run;
mod submission;
mod submit;
mod teams;
mod writer;

pub use lines::{Party, Place};
pub use offboard::Departure;
pub use submission::Rider;
pub use submit::Outcome;
pub use teams::Slice;
pub use writer::Writer;
