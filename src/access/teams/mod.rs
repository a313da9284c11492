//! Declared sets and groups, which decide what claims exist. The ownership rules do not know them.
//!
//! A [`Document`] binds users and [`Group`]s to targets. An [`Expansion`] says what it implies on each
//! [`Match`], and a [`Comparison`] turns that into the changes that the set's claims need.

mod compare;
mod document;
mod expansion;
mod group;
mod matches;
mod person;
#[cfg(test)]
mod tests;

pub use compare::{Comparison, Difference, Held, Holdings, Room};
pub use document::{Applying, Binding, Declaration, Document, Selector};
pub use expansion::{Accounts, Expansion, Pin};
pub use group::{Group, GroupName, Member};
pub use matches::{Match, Matches};
pub use person::{Person, Profile};

use super::{Code, Error};

/// A removal that is both over half and more than this many takes consent.
const FEW_REMOVALS: usize = 10;

/// A bad file must not empty production. `what` is a plural, such as "grants of the set web".
pub fn require_no_mass_removal(dropped: usize, of: usize, what: &str) -> Result<(), Error> {
    if dropped <= FEW_REMOVALS || dropped * 2 <= of {
        return Ok(());
    }
    let detail = format!(
        "This drops {dropped} of the {of} {what}. To go ahead, send allow_mass_removal=true."
    );
    Err(Error::new(Code::MassRemoval, detail))
}
