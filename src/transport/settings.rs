//! How to reach a controller, and how hard to press it.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::address::Address;
use crate::access::{UserName, listing};
use crate::settings;

const JUJU_PORT: u16 = 17070;
const JAAS_PORT: u16 = 443;
const BEHIND_PROXY: &str = "The juju CLI reaches this controller through a Kubernetes proxy, which \
    the gateway does not use. Set `addresses` to a forwarded port or a load balancer";

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "settings::duration")]
    pub timeout: Duration,
    /// How long a change that got no answer may still land.
    #[serde(deserialize_with = "settings::duration")]
    pub settle: Duration,
    pub items_per_call: NonZeroU16,
    pub calls_in_flight: NonZeroU16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(20),
            settle: Duration::from_secs(600),
            items_per_call: const { NonZeroU16::new(100).unwrap() },
            calls_in_flight: const { NonZeroU16::new(16).unwrap() },
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControllerSettings {
    #[serde(default, deserialize_with = "settings::list")]
    addresses: Vec<Address>,
    ca_cert: Option<String>,
    /// The name under which the `juju` CLI knows this controller.
    client_store: Option<String>,
    username: Option<UserName>,
    #[serde(default, deserialize_with = "settings::optional_secret")]
    password: Option<SecretString>,
    client_id: Option<String>,
    #[serde(default, deserialize_with = "settings::optional_secret")]
    client_secret: Option<SecretString>,
}

/// Whom the gateway logs in as, which also tells what kind of controller it is.
pub enum Credentials {
    Juju {
        username: UserName,
        password: SecretString,
    },
    Jaas {
        client_id: String,
        client_secret: SecretString,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct StoredController {
    api_endpoints: Option<Vec<String>>,
    ca_cert: Option<String>,
    public_hostname: Option<String>,
    /// Only its presence is read, since it holds a token.
    proxy_config: Option<IgnoredAny>,
}

/// Where a controller is, and how to know it.
pub(super) struct Whereabouts {
    pub addresses: Vec<Address>,
    /// As PEM. Without one, the system's roots must vouch for the host name.
    pub ca_cert: Option<String>,
    /// The name to verify in place of each address's host, where there is no CA.
    pub public_hostname: Option<String>,
    /// What to add when no address answers.
    pub hint: Option<&'static str>,
    /// An ingress serves it, with a certificate for its host name whatever the CA.
    pub is_jaas: bool,
}

impl ControllerSettings {
    /// An error starts with the key at fault, here and below.
    pub fn credentials(&self) -> anyhow::Result<Credentials> {
        let juju = (self.username.clone(), self.password.clone());
        let jaas = (self.client_id.as_deref(), self.client_secret.clone());
        Ok(match (juju, jaas) {
            ((Some(username), Some(password)), (None, None)) => {
                Credentials::Juju { username, password }
            }
            ((None, None), (Some(id), Some(client_secret))) => Credentials::Jaas {
                client_id: id.trim().to_owned(),
                client_secret,
            },
            ((Some(_), None), (None, None)) => bail!("password: it is not set."),
            ((None, None), (Some(_), None)) => bail!("client_secret: it is not set."),
            ((None, None), (None, Some(_))) => bail!("client_id: it is not set."),
            ((None, _), (None, None)) => {
                bail!("username: it is not set. For JAAS, set client_id and client_secret instead.")
            }
            _ => bail!(
                "client_id: JAAS takes client_id and client_secret, and Juju takes username and \
                 password. Set one pair."
            ),
        })
    }

    pub(super) fn whereabouts(&self) -> anyhow::Result<Whereabouts> {
        let stored = self.client_store.as_deref().map(read_client_store);
        let stored = stored.transpose().context("client_store")?;
        let stored = stored.unwrap_or_default();
        let is_set = |text: &String| !text.trim().is_empty();
        let mut found = Whereabouts {
            addresses: self.addresses.clone(),
            ca_cert: self.ca_cert.clone().or(stored.ca_cert.filter(is_set)),
            public_hostname: stored.public_hostname.filter(is_set),
            hint: None,
            is_jaas: self.client_id.is_some(),
        };
        if found.addresses.is_empty() {
            let endpoints = stored.api_endpoints.into_iter().flatten();
            let addresses: Result<_, _> = endpoints.map(Address::try_from).collect();
            found.addresses = addresses.map_err(|error| anyhow!("client_store: {error}"))?;
            found.hint = stored.proxy_config.map(|_| BEHIND_PROXY);
        }
        let advice = "`juju show-controller` lists them as api-endpoints";
        ensure!(
            !found.addresses.is_empty(),
            "addresses: none is set. {}.",
            found.hint.unwrap_or(advice)
        );
        let prefixed = found.addresses.iter().find(|one| one.has_prefix());
        if let Some(address) = prefixed.filter(|_| !found.is_jaas) {
            bail!(
                "addresses: \"{address}\" is not an address of Juju, which has no path. If it is \
                 JAAS, set client_id and client_secret in place of username and password."
            );
        }
        let port = if found.is_jaas { JAAS_PORT } else { JUJU_PORT };
        found.addresses = Vec::from_iter(found.addresses.into_iter().map(|one| one.or_port(port)));
        Ok(found)
    }
}

/// The CLI's folder is found as `juju/osenv/home.go` finds it.
fn read_client_store(name: &str) -> anyhow::Result<StoredController> {
    #[derive(Deserialize)]
    struct Store {
        controllers: BTreeMap<String, StoredController>,
    }
    let folder = |variable| {
        let value = std::env::var_os(variable).filter(|value| !value.is_empty());
        value.map(PathBuf::from)
    };
    let path = folder("JUJU_DATA")
        .or_else(|| Some(folder("XDG_DATA_HOME")?.join("juju")))
        .or_else(|| Some(folder("HOME")?.join(".local/share/juju")))
        .context("set JUJU_DATA to the folder of the juju CLI's client store")?
        .join("controllers.yaml");
    let shown = path.display();
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {shown}"))?;
    // The parser's message quotes the file, which can hold a proxy's token.
    let mut store: Store = serde_saphyr::from_str(&text)
        .map_err(|_| anyhow!("{shown} is not a list of controllers as the juju CLI writes it"))?;
    store.controllers.remove(name.trim()).with_context(|| {
        let names = listing(store.controllers.keys());
        format!("{shown} has no controller {name:?}, only: {names}")
    })
}
