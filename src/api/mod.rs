//! HTTP: routes, wire types, problem responses and the OpenAPI spec.
//!
//! A route only turns its request into a submission or a query, and shapes the answer.

mod app;
mod bearer;
mod bodies;
mod console;
mod etag;
mod export;
mod incoming;
mod json;
mod metrics;
mod observe;
mod params;
mod problem;
mod routes;
mod scim;
mod server;
mod settings;
mod spec;
mod time;
mod views;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::{Method, header};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::CorsLayer;
use utoipa_swagger_ui::SwaggerUi;

use app::App;
pub use app::Services;
pub use bodies::{AccessFile, SetBinding};
pub use metrics::Metrics;
pub use server::{Server, TlsSettings};
pub use settings::{CorsSettings, Limits};
pub use views::AuditRecord;

use crate::runtime::Guarded;

/// The spec, as it is served and committed.
pub fn document() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| spec::render(routes::all().into_openapi()));
    &TEXT
}

pub fn router(services: Services, cors: &CorsSettings) -> Router {
    let app = Arc::new(App {
        services,
        in_flight: Guarded::default(),
        document: document(),
    });
    // The page would otherwise call an outside validator.
    let docs = utoipa_swagger_ui::Config::from("/openapi.json").validator_url("none");
    let mut router = Router::from(routes::all())
        .merge(scim::routes())
        .merge(console::routes())
        .merge(SwaggerUi::new("/docs").config(docs))
        .fallback(problem::no_route)
        .method_not_allowed_fallback(problem::method_not_allowed)
        .layer(CatchPanicLayer::custom(problem::panicked));
    if !cors.origins.is_empty() {
        let origins = cors.origins.iter().map(|origin| origin.0.clone());
        let layer = CorsLayer::new()
            .allow_origin(Vec::from_iter(origins))
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
            .allow_headers([
                header::AUTHORIZATION,
                header::CONTENT_TYPE,
                header::IF_MATCH,
                header::IF_NONE_MATCH,
            ])
            .expose_headers([
                header::ETAG,
                header::LOCATION,
                header::RETRY_AFTER,
                header::WWW_AUTHENTICATE,
                observe::REQUEST_ID,
            ]);
        router = router.layer(layer);
    }
    router
        .layer(axum::middleware::from_fn_with_state(
            app.clone(),
            observe::observe,
        ))
        .with_state(app)
}
