//! PATCH (RFC 7644, 3.5.2), also in the forms in which Entra ID and Okta send it. An operation on an
//! attribute that the gateway keeps is carried out or refused, and never passed over.

use std::collections::HashSet;

use axum::http::StatusCode;
use scim_v2::filter::{AttrExp, CompValue, CompareOp, PatchPath, ValFilter};
use serde_json::Value;

use super::error::Refusal;
use super::filter::{LONGEST_FILTER, comparisons, item_matches, knows_all_of};
use super::schema::{Attribute, Form, READ_ONLY, Schema, find};
use super::wire::{Object, field};
use crate::access::Code;

/// Each comparison in a path counts as one, since each goes through a whole list.
const MOST_OPERATIONS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Add,
    Replace,
    Remove,
}

struct Operation {
    verb: Verb,
    attribute: &'static Attribute,
    /// Which items of a list.
    filter: Option<ValFilter>,
    part: Option<&'static Attribute>,
    value: Value,
}

#[derive(Default)]
pub(super) struct Patch {
    operations: Vec<Operation>,
    weight: usize,
}

fn syntax(detail: &str) -> Refusal {
    Refusal::bad("invalidSyntax", detail)
}

impl Patch {
    pub fn parse(schema: &Schema, body: &Object) -> Result<Self, Refusal> {
        let operations = field(body, "Operations").and_then(Value::as_array);
        let operations = operations.filter(|all| !all.is_empty());
        let operations =
            operations.ok_or_else(|| syntax("`Operations`: Give a list of at least one."))?;
        let mut patch = Self::default();
        for operation in operations {
            let operation = operation
                .as_object()
                .ok_or_else(|| syntax("Each operation must be an object."))?;
            let verb = field(operation, "op")
                .and_then(Value::as_str)
                .unwrap_or_default();
            let verb = match verb.trim().to_ascii_lowercase().as_str() {
                "add" => Verb::Add,
                "replace" => Verb::Replace,
                "remove" => Verb::Remove,
                _ => return Err(syntax("`op`: Use add, replace or remove.")),
            };
            let path = match field(operation, "path") {
                None | Some(Value::Null) => "",
                Some(Value::String(path)) => path.trim(),
                Some(_) => return Err(Refusal::bad("invalidPath", "`path`: Give a string.")),
            };
            match (verb, path, field(operation, "value")) {
                (Verb::Remove, "", _) => {
                    return Err(Refusal::bad("noTarget", "A remove needs a `path`."));
                }
                (Verb::Add | Verb::Replace, _, None) => {
                    return Err(Refusal::invalid_value("`value`: It is required."));
                }
                (_, _, value) => patch.add(schema, verb, path, value.unwrap_or(&Value::Null))?,
            }
        }
        Ok(patch)
    }

    fn add(
        &mut self,
        schema: &Schema,
        verb: Verb,
        path: &str,
        value: &Value,
    ) -> Result<(), Refusal> {
        if path.is_empty() || path.eq_ignore_ascii_case(schema.id) {
            let fields = value.as_object().filter(|_| verb != Verb::Remove);
            let fields = fields.ok_or_else(|| {
                Refusal::invalid_value("`value`: With no `path`, give an object.")
            })?;
            // Okta sends the resource's own ID along.
            let mut fields = fields
                .iter()
                .filter(|(name, _)| find(READ_ONLY, name).is_none());
            return fields.try_for_each(|(name, value)| self.add(schema, verb, name.trim(), value));
        }
        let refusal = |cause: String| Refusal::bad("invalidPath", format!("`path`: {cause}"));
        if path.len() > LONGEST_FILTER {
            return Err(refusal(format!("Use at most {LONGEST_FILTER} bytes.")));
        }
        let (path, filter, part) =
            match path.parse().map_err(|error| refusal(format!("{error}")))? {
                PatchPath::Attr(mut path) => {
                    let part = path.sub_attr.take();
                    (path, None, part)
                }
                PatchPath::Value(items) => (items.attr, Some(items.filter), items.sub_attr),
            };
        let Some(attribute) = schema.attribute(path.uri.as_deref(), &path.name) else {
            return Ok(());
        };
        let name = attribute.name;
        if find(READ_ONLY, name).is_some() {
            return Err(Refusal::bad(
                "mutability",
                format!("`{name}` is the gateway's to set."),
            ));
        }
        if attribute.is_name && verb == Verb::Remove {
            return Err(Refusal::bad(
                "mutability",
                format!("`{name}` is required, so it cannot be removed."),
            ));
        }
        let is_list = matches!(attribute.form, Form::List(_));
        if filter
            .as_ref()
            .is_some_and(|one| !is_list || !knows_all_of(attribute, one))
            || (part.is_some() && attribute.parts().is_empty())
        {
            return Err(refusal(format!("`{name}` has no such items or parts.")));
        }
        let part = match part.map(|name| find(attribute.parts(), &name)) {
            Some(None) => return Ok(()),
            // A member is nothing but its value.
            known => known.flatten().filter(|_| attribute.parts().len() > 1),
        };
        self.weight += filter.as_ref().map_or(1, comparisons);
        if self.weight > MOST_OPERATIONS {
            let detail =
                format!("A PATCH may have at most {MOST_OPERATIONS} operations. Split it.");
            return Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                Code::TooLarge,
                detail,
            ));
        }
        self.operations.push(Operation {
            verb,
            attribute,
            filter,
            part,
            value: value.clone(),
        });
        Ok(())
    }

    pub fn apply(&self, mut resource: Object) -> Result<Object, Refusal> {
        for operation in &self.operations {
            let name = operation.attribute.name;
            let value = match (operation.attribute.form, resource.remove(name)) {
                (Form::List(_), Some(Value::Array(items))) => Some(operation.on_list(items)?),
                (Form::List(_), _) => Some(operation.on_list(Vec::new())?),
                (Form::Parts(_), Some(Value::Object(parts))) => Some(operation.on_parts(parts)?),
                (Form::Parts(_), _) => Some(operation.on_parts(Object::new())?),
                _ => operation.new_value(operation.attribute)?,
            };
            if let Some(Value::Array(items)) = &value {
                operation.attribute.require_few(items.len())?;
            }
            let is_empty = |value: &Value| {
                value.as_array().is_some_and(Vec::is_empty)
                    || value.as_object().is_some_and(Object::is_empty)
            };
            resource.extend(
                value
                    .filter(|one| !is_empty(one))
                    .map(|value| (name.into(), value)),
            );
        }
        Ok(resource)
    }
}

impl Operation {
    fn new_value(&self, attribute: &Attribute) -> Result<Option<Value>, Refusal> {
        match self.verb {
            Verb::Remove => Ok(None),
            Verb::Add | Verb::Replace => attribute.clean(&self.value),
        }
    }

    /// Parts that it does not name stay as they are.
    fn on_parts(&self, mut parts: Object) -> Result<Value, Refusal> {
        match (
            self.part,
            self.new_value(self.part.unwrap_or(self.attribute))?,
        ) {
            (Some(part), Some(value)) => drop(parts.insert(part.name.into(), value)),
            (Some(part), None) => drop(parts.remove(part.name)),
            (None, Some(Value::Object(given))) => parts.extend(given),
            (None, Some(Value::Array(given))) => {
                let given = given
                    .into_iter()
                    .filter_map(|item| item.as_object().cloned());
                parts.extend(given.flatten());
            }
            (None, _) => parts.clear(),
        }
        Ok(parts.into())
    }

    fn on_list(&self, mut items: Vec<Value>) -> Result<Value, Refusal> {
        if self.filter.is_some() || self.part.is_some() {
            return self.on_items(items);
        }
        let given = self.attribute.clean(&self.value)?;
        let given = given.as_ref().and_then(Value::as_array);
        match (self.verb, given) {
            (Verb::Add, given) => {
                let key = |item: &Value| (item["value"].clone(), item["type"].clone());
                let mut known = HashSet::<_>::from_iter(items.iter().map(key));
                let new = given
                    .into_iter()
                    .flatten()
                    .filter(|item| known.insert(key(item)));
                items.extend(new.cloned());
            }
            (Verb::Replace, given) => items = given.cloned().unwrap_or_default(),
            // Entra ID removes one member like this, and must not empty the group.
            (Verb::Remove, Some(given)) => {
                let listed = HashSet::<_>::from_iter(given.iter().map(|item| &item["value"]));
                items.retain(|item| !listed.contains(&item["value"]));
            }
            (Verb::Remove, None) => items.clear(),
        }
        Ok(items.into())
    }

    fn on_items(&self, items: Vec<Value>) -> Result<Value, Refusal> {
        let (mut kept, mut has_matched) = (Vec::with_capacity(items.len()), false);
        for item in items {
            let is_picked = |item: &Object| {
                (self.filter.as_ref()).is_none_or(|one| item_matches(self.attribute, one, item))
            };
            match item {
                Value::Object(item) if is_picked(&item) => {
                    has_matched = true;
                    let item = self.on_parts(item)?;
                    kept.extend(
                        item.as_object()
                            .is_some_and(|item| !item.is_empty())
                            .then_some(item),
                    );
                }
                other => kept.push(other),
            }
        }
        if !has_matched && self.verb != Verb::Remove {
            kept.push(self.on_parts(self.implied_item()?)?);
        }
        Ok(kept.into())
    }

    /// Entra ID sets `emails[type eq "work"].value` whether or not there is such an item.
    fn implied_item(&self) -> Result<Object, Refusal> {
        match (&self.filter, self.part) {
            (None, _) => Ok(Object::new()),
            (
                Some(ValFilter::Attr(AttrExp::Comparison(
                    path,
                    CompareOp::Eq,
                    CompValue::Str(value),
                ))),
                Some(_),
            ) => self.attribute.clean_item(
                &Object::from_iter([(path.name.clone(), value.as_str().into())]).into(),
            ),
            _ => Err(Refusal::bad(
                "noTarget",
                format!("No item of `{}` matches the path.", self.attribute.name),
            )),
        }
    }
}
