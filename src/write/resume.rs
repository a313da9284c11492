//! The way into the write path for a worker, which takes many targets' due work at once.

use std::sync::Arc;

use super::census::Censuses;
use super::lines::{Party, Place};
use super::submission::Submission;
use super::writer::Writer;
use crate::access::{Action, Error, Found, Initiator, Origin, TargetKey};
use crate::directory::{Reach, not_searched};

impl Writer {
    /// A place right behind whoever has the target's lock.
    pub fn push_in(&self, key: &TargetKey, party: &Arc<Party>) -> Place {
        self.locks.push_in(key, party)
    }

    /// Does what is due, or `everything` that is unfinished, on the targets of these places, which
    /// are first in their lines. Returns those that have yet to be looked for on other controllers.
    pub async fn resume(
        &self,
        places: Vec<Place>,
        everything: bool,
        reach: Reach<'_>,
    ) -> Result<Vec<TargetKey>, Error> {
        let hold = self.locks.lease_some(places).await?;
        let (keys, now) = (hold.keys(), self.clock.moment());
        let mut submission = Submission::new(Initiator::System(Origin::system("settle")));
        for (target, users) in self.ledger.due_users(&keys, now, everything).await? {
            submission.add(target, Found::Live, Action::Resume { users, everything });
        }
        let censuses = Censuses::default();
        let plan = self.execute_one(submission, &censuses, hold, reach).await?;
        let unsearched = not_searched();
        let states = plan.target_states();
        let strays = states.filter(|one| one.reading.error() == Some(&unsearched));
        Ok(strays.map(|one| one.target().key.clone()).collect())
    }
}
