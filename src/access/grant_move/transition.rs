//! The one function from a stage and an event to the next stage.
//!
//! Only a listed level, or Juju's own word on this grant, changes what the record says of it. Work
//! ends in one place, [`review`], and only from a stage that a read has led to.

use super::record::Record;
use super::stage::{Attempt, Event, Sight, Stage};
use super::step::next_step;
use crate::access::{Answer, Cause, Failure, Finding, GrantRules, Moment, Step, Unknown};

const MOVING: &str = "The model is being migrated, or Juju has yet to say that it is not.";

pub(super) fn transition(
    stage: Stage,
    event: Event,
    record: &mut Record,
    rules: GrantRules,
) -> Stage {
    match (stage, event) {
        (
            stage,
            Event::Read {
                finding: Finding::Unknown(Unknown::NotAsked),
                ..
            },
        ) => stage,
        (stage, Event::Read { finding, began }) => read(stage, finding, began, record, rules),

        (Stage::Answered(attempt, Err(failure)), Event::ReadFailed { is_lasting: true })
            if attempt.step.is_raise() =>
        {
            if failure.stored_nothing() {
                record.grant.unanswered = attempt.earlier;
            }
            Stage::Refused(None, failure)
        }
        (stage @ Stage::Refused(..), Event::ReadFailed { .. } | Event::TargetGone) => stage,
        (
            stage @ (Stage::Answered(..) | Stage::Waiting(_)),
            Event::ReadFailed { is_lasting: false },
        ) => stage,
        (_, Event::ReadFailed { is_lasting: true }) => Stage::Waiting(None),
        (_, Event::ReadFailed { is_lasting: false }) => Stage::Unread,
        (_, Event::TargetGone) => Stage::Gone,

        (Stage::Read(sight) | Stage::Due(sight, _), Event::Review { is_essential }) => {
            review(sight, is_essential, record, rules)
        }
        (Stage::Gone, Event::Review { is_essential: true }) => {
            Stage::Refused(None, Failure::new(Cause::TargetGone, "the target is gone"))
        }
        (
            Stage::Gone,
            Event::Review {
                is_essential: false,
            },
        ) => {
            record.park(rules);
            Stage::Gone
        }

        (Stage::Due(sight, _), Event::Sending { step, until }) => {
            let earlier = record.expect(step, until, rules);
            Stage::Sent(Attempt {
                step,
                sight,
                earlier,
            })
        }
        (Stage::Sent(attempt), Event::Answer { answer, at }) => {
            answered(attempt, answer, at, record, rules)
        }

        (Stage::Refused(Some(sight), _), Event::Withdrawn) => Stage::Read(sight),
        (Stage::Refused(None, _), Event::Withdrawn) => Stage::Waiting(None),

        (
            stage,
            Event::Review { .. } | Event::Sending { .. } | Event::Answer { .. } | Event::Withdrawn,
        ) => stage,
    }
}

fn review(sight: Sight, is_essential: bool, record: &mut Record, rules: GrantRules) -> Stage {
    if !record.grant.is_pending() {
        return Stage::Read(sight);
    }
    record.drop_met_raises(sight);
    let step = next_step(&record.grant, sight, is_essential, rules);
    let work = record.grant.work.as_ref();
    let is_first_try = work.is_some_and(|work| work.attempts == 0 && work.revoking.is_none());
    let wait = |record: &mut Record, why| {
        record.blame(why);
        Stage::Waiting(Some(sight))
    };
    match (step, sight.unknown()) {
        (None, _) if record.grant.is_moving(rules) => wait(record, MOVING),
        (None, Some(Unknown::Unreadable)) => Stage::Waiting(Some(sight)),
        (None, _) => {
            record.grant.work = None;
            Stage::Read(sight)
        }
        // The failure may pass at once, and a read would show what was changed by hand.
        (Some(_), Some(Unknown::Unreadable)) if is_first_try => Stage::Waiting(Some(sight)),
        (Some(Step::Raise(_)), Some(why)) if why.is_failure() => Stage::Waiting(Some(sight)),
        (Some(Step::Raise(_)), Some(Unknown::Disabled { .. })) => {
            let message = "the user is disabled; enable them with `juju enable-user`";
            Stage::Refused(Some(sight), Failure::new(Cause::DisabledUser, message))
        }
        (Some(_), Some(Unknown::Disabled { revocable: false })) => wait(
            record,
            "The user is disabled, and Juju cannot revoke until they are enabled or removed.",
        ),
        (Some(step), _) => Stage::Due(sight, step),
    }
}

fn answered(
    attempt: Attempt,
    answer: Answer,
    at: Moment,
    record: &mut Record,
    rules: GrantRules,
) -> Stage {
    let Attempt { step, sight, .. } = attempt;
    match (answer, step) {
        (Answer::Unknown(error), _) => {
            record.blame(&error);
            Stage::Unread
        }
        (Answer::NotSent(error), _) => {
            record.grant.unanswered = attempt.earlier;
            record.blame(&error);
            Stage::Unread
        }
        (Answer::Failed(failure), _) => {
            record.blame(&failure.message);
            record.close_window(attempt.earlier.as_deref(), at);
            Stage::Answered(attempt, Err(failure))
        }
        (Answer::HoldsNothing, _) => {
            record.take_listed(None, at);
            record.grant.unanswered = attempt.earlier;
            Stage::Read(Sight::Listed)
        }
        // What a lowering leaves behind would pass for outside access, so it is read back.
        (Answer::Done | Answer::AlreadyHas, Step::Lower(_)) => {
            record.close_window(attempt.earlier.as_deref(), at);
            Stage::Answered(attempt, Ok(()))
        }
        (answer @ (Answer::Done | Answer::AlreadyHas), Step::Raise(_) | Step::Probe) => {
            record.grant.unanswered.clone_from(&attempt.earlier);
            match answer == Answer::Done {
                true => record.confirm_raise(step, sight, rules, at),
                false => record.take_already_held(step.destination()),
            }
            let sight = sight.having_climbed(step.destination());
            // Now that there is a level to show, a read tells whether Juju masks it.
            if sight.unknown() == Some(Unknown::Masked)
                && step.destination() >= record.grant.asked()
            {
                return Stage::Answered(Attempt { sight, ..attempt }, Ok(()));
            }
            Stage::Read(sight)
        }
    }
}

/// Rules 1 and 10.
fn read(
    stage: Stage,
    finding: &Finding,
    began: Moment,
    record: &mut Record,
    rules: GrantRules,
) -> Stage {
    let (before, lowerings) = (record.levels(), record.lowerings());
    record.take_finding(finding, began);
    let sight = Sight::of(finding, stage.sight());
    if !matches!(stage, Stage::Answered(..)) && record.may_have_moved(before) {
        record.expect_copy(before, began.steady, rules);
    }
    let stage = match stage {
        Stage::Answered(attempt, outcome) => {
            let unanswered = std::mem::replace(&mut record.grant.unanswered, attempt.earlier);
            record.expect_copy(before, began.steady, rules);
            match (attempt.step, outcome) {
                (Step::Lower(level), Ok(())) => {
                    record.check_lowering(level, sight, before, began);
                    if (attempt.sight, sight) != (Sight::Listed, Sight::Listed) {
                        let has_moved = record.lowerings() > lowerings;
                        record.note_blind_lowering(sight, before, has_moved);
                    }
                    Stage::Read(sight.having_lowered(level))
                }
                (Step::Raise(_) | Step::Probe, Ok(())) => Stage::Read(sight),
                (step, Err(failure)) => {
                    if sight != Sight::Listed && !failure.stored_nothing() {
                        record.allow_for_storing(step, unanswered, sight);
                    }
                    after_error(step, failure, sight, record)
                }
            }
        }
        Stage::Refused(_, failure) => Stage::Refused(Some(sight), failure),
        Stage::Waiting(Some(_)) => Stage::Waiting(Some(sight)),
        Stage::Unread
        | Stage::Read(_)
        | Stage::Due(..)
        | Stage::Sent(_)
        | Stage::Waiting(None)
        | Stage::Gone => Stage::Read(sight),
    };
    record.watch(sight, before, began, rules);
    stage
}

/// Decides what an error from Juju meant, now that the grant has been read again.
fn after_error(step: Step, failure: Failure, sight: Sight, record: &mut Record) -> Stage {
    let is_listed = sight == Sight::Listed;
    match step {
        _ if matches!(failure.cause, Cause::Retryable | Cause::Shared) => Stage::Read(sight),
        Step::Lower(level) if is_listed && record.grant.is_down_to(level) => Stage::Read(sight),
        Step::Lower(_) => Stage::Waiting(Some(sight)),
        Step::Raise(level) if is_listed && record.grant.meets(level) => Stage::Read(sight),
        Step::Probe if is_listed => Stage::Read(sight),
        // Only a question went unanswered, and the lowering behind it must not wait.
        Step::Raise(level) if record.grant.asked().is_none() => {
            record.grant.inherited = Some(level);
            Stage::Read(sight)
        }
        Step::Raise(_) | Step::Probe => Stage::Refused(Some(sight), failure),
    }
}
