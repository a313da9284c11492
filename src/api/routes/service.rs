//! The routes that need no token. They show no user, target or manager.

use std::sync::{Arc, OnceLock};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::access::Error;
use crate::api::app::App;
use crate::api::{console, problem};

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Where to start.
#[derive(Serialize, ToSchema)]
pub(super) struct Index {
    #[schema(example = "/console")]
    console: &'static str,
    #[schema(example = "/docs")]
    docs: &'static str,
    routes: Vec<Route>,
}

#[derive(Serialize, ToSchema)]
struct Route {
    #[schema(example = "GET")]
    method: String,
    #[schema(example = "/v1/grants")]
    path: String,
    #[schema(example = "List grants")]
    summary: String,
}

impl Index {
    fn of(document: &str) -> Self {
        let spec: Value = document.parse().unwrap_or_default();
        let mut routes = Vec::new();
        for (path, operations) in spec["paths"].as_object().into_iter().flatten() {
            let operations = operations.as_object().into_iter().flatten();
            routes.extend(operations.map(|(method, operation)| Route {
                method: method.to_uppercase(),
                path: path.clone(),
                summary: operation["summary"].as_str().unwrap_or_default().into(),
            }));
        }
        Self {
            console: console::BASE,
            docs: "/docs",
            routes,
        }
    }
}

/// List the routes
///
/// A browser is sent to the console.
#[utoipa::path(get, path = "/", tag = "service",
    responses(
        (status = 200, body = Index, description = "The routes."),
        (status = 303, description = "The request accepts `text/html`.", headers(("Location" = String))),
    ),
)]
pub(super) async fn get_index(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    static INDEX: OnceLock<Index> = OnceLock::new();
    let accepted = headers.get(header::ACCEPT);
    let accepted = accepted.and_then(|value| value.to_str().ok());
    let answer = match accepted.is_some_and(|types| types.contains("text/html")) {
        true => Redirect::to(console::BASE).into_response(),
        false => Json(INDEX.get_or_init(|| Index::of(app.document))).into_response(),
    };
    ([(header::VARY, "Accept")], answer).into_response()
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
