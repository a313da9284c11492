//! Locking and counting across tasks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: a test's failed assertion in a hook should not bury itself under more panics.
pub(super) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts the things that hold one of its [`Presence`]s.
#[derive(Default)]
pub(super) struct Gauge(Arc<AtomicUsize>);

pub(super) struct Presence(Arc<AtomicUsize>);

impl Gauge {
    pub fn enter(&self) -> Presence {
        self.0.fetch_add(1, Ordering::Relaxed);
        Presence(self.0.clone())
    }

    pub fn read(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
