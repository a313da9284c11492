//! The claims of one set on one target.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use super::grant::{GrantList, Viewer};
use super::notice::unread;
use super::target::omissions;
use crate::access::TargetState;

/// The claims of one set on one target.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Policy {
    #[schema(example = "model")]
    kind: &'static str,
    #[schema(example = "prod:alice/web")]
    target: String,
    #[schema(example = "model~prod~alice~web")]
    target_id: String,
    #[schema(required)]
    target_uuid: Option<String>,
    #[schema(example = "local:portal")]
    manager: String,
    #[schema(example = "policy")]
    set: String,
    exclusive: bool,
    /// The other managers whose claims an exclusive policy lets stand.
    allow_managers: Vec<String>,
    /// From the lowest level to the highest.
    bindings: Vec<Binding>,
    #[serde(flatten)]
    grants: GrantList,
}

#[derive(Hash, Serialize, ToSchema)]
struct Binding {
    #[schema(example = "read")]
    access: &'static str,
    users: Vec<String>,
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
    #[schema(required)]
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct PolicyResult {
    #[serde(flatten)]
    pub policy: Policy,
    #[serde(flatten)]
    pub effects: Effects,
}

impl Viewer<'_> {
    pub fn policy(self, target_state: &TargetState) -> Policy {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for (user, claim) in target_state
            .claims_of(self.holder)
            .filter(|(user, _)| self.sees(target_state, user))
        {
            users
                .entry(&claim.terms)
                .or_default()
                .push(user.to_string());
        }
        let bindings = users.into_iter().map(|(terms, users)| Binding {
            access: terms.level.as_str(),
            users,
            expires_at: terms.expires_at,
            reason: terms.reason.as_deref().map(Into::into),
        });
        let (target, target_states) = (target_state.target(), [target_state].into_iter());
        let exclusive = target_state.record.exclusive.as_ref() == Some(self.holder);
        // Only an exclusive policy says anything about the users whom it does not name.
        let incomplete = if exclusive {
            omissions(target_state)
        } else {
            unread(target_states.clone())
        };
        let allowed = target_state
            .record
            .allow_managers
            .iter()
            .filter(|_| exclusive);
        Policy {
            kind: target.kind().as_str(),
            target: target.id.spelling(),
            target_id: target.id.to_string(),
            target_uuid: target.uuid().map(str::to_owned),
            manager: self.holder.manager.to_string(),
            set: self.holder.set.to_string(),
            exclusive,
            allow_managers: allowed.map(ToString::to_string).collect(),
            bindings: bindings.collect(),
            grants: GrantList::new(self.claimed(target_states), incomplete),
        }
    }
}
