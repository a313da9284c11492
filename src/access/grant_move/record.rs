//! The ledger's record of a grant, and each way in which a read or an answer changes it.

use super::stage::Sight;
use crate::access::work::{Floor, PendingRaise, UnansweredChange, Work};
use crate::access::{
    Claim, Event, Finding, Grant, GrantRules, Happening, Held, Holder, Level, LevelSet, Migration,
    Moment, Origin, SteadyTime, Step, Unknown,
};

/// A grant's record, and what this plan has done to it.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub grant: Grant,
    /// Not yet committed.
    pub events: Vec<Event>,
    /// The level that this plan first moved the grant from.
    pub moved_from: Option<Option<Level>>,
    /// Outside access that this plan has imported, as far as nothing has disproved it since.
    pub imported: Option<Level>,
    /// Juju accepted a revoke of access that could not be seen.
    pub revoked_unseen: bool,
}

/// What the record said before a read.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    live: Option<Level>,
    known: Option<Level>,
    outside: Option<Level>,
    layers: LevelSet,
}

fn name(level: Option<Level>) -> Option<String> {
    level.map(|level| level.to_string())
}

impl Record {
    pub fn levels(&self) -> Levels {
        Levels {
            live: self.grant.live,
            known: self.grant.known(),
            outside: self.grant.outside,
            layers: self.grant.layers.unwrap_or_default().held,
        }
    }

    /// How many lowerings are audited, and not yet committed.
    pub fn lowerings(&self) -> usize {
        let events = self.events.iter();
        events
            .filter(|one| one.happening == Happening::Lowered)
            .count()
    }

    /// Unfinished work is carried on, and an unfinished lowering stays the doing of whoever began it.
    pub fn start_work(&mut self, origin: &Origin, now: Moment) -> &mut Work {
        let grant = &mut self.grant;
        let is_lowering = grant.is_lowering();
        grant.due_at = Some(now.steady);
        let work = grant
            .work
            .get_or_insert_with(|| Box::new(Work::new(origin, now)));
        if std::mem::take(&mut work.is_abandoned) {
            (work.since, work.steady_since) = (now.time, Some(now.steady));
        }
        if !is_lowering {
            work.put_down_to(origin);
        }
        work
    }

    /// Has the grant raised to the holder's claim. `earlier` is what a refusal brings back.
    pub fn ask(&mut self, holder: &Holder, earlier: Option<Claim>, origin: &Origin) {
        let Some(work) = &mut self.grant.work else {
            return;
        };
        // A claim that never took effect is nothing to go back to.
        match work.raises.iter_mut().find(|raise| raise.holder == *holder) {
            Some(raise) => raise.imported = raise.imported.max(self.imported),
            None => work.raises.push(PendingRaise {
                holder: holder.clone(),
                earlier,
                imported: self.imported,
                origin: (*origin != work.origin).then(|| origin.clone()),
            }),
        }
    }

    pub fn ask_for_leading_claim(&mut self, origin: &Origin) {
        if let Some((holder, claim)) = self.grant.leading_claim() {
            let (holder, claim) = (holder.clone(), claim.clone());
            self.ask(&holder, Some(claim), origin);
        }
    }

    pub fn blame(&mut self, error: &str) {
        if let Some(work) = &mut self.grant.work {
            work.last_error = Some(error.to_owned());
        }
    }

    /// Audits something that moved no level.
    pub fn note(&mut self, happening: Happening, origin: Origin, access: Option<Level>) {
        let live = self.grant.live_name();
        self.events.push(Event {
            happening,
            origin,
            access,
            before: live.clone(),
            after: live,
        });
    }

    /// Audits a level that the gateway has moved to the one that the record now has.
    pub fn note_move(&mut self, before: Option<Level>, origin: Origin) {
        let happening = match self.grant.live > before {
            true => Happening::Raised,
            false => Happening::Lowered,
        };
        self.moved_from.get_or_insert(before);
        self.events.push(Event {
            before: name(before),
            after: self.grant.live_name(),
            ..Event::new(happening, origin)
        });
    }

    /// Someone else gave this level.
    pub fn credit_outside(&mut self, level: Option<Level>) {
        let revoking = self.grant.revoking();
        if let Some(work) = self
            .grant
            .work
            .as_mut()
            .filter(|_| revoking.is_some_and(|one| one.importing))
        {
            self.imported = self.imported.max(level);
            for raise in &mut work.raises {
                raise.imported = raise.imported.max(level);
            }
        }
        let level = revoking.map_or(level, |revoking| level.min(revoking.spared));
        self.grant.outside = self.grant.outside.max(level);
    }

    /// Nobody else can have given more than this.
    fn cap_outside(&mut self, level: Option<Level>) {
        self.grant.outside = self.grant.outside.min(level);
        self.imported = self.imported.min(level);
        for raise in self.grant.work.iter_mut().flat_map(|work| &mut work.raises) {
            raise.imported = raise.imported.min(level);
        }
    }

    pub fn take_finding(&mut self, finding: &Finding, began: Moment) {
        match finding {
            Finding::Holds(held) => self.take_listed(Some(held), began),
            Finding::Nothing => self.take_listed(None, began),
            Finding::Unknown(why) => {
                let at_most = why.at_most();
                if at_most.is_some() && at_most < self.grant.live {
                    self.take_level(at_most.map(Held::Level).as_ref());
                }
                // Less than is claimed is drift, whatever else is unknown.
                self.grant.unverified = at_most.is_none() || at_most >= self.grant.claimed();
                self.grant.inherited = self.grant.inherited.min(at_most);
            }
        }
    }

    pub fn take_listed(&mut self, held: Option<&Held>, at: Moment) {
        self.take_level(held);
        self.grant.unverified = false;
        self.grant.inherited = None;
        self.grant.observed_at = Some(at.time);
    }

    /// Rule 1.
    fn take_level(&mut self, held: Option<&Held>) {
        let (live, foreign) = match held {
            Some(Held::Foreign(name)) => (None, Some(name.clone())),
            Some(&Held::Level(level)) => (Some(level), None),
            Some(&Held::Layers(held)) => return self.take_layers(held),
            None if self.grant.layers.is_some() => return self.take_layers(LevelSet::default()),
            None => (None, None),
        };
        if live > self.grant.known().max(self.grant.claimed()) {
            self.credit_outside(live);
        }
        if foreign.is_none() {
            self.cap_outside(live);
        }
        self.move_to(live, foreign);
    }

    /// A new level is the doing of an unanswered change that could lead to it, and otherwise drift.
    pub fn move_to(&mut self, live: Option<Level>, foreign: Option<String>) {
        let grant = &mut self.grant;
        if (live, &foreign) == (grant.live, &grant.foreign) {
            return;
        }
        let (before, before_name) = (grant.live, grant.live_name());
        let sender = grant.unanswered.as_ref().filter(|sent| {
            let is_ours = match (grant.layers, live < before) {
                (Some(_), true) => before.is_some_and(|level| sent.removes.contains(level)),
                (Some(_), false) => live.is_some_and(|level| sent.adds.contains(level)),
                (None, is_lower) => sent.latest == live || (is_lower && sent.floor.is_some()),
            };
            is_ours && foreign.is_none() && grant.foreign.is_none()
        });
        let sender = sender.map(|sent| sent.origin.clone());
        (grant.live, grant.foreign) = (live, foreign);
        match sender {
            Some(origin) => self.note_move(before, origin),
            None => self.events.push(Event {
                before: before_name,
                after: grant.live_name(),
                ..Event::new(Happening::Observed, Origin::system("drift"))
            }),
        }
    }

    /// Records, ahead of sending it, that the step may land. Returns what was unanswered before.
    pub fn expect(
        &mut self,
        step: Step,
        until: SteadyTime,
        rules: GrantRules,
    ) -> Option<Box<UnansweredChange>> {
        self.expect_copy(self.levels(), SteadyTime::default(), rules);
        let grant = &mut self.grant;
        let origin = match step.is_raise() {
            true => grant.raiser(),
            false => grant.work.as_ref().map(|work| &work.origin),
        };
        // Juju gives every offer this reader. If the answer is lost, it must not pass for ours.
        let probes_default = grant.unverified
            && rules.spared == Some(Level::Read)
            && step.destination() == rules.spared;
        let edit = grant.edit(step);
        let sent = UnansweredChange {
            level: match grant.layers {
                Some(_) => edit.add.highest(),
                None => step.destination().filter(|_| !probes_default),
            },
            until,
            latest: step.destination(),
            origin: origin.cloned().unwrap_or_else(|| Origin::system("settle")),
            floor: (!step.is_raise()).then_some(Floor {
                to: step.destination(),
            }),
            is_copied: false,
            adds: edit.add,
            removes: edit.remove,
        };
        let earlier = grant.unanswered.take();
        grant.unanswered = Some(Box::new(sent.after(earlier.as_deref())));
        earlier
    }

    /// The model's copy on its new controller may hold any level that the grant has had meanwhile.
    pub fn expect_copy(&mut self, levels: Levels, until: SteadyTime, rules: GrantRules) {
        if !self.grant.is_moving(rules) {
            return;
        }
        let live = levels.live;
        let copy = UnansweredChange {
            level: live,
            until,
            latest: live,
            origin: Origin::system("settle"),
            floor: Some(Floor { to: live }),
            is_copied: rules.migration == Migration::UnderWay,
            adds: LevelSet::default(),
            removes: LevelSet::default(),
        };
        self.grant.unanswered = Some(Box::new(copy.after(self.grant.unanswered.as_deref())));
    }

    /// Whether an unanswered change can be what has moved the level since.
    pub fn may_have_moved(&self, before: Levels) -> bool {
        self.grant.unanswered.is_some() && self.grant.live != before.live
    }

    /// A step that has been answered cannot land later, so the next read ends the watch for it.
    pub fn close_window(&mut self, earlier: Option<&UnansweredChange>, now: Moment) {
        if let Some(sent) = &mut self.grant.unanswered {
            sent.until = earlier.map_or(now.steady, |earlier| earlier.until);
        }
    }

    pub fn confirm_raise(&mut self, step: Step, sight: Sight, rules: GrantRules, at: Moment) {
        if self.grant.layers.is_some() {
            return self.confirm_layers(step, at);
        }
        let after = step.destination();
        let held_at_most = match step {
            Step::Raise(level) => rules.kind.below(level),
            Step::Lower(_) | Step::Probe => after,
        };
        self.cap_outside(held_at_most);
        let before = std::mem::replace(&mut self.grant.live, after).min(held_at_most);
        self.grant.observed_at = Some(at.time);
        // The user's own level was lower than Juju showed.
        let shown = sight.unknown().and_then(Unknown::at_most);
        self.grant.inherited = shown.filter(|_| shown >= after && step != Step::Probe);
        if let Some(origin) = self.grant.raiser().filter(|_| before != after) {
            self.note_move(before, origin.clone());
        }
    }

    /// Juju answered a raise with "already has".
    pub fn take_already_held(&mut self, level: Option<Level>) {
        if level > self.grant.known() {
            self.credit_outside(level);
        }
        self.move_to(level.max(self.grant.live), None);
    }

    /// Juju has accepted a lowering to this level, and the grant has been read since.
    pub fn check_lowering(
        &mut self,
        level: Option<Level>,
        sight: Sight,
        before: Levels,
        at: Moment,
    ) {
        let Some(origin) = self.grant.work.as_ref().map(|work| work.origin.clone()) else {
            return;
        };
        let Some(why) = sight.unknown() else {
            // Juju has dropped the user further than it was asked to. Removing a layer cannot.
            let may_be_ours = self.grant.foreign.is_none() && self.grant.layers.is_none();
            if may_be_ours && self.grant.live < level.min(before.live) {
                let lost = before
                    .outside
                    .min(level)
                    .filter(|_| before.outside > self.grant.live);
                self.grant
                    .work
                    .iter_mut()
                    .for_each(|work| work.restore = lost);
                if self.grant.claimed() <= level {
                    self.ask_for_leading_claim(&origin);
                }
            }
            return;
        };
        // Where Juju does not list the grant, its success is the proof.
        let (from, after) = (
            self.grant
                .live
                .max(before.known.min(why.at_most().or(before.known))),
            level.min(before.known),
        );
        self.cap_outside(level);
        self.grant.live = after;
        self.grant.observed_at = Some(at.time);
        self.grant.inherited = why.at_most().filter(|&shown| Some(shown) > level);
        if from != after {
            self.note_move(from, origin);
        }
    }

    /// Audits a lowering that Juju has accepted for a grant that was hidden before or after it, if
    /// no move has told of it. `has_moved` tells whether the read-back has recorded one.
    pub fn note_blind_lowering(&mut self, sight: Sight, before: Levels, has_moved: bool) {
        let Some(work) = self.grant.work.as_ref().filter(|_| !has_moved) else {
            return;
        };
        let origin = work.origin.clone();
        match work.revoking {
            _ if before.known > self.grant.live => self.note_move(before.known, origin),
            Some(revoking) if revoking.importing => {
                let reason =
                    Some("Juju does not show this grant, which may have been higher".into());
                self.note(Happening::Lowered, Origin { reason, ..origin }, None);
            }
            Some(revoking) => {
                self.revoked_unseen = sight != Sight::Listed;
                self.note(revoking.happening(), origin, None);
            }
            None => {}
        }
    }

    /// A disabled user's claim is met on the ledger's word, which must not rest on a presumption.
    fn awaits_proof(&self, sight: Sight) -> bool {
        let Some(Unknown::Disabled { revocable }) = sight.unknown() else {
            return false;
        };
        self.grant.asked().is_some() || (!revocable && self.grant.known() > self.grant.live)
    }

    /// Juju answered the step with an error, and the read since has not shown whether it was stored.
    pub fn allow_for_storing(
        &mut self,
        step: Step,
        sent: Option<Box<UnansweredChange>>,
        sight: Sight,
    ) {
        let awaits_read = match step.is_raise() {
            true => self.awaits_proof(sight),
            false => sight.unknown() == Some(Unknown::Unreadable),
        };
        if awaits_read {
            self.grant.unanswered = sent;
        } else if step.is_raise() {
            self.presume_landed(sent.as_deref(), sight);
        }
    }

    /// Nothing will tell whether a raise of a hidden grant was stored, so it counts as stored.
    fn presume_landed(&mut self, sent: Option<&UnansweredChange>, sight: Sight) {
        let at_most = sight.unknown().and_then(Unknown::at_most);
        let level = sent.and_then(|sent| sent.level.min(at_most.or(sent.level)));
        let Some(sent) = sent.filter(|_| level > self.grant.live) else {
            return;
        };
        let before = std::mem::replace(&mut self.grant.live, level);
        let origin = Origin {
            reason: Some("Juju does not show this grant, and may have stored the change".into()),
            ..sent.origin.clone()
        };
        self.note_move(before, origin);
    }

    /// After each read: mends what a late change has done, and ends the watch for it in time.
    pub fn watch(&mut self, sight: Sight, before: Levels, began: Moment, rules: GrantRules) {
        let (live, claimed) = (self.grant.live, self.grant.claimed());
        if let Some(late) = &mut self.grant.unanswered {
            late.is_copied = match rules.migration {
                Migration::None => false,
                Migration::UnderWay => true,
                Migration::Unawaited | Migration::Untold => late.is_copied,
            };
        }
        let late = self.grant.unanswered.as_ref();
        let taken = self.taken_late(before.layers);
        let mut fell_short = self.grant.layers.is_none()
            && live < before.live.min(claimed)
            && late.is_some_and(|late| late.may_lower_to(live));
        // Only a read that began after the window can end it, however long the gateway was away.
        let can_end = !self.grant.is_moving(rules)
            && !sight.unknown().is_some_and(Unknown::is_failure)
            && !self.awaits_proof(sight);
        let ended = self
            .grant
            .unanswered
            .take_if(|late| can_end && late.until <= began.steady);
        if let Some(late) = ended.filter(|_| sight != Sight::Listed) {
            self.presume_landed(Some(&late), sight);
            fell_short |= late.floor.is_some_and(|floor| floor.to < claimed.min(live));
        }

        if self.grant.is_abandoned() {
            let is_right = sight == Sight::Listed
                && self.grant.live == self.grant.wanted(rules)
                && !self.grant.has_excess();
            self.grant.work.take_if(|_| is_right);
        } else if fell_short
            || !taken.is_empty()
            || (self.grant.work.is_none() && self.grant.has_excess())
        {
            let origin = Origin::system("settle");
            if self.grant.work.is_none() {
                self.start_work(&origin, began);
            }
            if fell_short {
                self.ask_for_leading_claim(&origin);
            }
            self.ask_for_layers(taken, &origin);
        }
    }

    pub fn drop_met_raises(&mut self, sight: Sight) {
        let proved = match sight {
            Sight::Listed => self.grant.live,
            // No raise can be sent for a disabled user, so the ledger's word must do.
            Sight::Hidden {
                why: Unknown::Disabled { .. },
                ..
            } => self.grant.assured(),
            Sight::Hidden { climbed, .. } => climbed,
        };
        let Grant {
            work: Some(work),
            claims,
            outside,
            layers,
            ..
        } = &mut self.grant
        else {
            return;
        };
        *outside = (*outside).max(work.restore.take_if(|level| Some(*level) <= proved));
        work.raises.retain(|raise| {
            let level = claims.get(&raise.holder).and_then(|claim| claim.gives());
            let is_met = match layers {
                Some(layers) => level.is_none_or(|level| layers.held.contains(level)),
                None => level <= proved,
            };
            if let Some(undo) = work.undo.as_mut().filter(|_| is_met) {
                undo.to = undo.to.max(level);
            }
            !is_met
        });
    }

    /// Rule 11: work on a missing target waits for it to reappear, if it could then move anything.
    pub fn park(&mut self, rules: GrantRules) {
        let grant = &mut self.grant;
        if grant.revoking().is_none()
            && grant.asked().is_none()
            && grant.heading(rules) == grant.known()
        {
            grant.work = None;
        }
    }
}
