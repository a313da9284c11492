//! Keeping declared sets true as documents, groups and targets change.
//!
//! A change commits first, together with a mark on each set that it concerns. The claims then follow
//! through the write path in slices, each of which commits only while the set's revision is unchanged.
//! So a crash or an absent controller loses nothing: a job finds the mark.

mod check;
mod declare;
mod groups;
mod listing;
mod pass;
mod people;
mod recall;
mod report;
mod runs;
mod share;
mod show;
mod slices;
mod state;
mod survey;
mod transfer;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

pub use check::{Draft, Reference};
pub use declare::{Allowances, Preview, SetOutcome};
pub use groups::{GroupChange, GroupOutcome, group_not_found};
pub use people::{GroupProfile, ScimSettings, Taken};
pub use report::{ClaimChange, Report};
pub use show::ShownSet;

use crate::access::{Error, Holder, Text};
use crate::directory::Directory;
use crate::ledger::teams::TeamWrite;
use crate::ledger::{Commit, Lease, Ledger};
use crate::runtime::{Clock, Guarded, Tasks};
use crate::write::Writer;

/// How often a write starts afresh because another got in before it.
const ATTEMPTS: usize = 3;

pub struct Settings {
    /// How long a request waits for the claims to follow.
    pub timeout: Duration,
    pub grants_per_set: usize,
    pub scim: ScimSettings,
}

pub struct Teams {
    directory: Arc<Directory>,
    ledger: Arc<Ledger>,
    writer: Arc<Writer>,
    clock: Clock,
    tasks: Tasks,
    settings: Settings,
    activity: Guarded<HashMap<Holder, runs::Activity>>,
    /// One set is loaded at a time, so that expiries keep a connection to the ledger.
    loading: Semaphore,
}

impl Teams {
    pub fn new(
        directory: Arc<Directory>,
        ledger: Arc<Ledger>,
        writer: Arc<Writer>,
        clock: Clock,
        tasks: Tasks,
        settings: Settings,
    ) -> Self {
        Self {
            directory,
            ledger,
            writer,
            clock,
            tasks,
            settings,
            activity: Guarded::default(),
            loading: Semaphore::new(1),
        }
    }

    fn commit_of(&self, teams: TeamWrite) -> Commit {
        Commit {
            at: self.clock.now(),
            teams,
            ..Commit::default()
        }
    }

    /// For a write that its guards alone keep safe.
    async fn commit(&self, teams: TeamWrite) -> Result<(), Error> {
        self.ledger
            .commit(self.commit_of(teams), &Lease::default())
            .await
    }
}

fn new_id() -> Text {
    uuid::Uuid::new_v4().to_string().into()
}

async fn afresh<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if error.stale => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
