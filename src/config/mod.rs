//! The configuration: a TOML file, with the environment over it. Each module owns its own settings.

mod controllers;
mod environment;
mod files;
mod service_links;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow};
use config::{ConfigError, File, FileFormat};
use serde::Deserialize;

use environment::{PREFIX, Variables, overrides, provider_controller};
use files::read_files;
use service_links::is_service_link;

use crate::access::requests::Entitlement;
use crate::access::{ControllerName, UserName};
use crate::transport::{self, ControllerSettings};
use crate::{api, auth, jobs, ledger, requests, settings, teams, telemetry, webhooks};

/// Names the file, and so is no key in it.
pub const FILE_VARIABLE: &str = "JAG_CONFIG";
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
