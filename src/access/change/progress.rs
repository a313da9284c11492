//! Carrying a planned change forward: raises first, lowerings only once no raise can be refused.

use super::{Change, Part};
use crate::access::entry::Entry;
use crate::access::{
    Answer, Cause, Caution, Delta, Event, Failure, Happening, Origin, Reading, Step, Target, Time,
    UserName, Warning,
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
    pub fn next_moves(&mut self, now: Time) -> Vec<Move> {
        let mut moves = Vec::new();
        for index in 0..self.parts.len() {
            moves.extend(self.advance(index, now));
        }
        let mut entries = self
            .sheets()
            .filter(|sheet| !sheet.is_gone())
            .flat_map(|sheet| sheet.entries.values());
        // A job has no request to refuse, so one unread raise holds up nobody else.
        let raising = moves.iter().any(|next| next.step.is_raise())
            || (self.request.is_some()
                && entries.any(|entry| entry.awaits_read() && entry.grant.asked().is_some()));
        if self.refusals().next().is_some() {
            moves.clear();
        }
        moves.retain(|next| next.step.is_raise() == raising);
        moves
    }

    fn advance(&mut self, part: usize, now: Time) -> Vec<Move> {
        let holder = self.request.as_ref().map(|request| &request.holder);
        let Some(Part { sheet, .. }) = self.parts.get_mut(part) else {
            return Vec::new();
        };
        let gone = matches!(sheet.reading, Reading::Gone);
        let mut moves = Vec::new();
        for (user, entry) in sheet
            .entries
            .iter_mut()
            .filter(|(_, entry)| entry.is_named())
        {
            let standing = sheet.protection.standing(&sheet.record, user);
            let mut step = entry.advance(standing);
            let mut asks = entry.grant.work.iter().flat_map(|work| &work.asks);
            let demanded = entry.demanded && asks.any(|ask| Some(&ask.holder) == holder);
            if gone && demanded {
                entry.refusal = Some(Failure {
                    cause: Cause::TargetGone,
                    message: "the target is gone".into(),
                });
            } else if gone {
                entry.park(standing);
            } else if let Some(failure) = entry.refusal.take_if(|_| !demanded) {
                let detail = format!("Juju refused to raise {user}: {}", failure.message);
                self.warnings.push(Warning::new(
                    sheet.record.target.id.grant(user),
                    Caution::RaiseRefused,
                    detail,
                ));
                entry.withdraw_asks(&failure, now);
                step = entry.advance(standing);
            }
            moves.extend(step.map(|step| {
                Move {
                    part,
                    user: user.clone(),
                    spelling: entry
                        .grant
                        .identity
                        .spelling
                        .as_ref()
                        .unwrap_or(user)
                        .clone(),
                    step,
                    alone: entry.goes_alone,
                }
            }));
        }
        moves
    }

    /// Notes that the step is about to be sent, and can land at any time until `until`.
    pub fn launch(&mut self, next: &Move, until: Time) {
        if let Some(Part { sheet, .. }) = self.parts.get_mut(next.part) {
            let standing = sheet.standing(&next.user);
            sheet
                .entries
                .entry(next.user.clone())
                .and_modify(|entry| entry.launch(next.step, standing, until));
        }
    }

    pub fn land(&mut self, sent: &Move, answer: Answer, now: Time) {
        if let Some(Part { sheet, .. }) = self.parts.get_mut(sent.part) {
            let kind = sheet.target().kind();
            sheet
                .entries
                .entry(sent.user.clone())
                .and_modify(|entry| entry.land(answer, kind, now));
        }
    }

    /// The raises that Juju refused and that the request cannot do without.
    pub fn refusals(&self) -> impl Iterator<Item = (&Target, &UserName, &Failure)> {
        self.sheets().flat_map(|sheet| {
            let entries = sheet.entries.iter();
            entries
                .filter_map(|(user, entry)| Some((sheet.target(), user, entry.refusal.as_ref()?)))
        })
    }

    /// Puts back everything that the request changed. What follows are the steps that undo its raises.
    pub fn roll_back(&mut self, now: Time) {
        let Some(request) = &self.request else { return };
        let reason = self
            .refusals()
            .next()
            .map(|(_, user, failure)| format!("{user}: {}", failure.message));
        let origin = Origin {
            reason,
            ..request.origin.clone()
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
            sheet
                .entries
                .values_mut()
                .for_each(|entry| entry.roll_back(&origin, now));
        }
    }

    /// For a dry run: Juju would refuse this step.
    pub fn foresee_refusal(&mut self, next: &Move, failure: Failure) {
        let sheet = self.parts.get_mut(next.part).map(|part| &mut part.sheet);
        if let Some(entry) = sheet.and_then(|sheet| sheet.entries.get_mut(&next.user)) {
            entry.refusal = Some(failure);
        }
    }

    /// Shows the named grants as pending, as the ledger still has them after a failed commit.
    pub fn reopen(&mut self, error: &str, now: Time) {
        let Some(request) = &self.request else { return };
        let entries = self
            .parts
            .iter_mut()
            .flat_map(|part| part.sheet.entries.values_mut());
        for entry in entries.filter(|entry| entry.is_named()) {
            entry.name(&request.origin, now).last_error = Some(error.to_owned());
        }
    }

    /// Runs the plan as if Juju did all that it was asked.
    pub fn rehearse(&mut self, now: Time) {
        loop {
            let moves = self.next_moves(now);
            if moves.is_empty() {
                return;
            }
            for next in &moves {
                self.launch(next, now);
                self.land(next, Answer::Done, now);
            }
            let sheets = self.parts.iter_mut().map(|part| &mut part.sheet);
            for sheet in sheets.filter(|sheet| sheet.snapshot().is_some()) {
                sheet.entries.values_mut().for_each(Entry::assume_listed);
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
