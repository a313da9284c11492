//! A request for access.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use crate::access::requests::{self, RequestState};
use crate::access::{State, Time};

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct AccessRequest {
    /// It is also the set of the claim, whose manager is `entitlement:NAME`.
    id: String,
    /// `waiting`, `granted`, `denied`, `withdrawn`, `lapsed`, `failed` or `ended`.
    #[schema(value_type = String, example = "waiting")]
    state: RequestState,
    #[schema(example = "bob")]
    user: String,
    #[schema(example = "local:bob")]
    actor: String,
    #[schema(example = "model~prod~alice~web")]
    target_id: String,
    #[schema(required)]
    target_uuid: Option<String>,
    #[schema(example = "admin")]
    access: &'static str,
    #[schema(example = "1h")]
    ttl: String,
    reason: String,
    #[schema(example = "prod-admin")]
    entitlement: String,
    approvals: Vec<Approval>,
    approvals_needed: usize,
    created_at: DateTime<Utc>,
    /// Until when it waits.
    lapses_at: DateTime<Utc>,
    /// When the access ends, once it is granted.
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
    /// Why it is over, for people.
    #[schema(required)]
    outcome: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Approval {
    #[schema(example = "alice")]
    user: String,
    actor: String,
    time: DateTime<Utc>,
    #[schema(required)]
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct RequestStatus {
    #[serde(flatten)]
    request: AccessRequest,
    /// Whether Juju has yet to follow: a job will raise or lower the user, unless an admin has
    /// abandoned that.
    pending: bool,
    /// Whether an admin has abandoned the change, so that waiting is of no use.
    abandoned: bool,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct RequestResult {
    #[serde(flatten)]
    pub status: RequestStatus,
    #[serde(flatten)]
    pub effects: Effects,
}

impl RequestStatus {
    /// `lag` is its grant's state, while Juju has yet to follow it.
    pub fn new(request: &requests::AccessRequest, lag: Option<State>, now: Time) -> Self {
        Self {
            request: AccessRequest::new(request, now),
            pending: lag.is_some(),
            abandoned: lag == Some(State::Abandoned),
        }
    }
}

impl AccessRequest {
    pub fn new(request: &requests::AccessRequest, now: Time) -> Self {
        let asked = &request.asked;
        let approvals = asked.approvals.iter().map(|one| Approval {
            user: one.approver.user.to_string(),
            actor: one.approver.actor.to_string(),
            time: one.at,
            reason: one.reason.as_deref().map(Into::into),
        });
        Self {
            id: request.id.to_string(),
            state: request.state_at(now),
            user: asked.requester.user.to_string(),
            actor: asked.requester.actor.to_string(),
            target_id: asked.target.id.to_string(),
            target_uuid: asked.target.uuid().map(Into::into),
            access: asked.level.as_str(),
            ttl: humantime::format_duration(asked.ttl).to_string(),
            reason: asked.reason.to_string(),
            entitlement: asked.entitlement.to_string(),
            approvals: approvals.collect(),
            approvals_needed: asked.approvals_needed,
            created_at: asked.created_at,
            lapses_at: asked.lapses_at,
            expires_at: asked.expires_at,
            outcome: request.outcome.as_deref().map(Into::into),
        }
    }
}
