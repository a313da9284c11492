//! Groups, which an admin or a company directory fills.

use std::collections::BTreeMap;
use std::fmt;

use sha2::{Digest, Sha256};

use crate::access::names::{checked, is_word};
use crate::access::{
    AuditRecord, Code, Error, Happening, Origin, Text, Time, UserName, stored_as_text,
};

const PROVISIONED: &str = "scim:";
const MOST_MEMBERS: usize = 20_000;
const LONGEST_LOCAL_NAME: usize = 64;
const LONGEST_DISPLAY_NAME: usize = 256;

/// In lower case, or `scim:` and the directory's own name for the group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupName(Text);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// What bindings are fixed to, so that they follow a rename and a namesake inherits nothing.
    pub id: Text,
    pub name: GroupName,
    pub external_id: Option<Text>,
    pub created_at: Time,
    pub changed_at: Time,
    /// By folded name, or in a directory's group by the ID of the person.
    pub members: BTreeMap<Text, Member>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// From a directory, it can be one that Juju cannot take.
    pub name: Text,
    pub expires_at: Option<Time>,
    pub since: Time,
    pub is_active: bool,
}

impl GroupName {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        match text.split_at_checked(PROVISIONED.len()) {
            Some((prefix, name)) if prefix.eq_ignore_ascii_case(PROVISIONED) => {
                Self::provisioned(name)
            }
            Some(_) | None => {
                let name = text.to_ascii_lowercase();
                let is_valid = is_word(&name, "._-") && name.len() <= LONGEST_LOCAL_NAME;
                let rule =
                    "Use 1 to 64 letters, digits and . _ -, or scim:NAME for a directory's group.";
                checked(&name, is_valid, "a group name", rule).map(Self)
            }
        }
    }

    pub fn provisioned(display_name: &str) -> Result<Self, Error> {
        let name = display_name.trim();
        let is_valid = (1..=LONGEST_DISPLAY_NAME).contains(&name.chars().count())
            && !name.contains(char::is_control);
        let rule = "Use 1 to 256 characters, none of them a control character.";
        let name = checked(name, is_valid, "the name of a directory's group", rule)?;
        Ok(Self(format!("{PROVISIONED}{name}").into()))
    }

    /// What the directory calls it, if it is the directory's.
    pub fn display_name(&self) -> Option<&str> {
        self.0.strip_prefix(PROVISIONED)
    }

    /// What names are compared by.
    pub fn key(&self) -> String {
        self.0.to_lowercase()
    }

    pub fn text(&self) -> &Text {
        &self.0
    }
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

stored_as_text!(GroupName, ToString::to_string);

impl Group {
    pub fn new(id: Text, name: GroupName, now: Time) -> Self {
        Self {
            id,
            name,
            external_id: None,
            created_at: now,
            changed_at: now,
            members: BTreeMap::new(),
        }
    }

    pub fn require_few(members: usize) -> Result<(), Error> {
        if members <= MOST_MEMBERS {
            return Ok(());
        }
        let detail = format!("A group may have at most {MOST_MEMBERS} members. Split it.");
        Err(Error::new(Code::TooLarge, detail))
    }

    pub fn tag(&self, now: Time) -> String {
        let members = self.present(now).map(|one| (&one.name, one.expires_at));
        let hash = Sha256::digest(serde_json::to_vec(&Vec::from_iter(members)).unwrap_or_default());
        format!("{hash:.32x}")
    }

    /// Those who count now.
    pub fn present(&self, now: Time) -> impl Iterator<Item = &Member> {
        self.members.values().filter(move |one| one.counts(now))
    }
}

impl Member {
    /// With its key in a group that an admin keeps.
    pub fn local(
        user: &UserName,
        expires_at: Option<Time>,
        now: Time,
    ) -> Result<(Text, Self), Error> {
        let member = Self {
            name: user.as_str().into(),
            expires_at,
            since: now,
            is_active: true,
        };
        member.user()?;
        Ok((Self::key_of(user), member))
    }

    pub fn key_of(user: &UserName) -> Text {
        user.folded().to_string().into()
    }

    pub fn counts(&self, now: Time) -> bool {
        self.is_active && self.expires_at.is_none_or(|end| now < end)
    }

    pub fn user(&self) -> Result<UserName, Error> {
        Self::user_named(&self.name)
    }

    pub fn audited(&self, happening: Happening, group: &GroupName, origin: &Origin) -> AuditRecord {
        let user = self.user().ok();
        let unusable = user
            .is_none()
            .then(|| format!("Juju cannot take the name {}", self.name));
        let origin = Origin {
            holder: None,
            group: Some(group.text().clone()),
            expires_at: self.expires_at,
            reason: unusable
                .map(|one| origin.after_reason(one))
                .or(origin.reason.clone()),
            ..origin.clone()
        };
        AuditRecord::untargeted(happening, user, origin)
    }

    pub fn user_named(name: &str) -> Result<UserName, Error> {
        let user = UserName::parse(name)?;
        match user.folded() == UserName::everyone().folded() {
            true => Err(Error::invalid(format!(
                "{user} cannot be a member of a group. An admin can name it under a binding's `users`."
            ))),
            false => Ok(user),
        }
    }
}
