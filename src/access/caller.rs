//! Who is calling, and what they may do.

use serde::{Deserialize, Serialize};

use super::{Error, Scope, Text, spelled_enum};

spelled_enum! {
    /// Each role includes those before it, but none includes `Provisioner`.
    Role {
        /// A company directory, which speaks SCIM and nothing else.
        Provisioner = "provisioner",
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
}

impl Caller {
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
