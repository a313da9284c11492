//! Errors as SCIM has them (RFC 7644, 3.12).

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::access::{Code, Error};
use crate::api::problem;
use crate::teams::Taken;

pub(super) const MEDIA_TYPE: &str = "application/scim+json";

#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    scim_type: ScimType,
    error: Error,
}

#[derive(Clone, Copy, Debug)]
struct ScimType(Option<&'static str>);

impl Refusal {
    pub fn new(status: StatusCode, code: Code, detail: impl Into<String>) -> Self {
        Self {
            status,
            scim_type: ScimType(None),
            error: Error::new(code, detail),
        }
    }

    pub fn bad(scim_type: &'static str, detail: impl Into<String>) -> Self {
        Self {
            scim_type: ScimType(Some(scim_type)),
            ..Self::new(StatusCode::BAD_REQUEST, Code::InvalidRequest, detail)
        }
    }

    pub fn invalid_value(detail: impl Into<String>) -> Self {
        Self::bad("invalidValue", detail)
    }

    pub fn not_found(what: &str) -> Self {
        let detail = format!("There is no {what} with that ID.");
        Self::new(StatusCode::NOT_FOUND, Code::NoRoute, detail)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.code {
            Code::InvalidRequest => Self::invalid_value(error.detail),
            code => Self::new(problem::status_of(code), code, error.detail),
        }
    }
}

impl From<Taken> for Refusal {
    fn from(Taken(detail): Taken) -> Self {
        Self {
            status: StatusCode::CONFLICT,
            ..Self::bad("uniqueness", detail)
        }
    }
}

/// The body is left to [`render`], as is that of an error from the shared extractors.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (
            self.status,
            Extension(self.scim_type),
            Extension(self.error),
        )
            .into_response()
    }
}

pub(in crate::api) fn render(error: Error, response: &mut Response) {
    let scim_type = response.extensions_mut().remove::<ScimType>();
    let detail = match (error.code, scim_type) {
        (Code::NoRoute, None) => {
            "There is no such route. ResourceTypes lists the endpoints.".into()
        }
        _ => error.detail,
    };
    let mut body = json!({
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"],
        "status": response.status().as_str(),
        "detail": detail,
    });
    if let Some(ScimType(Some(scim_type))) = scim_type {
        body["scimType"] = scim_type.into();
    }
    problem::fill(response, MEDIA_TYPE, &body);
}
