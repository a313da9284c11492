//! One plan while it is carried out.

use std::collections::HashSet;

use super::submission::Rider;
use crate::access::{Error, Failure, GrantId, Plan, PlannedStep, TargetKey, TargetPlan};

pub(super) struct Run {
    pub plan: Plan,
    /// Why the request was taken back.
    pub refused: Vec<Refused>,
    /// Nothing was stored, for this reason.
    pub failure: Option<Error>,
    /// The plan as the ledger has it, while its roll-back is not yet committed.
    pub before_roll_back: Option<Plan>,
    pub steps: Vec<PlannedStep>,
    /// It goes with the first commit.
    pub rider: Rider,
    /// Targets that could not be read from the start, and are not worth waiting for.
    unreadable: HashSet<TargetKey>,
}

pub(super) struct Refused {
    pub id: GrantId,
    pub failure: Failure,
}

impl Run {
    pub fn new(plan: Plan, rider: Rider) -> Self {
        let unreadable = plan
            .target_states()
            .filter(|target_state| target_state.reading.error().is_some());
        Self {
            unreadable: unreadable
                .map(|target_state| target_state.target().key.clone())
                .collect(),
            plan,
            rider,
            refused: Vec::new(),
            failure: None,
            before_roll_back: None,
            steps: Vec::new(),
        }
    }

    /// The targets that must be read again before their work can go on.
    pub fn unclear(&mut self) -> impl Iterator<Item = &mut TargetPlan> {
        let target_plans = self.plan.target_plans.iter_mut();
        target_plans.filter(|target_plan| {
            target_plan.awaits_read()
                && !self
                    .unreadable
                    .contains(&target_plan.target_state.target().key)
        })
    }
}

impl Refused {
    pub fn all(plan: &Plan) -> Vec<Self> {
        let refused = plan.refusals().map(|(target, user, failure)| Self {
            id: target.id.grant(user),
            failure: failure.clone(),
        });
        refused.collect()
    }
}
