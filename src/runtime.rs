//! What running code shares. The clock and the tasks are values, so that a test can move one and
//! kill the others.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{SubsecRound, TimeDelta, Utc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The system's time, to the millisecond as the ledger stores it.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    milliseconds_ahead: Arc<AtomicI64>,
}

impl Clock {
    pub fn now(&self) -> chrono::DateTime<Utc> {
        let ahead = TimeDelta::milliseconds(self.milliseconds_ahead.load(Ordering::Relaxed));
        Utc::now().trunc_subsecs(3) + ahead
    }

    pub fn advance(&self, by: Duration) {
        self.milliseconds_ahead
            .fetch_add(by.as_millis() as i64, Ordering::Relaxed);
    }
}

#[derive(Clone)]
pub struct Tasks {
    tracker: TaskTracker,
    killed: CancellationToken,
    stopping: CancellationToken,
}

impl Tasks {
    pub fn new() -> Self {
        let killed = CancellationToken::new();
        Self {
            tracker: TaskTracker::new(),
            stopping: killed.child_token(),
            killed,
        }
    }

    /// Work that a graceful stop waits for. It yields `None` if it was killed.
    pub fn finish<F>(&self, work: F) -> JoinHandle<Option<F::Output>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let killed = self.killed.clone();
        self.tracker.spawn(async move {
            tokio::select! {
                biased;
                () = killed.cancelled() => None,
                output = work => Some(output),
            }
        })
    }

    /// A loop that is dropped wherever it is when the gateway stops.
    pub fn repeat(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.finish(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Cancelling it drops every task at its next await, as a crash would.
    pub fn kill_switch(&self) -> CancellationToken {
        self.killed.clone()
    }

    pub async fn stop(&self, grace: Duration) {
        self.stopping.cancel();
        self.tracker.close();
        _ = tokio::time::timeout(grace, self.tracker.wait()).await;
        self.killed.cancel();
        self.tracker.wait().await;
    }
}

/// A mutex that ignores poisoning, so that one request's panic does not fail every later one.
#[derive(Default)]
pub struct Guarded<T>(Mutex<T>);

impl<T> Guarded<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
