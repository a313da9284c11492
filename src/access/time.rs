//! The two ways to tell time. A claim ends at a time of day, which follows the clock when that is
//! set. A retry or a watch lasts a length of time, which must not.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A time of day.
pub type Time = chrono::DateTime<chrono::Utc>;

/// A point on the ledger's own time line, which never jumps. It equals the time of day until a clock
/// is set, so the previous release reads it as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SteadyTime(pub Time);

/// One moment, told both ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub time: Time,
    pub steady: SteadyTime,
}

impl Add<Duration> for SteadyTime {
    type Output = Self;

    fn add(self, length: Duration) -> Self {
        Self(self.0 + length)
    }
}

impl Sub<Duration> for SteadyTime {
    type Output = Self;

    fn sub(self, length: Duration) -> Self {
        Self(self.0 - length)
    }
}
