//! What happens around every request: its ID, its log line and its metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tracing::Instrument;

use super::app::{App, RequestId};
use super::{bearer, problem, scim};
use crate::access::Error;

pub(super) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub(super) async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let request_id = uuid::Uuid::now_v7().to_string();
    let span = tracing::info_span!("request", request_id, actor = tracing::field::Empty);
    let is_read = request.method().is_safe();
    let answering = answer(app.clone(), request_id, request, next).instrument(span);
    if is_read {
        return answering.await;
    }
    // A task of its own, so that a write goes on if its client hangs up.
    let answered = app.tasks.finish(answering).await.ok().flatten();
    answered.unwrap_or_else(|| problem::internal().into_response())
}

async fn answer(app: Arc<App>, request_id: String, mut request: Request, next: Next) -> Response {
    let began = Instant::now();
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let has_token = bearer::token(request.headers()).is_some();
    request
        .extensions_mut()
        .insert(RequestId(request_id.as_str().into()));
    let mut response = next.run(request).await;

    let error = response.extensions_mut().remove::<Error>();
    let (status, code) = (
        response.status(),
        error.as_ref().map(|error| error.code.as_str()),
    );
    let (path, elapsed) = (uri.path(), began.elapsed());
    let is_scim = path.starts_with(scim::BASE);
    let milliseconds = elapsed.as_millis() as u64;
    // The query is left out, since a caller may have put a token there.
    if let Some(error) = error.as_ref().filter(|_| status.is_server_error()) {
        let (status, detail) = (status.as_u16(), &error.detail);
        tracing::warn!(%method, path, status, code, milliseconds, detail, "could not serve a request");
    } else if path.starts_with("/v1/") || is_scim {
        let status = status.as_u16();
        tracing::info!(%method, path, status, code, milliseconds, "answered a request");
    }
    app.metrics.count(
        &method,
        route.as_ref().map(MatchedPath::as_str),
        status,
        elapsed,
    );
    match error {
        Some(error) if is_scim => scim::render(error, &mut response),
        Some(error) => problem::render(error, &request_id, &mut response),
        None => {}
    }
    if let Some(challenge) = bearer::challenge(status, has_token) {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, challenge);
    }
    let id = HeaderValue::from_str(&request_id).ok();
    response.headers_mut().extend(id.map(|id| (REQUEST_ID, id)));
    response
}
