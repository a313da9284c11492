//! Who is expanding each set in this process, and who waits for that.
//!
//! Two replicas may both be at it. That wastes work and does no harm, since they then have the same
//! revision and so the same aim.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Teams;
use super::pass::Progress;
use super::report::Report;
use crate::access::{ControllerName, Error, FoldedName, Holder, Text};
use crate::ledger::teams::DeclaredSet;
use crate::runtime::Guarded;

#[derive(Default)]
pub(super) struct Activity {
    run: Option<Run>,
    listeners: Vec<Weak<Heard>>,
}

struct Run {
    set_id: Text,
    revision: i64,
    superseded: CancellationToken,
    progress: Shared<BoxFuture<'static, Progress>>,
}

struct Heard {
    /// `None` is everyone.
    users: Option<HashSet<FoldedName>>,
    report: Guarded<Report>,
}

/// Hears what is done to some sets, from before the commit that gives them work.
pub(super) struct Listener<'a> {
    teams: &'a Arc<Teams>,
    holders: Vec<Holder>,
    heard: Arc<Heard>,
}

impl Listener<'_> {
    /// Has the sets expanded, and waits as long as a request may. Tells whether that was enough.
    pub async fn wait(self) -> (Report, bool) {
        let teams = self.teams;
        let following = self.holders.iter().map(|holder| {
            teams
                .tasks
                .attempt(teams.clone().follow(holder.clone(), None))
        });
        let outcomes = timeout(teams.settings.timeout, join_all(Vec::from_iter(following))).await;
        let is_done = outcomes.is_ok_and(|all| all.iter().all(|one| *one == Some(Ok(true))));
        (std::mem::take(&mut self.heard.report.lock()), is_done)
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        let own = Arc::downgrade(&self.heard);
        for holder in &self.holders {
            self.teams.leave(holder, |activity| {
                activity.listeners.retain(|one| !one.ptr_eq(&own))
            });
        }
    }
}

impl Teams {
    pub(super) fn listen(
        self: &Arc<Self>,
        holders: Vec<Holder>,
        users: Option<HashSet<FoldedName>>,
    ) -> Listener<'_> {
        let report = Guarded::default();
        let heard = Arc::new(Heard { users, report });
        let mut all = self.activity.lock();
        for holder in &holders {
            let activity = all.entry(holder.clone()).or_default();
            activity.listeners.push(Arc::downgrade(&heard));
        }
        Listener {
            teams: self,
            holders,
            heard,
        }
    }

    pub(super) fn tell(&self, holder: &Holder, report: &Report) {
        let listeners = self
            .activity
            .lock()
            .get(holder)
            .map(|one| one.listeners.clone());
        for heard in listeners.iter().flatten().filter_map(Weak::upgrade) {
            heard.report.lock().add(report, heard.users.as_ref());
        }
    }

    fn leave(&self, holder: &Holder, leave: impl FnOnce(&mut Activity)) {
        let mut all = self.activity.lock();
        let Some(activity) = all.get_mut(holder) else {
            return;
        };
        leave(activity);
        if activity.run.is_none() && activity.listeners.is_empty() {
            all.remove(holder);
        }
    }

    /// Expands the set until no work remains, or what remains must wait. With a `surveyed`
    /// controller it does so even if none is known, and looks at all the set's accounts there.
    pub(super) async fn follow(
        self: Arc<Self>,
        holder: Holder,
        surveyed: Option<ControllerName>,
    ) -> Result<bool, Error> {
        loop {
            let set = self.ledger.teams().set(&holder).await?;
            let Some(set) = set.filter(|set| set.due_at.is_some() || surveyed.is_some()) else {
                return Ok(true);
            };
            match self.join(set, surveyed.clone()).await {
                Progress::Done => return Ok(true),
                Progress::Deferred => return Ok(false),
                Progress::Superseded => {}
            }
        }
    }

    /// Joins the run that is at this revision or a later one, or else starts one.
    fn join(
        self: &Arc<Self>,
        set: DeclaredSet,
        surveyed: Option<ControllerName>,
    ) -> Shared<BoxFuture<'static, Progress>> {
        let mut all = self.activity.lock();
        let activity = all.entry(set.holder.clone()).or_default();
        if let Some(run) = &activity.run {
            if run.set_id == set.id && run.revision >= set.revision {
                return run.progress.clone();
            }
            run.superseded.cancel();
        }
        let (set_id, revision, superseded) =
            (set.id.clone(), set.revision, CancellationToken::new());
        let (teams, holder, token) = (self.clone(), set.holder.clone(), superseded.clone());
        let passing = self
            .tasks
            .attempt(self.clone().pass(set, surveyed, superseded.clone()));
        // Another task, so that the run is cleared away even after a panic.
        let ending = self.tasks.attempt(async move {
            let progress = passing.await;
            teams.leave(&holder, |activity| {
                drop(activity.run.take_if(|run| run.superseded == token))
            });
            progress
        });
        let progress = ending.map(|one| one.flatten().unwrap_or(Progress::Deferred));
        let progress = progress.boxed().shared();
        activity.run = Some(Run {
            set_id,
            revision,
            superseded,
            progress: progress.clone(),
        });
        progress
    }

    /// Starts on the sets whose work is due, but for those that are under way. The result waits for them.
    pub async fn start_due(self: &Arc<Self>) -> Result<impl Future<Output = ()> + use<>, Error> {
        let mut due = self
            .ledger
            .teams()
            .due_sets(self.clock.moment().steady)
            .await?;
        let is_under_way = |set: &DeclaredSet| {
            let all = self.activity.lock();
            let run = all
                .get(&set.holder)
                .and_then(|activity| activity.run.as_ref());
            run.is_some_and(|run| run.set_id == set.id && run.revision >= set.revision)
        };
        due.retain(|set| !is_under_way(set));
        let following = due.into_iter();
        let following =
            following.map(|set| self.tasks.attempt(self.clone().follow(set.holder, None)));
        Ok(join_all(Vec::from_iter(following)).map(drop))
    }
}
