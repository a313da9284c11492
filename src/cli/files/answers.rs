//! What the gateway says of a set, as far as these commands need it. `--format json` prints it.

use serde::{Deserialize, Serialize};

use super::read::File;
use crate::api::SetBinding;
use crate::cli::remote::{Answer, Notice};

#[derive(Deserialize)]
pub(super) struct SetAnswer {
    pub manager: String,
    pub state: String,
    pub claims: usize,
    pub pending: usize,
    pub bindings: Vec<SetBinding>,
    pub skipped: Vec<Notice>,
    pub drifted: Vec<Drifted>,
    #[serde(default)]
    changes: Vec<Movement>,
    #[serde(default)]
    warnings: Vec<Notice>,
    #[serde(default)]
    plan: Plan,
}

#[derive(Deserialize)]
pub(super) struct Drifted {
    pub id: String,
    pub state: String,
}

#[derive(Default, Deserialize)]
struct Plan {
    changes_document: bool,
    claims: Vec<ClaimChange>,
    patterns: Vec<PatternMatches>,
}

/// One file's plan.
#[derive(Serialize)]
pub(super) struct Planned {
    pub file: String,
    pub manager: String,
    pub set: String,
    pub etag: String,
    pub changes_document: bool,
    pub patterns: Vec<PatternMatches>,
    pub claims: Vec<ClaimChange>,
    /// The levels that would move in Juju.
    pub changes: Vec<Movement>,
    pub skipped: Vec<Notice>,
    pub warnings: Vec<Notice>,
    pub consents: Vec<Consent>,
    /// How many claims the set would then have.
    #[serde(skip)]
    pub claims_after: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PatternMatches {
    pub pattern: String,
    pub targets: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ClaimChange {
    pub id: String,
    pub before: Option<Claim>,
    pub after: Option<Claim>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    pub access: String,
    pub expires_at: Option<String>,
    pub reason: Option<String>,
    pub via: Via,
    pub then: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Via {
    pub group: Option<String>,
    pub pattern: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Movement {
    pub id: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Consent {
    pub flag: String,
    pub given: bool,
    pub detail: String,
}

impl Planned {
    pub fn new(
        file: &File,
        Answer { body, tag }: Answer<SetAnswer>,
        consents: Vec<Consent>,
    ) -> Self {
        Self {
            file: file.path.display().to_string(),
            manager: body.manager,
            set: file.set.to_string(),
            etag: tag,
            changes_document: body.plan.changes_document,
            patterns: body.plan.patterns,
            claims: body.plan.claims,
            changes: body.changes,
            skipped: body.skipped,
            warnings: body.warnings,
            consents,
            claims_after: body.claims,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.changes_document || !self.claims.is_empty() || !self.changes.is_empty()
    }
}
