//! SCIM 2.0 (RFC 7643 and 7644), by which a company directory keeps users and groups.
//!
//! It describes itself at its own discovery routes, so it is no part of the OpenAPI document.

mod discovery;
mod error;
mod filter;
mod groups;
mod patch;
mod resource;
mod schema;
mod search;
mod users;
mod wire;

use std::sync::Arc;

use axum::Router;
use axum::routing::{any, get, post};

pub(super) use error::render;
pub(super) use wire::BASE;

use super::app::App;
use groups::Groups;
use resource::Resource;
use users::Users;

pub(super) fn routes() -> Router<Arc<App>> {
    let routes = Router::new()
        .merge(resource_routes::<Users>())
        .merge(resource_routes::<Groups>())
        .route("/.search", post(resource::search_both::<Users, Groups>))
        .route("/ServiceProviderConfig", get(discovery::configuration))
        .route("/ResourceTypes", get(discovery::resource_types))
        .route("/ResourceTypes/{id}", get(discovery::resource_type))
        .route("/Schemas", get(discovery::schemas))
        .route("/Schemas/{id}", get(discovery::schema))
        .route("/Bulk", any(discovery::unsupported))
        .route("/Me", any(discovery::unsupported));
    Router::new().nest(BASE, routes)
}

fn resource_routes<R: Resource>() -> Router<Arc<App>> {
    use resource::{create, delete, list, patch, read, replace, search};
    let endpoint = R::SCHEMA.endpoint;
    let one = get(read::<R>)
        .put(replace::<R>)
        .patch(patch::<R>)
        .delete(delete::<R>);
    Router::new()
        .route(endpoint, get(list::<R>).post(create::<R>))
        .route(&format!("{endpoint}/.search"), post(search::<R>))
        .route(&format!("{endpoint}/{{id}}"), one)
}
