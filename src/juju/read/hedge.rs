//! Trying a second way beside a first that may never answer.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};

/// Starts `second` once `first` has fallen short, or has taken `patience`. The first result that
/// `suffices` wins. If neither does, it is that of `second`.
pub(super) async fn hedged<T>(
    first: impl Future<Output = T>,
    patience: Duration,
    second: impl Future<Output = T>,
    suffices: impl Fn(&T) -> bool,
) -> T {
    let (mut first, second) = (pin!(first), pin!(second));
    let (result, second) = match tokio::time::timeout(patience, &mut first).await {
        Ok(result) => (result, second),
        Err(_) => match select(first, second).await {
            Either::Left(finished_first) => finished_first,
            Either::Right((other, _)) if suffices(&other) => return other,
            Either::Right((other, first)) => {
                return Some(first.await).filter(suffices).unwrap_or(other);
            }
        },
    };
    match suffices(&result) {
        true => result,
        false => second.await,
    }
}
