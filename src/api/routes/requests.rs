//! Access on request.

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::written::no_etag;
use crate::access::requests::RequestState;
use crate::access::{Caution, Error, Origin, Role, SetName, State, Text, UserName, free_text};
use crate::api::bodies::{NewRequest, Reasoned};
use crate::api::incoming::Requester;
use crate::api::params::{Cursor, Paging, Recording, Remark, RequestPath, query};
use crate::api::views::{AccessRequest, Effects, RequestPage, RequestResult, RequestStatus};
use crate::requests::{Call, Decision, Handled, Listing};

query! {
    pub(super) struct RequestsQuery {
        /// Only requests in this state.
        state: Option<RequestState>,
        /// Only this user's.
        user: Option<UserName>,
        /// Only those that wait for the caller's own decision.
        to_approve: bool,
        paging: Paging<SetName>,
    }
}

query! {
    pub(super) struct AskingQuery {
        /// Answer with the plan, and change nothing.
        dry_run: bool,
        /// The person behind a portal, for the audit trail. They cannot approve it.
        on_behalf_of: Remark,
    }
}

/// A request's ID.
impl Cursor for SetName {
    fn decode(text: &str) -> Option<Self> {
        Self::parse(text).ok()
    }
}

fn calling<P, Q>(
    call: &Requester<P, Q>,
    (dry_run, behalf): (bool, &Remark),
    reason: Option<Text>,
) -> Result<Call, Error> {
    if call.headers.contains_key(header::IF_MATCH) {
        return Err(no_etag("If-Match"));
    }
    Ok(Call {
        caller: call.caller.clone(),
        origin: Origin {
            on_behalf_of: behalf.0.clone(),
            reason,
            ..call.origin()
        },
        dry_run,
    })
}

async fn answer<P, Q>(
    call: &Requester<P, Q>,
    dry_run: bool,
    handled: Handled,
) -> Result<Response, Error> {
    let (plan, warnings) = handled.outcome.map(|one| (one.plan, one.warnings)).unzip();
    let (caller, mut warnings) = (&call.caller, warnings.unwrap_or_default());
    // These tell of other users and other claims.
    let sees_grants = caller.role >= Role::Reader && caller.scope.users.is_none();
    warnings.retain(|one| {
        sees_grants || ![Caution::OtherSpelling, Caution::HigherAccessRemains].contains(&one.code)
    });
    let pending = !dry_run && plan.as_ref().is_some_and(|plan| plan.is_pending());
    // A repeated request makes no plan, though Juju may have yet to follow the first.
    let lag = match plan.is_none() && handled.request.state == RequestState::Granted {
        true => call.app.requests.lag(&handled.request).await?,
        false => pending.then_some(State::Pending),
    };
    let is_made = handled.is_new && !dry_run;
    let status = match (pending, is_made) {
        (true, _) => StatusCode::ACCEPTED,
        (false, true) => StatusCode::CREATED,
        (false, false) => StatusCode::OK,
    };
    let location = is_made.then(|| {
        [(
            header::LOCATION,
            format!("/v1/requests/{}", handled.request.id),
        )]
    });
    let states = plan.iter().flat_map(|plan| plan.target_states());
    let result = RequestResult {
        status: RequestStatus::new(&handled.request, lag, call.app.clock.now()),
        effects: Effects::new(dry_run, states, warnings),
    };
    Ok((status, location, Json(result)).into_response())
}

async fn decide(
    call: &Requester<RequestPath, Recording>,
    body: Body,
    decision: Decision,
) -> Result<Response, Error> {
    let (query, body) = (&call.query, call.optional_json::<Reasoned>(body).await?);
    let reason = free_text(&body.and_then(|body| body.reason).unwrap_or_default());
    let reason = reason
        .map_err(|error| error.at("reason"))?
        .or(query.reason.0.clone());
    let calling = calling(call, (query.dry_run, &query.on_behalf_of), reason)?;
    let handled = call
        .app
        .requests
        .decide(&calling, &call.path.id, decision)
        .await?;
    answer(call, query.dry_run, handled).await
}

/// Ask for access
///
/// For the caller's own user, within an entitlement. Takes the requester role.
#[utoipa::path(post, path = "/v1/requests", tag = "requests", request_body = NewRequest, params(AskingQuery),
    responses(
        (status = 200, body = RequestResult, description = "The request for that target and level that is already waiting or granted."),
        (status = 201, body = RequestResult, description = "The new request.", headers(("Location" = String))),
        (status = 202, body = RequestResult, description = "It needs no approval, and a job will raise the user.", headers(("Location" = String))),
    ),
)]
pub(super) async fn create_request(
    call: Requester<(), AskingQuery>,
    body: Body,
) -> Result<Response, Error> {
    let (query, asking) = (&call.query, call.json::<NewRequest>(body).await?.parse()?);
    let calling = calling(&call, (query.dry_run, &query.on_behalf_of), None)?;
    let handled = call.app.requests.ask(&calling, &asking).await?;
    answer(&call, query.dry_run, handled).await
}

/// List requests
///
/// Newest first. The requester role sees its own, and those of the entitlements that it approves.
#[utoipa::path(get, path = "/v1/requests", tag = "requests", params(RequestsQuery),
    responses((status = 200, body = RequestPage, description = "A page of requests.")),
)]
pub(super) async fn list_requests(
    call: Requester<(), RequestsQuery>,
) -> Result<Json<RequestPage>, Error> {
    let query = &call.query;
    call.require_in_scope(None, query.user.as_ref())?;
    let listing = Listing {
        state: query.state,
        user: query.user.clone(),
        to_approve: query.to_approve,
        before: query.paging.after.clone(),
    };
    let page = call
        .app
        .requests
        .list(&call.caller, listing, query.paging.limit)
        .await?;
    let (last, now) = (
        page.items.last().filter(|_| page.has_more),
        call.app.clock.now(),
    );
    Ok(Json(RequestPage {
        items: page
            .items
            .iter()
            .map(|one| AccessRequest::new(one, now))
            .collect(),
        next_cursor: last.map(|last| last.id.to_string()),
    }))
}

/// Read a request
#[utoipa::path(get, path = "/v1/requests/{id}", tag = "requests", params(RequestPath),
    responses((status = 200, body = RequestStatus, description = "The request.")),
)]
pub(super) async fn get_request(
    call: Requester<RequestPath, ()>,
) -> Result<Json<RequestStatus>, Error> {
    let request = call.app.requests.show(&call.caller, &call.path.id).await?;
    let lag = call.app.requests.lag(&request).await?;
    Ok(Json(RequestStatus::new(
        &request,
        lag,
        call.app.clock.now(),
    )))
}

/// Approve a request
///
/// The last approval grants it, and its time starts then. Takes an approver who is not the requester.
#[utoipa::path(post, path = "/v1/requests/{id}/approve", tag = "requests", request_body = Reasoned, params(RequestPath, Recording),
    responses(
        (status = 200, body = RequestResult, description = "The request."),
        (status = 202, body = RequestResult, description = "It is granted, and a job will raise the user."),
    ),
)]
pub(super) async fn approve_request(
    call: Requester<RequestPath, Recording>,
    body: Body,
) -> Result<Response, Error> {
    decide(&call, body, Decision::Approve).await
}

/// Deny a request
///
/// One denial decides. Takes an approver who is not the requester.
#[utoipa::path(post, path = "/v1/requests/{id}/deny", tag = "requests", request_body = Reasoned, params(RequestPath, Recording),
    responses((status = 200, body = RequestResult, description = "The request.")),
)]
pub(super) async fn deny_request(
    call: Requester<RequestPath, Recording>,
    body: Body,
) -> Result<Response, Error> {
    decide(&call, body, Decision::Deny).await
}

/// Withdraw a request
///
/// It also ends a granted one early. Takes the requester, an approver or the admin role.
#[utoipa::path(post, path = "/v1/requests/{id}/withdraw", tag = "requests", request_body = Reasoned, params(RequestPath, Recording),
    responses(
        (status = 200, body = RequestResult, description = "The request."),
        (status = 202, body = RequestResult, description = "Its claim has ended, and a job will lower the user."),
    ),
)]
pub(super) async fn withdraw_request(
    call: Requester<RequestPath, Recording>,
    body: Body,
) -> Result<Response, Error> {
    decide(&call, body, Decision::Withdraw).await
}
