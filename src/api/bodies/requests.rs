//! Asking for access, and deciding on that.

use std::time::Duration;

use serde::Deserialize;
use utoipa::ToSchema;

use super::fields::{parse_kind, required_text};
use crate::access::{Error, SetName, TargetRef};
use crate::api::json::RequestBody;
use crate::requests::Asking;
use crate::settings::parse_duration;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"kind": "model", "target": "prod:alice/web", "access": "admin", "ttl": "1h", "reason": "INC-7"})))]
pub(in crate::api) struct NewRequest {
    /// `model`, `offer`, `cloud` or `controller`. Not needed with a target ID.
    kind: Option<String>,
    /// A target ID, or Juju's spelling such as `prod:alice/web`.
    target: String,
    access: String,
    /// How long the access lasts from its approval, such as `1h`.
    ttl: String,
    /// Why, for the approvers and the audit trail.
    reason: String,
    /// Which one, if several fit.
    entitlement: Option<String>,
}

/// The body may be left out.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"reason": "Checked with the incident's lead"})))]
pub(in crate::api) struct Reasoned {
    /// Why, for the audit trail.
    pub reason: Option<String>,
}

impl RequestBody for NewRequest {}

impl RequestBody for Reasoned {}

impl NewRequest {
    pub fn parse(&self) -> Result<Asking, Error> {
        let target = TargetRef::parse(parse_kind(&self.kind)?, &self.target);
        let target = target.map_err(|error| error.at("target"))?;
        let ttl = parse_duration(&self.ttl).map_err(|why| Error::invalid(why).at("ttl"))?;
        let entitlement = self.entitlement.as_deref().map(SetName::parse).transpose();
        Ok(Asking {
            level: target
                .kind()
                .level(&self.access)
                .map_err(|error| error.at("access"))?,
            target,
            // As the ledger stores times.
            ttl: Duration::from_millis(ttl.as_millis() as u64),
            reason: required_text(&self.reason).map_err(|error| error.at("reason"))?,
            entitlement: entitlement.map_err(|error| error.at("entitlement"))?,
        })
    }
}
