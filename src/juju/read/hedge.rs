//! Trying a second way beside a first that may never answer.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};

/// Starts `second` once `first` has fallen short, or has taken `patience`. The first result that
/// `suffices` wins. If neither does, it is that of `second`.
pub(super) async fn hedged<T, F: Future<Output = T>>(
    first: impl Future<Output = T>,
    patience: Duration,
    second: impl FnOnce() -> F,
    suffices: impl Fn(&T) -> bool,
) -> T {
    let mut first = pin!(first);
    let early = tokio::time::timeout(patience, &mut first).await.ok();
    let is_late = early.is_none();
    if let Some(result) = early.filter(&suffices) {
        return result;
    }
    // Boxed, since it is large and seldom needed.
    let second = Box::pin(second());
    if !is_late {
        return second.await;
    }
    match select(first, second).await {
        Either::Left((result, _)) if suffices(&result) => result,
        Either::Right((other, _)) if suffices(&other) => other,
        Either::Left((_, second)) => second.await,
        Either::Right((other, first)) => Some(first.await).filter(suffices).unwrap_or(other),
    }
}
