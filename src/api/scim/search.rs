//! What a read asks for: which resources, and which of their attributes (RFC 7644, 3.4.2).

use scim_v2::filter::{AttrPath, Filter, PatchPath};
use serde_json::Value;

use super::error::Refusal;
use super::filter;
use super::schema::Schema;
use super::wire::{Object, field};

const DEFAULT_PAGE: usize = 100;
pub(super) const LARGEST_PAGE: usize = 1000;
const MOST_ATTRIBUTES: usize = 100;
const ALWAYS_SHOWN: [&str; 2] = ["id", "schemas"];

pub(super) struct Search {
    pub filter: Option<Filter>,
    /// Whether the filter could be about a group's members.
    pub filters_members: bool,
    /// Counts from 1.
    pub start: usize,
    pub count: usize,
    pub selection: Selection,
}

pub(super) struct Selection {
    only: Vec<AttrPath>,
    excluded: Vec<AttrPath>,
}

/// A number out of range counts as the nearest one in range.
fn number(asked: &Object, name: &str) -> Result<Option<usize>, Refusal> {
    let text = match field(asked, name) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(text)) => text.trim().to_owned(),
        Some(other) => other.to_string(),
    };
    let number = text
        .parse::<i128>()
        .map_err(|_| Refusal::invalid_value(format!("`{name}`: Give a whole number.")))?;
    Ok(Some(number.clamp(0, u32::MAX.into()) as usize))
}

impl Search {
    /// From a query string's parameters, or from the body of a `.search`.
    pub fn parse(asked: &Object) -> Result<Self, Refusal> {
        let text = match field(asked, "filter") {
            None | Some(Value::Null) => None,
            Some(text) => Some(text.as_str().unwrap_or_default()),
        };
        Ok(Self {
            filter: text.map(filter::parse).transpose()?,
            filters_members: text.is_some_and(|text| text.to_ascii_lowercase().contains("members")),
            start: number(asked, "startIndex")?.unwrap_or_default().max(1),
            count: number(asked, "count")?
                .unwrap_or(DEFAULT_PAGE)
                .min(LARGEST_PAGE),
            selection: Selection::parse(asked)?,
        })
    }
}

impl Selection {
    pub fn parse(asked: &Object) -> Result<Self, Refusal> {
        let paths = |name| {
            let paths = match field(asked, name) {
                Some(Value::String(joined)) => Vec::from_iter(joined.split(',')),
                Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
                _ => Vec::new(),
            };
            if paths.len() > MOST_ATTRIBUTES {
                return Err(Refusal::invalid_value(format!(
                    "`{name}`: Name at most {MOST_ATTRIBUTES}."
                )));
            }
            let known = paths.into_iter().filter_map(|path| match path.parse() {
                Ok(PatchPath::Attr(path)) => Some(path),
                _ => None,
            });
            Ok(known.collect())
        };
        Ok(Self {
            only: paths("attributes")?,
            excluded: paths("excludedAttributes")?,
        })
    }

    /// Whether the attribute, or with `part` that part of it, is to be shown.
    pub fn shows(&self, schema: &Schema, name: &str, part: Option<&str>) -> bool {
        let is_about = |path: &&AttrPath| {
            let attribute = schema.attribute(path.uri.as_deref(), &path.name);
            attribute.is_some_and(|one| one.name == name)
        };
        // A path with no part stands for all of them.
        let covers = |path: &AttrPath| {
            let named = path.sub_attr.as_ref();
            named.is_none_or(|named| part.is_some_and(|part| named.eq_ignore_ascii_case(part)))
        };
        let mut wanted = self.only.iter().filter(is_about);
        let is_wanted = self.only.is_empty() || wanted.any(|path| part.is_none() || covers(path));
        let is_excluded = self.excluded.iter().filter(is_about).any(covers);
        ALWAYS_SHOWN.contains(&name) || (is_wanted && !is_excluded)
    }

    pub fn apply(&self, schema: &Schema, mut resource: Object) -> Value {
        if self.only.is_empty() && self.excluded.is_empty() {
            return resource.into();
        }
        resource.retain(|name, value| {
            let items = match value {
                Value::Array(items) => items.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for item in items.iter_mut().filter_map(Value::as_object_mut) {
                item.retain(|part, _| self.shows(schema, name, Some(part)));
            }
            self.shows(schema, name, None)
        });
        resource.into()
    }
}
