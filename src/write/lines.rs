//! Who has each lock within this process, and who waits for it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::runtime::Guarded;

/// The first in a line has the lock.
type Line = VecDeque<Arc<Party>>;

/// A line exists only while somebody is in it.
#[derive(Clone, Default)]
pub(super) struct Lines(Arc<Guarded<HashMap<String, Line>>>);

/// One write, or one worker, in all the lines that it stands in.
#[derive(Default)]
pub struct Party {
    turn: Notify,
    manner: Manner,
    /// A lowering waits for one of its locks.
    pub(super) is_in_the_way: CancellationToken,
    has_lowerings: AtomicBool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Manner {
    #[default]
    InTurn,
    /// Ahead of all who wait in turn, and pressing whoever has the lock.
    Urgent,
}

/// Leaves the line when it is dropped.
pub struct Place {
    lines: Lines,
    pub(super) key: String,
    party: Arc<Party>,
}

impl Party {
    pub(super) fn new(manner: Manner) -> Self {
        Self {
            manner,
            ..Self::default()
        }
    }

    pub(super) fn note_lowerings(&self) {
        self.has_lowerings.store(true, Ordering::Relaxed);
    }

    /// Returns once it may have come first in some line.
    pub async fn called(&self) {
        self.turn.notified().await;
    }
}

impl Lines {
    pub fn join(&self, key: &str, party: &Arc<Party>) -> Place {
        self.enter(key, party, |line| match party.manner {
            Manner::InTurn => line.len(),
            Manner::Urgent => {
                let last = line.iter().rposition(|one| one.manner == Manner::Urgent);
                last.unwrap_or(0) + 1
            }
        })
    }

    /// Right behind whoever has the lock.
    pub fn push_in(&self, key: &str, party: &Arc<Party>) -> Place {
        self.enter(key, party, |_| 1)
    }

    fn enter(&self, key: &str, party: &Arc<Party>, position: impl Fn(&Line) -> usize) -> Place {
        let mut lines = self.0.lock();
        let line = lines.entry(key.to_owned()).or_default();
        line.insert(position(line).min(line.len()), party.clone());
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

    /// A request's own lowerings fall due while it sends them, and are no reason for it to stop.
    pub fn press_unless_lowering(&self) {
        let holder = self.holder();
        if let Some(holder) = holder.filter(|one| !one.has_lowerings.load(Ordering::Relaxed)) {
            holder.is_in_the_way.cancel();
        }
    }

    pub(super) async fn come_first(&self) {
        while !self.is_first() {
            // Whoever else comes first meanwhile is a worker or urgent too, and keeps to one controller.
            if self.party.manner == Manner::Urgent {
                self.press();
            }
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
