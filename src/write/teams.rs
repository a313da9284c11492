//! The way into the write path for sets and groups, whose targets are already known.

use super::census::Censuses;
use super::lines::Manner;
use super::locks::Hold;
use super::submission::{Rider, Submission};
use super::submit::Outcome;
use super::writer::Writer;
use crate::access::{Action, Error, Found, Request, Target, UserName};
use crate::backend::Priority;
use crate::directory::Reach;

/// A part of one set's changes.
pub struct Slice<'a> {
    pub actions: Vec<(Target, Action)>,
    pub rider: Rider,
    /// It is on one controller and only takes access away, so it goes ahead of other writes.
    pub is_urgent: bool,
    /// With this, Juju is not asked and only the ledger changes.
    pub failure: Option<&'a Error>,
}

impl Writer {
    pub async fn apply_slice(&self, request: &Request, slice: Slice<'_>) -> Result<Outcome, Error> {
        let mut submission = Submission::new(request.into());
        submission.rider = slice.rider;
        for (target, action) in slice.actions {
            submission.add(target, Found::Live, action);
        }
        let (manner, priority) = match slice.is_urgent && !request.options.dry_run {
            true => (Manner::Urgent, Priority::Lowering),
            false => (Manner::InTurn, Priority::Ordinary),
        };
        let locking = self
            .locks
            .targets(submission.keys(), self.locks.deadline(), manner);
        let reach = Reach {
            failure: slice.failure,
            priority,
            ..Reach::default()
        };
        let (hold, censuses) = (locking.await?, Censuses::default());
        let plan = self.execute_one(submission, &censuses, hold, reach).await?;
        Ok(self.outcome(plan, Vec::new()).await)
    }

    /// For reading and then changing any group or person. Nothing may wait for Juju under it.
    pub async fn lock_groups(&self) -> Result<Hold, Error> {
        self.locks.groups().await
    }

    /// For setting or lifting the user's block.
    pub async fn lock_user(&self, user: &UserName) -> Result<Hold, Error> {
        self.locks.user(user, Manner::Urgent).await
    }
}
