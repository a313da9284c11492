//! Looking for requests that must be closed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::Jobs;
use crate::access::Error;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

impl Jobs {
    /// Each is closed by a task of its own, so that none waits for another's controller.
    pub(super) async fn keep_requests(self: Arc<Self>) {
        let mut closing = HashMap::new();
        loop {
            let began = Instant::now();
            for overdue in self.requests.overdue().await.unwrap_or_default() {
                let id = overdue.id().clone();
                closing.entry(id).or_insert_with(|| {
                    self.tasks
                        .attempt(self.requests.clone().close_overdue(overdue))
                        .boxed()
                });
            }
            sleep((began.elapsed() * 4).max(LOOK_INTERVAL)).await;
            closing.retain(|_, task| task.now_or_never().is_none());
        }
    }

    pub(super) async fn close_requests_once(&self) -> Result<(), Error> {
        let overdue = self.requests.overdue().await?.into_iter();
        join_all(Vec::from_iter(
            overdue.map(|one| self.requests.clone().close_overdue(one)),
        ))
        .await;
        Ok(())
    }
}
