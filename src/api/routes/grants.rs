//! Single grants, and many at once.

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::written::{DEFAULT_SET, Written, named_state, tagged, untagged};
use crate::access::{Action, Error, Plan, Request, TargetRef, free_text};
use crate::api::bodies::{Abandonment, GrantTerms, NewChanges, NewGrant};
use crate::api::etag::ETag;
use crate::api::incoming::{Admin, Incoming, Reader, Writer};
use crate::api::params::{
    Administering, Bodiless, Claiming, Conditional, GrantPath, Holding, Revalidating,
};
use crate::api::problem;
use crate::api::views::{Grant, GrantResult, GrantsResult};
use crate::query;

async fn write_grant<const ROLE: usize, P, Q>(
    call: &Incoming<ROLE, P, Q>,
    request: &Request,
    target: impl Into<TargetRef>,
    action: Action,
) -> Result<Response, Error> {
    let user = action
        .users()
        .pop()
        .cloned()
        .ok_or_else(problem::internal)?;
    let creates = action.claims() && !request.options.dry_run;
    let Written {
        plan,
        mut status,
        effects,
    } = call.write(request, target, action).await?;
    if creates && plan.is_new && status == StatusCode::OK {
        status = StatusCode::CREATED;
    }
    let grant = call
        .viewer(&request.holder)
        .grant_of(named_state(&plan)?, &user);
    let grant = grant.ok_or_else(problem::internal)?;
    let location = creates.then(|| [(header::LOCATION, format!("/v1/grants/{}", grant.id))]);
    let tag = ETag::new(plan.tag_for(&request.holder), &grant);
    Ok((
        location,
        tagged(status, tag, GrantResult { grant, effects }),
    )
        .into_response())
}

/// Grant access
///
/// Makes a claim by Juju's names. A repeat is 200 and keeps the first expiry. Another level, or a
/// timed claim against a permanent one, is 409 `claim-exists`. Takes the writer role.
#[utoipa::path(post, path = "/v1/grants", tag = "grants", request_body = NewGrant,
    params(Claiming, Conditional),
    responses(
        (status = 200, body = GrantResult, description = "The claim was already there, or this is a dry run.", headers(("ETag" = String))),
        (status = 201, body = GrantResult, description = "The claim is new.", headers(("ETag" = String), ("Location" = String))),
        (status = 202, body = GrantResult, description = "The claim is recorded, and a job will finish the change.", headers(("ETag" = String), ("Location" = String))),
    ),
)]
pub(super) async fn create_grant(
    call: Writer<(), Claiming>,
    body: Body,
) -> Result<Response, Error> {
    let request = call.request(DEFAULT_SET)?;
    let body: NewGrant = call.json(body).await?;
    let (target, wish) = body.parse(call.app.clock.now())?;
    write_grant(
        &call,
        &request,
        target,
        Action::Claim { wish, create: true },
    )
    .await
}

/// Read a grant
///
/// Reads Juju, so it also shows access that only exists outside the gateway.
#[utoipa::path(get, path = "/v1/grants/{id}", tag = "grants", params(GrantPath, Holding, Revalidating),
    responses(
        (status = 200, body = Grant, description = "The grant.", headers(("ETag" = String))),
        (status = 304, description = "Nothing has changed.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn get_grant(call: Reader<GrantPath, Holding>) -> Result<Response, Error> {
    let (id, holder) = (call.path.id.clone(), call.holder(&call.query, DEFAULT_SET)?);
    let target_state = query::grant(&call.app.directory, &call.caller.scope, &id).await?;
    call.caller
        .scope
        .require_user(&id.user, target_state.target().naming)?;
    let grant = call.viewer(&holder).grant_of(&target_state, &id.user);
    let tag = Plan::tag_of(&holder, [(&target_state, Some(&id.user))].into_iter());
    Ok(call.shown(tag, grant.ok_or_else(problem::internal)?))
}

/// Make or replace a claim
///
/// Takes the writer role.
#[utoipa::path(put, path = "/v1/grants/{id}", tag = "grants", request_body = GrantTerms,
    params(GrantPath, Claiming, Conditional),
    responses(
        (status = 200, body = GrantResult, description = "The claim was replaced, or this is a dry run.", headers(("ETag" = String))),
        (status = 201, body = GrantResult, description = "The claim is new.", headers(("ETag" = String), ("Location" = String))),
        (status = 202, body = GrantResult, description = "The claim is recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn put_grant(
    call: Writer<GrantPath, Claiming>,
    body: Body,
) -> Result<Response, Error> {
    let (id, request) = (call.path.id.clone(), call.request(DEFAULT_SET)?);
    let body: GrantTerms = call.json(body).await?;
    let wish = body.parse(id.target.kind(), &id.user, call.app.clock.now())?;
    write_grant(
        &call,
        &request,
        id.target,
        Action::Claim {
            wish,
            create: false,
        },
    )
    .await
}

/// Release a claim
///
/// The user falls back to what they had before, or what others still claim. Takes the writer role.
#[utoipa::path(delete, path = "/v1/grants/{id}", tag = "grants",
    params(GrantPath, Bodiless, Conditional),
    responses(
        (status = 200, body = GrantResult, description = "What remains.", headers(("ETag" = String))),
        (status = 202, body = GrantResult, description = "The claim has ended, and a job will lower the level.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn release_grant(
    call: Writer<GrantPath, Bodiless>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let (id, request) = (call.path.id.clone(), call.request(DEFAULT_SET)?);
    write_grant(&call, &request, id.target, Action::Release(id.user)).await
}

/// Revoke a grant, whoever gave it
///
/// Ends every manager's claim, and the outside access unless it is protected. Takes the admin role.
#[utoipa::path(post, path = "/v1/grants/{id}/revoke", tag = "grants", params(GrantPath, Administering, Conditional),
    responses(
        (status = 200, body = GrantResult, description = "What remains.", headers(("ETag" = String))),
        (status = 202, body = GrantResult, description = "The claims have ended, and a job will lower the level.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn revoke_grant(
    call: Admin<GrantPath, Administering>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let (id, request) = (call.path.id.clone(), call.request(DEFAULT_SET)?);
    write_grant(&call, &request, id.target, Action::Revoke(id.user)).await
}

/// Give up on a change that is stuck
///
/// Stops the retries of a grant that has been pending for longer than `juju.settle`. Juju may still
/// hold the level. It needs a `reason`, in the query or the body. Takes the admin role.
#[utoipa::path(post, path = "/v1/grants/{id}/abandon", tag = "grants", request_body = Abandonment,
    params(GrantPath, Administering, Conditional),
    responses((status = 200, body = GrantResult, description = "The grant, now `abandoned`.", headers(("ETag" = String)))),
)]
pub(super) async fn abandon_grant(
    call: Admin<GrantPath, Administering>,
    body: Body,
) -> Result<Response, Error> {
    let (id, mut request) = (call.path.id.clone(), call.request(DEFAULT_SET)?);
    if let Some(Abandonment { reason }) = call.optional_json(body).await? {
        request.origin.reason = free_text(&reason).map_err(|error| error.at("reason"))?;
    }
    if request.origin.reason.is_none() {
        return Err(Error::invalid("Say why, for the audit trail.").at("reason"));
    }
    write_grant(
        &call,
        &request,
        id.target,
        call.app.writer.abandoning(id.user),
    )
    .await
}

/// Grant and release many at once
///
/// Many users on many targets, all or nothing. Takes the writer role.
#[utoipa::path(post, path = "/v1/changes", tag = "grants", request_body = NewChanges,
    params(Claiming),
    responses(
        (status = 200, body = GrantsResult, description = "The grants that were claimed or released."),
        (status = 202, body = GrantsResult, description = "The claims are recorded, and a job will finish the change."),
    ),
)]
pub(super) async fn apply_changes(
    call: Writer<(), Claiming>,
    body: Body,
) -> Result<Response, Error> {
    let request = untagged(call.request(DEFAULT_SET)?)?;
    let body: NewChanges = call.json(body).await?;
    let actions = body.parse(call.app.clock.now())?;
    let outcome = call.app.writer.apply(&request, &actions).await?;
    let Written {
        plan,
        status,
        effects,
    } = Written::new(&request, outcome);
    let grants = call.viewer(&request.holder).addressed(&plan);
    Ok((status, Json(GrantsResult { grants, effects })).into_response())
}
