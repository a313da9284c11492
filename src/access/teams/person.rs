//! A user as a company directory knows them.

use super::Member;
use crate::access::{Error, Text, Time, UserName};

/// What the directory says of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub login: Text,
    pub external_id: Option<Text>,
    pub is_active: bool,
    /// JSON, which is kept only to be shown to the directory again.
    pub attributes: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Person {
    pub id: Text,
    pub profile: Profile,
    /// The login with a domain. Juju may be unable to take it.
    pub name: Text,
    pub created_at: Time,
    pub changed_at: Time,
}

impl Profile {
    /// It always has a domain, so that a directory can never pass for a local user.
    pub fn name_in(&self, default_domain: &str) -> Result<Text, Error> {
        let domain = self.login.split_once('@').map(|(_, domain)| domain.trim());
        match domain {
            None => Ok(format!("{}@{default_domain}", self.login).into()),
            Some(domain) if domain.eq_ignore_ascii_case("local") => Err(Error::invalid(
                "A directory cannot name a local Juju user. Use another domain.",
            )),
            Some(_) => Ok(self.login.clone()),
        }
    }
}

impl Person {
    /// `None` if Juju cannot take the name.
    pub fn user(&self) -> Option<UserName> {
        Member::user_named(&self.name).ok()
    }

    pub fn as_member(&self, now: Time) -> Member {
        Member {
            name: self.name.clone(),
            expires_at: None,
            since: now,
            is_active: self.profile.is_active,
        }
    }
}
