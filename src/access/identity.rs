//! Who a user name stands for. The name alone is only a key: Juju may spell it in another case, and
//! may have given it to someone new.

use super::{Text, UserName};

/// One account among those that have had a name on a controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccountId(Text);

/// What a read learnt of a user. `None` says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The name as Juju must be sent it.
    pub spelling: Option<UserName>,
    pub account: Option<AccountId>,
}

const NOBODY: &str = "none";

impl AccountId {
    /// `created` is the account's creation time, which Juju resets when a name is used again.
    pub fn new(controller_uuid: &str, created: &str) -> Self {
        Self(format!("{controller_uuid} {created}").into())
    }

    /// The controller has no account of that name.
    pub fn nobody(controller_uuid: &str) -> Self {
        Self::new(controller_uuid, NOBODY)
    }

    pub fn from_stored(text: String) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once(' ').unwrap_or_default()
    }

    pub fn controller_uuid(&self) -> &str {
        self.parts().0
    }

    pub(super) fn is_nobody(&self) -> bool {
        self.parts().1 == NOBODY
    }

    /// Accounts of two controllers cannot be compared, so a migration replaces nobody.
    pub(super) fn replaces(&self, earlier: &Self) -> bool {
        self != earlier && self.parts().0 == earlier.parts().0
    }
}
