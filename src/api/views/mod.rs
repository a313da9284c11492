//! What answers hold. Levels, kinds, states, codes and actions are open strings, so that a new
//! value breaks no generated client.

mod grant;
mod lists;
mod policy;
mod target;
mod user;

use serde::Serialize;
use utoipa::ToSchema;

pub(super) use grant::{Grant, GrantResult, GrantsResult, Viewer};
pub(super) use lists::{AuditPage, AuditRecord, Controller, ControllerPage, GrantPage, TargetPage};
pub(super) use policy::{Policy, PolicyResult};
pub(super) use target::{Target, TargetAccess, TargetResult};
pub(super) use user::{Offboarding, UserAccess, UserGrants, UserGrantsResult};

use crate::access::{self, Culprit, Level, Sheet, State};
use crate::backend::Gap;
use crate::query::gap_in;

/// A remark about one grant, target or controller.
#[derive(Serialize, ToSchema)]
pub(super) struct Notice {
    #[schema(example = "model~prod~alice~web~bob")]
    id: String,
    #[schema(example = "higher-access-remains")]
    code: &'static str,
    #[schema(example = "bob keeps read: read was given outside the gateway.")]
    detail: String,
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

pub(super) fn notices(items: impl IntoIterator<Item = impl Into<Notice>>) -> Vec<Notice> {
    items.into_iter().map(Into::into).collect()
}

/// A level that moved in Juju.
#[derive(Serialize, ToSchema)]
pub(super) struct Change {
    #[schema(example = "model~prod~alice~web~bob")]
    id: String,
    #[schema(required, example = "read")]
    before: Option<&'static str>,
    #[schema(required, example = "write")]
    after: Option<&'static str>,
}

/// What a write did, or in a dry run would do.
#[derive(Serialize, ToSchema)]
pub(super) struct Effects {
    dry_run: bool,
    changes: Vec<Change>,
    warnings: Vec<Notice>,
}

impl Effects {
    pub fn new<'a>(
        dry_run: bool,
        sheets: impl Iterator<Item = &'a Sheet>,
        warnings: Vec<access::Warning>,
    ) -> Self {
        let changes = sheets.flat_map(|sheet| {
            sheet.entries.iter().filter_map(|(user, entry)| {
                let (before, after) = entry.movement()?;
                Some(Change {
                    id: format!("{}~{user}", sheet.target().id),
                    before: before.map(Level::as_str),
                    after: after.map(Level::as_str),
                })
            })
        });
        let mut changes = Vec::from_iter(changes);
        changes.sort_by(|one, other| one.id.cmp(&other.id));
        Self {
            dry_run,
            changes,
            warnings: notices(warnings),
        }
    }
}

/// Several grants.
#[derive(Serialize, ToSchema)]
pub(super) struct GrantList {
    /// `pending` if any grant is; otherwise the first of `target_gone`, `unverified` and `drifted`
    /// that one is in; otherwise `in_sync`.
    #[schema(value_type = String, example = "in_sync")]
    state: State,
    grants: Vec<Grant>,
    /// The controllers and targets that could not be read in full.
    incomplete: Vec<Notice>,
}

impl GrantList {
    fn new(grants: impl IntoIterator<Item = Grant>, incomplete: Vec<Notice>) -> Self {
        let mut grants = Vec::from_iter(grants);
        grants.sort_by(|one, other| {
            (&one.target_id, &one.user).cmp(&(&other.target_id, &other.user))
        });
        let states = grants.iter().map(|grant| grant.state);
        let states = states.filter(|&state| state != State::Unmanaged);
        let state = states.min_by_key(|&state| (state != State::Pending, state));
        Self {
            state: state.unwrap_or(State::InSync),
            grants,
            incomplete,
        }
    }
}

/// The sheets whose targets could not be read.
fn unread<'a>(sheets: impl Iterator<Item = &'a Sheet>) -> Vec<Notice> {
    notices(sheets.filter_map(|sheet| gap_in(sheet, None)))
}
