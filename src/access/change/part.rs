//! One target's share of a change set.

use std::collections::BTreeSet;

use crate::access::consent::concerns;
use crate::access::{
    Action, Code, Error, Holder, Options, Origin, Reading, Sheet, TargetId, Time, UserName,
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
            (Reading::Failed(error), _)
                if error.code == Code::JujuUnavailable && action.only_releases() =>
            {
                Ok(())
            }
            (Reading::OutOfSight(error) | Reading::Failed(error), _) => Err(error.clone()),
            _ if self.found == Found::Remembered && self.has_left_address() => Err(Error::stale()),
            (Reading::Gone, Action::Import | Action::Reconcile) => {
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
    pub(super) fn plan_job(&mut self, now: Time) {
        for entry in self.sheet.entries.values_mut() {
            if self.action.resumes(&entry.grant, now) {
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
        let drifted = sheet
            .entries
            .iter()
            .filter(|(user, entry)| entry.grant.needs_repair(sheet.standing(user)));
        let drifted: Vec<UserName> = drifted.map(|(user, _)| user.clone()).collect();
        for user in &drifted {
            sheet
                .entries
                .entry(user.clone())
                .and_modify(|entry| entry.reconcile(&Origin::system("drift"), now));
        }
        for concern in concerns(sheet, &Options::default(), &BTreeSet::new()) {
            if concern.refusal().is_some() && drifted.contains(&concern.id.user) {
                sheet
                    .entries
                    .entry(concern.id.user)
                    .and_modify(|entry| entry.grant.work = None);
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
        !matches!(self.sheet.reading, Reading::Gone)
            && self.sheet.entries.values().any(|entry| entry.awaits_read())
    }
}
