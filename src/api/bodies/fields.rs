//! The fields that bodies of several kinds have.

use crate::access::{Error, Kind, Text, Time, free_text};
use crate::api::time::parse_time;
use crate::settings::parse_duration;

pub(super) fn expiry(
    ttl: Option<&str>,
    expires_at: Option<&str>,
    now: Time,
) -> Result<Option<Time>, Error> {
    use chrono::SubsecRound;
    match (ttl, expires_at) {
        (Some(_), Some(_)) => Err(Error::invalid("Give this or `expires_at`, not both.").at("ttl")),
        (Some(ttl), None) => {
            let ttl = parse_duration(ttl).map_err(|why| Error::invalid(why).at("ttl"))?;
            Ok(Some((now + ttl).trunc_subsecs(3)))
        }
        (None, time) => time
            .map(parse_time)
            .transpose()
            .map_err(|error| error.at("expires_at")),
    }
}

pub(super) fn parse_kind(kind: &Option<String>) -> Result<Option<Kind>, Error> {
    kind.as_deref()
        .map(Kind::parse)
        .transpose()
        .map_err(|error| error.at("kind"))
}

pub(super) fn required_text(text: &str) -> Result<Text, Error> {
    free_text(text)?.ok_or_else(|| Error::invalid("It is empty."))
}
