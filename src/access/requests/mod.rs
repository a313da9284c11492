//! Access on request: what may be asked for, and who may decide. A granted request is one ordinary claim.

mod entitlement;
mod request;

pub use entitlement::{Circle, Entitlement, Standing};
pub use request::{AccessRequest, Approval, Asked, Identity, RequestState};

use super::Error;

/// Starts the manager of each claim that a request has made.
const PREFIX: &str = "entitlement:";

pub fn is_an_entitlements(manager: &str) -> bool {
    manager
        .get(..PREFIX.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

pub fn require_ordinary_manager(manager: &str) -> Result<(), Error> {
    match is_an_entitlements(manager) {
        true => Err(Error::invalid(format!(
            "Only requests have a manager that starts with `{PREFIX}`. To end one, withdraw it."
        ))),
        false => Ok(()),
    }
}
