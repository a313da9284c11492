//! A target, and everyone's access to it.

use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use super::grant::{GrantList, Viewer};
use super::notice::{Notice, unread};
use crate::access::{self, TargetState};

/// A model, offer, cloud or controller.
#[derive(Serialize, ToSchema)]
pub(in crate::api) struct Target {
    #[schema(example = "model~prod~alice~web")]
    id: String,
    #[schema(example = "model")]
    kind: &'static str,
    /// Juju's spelling.
    #[schema(example = "prod:alice/web")]
    target: String,
    #[schema(example = "prod")]
    controller: String,
    #[schema(required, example = "alice")]
    owner: Option<String>,
    #[schema(example = "web")]
    name: String,
    #[schema(required)]
    uuid: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct TargetAccess {
    #[serde(flatten)]
    target: Target,
    #[schema(required)]
    exclusive_holder: Option<Holder>,
    #[serde(flatten)]
    grants: GrantList,
}

/// One set of one manager.
#[derive(Serialize, ToSchema)]
pub(super) struct Holder {
    manager: String,
    set: String,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct TargetResult {
    #[serde(flatten)]
    pub target: TargetAccess,
    #[serde(flatten)]
    pub effects: Effects,
}

impl From<&access::Holder> for Holder {
    fn from(holder: &access::Holder) -> Self {
        Self {
            manager: holder.manager.to_string(),
            set: holder.set.to_string(),
        }
    }
}

impl From<&access::Target> for Target {
    fn from(target: &access::Target) -> Self {
        let id = &target.id;
        Self {
            id: id.to_string(),
            kind: id.kind().as_str(),
            target: id.spelling(),
            controller: id.controller.to_string(),
            owner: id.owner().map(ToString::to_string),
            name: id.name().to_owned(),
            uuid: target.uuid().map(str::to_owned),
        }
    }
}

/// What a list of everyone on the target may lack.
pub(super) fn omissions(target_state: &TargetState) -> Vec<Notice> {
    let mut notices = unread([target_state].into_iter());
    let unlistable = target_state
        .snapshot()
        .and_then(|snapshot| snapshot.unlistable);
    notices.extend(unlistable.map(|whom| Notice {
        id: target_state.target().id.to_string(),
        code: "unlistable",
        detail: format!("Juju does not list the access of {whom}."),
    }));
    notices
}

impl Viewer<'_> {
    pub fn target(self, target_state: &TargetState) -> TargetAccess {
        let moves = target_state
            .moves
            .iter()
            .filter(|(user, one)| !one.grant().is_vacant() && self.sees(target_state, user));
        let grants = moves
            .map(|(user, grant_move)| self.grant(&target_state.record, user, grant_move.grant()));
        TargetAccess {
            target: target_state.target().into(),
            exclusive_holder: target_state.record.exclusive.as_ref().map(Into::into),
            grants: GrantList::new(grants, omissions(target_state)),
        }
    }
}
