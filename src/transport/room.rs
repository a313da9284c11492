//! The limit on one controller's calls in flight, and the count of how they ended.

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::channel::CallError;
use super::settings::Settings;
use crate::backend::{CallCounts, Priority};

pub struct Room {
    calls_in_flight: Semaphore,
    /// Ordinary calls wait here, so that a lowering finds at most one of them ahead of it.
    anteroom: Mutex<()>,
    counts: CallCounts,
}

impl Room {
    pub fn new(settings: Settings, counts: CallCounts) -> Self {
        Self {
            calls_in_flight: Semaphore::new(settings.calls_in_flight.get().into()),
            anteroom: Mutex::default(),
            counts,
        }
    }

    /// A place for one call. `NotSent` if there is none by `latest_start`.
    pub async fn enter(
        &self,
        priority: Priority,
        latest_start: Instant,
    ) -> Result<SemaphorePermit<'_>, CallError> {
        let place = async {
            let _next = match priority {
                Priority::Ordinary => Some(self.anteroom.lock().await),
                Priority::Lowering | Priority::Expiry => None,
            };
            self.calls_in_flight.acquire().await
        };
        match timeout_at(latest_start, place).await {
            // A process that was paused wakes with its deadline, and perhaps its lease, long past.
            Ok(Ok(place)) if Instant::now() < latest_start => Ok(place),
            _ => Err(CallError::NotSent),
        }
    }

    pub fn count<T>(&self, method: &'static str, answer: &Result<T, CallError>) {
        let outcome = match answer {
            Ok(_) => "answered",
            Err(CallError::Refused(_)) => "refused",
            Err(_) => "unanswered",
        };
        let labels = [("method", method), ("outcome", outcome)];
        self.counts.get_or_create(&labels).inc();
    }
}
