//! One user's access to one target.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use super::notice::{Notice, unread};
use crate::access::{
    self, Holder, Level, Protection, Scope, State, TargetRecord, TargetState, UserName,
};
use crate::ledger::{StoredClaim, Uninterpreted};

/// One user's access to one target.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Grant {
    #[schema(example = "model~prod~alice~web~bob")]
    pub id: String,
    #[schema(example = "model")]
    pub kind: &'static str,
    #[schema(example = "prod:alice/web")]
    pub target: String,
    #[schema(example = "model~prod~alice~web")]
    pub target_id: String,
    #[schema(required)]
    pub target_uuid: Option<String>,
    #[schema(example = "bob")]
    pub user: String,
    /// The level of the caller's own claim, whose expiry and reason follow.
    #[schema(required, value_type = Option<String>, example = "write")]
    access: Option<Cow<'static, str>>,
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
    #[schema(required, example = "OPS-12")]
    reason: Option<String>,
    /// What Juju holds.
    #[schema(required, example = "write")]
    pub live_access: Option<String>,
    /// What the gateway did not give.
    #[schema(required, example = "read")]
    pub outside_access: Option<String>,
    #[schema(required, value_type = Option<DateTime<Utc>>)]
    observed_at: ObservedAt,
    /// The first that applies of `target_gone`, `abandoned`, `pending`, `unverified`, `drifted`,
    /// `unmanaged` and `in_sync`.
    #[schema(value_type = String, example = "in_sync")]
    pub state: Cow<'static, str>,
    /// Whether the outside access is of a kind that the gateway never removes.
    pub protected: bool,
    #[schema(required)]
    pending: Option<Pending>,
    /// Every manager's claims.
    pub claims: Vec<Claim>,
}

/// Every read moves it, so it is no part of an ETag.
#[derive(Serialize)]
struct ObservedAt(Option<DateTime<Utc>>);

impl Hash for ObservedAt {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Work that a job will finish.
#[derive(Hash, Serialize, ToSchema)]
struct Pending {
    /// The level that it is heading for.
    #[schema(required)]
    access: Option<&'static str>,
    since: DateTime<Utc>,
    #[schema(required)]
    last_error: Option<String>,
}

/// One manager's wish that a grant be at least at some level.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Claim {
    #[schema(example = "local:portal")]
    pub manager: String,
    #[schema(example = "default")]
    pub set: String,
    #[schema(value_type = String, example = "write")]
    pub access: Cow<'static, str>,
    #[schema(required)]
    pub expires_at: Option<DateTime<Utc>>,
    #[schema(required)]
    pub reason: Option<String>,
    #[schema(example = "local:portal")]
    pub actor: String,
    #[schema(required)]
    pub on_behalf_of: Option<String>,
    pub created_at: DateTime<Utc>,
    via: Via,
}

/// How a declared set gives a claim.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Via {
    /// Null unless it is through a group.
    #[schema(required, example = "web-team")]
    group: Option<String>,
    /// Null unless a pattern matches the target.
    #[schema(required, example = "model~prod~alice~*")]
    pattern: Option<String>,
}

impl From<Option<&access::Via>> for Via {
    fn from(via: Option<&access::Via>) -> Self {
        Self {
            group: via.and_then(|via| via.group.as_deref()).map(Into::into),
            pattern: via.and_then(|via| via.pattern.as_deref()).map(Into::into),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct GrantResult {
    #[serde(flatten)]
    pub grant: Grant,
    #[serde(flatten)]
    pub effects: Effects,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct GrantsResult {
    #[serde(flatten)]
    pub grants: GrantList,
    #[serde(flatten)]
    pub effects: Effects,
}

/// Several grants.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct GrantList {
    /// `pending` if any grant is; otherwise the first of `target_gone`, `abandoned`, `unverified`
    /// and `drifted` that one is in; otherwise `in_sync`.
    #[schema(value_type = String, example = "in_sync")]
    pub(super) state: State,
    pub(super) grants: Vec<Grant>,
    /// The controllers and targets that could not be read in full.
    pub(super) incomplete: Vec<Notice>,
}

impl GrantList {
    pub(super) fn new(grants: impl IntoIterator<Item = Grant>, incomplete: Vec<Notice>) -> Self {
        let mut grants = Vec::from_iter(grants);
        grants.sort_by(|one, other| {
            (&one.target_id, &one.user).cmp(&(&other.target_id, &other.user))
        });
        let states = grants.iter().filter_map(|grant| State::named(&grant.state));
        let states = states.filter(|&state| state != State::Unmanaged);
        let state = states.min_by_key(|&state| (state != State::Pending, state));
        Self {
            state: state.unwrap_or(State::InSync),
            grants,
            incomplete,
        }
    }
}

/// Shows records to one set of one manager.
#[derive(Clone, Copy)]
pub(in crate::api) struct Viewer<'a> {
    pub holder: &'a Holder,
    pub protection: &'a Protection,
    pub scope: &'a Scope,
}

impl Viewer<'_> {
    pub fn sees(self, target_state: &TargetState, user: &UserName) -> bool {
        self.scope.allows_user(user, target_state.target().naming)
    }

    pub fn grant(self, record: &TargetRecord, user: &UserName, grant: &access::Grant) -> Grant {
        let (target, rules) = (&record.target, self.protection.rules(record, user));
        let own = grant.claims.get(self.holder).map(|claim| &claim.terms);
        let state = match record.gone_at {
            Some(_) => State::TargetGone,
            None => grant.state(rules),
        };
        let was_surveyed = !grant.unverified && grant.work.is_none();
        let work = grant.work.as_ref().filter(|_| state != State::TargetGone);
        let target_id = target.id.to_string();
        Grant {
            id: format!("{target_id}~{user}"),
            kind: target.kind().as_str(),
            target: target.id.spelling(),
            target_id,
            target_uuid: target.uuid().map(str::to_owned),
            user: user.to_string(),
            access: own.map(|terms| terms.level.as_str().into()),
            expires_at: own.and_then(|terms| terms.expires_at),
            reason: own.and_then(|terms| terms.reason.as_deref().map(Into::into)),
            live_access: grant.live_name(),
            outside_access: grant.outside_name(),
            observed_at: ObservedAt(
                grant
                    .observed_at
                    .max(record.surveyed_at.filter(|_| was_surveyed)),
            ),
            state: state.as_str().into(),
            protected: grant.is_protected(rules),
            pending: work.map(|work| Pending {
                access: grant.heading(rules).map(Level::as_str),
                since: work.since,
                last_error: work.last_error.clone(),
            }),
            claims: grant
                .claims
                .iter()
                .map(|(holder, claim)| (holder, &**claim).into())
                .collect(),
        }
    }

    /// A grant from a list, with what a later release wrote in it as that stands.
    pub fn listed(
        self,
        record: &TargetRecord,
        user: &UserName,
        grant: &access::Grant,
        rest: &Uninterpreted,
    ) -> Grant {
        let mut shown = self.grant(record, user, grant);
        if let Some(state) = rest.state().filter(|_| record.gone_at.is_none()) {
            shown.state = state.to_owned().into();
        }
        shown.live_access = rest.live.clone().or(shown.live_access);
        shown.outside_access = rest.outside.clone().or(shown.outside_access);
        for (holder, claim) in &rest.claims {
            if holder == self.holder {
                shown.access = Some(claim.level.clone().into());
                shown.expires_at = claim.expires_at();
                shown.reason.clone_from(&claim.reason);
            }
            shown.claims.push((holder, claim).into());
        }
        shown
    }

    pub fn grant_of(self, target_state: &TargetState, user: &UserName) -> Option<Grant> {
        let (user, grant) = target_state.grant(user)?;
        Some(self.grant(&target_state.record, user, grant))
    }

    /// The grants that a write claimed or released.
    pub fn addressed(self, plan: &access::Plan) -> GrantList {
        let grants = plan.target_states().flat_map(|target_state| {
            let moves = target_state
                .moves
                .iter()
                .filter(|(_, grant_move)| grant_move.is_addressed());
            moves.map(move |(user, grant_move)| {
                self.grant(&target_state.record, user, grant_move.grant())
            })
        });
        GrantList::new(grants, unread(plan.target_states()))
    }

    /// The grants that the set claims, and those that a write has left pending.
    pub(super) fn claimed<'s>(
        self,
        target_states: impl Iterator<Item = &'s TargetState>,
    ) -> Vec<Grant> {
        let grants = target_states.flat_map(|target_state| {
            let moves = target_state.moves.iter().filter(move |(user, grant_move)| {
                let is_pending = grant_move.is_pending() && !target_state.is_gone();
                (is_pending || grant_move.grant().claims.contains_key(self.holder))
                    && self.sees(target_state, user)
            });
            moves.map(move |(user, grant_move)| {
                self.grant(&target_state.record, user, grant_move.grant())
            })
        });
        grants.collect()
    }
}

impl From<(&Holder, &access::Claim)> for Claim {
    fn from((holder, claim): (&Holder, &access::Claim)) -> Self {
        Self {
            manager: holder.manager.to_string(),
            set: holder.set.to_string(),
            access: claim.terms.level.as_str().into(),
            expires_at: claim.terms.expires_at,
            reason: claim.terms.reason.as_deref().map(Into::into),
            actor: claim.actor.to_string(),
            on_behalf_of: claim.on_behalf_of.as_deref().map(Into::into),
            created_at: claim.created_at,
            via: claim.terms.via.as_deref().into(),
        }
    }
}

impl From<(&Holder, &StoredClaim)> for Claim {
    fn from((holder, claim): (&Holder, &StoredClaim)) -> Self {
        Self {
            manager: holder.manager.to_string(),
            set: holder.set.to_string(),
            access: claim.level.clone().into(),
            expires_at: claim.expires_at(),
            reason: claim.reason.clone(),
            actor: claim.actor.clone(),
            on_behalf_of: claim.on_behalf_of.clone(),
            created_at: claim.created_at,
            via: claim.via().as_deref().into(),
        }
    }
}
