//! Forms of value that the settings of several modules share.

use std::fmt::Display;
use std::time::Duration;

use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// 100 years, of the length that the parser gives them.
const LONGEST_DURATION: Duration = Duration::from_secs(36_525 * 24 * 60 * 60);

/// A positive duration such as `90s`, `8h` or `7d`, short enough to add to any clock.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text.split(|c: char| !c.is_alphabetic()).any(|u| u == "M") {
        return Err(format!(
            "{text:?} could mean minutes or months. Write `m` or `months`."
        ));
    }
    let lower = text.to_lowercase();
    // The parser panics on some sums that overflow, which terms of a sane length cannot reach.
    let mut lengths = terms(&lower).filter_map(|term| humantime::parse_duration(term).ok());
    let too_long = lengths.find(|length| *length > LONGEST_DURATION);
    match too_long.map_or_else(|| humantime::parse_duration(&lower), Ok) {
        Ok(duration) if (Duration::from_millis(1)..=LONGEST_DURATION).contains(&duration) => {
            Ok(duration)
        }
        Ok(_) => Err(format!("{text:?} must be from 1ms to 100 years.")),
        Err(_) => Err(format!(
            "{text:?} is not a duration. Give a number and a unit, such as 90s, 8h or 7d."
        )),
    }
}

/// Each number with its unit.
fn terms(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let unit = &text[text.find(char::is_alphabetic)?..];
        let rest = unit.trim_start_matches(char::is_alphabetic);
        let term = text.strip_suffix(rest);
        text = rest;
        term
    })
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map_err(Error::custom)
}

/// Without the line end that an editor or `echo` leaves in a file.
pub fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SecretString, D::Error> {
    let text = String::deserialize(deserializer)?;
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(Error::custom("it is empty")),
        secret => Ok(secret.into()),
    }
}

pub fn optional_secret<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SecretString>, D::Error> {
    secret(deserializer).map(Some)
}

/// An array, or text with commas, which is all that an environment variable can hold.
pub fn list<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<String, Error: Display>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum Written {
        Joined(String),
        Items(Vec<String>),
    }
    let items = match Written::deserialize(deserializer)? {
        Written::Joined(text) => text.split(',').map(str::to_owned).collect(),
        Written::Items(items) => items,
    };
    let items = items.iter().map(|item| item.trim());
    items
        .filter(|item| !item.is_empty())
        .map(|item| T::try_from(item.to_owned()).map_err(Error::custom))
        .collect()
}

pub fn optional_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    list(deserializer).map(Some)
}
