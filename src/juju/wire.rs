//! Shapes that several of Juju's methods share (`rpc/params/`).

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::rpc::Refusal;
use crate::access::{Held, Kind, Series, UserName};

pub(super) const DENIED: &str = "unauthorized access";
pub(super) const NOT_FOUND: &str = "not found";
pub(super) const UPGRADING: &str = "upgrade in progress";

pub(super) struct Tag;

impl Tag {
    pub fn user(user: &UserName) -> String {
        format!("user-{user}")
    }

    pub fn model(uuid: &str) -> String {
        format!("model-{uuid}")
    }

    pub fn cloud(name: &str) -> String {
        format!("cloud-{name}")
    }
}

pub(super) fn entities(tags: &[String]) -> Value {
    json!({"entities": Vec::from_iter(tags.iter().map(|tag| json!({"tag": tag})))})
}

/// Go sends an empty slice or map as `null`.
pub(super) fn or_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// The field must be there, if only as `null`: an answer without it proves no absence.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(super) struct Results<T> {
    #[serde(deserialize_with = "or_empty")]
    pub results: Vec<T>,
}

#[derive(Deserialize)]
pub(super) struct Item<T> {
    pub result: Option<T>,
    pub error: Option<Refusal>,
}

impl<T> Item<T> {
    pub fn into_result(self) -> Result<T, Refusal> {
        match (self.result, self.error) {
            (Some(result), None) => Ok(result),
            (_, error) => Err(error.unwrap_or_else(|| Refusal {
                message: "the answer was empty".into(),
                code: String::new(),
            })),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct UserAccess {
    #[serde(alias = "username")]
    pub user: String,
    #[serde(default)]
    pub access: String,
    #[serde(default)]
    pub disabled: bool,
}

impl UserAccess {
    pub fn name(&self, series: Series) -> Option<UserName> {
        Some(series.canonical(&UserName::parse(&self.user).ok()?))
    }

    pub fn holding(&self, kind: Kind, series: Series) -> Option<(UserName, Held)> {
        Some((self.name(series)?, held(kind, &self.access)?))
    }
}

pub(super) fn held(kind: Kind, access: &str) -> Option<Held> {
    let known = kind.levels().iter().find(|level| level.as_str() == access);
    match known {
        Some(&level) => Some(Held::Level(level)),
        None if access.is_empty() => None,
        None => Some(Held::Foreign(access.replace('\0', ""))),
    }
}
