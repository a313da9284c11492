//! What a write adds to its answer.

use serde::Serialize;
use utoipa::ToSchema;

use super::notice::{Notice, notices};
use crate::access::{self, Level, TargetState};
use crate::teams::Report;

/// A level that moved in Juju.
#[derive(Serialize, ToSchema)]
struct Change {
    #[schema(example = "model~prod~alice~web~bob")]
    id: String,
    #[schema(required, example = "read")]
    before: Option<&'static str>,
    #[schema(required, example = "write")]
    after: Option<&'static str>,
}

/// What a write did, or in a dry run would do.
#[derive(Serialize, ToSchema)]
pub(in crate::api) struct Effects {
    dry_run: bool,
    changes: Vec<Change>,
    warnings: Vec<Notice>,
}

impl Effects {
    pub fn new<'a>(
        dry_run: bool,
        target_states: impl Iterator<Item = &'a TargetState>,
        warnings: Vec<access::Warning>,
    ) -> Self {
        let changes = target_states.flat_map(|target_state| {
            target_state.moves.iter().filter_map(|(user, grant_move)| {
                let (before, after) = grant_move.movement()?;
                Some(Change {
                    id: format!("{}~{user}", target_state.target().id),
                    before: before.map(Level::as_str),
                    after: after.map(Level::as_str),
                })
            })
        });
        Self::of_changes(dry_run, changes.collect(), warnings)
    }

    pub fn of_report(
        dry_run: bool,
        Report {
            changes,
            mut warnings,
            ..
        }: Report,
    ) -> Self {
        let changes = changes.into_iter().map(|one| Change {
            id: one.id.to_string(),
            before: one.before.map(Level::as_str),
            after: one.after.map(Level::as_str),
        });
        warnings.sort();
        warnings.dedup();
        Self::of_changes(dry_run, changes.collect(), warnings)
    }

    fn of_changes(dry_run: bool, mut changes: Vec<Change>, warnings: Vec<access::Warning>) -> Self {
        changes.sort_by(|one, other| one.id.cmp(&other.id));
        Self {
            dry_run,
            changes,
            warnings: notices(warnings),
        }
    }
}
