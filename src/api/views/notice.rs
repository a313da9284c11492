//! Warnings, items at fault, and what could not be read.

use serde::Serialize;
use utoipa::ToSchema;

use crate::access::{self, Culprit, TargetState};
use crate::backend::Gap;
use crate::query::gap_in;

/// A remark about one grant, target or controller.
#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Notice {
    #[schema(example = "model~prod~alice~web~bob")]
    pub(super) id: String,
    #[schema(example = "higher-access-remains")]
    pub(super) code: &'static str,
    #[schema(example = "bob keeps read: read was given outside the gateway.")]
    pub(super) detail: String,
}

impl From<Culprit> for Notice {
    fn from(Culprit { id, code, detail }: Culprit) -> Self {
        let code = code.as_str();
        Self { id, code, detail }
    }
}

impl From<access::Warning> for Notice {
    fn from(access::Warning { id, code, detail }: access::Warning) -> Self {
        let code = code.as_str();
        Self { id, code, detail }
    }
}

impl From<Gap> for Notice {
    fn from(gap: Gap) -> Self {
        gap.error.about(gap.id).into()
    }
}

pub(in crate::api) fn notices(items: impl IntoIterator<Item = impl Into<Notice>>) -> Vec<Notice> {
    items.into_iter().map(Into::into).collect()
}

/// The targets that could not be read.
pub(super) fn unread<'a>(target_states: impl Iterator<Item = &'a TargetState>) -> Vec<Notice> {
    notices(target_states.filter_map(|target_state| gap_in(target_state, None)))
}
