//! One user across many targets.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use super::grant::{GrantList, Viewer};
use super::notice::{notices, unread};
use crate::access::{State, TargetState, UserName};
use crate::backend::Gap;

/// Everything that a user holds.
#[derive(Serialize, ToSchema)]
pub(in crate::api) struct UserAccess {
    #[schema(example = "bob")]
    user: String,
    /// Whether the user was offboarded, and can be given nothing.
    blocked: bool,
    #[serde(flatten)]
    grants: GrantList,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct Offboarding {
    #[serde(flatten)]
    user: UserAccess,
    /// True only if no access remains, not even through `everyone@external` or a group or role of JAAS,
    /// and everything could be read.
    pub complete: bool,
    #[serde(flatten)]
    effects: Effects,
}

/// The claims of one set for one user.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct UserGrants {
    #[schema(example = "bob")]
    user: String,
    #[schema(example = "local:portal")]
    manager: String,
    #[schema(example = "user")]
    set: String,
    bindings: Vec<UserBinding>,
    #[serde(flatten)]
    grants: GrantList,
}

#[derive(Hash, Serialize, ToSchema)]
struct UserBinding {
    #[schema(example = "model")]
    kind: &'static str,
    /// Target IDs.
    targets: Vec<String>,
    #[schema(example = "read")]
    access: &'static str,
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
    #[schema(required)]
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct UserGrantsResult {
    #[serde(flatten)]
    pub grants: UserGrants,
    #[serde(flatten)]
    pub effects: Effects,
}

impl Offboarding {
    pub fn new(mut user: UserAccess, is_pending: bool, effects: Effects) -> Self {
        let remains = &mut user.grants;
        if is_pending {
            remains.state = State::Pending;
        }
        Self {
            complete: remains.grants.is_empty() && remains.incomplete.is_empty(),
            user,
            effects,
        }
    }
}

impl Viewer<'_> {
    pub fn user(
        self,
        user: &UserName,
        blocked: bool,
        target_states: &[&TargetState],
        gaps: Vec<Gap>,
    ) -> UserAccess {
        let grants = target_states
            .iter()
            .filter_map(|target_state| self.grant_of(target_state, user));
        UserAccess {
            user: user.to_string(),
            blocked,
            grants: GrantList::new(grants, notices(gaps)),
        }
    }

    pub fn user_grants(self, user: &UserName, target_states: &[&TargetState]) -> UserGrants {
        let mut targets = BTreeMap::<_, BTreeSet<_>>::new();
        for target_state in target_states {
            let claim = target_state
                .grant(user)
                .and_then(|(_, grant)| grant.claims.get(self.holder));
            if let Some(claim) = claim {
                let id = &target_state.target().id;
                targets
                    .entry((id.kind(), &claim.terms))
                    .or_default()
                    .insert(id.to_string());
            }
        }
        let bindings = targets
            .into_iter()
            .map(|((kind, terms), targets)| UserBinding {
                kind: kind.as_str(),
                targets: targets.into_iter().collect(),
                access: terms.level.as_str(),
                expires_at: terms.expires_at,
                reason: terms.reason.as_deref().map(Into::into),
            });
        let target_states = target_states.iter().copied();
        UserGrants {
            user: user.to_string(),
            manager: self.holder.manager.to_string(),
            set: self.holder.set.to_string(),
            bindings: bindings.collect(),
            grants: GrantList::new(self.claimed(target_states.clone()), unread(target_states)),
        }
    }
}
