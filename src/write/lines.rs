//! Who has each lock within this process, and who waits for it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::runtime::Guarded;

/// The first in a line has the lock. A line exists only while somebody is in it.
#[derive(Clone, Default)]
pub(super) struct Lines(Arc<Guarded<HashMap<String, VecDeque<Arc<Party>>>>>);

/// One write, or one worker, in all the lines that it stands in.
#[derive(Default)]
pub struct Party {
    turn: Notify,
    /// An expiry waits for one of its locks.
    pub(super) is_in_the_way: CancellationToken,
}

/// Leaves the line when it is dropped.
pub struct Place {
    lines: Lines,
    pub(super) key: String,
    party: Arc<Party>,
}

impl Party {
    /// Returns once it may have come first in some line.
    pub async fn called(&self) {
        self.turn.notified().await;
    }
}

impl Lines {
    pub fn join(&self, key: &str, party: &Arc<Party>) -> Place {
        self.enter(key, party, usize::MAX)
    }

    /// Right behind whoever has the lock.
    pub fn push_in(&self, key: &str, party: &Arc<Party>) -> Place {
        self.enter(key, party, 1)
    }

    fn enter(&self, key: &str, party: &Arc<Party>, position: usize) -> Place {
        let mut lines = self.0.lock();
        let line = lines.entry(key.to_owned()).or_default();
        line.insert(position.min(line.len()), party.clone());
        Place {
            lines: self.clone(),
            key: key.to_owned(),
            party: party.clone(),
        }
    }
}

impl Place {
    fn holder(&self) -> Option<Arc<Party>> {
        self.lines.0.lock().get(&self.key)?.front().cloned()
    }

    pub fn is_first(&self) -> bool {
        self.holder()
            .is_some_and(|holder| Arc::ptr_eq(&holder, &self.party))
    }

    /// Asks whoever has the lock not to keep it while waiting for anything else.
    pub fn press(&self) {
        if let Some(holder) = self.holder() {
            holder.is_in_the_way.cancel();
        }
    }

    pub(super) async fn come_first(&self) {
        while !self.is_first() {
            self.party.called().await;
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = self.lines.0.lock();
        let Some(line) = lines.get_mut(&self.key) else {
            return;
        };
        let position = line.iter().position(|one| Arc::ptr_eq(one, &self.party));
        position.and_then(|position| line.remove(position));
        match line.front() {
            Some(next) if position == Some(0) => next.turn.notify_one(),
            Some(_) => {}
            None => drop(lines.remove(&self.key)),
        }
    }
}
