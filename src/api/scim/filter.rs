//! Judging a resource by a filter (RFC 7644, 3.4.2.2).

use std::cmp::Ordering;

use chrono::DateTime;
use scim_v2::filter::{AttrExp, AttrPath, CompValue, CompareOp, Filter, ValFilter};
use serde_json::Value;

use super::error::Refusal;
use super::schema::{Attribute, Form, Schema, find};
use super::wire::Object;
use crate::ledger::teams::Pick;

/// Of a filter or a path, in bytes.
pub(super) const LONGEST_FILTER: usize = 2048;

pub(super) fn parse(text: &str) -> Result<Filter, Refusal> {
    let refusal = |cause: String| Refusal::bad("invalidFilter", format!("`filter`: {cause}"));
    if text.len() > LONGEST_FILTER {
        return Err(refusal(format!("Use at most {LONGEST_FILTER} bytes.")));
    }
    // Entra ID asks for `emails[type eq "work"].value eq "..."`, which the grammar does not have.
    let as_entra_means = || {
        let (items, test) = text.split_once("].")?;
        format!("{items} and {test}]").parse().ok()
    };
    text.parse()
        .or_else(|error| as_entra_means().ok_or_else(|| refusal(format!("{error}"))))
}

/// The resources among which all that match must be, and whether those are just the ones that do.
pub(super) fn pick(schema: &Schema, filter: &Filter) -> (Pick, bool) {
    match filter {
        Filter::Attr(AttrExp::Comparison(path, CompareOp::Eq, CompValue::Str(value))) => {
            let attribute = schema.attribute(path.uri.as_deref(), &path.name);
            match attribute.filter(|_| path.sub_attr.is_none()) {
                Some(one) if one.is_name => (Pick::Name(value.trim().into()), true),
                Some(one) if one.name == "id" => (Pick::Id(value.clone()), true),
                Some(one) if one.name == "externalId" => {
                    (Pick::ExternalId(value.trim().into()), true)
                }
                _ => (Pick::All, false),
            }
        }
        Filter::And(all) => {
            let mut picks = all.iter().map(|one| pick(schema, one).0);
            (
                picks
                    .find(|one| !matches!(one, Pick::All))
                    .unwrap_or(Pick::All),
                false,
            )
        }
        _ => (Pick::All, false),
    }
}

/// An attribute that the gateway does not keep has no value.
pub(super) fn matches(schema: &Schema, filter: &Filter, resource: &Object) -> bool {
    let attribute = |path: &AttrPath| schema.attribute(path.uri.as_deref(), &path.name);
    match filter {
        Filter::Attr(test) => passes(test, attribute, resource),
        Filter::ValuePath(path) => attribute(&path.attr).is_some_and(|attribute| {
            let mut items = values(resource.get(attribute.name)).filter_map(Value::as_object);
            items.any(|item| item_matches(attribute, &path.filter, item))
        }),
        Filter::Not(inner) => !matches(schema, inner, resource),
        Filter::And(all) => all.iter().all(|one| matches(schema, one, resource)),
        Filter::Or(all) => all.iter().any(|one| matches(schema, one, resource)),
    }
}

pub(super) fn item_matches(list: &Attribute, filter: &ValFilter, item: &Object) -> bool {
    match filter {
        ValFilter::Attr(test) => passes(test, |path| find(list.parts(), &path.name), item),
        ValFilter::Not(inner) => !item_matches(list, inner, item),
        ValFilter::And(all) => all.iter().all(|one| item_matches(list, one, item)),
        ValFilter::Or(all) => all.iter().any(|one| item_matches(list, one, item)),
    }
}

/// Whether it speaks only of parts that the items have. Otherwise it would pick them by accident.
pub(super) fn knows_all_of(list: &Attribute, filter: &ValFilter) -> bool {
    match filter {
        ValFilter::Attr(AttrExp::Present(path) | AttrExp::Comparison(path, ..)) => {
            find(list.parts(), &path.name).is_some()
        }
        ValFilter::Not(inner) => knows_all_of(list, inner),
        ValFilter::And(all) | ValFilter::Or(all) => all.iter().all(|one| knows_all_of(list, one)),
    }
}

pub(super) fn comparisons(filter: &ValFilter) -> usize {
    match filter {
        ValFilter::Attr(_) => 1,
        ValFilter::Not(inner) => comparisons(inner),
        ValFilter::And(all) | ValFilter::Or(all) => all.iter().map(comparisons).sum(),
    }
}

fn values(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    let all = value.map(|value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    });
    all.into_iter().flatten()
}

fn passes(
    test: &AttrExp,
    attribute: impl Fn(&AttrPath) -> Option<&'static Attribute>,
    object: &Object,
) -> bool {
    let (AttrExp::Present(path) | AttrExp::Comparison(path, ..)) = test;
    let whole = attribute(path);
    // A list on its own stands for its items' values.
    let part = match (&path.sub_attr, whole.map(|one| one.form)) {
        (Some(name), _) => Some(name.as_str()),
        (None, Some(Form::List(_))) => Some("value"),
        (None, _) => None,
    };
    let judged = whole.and_then(|whole| part.map_or(Some(whole), |name| find(whole.parts(), name)));
    let held = values(whole.and_then(|whole| object.get(whole.name)));
    let mut held = held.filter_map(|value| match part {
        Some(_) => value.get(judged?.name),
        None => Some(value),
    });
    let form = judged.map_or(Form::Text, |one| one.form);
    match test {
        AttrExp::Present(_) | AttrExp::Comparison(_, CompareOp::Ne, CompValue::Null) => {
            held.next().is_some()
        }
        AttrExp::Comparison(_, CompareOp::Eq, CompValue::Null) => held.next().is_none(),
        AttrExp::Comparison(_, CompareOp::Ne, wanted) => {
            !held.any(|one| compares(form, one, &CompareOp::Eq, wanted))
        }
        AttrExp::Comparison(_, operator, wanted) => {
            held.any(|one| compares(form, one, operator, wanted))
        }
    }
}

fn compares(form: Form, held: &Value, operator: &CompareOp, wanted: &CompValue) -> bool {
    let (held, wanted) = match (held, wanted) {
        (Value::String(held), CompValue::Str(wanted)) => (held, wanted),
        (Value::Bool(held), wanted) => {
            let is_same = match wanted {
                CompValue::Str(text) => text.eq_ignore_ascii_case(&held.to_string()),
                other => {
                    *other
                        == if *held {
                            CompValue::True
                        } else {
                            CompValue::False
                        }
                }
            };
            return *operator == CompareOp::Eq && is_same;
        }
        _ => return false,
    };
    let folded;
    let (held, wanted) = match form {
        Form::Text => {
            folded = (held.to_lowercase(), wanted.to_lowercase());
            (&folded.0, &folded.1)
        }
        _ => (held, wanted),
    };
    let order = match (form, DateTime::parse_from_rfc3339) {
        (Form::Moment, time) => time(held)
            .ok()
            .zip(time(wanted).ok())
            .map(|(held, wanted)| held.cmp(&wanted)),
        _ => Some(held.cmp(wanted)),
    };
    match operator {
        CompareOp::Co => held.contains(wanted),
        CompareOp::Sw => held.starts_with(wanted),
        CompareOp::Ew => held.ends_with(wanted),
        CompareOp::Eq => order.is_some_and(Ordering::is_eq),
        CompareOp::Ne => order.is_some_and(Ordering::is_ne),
        CompareOp::Gt => order.is_some_and(Ordering::is_gt),
        CompareOp::Ge => order.is_some_and(Ordering::is_ge),
        CompareOp::Lt => order.is_some_and(Ordering::is_lt),
        CompareOp::Le => order.is_some_and(Ordering::is_le),
    }
}
