//! Errors as RFC 9457 problem documents, and the status of each code.

use axum::body::Body;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::views::Notice;
use crate::access::{Code, Error};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// Why a request was not carried out (RFC 9457).
#[derive(Serialize, ToSchema)]
pub(super) struct Problem {
    #[schema(example = "about:blank")]
    r#type: &'static str,
    #[schema(example = "Unprocessable Entity")]
    title: &'static str,
    #[schema(example = 422)]
    status: u16,
    /// Stable, for programs. New codes may be added.
    #[schema(example = "unknown-user")]
    code: &'static str,
    /// What to do, for people.
    #[schema(example = "Controller prod has no user bbo. Check the spelling.")]
    detail: String,
    request_id: String,
    /// Each item at fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<Notice>,
    /// The target IDs that an ambiguous name could mean.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<String>,
}

pub(super) fn status_of(code: Code) -> StatusCode {
    use Code::*;
    match code {
        MalformedId | MalformedRequest => StatusCode::BAD_REQUEST,
        Unauthenticated => StatusCode::UNAUTHORIZED,
        Forbidden => StatusCode::FORBIDDEN,
        TargetNotFound | GrantNotFound | NotClaimed | SetNotFound | GroupNotFound
        | RequestNotFound | NoRoute => StatusCode::NOT_FOUND,
        MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        AmbiguousTarget | ClaimExists | ExclusiveConflict | Lockout | RelationsInUse
        | UserBlocked | NotStuck | SetExists | SetDeclared | MassRemoval | GroupProvisioned
        | RequestDecided | TooManyWaiting => StatusCode::CONFLICT,
        PreconditionFailed => StatusCode::PRECONDITION_FAILED,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        InvalidRequest | UnknownController | UnknownUser | UnknownGroup | JujuRefused => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
        Internal => StatusCode::INTERNAL_SERVER_ERROR,
        JujuRights | JujuUnsupported => StatusCode::BAD_GATEWAY,
        JujuUnavailable | LedgerUnavailable | IssuerUnavailable | Busy => {
            StatusCode::SERVICE_UNAVAILABLE
        }
    }
}

/// The body is left to [`render`], which knows the request's ID.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (status_of(self.code), axum::Extension(self)).into_response()
    }
}

pub(super) fn render(error: Error, request_id: &str, response: &mut Response) {
    let status = response.status();
    let problem = Problem {
        r#type: "about:blank",
        title: status.canonical_reason().unwrap_or_default(),
        status: status.as_u16(),
        code: error.code.as_str(),
        detail: error.detail,
        request_id: request_id.to_owned(),
        errors: error.culprits.into_iter().map(Notice::from).collect(),
        candidates: error.candidates.iter().map(ToString::to_string).collect(),
    };
    fill(response, MEDIA_TYPE, &problem);
}

/// Gives a failure its body.
pub(super) fn fill(response: &mut Response, media_type: &'static str, body: &impl Serialize) {
    let status = response.status();
    *response.body_mut() = Body::from(serde_json::to_vec(body).unwrap_or_default());
    let headers = response.headers_mut();
    headers.remove(header::CONTENT_LENGTH);
    let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
    set(header::CONTENT_TYPE, media_type);
    match status {
        StatusCode::TOO_MANY_REQUESTS => set(header::RETRY_AFTER, "1"),
        StatusCode::SERVICE_UNAVAILABLE => set(header::RETRY_AFTER, "5"),
        _ => None,
    };
}

pub(super) async fn no_route() -> Error {
    Error::new(
        Code::NoRoute,
        "There is no such route; /docs lists them. In a path, write an ID with ~ between its parts, \
         such as /v1/grants/model~prod~alice~web~bob.",
    )
}

pub(super) async fn method_not_allowed(method: Method) -> Error {
    let detail = format!("This route does not take {method}. The Allow header says what it takes.");
    Error::new(Code::MethodNotAllowed, detail)
}

pub(super) fn internal() -> Error {
    Error::new(
        Code::Internal,
        "The gateway failed on this request. GET the resource to see how it stands, and give the \
         operator the request ID.",
    )
}

pub(super) fn panicked(_: Box<dyn std::any::Any + Send>) -> Response {
    internal().into_response()
}
