//! Who is calling, and what they may do.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Error, Scope, Text, Time, UserName, spelled_enum};

spelled_enum! {
    /// Each role includes those before it, but none includes `Provisioner`.
    Role {
        /// A company directory, which speaks SCIM and nothing else.
        Provisioner = "provisioner",
        /// It asks for access, and decides on requests if it is an approver.
        Requester = "requester",
        Reader = "reader",
        Writer = "writer",
        Admin = "admin",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// `<issuer name>:<token subject>`.
    pub actor: Text,
    /// Owns the claims that the caller makes: the actor, or a shared name.
    pub manager: Text,
    pub role: Role,
    pub scope: Scope,
    /// The caller's own name in Juju.
    #[serde(default)]
    pub user: Option<UserName>,
    /// When its token was issued, if that says so.
    #[serde(default)]
    pub issued_at: Option<Time>,
}

/// For some actors, the second up to which their tokens are refused.
#[derive(Debug, Default)]
pub struct Recalls(pub HashMap<Text, Time>);

impl Recalls {
    pub fn cover(&self, actor: &Text, issued_at: Option<Time>) -> bool {
        let recalled_at = self.0.get(actor).map(Time::timestamp);
        recalled_at.is_some() && issued_at.map(|time| time.timestamp()) <= recalled_at
    }
}

impl Caller {
    /// The gateway's own, for what its configuration has allowed.
    pub fn acting_for(actor: Text, manager: Text, role: Role) -> Self {
        Self {
            actor,
            manager,
            role,
            scope: Scope::default(),
            user: None,
            issued_at: None,
        }
    }

    /// `doing` starts the refusal's sentence, as in "Importing access".
    pub fn require(&self, role: Role, doing: &str) -> Result<(), Error> {
        if self.role == role || (self.role > role && role != Role::Provisioner) {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "{doing} takes the {role} role, and this token has {}. Use a token with that role.",
            self.role
        )))
    }
}
