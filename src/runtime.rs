//! What running code shares. The clock and the tasks are values, so that a test can move one and
//! kill the others.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{SubsecRound, TimeDelta, Utc};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::{Moment, SteadyTime, Time};

/// The system's two clocks, to the millisecond as the ledger stores times.
#[derive(Clone, Debug)]
pub struct Clock {
    started: Instant,
    /// In milliseconds: the steady time at that start, and how far a test has moved the time of day.
    steady_start: Arc<AtomicI64>,
    lead: Arc<AtomicI64>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            steady_start: Arc::new(Utc::now().timestamp_millis().into()),
            lead: Arc::default(),
        }
    }
}

impl Clock {
    pub fn now(&self) -> Time {
        Utc::now().trunc_subsecs(3) + self.lead()
    }

    pub(crate) fn lead(&self) -> TimeDelta {
        TimeDelta::milliseconds(self.lead.load(Relaxed))
    }

    fn elapsed(&self) -> i64 {
        self.started.elapsed().as_millis() as i64
    }

    pub(crate) fn moment(&self) -> Moment {
        let steady = Time::from_timestamp_millis(self.steady_start.load(Relaxed) + self.elapsed());
        Moment {
            time: self.now(),
            steady: SteadyTime(steady.unwrap_or_default()),
        }
    }

    pub(crate) fn set_steady(&self, SteadyTime(now): SteadyTime) {
        self.steady_start
            .store(now.timestamp_millis() - self.elapsed(), Relaxed);
    }

    /// As if this much time had passed.
    pub fn advance(&self, by: Duration) {
        for clock in [&self.steady_start, &self.lead] {
            clock.fetch_add(by.as_millis() as i64, Relaxed);
        }
    }

    /// As if someone had set the time of day.
    pub fn jump(&self, by: TimeDelta) {
        self.lead.fetch_add(by.num_milliseconds(), Relaxed);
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
        // Boxed, since a large future is otherwise copied at each step of a spawn.
        let (killed, work) = (self.killed.clone(), Box::pin(work));
        self.tracker.spawn(async move {
            tokio::select! {
                biased;
                () = killed.cancelled() => None,
                output = work => Some(output),
            }
        })
    }

    /// Work that is dropped wherever it is when the gateway stops. It then yields `None`, as after a
    /// panic.
    pub fn attempt<F>(&self, work: F) -> impl Future<Output = Option<F::Output>> + use<F>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let task = self.finish(self.stopping.clone().run_until_cancelled_owned(work));
        async { task.await.ok().flatten().flatten() }
    }

    /// A loop that runs until the gateway stops.
    pub fn repeat(&self, work: impl Future<Output = ()> + Send + 'static) {
        drop(self.attempt(work));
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

/// Ends a wait that something more urgent is held up by. The default ends none.
#[derive(Default)]
pub struct Cutoff {
    is_asked_for: CancellationToken,
    grace: Duration,
}

impl Cutoff {
    pub fn new(is_asked_for: CancellationToken, grace: Duration) -> Self {
        Self {
            is_asked_for,
            grace,
        }
    }

    /// Whether what began at that instant should end now.
    pub fn ends(&self, began: Instant) -> bool {
        self.is_asked_for.is_cancelled() && began.elapsed() >= self.grace
    }

    /// `None` if the work was dropped.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let began = Instant::now();
        let reached = async {
            self.is_asked_for.cancelled().await;
            sleep_until(began + self.grace).await;
        };
        tokio::select! {
            biased;
            output = work => Some(output),
            () = reached => None,
        }
    }
}

/// A mutex that ignores poisoning, so that one request's panic does not fail every later one.
#[derive(Default)]
pub struct Guarded<T>(Mutex<T>);

impl<T> Guarded<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
