//! What all SCIM routes take and give.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Map, Value, json};

use super::error::{MEDIA_TYPE, Refusal};
use crate::access::{Error, Time};
use crate::api::incoming::Provisioner;
use crate::api::params::{Path, Query};

pub(in crate::api) const BASE: &str = "/scim/v2";
/// Parsed JSON takes many times the room of its text.
pub(super) const LARGEST_BODY: usize = 1 << 20;

pub(super) type Object = Map<String, Value>;
pub(super) type Answer = Result<Response, Refusal>;
pub(super) type Call<P = ()> = Provisioner<P, Parameters>;

pub(super) struct Id(pub String);

/// Unknown ones are ignored, since Entra ID adds its own flags to the address.
pub(super) struct Parameters(pub Object);

impl Path for Id {
    fn parse<'a>(mut segments: impl Iterator<Item = &'a str>) -> Result<Self, Error> {
        Ok(Self(segments.next().unwrap_or_default().into()))
    }
}

impl Query for Parameters {
    fn parse(query: &str, _: Time) -> Result<Self, Error> {
        let pairs = form_urlencoded::parse(query.as_bytes());
        Ok(Self(
            pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        ))
    }
}

/// SCIM's names are the same in any letter case.
pub(super) fn field<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    let mut fields = object.iter();
    fields
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

pub(super) async fn read_body<P>(call: &Call<P>, body: Body) -> Result<Object, Refusal> {
    let bytes = call.bytes_up_to(LARGEST_BODY, body).await?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(bytes).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let detail =
            format!("The body is not a JSON object in UTF-8: see line {line}, column {column}.");
        Refusal::bad("invalidSyntax", detail)
    })
}

pub(super) fn answer(status: StatusCode, body: impl Into<Value>) -> Response {
    (
        status,
        [(header::CONTENT_TYPE, MEDIA_TYPE)],
        body.into().to_string(),
    )
        .into_response()
}

/// `start` counts from 1.
pub(super) fn list_of(resources: Vec<Value>, start: usize, total: usize) -> Response {
    let mut list = json!({
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:ListResponse"],
        "totalResults": total,
        "startIndex": start,
        "itemsPerPage": resources.len(),
    });
    list["Resources"] = resources.into();
    answer(StatusCode::OK, list)
}
