//! Errors, names and JSON as Juju's RPC spells them.

use std::fmt::Display;

use serde_json::{Map, Value, json};

use super::release::Release;

pub(super) const EVERYONE: &str = "everyone@external";
/// Stands wherever Juju sends a time.
pub(super) const SOME_TIME: &str = "2025-01-01T00:00:00Z";

pub(super) type Outcome<T = Value> = Result<T, Error>;

#[derive(Clone, Debug)]
pub(super) struct Error {
    pub message: String,
    pub code: String,
    pub info: Option<Box<Value>>,
}

impl Error {
    pub fn coded(message: impl Into<String>, code: &str) -> Self {
        Self {
            message: message.into(),
            code: code.to_owned(),
            info: None,
        }
    }

    pub fn plain(message: impl Into<String>) -> Self {
        Self::coded(message, "")
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::coded(message, "not found")
    }

    pub fn not_valid(subject: impl Display) -> Self {
        Self::coded(format!("{subject} not valid"), "not valid")
    }

    pub fn contention() -> Self {
        Self::coded(
            "state changing too quickly; try again soon",
            "excessive contention",
        )
    }

    pub fn denied() -> Self {
        Self::coded("permission denied", "unauthorized access")
    }

    /// Adds context in front and keeps the code, as Go's wrapped errors do.
    pub fn within(mut self, context: &str) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// This error as one element of a bulk result.
    pub fn into_item(self) -> Value {
        let mut error = json!({"message": self.message, "code": self.code});
        if let Some(info) = self.info {
            error["info"] = *info;
        }
        wrap("error", error)
    }
}

/// `{key: value}`, without the deep copy that `json!` makes.
pub(super) fn wrap(key: &str, value: Value) -> Value {
    Value::Object(Map::from_iter([(key.to_owned(), value)]))
}

/// Go sends a slice that was never appended to as `null`.
pub(super) fn array_or_null(items: Vec<Value>) -> Value {
    if items.is_empty() {
        Value::Null
    } else {
        Value::Array(items)
    }
}

pub(super) fn item(outcome: Outcome) -> Value {
    outcome.map_or_else(Error::into_item, |result| wrap("result", result))
}

/// `params.ErrorResults`
pub(super) fn error_results(outcomes: impl Iterator<Item = Outcome<()>>) -> Value {
    let results = outcomes.map(|outcome| outcome.map_or_else(Error::into_item, |()| json!({})));
    wrap("results", results.collect())
}

/// For the replies whose `results` Go leaves out when there are none.
pub(super) fn omit_empty(response: Value) -> Value {
    match response["results"].as_array() {
        Some(results) if results.is_empty() => json!({}),
        _ => response,
    }
}

/// Answers each tag of `{"entities": [...]}` in order.
pub(super) fn each_entity(params: &Value, answer: impl Fn(&str) -> Outcome) -> Outcome {
    let results = tags(params)?.into_iter().map(|tag| item(answer(tag)));
    Ok(wrap("results", results.collect()))
}

/// A string field, which like any field may be left out.
pub(super) fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

pub(super) fn list<'a>(object: &'a Value, key: &str) -> Outcome<&'a [Value]> {
    match &object[key] {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(&[]),
        _ => Err(undecodable(key)),
    }
}

/// The tags of `{"entities": [...]}`.
pub(super) fn tags(params: &Value) -> Outcome<Vec<&str>> {
    let found = match &params["entities"] {
        Value::Array(entities) => return Ok(entities.iter().map(|e| text(e, "tag")).collect()),
        Value::Null => return Ok(Vec::new()),
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Object(_) => "object",
    };
    Err(Error::plain(format!(
        "json: cannot unmarshal {found} into Go struct field Entities.entities of type []params.Entity"
    )))
}

pub(super) fn undecodable(key: &str) -> Error {
    Error::plain(format!("json: cannot unmarshal into Go struct field {key}"))
}

/// Whether a name matches another that Juju put in a regular expression unescaped. Of the
/// characters that a name may hold, only `.` and `+` mean anything there.
pub(super) fn matches_pattern(pattern: &str, name: &str) -> bool {
    let name = name.as_bytes();
    // Whether the pattern so far can end after each number of the name's characters.
    let mut ends = vec![false; name.len() + 1];
    ends[0] = true;
    let mut atom = 0;
    for symbol in pattern.bytes() {
        let repeats = symbol == b'+';
        atom = if repeats { atom } else { symbol };
        let fits = |index: usize| atom == b'.' || atom == name[index];
        if repeats {
            (0..name.len()).for_each(|index| ends[index + 1] |= ends[index] && fits(index));
        } else {
            (0..name.len())
                .rev()
                .for_each(|index| ends[index + 1] = ends[index] && fits(index));
            ends[0] = false;
        }
    }
    ends[name.len()]
}

pub(super) fn is_local(user: &str) -> bool {
    !user.contains('@')
}

pub(super) fn without_local(user: &str) -> &str {
    user.strip_suffix("@local").unwrap_or(user)
}

fn starts_alphanumeric(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
}

fn made_of(name: &str, punctuation: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

pub(super) fn is_user_name(name: &str) -> bool {
    name.splitn(2, '@').all(|part| {
        part.len() >= 2
            && starts_alphanumeric(part)
            && part.ends_with(|c: char| c.is_ascii_alphanumeric())
            && made_of(part, ".+-")
    })
}

pub(super) fn is_model_name(name: &str) -> bool {
    starts_alphanumeric(name) && made_of(name, "-") && name == name.to_ascii_lowercase()
}

pub(super) fn is_offer_name(name: &str) -> bool {
    let has_letter = |part: &str| part.contains(|c: char| c.is_ascii_lowercase());
    is_model_name(name)
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.split('-').all(has_letter)
}

fn parse_tag<'a>(tag: &'a str, kind: &str, valid: impl Fn(&str) -> bool) -> Outcome<&'a str> {
    match tag.split_once('-') {
        Some((found, name)) if found == kind && valid(name) => Ok(name),
        Some(("user" | "model" | "cloud" | "controller", _)) => {
            Err(Error::plain(format!("{tag:?} is not a valid {kind} tag")))
        }
        _ => Err(Error::plain(format!("{tag:?} is not a valid tag"))),
    }
}

pub(super) fn user_of(tag: &str) -> Outcome<&str> {
    parse_tag(tag, "user", is_user_name).map(without_local)
}

pub(super) fn model_of(tag: &str) -> Outcome<&str> {
    parse_tag(tag, "model", |uuid| {
        uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && uuid
                .chars()
                .all(|c| matches!(c, '0'..='9' | 'a'..='f' | '-'))
    })
}

pub(super) fn cloud_of(tag: &str) -> Outcome<&str> {
    parse_tag(tag, "cloud", |name| {
        starts_alphanumeric(name) && made_of(name, "._-")
    })
}

/// `[source:][owner/]model.offer[:endpoint]` (`core/crossmodel/offerurl.go`).
pub(super) struct OfferUrl<'a> {
    pub source: &'a str,
    pub owner: &'a str,
    pub model: &'a str,
    pub offer: &'a str,
    pub endpoint: &'a str,
}

impl<'a> OfferUrl<'a> {
    /// A URL with no owner names a model of the caller's.
    pub fn parse(release: &Release, url: &'a str, caller: &'a str) -> Outcome<Self> {
        let (subject, form, owner_noun, offer_noun, missing) = match release.is_4() {
            true => (
                "offer URL",
                "[<source>:][<qualifier>]<model>.<offername>",
                "model qualifier",
                "offer name",
                "the name",
            ),
            false => (
                "application offer URL",
                "[<user/]<model>.<appname>",
                "user name",
                "application name",
                "application",
            ),
        };
        let malformed = || {
            Error::plain(format!(
                "{subject} has invalid form, must be {form}: {url:?}"
            ))
        };
        let (source, path, endpoint) = match url.split(':').collect::<Vec<_>>()[..] {
            ["", _, ..] => return Err(malformed()),
            [path] => ("", path, ""),
            [path, endpoint] if made_of(endpoint, "") => ("", path, endpoint),
            [source, path] => (source, path, ""),
            [source, path, endpoint] => (source, path, endpoint),
            _ => return Err(malformed()),
        };
        let path = path.strip_prefix('/').unwrap_or(path);
        let (owner, rest) = path.split_once('/').unwrap_or((caller, path));
        let (model, offer) = rest.split_once('.').unwrap_or((rest, ""));
        if rest.contains('/') {
            return Err(malformed());
        }
        for (part, what) in [(model, "model"), (offer, missing)] {
            if part.is_empty() {
                return Err(Error::plain(format!("{subject} is missing {what}")));
            }
        }
        for (valid, what, name) in [
            (is_user_name(owner), owner_noun, owner),
            (is_model_name(model), "model name", model),
            (is_offer_name(offer), offer_noun, offer),
        ] {
            if !valid {
                return Err(Error::not_valid(format!("{what} {name:?}")));
            }
        }
        Ok(Self {
            source,
            owner,
            model,
            offer,
            endpoint,
        })
    }

    /// `owner/model.offer`
    pub fn path(&self) -> String {
        format!("{}/{}.{}", self.owner, self.model, self.offer)
    }
}
