//! A role and its limits, which a local token and an issuer's rule give in the same words.

use jsonwebtoken::get_current_timestamp;
use serde::{Deserialize, Serialize};

use super::CLOCK_SKEW_SECONDS;
use crate::access::requests::require_ordinary_manager;
use crate::access::{
    Caller, Error, Level, Pattern, Role, Scope, Text, Time, UserName, UserPattern, free_text,
    listing,
};
use crate::settings::parse_duration;

/// Among `users`, it stands for the caller's own.
const SELF: &str = "self";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenPowers {
    pub role: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub targets: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_ttl: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub require_reason: bool,
}

#[derive(Clone)]
pub(super) struct Powers {
    pub role: Role,
    manager: Option<Text>,
    scope: Scope,
    covers_self: bool,
}

fn one_of<T: ToString>(text: &str, known: impl IntoIterator<Item = T>) -> Error {
    Error::invalid(format!("{text:?} is not one of: {}.", listing(known)))
}

fn each<'a, T>(
    field: &str,
    texts: Option<impl IntoIterator<Item = &'a String>>,
    parse: impl Fn(&str) -> Result<T, Error>,
) -> Result<Option<Vec<T>>, Error> {
    let parsed = texts.map(|all| {
        all.into_iter()
            .map(|text| parse(text))
            .collect::<Result<_, _>>()
    });
    parsed.transpose().map_err(|error| error.at(field))
}

impl WrittenPowers {
    /// `has_user` if the bearer can have a Juju name of its own.
    pub(super) fn parse(&self, has_user: bool) -> Result<Powers, Error> {
        let role =
            Role::named(&self.role).ok_or_else(|| one_of(&self.role, Role::ALL).at("role"))?;
        let manager = self.manager.as_deref().map(|name| {
            let name = free_text(name)?.ok_or_else(|| Error::invalid("It is empty."))?;
            require_ordinary_manager(&name).map(|()| name)
        });
        let is_self = |text: &&String| text.trim().eq_ignore_ascii_case(SELF);
        let others = self
            .users
            .as_ref()
            .map(|all| all.iter().filter(|text| !is_self(text)));
        let max_ttl = self.max_ttl.as_deref().map(parse_duration).transpose();
        let level = |text: &str| Level::named(text).ok_or_else(|| one_of(text, Level::ALL));
        let powers = Powers {
            role,
            manager: manager.transpose().map_err(|error| error.at("manager"))?,
            scope: Scope {
                targets: each("targets", self.targets.as_ref(), Pattern::parse)?,
                levels: each("levels", self.levels.as_ref(), level)?,
                users: each("users", others, UserPattern::parse)?,
                max_ttl: max_ttl.map_err(|why| Error::invalid(why).at("max_ttl"))?,
                require_reason: self.require_reason,
            },
            covers_self: self.users.iter().flatten().any(|text| is_self(&text)),
        };
        if role == Role::Provisioner && powers.scope.is_narrowed() {
            let detail =
                "A provisioner fills groups, whatever they are bound to, so it cannot be narrowed.";
            return Err(Error::invalid(detail).at("role"));
        }
        if powers.covers_self && !has_user {
            let detail = "`self` is the bearer's own Juju name. Give that with `--as`, or in a rule with `user_claim`.";
            return Err(Error::invalid(detail).at("users"));
        }
        Ok(powers)
    }
}

impl Powers {
    pub fn fit_the_first_release(&self) -> bool {
        let Scope {
            targets: _,
            levels: _,
            users,
            max_ttl,
            require_reason,
        } = &self.scope;
        self.role >= Role::Reader && users.is_none() && max_ttl.is_none() && !require_reason
    }

    /// `issued_at` is the token's `iat`.
    pub fn given_to(
        mut self,
        actor: Text,
        user: Option<UserName>,
        issued_at: Option<f64>,
    ) -> Caller {
        if let Some(users) = self.scope.users.as_mut().filter(|_| self.covers_self) {
            users.extend(user.as_ref().map(Into::into));
        }
        Caller {
            manager: self.manager.unwrap_or_else(|| actor.clone()),
            actor,
            role: self.role,
            scope: self.scope,
            user,
            // A time yet to come would put the token beyond every recall.
            issued_at: issued_at
                .filter(|seconds| *seconds as u64 <= get_current_timestamp() + CLOCK_SKEW_SECONDS)
                .and_then(|seconds| Time::from_timestamp(seconds as i64, 0)),
        }
    }
}
