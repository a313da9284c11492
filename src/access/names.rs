//! Names, checked once at the edge against Juju's grammar (juju/names v6).

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Error;

/// Juju sets no limit; this one keeps every ID small enough for a database index.
const LONGEST_NAME: usize = 255;
const LONGEST_TEXT: usize = 1024;
const EVERYONE: &str = "everyone@external";

/// Shared, since a plan copies its names and reasons into every grant, step and record.
pub type Text = Arc<str>;

macro_rules! name_type {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Text);

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                Self::parse(&text)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

name_type! {
    /// A Juju user, without `@local`.
    UserName
}
name_type! {
    /// A controller's name in the gateway's configuration.
    ControllerName
}
name_type! {
    /// One of a manager's sets of claims.
    SetName
}

/// Whether `text` starts with a letter or digit and holds nothing else but `punctuation`.
pub(super) fn is_word(text: &str, punctuation: &str) -> bool {
    text.len() <= LONGEST_NAME
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_user_name(name: &str) -> bool {
    name.splitn(2, '@').all(|part| {
        part.len() >= 2
            && is_word(part, ".+-")
            && part.ends_with(|c: char| c.is_ascii_alphanumeric())
    })
}

/// The name that a login with this address gets (`santiseIdentityId` in JIMM's `dbmodel/identity.go`).
fn as_jaas_rewrites(address: &str) -> Option<String> {
    let replaced = address.replace(|c| "~!$%^&*_={}'?".contains(c), "-");
    let (name, domain) = replaced.split_once('@').filter(|_| replaced != address)?;
    let known = format!("{name}{:.6x}@{domain}", Sha256::digest(address));
    is_user_name(&known).then_some(known)
}

pub(super) fn checked(name: &str, valid: bool, what: &str, rule: &str) -> Result<Text, Error> {
    if valid {
        return Ok(name.into());
    }
    let shown: String = name.chars().take(LONGEST_NAME).collect();
    Err(Error::invalid(format!("{shown:?} is not {what}. {rule}")))
}

impl UserName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let name = match text.split_once('@') {
            Some((name, domain)) if domain.eq_ignore_ascii_case("local") => name,
            _ => text,
        };
        let rule = if name.contains(' ') {
            "It holds a space; in a query string, write + as %2B."
        } else {
            "Use `name` or `name@domain`, each 2 to 255 letters, digits and . + - that start and \
             end with a letter or digit."
        };
        let checked = checked(name, is_user_name(name), "a Juju user name", rule);
        checked.map(Self).map_err(|mut error| {
            if let Some(known) = as_jaas_rewrites(name) {
                error.detail += &format!(" On JAAS, this address signs in as {known}.");
            }
            error
        })
    }

    /// A domain to add to names that have none.
    pub fn domain(text: &str) -> Result<String, Error> {
        let domain = text.trim().trim_start_matches('@');
        let is_valid = Self::parse(&format!("name@{domain}")).is_ok_and(|name| !name.is_local());
        let rule = "Use letters, digits and . + -, and not `local`.";
        checked(domain, is_valid, "a domain for users", rule).map(|one| one.to_string())
    }

    /// The user whose access reaches everyone with a domain.
    pub fn everyone() -> Self {
        Self(EVERYONE.into())
    }

    pub fn is_everyone(&self) -> bool {
        self.as_str() == EVERYONE
    }

    pub fn is_local(&self) -> bool {
        !self.0.contains('@')
    }

    /// Whether what `everyone@external` holds reaches this user.
    pub fn inherits(&self) -> bool {
        !self.is_local() && !self.is_everyone()
    }

    pub fn folded(&self) -> FoldedName {
        match self.0.bytes().any(|byte| byte.is_ascii_uppercase()) {
            true => FoldedName(self.0.to_ascii_lowercase().into()),
            false => FoldedName(self.0.clone()),
        }
    }

    pub fn matches_in_any_case(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

/// Stands for every spelling of a name, in locks and indexes that must serve any controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FoldedName(Text);

impl From<FoldedName> for UserName {
    fn from(FoldedName(name): FoldedName) -> Self {
        Self(name)
    }
}

impl fmt::Display for FoldedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl ControllerName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let valid = is_word(&name, "._-");
        checked(
            &name,
            valid,
            "a controller name",
            "Use letters, digits and . _ -",
        )
        .map(Self)
    }
}

impl SetName {
    /// Whether it is none of the sets that routes use by default.
    pub fn can_be_declared(&self) -> bool {
        !["default", "policy", "user"].contains(&&*self.0)
    }

    pub fn require_declarable(&self) -> Result<(), Error> {
        match self.can_be_declared() {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "Other routes use the set {self} by default, so it cannot be declared. Choose another name."
            ))),
        }
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let valid = (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        checked(
            &name,
            valid,
            "a set name",
            "Use 1 to 64 letters, digits and hyphens.",
        )
        .map(Self)
    }
}

pub(super) fn model_name(text: &str) -> Result<Text, Error> {
    let name = text.trim().to_ascii_lowercase();
    let valid = is_word(&name, "-");
    checked(
        &name,
        valid,
        "a model name",
        "Use letters, digits and hyphens.",
    )
}

pub(super) fn offer_name(text: &str) -> Result<Text, Error> {
    let name = text.trim().to_ascii_lowercase();
    let valid = is_word(&name, "-")
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .split('-')
            .all(|part| part.contains(|c: char| c.is_ascii_alphabetic()));
    let rule = "Use letters, digits and hyphens, with a letter first and in every part.";
    checked(&name, valid, "an offer name", rule)
}

pub(super) fn cloud_name(text: &str) -> Result<Text, Error> {
    let name = text.trim();
    let valid = is_word(name, "._-");
    checked(name, valid, "a cloud name", "Use letters, digits and . _ -")
}

/// A reason, a manager or a person's name: trimmed, and `None` if nothing is left.
pub fn free_text(text: &str) -> Result<Option<Text>, Error> {
    let text = text.trim();
    if text.len() > LONGEST_TEXT {
        return Err(Error::invalid(format!("Use at most {LONGEST_TEXT} bytes.")));
    }
    // PostgreSQL cannot store it.
    if text.contains('\0') {
        return Err(Error::invalid("Remove the NUL character."));
    }
    Ok((!text.is_empty()).then(|| text.into()))
}
