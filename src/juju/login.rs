//! Logging in, and agreeing on facade versions (`apiserver/admin.go`).

use std::ops::RangeInclusive;

use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::release::Release;
use super::wire::{FacadeMethod, Nature, Tag, USER_INFO, entities};
use crate::access::UserName;
use crate::backend::{Condition, Server};
use crate::transport::{CallError, Channel, LoginResult, Method, Trouble};

const LOGIN: Method = Method {
    facade: "Admin",
    version: 3,
    name: "Login",
    can_wait: false,
};

/// The one value that every server from 2.9.42 on accepts (`apiserver/restrict_newer_client.go`).
const CLIENT_VERSION: &str = "3.0.0";

/// Within each range the methods used here have one shape, on every server.
const SPOKEN: [(&str, RangeInclusive<u32>); 5] = [
    ("ModelManager", 9..=10),
    ("ApplicationOffers", 4..=5),
    ("Controller", 11..=12),
    ("Cloud", 7..=7),
    ("UserManager", 3..=3),
];

/// What a login tells about a controller and the account.
#[derive(Clone, Debug)]
pub(super) struct Login {
    pub server: Server,
    pub release: Release,
    pub is_superuser: bool,
    facades: Vec<(&'static str, u32)>,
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

pub(super) fn upgrading() -> Trouble {
    let detail = "is upgrading, and takes no calls until the upgrade is done.";
    Trouble::new(Condition::Upgrading, detail)
}

fn jaas() -> Trouble {
    let detail = "is JAAS, which takes no password. Set client_id and client_secret to those of a \
                  service account, in place of username and password.";
    Trouble::new(Condition::Unsupported, detail)
}

fn rejected(user: &UserName) -> Trouble {
    let detail = format!(
        "rejected the gateway's login as {user}. Check the configured username and password, and \
         that the user is enabled and has login."
    );
    Trouble::new(Condition::Unauthorized, detail)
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
        CallError::Refused(refusal) if refusal.is_from_jaas() => jaas(),
        CallError::Refused(refusal) if refusal.is_denial() => rejected(user),
        CallError::Refused(refusal) if refusal.is_upgrade() => upgrading(),
        error => Trouble::away(format!("did not complete the login: {error}.")),
    })?;
    if result.facade_names().any(|name| name == "JIMM") {
        return Err(jaas());
    }
    // A demand for a macaroon looks like success, but has no facades.
    if result.facade_names().next().is_none() {
        return Err(rejected(user));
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
        Err(CallError::Refused(refusal)) if refusal.is_upgrade() => Err(upgrading()),
        _ => Ok(()),
    }
}

fn describe(result: LoginResult) -> Result<Login, Trouble> {
    let version = result.server_version.clone();
    let facades = SPOKEN
        .iter()
        .filter_map(|(name, spoken)| Some((*name, result.agree(name, spoken.clone())?)));
    let facades: Vec<_> = facades.collect();
    let manages_models = facades.iter().any(|(name, _)| *name == "ModelManager");
    let Some(release) = Release::of(&version).filter(|_| manages_models) else {
        let detail = format!(
            "runs Juju {version}, whose API the gateway does not speak. It supports 2.9.42 to 4."
        );
        return Err(Trouble::new(Condition::Unsupported, detail));
    };
    Ok(Login {
        server: Server {
            uuid: result.uuid().into(),
            version,
            naming: release.naming(),
            capabilities: release.capabilities(),
        },
        release,
        is_superuser: result.controller_access() == Some("superuser"),
        facades,
    })
}
