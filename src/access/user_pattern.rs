//! The users whom a token may name and see.

use std::fmt;

use super::scope::glob;
use super::{Error, Naming, UserName, stored_as_text};

/// A name in which `*` matches any text within the name or within the domain. On its own, it matches
/// both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserPattern(String);

impl UserPattern {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        UserName::parse(&text.replace('*', "xx")).map_err(|_| {
            Error::invalid(format!(
                "{text:?} is not a user's name, or one with * for any text."
            ))
        })?;
        Ok(Self(text.into()))
    }

    pub fn matches(&self, user: &UserName, naming: Naming) -> bool {
        let fits = |pattern: &str, text: &str| match naming.counts_case() {
            true => glob(pattern, text),
            false => glob(&pattern.to_ascii_lowercase(), &text.to_ascii_lowercase()),
        };
        let (name, domain) = self.0.split_once('@').unwrap_or((&self.0, "local"));
        let is_match = match user.as_str().split_once('@') {
            Some((own_name, own_domain)) => {
                self.0 == "*" || (fits(name, own_name) && fits(domain, own_domain))
            }
            None => domain.eq_ignore_ascii_case("local") && fits(name, user.as_str()),
        };
        is_match && !user.matches_in_any_case(&UserName::everyone())
    }
}

impl From<&UserName> for UserPattern {
    fn from(user: &UserName) -> Self {
        Self(user.to_string())
    }
}

impl fmt::Display for UserPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

stored_as_text!(UserPattern, ToString::to_string);
