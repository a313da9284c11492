//! Rules from an OpenID Connect token's claims to what its bearer may do.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use serde::Deserialize;
use serde_json::Value;

use super::actor;
use super::own_name::OwnName;
use super::powers::{Powers, WrittenPowers};
use crate::access::{Caller, Error};
use crate::settings::optional_list;

/// The claims that hold a list as one text with spaces (RFC 8693, 4.2). Entra uses the second.
const SCOPE_CLAIMS: [&str; 2] = ["scope", "scp"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    issuer: String,
    /// Required, so that admitting all of an issuer's tokens is a choice and not an omission.
    claims: BTreeMap<String, Value>,
    role: String,
    manager: Option<String>,
    #[serde(default, deserialize_with = "optional_list")]
    targets: Option<Vec<String>>,
    #[serde(default, deserialize_with = "optional_list")]
    levels: Option<Vec<String>>,
    #[serde(default, deserialize_with = "optional_list")]
    users: Option<Vec<String>>,
    max_ttl: Option<String>,
    #[serde(default)]
    require_reason: bool,
    user_claim: Option<String>,
    user_domain: Option<String>,
    #[serde(default)]
    trust_email: bool,
}

pub(super) struct Rule {
    pub issuer: String,
    claims: BTreeMap<String, Value>,
    powers: Powers,
    own_name: Option<OwnName>,
}

impl Rule {
    pub fn new(rule: &Settings, issuers: &BTreeSet<String>) -> anyhow::Result<Self> {
        let issuer = rule.issuer.trim().to_ascii_lowercase();
        ensure!(
            issuers.contains(&issuer),
            "`issuer`: {issuer:?} is not a name in auth.issuers"
        );
        for (name, value) in &rule.claims {
            ensure!(
                !value.is_array(),
                "`claims`: give {name} one value, and write a rule for each other value"
            );
        }
        let written = WrittenPowers {
            role: rule.role.clone(),
            manager: rule.manager.clone(),
            targets: rule.targets.clone(),
            levels: rule.levels.clone(),
            users: rule.users.clone(),
            max_ttl: rule.max_ttl.clone(),
            require_reason: rule.require_reason,
        };
        let own_name = OwnName::new(&rule.user_claim, &rule.user_domain, rule.trust_email)?;
        Ok(Self {
            issuer,
            claims: rule.claims.clone(),
            powers: written.parse(own_name.is_some())?,
            own_name,
        })
    }

    /// The names of the claims that it asks for in vain.
    fn unmet<'a>(&'a self, claims: &'a Value) -> impl Iterator<Item = &'a str> {
        let unmet = self.claims.iter().filter(|(name, wanted)| {
            let claim = &claims[name];
            let is_scope = SCOPE_CLAIMS.contains(&name.as_str());
            !(satisfies(claim, wanted) || is_scope && has_scopes(claim, wanted))
        });
        unmet.map(|(name, _)| name.as_str())
    }

    /// Whether it matches with no claim split.
    fn is_met_as_written(&self, claims: &Value) -> bool {
        let mut wanted = self.claims.iter();
        wanted.all(|(name, wanted)| satisfies(&claims[name], wanted))
    }

    fn names_scopes(&self) -> bool {
        let mut names = SCOPE_CLAIMS.into_iter();
        names.any(|name| self.claims.contains_key(name))
    }
}

/// A table in a rule reaches into a claim that is an object, such as Keycloak's `realm_access`.
fn satisfies(claim: &Value, wanted: &Value) -> bool {
    match (claim, wanted) {
        (Value::Array(members), _) => members.iter().any(|member| satisfies(member, wanted)),
        (_, Value::Object(fields)) => fields
            .iter()
            .all(|(name, one)| satisfies(&claim[name], one)),
        // An environment variable can only hold text.
        (Value::Bool(flag), Value::String(text)) => text.parse() == Ok(*flag),
        _ => claim == wanted,
    }
}

fn has_scopes(claim: &Value, wanted: &Value) -> bool {
    let is_held = |scope: &str| match claim {
        Value::String(held) => held.split(' ').any(|one| one == scope),
        _ => satisfies(claim, &scope.into()),
    };
    let is_held = |scope: &str| !scope.is_empty() && is_held(scope);
    wanted
        .as_str()
        .is_some_and(|all| all.split(' ').all(is_held))
}

/// An issuer may only point to a claim (OpenID Connect Core, 5.6.2), as Entra does above 200 groups.
/// In a token that must fit a URL, it says `hasgroups`.
fn is_left_out(claims: &Value, name: &str) -> bool {
    let is_elsewhere = !claims["_claim_names"][name].is_null()
        || (name == "groups" && satisfies(&claims["hasgroups"], &"true".into()));
    is_elsewhere && claims[name].is_null()
}

pub(super) fn caller(rules: &[Rule], issuer: &str, claims: &Value) -> Result<Caller, Error> {
    let actor = actor(issuer, claims["sub"].as_str().unwrap_or_default())?;
    let rules = rules.iter().filter(|rule| rule.issuer == issuer);
    // Where a rule spells out a token's scopes, none that matches only a part of them counts.
    let is_spelled_out =
        (rules.clone()).any(|rule| rule.names_scopes() && rule.is_met_as_written(claims));
    let first = rules.clone().find(|rule| match is_spelled_out {
        true => rule.is_met_as_written(claims),
        false => rule.unmet(claims).next().is_none(),
    });
    if let Some(rule) = first {
        let user = rule.own_name.as_ref().and_then(|name| name.of(claims));
        return Ok(rule
            .powers
            .clone()
            .given_to(actor, user, claims["iat"].as_f64()));
    }
    let undecided = rules.filter(|rule| rule.unmet(claims).all(|name| is_left_out(claims, name)));
    let advice = match undecided.flat_map(|rule| rule.unmet(claims)).next() {
        Some(name) => format!(
            "The issuer left the {name} out of the token, as it does when there are too many, and \
             the gateway does not fetch them. Have the issuer send only those of this application, \
             or ask the gateway's operator for a rule on another claim, such as `roles`."
        ),
        None => "Ask the gateway's operator for one in auth.rules.".to_owned(),
    };
    Err(Error::forbidden(format!(
        "No rule gives {actor} a role. {advice}"
    )))
}
