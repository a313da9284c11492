//! One writer at a time for each target: a mutex within the process, then a lease among replicas.
//!
//! Targets are locked in key order, and a user before any target, so nothing can deadlock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout_at};

use crate::access::{Code, Error, TargetKey, UserName};
use crate::ledger::{Lease, Ledger};
use crate::runtime::Guarded;

pub(super) struct Locks {
    /// Holds a mutex only while somebody has it or waits for it.
    mutexes: Guarded<HashMap<String, Arc<Mutex<()>>>>,
    ledger: Arc<Ledger>,
    /// How long a lock is waited for, and a lease lasts.
    patience: Duration,
}

pub(super) struct Hold<'a> {
    pub lease: Lease,
    locks: &'a Locks,
    keys: Vec<String>,
    guards: Vec<OwnedMutexGuard<()>>,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.guards.clear();
        let mut mutexes = self.locks.mutexes.lock();
        for key in &self.keys {
            if mutexes
                .get(key)
                .is_some_and(|mutex| Arc::strong_count(mutex) == 1)
            {
                mutexes.remove(key);
            }
        }
    }
}

pub(super) fn busy() -> Error {
    Error::new(
        Code::Busy,
        "Other changes to the same targets are taking too long. Nothing was changed; try again.",
    )
}

impl Locks {
    pub fn new(ledger: Arc<Ledger>, patience: Duration) -> Self {
        let mutexes = Guarded::default();
        Self {
            mutexes,
            ledger,
            patience,
        }
    }

    pub async fn user(&self, user: &UserName) -> Result<Hold<'_>, Error> {
        self.lock(vec![format!("user:{}", user.folded())]).await
    }

    pub fn targets<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k TargetKey>,
    ) -> impl Future<Output = Result<Hold<'_>, Error>> {
        self.lock(keys.into_iter().map(ToString::to_string).collect())
    }

    async fn lock(&self, mut keys: Vec<String>) -> Result<Hold<'_>, Error> {
        keys.sort();
        keys.dedup();
        let deadline = Instant::now() + self.patience;
        let mut hold = Hold {
            lease: Lease::default(),
            locks: self,
            guards: Vec::with_capacity(keys.len()),
            keys,
        };
        for key in &hold.keys {
            let mutex = self.mutexes.lock().entry(key.clone()).or_default().clone();
            let guard = timeout_at(deadline, mutex.lock_owned()).await;
            hold.guards.push(guard.map_err(|_| busy())?);
        }
        let lease = self.ledger.lease(&hold.keys, self.patience, deadline);
        hold.lease = lease.await?.ok_or_else(busy)?;
        Ok(hold)
    }
}
