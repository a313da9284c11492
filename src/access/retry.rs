//! When unfinished work is tried again.

use std::time::Duration;

use super::SteadyTime;

pub(super) const FIRST_RETRY: Duration = Duration::from_secs(1);
pub const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// How often a grant is read while a change to it may still land.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_secs(2);

/// `jitter`, from 0 to 1, spreads out retries that failed together.
pub fn backoff(attempts: u32, longest: Duration, jitter: f64) -> Duration {
    let delay = FIRST_RETRY.saturating_mul(2u32.saturating_pow(attempts));
    delay.min(longest).mul_f64(0.5 + jitter / 2.0)
}

/// Nothing is put off for longer. A later time comes from a clock that was set while no gateway ran.
pub fn latest_due(now: SteadyTime) -> SteadyTime {
    now + LONGEST_RETRY * 2
}

pub fn has_come(due_at: SteadyTime, now: SteadyTime) -> bool {
    due_at <= now || due_at > latest_due(now)
}
