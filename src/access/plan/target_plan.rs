//! One target's share of a plan.

use std::collections::BTreeSet;

use crate::access::consent::{Leaving, concerns};
use crate::access::planner::{lift_block, offboard};
use crate::access::{
    Action, Code, Error, GrantMove, Holder, Moment, Origin, Reading, TargetId, TargetState, Text,
    UserName,
};

#[derive(Clone, Debug)]
pub struct TargetPlan {
    pub target_state: TargetState,
    pub action: Action,
    /// The address that the request used.
    pub(super) address: TargetId,
    pub(super) found: Found,
    pub(super) earlier_exclusive: (Option<Holder>, BTreeSet<Text>),
}

/// How an address was matched to a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Found {
    /// By a fresh listing.
    Live,
    /// By an earlier listing, which the read under the lock must bear out.
    Remembered,
    /// Only the ledger has it there.
    InLedger,
}

impl TargetPlan {
    pub fn new(target_state: TargetState, action: Action, address: TargetId, found: Found) -> Self {
        let record = &target_state.record;
        let earlier_exclusive = (record.exclusive.clone(), record.allow_managers.clone());
        Self {
            target_state,
            action,
            address,
            found,
            earlier_exclusive,
        }
    }

    pub(super) fn has_left_address(&self) -> bool {
        self.target_state.is_gone() || self.target_state.target().id != self.address
    }

    pub(super) fn require_readable(&self) -> Result<(), Error> {
        let action = &self.action;
        match (&self.target_state.reading, action) {
            (
                Reading::OutOfSight(_) | Reading::Failed(_),
                Action::Offboard(_)
                | Action::Expand(_)
                | Action::Resume { .. }
                | Action::Scan { .. },
            ) => Ok(()),
            // The name may by now be that of another target, which is in sight.
            (Reading::OutOfSight(_), _) if self.found == Found::Remembered => Err(Error::stale()),
            (Reading::OutOfSight(_), _) if action.only_releases() => Ok(()),
            (Reading::Failed(_), Action::Abandon { .. }) => Ok(()),
            (Reading::Failed(error), _)
                if error.code == Code::JujuUnavailable && action.only_releases() =>
            {
                Ok(())
            }
            (Reading::OutOfSight(error) | Reading::Failed(error), _) => Err(error.clone()),
            _ if self.found == Found::Remembered && self.has_left_address() => Err(Error::stale()),
            (Reading::Gone(_), Action::Import | Action::Reconcile) => {
                Err(Error::target_not_found(self.address.described()))
            }
            _ if action.is_job() || matches!(action, Action::Expand(_)) => Ok(()),
            _ => {
                let everyone = action.needs_everyone(self.target_state.record.exclusive.is_some());
                let claimed = action.wishes().iter().map(|wish| Some(&wish.user));
                let mut needed = claimed.chain(everyone.then_some(None));
                let failure = needed.find_map(|user| self.target_state.failure(user));
                failure.cloned().map_or(Ok(()), Err)
            }
        }
    }

    /// Names the grants that a job should move.
    pub(super) fn plan_job(&mut self, origin: &Origin, now: Moment) {
        if let Action::Offboard(user) = &self.action {
            return offboard(&mut self.target_state, user, origin, now);
        }
        if let Action::LiftBlock(users) = &self.action {
            return lift_block(&mut self.target_state, users);
        }
        let is_out_of_sight = matches!(self.target_state.reading, Reading::OutOfSight(_));
        for grant_move in self.target_state.moves.values_mut() {
            if self.action.resumes(grant_move.grant(), now) {
                grant_move.resume();
                // Had the offboarding been able to read the target, it would have queued nothing.
                if is_out_of_sight && grant_move.grant().is_offboarded_unread() {
                    grant_move.leave_alone();
                }
            }
        }
        if matches!(self.action, Action::Scan { repair: true })
            && self.target_state.snapshot().is_some()
        {
            self.repair(now);
        }
    }

    /// Nobody is there to consent, so drift whose repair would need it is left alone.
    fn repair(&mut self, now: Moment) {
        let target_state = &mut self.target_state;
        let drifted = target_state.moves.iter();
        let drifted = drifted
            .filter(|(user, grant_move)| grant_move.grant().needs_repair(target_state.rules(user)));
        let drifted = Vec::from_iter(drifted.map(|(user, _)| user.clone()));
        for user in &drifted {
            let grant_move = target_state.grant_move(user);
            grant_move.reconcile(&Origin::system("drift"), now);
            grant_move
                .work_mut()
                .into_iter()
                .for_each(|work| work.has_consent = false);
        }
        for concern in concerns(target_state, &Leaving::new()) {
            if concern.refusal().is_some() && drifted.contains(&concern.id.user) {
                target_state.grant_move(&concern.id.user).leave_alone();
            }
        }
    }

    /// The one user that the action is about.
    pub(super) fn subject(&self) -> Option<&UserName> {
        self.action
            .users()
            .first()
            .copied()
            .filter(|_| !self.action.is_whole())
    }

    pub(super) fn holds(&self, holder: &Holder) -> bool {
        match self.subject() {
            Some(user) => self
                .target_state
                .grant(user)
                .is_some_and(|(_, grant)| grant.claims.contains_key(holder)),
            None => self.target_state.has_policy(holder),
        }
    }

    /// Whether the target must be read again before its work can go on.
    pub fn awaits_read(&self) -> bool {
        self.target_state.moves.values().any(GrantMove::awaits_read)
    }
}
