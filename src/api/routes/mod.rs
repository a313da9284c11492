//! Every route. A handler's first argument names the role, the path and the query that it takes.

mod access;
mod audit;
mod callers;
mod grants;
mod groups;
mod policies;
mod requests;
mod review;
mod service;
mod sets;
mod targets;
mod users;
mod written;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;

pub(super) fn all() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(grants::create_grant, review::list_grants))
        .routes(routes!(
            grants::get_grant,
            grants::put_grant,
            grants::release_grant
        ))
        .routes(routes!(grants::revoke_grant))
        .routes(routes!(grants::abandon_grant))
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
        .routes(routes!(users::list_users))
        .routes(routes!(users::get_user))
        .routes(routes!(users::get_user_grants, users::put_user_grants))
        .routes(routes!(users::offboard_user, users::unblock_user))
        .routes(routes!(sets::list_sets))
        .routes(routes!(sets::get_set, sets::put_set, sets::delete_set))
        .routes(routes!(sets::transfer_set))
        .routes(routes!(groups::list_groups))
        .routes(routes!(
            groups::get_group,
            groups::put_group,
            groups::delete_group
        ))
        .routes(routes!(groups::put_member, groups::delete_member))
        .routes(routes!(requests::create_request, requests::list_requests))
        .routes(routes!(requests::get_request))
        .routes(routes!(requests::approve_request))
        .routes(routes!(requests::deny_request))
        .routes(routes!(requests::withdraw_request))
        .routes(routes!(callers::get_me))
        .routes(routes!(callers::revoke_tokens))
        .routes(routes!(access::list_access))
        .routes(routes!(audit::list_audit))
        .routes(routes!(service::get_index))
        .routes(routes!(service::get_health))
        .routes(routes!(service::get_readiness))
        .routes(routes!(service::get_metrics))
        .routes(routes!(service::get_openapi))
}
