//! The OpenAPI document: the routes' own descriptions, and what all of them have in common.

use axum::http::{Method, StatusCode};
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, PathItem};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Header, Ref, RefOr, Response, ResponseBuilder};

use super::problem::{MEDIA_TYPE, Problem, status_of};
use crate::access::{Code, listing};

const SCHEME: &str = "bearer";

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Juju access gateway",
        description = "Grants and revokes access to Juju models, offers, clouds and controllers. It \
            records who asked for what, and never disturbs access that it did not give.",
        license(name = "Apache-2.0", identifier = "Apache-2.0"),
    ),
    servers((url = "/")),
    components(schemas(Problem)),
    tags(
        (name = "grants", description = "One user's access to one target, or many at once."),
        (name = "targets", description = "Models, offers, clouds and controllers."),
        (name = "policies", description = "One target, many users."),
        (name = "users", description = "One user, many targets."),
        (name = "sets", description = "A manager's claims as one document, which the gateway keeps true."),
        (name = "groups", description = "Users whom sets bind together."),
        (name = "requests", description = "Access for a while, on request and with approval."),
        (name = "callers", description = "What a token may do, and revoking tokens."),
        (name = "audit", description = "Who changed what, and why."),
        (name = "service", description = "Health, metrics and this document. They need no token."),
    ),
)]
struct Outline;

pub(super) fn render(routes: utoipa::openapi::OpenApi) -> String {
    let mut spec = Outline::openapi().merge_from(routes);
    let bearer = HttpBuilder::new()
        .scheme(HttpAuthScheme::Bearer)
        .bearer_format("JWT");
    let components = spec.components.get_or_insert_default();
    components.add_security_scheme(SCHEME, SecurityScheme::Http(bearer.build()));
    for status in Code::ALL.iter().map(|&code| status_of(code)) {
        components
            .responses
            .insert(name_of(status), problem_response(status).into());
    }
    for (path, item) in &mut spec.paths.paths {
        for (method, operation) in operations(item) {
            complete(path, &method, operation);
        }
    }
    spec.to_pretty_json().unwrap_or_default() + "\n"
}

fn operations(item: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let all = [
        (Method::GET, &mut item.get),
        (Method::PUT, &mut item.put),
        (Method::POST, &mut item.post),
        (Method::DELETE, &mut item.delete),
    ];
    all.into_iter()
        .filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}

/// Adds the token, the errors that an operation of its shape can give, and the request ID.
fn complete(path: &str, method: &Method, operation: &mut Operation) {
    let is_api = path.starts_with("/v1/");
    let token = is_api.then(|| SecurityRequirement::new(SCHEME, [""; 0]));
    operation.security = Some(token.into_iter().collect());
    let writes = *method != Method::GET;
    let asks_juju = writes || path.contains('{') || path == "/v1/targets";
    let responses = &mut operation.responses.responses;
    for response in responses.values_mut() {
        if let RefOr::T(response) = response {
            add_header(response, "X-Request-Id");
        }
    }
    for status in Code::ALL.iter().map(|&code| status_of(code)) {
        let can_give = match status.as_u16() {
            _ if !is_api => path == "/readyz" && status == StatusCode::SERVICE_UNAVAILABLE,
            404 | 502 => asks_juju,
            422 => asks_juju || ["/v1/access", "/v1/audit", "/v1/grants"].contains(&path),
            405 => false,
            408 | 409 | 412 | 413 => writes,
            _ => true,
        };
        if can_give {
            responses.insert(
                status.as_str().to_owned(),
                Ref::from_response_name(name_of(status)).into(),
            );
        }
    }
}

fn name_of(status: StatusCode) -> String {
    status
        .canonical_reason()
        .unwrap_or_default()
        .replace(' ', "")
}

fn add_header(response: &mut Response, name: &str) {
    response
        .headers
        .insert(name.to_owned(), RefOr::T(Header::default()));
}

fn problem_response(status: StatusCode) -> Response {
    let codes = Code::ALL.iter().filter(|&&code| status_of(code) == status);
    let mut response = ResponseBuilder::new()
        .description(format!(
            "Codes: {}.",
            listing(codes.map(|code| format!("`{code}`")))
        ))
        .content(
            MEDIA_TYPE,
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    add_header(&mut response, "X-Request-Id");
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        add_header(&mut response, "WWW-Authenticate");
    }
    if matches!(
        status,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    ) {
        add_header(&mut response, "Retry-After");
    }
    response
}
