//! The parameters that every list takes.

use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::Type;

use super::query::{Field, Sent, parameter, schema_of};
use crate::access::Error;

const DEFAULT_PAGE: usize = 100;
pub(in crate::api) const LARGEST_PAGE: usize = 1000;

/// The position of an item in a list.
pub(in crate::api) trait Cursor: Sized {
    fn decode(text: &str) -> Option<Self>;
}

pub(in crate::api) struct Paging<C> {
    pub after: Option<C>,
    pub limit: usize,
}

const CURSOR: &str = "cursor";
const LIMIT: &str = "limit";

impl<C: Cursor> Field for Paging<C> {
    fn read(_: &str, sent: &Sent) -> Result<Self, Error> {
        let wrong = || Error::invalid("Send the `next_cursor` of this list's previous page.");
        let after = sent.get(CURSOR, |text| match text {
            "" => Ok(None),
            text => C::decode(text).map(Some).ok_or_else(wrong),
        })?;
        let limit = sent.get(LIMIT, |text| {
            let limit = text
                .parse()
                .ok()
                .filter(|limit| (1..=LARGEST_PAGE).contains(limit));
            limit.ok_or_else(|| Error::invalid(format!("Use a number from 1 to {LARGEST_PAGE}.")))
        })?;
        Ok(Self {
            after: after.flatten(),
            limit: limit.unwrap_or(DEFAULT_PAGE),
        })
    }

    fn describe(_: &str, _: &str) -> Vec<Parameter> {
        let size = schema_of(Type::Integer)
            .minimum(Some(1))
            .maximum(Some(LARGEST_PAGE));
        vec![
            parameter(
                ParameterIn::Query,
                CURSOR,
                "The `next_cursor` of the previous page.",
                schema_of(Type::String),
            ),
            parameter(
                ParameterIn::Query,
                LIMIT,
                &format!("Items in a page. The default is {DEFAULT_PAGE}."),
                size,
            ),
        ]
    }

    fn add_names(_: &'static str, names: &mut Vec<&'static str>) {
        names.extend([CURSOR, LIMIT]);
    }
}
