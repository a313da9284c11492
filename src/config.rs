//! The configuration: a TOML file, with the environment over it. Each module owns its own settings.

mod service_links;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use config::{ConfigError, File, FileFormat, Value, ValueKind};
use serde::Deserialize;

use service_links::is_service_link;

use crate::access::requests::Entitlement;
use crate::access::{ControllerName, UserName, listing};
use crate::backend::{Backend, CallCounts};
use crate::transport::{self, ControllerSettings, Credentials, Dialler};
use crate::{api, auth, jaas, jobs, juju, ledger, requests, settings, teams, telemetry, webhooks};

const PREFIX: &str = "JAG_";
/// Names the file, and so is no key in it.
pub const FILE_VARIABLE: &str = "JAG_CONFIG";
/// The keys that can be read from a file, by adding `_file`.
const FILE_KEYS: [&str; 9] = [
    "url",
    "secret",
    "password",
    "client_secret",
    "ca_cert",
    "database",
    "cert",
    "key",
    "jwks",
];
/// Those of terraform-provider-juju, and the key that each stands for.
const ADDRESSES: (&str, &str) = ("JUJU_CONTROLLER_ADDRESSES", "addresses");
const CA_CERT: (&str, &str) = ("JUJU_CA_CERT", "ca_cert");
const JUJU_ACCOUNT: [(&str, &str); 2] =
    [("JUJU_USERNAME", "username"), ("JUJU_PASSWORD", "password")];
const JAAS_ACCOUNT: [(&str, &str); 2] = [
    ("JUJU_CLIENT_ID", "client_id"),
    ("JUJU_CLIENT_SECRET", "client_secret"),
];

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub(crate) listen: String,
    pub(crate) database: ledger::Location,
    pub(crate) default_controller: Option<ControllerName>,
    #[serde(deserialize_with = "settings::list")]
    pub(crate) protected_users: Vec<UserName>,
    pub(crate) auth: auth::Settings,
    pub(crate) controllers: BTreeMap<ControllerName, ControllerSettings>,
    pub(crate) juju: transport::Settings,
    pub(crate) drift: jobs::DriftSettings,
    pub(crate) limits: api::Limits,
    pub(crate) scim: teams::ScimSettings,
    entitlements: Vec<requests::EntitlementSettings>,
    pub(crate) webhooks: Vec<webhooks::WebhookSettings>,
    pub(crate) tls: Option<api::TlsSettings>,
    pub(crate) cors: api::CorsSettings,
    pub(crate) log: telemetry::Settings,
    /// Where the settings came from, for messages.
    #[serde(skip)]
    pub(crate) source: String,
    /// Only the `demo` command sets it.
    #[serde(skip)]
    pub(crate) is_demo: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".into(),
            database: ledger::Location::Sqlite("gateway.db".into()),
            default_controller: None,
            protected_users: UserName::parse("admin").into_iter().collect(),
            auth: Default::default(),
            controllers: Default::default(),
            juju: Default::default(),
            drift: Default::default(),
            limits: Default::default(),
            scim: Default::default(),
            entitlements: Vec::new(),
            webhooks: Vec::new(),
            tls: None,
            cors: Default::default(),
            log: Default::default(),
            source: String::new(),
            is_demo: false,
        }
    }
}

type Variables = BTreeMap<String, String>;

impl Config {
    pub(crate) fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let variables: Variables = variables
            .filter(|(name, value)| name != FILE_VARIABLE && !is_service_link(name, value))
            .collect();
        let Some(file) = file else {
            return Self::merge(
                "",
                Path::new(""),
                &variables,
                "the environment (no --config was given)",
            );
        };
        let shown = file.display();
        let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {shown}"))?;
        let source = match variables.keys().any(|name| name.starts_with(PREFIX)) {
            true => format!("{shown} with the {PREFIX} variables"),
            false => shown.to_string(),
        };
        Self::merge(
            &text,
            file.parent().unwrap_or(Path::new("")),
            &variables,
            &source,
        )
    }

    /// From TOML alone, with file names relative to `folder`.
    pub fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        Self::merge(text, folder, &Variables::new(), "the configuration")
    }

    fn merge(
        text: &str,
        folder: &Path,
        variables: &Variables,
        source: &str,
    ) -> anyhow::Result<Self> {
        let merged = || {
            let file = config::Config::builder().add_source(File::from_str(text, FileFormat::Toml));
            let mut file = file.build().map_err(without_values)?;
            read_files(&mut file.cache, "", folder)?;
            let controllers = file.get_table("controllers").unwrap_or_default();
            let overrides = overrides(variables, &Vec::from_iter(controllers.into_keys()))?;
            let mut builder = config::Config::builder().add_source(file);
            for (key, value) in &overrides {
                builder = builder
                    .set_override(key, value.as_str())
                    .context(key.clone())?;
            }
            if builder
                .build_cloned()?
                .get_table("controllers")
                .unwrap_or_default()
                .is_empty()
            {
                for (key, value) in provider_controller(variables)? {
                    builder = builder.set_override(key, value)?;
                }
            }
            let parsed = serde_path_to_error::deserialize(builder.build()?);
            let mut config: Self = parsed.map_err(|error| {
                let key = error.path().to_string();
                without_values(error.into_inner()).context(key)
            })?;
            if !overrides.contains_key("database") {
                config.database.within(folder);
            }
            config.listen = config.listen.trim().to_owned();
            source.clone_into(&mut config.source);
            anyhow::Ok(config)
        };
        merged().with_context(|| source.to_owned())
    }

    pub(crate) fn entitlements(&self) -> anyhow::Result<Vec<Entitlement>> {
        requests::entitlements(&self.entitlements, &Vec::from_iter(self.controllers.keys()))
    }

    /// Dials nothing.
    pub(crate) fn controllers(&self, counts: &CallCounts) -> anyhow::Result<Vec<Arc<dyn Backend>>> {
        ensure!(
            !self.controllers.is_empty(),
            "controllers: there is none. Add a [controllers.NAME] table, or set \
             JUJU_CONTROLLER_ADDRESSES, JUJU_USERNAME, JUJU_PASSWORD, JUJU_CA_CERT. For JAAS, set \
             JUJU_CLIENT_ID and JUJU_CLIENT_SECRET in place of the name and password."
        );
        if let Some(name) = self
            .default_controller
            .as_ref()
            .filter(|name| !self.controllers.contains_key(name))
        {
            bail!(
                "default_controller: {name} is not one of: {}",
                listing(self.controllers.keys())
            );
        }
        let controllers = self.controllers.iter().map(|(name, own)| {
            let backend = self.backend(name.clone(), own, counts.clone());
            backend.map_err(|error| anyhow!("controllers.{name}.{error:#}"))
        });
        controllers.collect()
    }

    /// An error starts with the key at fault.
    fn backend(
        &self,
        name: ControllerName,
        own: &ControllerSettings,
        counts: CallCounts,
    ) -> anyhow::Result<Arc<dyn Backend>> {
        let (credentials, dialler) = (own.credentials()?, Dialler::new(own, self.juju)?);
        Ok(match credentials {
            Credentials::Juju { username, password } => {
                let account = (username, password);
                Arc::new(juju::Controller::new(
                    name, dialler, account, self.juju, counts,
                ))
            }
            Credentials::Jaas {
                client_id,
                client_secret,
            } => {
                let account = jaas::ServiceAccount::new(&client_id, client_secret)?;
                Arc::new(jaas::Jaas::new(name, dialler, account, self.juju, counts))
            }
        })
    }
}

/// The key without `_file`, if it is one that can be read from a file.
fn inline_key(key: &str) -> Option<&str> {
    let inline = key.strip_suffix("_file")?;
    let last = inline.rsplit('.').next()?;
    (FILE_KEYS.contains(&last) && !key.contains(".claims.")).then_some(inline)
}

fn read(key: &str, path: PathBuf) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(&path);
    let text = text.with_context(|| format!("{key}: cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Replaces each `KEY_file` under `value` with `KEY`, holding the file's text.
fn read_files(value: &mut Value, at: &str, folder: &Path) -> anyhow::Result<()> {
    match &mut value.kind {
        ValueKind::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                read_files(
                    item,
                    &format!("{}[{index}].", at.trim_end_matches('.')),
                    folder,
                )?;
            }
        }
        ValueKind::Table(table) => {
            for (name, mut item) in std::mem::take(table) {
                let key = format!("{at}{name}");
                read_files(&mut item, &format!("{key}."), folder)?;
                let (name, item) = match inline_key(&key) {
                    Some(inline) => (
                        &inline[at.len()..],
                        read(&key, folder.join(item.to_string()))?.into(),
                    ),
                    None => (name.as_str(), item),
                };
                ensure!(
                    table.insert(name.to_owned(), item).is_none(),
                    "{at}{name}: set it or {name}_file, not both"
                );
            }
        }
        _ => {}
    }
    Ok(())
}

/// `AUTH__ISSUERS__0__URL` is `auth.issuers[0].url`. A shell takes no hyphen in a name, so
/// `CONTROLLERS__PROD_EU` also finds the file's controller `prod-eu`.
fn key_of(path: &str, controllers: &[String]) -> String {
    let mut key = String::new();
    for part in path.to_ascii_lowercase().split("__") {
        let is_it = |name: &&String| name.replace('-', "_").eq_ignore_ascii_case(part);
        key = match (key.as_str(), part.parse::<u8>()) {
            ("", _) => part.to_owned(),
            ("controllers", _) => format!(
                "{key}.{}",
                controllers.iter().find(is_it).map_or(part, String::as_str)
            ),
            (_, Ok(index)) => format!("{key}[{index}]"),
            _ => format!("{key}.{part}"),
        };
    }
    key
}

fn overrides(variables: &Variables, controllers: &[String]) -> anyhow::Result<Variables> {
    let mut overrides = Variables::new();
    for (name, value) in variables {
        let Some(path) = name.strip_prefix(PREFIX) else {
            continue;
        };
        let key = key_of(path, controllers);
        let (key, value) = match inline_key(&key) {
            Some(inline) => (inline.to_owned(), read(name, value.trim().into())?),
            None => (key, value.clone()),
        };
        ensure!(
            overrides.insert(key, value).is_none(),
            "{name}: its key is set twice"
        );
    }
    Ok(overrides)
}

/// The settings of the controller that the provider's variables describe, if they do.
fn provider_controller(variables: &Variables) -> anyhow::Result<Vec<(String, &str)>> {
    let value = |name| {
        variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    };
    if value(ADDRESSES.0).is_none() {
        return Ok(Vec::new());
    }
    // A shell can hold both accounts, and earlier releases read only Juju's.
    let is_set =
        |account: [(&'static str, &str); 2]| account.iter().any(|one| value(one.0).is_some());
    let account = match is_set(JAAS_ACCOUNT) && !is_set(JUJU_ACCOUNT) {
        true => JAAS_ACCOUNT,
        false => JUJU_ACCOUNT,
    };
    // Without a CA, the system's roots vouch for the controller.
    let ca_cert = value(CA_CERT.0).map(|_| CA_CERT);
    let given = [ADDRESSES].into_iter().chain(account).chain(ca_cert);
    let settings = given.map(|(name, key)| {
        let value =
            value(name).with_context(|| format!("JUJU_CONTROLLER_ADDRESSES needs {name} too"))?;
        Ok((format!("controllers.default.{key}"), value))
    });
    settings.collect()
}

/// The libraries quote the line or value at fault, which may be a secret.
fn without_values(error: ConfigError) -> anyhow::Error {
    match error {
        ConfigError::At { error, .. } => without_values(*error),
        ConfigError::Type { expected, .. } => anyhow!("expected {expected}"),
        ConfigError::FileParse { cause, .. } => {
            let message = cause.to_string();
            let unquoted = message
                .lines()
                .filter(|line| !line.contains('|') && !line.is_empty());
            anyhow!("{}", Vec::from_iter(unquoted).join(": "))
        }
        ConfigError::Message(message) if message.starts_with("invalid type") => {
            let expected = message.rsplit(", expected ").next().unwrap_or_default();
            anyhow!(
                "expected {}",
                if expected.starts_with("struct") {
                    "a table"
                } else {
                    expected
                }
            )
        }
        other => anyhow!("{other}"),
    }
}
