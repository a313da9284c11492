//! One target's records beside what Juju shows of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grant_move::Event as MoveEvent;
use super::requests::is_an_entitlements;
use super::{
    Absence, AuditRecord, Capabilities, Claim, Code, Error, Event, Extent, Finding, Grant,
    GrantMove, GrantRules, Happening, Holder, Kind, Level, Migration, Moment, Origin, Protection,
    Reading, SetName, Snapshot, State, Target, TargetKey, TargetRecord, UserName,
};

/// The ledger's records for a target, and a read of it that began at `read_at`.
#[derive(Clone, Debug)]
pub struct TargetRead {
    pub target: Target,
    pub stored: Option<TargetRecord>,
    pub grants: BTreeMap<UserName, Grant>,
    pub reading: Reading,
    pub read_at: Moment,
}

#[derive(Clone, Debug)]
pub struct TargetState {
    pub record: TargetRecord,
    pub moves: BTreeMap<UserName, GrantMove>,
    pub reading: Reading,
    stored: Option<TargetRecord>,
    extent: Extent,
    pub(super) protection: Arc<Protection>,
    pub(super) events: Vec<Event>,
    /// The ledger's level for `everyone@external`, for where Juju does not list it.
    recorded_everyone: Option<Level>,
    /// The admins of a model whose lowering was unfinished before this plan, and whether it is sure to
    /// come: it has consent, or has been sent.
    pub(super) departing: BTreeMap<UserName, bool>,
}

/// What a commit must write.
#[derive(Debug, Default)]
pub struct Delta {
    pub targets: BTreeMap<TargetKey, TargetRecord>,
    pub grants: Vec<GrantDelta>,
    pub audit: Vec<AuditRecord>,
}

#[derive(Debug)]
pub struct GrantDelta {
    pub target: TargetKey,
    pub user: UserName,
    /// `None` deletes the record.
    pub grant: Option<Grant>,
    /// `None` keeps it out of lists.
    pub state: Option<State>,
    /// The claims that changed; `None` ends one.
    pub claims: Vec<(Holder, Option<Box<Claim>>)>,
    /// The live level that the ledger had.
    pub live_before: Option<Level>,
    pub target_is_gone: bool,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.grants.is_empty() && self.audit.is_empty()
    }

    /// The requests whose claim it ends, each with what has happened to that.
    pub fn ended_requests(&self) -> impl Iterator<Item = (&SetName, Option<&Event>)> {
        let claims = self.grants.iter().flat_map(|grant| &grant.claims);
        let ended =
            claims.filter(|(holder, claim)| claim.is_none() && is_an_entitlements(&holder.manager));
        ended.map(|(holder, _)| {
            let mut events = self.audit.iter().rev().map(|record| &record.event);
            let is_cause = |event: &&Event| {
                event.origin.holder.as_ref() == Some(holder) && event.access.is_some()
            };
            (&holder.set, events.find(is_cause))
        })
    }

    /// The requests whose claim it stores. A roll-back or a new spelling can bring back one that ended.
    pub fn claiming_requests(&self) -> impl Iterator<Item = &SetName> {
        let claims = self.grants.iter().flat_map(|grant| &grant.claims);
        let stored =
            claims.filter(|(holder, claim)| claim.is_some() && is_an_entitlements(&holder.manager));
        stored.map(|(holder, _)| &holder.set)
    }

    /// The claims that an admin has ended over their holder's head, in sets that may be declared.
    pub fn overruled(&self) -> impl Iterator<Item = (Happening, &Holder, &TargetKey, &UserName)> {
        self.audit.iter().filter_map(|record| {
            let Event {
                happening,
                origin,
                access,
                ..
            } = &record.event;
            let is_overruled = access.is_some()
                && matches!(
                    happening,
                    Happening::Revoked | Happening::Offboarded | Happening::TakenOver
                );
            let holder = origin.holder.as_ref();
            let holder = holder.filter(|one| is_overruled && one.set.can_be_declared())?;
            Some((
                *happening,
                holder,
                record.target_key.as_ref()?,
                record.user.as_ref()?,
            ))
        })
    }
}

impl TargetState {
    /// Takes the records of the `named` users, or with `whole` everyone's, and observes them.
    pub fn new(
        target_read: &TargetRead,
        named: &[&UserName],
        whole: bool,
        protection: Arc<Protection>,
    ) -> Self {
        let extent = if whole {
            Extent::Whole
        } else {
            Extent::of(named.iter().copied())
        };
        let grants = target_read
            .grants
            .iter()
            .filter(|(user, _)| extent.covers(user));
        let moves = grants.map(|(user, grant)| (user.clone(), GrantMove::new(grant.clone())));
        let recorded_everyone = target_read
            .grants
            .get(&UserName::everyone())
            .map(|grant| grant.live);
        let default_everyone = (target_read.target.kind() == Kind::Offer).then_some(Level::Read);
        let mut target_state = Self {
            record: target_read
                .stored
                .clone()
                .unwrap_or_else(|| target_read.target.clone().into()),
            moves: moves.collect(),
            reading: target_read.reading.clone(),
            stored: target_read.stored.clone(),
            extent,
            protection,
            events: Vec::new(),
            recorded_everyone: recorded_everyone.unwrap_or(default_everyone),
            departing: BTreeMap::new(),
        };
        let departing = target_read.grants.iter().filter_map(|(user, grant)| {
            let is_sent = grant
                .unanswered
                .as_ref()
                .is_some_and(|late| late.may_lower_to(Some(Level::Write)));
            let work = grant
                .work
                .as_ref()
                .filter(|_| grant.heading(target_state.rules(user)) < Some(Level::Admin));
            let has_consent = work.map(|work| work.has_consent);
            (is_sent || work.is_some())
                .then(|| (user.clone(), is_sent || has_consent == Some(true)))
        });
        target_state.departing = departing.collect();
        let naming = target_state
            .snapshot()
            .map_or(&target_state.record.target, |seen| &seen.target)
            .naming;
        for user in named {
            let key = naming.key(user);
            let grant_move = target_state.moves.entry(key.clone()).or_default();
            grant_move.spell(&key, user);
        }
        target_state.observe(target_read.reading.clone(), target_read.read_at);
        target_state
    }

    pub fn target(&self) -> &Target {
        &self.record.target
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        match &self.reading {
            Reading::Seen(snapshot) => Some(snapshot),
            Reading::Gone(_) | Reading::OutOfSight(_) | Reading::Failed(_) => None,
        }
    }

    /// None at all, unless the target has been read.
    pub fn capabilities(&self) -> Capabilities {
        let snapshot = self.snapshot();
        snapshot.map_or_else(Capabilities::default, |snapshot| snapshot.capabilities)
    }

    /// Why the user's level, or with `None` everyone's, could not be read on a target that exists.
    pub fn failure(&self, user: Option<&UserName>) -> Option<&Error> {
        let key = user.map(|user| self.target().naming.key(user));
        let partial = || self.snapshot()?.failure_for(key.as_ref());
        let error = self.reading.error().or_else(partial);
        error.filter(|_| !self.is_gone())
    }

    pub fn is_gone(&self) -> bool {
        self.record.gone_at.is_some()
    }

    /// A cloud has no UUID, so the next one of its name must find nothing to inherit.
    pub(super) fn is_removed_cloud(&self) -> bool {
        matches!(self.reading, Reading::Gone(Absence::Removed))
            && self.target().kind() == Kind::Cloud
    }

    /// Whether it is such a cloud, and may have claims that this state does not cover.
    pub fn leaves_claims_armed(&self) -> bool {
        self.is_removed_cloud() && self.extent != Extent::Whole
    }

    pub fn rules(&self, user: &UserName) -> GrantRules {
        GrantRules {
            migration: self.migration(),
            ..self.protection.rules(&self.record, user)
        }
    }

    fn migration(&self) -> Migration {
        let snapshot = self.snapshot();
        snapshot.map_or(Migration::Untold, |snapshot| snapshot.migration)
    }

    pub(super) fn for_each_named(
        &mut self,
        mut visit: impl FnMut(&UserName, &mut GrantMove, GrantRules),
    ) {
        self.for_each(|user, grant_move, rules| {
            if grant_move.is_named() {
                visit(user, grant_move, rules());
            }
        });
    }

    fn for_each(
        &mut self,
        mut visit: impl FnMut(&UserName, &mut GrantMove, &dyn Fn() -> GrantRules),
    ) {
        let migration = self.migration();
        for (user, grant_move) in &mut self.moves {
            let rules = || GrantRules {
                migration,
                ..self.protection.rules(&self.record, user)
            };
            visit(user, grant_move, &rules);
        }
    }

    pub(super) fn tell(&mut self, user: &UserName, event: MoveEvent) {
        let rules = self.rules(user);
        if let Some(grant_move) = self.moves.get_mut(user) {
            grant_move.on(event, rules);
        }
    }

    pub(super) fn grant_move(&mut self, user: &UserName) -> &mut GrantMove {
        let key = self.target().naming.key(user);
        self.moves.entry(key).or_default()
    }

    pub fn grant(&self, user: &UserName) -> Option<(&UserName, &Grant)> {
        let (user, grant_move) = self.moves.get_key_value(&self.target().naming.key(user))?;
        Some((user, grant_move.grant()))
    }

    /// Replaces a user's record with a newer one, if this state covers them.
    pub fn supersede(&mut self, user: &UserName, grant: Grant) {
        if self.extent.covers(user) {
            self.moves.insert(user.clone(), GrantMove::new(grant));
        }
    }

    /// The claims that one set holds here.
    pub fn claims_of<'a>(
        &'a self,
        holder: &'a Holder,
    ) -> impl Iterator<Item = (&'a UserName, &'a Claim)> {
        let moves = self.moves.iter();
        moves.filter_map(move |(user, grant_move)| {
            Some((user, &**grant_move.grant().claims.get(holder)?))
        })
    }

    /// Whether the set's release is still to be carried out, and was made without consent.
    pub(super) fn awaits_consent_of(&self, holder: &Holder, user: &UserName) -> bool {
        let work = self.grant(user).and_then(|(_, grant)| grant.work.as_ref());
        work.is_some_and(|work| !work.has_consent && work.origin.holder.as_ref() == Some(holder))
    }

    /// Whether the set has claims here, or holds the target exclusively.
    pub fn has_policy(&self, holder: &Holder) -> bool {
        self.record.exclusive.as_ref() == Some(holder) || self.claims_of(holder).next().is_some()
    }

    /// What users with a domain get here without a grant of their own.
    fn everyone_level(&self) -> Option<Level> {
        let everyone = UserName::everyone();
        let snapshot = self.snapshot()?;
        match self
            .moves
            .get(&everyone)
            .filter(|grant_move| grant_move.is_named())
        {
            Some(grant_move) => grant_move.grant().live,
            None if snapshot.finding(&everyone).unknown().is_some() => self.recorded_everyone,
            None => snapshot.level(&everyone),
        }
    }

    /// What the user gets here through `everyone@external`.
    pub(super) fn inherited_by(&self, user: &UserName) -> Option<Level> {
        let proved = self.grant(user).and_then(|(_, grant)| grant.inherited);
        self.everyone_level()
            .max(proved)
            .filter(|_| user.inherits())
    }

    /// The user's own level, once unfinished work is done.
    pub fn level_left(&self, user: &UserName) -> Option<Level> {
        let (user, grant) = self.grant(user)?;
        match grant.work {
            Some(_) => grant.heading(self.rules(user)),
            None => grant.live,
        }
    }

    /// Whether the user gets more through `everyone@external` than Juju gives it by default. A
    /// controller that names each way in knows its own defaults.
    pub fn lets_in(&self, user: &UserName) -> bool {
        let default = match self.target().kind() {
            Kind::Offer => Some(Level::Read),
            Kind::Controller => Some(Level::Login),
            Kind::Model | Kind::Cloud => None,
        };
        !self.is_gone() && !self.capabilities().has_groups && self.inherited_by(user) > default
    }

    /// Rules 1, 10 and 11, and then expiry.
    pub fn observe(&mut self, mut reading: Reading, read_at: Moment) {
        // A read of a few users does not show the groups that an earlier read did.
        if let (Reading::Seen(snapshot), Some(earlier)) = (&mut reading, self.snapshot())
            && snapshot.capabilities.has_groups
            && !snapshot.covers_everyone()
            && snapshot.unlistable < earlier.unlistable
        {
            Arc::make_mut(snapshot).unlistable = earlier.unlistable;
        }
        self.reading = reading.clone();
        match &reading {
            Reading::Seen(snapshot) => self.observe_snapshot(snapshot, read_at),
            Reading::Gone(_) => self.observe_absence(read_at),
            Reading::OutOfSight(error) | Reading::Failed(error) => {
                let is_lasting = error.code == Code::JujuRights;
                self.for_each(|_, grant_move, rules| {
                    grant_move.on(MoveEvent::ReadFailed { is_lasting }, rules())
                });
            }
        }
        self.moves
            .values_mut()
            .for_each(|grant_move| grant_move.expire(read_at));
        self.blame_reading();
    }

    /// Shows on each named grant why it could not be read.
    pub(super) fn blame_reading(&mut self) {
        let reading = self.reading.clone();
        for (user, grant_move) in self.moves.iter_mut().filter(|(_, one)| one.is_named()) {
            let error = match &reading {
                Reading::Seen(snapshot) => snapshot.failure_for(Some(user)),
                Reading::Gone(_) | Reading::OutOfSight(_) | Reading::Failed(_) => reading.error(),
            };
            if let Some(error) = error {
                grant_move.blame(&error.detail);
            }
        }
    }

    fn observe_absence(&mut self, read_at: Moment) {
        let (origin, is_news) = (Origin::system("drift"), self.record.gone_at.is_none());
        if is_news {
            self.record.gone_at = Some(read_at.time);
            self.events
                .push(Event::new(Happening::TargetGone, origin.clone()));
        }
        if self.is_removed_cloud() {
            self.record.allow_managers.clear();
            if self.record.exclusive.take().is_some() {
                self.events
                    .push(Event::new(Happening::ExclusiveCleared, origin));
            }
            for grant_move in self.moves.values_mut() {
                grant_move.outlive_cloud(read_at.steady);
            }
        }
        self.for_each(|_, grant_move, rules| grant_move.on(MoveEvent::TargetGone, rules()));
    }

    fn observe_snapshot(&mut self, snapshot: &Snapshot, read_at: Moment) {
        if self.record.gone_at.take().is_some() || self.record.target.id != snapshot.target.id {
            self.events
                .push(Event::new(Happening::TargetFound, Origin::system("drift")));
        }
        self.record.target.clone_from(&snapshot.target);
        let ignores_case = !snapshot.target.naming.counts_case();
        if !ignores_case {
            self.respell(snapshot);
        }
        if self.extent == Extent::Whole {
            if snapshot.covers_everyone() {
                self.record.surveyed_at = Some(read_at.time);
            }
            for user in snapshot.holders() {
                if !self.moves.contains_key(user) {
                    self.moves.insert(user.clone(), GrantMove::default());
                }
            }
        }
        let leftovers_stay =
            (snapshot.capabilities.removal_leaves).contains(&snapshot.target.kind());
        self.for_each(|user, grant_move, rules| {
            grant_move.set_any_case(ignores_case);
            if snapshot.capabilities.keeps_levels_apart {
                grant_move.keep_levels_apart();
            }
            if let Some(identity) = snapshot.identities.get(user) {
                grant_move.identify(user, identity, leftovers_stay);
            }
            let finding = snapshot.finding(user);
            grant_move.on(
                MoveEvent::Read {
                    finding,
                    began: read_at,
                },
                rules(),
            );
        });
    }

    /// After a migration to where case counts, `Bob` is no longer `bob`: his record must follow him, or his
    /// access would pass for outside access.
    fn respell(&mut self, snapshot: &Snapshot) {
        let lost = |(user, grant_move): &(&UserName, &GrantMove)| {
            grant_move.grant().any_case && !matches!(snapshot.finding(user), Finding::Holds(_))
        };
        let moves = self
            .moves
            .iter()
            .filter(lost)
            .filter_map(|(user, grant_move)| {
                let spellings = snapshot
                    .holders()
                    .filter(|one| one.matches_in_any_case(user));
                let recorded = grant_move.grant().identity.spelling.as_ref();
                Some((user.clone(), spellings.min().or(recorded)?.clone()))
            });
        for (old, new) in moves.collect::<Vec<_>>() {
            let grant = self.moves.get_mut(&old).map(GrantMove::hand_over);
            self.moves
                .entry(new)
                .or_default()
                .take_over(grant.unwrap_or_default());
        }
    }

    /// Adds what changed since the last call to `delta`, and regards it as stored.
    pub fn drain_into(&mut self, delta: &mut Delta) {
        let target = &self.record.target;
        let audit = |user: Option<&UserName>, event| AuditRecord {
            target: Some(target.id.clone()),
            target_key: Some(target.key.clone()),
            user: user.cloned(),
            naming: target.naming,
            event,
        };
        let whole = self.extent == Extent::Whole;
        // A grant's state depends on its target's exclusivity and address.
        let restated = self.stored.as_ref().is_none_or(|stored| {
            stored.exclusive != self.record.exclusive || stored.target != *target
        });
        let first_grant = delta.grants.len();
        let mut records = Vec::new();
        for (user, grant_move) in &mut self.moves {
            records.extend(
                grant_move
                    .take_events()
                    .into_iter()
                    .map(|event| audit(Some(user), event)),
            );
            if whole && !grant_move.grant().unverified {
                grant_move.stored.observed_at = grant_move.grant().observed_at;
            }
            let (grant, stored) = (grant_move.grant(), &*grant_move.stored);
            if (grant == stored && !restated) || (grant.is_void() && stored.is_void()) {
                continue;
            }
            let ended = stored
                .claims
                .keys()
                .filter(|holder| !grant.claims.contains_key(holder));
            let made = grant
                .claims
                .iter()
                .filter(|(holder, claim)| stored.claims.get(holder) != Some(claim));
            let made = made.map(|(holder, claim)| (holder.clone(), Some(claim.clone())));
            let rules = self.protection.rules(&self.record, user);
            delta.grants.push(GrantDelta {
                target: target.key.clone(),
                user: user.clone(),
                grant: (!grant.is_void()).then(|| grant.clone()),
                state: (!grant.is_vacant()).then(|| grant.state(rules)),
                claims: ended
                    .map(|holder| (holder.clone(), None))
                    .chain(made)
                    .collect(),
                live_before: stored.live,
                target_is_gone: self.record.gone_at.is_some(),
            });
            *grant_move.stored = grant.clone();
        }
        let has_records = delta.grants.len() > first_grant || self.record.exclusive.is_some();
        // Superusers and groups reach a target on which nobody has a grant of their own.
        let was_listed = whole && self.snapshot().is_some();
        if self.stored.is_some() || has_records || was_listed {
            delta
                .audit
                .extend(self.events.drain(..).map(|event| audit(None, event)));
            if self.stored.as_ref() != Some(&self.record) {
                delta
                    .targets
                    .insert(target.key.clone(), self.record.clone());
                self.stored = Some(self.record.clone());
            }
        }
        delta.audit.append(&mut records);
    }
}
