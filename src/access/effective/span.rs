//! Spans of time, in the ledger's milliseconds.

use crate::access::Time;

/// It includes `from` and not `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub from: i64,
    pub to: i64,
}

impl Span {
    /// It meets only what has not ended, whichever replica's clock dated that.
    pub const NOW: Self = Self::new(i64::MAX - 1, None);

    pub const fn new(from: i64, to: Option<i64>) -> Self {
        let to = match to {
            Some(to) => to,
            None => i64::MAX,
        };
        Self { from, to }
    }

    pub fn shared_with(self, other: Self) -> Option<Self> {
        let (from, to) = (self.from.max(other.from), self.to.min(other.to));
        (from < to).then_some(Self { from, to })
    }

    pub fn meets(self, other: Self) -> bool {
        self.shared_with(other).is_some()
    }

    pub fn is_moment(self) -> bool {
        self.from.saturating_add(1) == self.to
    }

    pub fn since(self) -> Time {
        Time::from_timestamp_millis(self.from).unwrap_or_default()
    }

    /// `None` while it lasts.
    pub fn until(self) -> Option<Time> {
        Time::from_timestamp_millis(self.to)
    }
}
