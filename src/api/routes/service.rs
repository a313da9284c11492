//! The routes that need no token. They show no user, target or manager.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::Error;
use crate::api::app::App;
use crate::api::problem;

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the process runs
#[utoipa::path(get, path = "/healthz", tag = "service",
    responses((status = 200, body = Health, description = "It runs.")),
)]
pub(super) async fn get_health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Check that requests can be served
///
/// This depends on the ledger alone: a controller that is down does not stop releases.
#[utoipa::path(get, path = "/readyz", tag = "service",
    responses((status = 200, body = Health, description = "The ledger works.")),
)]
pub(super) async fn get_readiness(State(app): State<Arc<App>>) -> Result<Json<Health>, Error> {
    app.ledger.require_ready().await?;
    Ok(get_health().await)
}

/// Read the Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "service",
    responses((status = 200, body = String, content_type = "text/plain", description = "The metrics.")),
)]
pub(super) async fn get_metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Error> {
    let text = app
        .metrics
        .render(&app.directory, &app.ledger, app.clock.now())
        .await
        .map_err(|_| problem::internal())?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        text,
    ))
}

/// Read this document
#[utoipa::path(get, path = "/openapi.json", tag = "service",
    responses((status = 200, body = Object, description = "The OpenAPI document.")),
)]
pub(super) async fn get_openapi(State(app): State<Arc<App>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], app.document)
}
