//! HTTP: routes, wire types, problem responses and the OpenAPI spec.
//!
//! A route only turns its request into a change set or a query, and shapes the answer.

mod bodies;
mod call;
mod export;
mod metrics;
mod observe;
mod params;
mod problem;
mod routes;
mod server;
mod spec;
mod views;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Method, header};
use serde::Deserialize;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::CorsLayer;
use utoipa_swagger_ui::SwaggerUi;

pub use metrics::Metrics;
pub use server::{Server, TlsSettings};
pub use spec::document;

use crate::auth::Authenticator;
use crate::directory::Directory;
use crate::runtime::{Guarded, Tasks};
use crate::settings;
use crate::write::Writer;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    body_bytes: NonZeroU32,
    grants_per_request: NonZeroU32,
    /// For each manager.
    requests_in_flight: NonZeroU32,
    /// For a client to send its headers, and again for its body.
    #[serde(deserialize_with = "settings::duration")]
    pub client_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: const { NonZeroU32::new(4 << 20).unwrap() },
            grants_per_request: const { NonZeroU32::new(10_000).unwrap() },
            requests_in_flight: const { NonZeroU32::new(1024).unwrap() },
            client_timeout: Duration::from_secs(30),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CorsSettings {
    #[serde(deserialize_with = "settings::list")]
    origins: Vec<WebOrigin>,
}

/// As a browser sends it: lower case, with no path and no default port.
#[derive(Clone, Debug)]
struct WebOrigin(HeaderValue);

impl TryFrom<String> for WebOrigin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = reqwest::Url::parse(&text).ok();
        let url =
            url.filter(|url| url.path() == "/" && url.origin().is_tuple() && !text.contains('*'));
        let value = url.and_then(|url| url.origin().ascii_serialization().parse().ok());
        value.map(Self).ok_or_else(|| {
            format!(
                "{text:?} is not an origin. List each as SCHEME://HOST[:PORT], with no wildcard."
            )
        })
    }
}

/// What the routes work with.
pub struct Services {
    pub directory: Arc<Directory>,
    pub writer: Arc<Writer>,
    pub authenticator: Authenticator,
    pub metrics: Metrics,
    pub limits: Limits,
    pub tasks: Tasks,
}

struct App {
    services: Services,
    /// Requests by manager.
    in_flight: Guarded<HashMap<String, u32>>,
}

impl std::ops::Deref for App {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}

pub fn router(services: Services, cors: &CorsSettings) -> Router {
    let app = Arc::new(App {
        services,
        in_flight: Guarded::default(),
    });
    // The page would otherwise call an outside validator.
    let docs = utoipa_swagger_ui::Config::from("/openapi.json").validator_url("none");
    let mut router = Router::from(routes::all())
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
            ])
            .expose_headers([
                header::ETAG,
                header::LOCATION,
                header::RETRY_AFTER,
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
