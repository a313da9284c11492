//! One pass over a set, at one revision: find what each controller needs, send it, and record how
//! far it got.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Teams;
use super::report::Report;
use super::share::Sharer;
use super::slices::{Sender, Tally};
use super::state::SetState;
use crate::access::{ControllerName, Error, Origin, Warning, backoff, has_come};
use crate::ledger::teams::{DeclaredSet, Edit, TeamWrite};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long after its last heartbeat a pass is taken for dead.
const SILENCE: Duration = Duration::from_secs(3);
const LONGEST_DEFERRAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    /// Some of it must wait for a controller or the ledger.
    Deferred,
    /// The set has a later revision.
    Superseded,
}

impl Teams {
    pub(super) async fn pass(
        self: Arc<Self>,
        set: DeclaredSet,
        surveyed: Option<ControllerName>,
        superseded: CancellationToken,
    ) -> Progress {
        let holder = set.holder.clone();
        let outcome = tokio::select! {
            biased;
            () = self.beat(&set, &superseded) => Err(Error::stale()),
            outcome = self.go_through(set.clone(), surveyed, &superseded) => outcome,
        };
        outcome.unwrap_or_else(|error| {
            if error.stale {
                return Progress::Superseded;
            }
            let (manager, set) = (&*holder.manager, &holder.set);
            tracing::warn!(manager, %set, code = %error.code, "a set must wait: {error}");
            Progress::Deferred
        })
    }

    /// Keeps the jobs of other replicas off the set. It never returns, so that no slice is cut short.
    async fn beat(&self, set: &DeclaredSet, superseded: &CancellationToken) {
        let mut is_due = set
            .due_at
            .is_some_and(|due| has_come(due, self.clock.moment().steady));
        while set.due_at.is_some() && !superseded.is_cancelled() {
            if !std::mem::take(&mut is_due) {
                sleep(HEARTBEAT).await;
            }
            let edit = Edit::Postpone(set.id.clone(), self.clock.moment().steady + SILENCE);
            let postponing = TeamWrite::under(set.guard(), vec![edit]);
            if self
                .commit(postponing)
                .await
                .is_err_and(|error| error.stale)
            {
                superseded.cancel();
            }
        }
        std::future::pending().await
    }

    async fn go_through(
        &self,
        mut set: DeclaredSet,
        surveyed: Option<ControllerName>,
        superseded: &CancellationToken,
    ) -> Result<Progress, Error> {
        if set.due_at.is_none() {
            set.origin = Origin::system("sets");
        }
        let loading = superseded.run_until_cancelled(self.load(set)).await;
        let state = Arc::new(loading.ok_or_else(Error::stale)??);
        let sharer = Sharer::new(self, &state).await?;
        let tell = |report: Report| self.tell(&state.set.holder, &report);
        let sender = Sender::new(self, &state, superseded, &tell);
        let sendings = sharer.controllers.iter().map(|name| async {
            let sharing = sharer.share(name, surveyed.as_ref() == Some(name));
            let share = superseded.run_until_cancelled(sharing).await;
            sender.send(share.ok_or_else(Error::stale)??).await
        });
        let mut tally = Tally::default();
        for more in join_all(Vec::from_iter(sendings)).await {
            tally.add(more?);
        }
        self.finish(&state, tally).await
    }

    async fn finish(&self, state: &SetState, mut tally: Tally) -> Result<Progress, Error> {
        let (set, is_done) = (&state.set, tally.deferred.is_empty());
        tally
            .skipped
            .extend(state.compare(|set| set.expansion.unusable()));
        let skipped = Warning::to_keep(tally.skipped);
        let mut edits = Vec::new();
        if skipped != self.ledger.teams().skipped(&set.id).await? {
            edits.push(Edit::Skipped(set.id.clone(), skipped));
        }
        let mut matches = state.matches.clone();
        for one in matches.iter_mut() {
            one.is_unapplied &= tally.deferred.contains(&one.target.key);
        }
        if matches != state.matches {
            edits.push(Edit::Matches(set.id.clone(), matches.into()));
        }
        let delay = backoff(set.attempts, LONGEST_DEFERRAL, fastrand::f64());
        let next = DeclaredSet {
            needs_consent: set.needs_consent && !is_done,
            attempts: if is_done {
                0
            } else {
                set.attempts.saturating_add(1)
            },
            due_at: (!is_done).then(|| self.clock.moment().steady + delay),
            ..set.clone()
        };
        if set.is_deleted && is_done {
            edits = vec![Edit::DropSet(set.id.clone())];
        } else if set.due_at.is_some() || !is_done || !edits.is_empty() {
            edits.push(Edit::Set(next));
        }
        if !edits.is_empty() {
            self.commit(TeamWrite::under(set.guard(), edits)).await?;
        }
        Ok(if is_done {
            Progress::Done
        } else {
            Progress::Deferred
        })
    }
}
