//! Keeping steady time the same for all replicas, and across restarts.
//!
//! A running gateway counts it by its monotonic clock. One that starts takes it from the reference
//! clock, which is the database's, less the sum of all the jumps that this has been seen to make.

use chrono::TimeDelta;

use super::decode::Millis;
use super::sql::{Sql, number, text};
use super::{Ledger, bounded};
use crate::access::{Error, SteadyTime, Time};
use crate::runtime::Clock;

/// The row of `counters` with that sum, in milliseconds. There is none until a clock is set.
pub(super) const CLOCK_JUMPS: &str = "clock_jumps";
/// Anything less may be the time that a query took.
const SMALLEST_JUMP: TimeDelta = TimeDelta::seconds(5);

fn differs(one: TimeDelta, other: TimeDelta) -> bool {
    let difference = one.checked_sub(&other);
    difference.is_none_or(|difference| difference.abs() >= SMALLEST_JUMP)
}

impl Ledger {
    async fn reference_time(&self, clock: &Clock) -> Result<Time, Error> {
        if self.replica.is_none() {
            return Ok(clock.now());
        }
        let sql = Sql::new("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)");
        let (Millis(time),) = self.rows(sql).await?.pop().ok_or_else(Error::stale)?;
        Ok(time + clock.lead())
    }

    async fn clock_jumps(&self) -> Result<TimeDelta, Error> {
        let sql = Sql::new("SELECT value FROM counters WHERE name = ").bind(text(CLOCK_JUMPS));
        let (jumps,) = self.rows(sql).await?.pop().unwrap_or((0,));
        Ok(TimeDelta::try_milliseconds(jumps).unwrap_or_default())
    }

    /// Sets the clock's steady time, and returns how far the reference clock is ahead of it.
    pub async fn join_time_line(&self, clock: &Clock) -> Result<TimeDelta, Error> {
        let jumps = self.clock_jumps().await?;
        let reference = self.reference_time(clock).await?;
        let steady = reference.checked_sub_signed(jumps).unwrap_or(reference);
        clock.set_steady(SteadyTime(steady));
        Ok(reference - steady)
    }

    /// Records it if the reference clock is no longer `ahead` by that much.
    pub async fn note_clock_jump(&self, clock: &Clock, ahead: &mut TimeDelta) -> Result<(), Error> {
        let SteadyTime(before) = clock.moment().steady;
        let reference = self.reference_time(clock).await?;
        let SteadyTime(after) = clock.moment().steady;
        let now_ahead = reference - after;
        if after - before > SMALLEST_JUMP / 2 {
            return Ok(());
        }
        if !differs(now_ahead, *ahead) {
            // Only one replica sees a jump if its machine was suspended, or if the others started
            // after it. All follow that one, since it matters more that they agree.
            if self.replica.is_some() && differs(self.clock_jumps().await?, *ahead) {
                *ahead = self.join_time_line(clock).await?;
            }
            return Ok(());
        }
        let sql = Sql::new("INSERT INTO counters (name, value) VALUES (")
            .bind(text(CLOCK_JUMPS))
            .given(", ", Some(number(now_ahead.num_milliseconds())))
            .then(") ON CONFLICT (name) DO UPDATE SET value = excluded.value");
        bounded(self.writer.fetch(sql)).await?;
        let seconds = (now_ahead - *ahead).num_seconds();
        tracing::warn!(seconds, "the ledger's clock was set");
        *ahead = now_ahead;
        Ok(())
    }
}
