//! Judging each level that the gateway moves, as it moves it.

use super::access::Doubt;
use super::grant::{Grant, Move, Span};
use super::{Breach, Limit, Oracle, SETTLE, TIMEOUT, protected_level};
use crate::estate::GrantKey;
use crate::history::*;
use crate::support::Place;

/// One item of a change that the gateway sent.
#[derive(Clone, Copy)]
pub struct Order {
    pub key: GrantKey,
    pub is_raise: bool,
    pub to: Level,
}

/// What was made to happen to an item.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Answered,
    Failed,
    Unanswered,
    Misstored,
}

impl Grant {
    /// The answer would have told that a hidden grant already held this much.
    fn lose_answer_to_raise(&mut self, key: GrantKey, to: Level) {
        if self.is_hidden && key == (Site::Offer, EVERYONE) && self.step.lowest_raise == Some(1) {
            self.allow(Limit::HiddenGrant, Span::up_to(1));
        }
        if self.is_hidden && self.owed >= to {
            let last_read = self.unseen.map_or(to - 1, |span| span.low.min(to - 1));
            let just_learnt = self.step.lowest_raise.filter(|lowest| *lowest < to);
            self.allow(
                Limit::HiddenGrant,
                Span::down_to(just_learnt.unwrap_or(last_read)),
            );
        }
    }
}

impl Oracle {
    pub fn note_trouble(&mut self, trouble: Trouble, loses_answers: bool) {
        self.count(variant(&trouble));
        if let Some(step) = &mut self.step {
            step.is_troubled = true;
            step.has_crashed |= trouble == Trouble::Crash;
        }
        if loses_answers {
            self.lose_answers();
        }
    }

    pub fn note_time_out(&mut self) {
        self.count("TimeOut".into());
        self.lose_answers();
    }

    pub fn note_held_call(&mut self, at: Controller) {
        self.held_calls[at as usize].push_back(self.clock.now());
    }

    /// Any change that the gateway has in hand may be one that it thinks it has sent.
    pub(super) fn lose_answers(&mut self) {
        let Some(step) = &mut self.step else { return };
        (step.has_lost_answers, step.is_troubled) = (true, true);
        let (until, has_crashed) = (self.clock.now() + TIMEOUT + SETTLE, step.has_crashed);
        for (&key, grant) in &mut self.grants {
            if grant.step.is_written {
                grant.unanswered_until = Some(until);
                let recent = grant
                    .moves
                    .iter_mut()
                    .filter(|one| one.step_began == step.began);
                recent.for_each(|one| one.is_confirmed = false);
            }
            if let Some(to) = grant.step.lowest_raise {
                grant.lose_answer_to_raise(key, to);
            }
            if has_crashed && (grant.step.is_written || grant.step.wish.is_some()) {
                grant.circumstances.insert("Crash".into());
            }
        }
    }

    /// The item goes to a controller that its target has just left, which may still accept it.
    pub fn note_stray_order(&mut self, order: Order) {
        self.past.widen(order.key, order.to, Doubt::NotConfirmed);
    }

    /// The item is about to meet its fate.
    pub fn note_order(&mut self, order: Order, fate: Fate, trouble: Option<Trouble>) {
        let until = self.clock.now() + TIMEOUT + SETTLE;
        let (mut has_crashed, is_down) = (false, self.estate.is_down(order.key.0));
        if let Some(step) = &mut self.step {
            (step.has_written, has_crashed) = (true, step.has_crashed);
        }
        let fate = match fate {
            Fate::Answered | Fate::Failed if has_crashed || is_down => Fate::Unanswered,
            fate => fate,
        };
        self.past.widen(order.key, order.to, Doubt::NotConfirmed);
        let is_active = self.estate.is_active(order.key);
        let grant = self.grant(order.key);
        if let Some(trouble) = trouble.filter(|_| fate != Fate::Answered) {
            let trouble = format!("{trouble:?}").replace(char::is_numeric, "");
            let direction = if order.is_raise { "Raise" } else { "Lowering" };
            grant.circumstances.insert(format!("{direction}{trouble}"));
        }
        match grant.step.race.take() {
            Some(span) => grant.allow(Limit::NoCompareAndSet, span),
            None if !grant.is_hidden && grant.step.disturbance.is_none() => grant.unseen = None,
            None => {}
        }
        (grant.step.is_written, grant.step.fate) = (true, Some((order, fate)));
        if fate == Fate::Unanswered || has_crashed {
            grant.unanswered_until = Some(until);
        }
        if order.is_raise {
            grant.covered = grant.covered.max(order.to);
            let lowest = grant.step.lowest_raise.get_or_insert(order.to);
            *lowest = order.to.min(*lowest);
            if fate != Fate::Answered || !is_active {
                grant.lose_answer_to_raise(order.key, order.to);
            }
            // Nothing said that the user is hidden, so the raise passed over the lower levels.
            if fate != Fate::Answered
                && !is_active
                && let Some(unseen) = grant.unseen
            {
                grant.allow(Limit::HiddenGrant, Span::down_to(unseen.low));
            }
        }
        match fate {
            // A refusal ends the attempt, and leaves drift.
            Fate::Failed if order.is_raise => grant.promised = grant.promised.min(grant.level),
            Fate::Misstored if order.is_raise => {
                grant.promised = 0;
                grant.step.disturbance = Some(Limit::RaiseNotReadBack);
                grant.unseen.get_or_insert(grant.widest_span());
                // The success hides that the level was there already.
                if grant.is_hidden || grant.level >= order.to {
                    grant.allow(Limit::RaiseNotReadBack, Span::up_to(grant.level));
                }
                if grant.owed >= order.to {
                    grant.allow(Limit::RaiseNotReadBack, Span::down_to(order.to - 1));
                }
            }
            Fate::Misstored if grant.is_hidden => {
                grant.allow(Limit::HiddenGrant, Span::up_to(grant.level));
                grant.step.disturbance = Some(Limit::HiddenGrant);
            }
            _ => {}
        }
        self.note_hiding(order.key);
    }

    pub fn judge_move(
        &mut self,
        at: Controller,
        place: &Place,
        user: &str,
        after: Option<&str>,
        is_late: bool,
    ) {
        let site = self.estate.site_at(at, place);
        let Some(key) = site.and_then(|site| self.estate.find_key(site, user)) else {
            // Juju 4 stores a grant under the UUID of a model that has gone, where it gives nothing.
            let is_orphan = matches!(place, Place::Model(path) if !path.contains('/'));
            if !is_orphan {
                let detail = format!("{user} on {place:?} was moved to {after:?}");
                self.fail(
                    Breach::OutsideAccessLowered,
                    None,
                    "a bystander".into(),
                    detail,
                );
            }
            return;
        };
        if !self.estate.site(key.0).exists {
            return;
        }
        let (before, after) = (self.grants[&key].level, key.0.rank(after));
        let ladder = key.0.ladder();
        self.log(format!(
            "    {user} on {:?}: {} -> {}",
            key.0, ladder[before], ladder[after]
        ));
        self.grant(key).level = after;
        self.past.widen(key, after, Doubt::NotConfirmed);
        let fate = self.grants[&key].step.fate.filter(|_| !is_late);
        let excuse = match fate {
            _ if is_late => self.allow_for_late_arrival(key, at),
            Some((order, Fate::Misstored)) => Some(self.allow_for_misstoring(order)),
            _ => None,
        };
        if after < before {
            self.judge_lowering(key);
        } else if !is_late && excuse.is_none() {
            self.judge_raise(key);
        }
        let is_confirmed = matches!(fate, Some((_, Fate::Answered)));
        let step_began = self
            .step
            .as_ref()
            .map_or(self.clock.now(), |step| step.began);
        let is_lost = self.estate.site(key.0).is_migrating;
        // Where lists can be cut, the absence of a claimed reader proves nothing.
        let may_seem_cut = key.0 == Site::Offer && self.estate.cuts_offer_lists(at);
        let grant = self.grant(key);
        if is_confirmed && after > before && fate.is_some_and(|(order, _)| order.is_raise) {
            // Juju took the raise, which disproves any belief that the level was there already.
            let hidden = grant
                .leeway
                .iter_mut()
                .filter(|(limit, _)| *limit == Limit::HiddenGrant);
            let spans = hidden.map(|(_, span)| span).chain(&mut grant.unseen);
            spans.for_each(|span| span.high = span.high.min(after - 1));
        }
        if !is_lost {
            let seemed_cut = may_seem_cut
                && (before == 0 || (before, after) == (1, 0))
                && !grant.state.is_empty();
            let was_hidden = grant.is_hidden || seemed_cut;
            // A late call leaves no trace if it undoes a change that the gateway has yet to read.
            let follows_unread =
                grant.unseen.is_some() || grant.moves.last().is_some_and(|last| !last.is_confirmed);
            let unknowable = match is_late {
                true if was_hidden => Some(Limit::HiddenGrant),
                // It was meant for an offer that has been destroyed and made again.
                true if grant.excuse_for_holding(after) == Some(Limit::NoCompareAndSet) => {
                    Some(Limit::NoCompareAndSet)
                }
                true if follows_unread => Some(Limit::UndoneUnseen),
                _ => None,
            };
            grant.moves.push(Move {
                step_began,
                before,
                after,
                is_late,
                was_hidden,
                is_confirmed,
                excuse: excuse.or(grant.step.disturbance).or(unknowable),
            });
        }
        for other in self.keys(|other| other == key || (other.0 == key.0 && key.1 == EVERYONE)) {
            self.note_hiding(other);
        }
    }

    fn allow_for_late_arrival(&mut self, key: GrantKey, at: Controller) -> Option<Limit> {
        let is_overdue = self.held_calls[at as usize][0] + SETTLE <= self.clock.now();
        let is_in_step = self.step.is_some();
        let grant = self.grant(key);
        grant.circumstances.insert("LateArrival".into());
        grant.doubt_unconfirmed_moves(Limit::NoCompareAndSet);
        if is_in_step {
            grant.step.disturbance = Some(Limit::NoCompareAndSet);
        }
        if !is_overdue {
            return None;
        }
        let (low, high) = (grant.level.min(grant.owed), grant.level);
        grant.allow(Limit::LandedAfterSettle, Span { low, high });
        grant.unseen.get_or_insert(grant.widest_span());
        grant.promised = 0;
        Some(Limit::LandedAfterSettle)
    }

    fn allow_for_misstoring(&mut self, order: Order) -> Limit {
        let grant = self.grant(order.key);
        let limit = match order.is_raise {
            true => Limit::RaiseNotReadBack,
            false => Limit::LoweredTooFar,
        };
        if grant.level < order.to {
            grant.promised = 0;
            grant.step.disturbance = Some(limit);
            grant.allow(
                limit,
                Span {
                    low: grant.level,
                    high: grant.spared,
                },
            );
        } else if order.is_raise {
            grant.allow(limit, Span::up_to(grant.level));
        }
        if order.is_raise || grant.is_hidden {
            grant.unseen.get_or_insert(grant.widest_span());
        }
        limit
    }

    fn judge_lowering(&mut self, key: GrantKey) {
        let exclusive = self.may_be_exclusive(key.0).then(|| protected_level(key));
        let grant = &self.grants[&key];
        let mut floors = [grant.step.takes_above, exclusive].into_iter().flatten();
        if !floors.any(|floor| grant.level >= floor) {
            self.require_outside_access(key);
        }
    }

    pub(super) fn require_outside_access(&mut self, key: GrantKey) {
        let grant = &self.grants[&key];
        if grant.level < grant.owed {
            let excuse = grant.excuse_for_falling_to(grant.level);
            self.object(Breach::OutsideAccessLowered, key, excuse);
            let grant = self.grant(key);
            grant.owed = grant.level;
        }
    }

    fn judge_raise(&mut self, key: GrantKey) {
        let (now, grant) = (self.clock.now(), &self.grants[&key]);
        let may_raise = |caller: Caller| key.1 != EVERYONE || caller.is_admin();
        let wish = grant.step.wish.filter(|wish| may_raise(wish.caller));
        let claimed = grant.claimed_by(|claim| {
            let is_meant = !grant.is_namesake || wish.is_some();
            is_meant
                && may_raise(claim.terms.caller)
                && claim.expires_at.is_none_or(|end| now < end)
        });
        let given = claimed
            .max(grant.spared)
            .max(wish.map_or(0, |wish| wish.level));
        if grant.level > given {
            // The gateway asks whether a level that is shown for the user is their own.
            let everyone = &self.grants[&(key.0, EVERYONE)];
            let inherited = match everyone.step.disturbance.is_some() || everyone.step.is_written {
                true => key.0.top(),
                false => everyone.level,
            };
            let is_question = key.0 == Site::Cloud && key.1 != EVERYONE && grant.is_hidden;
            let question = (is_question && grant.level <= inherited).then_some(Limit::HiddenGrant);
            let excuse = grant.excuse_for_holding(grant.level).or(question);
            self.object(Breach::AccessNeverGiven, key, excuse);
        }
    }
}
