//! The methods that are called, and shapes that several of them share (`rpc/params/`).

use serde::Deserialize;
use serde_json::{Value, json};

use crate::access::{Finding, Held, Kind, Naming, UserName};
use crate::transport::Refusal;
pub(super) use crate::transport::or_empty;

#[derive(Clone, Copy, Debug)]
pub(super) struct FacadeMethod {
    pub facade: &'static str,
    pub name: &'static str,
    pub nature: Nature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Nature {
    /// One of `readonlyMethods` in `apiserver/observer/auditfilter.go`.
    Quiet,
    /// So is this, and it opens a model's cloud, which may never answer.
    WaitsOnCloud,
    /// It makes Juju's audit log record its whole connection.
    Audited,
}

impl FacadeMethod {
    pub const fn new(facade: &'static str, name: &'static str, nature: Nature) -> Self {
        Self {
            facade,
            name,
            nature,
        }
    }
}

pub(super) const USER_INFO: FacadeMethod =
    FacadeMethod::new("UserManager", "UserInfo", Nature::Quiet);
pub(super) const MODEL_USERS: FacadeMethod =
    FacadeMethod::new("UserManager", "ModelUserInfo", Nature::Audited);
pub(super) const MODELS: FacadeMethod =
    FacadeMethod::new("ModelManager", "ListModels", Nature::Quiet);
pub(super) const SUMMARIES: FacadeMethod =
    FacadeMethod::new("ModelManager", "ListModelSummaries", Nature::Quiet);
pub(super) const MODEL_INFO: FacadeMethod =
    FacadeMethod::new("ModelManager", "ModelInfo", Nature::WaitsOnCloud);
pub(super) const OFFERS: FacadeMethod =
    FacadeMethod::new("ApplicationOffers", "ListApplicationOffers", Nature::Quiet);
pub(super) const CLOUDS: FacadeMethod = FacadeMethod::new("Cloud", "Clouds", Nature::Audited);
pub(super) const CLOUD_INFO: FacadeMethod =
    FacadeMethod::new("Cloud", "CloudInfo", Nature::Audited);
pub(super) const CONTROLLER_ACCESS: FacadeMethod =
    FacadeMethod::new("Controller", "GetControllerAccess", Nature::Quiet);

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

/// One line of a target's list of users.
#[derive(Clone, Deserialize)]
pub(super) struct UserAccess {
    pub user: String,
    #[serde(default)]
    pub access: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct UserInfo {
    pub username: String,
    /// The level on the controller.
    #[serde(default)]
    pub access: String,
    #[serde(default)]
    pub disabled: bool,
    pub date_created: Option<chrono::DateTime<chrono::Utc>>,
}

impl UserAccess {
    pub fn key(&self, naming: Naming) -> Option<UserName> {
        Some(naming.key(&UserName::parse(&self.user).ok()?))
    }
}

/// What a level that Juju shows for a user says, taken at its word.
pub(super) fn finding(kind: Kind, access: &str) -> Finding {
    let known = kind.levels().iter().find(|level| level.as_str() == access);
    match known {
        Some(&level) => Finding::Holds(Held::Level(level)),
        None if access.is_empty() => Finding::Nothing,
        None => Finding::Holds(Held::Foreign(access.replace('\0', ""))),
    }
}
