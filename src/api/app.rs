//! The state that every request shares.

use std::collections::HashMap;
use std::sync::Arc;

use super::metrics::Metrics;
use super::settings::Limits;
use crate::access::{ControllerName, Error, Protection, Scope, Text};
use crate::auth::{Authenticator, RecallWatch};
use crate::directory::Directory;
use crate::ledger::Ledger;
use crate::requests::Requests;
use crate::runtime::{Clock, Guarded, Tasks};
use crate::teams::Teams;
use crate::write::Writer;

/// What the routes work with.
pub struct Services {
    pub directory: Arc<Directory>,
    pub ledger: Arc<Ledger>,
    pub clock: Clock,
    pub protection: Arc<Protection>,
    pub writer: Arc<Writer>,
    pub teams: Arc<Teams>,
    pub authenticator: Authenticator,
    pub recalls: RecallWatch,
    pub requests: Arc<Requests>,
    pub metrics: Metrics,
    pub limits: Limits,
    pub tasks: Tasks,
    /// Whether the console may take a token from a link.
    pub is_demo: bool,
}

impl Services {
    /// For a filter on the ledger, where a mistyped name would pass for a controller with no access.
    pub(super) async fn require_known(
        &self,
        name: &ControllerName,
        scope: &Scope,
    ) -> Result<(), Error> {
        if !scope.reaches(name) {
            return Err(Scope::refusal(name));
        }
        match self.directory.controller(name, scope) {
            Err(error) if !self.ledger.knows_controller(name).await? => Err(error),
            _ => Ok(()),
        }
    }
}

pub(super) struct App {
    pub services: Services,
    /// Requests by manager.
    pub in_flight: Guarded<HashMap<Text, u32>>,
    /// The OpenAPI document.
    pub document: &'static str,
}

impl std::ops::Deref for App {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}

/// Always the gateway's own, so that no caller can tie its changes to another's request.
#[derive(Clone)]
pub(super) struct RequestId(pub Text);
