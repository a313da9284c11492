//! A target, and everyone's access to it.

use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use super::grant::{GrantList, Viewer};
use super::notice::{Notice, unread};
use crate::access::{self, Sheet};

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
struct Holder {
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
pub(super) fn omissions(sheet: &Sheet) -> Vec<Notice> {
    let mut notices = unread([sheet].into_iter());
    let unlistable = sheet.snapshot().and_then(|snapshot| snapshot.unlistable);
    notices.extend(unlistable.map(|whom| Notice {
        id: sheet.target().id.to_string(),
        code: "unlistable",
        detail: format!("Juju does not list the access of {whom}."),
    }));
    notices
}

impl Viewer<'_> {
    pub fn target(self, sheet: &Sheet) -> TargetAccess {
        let entries = sheet
            .entries
            .iter()
            .filter(|(_, entry)| !entry.grant().is_vacant());
        let grants = entries.map(|(user, entry)| self.grant(&sheet.record, user, entry.grant()));
        TargetAccess {
            target: sheet.target().into(),
            exclusive_holder: sheet.record.exclusive.as_ref().map(|holder| Holder {
                manager: holder.manager.clone(),
                set: holder.set.to_string(),
            }),
            grants: GrantList::new(grants, omissions(sheet)),
        }
    }
}
