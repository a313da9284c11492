//! A whole set, and what a dry run of a change to it foresees.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use super::grant::Via;
use super::notice::{Notice, notices};
use crate::access::teams::Binding;
use crate::access::{State, Terms};
use crate::api::bodies::SetBinding;
use crate::ledger::teams as stored;
use crate::teams::{self, Preview, SetOutcome, ShownSet};

const MOST_DRIFTED: usize = 10_000;

#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct SetSummary {
    #[schema(example = "local:portal")]
    manager: String,
    #[schema(example = "web")]
    set: String,
    /// Whether a document decides its claims.
    declared: bool,
    /// How many claims it has.
    claims: usize,
}

#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Set {
    #[serde(flatten)]
    summary: SetSummary,
    /// Only removals go on, until the next PUT.
    frozen: bool,
    /// `pending` while work remains, else `drifted` if anything is skipped or drifted, else `in_sync`.
    #[schema(value_type = String, example = "in_sync")]
    state: State,
    /// The document, or an undeclared set's claims in that form.
    bindings: Vec<SetBinding>,
    /// What the document implies and the set does not give, up to 10,000.
    skipped: Vec<Notice>,
    /// The claimed grants that Juju was last seen not to hold as wanted, up to 10,000.
    drifted: Vec<DriftedGrant>,
    /// How many of its grants have work that a job will finish.
    pending: usize,
}

#[derive(Hash, Serialize, ToSchema)]
struct DriftedGrant {
    #[schema(example = "model~prod~alice~web~bob")]
    id: String,
    /// `drifted`, `abandoned` or `target_gone`.
    #[schema(value_type = String, example = "drifted")]
    state: State,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct SetResult {
    #[serde(flatten)]
    pub set: Set,
    #[serde(flatten)]
    effects: Effects,
    /// Only in a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    plan: Option<SetPlan>,
}

#[derive(Serialize, ToSchema)]
struct SetPlan {
    /// Whether the document differs from the one that stands, or would thaw the set.
    changes_document: bool,
    /// The claims that would be made, changed or ended.
    claims: Vec<ClaimChange>,
    /// What each pattern matches now. Whoever can make a model chooses its name.
    patterns: Vec<PatternMatches>,
}

#[derive(Serialize, ToSchema)]
struct ClaimChange {
    #[schema(example = "model~prod~alice~web~bob")]
    id: String,
    /// Left out for a new claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    before: Option<PlannedClaim>,
    /// Left out for a claim that ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    after: Option<PlannedClaim>,
}

#[derive(Serialize, ToSchema)]
struct PlannedClaim {
    #[schema(example = "write")]
    access: &'static str,
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
    #[schema(required)]
    reason: Option<String>,
    via: Via,
    /// The level that takes over when it expires.
    #[schema(required)]
    then: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
struct PatternMatches {
    #[schema(example = "model~prod~alice~*")]
    pattern: String,
    targets: Vec<String>,
}

fn texts(names: &[impl ToString]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

impl From<&Binding> for SetBinding {
    fn from(binding: &Binding) -> Self {
        let written = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
        Self {
            targets: texts(&binding.targets),
            groups: texts(&binding.groups),
            users: texts(&binding.users),
            access: binding.level.to_string(),
            expires_at: binding.expires_at.map(written),
            reason: binding.reason.as_deref().map(Into::into),
            ..Self::default()
        }
    }
}

impl From<stored::SetSummary> for SetSummary {
    fn from(summary: stored::SetSummary) -> Self {
        Self {
            manager: summary.holder.manager.to_string(),
            set: summary.holder.set.to_string(),
            declared: summary.is_declared,
            claims: summary.claims,
        }
    }
}

impl From<ShownSet> for Set {
    fn from(shown: ShownSet) -> Self {
        let drifted = shown.drifted.iter().take(MOST_DRIFTED);
        let drifted = drifted.map(|(id, state)| DriftedGrant {
            id: id.to_string(),
            state: *state,
        });
        Self {
            frozen: shown.is_frozen,
            state: shown.state(),
            bindings: shown.document.bindings.iter().map(Into::into).collect(),
            drifted: drifted.collect(),
            pending: shown.pending,
            skipped: notices(shown.skipped),
            summary: SetSummary::from(stored::SetSummary {
                holder: shown.holder,
                is_declared: shown.is_declared,
                claims: shown.claims,
            }),
        }
    }
}

impl From<Terms> for PlannedClaim {
    fn from(terms: Terms) -> Self {
        Self {
            access: terms.level.as_str(),
            expires_at: terms.expires_at,
            reason: terms.reason.as_deref().map(Into::into),
            via: terms.via.as_deref().into(),
            then: terms.rungs().nth(1).map(|next| next.level.as_str()),
        }
    }
}

impl SetPlan {
    fn new(preview: Preview, mut claims: Vec<teams::ClaimChange>) -> Self {
        claims.sort_by(|one, other| one.id.cmp(&other.id));
        let claims = claims.into_iter().map(|one| ClaimChange {
            id: one.id.to_string(),
            before: one.before.map(Into::into),
            after: one.after.map(Into::into),
        });
        let patterns = preview
            .matches
            .into_iter()
            .map(|(pattern, targets)| PatternMatches {
                pattern,
                targets: texts(&targets),
            });
        Self {
            changes_document: preview.changes_document,
            claims: claims.collect(),
            patterns: patterns.collect(),
        }
    }
}

impl SetResult {
    pub fn new(
        dry_run: bool,
        SetOutcome {
            shown,
            mut report,
            preview,
        }: SetOutcome,
    ) -> Self {
        let claims = std::mem::take(&mut report.claims);
        Self {
            set: shown.into(),
            effects: Effects::of_report(dry_run, report),
            plan: preview.map(|preview| SetPlan::new(preview, claims)),
        }
    }
}
