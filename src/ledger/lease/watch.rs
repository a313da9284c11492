//! Telling that another replica has died: its rows stay unchanged for a lease's length.
//!
//! That is measured on this process's monotonic clock, so setting any clock changes nothing. Every
//! row is watched, wanted or not, so a lease left long ago is gone before anyone needs its key.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::table::Trace;

/// How often the rows are looked at.
pub(super) const PERIOD: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Watch {
    first_seen: HashMap<Trace, Instant>,
    /// This replica's own length, which stands in where a row states none.
    pub usual_length: Option<Duration>,
}

impl Watch {
    /// Takes in all that is there now. Returns what has been left, and when to look again.
    pub fn observe(&mut self, traces: Vec<Trace>, now: Instant) -> (Vec<Trace>, Instant) {
        let earlier = std::mem::take(&mut self.first_seen);
        let (mut left, mut next) = (Vec::new(), now + PERIOD);
        for trace in traces {
            let since = earlier.get(&trace).copied().unwrap_or(now);
            let stated = trace.lasts.and_then(|lasts| u64::try_from(lasts).ok());
            let length = stated.map(Duration::from_millis).or(self.usual_length);
            // The row may have been there for a period before it was seen.
            match length.and_then(|length| since.checked_add(length - PERIOD.min(length / 4))) {
                Some(end) if end <= now => left.push(trace.clone()),
                Some(end) => next = next.min(end),
                None => {}
            }
            self.first_seen.insert(trace, since);
        }
        (left, next)
    }
}
