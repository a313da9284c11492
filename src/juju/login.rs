//! Logging in, and agreeing on facade versions (`apiserver/admin.go`).

use std::ops::RangeInclusive;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::rpc::{CallError, Channel, Method};
use super::wire::{DENIED, Tag, or_empty};
use crate::access::{Code, Error, Series, UserName};

const LOGIN: Method = Method {
    facade: "Admin",
    version: 3,
    name: "Login",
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

/// What a login tells about a controller.
#[derive(Clone, Debug)]
pub struct Server {
    pub uuid: String,
    pub version: String,
    pub series: Series,
    /// 3.6.3 can cut an offer's user list short without a sign, and 3.6.20 cannot.
    pub(super) cuts_offer_lists: bool,
    facades: Vec<(&'static str, u32)>,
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

impl Server {
    /// A facade that was not offered gets version 0, which Juju answers with `not implemented`.
    pub(super) fn method(&self, facade: &'static str, name: &'static str) -> Method {
        let agreed = self.facades.iter().find(|(known, _)| *known == facade);
        Method {
            facade,
            version: agreed.map_or(0, |&(_, version)| version),
            name,
        }
    }
}

/// An error's detail completes "Controller NAME ...".
pub(super) async fn log_in(
    channel: &Channel,
    user: &UserName,
    password: &SecretString,
    deadline: Instant,
) -> Result<Server, Error> {
    let params = json!({
        "auth-tag": Tag::user(user),
        "credentials": password.expose_secret(),
        "client-version": CLIENT_VERSION,
    });
    let result: LoginResult = match channel.call(LOGIN, &params, deadline).await {
        Ok(result) => result,
        Err(CallError::Refused(refusal)) if refusal.message.contains("JIMM") => return Err(jaas()),
        Err(CallError::Refused(refusal)) if refusal.code == DENIED => return Err(rejected(user)),
        Err(error) => {
            let detail = format!("did not complete the login: {error}.");
            return Err(Error::new(Code::JujuUnavailable, detail));
        }
    };
    if result.facades.iter().any(|facade| facade.name == "JIMM") {
        return Err(jaas());
    }
    // A demand for a macaroon looks like success, but has no facades.
    if result.facades.is_empty() {
        return Err(rejected(user));
    }
    let server = describe(&result)?;
    match result.user_info {
        Some(account) if account.controller_access == "superuser" => Ok(server),
        _ => Err(not_superuser(user)),
    }
}

fn describe(result: &LoginResult) -> Result<Server, Error> {
    let version = &result.server_version;
    let mut parts = version.split(['.', '-']);
    let number: [u32; 3] = [(); 3].map(|()| parts.next().and_then(|n| n.parse().ok()).unwrap_or(0));
    let facades = SPOKEN.iter().filter_map(|(name, spoken)| {
        let offered = result.facades.iter().find(|facade| facade.name == *name)?;
        let shared = offered.versions.iter().filter(|v| spoken.contains(v));
        Some((*name, *shared.max()?))
    });
    let facades: Vec<_> = facades.collect();
    let manages_models = facades.iter().any(|(name, _)| *name == "ModelManager");
    let series = match number {
        [2, 9, _] | [3, ..] if manages_models => Series::Juju3,
        [4, 0, ..=6] if manages_models => Series::Juju4Early,
        [4, ..] if manages_models => Series::Juju4,
        _ => {
            let detail = format!(
                "runs Juju {version}, whose API the gateway does not speak. It supports 2.9.42 to 4."
            );
            return Err(Error::new(Code::JujuUnsupported, detail));
        }
    };
    let tag = &result.controller_tag;
    Ok(Server {
        uuid: tag.trim_start_matches("controller-").to_owned(),
        version: version.clone(),
        series,
        cuts_offer_lists: number < [3, 6, 20],
        facades,
    })
}

fn jaas() -> Error {
    Error::new(
        Code::JujuUnsupported,
        "is JAAS (JIMM), which keeps access in another way and is not supported. Use JAAS's own \
         tools for it.",
    )
}

fn rejected(user: &UserName) -> Error {
    Error::new(
        Code::JujuRights,
        format!(
            "rejected the gateway's login as {user}. Check the configured username and password, \
             and that the user is enabled."
        ),
    )
}

pub(super) fn not_superuser(user: &UserName) -> Error {
    Error::new(
        Code::JujuRights,
        format!(
            "does not have the gateway's account as a superuser. Run `juju grant {user} superuser`."
        ),
    )
}
