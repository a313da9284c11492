//! One writer at a time for each target: a mutex within the process, then a lease among replicas.
//!
//! Targets are locked in key order, and a user before any target, so nothing can deadlock.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout_at};

use super::Writer;
use crate::access::{Code, Error, TargetKey, UserName};
use crate::ledger::Lease;
use crate::runtime::Guarded;

/// Holds a mutex only while somebody has it or waits for it.
#[derive(Default)]
pub(super) struct Locks(Guarded<HashMap<String, Arc<Mutex<()>>>>);

pub(super) struct Hold<'a> {
    pub lease: Lease,
    locks: &'a Locks,
    keys: Vec<String>,
    guards: Vec<OwnedMutexGuard<()>>,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.guards.clear();
        let mut mutexes = self.locks.0.lock();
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

impl Writer {
    pub(super) async fn lock_user(&self, user: &UserName) -> Result<Hold<'_>, Error> {
        self.lock(vec![format!("user:{}", user.folded())]).await
    }

    pub(super) fn lock_targets<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k TargetKey>,
    ) -> impl Future<Output = Result<Hold<'_>, Error>> {
        self.lock(keys.into_iter().map(ToString::to_string).collect())
    }

    async fn lock(&self, mut keys: Vec<String>) -> Result<Hold<'_>, Error> {
        keys.sort();
        keys.dedup();
        let deadline = Instant::now() + self.patience();
        let mut hold = Hold {
            lease: Lease::default(),
            locks: &self.locks,
            guards: Vec::with_capacity(keys.len()),
            keys,
        };
        for key in &hold.keys {
            let mutex = self.locks.0.lock().entry(key.clone()).or_default().clone();
            let guard = timeout_at(deadline, mutex.lock_owned()).await;
            hold.guards.push(guard.map_err(|_| busy())?);
        }
        let lease = self
            .directory
            .ledger
            .lease(&hold.keys, self.patience(), deadline);
        hold.lease = lease.await?.ok_or_else(busy)?;
        Ok(hold)
    }
}
