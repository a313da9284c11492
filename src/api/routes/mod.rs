//! Every route. A handler's first argument names the role that it takes.

mod audit;
mod grants;
mod policies;
mod review;
mod service;
mod targets;
mod users;

use std::sync::Arc;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::call::Call;
use super::views::Effects;
use super::{App, problem};
use crate::access::{Action, Change, Error, Request, Sheet, TargetRef};
use crate::write::Outcome;

/// The set of the routes that have none of their own. A replacing PUT uses another, so that it
/// never sweeps away what these made.
const DEFAULT_SET: &str = "default";

pub(super) fn all() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(grants::create_grant, review::list_grants))
        .routes(routes!(
            grants::get_grant,
            grants::put_grant,
            grants::release_grant
        ))
        .routes(routes!(grants::revoke_grant))
        .routes(routes!(grants::apply_changes))
        .routes(routes!(targets::list_targets))
        .routes(routes!(targets::get_target))
        .routes(routes!(targets::reconcile_target))
        .routes(routes!(targets::list_controllers))
        .routes(routes!(
            policies::get_policy,
            policies::put_policy,
            policies::delete_policy
        ))
        .routes(routes!(policies::import_target))
        .routes(routes!(users::get_user))
        .routes(routes!(users::get_user_grants, users::put_user_grants))
        .routes(routes!(users::offboard_user, users::unblock_user))
        .routes(routes!(audit::list_audit))
        .routes(routes!(service::get_health))
        .routes(routes!(service::get_readiness))
        .routes(routes!(service::get_metrics))
        .routes(routes!(service::get_openapi))
}

/// A write that has been made, and is to be answered.
struct Written {
    change: Change,
    status: StatusCode,
    effects: Effects,
}

impl Written {
    fn new(request: &Request, Outcome { change, warnings }: Outcome) -> Self {
        let dry_run = request.options.dry_run;
        Self {
            status: status(request, change.is_pending()),
            effects: Effects::new(dry_run, change.sheets(), warnings),
            change,
        }
    }
}

fn status(request: &Request, is_pending: bool) -> StatusCode {
    match is_pending && !request.options.dry_run {
        true => StatusCode::ACCEPTED,
        false => StatusCode::OK,
    }
}

impl<const ROLE: usize> Call<ROLE> {
    async fn write(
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
}

/// The target that a write named. Any others are gone namesakes of it.
fn named_sheet(change: &Change) -> Result<&Sheet, Error> {
    change.sheets().next().ok_or_else(problem::internal)
}

fn tagged(status: StatusCode, tag: String, body: impl Serialize) -> Response {
    (status, [(header::ETAG, format!("\"{tag}\""))], Json(body)).into_response()
}
