//! One target's records beside what Juju shows of it.

mod observe;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::delta::{Delta, GrantDelta};
use super::grant_move::Event as MoveEvent;
use super::{
    Absence, AuditRecord, Capabilities, Claim, Error, Event, Extent, Grant, GrantMove, GrantRules,
    Holder, Kind, Level, Migration, Moment, Protection, Reading, Snapshot, Target, TargetRecord,
    UserName,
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
