//! A set's document, as a request or a file gives it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::fields::{parse_kind, required_text};
use crate::access::teams::{Binding, GroupName};
use crate::access::{
    Code, Error, Kind, Level, Pattern, SetName, TargetRef, Text, UserName, each_at, free_text,
};
use crate::api::json::{Echo, RequestBody};
use crate::api::time::parse_time;
use crate::teams::{Draft, Reference};

const MOST_PATTERNS: usize = 1000;
const MOST_NAMES: usize = 200_000;

/// Gives users and groups one level on some targets.
#[derive(Clone, Default, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetBinding {
    /// `model`, `offer`, `cloud` or `controller`. Needed only for targets in Juju's spelling.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub kind: Option<String>,
    /// Target IDs, in which `*` matches any text within one part, or Juju's spellings.
    #[schema(min_items = 1)]
    pub targets: Vec<String>,
    #[serde(default, deserialize_with = "list_or_nothing")]
    pub groups: Vec<String>,
    #[serde(default, deserialize_with = "list_or_nothing")]
    pub users: Vec<String>,
    /// A level of the targets' kind.
    pub access: String,
    /// When the binding ends. Without this, it is permanent.
    #[schema(format = DateTime)]
    pub expires_at: Option<String>,
    /// Why, for the audit trail.
    pub reason: Option<String>,
    /// Read only so that it can be refused with its reason.
    #[serde(default, skip_serializing, deserialize_with = "is_given")]
    #[schema(ignore)]
    pub ttl: bool,
}

/// In YAML, a list whose last item has been deleted is null.
fn list_or_nothing<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<String>, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

fn is_given<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    Option::<IgnoredAny>::deserialize(field).map(|value| value.is_some())
}

/// The other fields of a set may be sent back, and are ignored.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"bindings": [
    {"targets": ["model~prod~alice~*"], "users": ["bob"], "access": "write", "reason": "OPS-12"}
]})))]
pub(in crate::api) struct NewSet {
    #[schema(ignore)]
    set: Option<String>,
    bindings: Vec<SetBinding>,
}

/// One set of access to Juju, for `juju-access-gateway plan` and `apply`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccessFile {
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    #[schema(nullable = false)]
    pub _schema: Option<String>,
    /// The set's name: 1 to 64 letters, digits and hyphens.
    pub set: String,
    #[schema(inline, min_items = 1)]
    pub bindings: Vec<SetBinding>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"to": "sre"})))]
pub(in crate::api) struct Transfer {
    /// The manager who is to have the set.
    to: String,
}

impl RequestBody for NewSet {
    const ECHO: Option<Echo> = Some(Echo {
        read: &["bindings", "set"],
        ignored: &[
            "$schema", "manager", "declared", "frozen", "claims", "pending", "skipped", "drifted",
            "plan",
        ],
    });
}

impl RequestBody for Transfer {}

impl Transfer {
    pub fn parse(&self) -> Result<Text, Error> {
        required_text(&self.to).map_err(|error| error.at("to"))
    }
}

impl NewSet {
    pub fn parse(&self, addressed: &SetName) -> Result<Draft, Error> {
        // A file of another set was most likely sent to the wrong address.
        if self
            .set
            .as_deref()
            .is_some_and(|set| SetName::parse(set).as_ref() != Ok(addressed))
        {
            return Err(
                Error::invalid(format!("The path names {addressed}. Make the two agree."))
                    .at("set"),
            );
        }
        draft(&self.bindings)
    }
}

impl AccessFile {
    /// All that can be checked without a gateway. An error starts with the field at fault.
    pub fn check(&self) -> Result<SetName, Error> {
        let set = SetName::parse(&self.set).and_then(|set| set.require_declarable().map(|()| set));
        let set = set.map_err(|error| error.at("set"))?;
        draft(&self.bindings).map(|_| set)
    }

    /// As JSON Schema.
    pub fn schema() -> String {
        let mut schema = json!(<Self as utoipa::PartialSchema>::schema());
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        // The API leaves levels open, so that a new one breaks no client. An editor can offer them.
        schema["properties"]["bindings"]["items"]["properties"]["access"]["enum"] =
            json!(Level::ALL);
        schema["title"] = "Access file".into();
        format!("{schema:#}\n")
    }
}

fn draft(bindings: &[SetBinding]) -> Result<Draft, Error> {
    if bindings.is_empty() {
        let detail = "There is none. To release everything, DELETE the set.";
        return Err(Error::invalid(detail).at("bindings"));
    }
    let names = bindings
        .iter()
        .map(|one| one.targets.len() + one.groups.len() + one.users.len());
    let targets = bindings.iter().flat_map(|one| &one.targets);
    if names.sum::<usize>() > MOST_NAMES
        || targets.filter(|one| one.contains('*')).count() > MOST_PATTERNS
    {
        let detail = format!(
            "A document may have at most {MOST_NAMES} names, of which {MOST_PATTERNS} are patterns. Split the set."
        );
        return Err(Error::new(Code::TooLarge, detail));
    }
    let parsed = bindings.iter().enumerate();
    let parsed = parsed.map(|(index, one)| {
        one.parse()
            .map_err(|error| error.within(&format!("bindings[{index}]")))
    });
    parsed.collect()
}

fn reference(kind: Option<Kind>, text: &str) -> Result<Reference, Error> {
    if !text.contains('*') {
        return TargetRef::parse(kind, text).map(Reference::Name);
    }
    let pattern = Pattern::parse(text)?;
    match kind.filter(|&kind| kind != pattern.kind()) {
        Some(kind) => Err(Error::invalid(format!(
            "{pattern} is not of the kind `{kind}`. Correct `kind` or leave it out."
        ))),
        None => Ok(Reference::Pattern(pattern)),
    }
}

impl SetBinding {
    fn parse(&self) -> Result<Binding<Reference>, Error> {
        if self.ttl {
            let detail = "A document takes no `ttl`, which would start again at each apply. Give `expires_at`.";
            return Err(Error::invalid(detail).at("ttl"));
        }
        let kind = parse_kind(&self.kind)?;
        let targets = each_at("targets", &self.targets, |text| reference(kind, text))?;
        let mut level = Err(Error::invalid("Name at least one.").at("targets"));
        for target in &targets {
            level = Ok(target
                .kind()
                .level(&self.access)
                .map_err(|error| error.at("access"))?);
        }
        if self.groups.is_empty() && self.users.is_empty() {
            return Err(Error::invalid("Name some, or some `groups`.").at("users"));
        }
        let expires_at = self.expires_at.as_deref().map(parse_time).transpose();
        let reason = free_text(self.reason.as_deref().unwrap_or_default());
        Ok(Binding {
            level: level?,
            targets,
            groups: each_at("groups", &self.groups, |name| GroupName::parse(name))?,
            users: each_at("users", &self.users, |name| UserName::parse(name))?,
            expires_at: expires_at.map_err(|error| error.at("expires_at"))?,
            reason: reason.map_err(|error| error.at("reason"))?,
        })
    }
}
