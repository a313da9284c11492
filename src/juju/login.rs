//! Logging in, and agreeing on facade versions (`apiserver/admin.go`).

use std::ops::RangeInclusive;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::release::Release;
use super::rpc::{CallError, Channel, Method};
use super::wire::{FacadeMethod, Nature, Tag, USER_INFO, entities, or_empty};
use crate::access::{Code, Error, UserName};
use crate::backend::{Condition, Server};

const LOGIN: Method = Method {
    facade: "Admin",
    version: 3,
    name: "Login",
    can_wait: false,
};

/// The one value that every server from 2.9.42 on accepts (`apiserver/restrict_newer_client.go`).
const CLIENT_VERSION: &str = "3.0.0";

/// Within each range the methods used here have one shape, on every server.
const SPOKEN: [(&str, RangeInclusive<u32>); 6] = [
    ("ModelManager", 9..=10),
    ("ApplicationOffers", 4..=5),
    ("Controller", 11..=12),
    ("Cloud", 7..=7),
    ("UserManager", 3..=3),
    ("Pinger", 1..=1),
];

/// What a login tells about a controller and the account.
#[derive(Clone, Debug)]
pub(super) struct Login {
    pub server: Server,
    pub release: Release,
    pub is_superuser: bool,
    facades: Vec<(&'static str, u32)>,
}

/// Why a controller cannot be used. The detail completes "Controller NAME ...".
#[derive(Clone, Debug)]
pub(super) struct Trouble {
    pub condition: Condition,
    pub detail: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct LoginResult {
    controller_tag: String,
    server_version: String,
    user_info: Option<Account>,
    #[serde(deserialize_with = "or_empty")]
    facades: Vec<Facade>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Account {
    controller_access: String,
}

#[derive(Deserialize)]
struct Facade {
    name: String,
    #[serde(default, deserialize_with = "or_empty")]
    versions: Vec<u32>,
}

impl Login {
    /// A facade that was not offered gets version 0, which Juju answers with `not implemented`.
    pub fn method(
        &self,
        FacadeMethod {
            facade,
            name,
            nature,
        }: FacadeMethod,
    ) -> Method {
        let agreed = self.facades.iter().find(|(known, _)| *known == facade);
        Method {
            facade,
            version: agreed.map_or(0, |&(_, version)| version),
            name,
            can_wait: nature != Nature::Audited,
        }
    }
}

impl Trouble {
    fn new(condition: Condition, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self { condition, detail }
    }

    pub fn away(detail: String) -> Self {
        Self::new(Condition::Unavailable, detail)
    }

    pub fn upgrading() -> Self {
        let detail = "is upgrading, and takes no calls until the upgrade is done.";
        Self::new(Condition::Upgrading, detail)
    }

    fn jaas() -> Self {
        Self::new(
            Condition::Unsupported,
            "is JAAS (JIMM), which keeps access in another way and is not supported. Use JAAS's \
             own tools for it.",
        )
    }

    fn rejected(user: &UserName) -> Self {
        let detail = format!(
            "rejected the gateway's login as {user}. Check the configured username and password, \
             and that the user is enabled and has login."
        );
        Self::new(Condition::Unauthorized, detail)
    }

    pub fn error(&self) -> Error {
        let code = match self.condition {
            Condition::Unauthorized => Code::JujuRights,
            Condition::Unsupported => Code::JujuUnsupported,
            Condition::Connected | Condition::Unavailable | Condition::Upgrading => {
                Code::JujuUnavailable
            }
        };
        Error::new(code, self.detail.clone())
    }
}

pub(super) async fn log_in(
    channel: &Channel,
    user: &UserName,
    password: &SecretString,
    deadline: Instant,
) -> Result<Login, Trouble> {
    let params = json!({
        "auth-tag": Tag::user(user),
        "credentials": password.expose_secret(),
        "client-version": CLIENT_VERSION,
    });
    let result = channel.call::<LoginResult>(LOGIN, &params, deadline).await;
    let result = result.map_err(|error| match error {
        CallError::Refused(refusal) if refusal.is_from_jaas() => Trouble::jaas(),
        CallError::Refused(refusal) if refusal.is_denial() => Trouble::rejected(user),
        CallError::Refused(refusal) if refusal.is_upgrade() => Trouble::upgrading(),
        error => Trouble::away(format!("did not complete the login: {error}.")),
    })?;
    if result.facades.iter().any(|facade| facade.name == "JIMM") {
        return Err(Trouble::jaas());
    }
    // A demand for a macaroon looks like success, but has no facades.
    if result.facades.is_empty() {
        return Err(Trouble::rejected(user));
    }
    describe(result)
}

/// A login succeeds during an upgrade, and only the next call tells.
pub(super) async fn require_upgraded(
    channel: &Channel,
    login: &Login,
    user: &UserName,
    deadline: Instant,
) -> Result<(), Trouble> {
    let params = entities(&[Tag::user(user)]);
    let answer = channel.call::<IgnoredAny>(login.method(USER_INFO), &params, deadline);
    match answer.await {
        Err(CallError::Refused(refusal)) if refusal.is_upgrade() => Err(Trouble::upgrading()),
        _ => Ok(()),
    }
}

fn describe(result: LoginResult) -> Result<Login, Trouble> {
    let version = result.server_version;
    let facades = SPOKEN.iter().filter_map(|(name, spoken)| {
        let offered = result.facades.iter().find(|facade| facade.name == *name)?;
        let shared = offered.versions.iter().filter(|v| spoken.contains(v));
        Some((*name, *shared.max()?))
    });
    let facades: Vec<_> = facades.collect();
    let manages_models = facades.iter().any(|(name, _)| *name == "ModelManager");
    let Some(release) = Release::of(&version).filter(|_| manages_models) else {
        let detail = format!(
            "runs Juju {version}, whose API the gateway does not speak. It supports 2.9.42 to 4."
        );
        return Err(Trouble::new(Condition::Unsupported, detail));
    };
    let access = result.user_info.map(|account| account.controller_access);
    Ok(Login {
        server: Server {
            uuid: result
                .controller_tag
                .trim_start_matches("controller-")
                .into(),
            version,
            naming: release.naming(),
            capabilities: release.capabilities(),
        },
        release,
        is_superuser: access.as_deref() == Some("superuser"),
        facades,
    })
}
