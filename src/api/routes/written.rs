//! What the routes share in making a write and answering it.

use std::hash::Hash;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::access::{Action, Code, Error, Plan, Request, TargetRef, TargetState};
use crate::api::etag::ETag;
use crate::api::incoming::Incoming;
use crate::api::problem;
use crate::api::views::Effects;
use crate::write::Outcome;

/// The set of the routes that have none of their own. A replacing PUT uses another, so that it
/// never sweeps away what these made.
pub(super) const DEFAULT_SET: &str = "default";

/// A write that has been made, and is to be answered.
pub(super) struct Written {
    pub plan: Plan,
    pub status: StatusCode,
    pub effects: Effects,
}

impl Written {
    pub fn new(request: &Request, Outcome { plan, warnings }: Outcome) -> Self {
        let dry_run = request.options.dry_run;
        Self {
            status: status(request, plan.is_pending()),
            effects: Effects::new(dry_run, plan.target_states(), warnings),
            plan,
        }
    }
}

pub(super) fn status(request: &Request, is_pending: bool) -> StatusCode {
    match is_pending && !request.options.dry_run {
        true => StatusCode::ACCEPTED,
        false => StatusCode::OK,
    }
}

impl<const ROLE: usize, P, Q> Incoming<ROLE, P, Q> {
    pub(super) async fn write(
        &self,
        request: &Request,
        target: impl Into<TargetRef>,
        action: Action,
    ) -> Result<Written, Error> {
        let outcome = self
            .app
            .writer
            .apply(request, &[(target.into(), action)])
            .await?;
        Ok(Written::new(request, outcome))
    }

    /// Answers a read. `claims` is the tag of the set's claims in `view`.
    pub(super) fn shown(&self, claims: String, view: impl Hash + Serialize) -> Response {
        let tag = ETag::new(claims, &view);
        match tag.is_known(&self.headers) {
            true => (StatusCode::NOT_MODIFIED, tag.header()).into_response(),
            false => tagged(StatusCode::OK, tag, view),
        }
    }
}

pub(super) fn no_etag(header: &str) -> Error {
    let detail = format!("This route has no ETag. Leave {header} out.");
    Error::new(Code::PreconditionFailed, detail)
}

/// For a write with no ETag, which no tag in `If-None-Match` can match, and `*` always does.
pub(super) fn untagged(mut request: Request) -> Result<Request, Error> {
    let tags = request.options.if_none_match.take().unwrap_or_default();
    match tags.iter().any(|tag| tag == "*") {
        true => Err(no_etag("If-None-Match")),
        false => Ok(request),
    }
}

/// For a write that no header can make conditional.
pub(super) fn unconditional(request: Request) -> Result<Request, Error> {
    match request.options.if_match {
        Some(_) => Err(no_etag("If-Match")),
        None => untagged(request),
    }
}

/// The target that a write named. Any others are gone namesakes of it.
pub(super) fn named_state(plan: &Plan) -> Result<&TargetState, Error> {
    plan.target_states().next().ok_or_else(problem::internal)
}

pub(super) fn tagged(status: StatusCode, tag: ETag, body: impl Serialize) -> Response {
    (status, tag.header(), Json(body)).into_response()
}
