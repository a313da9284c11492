//! One target, many users.

use axum::body::Body;
use axum::response::Response;

use super::written::{Written, named_state, tagged};
use crate::access::{Action, Error, Plan};
use crate::api::bodies::NewPolicy;
use crate::api::etag::ETag;
use crate::api::incoming::{Admin, Incoming, Reader, Writer};
use crate::api::params::{
    Bodiless, Claiming, Conditional, Holding, Revalidating, TargetPath, WriteQuery,
};
use crate::api::views::{Policy, PolicyResult};
use crate::query;

const POLICY_SET: &str = "policy";

async fn write_policy<const ROLE: usize>(
    call: &Incoming<ROLE, TargetPath, impl WriteQuery>,
    action: Action,
) -> Result<Response, Error> {
    let (id, request) = (call.path.id.clone(), call.request(POLICY_SET)?);
    let Written {
        plan,
        status,
        effects,
    } = call.write(&request, id, action).await?;
    let policy = call.viewer(&request.holder).policy(named_state(&plan)?);
    Ok(tagged(
        status,
        ETag::new(plan.tag_for(&request.holder), &policy),
        PolicyResult { policy, effects },
    ))
}

/// Read a policy
///
/// The claims of one set on a target.
#[utoipa::path(get, path = "/v1/targets/{id}/policy", tag = "policies", params(TargetPath, Holding, Revalidating),
    responses(
        (status = 200, body = Policy, description = "The policy.", headers(("ETag" = String))),
        (status = 304, description = "Nothing has changed.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn get_policy(call: Reader<TargetPath, Holding>) -> Result<Response, Error> {
    let (id, holder) = (call.path.id.clone(), call.holder(&call.query, POLICY_SET)?);
    let target_state = query::policy(&call.app.directory, &call.caller.scope, &id, &holder).await?;
    let tag = Plan::tag_of(&holder, [(&target_state, None)].into_iter());
    Ok(call.shown(tag, call.viewer(&holder).policy(&target_state)))
}

/// Replace a policy
///
/// Makes these the set's only claims on the target, all or nothing. Takes the writer role, or admin
/// for a policy that is or becomes exclusive.
#[utoipa::path(put, path = "/v1/targets/{id}/policy", tag = "policies", request_body = NewPolicy,
    params(TargetPath, Claiming, Conditional),
    responses(
        (status = 200, body = PolicyResult, description = "The policy.", headers(("ETag" = String))),
        (status = 202, body = PolicyResult, description = "The policy is recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn put_policy(
    call: Writer<TargetPath, Claiming>,
    body: Body,
) -> Result<Response, Error> {
    let kind = call.path.id.kind();
    let body: NewPolicy = call.json(body).await?;
    write_policy(&call, body.parse(kind, call.app.clock.now())?).await
}

/// Delete a policy
///
/// Releases the set's claims on the target, and its exclusivity. Takes the writer role, or admin for
/// an exclusive policy.
#[utoipa::path(delete, path = "/v1/targets/{id}/policy", tag = "policies",
    params(TargetPath, Bodiless, Conditional),
    responses(
        (status = 200, body = PolicyResult, description = "The empty policy.", headers(("ETag" = String))),
        (status = 202, body = PolicyResult, description = "The claims have ended, and a job will lower the levels.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn delete_policy(
    call: Writer<TargetPath, Bodiless>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    write_policy(&call, Action::DeletePolicy).await
}

/// Import a target's outside access
///
/// Claims each user's unprotected outside level for the policy, and changes nothing in Juju. Takes
/// the admin role.
#[utoipa::path(post, path = "/v1/targets/{id}/import", tag = "policies",
    params(TargetPath, Bodiless, Conditional),
    responses((status = 200, body = PolicyResult, description = "The policy.", headers(("ETag" = String)))),
)]
pub(super) async fn import_target(
    call: Admin<TargetPath, Bodiless>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    write_policy(&call, Action::Import).await
}
