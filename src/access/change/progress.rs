//! Carrying a plan forward. A request's lowerings wait until none of its raises can be refused, and
//! nothing else ever holds a lowering up.

use super::{Change, Part};
use crate::access::consent::{self, Leaving};
use crate::access::grant_move::Event as MoveEvent;
use crate::access::{
    Answer, Cause, Caution, Delta, Event, Failure, Happening, Origin, Step, Target, Time, UserName,
    Warning,
};

/// A step to send, and where its answer belongs.
#[derive(Clone, Debug)]
pub struct Move {
    pub part: usize,
    /// The user's key, and their name as Juju must be sent it.
    pub user: UserName,
    pub spelling: UserName,
    pub step: Step,
    /// It must not share a call with another target's steps.
    pub alone: bool,
}

impl Change {
    /// The steps that can be sent now. None while a refusal awaits [`Self::roll_back`].
    pub fn next_moves(&mut self, leaving: &mut Leaving, now: Time) -> Vec<Move> {
        let may_be_refused = self.review(now);
        if self.refusals().next().is_some() {
            return Vec::new();
        }
        let mut moves = Vec::new();
        for (part, Part { sheet, .. }) in self.parts.iter_mut().enumerate() {
            let due = sheet.entries.iter().filter_map(|(user, entry)| {
                let step = entry
                    .due_step()
                    .filter(|step| step.is_raise() || !may_be_refused);
                Some((user.clone(), step.filter(|_| entry.is_pending())?))
            });
            let due = due.collect();
            for (user, step) in consent::permit(sheet, due, leaving) {
                let spelling = sheet
                    .grant(&user)
                    .and_then(|(_, grant)| grant.identity.spelling.clone());
                moves.push(Move {
                    part,
                    spelling: spelling.unwrap_or_else(|| user.clone()),
                    user,
                    step,
                    alone: self.splits_calls,
                });
            }
        }
        moves
    }

    /// Has each named grant choose its next step. Tells whether the request may still be refused.
    fn review(&mut self, now: Time) -> bool {
        let holder = self.initiator.request().map(|request| &request.holder);
        let mut may_be_refused = false;
        for Part { sheet, .. } in &mut self.parts {
            let target = sheet.target().id.clone();
            sheet.for_each_named(|user, entry, rules| {
                let is_essential = entry.is_essential(holder);
                entry.on(MoveEvent::Review { is_essential }, rules);
                let is_essential = entry.is_essential(holder);
                if let Some(failure) = entry.refusal().filter(|_| !is_essential).cloned() {
                    let detail = format!("Juju refused to raise {user}: {}", failure.message);
                    self.warnings.push(Warning::new(
                        target.grant(user),
                        Caution::RaiseRefused,
                        detail,
                    ));
                    entry.withdraw_raises(&failure, rules, now);
                    entry.on(MoveEvent::Review { is_essential }, rules);
                }
                may_be_refused |=
                    is_essential && (entry.awaits_read() || entry.due_step().is_some());
            });
        }
        may_be_refused
    }

    fn tell(&mut self, next: &Move, event: MoveEvent) {
        if let Some(Part { sheet, .. }) = self.parts.get_mut(next.part) {
            sheet.tell(&next.user, event);
        }
    }

    /// Notes that the step is about to be sent, and can land at any time until `until`.
    pub fn launch(&mut self, next: &Move, until: Time) {
        self.tell(
            next,
            MoveEvent::Sending {
                step: next.step,
                until,
            },
        );
    }

    pub fn land(&mut self, sent: &Move, answer: Answer, at: Time) {
        self.splits_calls |= matches!(&answer, Answer::Failed(one) if one.cause == Cause::Shared);
        self.tell(sent, MoveEvent::Answer { answer, at });
    }

    /// The raises that Juju refused and that the request cannot do without.
    pub fn refusals(&self) -> impl Iterator<Item = (&Target, &UserName, &Failure)> {
        self.sheets().flat_map(|sheet| {
            let entries = sheet.entries.iter();
            entries.filter_map(|(user, entry)| Some((sheet.target(), user, entry.refusal()?)))
        })
    }

    /// Puts back everything that the request changed. What follows are the steps that undo its raises.
    pub fn roll_back(&mut self, now: Time) {
        let refusal = self.refusals().next();
        let origin = Origin {
            reason: refusal.map(|(_, user, failure)| format!("{user}: {}", failure.message)),
            ..self.initiator.origin().clone()
        };
        for Part {
            sheet,
            earlier_exclusive,
            ..
        } in &mut self.parts
        {
            if sheet.record.exclusive != *earlier_exclusive {
                sheet.record.exclusive.clone_from(earlier_exclusive);
                sheet
                    .events
                    .push(Event::new(Happening::Refused, origin.clone()));
            }
            sheet.for_each_named(|_, entry, rules| entry.roll_back(&origin, rules, now));
        }
    }

    /// Shows the named grants as pending, as the ledger still has them after a failed commit.
    pub fn reopen(&mut self, error: &str, now: Time) {
        let origin = self.initiator.origin();
        for Part { sheet, .. } in &mut self.parts {
            sheet.for_each_named(|_, entry, _| {
                entry.name(origin, now).last_error = Some(error.to_owned())
            });
        }
    }

    /// Runs the plan as if Juju did all that it was asked, but for the raises that `refuses`.
    pub fn rehearse(&mut self, refuses: impl Fn(&Part, &UserName) -> Option<Failure>, now: Time) {
        let mut leaving = Leaving::new();
        // No grant takes more steps than this: up each level, a question, and down.
        for _ in 0..8 {
            for next in self.next_moves(&mut leaving, now) {
                let part = self.parts.get(next.part);
                let refusal = part.and_then(|part| refuses(part, &next.user));
                let answer = match (refusal, next.step.is_raise()) {
                    (Some(failure), true) => Answer::Failed(failure),
                    (Some(_), false) | (None, _) => Answer::Done,
                };
                self.launch(&next, now);
                self.land(&next, answer, now);
            }
            for Part { sheet, .. } in &mut self.parts {
                sheet.for_each_named(|_, entry, rules| {
                    if let Some(finding) = &entry.foreseen_finding() {
                        entry.on(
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
    pub fn drain_into(&mut self, delta: &mut Delta, now: Time, jitter: Option<f64>) {
        for Part { sheet, .. } in &mut self.parts {
            sheet
                .entries
                .values_mut()
                .for_each(|entry| entry.schedule(now, jitter));
            sheet.drain_into(delta);
        }
    }
}
