//! Rules from an OpenID Connect token's claims to what its bearer may do.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use serde::Deserialize;
use serde_json::Value;

use super::actor;
use crate::access::{Caller, Error, Level, Pattern, Role, Scope, Text, free_text, listing};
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
}

pub(super) struct Rule {
    pub issuer: String,
    claims: BTreeMap<String, Value>,
    powers: Powers,
}

#[derive(Clone)]
pub(super) struct Powers {
    pub role: Role,
    manager: Option<Text>,
    scope: Scope,
}

impl Powers {
    pub fn parse(
        role: &str,
        manager: &Option<String>,
        targets: &Option<Vec<String>>,
        levels: &Option<Vec<String>>,
    ) -> Result<Self, Error> {
        let unknown = |field, text: &str, known: String| {
            Error::invalid(format!("{text:?} is not one of: {known}.")).at(field)
        };
        let level = |text: &String| {
            Level::named(text).ok_or_else(|| unknown("levels", text, listing(Level::ALL)))
        };
        let pattern = |text: &String| Pattern::parse(text).map_err(|error| error.at("targets"));
        let manager = manager.as_deref().map(|name| {
            let name = free_text(name).map_err(|error| error.at("manager"))?;
            name.ok_or_else(|| Error::invalid("It is empty.").at("manager"))
        });
        let targets = targets
            .as_ref()
            .map(|all| all.iter().map(pattern).collect());
        let levels = levels.as_ref().map(|all| all.iter().map(level).collect());
        let role = Role::named(role).ok_or_else(|| unknown("role", role, listing(Role::ALL)))?;
        if role == Role::Provisioner && (targets.is_some() || levels.is_some()) {
            let detail =
                "A provisioner fills groups, whatever they are bound to, so it cannot be narrowed.";
            return Err(Error::invalid(detail).at("role"));
        }
        Ok(Self {
            role,
            manager: manager.transpose()?,
            scope: Scope {
                targets: targets.transpose()?,
                levels: levels.transpose()?,
            },
        })
    }

    pub fn fit_the_first_release(&self) -> bool {
        self.role >= Role::Reader
    }

    pub fn given_to(self, actor: Text) -> Caller {
        Caller {
            manager: self.manager.unwrap_or_else(|| actor.clone()),
            actor,
            role: self.role,
            scope: self.scope,
        }
    }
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
        Ok(Self {
            issuer,
            claims: rule.claims.clone(),
            powers: Powers::parse(&rule.role, &rule.manager, &rule.targets, &rule.levels)?,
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
        return Ok(rule.powers.clone().given_to(actor));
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
