//! The single grants that wait for a target, and will share one read, one call and two commits.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::locks::busy;
use super::submission::Submission;
use crate::access::{Error, FoldedName, Plan, TargetKey};
use crate::runtime::Guarded;

pub(super) struct Queues {
    /// A target has an entry while a task is working through its queue.
    waiting: Guarded<HashMap<TargetKey, Vec<Waiting>>>,
    patience: Duration,
}

pub(super) struct Waiting {
    pub submission: Submission,
    pub user: FoldedName,
    pub since: Instant,
    pub answer: oneshot::Sender<Result<Plan, Error>>,
}

/// The right to work through a queue. Dropping it, as a panic does, lets the next request start over.
pub(super) struct Turn<'a> {
    queues: &'a Queues,
    key: Option<&'a TargetKey>,
}

impl Queues {
    pub fn new(patience: Duration) -> Self {
        let waiting = Guarded::default();
        Self { waiting, patience }
    }

    /// Tells whether nobody is working through that queue yet.
    pub fn join(&self, key: &TargetKey, one: Waiting) -> bool {
        let mut waiting = self.waiting.lock();
        let is_first = !waiting.contains_key(key);
        waiting.entry(key.clone()).or_default().push(one);
        is_first
    }

    pub fn turn<'a>(&'a self, key: &'a TargetKey) -> Turn<'a> {
        Turn {
            queues: self,
            key: Some(key),
        }
    }
}

impl Turn<'_> {
    /// Each user's oldest request. Those that have waited too long are refused.
    pub fn take_batch(&self) -> Vec<Waiting> {
        let mut waiting = self.queues.waiting.lock();
        let Some(queue) = self.key.and_then(|key| waiting.get_mut(key)) else {
            return Vec::new();
        };
        for late in queue.extract_if(.., |one| one.since.elapsed() > self.queues.patience) {
            _ = late.answer.send(Err(busy()));
        }
        let mut users = HashSet::new();
        queue
            .extract_if(.., |one| users.insert(one.user.clone()))
            .collect()
    }

    /// Ends the turn if nobody is left waiting.
    pub fn is_over(&mut self) -> bool {
        let mut waiting = self.queues.waiting.lock();
        if let Some(key) = self
            .key
            .take_if(|key| waiting.get(key).is_none_or(Vec::is_empty))
        {
            waiting.remove(key);
        }
        self.key.is_none()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.queues.waiting.lock().remove(key);
        }
    }
}
