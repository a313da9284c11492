//! What all the parts of a run share.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::estate::Estate;
use crate::fleet::Fleet;
use crate::oracle::Oracle;
use crate::support::installation::Engine;

pub struct Soak {
    pub estate: Arc<Estate>,
    pub fleet: Fleet,
    pub oracle: Arc<Mutex<Oracle>>,
    pub engine: Engine,
    pub began: Instant,
    pub duration: Duration,
}

/// A random length of time in this range of milliseconds.
pub fn some_time(milliseconds: Range<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(milliseconds))
}

pub async fn pause(milliseconds: Range<u64>) {
    tokio::time::sleep(some_time(milliseconds)).await;
}

impl Soak {
    pub async fn new(engine: Engine, duration: Duration) -> Self {
        let estate = Arc::new(Estate::new().await);
        let oracle = Arc::new(Mutex::new(Oracle::new(estate.clone())));
        Self {
            fleet: Fleet::start(engine, &estate).await,
            estate,
            oracle,
            engine,
            began: Instant::now(),
            duration,
        }
    }

    pub fn oracle(&self) -> MutexGuard<'_, Oracle> {
        self.oracle.lock().unwrap()
    }

    /// Whether the time for new requests and faults has passed.
    pub fn is_over(&self) -> bool {
        self.began.elapsed() >= self.duration
    }

    /// Pauses, but not past the end, and tells whether the run goes on.
    pub async fn goes_on_after(&self, milliseconds: Range<u64>) -> bool {
        let left = self.duration.saturating_sub(self.began.elapsed());
        tokio::time::sleep(some_time(milliseconds).min(left)).await;
        !self.is_over()
    }

    /// Whether the first replica is now left running. Alone on SQLite, it is killed in the first half.
    pub fn is_steady(&self) -> bool {
        self.engine == Engine::Postgres || self.began.elapsed() >= self.duration / 2
    }
}
