//! Request bodies, and turning their text into checked names and terms.

mod fields;
mod grants;
mod groups;
mod requests;
mod sets;

pub(super) use grants::{Abandonment, GrantTerms, NewChanges, NewGrant, NewPolicy, NewUserGrants};
pub(super) use groups::{MemberTerms, NewGroup};
pub(super) use requests::{NewRequest, Reasoned};
pub use sets::{AccessFile, SetBinding};
pub(super) use sets::{NewSet, Transfer};
