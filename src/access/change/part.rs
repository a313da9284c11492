//! One target's share of a change set.

use crate::access::consent::{Leaving, concerns};
use crate::access::plan::offboard;
use crate::access::{
    Action, Code, Error, GrantMove, Holder, Origin, Reading, Sheet, TargetId, Time, UserName,
};

#[derive(Clone, Debug)]
pub struct Part {
    pub sheet: Sheet,
    pub action: Action,
    /// The address that the request used.
    pub(super) address: TargetId,
    pub(super) found: Found,
    pub(super) earlier_exclusive: Option<Holder>,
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

impl Part {
    pub fn new(sheet: Sheet, action: Action, address: TargetId, found: Found) -> Self {
        let earlier_exclusive = sheet.record.exclusive.clone();
        Self {
            sheet,
            action,
            address,
            found,
            earlier_exclusive,
        }
    }

    pub(super) fn has_left_address(&self) -> bool {
        self.sheet.is_gone() || self.sheet.target().id != self.address
    }

    pub(super) fn require_readable(&self) -> Result<(), Error> {
        let action = &self.action;
        match (&self.sheet.reading, action) {
            (
                Reading::OutOfSight(_) | Reading::Failed(_),
                Action::Offboard(_) | Action::Resume { .. } | Action::Scan { .. },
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
            _ if action.is_job() => Ok(()),
            _ => {
                let everyone = action.needs_everyone(self.sheet.record.exclusive.is_some());
                let claimed = action.wishes().iter().map(|wish| Some(&wish.user));
                let mut needed = claimed.chain(everyone.then_some(None));
                let failure = needed.find_map(|user| self.sheet.failure(user));
                failure.cloned().map_or(Ok(()), Err)
            }
        }
    }

    /// Names the grants that a job should move.
    pub(super) fn plan_job(&mut self, origin: &Origin, now: Time) {
        if let Action::Offboard(user) = &self.action {
            return offboard(&mut self.sheet, user, origin, now);
        }
        for entry in self.sheet.entries.values_mut() {
            if self.action.resumes(entry.grant(), now) {
                entry.resume();
            }
        }
        if matches!(self.action, Action::Scan { repair: true }) && self.sheet.snapshot().is_some() {
            self.repair(now);
        }
    }

    /// Nobody is there to consent, so drift whose repair would need it is left alone.
    fn repair(&mut self, now: Time) {
        let sheet = &mut self.sheet;
        let drifted = sheet.entries.iter();
        let drifted =
            drifted.filter(|(user, entry)| entry.grant().needs_repair(sheet.standing(user)));
        let drifted = Vec::from_iter(drifted.map(|(user, _)| user.clone()));
        for user in &drifted {
            let entry = sheet.entry(user);
            entry.reconcile(&Origin::system("drift"), now);
            entry
                .work_mut()
                .into_iter()
                .for_each(|work| work.has_consent = false);
        }
        for concern in concerns(sheet, &Leaving::new()) {
            if concern.refusal().is_some() && drifted.contains(&concern.id.user) {
                sheet.entry(&concern.id.user).leave_alone();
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
                .sheet
                .grant(user)
                .is_some_and(|(_, grant)| grant.claims.contains_key(holder)),
            None => self.sheet.has_policy(holder),
        }
    }

    /// Whether the target must be read again before its work can go on.
    pub fn awaits_read(&self) -> bool {
        self.sheet.entries.values().any(GrantMove::awaits_read)
    }
}
