//! Reading everyone on a cloud or controller, which can take longer than an expiry may wait for the
//! target's lock. So it is done first, and under the lock only those written since are read again.

use std::collections::{HashMap, HashSet};

use super::submission::{Submission, subjects};
use crate::access::{Error, Kind, Reading, TargetKey};
use crate::directory::{Census, Directory, Reach};
use crate::ledger::Ledger;

#[derive(Default)]
pub(super) struct Censuses {
    pub taken: HashMap<TargetKey, Census>,
    /// The newest audit record from before they began.
    mark: i64,
}

impl Censuses {
    /// Drops from a job's set the targets that could not be read.
    pub async fn take(
        directory: &Directory,
        ledger: &Ledger,
        submission: &mut Submission,
    ) -> Result<Self, Error> {
        let mut subjects = subjects(std::slice::from_ref(submission));
        subjects
            .retain(|one| one.whole && matches!(one.target.kind(), Kind::Cloud | Kind::Controller));
        let mut censuses = Censuses::default();
        if subjects.is_empty() {
            return Ok(censuses);
        }
        censuses.mark = ledger.audit_mark().await?;
        let loaded = directory.load(&subjects).await?;
        subjects.retain(|one| one.needs_everyone(loaded.get(&one.target.key).map(|r| &r.record)));
        let mut failed = HashSet::new();
        for target_read in directory
            .read_targets(&subjects, loaded, Reach::default())
            .await
        {
            match target_read.reading {
                // Not every change of a layer is audited, so an earlier read cannot be vouched for.
                Reading::Seen(snapshot) if snapshot.capabilities.lists_everyone_quickly => {}
                Reading::Seen(snapshot) => {
                    let outdated = HashSet::new();
                    censuses
                        .taken
                        .insert(target_read.target.key, Census { snapshot, outdated });
                }
                Reading::Failed(error) if submission.initiator.request().is_some() => {
                    return Err(error);
                }
                Reading::Failed(_) => drop(failed.insert(target_read.target.key)),
                Reading::Gone(_) | Reading::OutOfSight(_) => {}
            }
        }
        submission
            .items
            .retain(|item| !failed.contains(&item.target.key));
        Ok(censuses)
    }

    /// Under the locks: every move of a level leaves an audit record or unfinished work.
    pub async fn mark_outdated(&mut self, ledger: &Ledger) -> Result<(), Error> {
        for Census { snapshot, outdated } in self.taken.values_mut() {
            let users = ledger.audited_since(&snapshot.target.id, self.mark);
            outdated.extend(users.await?);
        }
        Ok(())
    }
}
