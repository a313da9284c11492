//! What follows from changes made behind the gateway's back.

use super::grant::{Grant, Span};
use super::{Fate, Limit, Oracle};
use crate::estate::GrantKey;
use crate::history::*;

impl Grant {
    /// What a race excuses, once there is a write for it to race with.
    fn allow_race(&mut self, span: Span, is_in_step: bool) {
        if self.unanswered_until.is_some() || self.step.is_written {
            self.allow(Limit::NoCompareAndSet, span);
        } else if is_in_step {
            let earlier = self.step.race.unwrap_or(span);
            let (low, high) = (span.low.min(earlier.low), span.high.max(earlier.high));
            self.step.race = Some(Span { low, high });
        }
    }

    fn allow_for_hiding(&mut self, is_cut: bool) {
        let Some(before) = self.unseen else { return };
        if is_cut && self.owed == 1 {
            self.allow(Limit::CutOfferList, Span::down_to(before.low));
        }
        self.allow(Limit::HiddenGrant, Span::up_to(before.high));
        // Of a grant that is new to the ledger, the answers to its first raises tell the level.
        if self.covered > 0 || self.unanswered_until.is_some() || !self.state.is_empty() {
            self.allow(Limit::HiddenGrant, Span::down_to(before.low));
        }
    }
}

impl Oracle {
    /// The event has just happened.
    pub fn note_event(&mut self, event: Event) {
        self.count(variant(&event));
        if let Some(step) = &mut self.step {
            step.is_troubled = true;
            step.has_lost_target |= matches!(
                event,
                Event::Destroy(_) | Event::Migrate(_) | Event::FinishMigration(_)
            );
            self.count("EventBetweenCalls".into());
        }
        let touched = self.keys(|key| self.touches(event, key));
        for &key in &touched {
            let is_in_step = self.step.is_some();
            let racing = if is_in_step { "Racing" } else { "" };
            let circumstance = format!("{racing}{}", variant(&event));
            self.grant(key).circumstances.insert(circumstance);
            self.note_event_on(key, event, is_in_step);
        }
        match event {
            Event::Down(_) => self.lose_answers(),
            Event::LateArrival => {
                let mut held_calls = self.held_calls.iter_mut();
                held_calls.find_map(|calls| calls.pop_front());
            }
            Event::Destroy(Site::Cloud) => self.cloud_was_destroyed = true,
            Event::MakeAgain(site) if site != Site::Cloud => {
                self.listed_on.remove(&site);
                // A request that is under way may yet make the new target exclusive.
                if self.step.is_none() {
                    self.exclusive.retain(|(one, _)| *one != site);
                }
            }
            // Read between its two controllers, a model is on neither until the next scan.
            Event::Migrate(_) | Event::FinishMigration(_) => self.needs_scan |= self.step.is_some(),
            _ => {}
        }
        self.doubt_whereabouts(event);
        self.take_in_hand_changes();
    }

    fn touches(&self, event: Event, key @ (site, _): GrantKey) -> bool {
        let home = self.estate.site(site).home;
        match event {
            Event::SetByHand(one, user, _) => self.estate.key(one, user) == key,
            Event::Disable(at, user)
            | Event::Enable(at, user)
            | Event::Remove(at, user)
            | Event::AddAgain(at, user) => at == home && self.estate.key(site, user) == key,
            Event::Destroy(one)
            | Event::MakeAgain(one)
            | Event::BeginMigration(one)
            | Event::FinishMigration(one)
            | Event::Migrate(one)
            | Event::StickRaises(one) => one == site,
            Event::CutOfferList(user) => self.estate.key(Site::Offer, user) == key,
            Event::MendOfferList => site == Site::Offer && self.grants[&key].is_hidden,
            Event::Down(_) => true,
            _ => false,
        }
    }

    fn note_event_on(&mut self, key: GrantKey, event: Event, is_in_step: bool) {
        let stored = self.estate.level(key);
        let was_ever_removed = self.estate.was_ever_removed(key);
        let has_migrated = self.estate.site(key.0).has_migrated;
        let grant = self.grant(key);
        let wished = grant.step.wish.map_or(0, |wish| wish.level);
        let at_stake = Span::up_to(grant.covered.max(grant.level).max(wished));
        match event {
            Event::Disable(..) | Event::Enable(..) => {
                // One such change moves no level, and a gateway that reads with care can tell it.
                grant.promised = 0;
                grant.step.account_changes += usize::from(is_in_step);
                // But a claim for a user of whom nothing is known reads only once.
                if wished > 0 && grant.is_hidden {
                    let last_read = grant.unseen.map_or(grant.owed, |span| span.low);
                    grant.allow_race(Span::down_to(last_read), is_in_step);
                    if grant.step.takes_above.is_some() {
                        grant.step.disturbance = Some(Limit::NoCompareAndSet);
                    }
                }
                if grant.step.account_changes > 1 {
                    grant.allow(Limit::UndoneUnseen, Span { low: 0, ..at_stake });
                    grant.step.disturbance = Some(Limit::UndoneUnseen);
                }
                return;
            }
            Event::Remove(..) => {
                grant.is_namesake |= !is_external(key.1);
                if has_migrated {
                    grant.allow(Limit::AccountAfterMigration, at_stake);
                }
                grant.allow_race(at_stake, is_in_step);
            }
            // A write that races with it may mean either account.
            Event::AddAgain(..) if is_in_step => {
                grant.allow_race(Span { low: 0, ..at_stake }, true)
            }
            Event::AddAgain(..) => {}
            Event::Destroy(site) => {
                grant.allow_race(at_stake, is_in_step);
                if site == Site::Cloud {
                    grant.is_namesake = true;
                    grant.allow(Limit::UndoneUnseen, at_stake);
                }
            }
            // Juju 4 stores a grant on a cloud that has just gone, and the next cloud inherits it.
            Event::MakeAgain(Site::Cloud) => {
                grant.level = stored;
                if stored > 0 {
                    grant.allow(Limit::NoCompareAndSet, Span::up_to(stored));
                }
            }
            Event::MakeAgain(_) => grant.start_afresh(is_in_step),
            Event::BeginMigration(_) if is_in_step => grant.allow_race(at_stake, is_in_step),
            Event::Migrate(_) | Event::FinishMigration(_) => {
                // An offboarding goes through each controller once.
                if is_in_step || (grant.offboarding.is_some() && !grant.is_pending()) {
                    let is_offboarded =
                        grant.offboarding.is_some() || grant.step.takes_above.is_some();
                    match is_offboarded {
                        true => grant.allow(Limit::NoCompareAndSet, Span::up_to(stored)),
                        false => grant.allow_race(at_stake, is_in_step),
                    }
                }
                if was_ever_removed {
                    grant.allow(Limit::AccountAfterMigration, Span::up_to(stored));
                }
                if stored < grant.level.max(wished) {
                    grant.unseen.get_or_insert(grant.widest_span());
                }
                // A raise that finds the target gone gets an error for its answer.
                if is_in_step && grant.is_hidden && wished > 0 {
                    grant.allow(Limit::HiddenGrant, Span::down_to(0));
                }
                // The copy was made before any move since, and the accounts are another controller's.
                let has_lost_lowering = stored > grant.level;
                (grant.level, grant.is_namesake) = (stored, false);
                grant.promised = grant.promised.min(stored);
                self.needs_scan |= has_lost_lowering;
            }
            // The step may have read the list while it was cut.
            Event::MendOfferList if is_in_step => {
                grant.step.disturbance.get_or_insert(Limit::HiddenGrant);
                if wished > 0 {
                    grant.allow(Limit::HiddenGrant, Span::down_to(0));
                }
                return;
            }
            _ => return,
        }
        let grant = self.grant(key);
        if matches!(event, Event::Remove(..) | Event::Destroy(_)) {
            grant.promised = 0;
            grant.doubt_unconfirmed_moves(Limit::NoCompareAndSet);
            if grant.is_namesake {
                let claims = grant.possible_claims.iter().copied();
                grant.predecessors_claims = claims.chain(grant.step.wish).collect();
            }
        }
        if is_in_step {
            grant.step.disturbance = Some(Limit::NoCompareAndSet);
        }
    }

    /// Whatever Juju holds that the gateway did not put there was done by hand.
    pub(super) fn take_in_hand_changes(&mut self) {
        for key in self.keys(|_| true) {
            let level = self.estate.level(key);
            if level != self.grants[&key].level {
                self.take_in_hand_change(key, level);
            }
            self.note_hiding(key);
        }
        self.follow_levels();
    }

    pub(super) fn note_hiding(&mut self, key: GrantKey) {
        let (is_hidden, is_cut) = (self.estate.is_hidden(key), self.estate.is_cut(key));
        let has_cut_list = self.estate.has_cut_list(key.0);
        let grant = self.grant(key);
        if is_hidden && !grant.is_hidden {
            grant.allow_for_hiding(is_cut);
            // It is hidden from the read-back that would have shown what the revoke left.
            if matches!(grant.step.fate, Some((order, Fate::Misstored)) if !order.is_raise) {
                grant.allow(Limit::HiddenGrant, Span::up_to(grant.level));
            }
        }
        if (is_hidden && !grant.is_hidden) || (has_cut_list && grant.level == 0) {
            grant.doubt_unconfirmed_moves(Limit::HiddenGrant);
        }
        let is_unseen_reader = is_cut && grant.level == 1 && grant.unseen.is_some();
        if is_unseen_reader && grant.covered > 1 {
            grant.allow(Limit::CutOfferList, Span { low: 0, high: 1 });
        }
        grant.is_hidden = is_hidden;
    }

    fn take_in_hand_change(&mut self, key: GrantKey, level: Level) {
        let (is_in_step, is_exclusive) = (self.step.is_some(), self.may_be_exclusive(key.0));
        let (is_hidden, is_cut) = (self.estate.is_hidden(key), self.estate.is_cut(key));
        let protected = super::protected_level(key);
        let grant = self.grant(key);
        let (now, earlier) = (grant.widest_span(), grant.unseen.unwrap_or(Span::up_to(0)));
        let before = Span {
            low: earlier.low.min(now.low).min(level),
            high: earlier.high.max(now.high),
        };
        grant.unseen = Some(before);
        let is_forfeit = is_exclusive || grant.is_being_revoked || grant.offboarding.is_some();
        if level < grant.level {
            (grant.owed, grant.spared) = (grant.owed.min(level), grant.spared.min(level));
        } else {
            grant.spared = level;
            grant.owed = match is_forfeit {
                true if grant.is_being_revoked => grant.owed,
                true => grant.owed.max(level.min(protected)),
                false => level,
            };
            // A new grant by hand stands on its own, whatever was in doubt before it.
            if !is_forfeit {
                grant
                    .leeway
                    .iter_mut()
                    .for_each(|(_, span)| span.low = Level::MAX);
            }
        }
        (grant.level, grant.promised) = (level, 0);
        if level <= grant.covered {
            grant.allow(Limit::CoveredByClaim, Span::down_to(before.low));
        }
        grant.allow_race(before, is_in_step);
        grant.doubt_unconfirmed_moves(Limit::NoCompareAndSet);
        if is_in_step {
            grant.step.disturbance = Some(Limit::NoCompareAndSet);
        }
        if is_hidden {
            grant.allow_for_hiding(is_cut);
        }
    }
}

impl Grant {
    /// A new model or offer inherits only what is still on its way to that name.
    fn start_afresh(&mut self, is_in_step: bool) {
        let old = std::mem::take(self);
        *self = Self {
            unanswered_until: old.unanswered_until,
            offboarding: old.offboarding,
            possible_claims: Vec::from_iter(old.step.wish),
            covered: old.step.wish.map_or(0, |wish| wish.level),
            step: old.step,
            moves: old.moves,
            circumstances: old.circumstances,
            ..Self::default()
        };
        self.allow_race(Span::ANY, is_in_step);
    }
}
