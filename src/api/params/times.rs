//! Times in filters. A duration counts back from now, except in a [`Deadline`].

use chrono::TimeDelta;
use utoipa::openapi::path::Parameter;

use super::query::{Field, Sent};
use crate::access::{Code, Error, Text, Time};
use crate::api::time::parse_filter_time;

fn read(
    name: &str,
    sent: &Sent,
    counted: impl FnOnce(TimeDelta) -> Time,
) -> Result<Option<Time>, Error> {
    let time = sent.get(name, |text| parse_filter_time(text, counted));
    time.map_err(|error| error.with_code(Code::InvalidRequest))
}

fn describe(name: &str, description: &str, direction: &str) -> Vec<Parameter> {
    let forms = format!("A time, a date (UTC), or a duration such as `7d`, counted {direction}.");
    Option::<Text>::describe(name, &format!("{description} {forms}"))
}

impl Field for Option<Time> {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        read(name, sent, |length| sent.now - length)
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        describe(name, description, "back")
    }
}

pub(in crate::api) struct Deadline(pub Option<Time>);

impl Field for Deadline {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        read(name, sent, |length| sent.now + length).map(Self)
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        describe(name, description, "forward")
    }
}

/// A bound of the audit trail. Clients rely on a 400 for one that cannot be read.
pub(in crate::api) struct TrailBound(pub Option<Time>);

impl Field for TrailBound {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        let time = Option::read(name, sent).map(Self);
        time.map_err(|error| error.with_code(Code::MalformedRequest))
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        Option::<Time>::describe(name, description)
    }
}
