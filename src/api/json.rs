//! Reading a body's JSON in memory that is a small multiple of its size.
//!
//! Typed values take many times the room of their text, and so does an error that quotes it. So a
//! body is first walked where it lies, and is built only once its texts are short and its grants few.

use std::fmt;

use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::access::{Code, Error, listing};

/// Room for the longest reason or ID with each of its bytes written as `\u0000`.
const LONGEST_STRING: usize = 8192;
/// What the answer to any write holds.
const EFFECTS: [&str; 4] = ["state", "changes", "warnings", "dry_run"];

pub(super) trait RequestBody: DeserializeOwned {
    /// For a body that can be an earlier answer sent back.
    const ECHO: Option<Echo> = None;
    /// Whether it has lists of `targets` or `users`.
    const IS_BULK: bool = false;
}

pub(super) struct Echo {
    pub read: &'static [&'static str],
    /// The other fields of the route's answer.
    pub ignored: &'static [&'static str],
}

pub(super) fn parse<T: RequestBody>(bytes: &[u8], most_grants: usize) -> Result<T, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let json: &RawValue = serde_json::from_slice(bytes).map_err(|error| {
        Error::new(
            Code::MalformedRequest,
            format!("The body is not JSON in UTF-8: {error}."),
        )
    })?;
    let json = json.get();
    if !json.starts_with('{') {
        return Err(Error::invalid("The body must be a JSON object."));
    }
    let checked = each_field(json.as_bytes(), |name, value| {
        check_field(T::ECHO, name, value.get())
    });
    checked.map_err(|error| Error::invalid(format!("{error}.")))??;
    if T::IS_BULK {
        typed::<Outline>(json)?.require_few(most_grants)?;
    }
    typed(json)
}

/// For a write that takes no body, where a `dry_run` put in one must not pass unnoticed.
pub(super) fn require_empty(bytes: &[u8]) -> Result<(), Error> {
    let advice =
        || Error::invalid("This route takes no body. Put its parameters in the query string.");
    match bytes.trim_ascii() {
        b"" | b"null" => Ok(()),
        json if json.starts_with(b"{") => {
            each_field(json, |_, _| Err(advice())).map_err(|_| advice())?
        }
        _ => Err(advice()),
    }
}

pub(super) fn typed<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    let mut fields = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut fields).map_err(|error| {
        let path = error.path().to_string();
        let error = Error::invalid(format!("{}.", error.inner()));
        if path == "." { error } else { error.at(&path) }
    })
}

fn check_field(echo: Option<Echo>, name: &str, value: &str) -> Result<(), Error> {
    match echo.filter(|echo| !echo.read.contains(&name)) {
        Some(_) if name == "dry_run" && value != "false" => {
            Err(Error::invalid("Put it in the query string: ?dry_run=true"))
        }
        Some(echo) if echo.ignored.contains(&name) || EFFECTS.contains(&name) => Ok(()),
        Some(echo) => Err(Error::invalid(format!(
            "There is no such field. Use: {}.",
            listing(echo.read)
        ))),
        None => match longest_string(value).max(name.len()) {
            ..=LONGEST_STRING => Ok(()),
            length => Err(Error::invalid(format!(
                "It holds a text of {length} bytes. Use at most 1024 bytes for a reason, and 255 \
                 for each part of a name."
            ))),
        },
    }
}

/// Of the keys and values in valid JSON, as they are written, less the spaces around them.
fn longest_string(json: &str) -> usize {
    let (mut longest, mut opened_at) = (0, None);
    let mut bytes = json.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, opened_at) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', None) => opened_at = Some(at + 1),
            (b'"', Some(start)) => {
                let text = json.get(start..at).unwrap_or_default();
                (longest, opened_at) = (longest.max(text.trim().len()), None);
            }
            _ => {}
        }
    }
    longest
}

/// Keeps nothing of an object but the first error of `check`, to which it adds the field's name.
fn each_field(
    json: &[u8],
    check: impl Fn(&str, &RawValue) -> Result<(), Error>,
) -> serde_json::Result<Result<(), Error>> {
    struct Fields<F>(F);

    impl<'de, F: Fn(&str, &RawValue) -> Result<(), Error>> Visitor<'de> for Fields<F> {
        type Value = Result<(), Error>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
            let mut outcome = Ok(());
            while let Some((name, value)) = fields.next_entry::<String, &RawValue>()? {
                let named = |error: Error| error.at(&format!("{name:.100}"));
                outcome = outcome.and_then(|()| self.0(&name, value).map_err(named));
            }
            Ok(outcome)
        }
    }

    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let outcome = deserializer.deserialize_map(Fields(check))?;
    deserializer.end().map(|()| outcome)
}

/// The lists of any bulk body, counted and not kept.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    bindings: Tally,
    grant: Tally,
    release: Tally,
}

/// A list of `IgnoredAny` has a length, and takes no room.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Entry {
    targets: Option<Vec<IgnoredAny>>,
    users: Option<Vec<IgnoredAny>>,
}

/// How many grants a list of entries names.
#[derive(Default)]
struct Tally(usize);

impl Outline {
    fn require_few(&self, limit: usize) -> Result<(), Error> {
        let lists = [&self.bindings, &self.grant, &self.release].into_iter();
        let grants = lists.map(|list| list.0).fold(0, usize::saturating_add);
        if grants <= limit {
            return Ok(());
        }
        Err(Error::new(
            Code::TooLarge,
            format!("This request names {grants} grants, and the limit is {limit}. Split it."),
        ))
    }
}

impl Entry {
    fn grants(self) -> usize {
        // Where a body has only one of the lists, the path names the one target or user.
        let length = |list: Option<Vec<_>>| list.map_or(1, |list| list.len());
        length(self.targets).saturating_mul(length(self.users))
    }
}

impl<'de> Deserialize<'de> for Tally {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Tally {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_element::<Entry>()? {
            self.0 = self.0.saturating_add(entry.grants());
        }
        Ok(self)
    }
}
