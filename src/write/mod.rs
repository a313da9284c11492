//! The one write path, and the only sender of changes to Juju.
//!
//! Every route and job becomes a change set, which takes the same steps: lock, read Juju, plan,
//! commit the intent, send the raises, send the lowerings, commit the result.

mod census;
mod change_set;
mod drive;
mod locks;
mod offboard;
mod prepare;
mod queue;
mod refusal;

use std::sync::Arc;
use std::time::Duration;

pub use offboard::Departure;

use crate::access::{Action, Change, Error, Request, Target, TargetRef, UserName, Warning, Wish};
use crate::directory::Directory;
use crate::runtime::Tasks;
use change_set::ChangeSet;

/// How often a request starts afresh because its names or its lease went stale.
const ATTEMPTS: usize = 3;

pub struct Writer {
    directory: Arc<Directory>,
    locks: locks::Locks,
    queues: queue::Queues,
    tasks: Tasks,
    timeout: Duration,
    settle: Duration,
}

/// A change set as far as it got, and all that its caller should know.
pub struct Outcome {
    pub change: Change,
    pub warnings: Vec<Warning>,
}

impl Writer {
    pub fn new(
        directory: Arc<Directory>,
        timeout: Duration,
        settle: Duration,
        tasks: Tasks,
    ) -> Self {
        Self {
            directory,
            locks: locks::Locks::default(),
            queues: queue::Queues::default(),
            tasks,
            timeout,
            settle,
        }
    }

    /// The longest that a change set holds its locks while Juju answers: a read, then the sends.
    fn patience(&self) -> Duration {
        self.timeout * 2 + Duration::from_secs(2)
    }

    /// Does each action to the target that is named beside it, all or nothing.
    pub async fn apply(
        self: &Arc<Self>,
        request: &Request,
        actions: &[(TargetRef, Action)],
    ) -> Result<Outcome, Error> {
        self.attempt(request, actions, None).await
    }

    /// Makes these the set's only claims for the user, within the caller's scope.
    pub async fn replace_user(
        self: &Arc<Self>,
        request: &Request,
        user: &UserName,
        wishes: Vec<(TargetRef, Wish)>,
    ) -> Result<Outcome, Error> {
        let actions = wishes.into_iter().map(|(name, wish)| {
            let (user, wishes) = (user.clone(), vec![wish]);
            (name, Action::ReplaceUser { user, wishes })
        });
        let _user = self.lock_user(user).await?;
        self.attempt(request, &Vec::from_iter(actions), Some(user))
            .await
    }

    async fn attempt(
        self: &Arc<Self>,
        request: &Request,
        actions: &[(TargetRef, Action)],
        replacing: Option<&UserName>,
    ) -> Result<Outcome, Error> {
        for attempt in 0..ATTEMPTS {
            let (mut set, mut warnings) = self.resolve(request, actions, attempt > 0).await?;
            if let Some(user) = replacing {
                self.add_dropped(&mut set, request, user).await?;
            }
            match self.submit(set).await {
                Err(error) if error.stale => {}
                outcome => {
                    let change = outcome?;
                    warnings.extend(change.warnings());
                    warnings.sort();
                    return Ok(Outcome { change, warnings });
                }
            }
        }
        Err(Error::stale())
    }

    /// The gateway's own work on these targets.
    pub async fn maintain(&self, targets: Vec<Target>, action: &Action) -> Result<(), Error> {
        let set = ChangeSet::uniform(None, targets, action);
        self.run(set).await.map(drop)
    }

    async fn run(&self, mut set: ChangeSet) -> Result<Change, Error> {
        let mut censuses = self.take_censuses(&mut set).await?;
        let hold = self.lock_targets(set.keys()).await?;
        self.mark_outdated(&mut censuses).await?;
        let outcome = self.execute(vec![set], &censuses, &hold.lease).await.pop();
        outcome.unwrap_or_else(|| Err(Error::stale()))
    }
}
