//! Times as callers write them.

use chrono::{DateTime, Datelike};

use crate::access::{Error, Time};

/// Gives the time as the ledger will hold it, to the millisecond and with no leap second, and only
/// if an answer can then spell it in RFC 3339.
pub(super) fn parse_time(text: &str) -> Result<Time, Error> {
    let time = DateTime::parse_from_rfc3339(text.trim()).ok();
    let time = time.and_then(|time| Time::from_timestamp_millis(time.timestamp_millis()));
    time.filter(|time| (0..=9999).contains(&time.year())).ok_or_else(|| {
        Error::invalid(format!(
            "{text:?} is not an RFC 3339 time, such as 2030-01-31T17:00:00Z. In a query string, \
             write + as %2B."
        ))
    })
}
