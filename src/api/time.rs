//! Times as callers write them: RFC 3339, and what `date` prints. A filter also takes a date or a
//! duration.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, TimeDelta};

use crate::access::{Error, Time};
use crate::settings::parse_duration;

/// All that comes before the offset. A space in a layout stands for any number of them.
const LAYOUTS: [&str; 12] = [
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%d %H:%M",
    "%Y%m%dT%H%M%S%.f",
    // `date -R`
    "%a, %d %b %Y %H:%M:%S",
    // Plain `date`, in the C locale and in English ones.
    "%a %b %d %H:%M:%S %Y",
    "%a %d %b %H:%M:%S %Y",
    "%a %b %d %I:%M:%S %p %Y",
    "%a %d %b %Y %I:%M:%S %p",
    "%a %d %b %Y %H:%M:%S",
    "%A %d %B %Y %I:%M:%S %p",
];
/// `Z`, `+01`, `+0100` or `+01:00`; and `+01:00:00`.
const OFFSETS: [&str; 2] = ["%#z", "%:z:00"];
/// `date -Ihours`. With a short offset, `T17-15` would pass for it.
const HOUR_ALONE: &str = "%Y-%m-%dT%H%:z";

pub(super) fn parse_time(text: &str) -> Result<Time, Error> {
    read(text).ok_or_else(|| refusal(text.trim()))
}

/// A time, the start of a date in UTC, or a duration, which `counted` turns into a time.
pub(super) fn parse_filter_time(
    text: &str,
    counted: impl FnOnce(TimeDelta) -> Time,
) -> Result<Time, Error> {
    // A query string turns the `+` of an offset into a space.
    let with_plus = |(time, offset)| read(&format!("{time}+{offset}"));
    let named = read(text)
        .or_else(|| text.rsplit_once(' ').and_then(with_plus))
        .or_else(|| read(&format!("{text}T00:00:00Z")));
    if let Some(time) = named {
        return Ok(time);
    }
    let is_like_duration = text.starts_with(char::is_numeric) && !text.contains(['-', ':', '/']);
    match parse_duration(text) {
        Ok(length) => Ok(counted(TimeDelta::milliseconds(length.as_millis() as i64))),
        Err(cause) if is_like_duration => Err(Error::invalid(cause)),
        Err(_) => Err(Error::invalid(format!(
            "{} A filter also takes a date, such as 2030-01-31, or a duration, such as 7d.",
            refusal(text).detail
        ))),
    }
}

/// Gives the time as the ledger will hold it, to the millisecond and with no leap second, and only
/// if an answer can then spell it in RFC 3339.
fn read(text: &str) -> Option<Time> {
    let time = DateTime::parse_from_rfc3339(text.trim()).ok();
    let time = time.or_else(|| read_as_date_prints(&with_offset_last(text)))?;
    Time::from_timestamp_millis(time.timestamp_millis())
        .filter(|time| (0..=9999).contains(&time.year()))
}

fn read_as_date_prints(text: &str) -> Option<DateTime<FixedOffset>> {
    // `date -Ins` puts a comma before the fraction.
    let text = match text.starts_with(char::is_numeric) {
        true => &text.replace(',', "."),
        false => text,
    };
    let formats = LAYOUTS
        .iter()
        .flat_map(|layout| OFFSETS.map(|offset| format!("{layout} {offset}")));
    formats.chain([HOUR_ALONE.to_owned()]).find_map(|format| {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new(&format)).ok()?;
        parsed
            .set_minute(parsed.minute().unwrap_or(0).into())
            .ok()?;
        // `%Y` also takes two digits, which may well be a day.
        parsed.to_datetime().ok().filter(|time| time.year() >= 1000)
    })
}

/// Plain `date` puts the zone before the year, and calls the offset zero by a name.
fn with_offset_last(text: &str) -> String {
    let mut words = Vec::from_iter(text.split_whitespace());
    if let [_, _, _, _, .., zone, year] = &mut words[..]
        && year.bytes().all(|byte| byte.is_ascii_digit())
    {
        std::mem::swap(zone, year);
    }
    let text = words.join(" ");
    let in_utc = text.strip_suffix("UTC").or(text.strip_suffix("GMT"));
    in_utc.map_or(text.clone(), |time| format!("{time}Z"))
}

fn refusal(text: &str) -> Error {
    let ordered = with_offset_last(text);
    let lacks_only = |time: &str, rest: &str| read(&format!("{time}{rest}")).is_some();
    let before_zone = ordered.trim_end_matches(char::is_alphabetic);
    let cause = if lacks_only(text, "Z") {
        " It has no offset from UTC. Add one, as `date +%FT%T%z` does."
    } else if lacks_only(before_zone, "Z") {
        " A zone's name can mean several offsets. Give the offset, as `date +%FT%T%z` does."
    } else if lacks_only(text, "T00:00:00Z") {
        " It has no time of day."
    } else {
        ""
    };
    Error::invalid(format!(
        "{text:?} is not an RFC 3339 time, such as 2030-01-31T17:00:00Z.{cause}"
    ))
}
