//! Carrying a plan forward. A request's lowerings wait until none of its raises can be refused, and
//! nothing else ever holds a lowering up.

use super::{Plan, TargetPlan};
use crate::access::consent::{self, Leaving};
use crate::access::grant_move::Event as MoveEvent;
use crate::access::{
    Answer, Cause, Caution, Delta, Edit, Event, Failure, Happening, Moment, Origin, SteadyTime,
    Step, Target, UserName, Warning,
};

/// A step to send, and where its answer belongs.
#[derive(Clone, Debug)]
pub struct PlannedStep {
    pub position: usize,
    /// The user's key, and their name as Juju must be sent it.
    pub user: UserName,
    pub spelling: UserName,
    pub step: Step,
    pub edit: Edit,
    /// It must not share a call with another target's steps.
    pub alone: bool,
}

impl Plan {
    /// The steps that can be sent now. None while a refusal awaits [`Self::roll_back`].
    pub fn next_steps(&mut self, leaving: &mut Leaving, now: Moment) -> Vec<PlannedStep> {
        let may_be_refused = self.review(now);
        if self.refusals().next().is_some() {
            return Vec::new();
        }
        let mut steps = Vec::new();
        for (position, TargetPlan { target_state, .. }) in self.target_plans.iter_mut().enumerate()
        {
            let due = target_state.moves.iter().filter_map(|(user, grant_move)| {
                let step = grant_move
                    .due_step()
                    .filter(|step| step.is_raise() || !may_be_refused);
                Some((user.clone(), step.filter(|_| grant_move.is_pending())?))
            });
            let due = due.collect();
            for (user, step) in consent::permit(target_state, due, leaving) {
                let grant = target_state.grant(&user).map(|(_, grant)| grant);
                let spelling = grant.and_then(|grant| grant.identity.spelling.clone());
                steps.push(PlannedStep {
                    position,
                    spelling: spelling.unwrap_or_else(|| user.clone()),
                    user,
                    step,
                    edit: grant.map(|grant| grant.edit(step)).unwrap_or_default(),
                    alone: self.splits_calls,
                });
            }
        }
        // A job's raises have been put off before, and may hang again in whatever call they share.
        if self.initiator.request().is_none() && steps.iter().any(|next| !next.step.is_raise()) {
            steps.retain(|next| !next.step.is_raise());
        }
        steps
    }

    /// Has each named grant choose its next step. Tells whether the request may still be refused.
    fn review(&mut self, now: Moment) -> bool {
        let holder = self.initiator.request().map(|request| &request.holder);
        let mut may_be_refused = false;
        for TargetPlan { target_state, .. } in &mut self.target_plans {
            let target = target_state.target().id.clone();
            let is_removed_cloud = target_state.is_removed_cloud();
            target_state.for_each_named(|user, grant_move, rules| {
                let is_essential = grant_move.is_essential(holder);
                grant_move.on(MoveEvent::Review { is_essential }, rules);
                let is_essential = grant_move.is_essential(holder);
                if let Some(failure) = grant_move.refusal().filter(|_| !is_essential).cloned() {
                    let detail = format!("Juju refused to raise {user}: {}", failure.message);
                    self.warnings.push(Warning::new(
                        target.grant(user),
                        Caution::RaiseRefused,
                        detail,
                    ));
                    grant_move.withdraw_raises(&failure, rules, now);
                    grant_move.on(MoveEvent::Review { is_essential }, rules);
                }
                if is_removed_cloud && !is_essential {
                    grant_move.leave_alone();
                }
                may_be_refused |=
                    is_essential && (grant_move.awaits_read() || grant_move.due_step().is_some());
            });
        }
        may_be_refused
    }

    fn tell(&mut self, next: &PlannedStep, event: MoveEvent) {
        if let Some(TargetPlan { target_state, .. }) = self.target_plans.get_mut(next.position) {
            target_state.tell(&next.user, event);
        }
    }

    /// Notes that the step is about to be sent, and can land at any time until `until`.
    pub fn launch(&mut self, next: &PlannedStep, until: SteadyTime) {
        self.tell(
            next,
            MoveEvent::Sending {
                step: next.step,
                until,
            },
        );
    }

    pub fn land(&mut self, sent: &PlannedStep, answer: Answer, at: Moment) {
        self.splits_calls |= matches!(&answer, Answer::Failed(one) if one.cause == Cause::Shared);
        self.tell(sent, MoveEvent::Answer { answer, at });
    }

    /// The raises that Juju refused and that the request cannot do without.
    pub fn refusals(&self) -> impl Iterator<Item = (&Target, &UserName, &Failure)> {
        self.target_states().flat_map(|target_state| {
            let moves = target_state.moves.iter();
            moves.filter_map(|(user, grant_move)| {
                Some((target_state.target(), user, grant_move.refusal()?))
            })
        })
    }

    /// Puts back everything that the request changed. What follows are the steps that undo its raises.
    pub fn roll_back(&mut self, now: Moment) {
        let because = |reason: &str| Origin {
            reason: Some(reason.into()),
            ..self.initiator.origin().clone()
        };
        // A narrowed token may read one grant's records, and must not learn of another from them.
        let origin = because("Juju refused another grant in the same request.");
        for TargetPlan {
            target_state,
            earlier_exclusive,
            ..
        } in &mut self.target_plans
        {
            let (record, (exclusive, allowed)) = (&mut target_state.record, &*earlier_exclusive);
            if (&record.exclusive, &record.allow_managers) != (exclusive, allowed) {
                (record.exclusive, record.allow_managers) = (exclusive.clone(), allowed.clone());
                target_state
                    .events
                    .push(Event::new(Happening::Refused, origin.clone()));
            }
            target_state.for_each_named(|user, grant_move, rules| {
                let refusal = grant_move.refusal();
                let own = refusal.map(|failure| because(&format!("{user}: {}", failure.message)));
                grant_move.roll_back(own.as_ref().unwrap_or(&origin), rules, now);
            });
        }
    }

    /// Shows the named grants as pending, as the ledger still has them after a failed commit.
    pub fn reopen(&mut self, error: &str, now: Moment) {
        let origin = self.initiator.origin();
        for TargetPlan { target_state, .. } in &mut self.target_plans {
            target_state.for_each_named(|_, grant_move, _| {
                grant_move.name(origin, now).last_error = Some(error.to_owned())
            });
        }
    }

    /// Runs the plan as if Juju did all that it was asked, but for the raises that `refuses`.
    pub fn rehearse(
        &mut self,
        refuses: impl Fn(&TargetPlan, &UserName) -> Option<Failure>,
        now: Moment,
    ) {
        let mut leaving = Leaving::new();
        // No grant takes more steps than this: up each level, a question, and down.
        for _ in 0..8 {
            for next in self.next_steps(&mut leaving, now) {
                let target_plan = self.target_plans.get(next.position);
                let refusal = target_plan.and_then(|target_plan| refuses(target_plan, &next.user));
                let answer = match (refusal, next.step.is_raise()) {
                    (Some(failure), true) => Answer::Failed(failure),
                    (Some(_), false) | (None, _) => Answer::Done,
                };
                self.launch(&next, now.steady);
                self.land(&next, answer, now);
            }
            for TargetPlan { target_state, .. } in &mut self.target_plans {
                target_state.for_each_named(|_, grant_move, rules| {
                    if let Some(finding) = &grant_move.foreseen_finding() {
                        grant_move.on(
                            MoveEvent::Read {
                                finding,
                                began: now,
                            },
                            rules,
                        );
                    }
                });
            }
        }
    }

    /// Adds what changed since the last call to `delta`. Giving `jitter`, from 0 to 1, hands what
    /// is unfinished over to the jobs.
    pub fn drain_into(&mut self, delta: &mut Delta, now: Moment, jitter: Option<f64>) {
        for TargetPlan { target_state, .. } in &mut self.target_plans {
            target_state
                .moves
                .values_mut()
                .for_each(|grant_move| grant_move.schedule(now, jitter));
            target_state.drain_into(delta);
        }
    }
}
