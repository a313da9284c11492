//! Serving the console's files, which are built into the program. None of it needs a token.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use include_dir::{Dir, include_dir};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::app::App;
use crate::access::{Code, Error};

pub(super) const BASE: &str = "/console";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console/app");

/// A form is only ever handled by a script, so that a pasted token cannot end up in an address.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; connect-src 'self'";

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route(BASE, get(page))
        .route("/console/", get(page))
        .route("/console/{*view}", get(page))
        .route("/console/assets/{*name}", get(asset))
        .route("/console/config.json", get(config))
}

/// Every view is the same page, which reads its own address.
async fn page(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    guarded(&app, file("index.html", &headers))
}

async fn asset(State(app): State<Arc<App>>, uri: Uri, headers: HeaderMap) -> Response {
    let name = uri.path().strip_prefix("/console/assets/");
    guarded(&app, file(name.unwrap_or_default(), &headers))
}

async fn config(State(app): State<Arc<App>>) -> Response {
    let issuers = Vec::from_iter(app.authenticator.sign_ins());
    guarded(&app, Json(json!({"demo": app.is_demo, "issuers": issuers})))
}

fn media_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}

fn file(name: &str, headers: &HeaderMap) -> Result<Response, Error> {
    let found = FILES.get_file(name).zip(media_type(name));
    let (file, media_type) =
        found.ok_or_else(|| Error::new(Code::NoRoute, "The console has no such file."))?;
    let tag = format!("\"{:.32x}\"", Sha256::digest(file.contents()));
    let held = headers.get(header::IF_NONE_MATCH);
    let held = held.and_then(|tags| tags.to_str().ok());
    let answer = match held.is_some_and(|tags| tags.contains(&tag)) {
        true => StatusCode::NOT_MODIFIED.into_response(),
        false => ([(header::CONTENT_TYPE, media_type)], file.contents()).into_response(),
    };
    Ok(([(header::ETAG, tag)], answer).into_response())
}

fn guarded(app: &App, answer: impl IntoResponse) -> Response {
    let origins = BTreeSet::from_iter(app.authenticator.sign_in_origins());
    let policy = origins
        .iter()
        .fold(POLICY.to_owned(), |policy, origin| policy + " " + origin);
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
        // A file keeps its name through an upgrade, so a browser must ask whether it has changed.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, answer).into_response()
}
