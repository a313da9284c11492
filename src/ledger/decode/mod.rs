//! Reading rows, by the names of their columns.
//!
//! A later release may share the database, and write values that this one does not know. Lists show
//! them as they stand.

mod audit;
mod grant;
mod target;
mod values;

pub use audit::AuditEntry;
pub(super) use grant::{GRANT_WITH_CLAIM, JOIN_CLAIMS, StoredGrant, gather_claims};
pub use grant::{StoredClaim, Uninterpreted};
pub(super) use values::{GrantKey, Millis, User, naming, parsed, unreadable};
