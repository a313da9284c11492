//! The keys that this replica has leased, and when to give each back.
//!
//! A key is kept briefly after use, so that a run of changes to one target takes one lease.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::Epoch;
use super::table::Keys;

const LONGEST_IDLE: Duration = Duration::from_millis(50);
/// The previous release joins no queue, and only tries every 40 ms or less. So after a run this
/// long, a key is left free for a rest.
const LONGEST_RUN: Duration = Duration::from_secs(2);
const REST: Duration = Duration::from_millis(50);

struct Held {
    epoch: Epoch,
    length: Duration,
    taken_at: Instant,
    renewed_at: Instant,
    /// The tenure that uses it.
    user: Option<u64>,
}

#[derive(Default)]
pub(super) struct Holdings {
    held: HashMap<String, Held>,
    /// Those of the held keys that have no user, and since when.
    idle: HashMap<String, Instant>,
    /// Those for which another replica was waiting, when last asked.
    pub wanted_elsewhere: Keys,
    /// No longer held, though their rows may still be there.
    pub leaving: Keys,
    /// Given back after a long run, and until when.
    resting: HashMap<String, Instant>,
}

impl Holdings {
    pub fn holds(&self, key: &str) -> bool {
        self.held.contains_key(key)
    }

    pub fn is_usable(&self, key: &str) -> bool {
        self.idle.contains_key(key) && !self.wanted_elsewhere.contains(key)
    }

    /// Whether it must be given back before it can be had again.
    pub fn is_owed(&self, key: &str) -> bool {
        self.leaving.contains(key) || (self.holds(key) && !self.is_usable(key))
    }

    pub fn is_resting(&self, key: &str) -> bool {
        self.resting.contains_key(key)
    }

    pub fn has_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    pub fn add(&mut self, key: String, epoch: Epoch, length: Duration, now: Instant) {
        let held = Held {
            epoch,
            length,
            taken_at: now,
            renewed_at: now,
            user: None,
        };
        self.wanted_elsewhere.remove(&key);
        self.idle.insert(key.clone(), now);
        self.held.insert(key, held);
    }

    pub fn lend(&mut self, key: String, user: u64) -> Option<(String, Epoch)> {
        let held = self.held.get_mut(&key)?;
        held.user = Some(user);
        self.idle.remove(&key);
        Some((key, held.epoch.clone()))
    }

    pub fn take_back(&mut self, key: String, user: u64, is_lost: bool, now: Instant) {
        let held = self.held.get_mut(&key);
        let Some(held) = held.filter(|held| held.user == Some(user)) else {
            return;
        };
        held.user = None;
        if is_lost {
            self.held.remove(&key);
            self.leaving.insert(key);
        } else {
            self.idle.insert(key, now);
        }
    }

    /// Moves the idle keys that are not worth keeping to `leaving`.
    pub fn dismiss(&mut self, now: Instant) {
        self.resting.retain(|_, until| now < *until);
        self.idle.retain(|key, since| {
            let held = self.held.get(key);
            let has_run_long = held.is_some_and(|held| now - held.taken_at >= LONGEST_RUN);
            if has_run_long {
                self.resting.insert(key.clone(), now + REST);
            } else if now - *since < LONGEST_IDLE && !self.wanted_elsewhere.contains(key) {
                return true;
            }
            self.held.remove(key);
            self.leaving.insert(key.clone());
            false
        });
    }

    pub fn due_for_renewal(&self, now: Instant) -> Vec<String> {
        let held = self.held.iter();
        let due = held.filter(|(_, held)| now - held.renewed_at >= held.length / 3);
        due.map(|(key, _)| key.clone()).collect()
    }

    pub fn renewed(&mut self, key: &str, at: Instant) {
        if let Some(held) = self.held.get_mut(key) {
            held.renewed_at = at;
        }
    }

    pub fn into_keys(self) -> Vec<String> {
        self.held.into_keys().chain(self.leaving).collect()
    }
}
