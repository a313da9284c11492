//! One grant in the course of one plan: its record, and where its move stands.
//!
//! `stage` lists where a move can stand and what can happen to it, and `transition` is the one
//! function from the two to the next stage. `record` holds the changes to the ledger's record that it
//! makes, with `layered` for rule 15, `claims` those that a request makes, and `identity` those that a namesake causes.

mod claims;
mod identity;
mod layered;
mod record;
mod stage;
mod step;
#[cfg(test)]
#[allow(clippy::wildcard_enum_match_arm, reason = "no right is decided here")]
mod tests;
mod transition;

use record::Record;
pub(super) use stage::Event;
use stage::{Sight, Stage};
use transition::transition;

use crate::access::retry::{FIRST_RETRY, LONGEST_RETRY, WATCH_INTERVAL, backoff};
use crate::access::{
    self, Edit, Failure, Finding, Grant, GrantRules, Held, Holder, Level, Moment, Step, Unknown,
};

/// Boxed throughout, because a map keeps room for eleven of these even where a target has one.
#[derive(Clone, Debug, Default)]
pub struct GrantMove {
    record: Box<Record>,
    stage: Stage,
    /// What the ledger holds.
    pub(super) stored: Box<Grant>,
    /// The record before this plan named it, and why it did. Only a named grant moves.
    named: Option<(Box<Grant>, Purpose)>,
}

/// What the request said about the grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Nothing of its own: it is reconciled, or its earlier work goes on.
    Upkeep,
    /// If the raise `is_essential`, its refusal fails the whole request.
    Claim {
        level: Level,
        is_essential: bool,
    },
    Release,
}

/// What others may ask.
impl GrantMove {
    pub fn grant(&self) -> &Grant {
        &self.record.grant
    }

    pub fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// Whether the request claimed or released this grant.
    pub fn is_addressed(&self) -> bool {
        self.purpose() != Purpose::Upkeep
    }

    /// Whether this plan has work here that is not finished.
    pub fn is_pending(&self) -> bool {
        self.is_named() && self.grant().is_pending()
    }

    /// The levels before and after, if this plan moved the grant in Juju.
    pub fn movement(&self) -> Option<(Option<Level>, Option<Level>)> {
        let from = self.record.moved_from.filter(|_| self.is_named())?;
        (from != self.grant().live).then_some((from, self.grant().live))
    }

    /// Why the latest read could not tell what the user holds.
    pub fn unknown(&self) -> Option<Unknown> {
        self.stage.sight().and_then(Sight::unknown)
    }

    pub fn awaits_read(&self) -> bool {
        self.is_pending() && matches!(self.stage, Stage::Unread | Stage::Answered(..))
    }

    /// The destination of a lowering that Juju has accepted, and that is still to be read back.
    pub fn lowered_to(&self) -> Option<Option<Level>> {
        let Stage::Answered(attempt, Ok(())) = &self.stage else {
            return None;
        };
        (!attempt.step.is_raise()).then(|| attempt.step.destination())
    }
}

/// Moving it.
impl GrantMove {
    pub(super) fn new(grant: Grant) -> Self {
        Self {
            stored: Box::new(grant.clone()),
            record: Box::new(Record {
                grant,
                ..Record::default()
            }),
            stage: Stage::Unread,
            named: None,
        }
    }

    pub(super) fn on(&mut self, event: Event, rules: GrantRules) {
        let stage = std::mem::take(&mut self.stage);
        self.stage = transition(stage, event, &mut self.record, rules);
    }

    #[cfg(test)]
    fn stage_name(&self) -> String {
        let stage = format!("{:?}", self.stage);
        stage.split('(').next().unwrap_or_default().to_owned()
    }

    pub(super) fn due_step(&self) -> Option<Step> {
        let Stage::Due(_, step) = self.stage else {
            return None;
        };
        Some(step)
    }

    pub(super) fn refusal(&self) -> Option<&Failure> {
        let Stage::Refused(_, failure) = &self.stage else {
            return None;
        };
        Some(failure)
    }

    /// Whether the request still needs this holder's raise.
    pub(super) fn is_essential(&self, holder: Option<&Holder>) -> bool {
        let mut raises = self.grant().work.iter().flat_map(|work| &work.raises);
        matches!(
            self.purpose(),
            Purpose::Claim {
                is_essential: true,
                ..
            }
        ) && raises.any(|raise| Some(&raise.holder) == holder)
    }

    /// For a dry run: what the read after its latest step would show.
    pub(super) fn foreseen_finding(&self) -> Option<Finding> {
        let Stage::Answered(attempt, outcome) = &self.stage else {
            return None;
        };
        if let Some(layers) = self.grant().layers {
            let edit = outcome.as_ref().map(|()| self.grant().edit(attempt.step));
            let Edit { add, remove } = edit.unwrap_or_default();
            return Some(Finding::of_layers((layers.held | add) - remove));
        }
        let level = match outcome {
            Ok(()) => attempt.step.destination(),
            Err(_) => self.grant().live,
        };
        Some(match attempt.sight.unknown() {
            Some(why) if !(why == Unknown::Masked && attempt.step.is_raise()) => {
                Finding::Unknown(why)
            }
            Some(_) | None => level
                .map(Held::Level)
                .map_or(Finding::Nothing, Finding::Holds),
        })
    }

    pub(super) fn keep_levels_apart(&mut self) {
        self.record.grant.layers.get_or_insert_default();
    }

    pub(super) fn blame(&mut self, error: &str) {
        self.record.blame(error);
    }

    pub(super) fn take_events(&mut self) -> Vec<access::Event> {
        std::mem::take(&mut self.record.events)
    }

    pub(super) fn revoked_unseen(&self) -> bool {
        self.record.revoked_unseen
    }

    /// Sets when a job next looks at the grant. `jitter`, from 0 to 1, is given once this plan has
    /// given up, and spreads out retries that failed together.
    pub(super) fn schedule(&mut self, now: Moment, jitter: Option<f64>) {
        let (named, now) = (self.is_named(), now.steady);
        let grant = &mut self.record.grant;
        let work = grant.work.as_mut().filter(|work| !work.is_abandoned);
        grant.due_at = match (work, &grant.unanswered, jitter) {
            (None, None, _) => None,
            (None, Some(_), _) => grant
                .due_at
                .filter(|_| !named)
                .or(Some(now + WATCH_INTERVAL)),
            (Some(_), ..) if !named => grant.due_at.or(Some(now)),
            // Counts only if the gateway dies before this plan ends.
            (Some(_), _, None) => Some(now + FIRST_RETRY),
            (Some(work), late, Some(jitter)) => {
                let longest = late.as_ref().map_or(LONGEST_RETRY, |_| WATCH_INTERVAL);
                let delay = backoff(work.attempts, longest, jitter);
                work.attempts = work.attempts.saturating_add(1);
                Some(now + delay)
            }
        };
    }
}
