//! Moving one grant to its destination: the next step, and what each answer means.

use super::{Entry, Flight, Sight};
use crate::access::grant::Doubt;
use crate::access::retry::{DOUBT_CHECK, FIRST_RETRY, LONGEST_RETRY, backoff};
use crate::access::{
    Answer, Cause, Event, Failure, Happening, Kind, Level, Origin, Standing, Step, Time, Unknown,
};

impl Entry {
    /// Drops what is done, and returns the step that the grant needs now.
    pub(in crate::access) fn advance(&mut self, standing: Standing) -> Option<Step> {
        if !self.is_working() || self.sight == Sight::Unread || self.refusal.is_some() {
            return None;
        }
        self.drop_met_asks();
        let step = self
            .needed_step(standing)
            .filter(|_| self.grant.foreign.is_none());
        match (step, self.sight) {
            (None, Sight::Hidden(Unknown::Unreadable)) => self.stuck = true,
            (None, _) => self.grant.work = None,
            (Some(Step::Raise(_)), Sight::Hidden(why)) if why.is_failure() => self.stuck = true,
            (Some(Step::Raise(_)), Sight::Hidden(Unknown::Disabled { .. })) => {
                let message = "the user is disabled; enable them with `juju enable-user`".into();
                self.refusal = Some(Failure {
                    cause: Cause::Other,
                    message,
                });
            }
            (Some(_), Sight::Hidden(Unknown::Disabled { revocable: false })) => {
                self.stuck = true;
                self.blame("The user is disabled, and Juju cannot revoke until they are enabled or removed.");
            }
            (Some(step), _) => return Some(step),
        }
        None
    }

    /// Rule 11: work on a missing target waits for it to reappear, if it could then move anything.
    pub(in crate::access) fn park(&mut self, standing: Standing) {
        let grant = &mut self.grant;
        if grant.revoking().is_none()
            && grant.asked().is_none()
            && grant.heading(standing) == grant.known()
        {
            grant.work = None;
        }
    }

    /// Whether this change still has work here that waiting could finish.
    pub fn is_working(&self) -> bool {
        self.is_named() && self.grant.work.is_some() && !self.stuck
    }

    pub(in crate::access) fn awaits_read(&self) -> bool {
        self.is_working() && self.sight == Sight::Unread
    }

    fn drop_met_asks(&mut self) {
        let proved = match self.sight {
            Sight::Hidden(Unknown::Disabled { .. }) => self.grant.live,
            Sight::Hidden(why) if self.insists || why.suggests_a_change() => self.rung,
            _ => self.grant.live,
        };
        let Some(work) = &mut self.grant.work else {
            return;
        };
        work.asks.retain(|ask| {
            let claim = self.grant.claims.get(&ask.holder);
            let claim = claim.filter(|claim| !claim.for_former_account);
            let level = claim.map(|claim| claim.terms.level);
            if let Some(undo) = work.undo.as_mut().filter(|_| level <= proved) {
                undo.to = undo.to.max(level);
            }
            level > proved
        });
    }

    fn needed_step(&self, standing: Standing) -> Option<Step> {
        let grant = &self.grant;
        let destination = grant.destination(standing);
        match (self.sight, grant.asked()) {
            (Sight::Hidden(Unknown::ReadOrNone), Some(_))
                if grant.outside == Some(Level::Read) && self.rung.is_none() =>
            {
                Some(Step::Probe)
            }
            // One level at a time, so that "already has" tells what the user held.
            (Sight::Hidden(_), Some(_)) => standing.kind.above(self.rung).map(Step::Raise),
            (_, Some(asked)) => Some(Step::Raise(asked)),
            (Sight::Hidden(_), None) => self.step_down_unseen(destination, standing.kind),
            (_, None) => (destination < grant.live).then_some(Step::Lower(destination)),
        }
    }

    fn step_down_unseen(&self, destination: Option<Level>, kind: Kind) -> Option<Step> {
        if self.lowered {
            return None;
        }
        // A revoke is sent even for access that cannot be seen, down to what could be protected.
        if let Some(revoking) = self.grant.revoking() {
            let floor = destination.max(revoking.spared);
            if floor < kind.highest() {
                return Some(Step::Lower(floor));
            }
        }
        if destination >= self.grant.known() {
            return None;
        }
        // The user has that level either way, and "already has" tells that it was given by hand.
        let question = self.unexplained_level().map(Step::Raise);
        question.or(Some(Step::Lower(destination)))
    }

    /// Records, ahead of sending it, that the step may land at any time until `until`.
    pub(in crate::access) fn launch(&mut self, step: Step, standing: Standing, until: Time) {
        let Some(work) = &self.grant.work else { return };
        let earlier_doubt = self.grant.doubt.take();
        // Juju gives every offer this reader. If the answer is lost, it must not pass for ours.
        let probes_default = self.grant.unverified
            && standing.spared == Some(Level::Read)
            && step == Step::Raise(Level::Read);
        let level = step.destination().filter(|_| !probes_default);
        self.grant.doubt = Some(Doubt {
            level: level.max(earlier_doubt.as_ref().and_then(|doubt| doubt.level)),
            until,
            latest: step.destination(),
            origin: work.origin.clone(),
        });
        self.flight = Some(Flight {
            step,
            earlier_doubt,
            failure: None,
        });
    }

    pub(in crate::access) fn land(&mut self, answer: Answer, kind: Kind, now: Time) {
        let Some(flight) = self.flight.take() else {
            return;
        };
        match answer {
            Answer::Done => {
                self.grant.doubt = flight.earlier_doubt;
                self.confirm(flight.step, kind, now);
            }
            Answer::AlreadyHas => {
                self.grant.doubt = flight.earlier_doubt;
                self.already_has(flight.step.destination());
            }
            Answer::HoldsNothing => {
                self.grant.doubt = flight.earlier_doubt;
                self.observe_proved(None, now);
            }
            Answer::NotSent(error) => {
                self.grant.doubt = flight.earlier_doubt;
                self.lose_sight(Some(&error));
            }
            Answer::Unknown(error) => self.lose_sight(Some(&error)),
            Answer::Failed(failure) => {
                self.lose_sight(Some(&failure.message));
                self.flight = Some(Flight {
                    failure: Some(failure),
                    ..flight
                });
            }
        }
    }

    fn confirm(&mut self, step: Step, kind: Kind, now: Time) {
        let before = self.grant.live;
        let after = step.destination();
        let held_at_most = match step {
            Step::Raise(level) => kind.below(level),
            Step::Lower(level) => level,
            Step::Probe => after,
        };
        self.grant.outside = self.grant.outside.min(held_at_most);
        // A revoke of what may not be there shows at most where the user is not.
        let after = match step {
            Step::Lower(level) => level.min(self.grant.known()),
            Step::Raise(_) | Step::Probe => after,
        };
        self.grant.live = after;
        self.grant.observed_at = Some(now);
        let (happening, before) = if step.is_raise() {
            self.climb(after);
            // The user's own level was lower than Juju showed.
            let shown = self.unknown().and_then(Unknown::at_most);
            self.grant.inherited = shown.filter(|_| shown >= after && step != Step::Probe);
            (Happening::Raised, before.min(held_at_most))
        } else {
            self.lowered = true;
            (Happening::Lowered, before)
        };
        self.moved_from.get_or_insert(before);
        if let Some(work) = self.grant.work.as_ref().filter(|_| before != after) {
            self.events.push(Event {
                before: before.map(|level| level.to_string()),
                after: self.grant.live_name(),
                ..Event::new(happening, work.origin.clone())
            });
        }
    }

    fn climb(&mut self, rung: Option<Level>) {
        self.rung = rung;
        // Now that there is a level to show, a read tells whether Juju masks it.
        if self.sight == Sight::Hidden(Unknown::Masked) && rung >= self.grant.asked() {
            self.sight = Sight::Unread;
        }
    }

    fn already_has(&mut self, level: Option<Level>) {
        if level > self.grant.known() {
            self.grant.credit_outside(level);
        }
        self.climb(level);
        let before = self.grant.live_name();
        if level > self.grant.live {
            self.grant.live = level;
            let event = Event::new(Happening::Observed, Origin::system("drift"));
            self.events.push(Event {
                before,
                after: self.grant.live_name(),
                ..event
            });
        }
    }

    pub(in crate::access) fn blame(&mut self, error: &str) {
        if let Some(work) = &mut self.grant.work {
            work.last_error = Some(error.to_owned());
        }
    }

    /// Sets when a job next looks at the grant. `jitter`, from 0 to 1, is given once this change
    /// has given up, and spreads out retries that failed together.
    pub(in crate::access) fn schedule(&mut self, now: Time, jitter: Option<f64>) {
        let named = self.is_named();
        let grant = &mut self.grant;
        grant.due_at = match (&mut grant.work, &grant.doubt, jitter) {
            (None, None, _) => None,
            (None, Some(_), _) => grant.due_at.filter(|_| !named).or(Some(now + DOUBT_CHECK)),
            (Some(_), ..) if !named => grant.due_at.or(Some(now)),
            // Counts only if the gateway dies before this change ends.
            (Some(_), _, None) => Some(now + FIRST_RETRY),
            (Some(work), doubt, Some(jitter)) => {
                let longest = if doubt.is_some() {
                    DOUBT_CHECK
                } else {
                    LONGEST_RETRY
                };
                let delay = backoff(work.attempts, longest, jitter);
                work.attempts = work.attempts.saturating_add(1);
                Some(now + delay)
            }
        };
    }
}
