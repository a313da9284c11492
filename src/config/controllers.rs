//! Making a client for each configured controller.

use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};

use super::Config;
use crate::access::{ControllerName, listing};
use crate::backend::{Backend, CallCounts};
use crate::transport::{ControllerSettings, Credentials, Dialler};
use crate::{jaas, juju};

impl Config {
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
