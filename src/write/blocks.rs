//! Rule 12, where an offboarding locks only the targets on which it finds the user.
//!
//! A claim commits its intent and then reads the blocks, and an offboarding commits its block and
//! then reads the ledger. So one of the two sees the other.

use super::run::Run;
use super::writer::Writer;
use crate::access::{Answer, Cause, Extent, Failure, Plan, PlannedStep};

fn needs_check(plan: &Plan, next: &PlannedStep) -> bool {
    let target_plan = plan.target_plans.get(next.position);
    next.step.is_raise()
        && target_plan.is_some_and(|one| one.target_state.capabilities().finds_holdings)
}

impl Writer {
    /// Answers the raises of blocked users in the controller's place.
    pub(super) async fn withhold_from_blocked(&self, runs: &mut [&mut Run]) {
        let raised = runs.iter().flat_map(|run| {
            let steps = run.steps.iter();
            steps.filter(|next| needs_check(&run.plan, next))
        });
        let users = Vec::from_iter(raised.map(|next| &next.user));
        if users.is_empty() {
            return;
        }
        let blocked = self.ledger.blocked(&Extent::of(users)).await;
        let now = self.clock.moment();
        for Run { plan, steps, .. } in runs.iter_mut().map(|run| &mut **run) {
            steps.retain(|next| {
                let answer = match &blocked {
                    _ if !needs_check(plan, next) => return true,
                    Ok(blocked) if !blocked.contains(&next.user) => return true,
                    Ok(_) => {
                        Answer::Failed(Failure::new(Cause::Blocked, "the user was offboarded"))
                    }
                    Err(error) => Answer::NotSent(error.detail.clone()),
                };
                plan.land(next, answer, now);
                false
            });
        }
    }
}
