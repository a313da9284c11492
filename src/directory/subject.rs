//! Whom a read of one target must ask about.

use std::collections::{BTreeMap, HashSet};

use crate::access::{
    Action, Expectation, Grant, Holder, Kind, Moment, Snapshot, Target, TargetRecord, UserName,
};
use crate::backend::{Priority, Probe};
use crate::ledger::Records;

/// A target, and whose grants on it matter.
pub struct Subject<'a> {
    pub target: &'a Target,
    pub users: Vec<&'a UserName>,
    /// Whether the records of all its users are needed.
    pub whole: bool,
    /// Whether users whom nobody expects must be found, whatever the actions.
    everyone: bool,
    /// The sets whose claims are shown.
    holder: Option<&'a Holder>,
    actions: Vec<(&'a Action, Option<&'a Holder>)>,
    pub census: Option<&'a Census>,
}

/// A read of everyone on a target where that is slow. It is made before the target's lock is taken,
/// so that it holds up no expiry.
pub struct Census {
    pub snapshot: std::sync::Arc<Snapshot>,
    /// The users whose grants the gateway has written since it began. It does not speak for them.
    pub outdated: HashSet<UserName>,
}

impl<'a> Subject<'a> {
    pub fn empty(target: &'a Target) -> Self {
        Self {
            target,
            users: Vec::new(),
            whole: false,
            everyone: false,
            holder: None,
            actions: Vec::new(),
            census: None,
        }
    }

    pub fn user(target: &'a Target, user: &'a UserName) -> Self {
        Self {
            users: vec![user],
            ..Self::empty(target)
        }
    }

    pub fn everyone(target: &'a Target) -> Self {
        Self {
            whole: true,
            everyone: true,
            ..Self::empty(target)
        }
    }

    pub fn policy(target: &'a Target, holder: &'a Holder) -> Self {
        Self {
            whole: true,
            holder: Some(holder),
            ..Self::empty(target)
        }
    }

    /// `holder` is the set that the action is for, unless it is a job's.
    pub fn add(&mut self, action: &'a Action, holder: Option<&'a Holder>) {
        self.users.extend(action.users());
        self.whole |= action.is_whole();
        self.actions.push((action, holder));
    }

    /// Anyone's absence from an offer's list can show that it was cut short.
    pub(super) fn loads_whole(&self) -> bool {
        self.whole || self.target.kind() == Kind::Offer
    }

    pub fn needs_everyone(&self, record: Option<&TargetRecord>) -> bool {
        let holds = |holder| record.is_some_and(|record| record.exclusive.as_ref() == holder);
        let mut actions = self.actions.iter();
        self.everyone || actions.any(|&(action, holder)| action.needs_everyone(holds(holder)))
    }

    pub(super) fn probe(
        &self,
        records: Option<&Records>,
        now: Moment,
        priority: Priority,
    ) -> Probe {
        let everyone = self.needs_everyone(records.map(|records| &records.record));
        let is_reached = |grant: &Grant| {
            let mut actions = self.actions.iter();
            (everyone && (!grant.claims.is_empty() || grant.due_at.is_some()))
                || self
                    .holder
                    .is_some_and(|one| grant.claims.contains_key(one))
                || actions.any(|&(action, holder)| action.reaches(holder, grant, now))
        };
        let grants = records.iter().flat_map(|records| &records.grants);
        let expect = |(user, grant): (&UserName, _)| {
            (
                user.clone(),
                Expectation::new(user, grant, is_reached(grant)),
            )
        };
        let mut expected: BTreeMap<_, _> = grants.map(expect).collect();
        self.add_named(&mut expected);
        if let Some(census) = self.census {
            let is_busy = |user| {
                records
                    .and_then(|one| one.grants.get(user)?.due_at)
                    .is_some()
            };
            for user in &census.outdated {
                let vacant = || Expectation::new(user, &Grant::default(), true);
                expected.entry(user.clone()).or_insert_with(vacant);
            }
            for (user, one) in &mut expected {
                one.concerned = census.outdated.contains(user) || is_busy(user);
            }
        }
        // A listing cannot tell the controller's own model, so the ledger's word is kept.
        let mut target = self.target.clone();
        target.hosts_controller |= records.is_some_and(|r| r.record.target.hosts_controller);
        Probe {
            target,
            expected: expected.into_values().collect(),
            everyone: everyone && self.census.is_none(),
            priority,
        }
    }

    fn add_named(&self, expected: &mut BTreeMap<UserName, Expectation>) {
        let naming = self.target.naming;
        for &user in &self.users {
            let vacant = |key: &UserName| Expectation::new(key, &Grant::default(), true);
            expected
                .entry(naming.key(user))
                .or_insert_with_key(vacant)
                .concerned = true;
        }
        for (action, _) in &self.actions {
            let wishes = action.wishes().iter();
            let wished = wishes.map(|wish| (&wish.user, Some(wish.terms.level)));
            let revoked = action.users().into_iter().filter(|_| action.is_revoke());
            for (user, level) in wished.chain(revoked.map(|user| (user, None))) {
                if let Some(one) = expected.get_mut(&naming.key(user)) {
                    one.wished = one.wished.max(level);
                    one.revoking |= level.is_none();
                }
            }
        }
    }
}
