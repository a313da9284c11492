//! Sharing one read, one bulk call and two commits among the single grants that wait for a target.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::census::Censuses;
use super::locks::busy;
use super::{ChangeSet, Writer};
use crate::access::{Action, Change, Code, Error, FoldedName, TargetKey};
use crate::runtime::Guarded;

/// A target has an entry while a task is working through its queue.
#[derive(Default)]
pub(super) struct Queues(Guarded<HashMap<TargetKey, Vec<Waiting>>>);

struct Waiting {
    set: ChangeSet,
    user: FoldedName,
    since: Instant,
    answer: oneshot::Sender<Result<Change, Error>>,
}

/// Removes a queue whose task has panicked, so that the next request starts another.
struct Working<'a>(&'a Queues, Option<&'a TargetKey>);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.1 {
            self.0.0.lock().remove(key);
        }
    }
}

fn single_grant(set: &ChangeSet) -> Option<(TargetKey, FoldedName)> {
    let ([item], Some(request)) = (&set.items[..], &set.request) else {
        return None;
    };
    let user = match &item.action {
        Action::Claim { wish, .. } => &wish.user,
        Action::Release(user) => user,
        _ => return None,
    };
    (!request.options.dry_run).then(|| (item.target.key.clone(), user.folded()))
}

impl Writer {
    pub(super) async fn submit(self: &Arc<Self>, set: ChangeSet) -> Result<Change, Error> {
        let Some((key, user)) = single_grant(&set) else {
            return self.run(set).await;
        };
        let (answer, answered) = oneshot::channel();
        let waiting = Waiting {
            set,
            user,
            since: Instant::now(),
            answer,
        };
        let is_first = {
            let mut queues = self.queues.0.lock();
            let is_first = !queues.contains_key(&key);
            queues.entry(key.clone()).or_default().push(waiting);
            is_first
        };
        if is_first {
            self.tasks.finish(self.clone().work_through(key));
        }
        answered.await.unwrap_or_else(|_| {
            let detail =
                "The gateway stopped in the middle of this change. GET the grant to see it.";
            Err(Error::new(Code::Internal, detail))
        })
    }

    async fn work_through(self: Arc<Self>, key: TargetKey) {
        let mut working = Working(&self.queues, Some(&key));
        loop {
            let hold = self.lock_targets([&key]).await;
            let batch = self.take_batch(&key).into_iter();
            let (sets, answers): (Vec<_>, Vec<_>) = batch.map(|one| (one.set, one.answer)).unzip();
            let outcomes = match hold {
                Ok(hold) => self.execute(sets, &Censuses::default(), &hold.lease).await,
                Err(error) => vec![Err(error); sets.len()],
            };
            for (answer, outcome) in answers.into_iter().zip(outcomes) {
                _ = answer.send(outcome);
            }
            let mut queues = self.queues.0.lock();
            if queues.get(&key).is_none_or(Vec::is_empty) {
                queues.remove(&key);
                working.1 = None;
                return;
            }
        }
    }

    /// Each user's oldest request. Those that have waited too long are refused.
    fn take_batch(&self, key: &TargetKey) -> Vec<Waiting> {
        let mut queues = self.queues.0.lock();
        let Some(queue) = queues.get_mut(key) else {
            return Vec::new();
        };
        for late in queue.extract_if(.., |one| one.since.elapsed() > self.patience()) {
            _ = late.answer.send(Err(busy()));
        }
        let mut users = HashSet::new();
        queue
            .extract_if(.., |one| users.insert(one.user.clone()))
            .collect()
    }
}
