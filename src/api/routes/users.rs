//! One user, many targets.

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};

use super::written::{DEFAULT_SET, Written, status, tagged, unconditional};
use crate::access::{Caution, Error, Plan, Request, TargetState, UserName, Warning, rights};
use crate::api::bodies::NewUserGrants;
use crate::api::etag::ETag;
use crate::api::incoming::{Admin, Reader, Writer};
use crate::api::params::{
    Administering, Claiming, Conditional, Cursor, Holding, Paging, Remark, Revalidating, UserPath,
};
use crate::api::views::{
    Effects, KnownUser, Offboarding, UserAccess, UserGrants, UserGrantsResult, UserPage,
};
use crate::ledger::UserFilter;
use crate::query::{self, Holdings};
use crate::write::Departure;

const USER_SET: &str = "user";

crate::api::params::query! {
    pub(super) struct UsersQuery {
        /// Only users who are offboarded, or only those who are not.
        blocked: Option<bool>,
        /// Only users with this text in their name, in any letter case.
        search: Remark,
        paging: Paging<UserName>,
    }
}

impl Cursor for UserName {
    fn decode(text: &str) -> Option<Self> {
        Self::parse(&text.replace(' ', "+")).ok()
    }
}

/// List users
///
/// Those whom the ledger knows, by name: from a grant now or in the past, a group, the directory or a
/// block. A token for some targets sees only those with a grant on one of them.
#[utoipa::path(get, path = "/v1/users", tag = "users", params(UsersQuery),
    responses((status = 200, body = UserPage, description = "A page of users.")),
)]
pub(super) async fn list_users(call: Reader<(), UsersQuery>) -> Result<Json<UserPage>, Error> {
    let asked = &call.query;
    let filter = UserFilter {
        search: asked.search.0.clone(),
        blocked: asked.blocked,
        scope: call.caller.scope.clone(),
        case_counts: call.app.directory.counts_case_everywhere(),
        after: asked.paging.after.clone(),
    };
    let (ledger, limit) = (&call.app.ledger, asked.paging.limit);
    let page = ledger.known_users(&filter, limit).await?;
    let last = page.items.last().filter(|_| page.has_more);
    let users = page.items.iter().map(|one| KnownUser {
        user: one.name.to_string(),
        blocked: one.is_blocked,
    });
    Ok(Json(UserPage {
        items: users.collect(),
        next_cursor: last.map(|one| one.name.to_string()),
    }))
}

/// Read everything that a user holds
///
/// Reads every target of every controller.
#[utoipa::path(get, path = "/v1/users/{user}", tag = "users", params(UserPath, Holding),
    responses((status = 200, body = UserAccess, description = "The user's grants.")),
)]
pub(super) async fn get_user(call: Reader<UserPath, Holding>) -> Result<Json<UserAccess>, Error> {
    let (user, holder, directory) = (
        call.path.user.clone(),
        call.holder(&call.query, DEFAULT_SET)?,
        &call.app.directory,
    );
    let Holdings {
        target_states,
        gaps,
    } = query::user(directory, &call.caller.scope, &user).await?;
    let blocked = !directory.blocks_on(&user).await?.is_empty();
    Ok(Json(call.viewer(&holder).user(
        &user,
        blocked,
        &Vec::from_iter(&target_states),
        gaps,
    )))
}

/// Read a set's claims for a user
#[utoipa::path(get, path = "/v1/users/{user}/grants", tag = "users", params(UserPath, Holding, Revalidating),
    responses(
        (status = 200, body = UserGrants, description = "The claims and their grants.", headers(("ETag" = String))),
        (status = 304, description = "Nothing has changed.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn get_user_grants(call: Reader<UserPath, Holding>) -> Result<Response, Error> {
    let (user, holder) = (call.path.user.clone(), call.holder(&call.query, USER_SET)?);
    let holdings = query::user_set(&call.app.directory, &call.caller.scope, &user, &holder).await?;
    let target_states = Vec::from_iter(&holdings.target_states);
    let tag = Plan::tag_of(
        &holder,
        target_states
            .iter()
            .map(|&target_state| (target_state, Some(&user))),
    );
    Ok(call.shown(tag, call.viewer(&holder).user_grants(&user, &target_states)))
}

/// Replace a set's claims for a user
///
/// All or nothing. An empty list releases them all. Takes the writer role.
#[utoipa::path(put, path = "/v1/users/{user}/grants", tag = "users", request_body = NewUserGrants,
    params(UserPath, Claiming, Conditional),
    responses(
        (status = 200, body = UserGrantsResult, description = "The claims and their grants.", headers(("ETag" = String))),
        (status = 202, body = UserGrantsResult, description = "The claims are recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn put_user_grants(
    call: Writer<UserPath, Claiming>,
    body: Body,
) -> Result<Response, Error> {
    let (user, request) = (call.path.user.clone(), call.request(USER_SET)?);
    let body: NewUserGrants = call.json(body).await?;
    let wishes = body.parse(&user, call.app.clock.now())?;
    let outcome = call
        .app
        .writer
        .replace_user(&request, &user, wishes)
        .await?;
    let Written {
        plan,
        status,
        effects,
    } = Written::new(&request, outcome);
    let grants = call
        .viewer(&request.holder)
        .user_grants(&user, &Vec::from_iter(plan.target_states()));
    Ok(tagged(
        status,
        ETag::new(plan.tag_for(&request.holder), &grants),
        UserGrantsResult { grants, effects },
    ))
}

fn offboarding_request(
    call: &Admin<UserPath, Administering>,
) -> Result<(UserName, Request), Error> {
    rights::require_offboarding(&call.caller)?;
    let request = unconditional(call.request(DEFAULT_SET)?)?;
    Ok((call.path.user.clone(), request))
}

/// Offboard a user
///
/// Blocks the user, and revokes everything that is not protected on every controller. Takes the
/// admin role, and a token that is not narrowed.
#[utoipa::path(post, path = "/v1/users/{user}/offboard", tag = "users", params(UserPath, Administering),
    responses(
        (status = 200, body = Offboarding, description = "What remains."),
        (status = 202, body = Offboarding, description = "The user is blocked, and a job will finish the rest."),
    ),
)]
pub(super) async fn offboard_user(
    call: Admin<UserPath, Administering>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let (user, request) = offboarding_request(&call)?;
    let Departure {
        changes,
        mut gaps,
        mut warnings,
        is_let_in,
    } = call.app.writer.offboard(&request, &user).await?;
    let target_states = changes.iter().flat_map(Plan::target_states);
    let is_pending = gaps.iter().any(|gap| !gap.is_lasting) || changes.iter().any(Plan::is_pending);
    if !is_pending && !is_let_in && gaps.is_empty() && !changes.iter().any(Plan::found_access) {
        let detail = format!("{user} had no claim or access anywhere. Check the spelling.");
        warnings.push(Warning::new(&user, Caution::NothingFound, detail));
    }
    let remains = |target_state: &&TargetState| {
        !target_state.is_gone()
            && target_state
                .grant(&user)
                .is_some_and(|(_, grant)| !grant.is_vacant())
    };
    let remaining = Vec::from_iter(target_states.clone().filter(remains));
    // Where Juju lists nothing, its answer to the revoke has closed the gap.
    let is_open =
        |target_state: &&TargetState| target_state.snapshot().is_none() || remains(target_state);
    let unread = target_states.clone().filter(is_open);
    gaps.extend(unread.filter_map(|target_state| query::gap_in(target_state, Some(&user))));
    let access = call
        .viewer(&request.holder)
        .user(&user, true, &remaining, gaps);
    let is_let_in = is_let_in
        || target_states
            .clone()
            .any(|target_state| target_state.lets_in(&user));
    let effects = Effects::new(request.options.dry_run, target_states, warnings);
    let mut answer = Offboarding::new(access, is_pending, effects);
    answer.complete &= !is_let_in;
    Ok((status(&request, is_pending), Json(answer)).into_response())
}

/// Lift a user's block
///
/// They can be given access again. Nothing that was revoked comes back. Takes the admin role, and a
/// token that is not narrowed.
#[utoipa::path(delete, path = "/v1/users/{user}/offboard", tag = "users", params(UserPath, Administering),
    responses((status = 200, body = Offboarding, description = "What the user holds.")),
)]
pub(super) async fn unblock_user(
    call: Admin<UserPath, Administering>,
    body: Body,
) -> Result<Json<Offboarding>, Error> {
    call.require_empty(body).await?;
    let (user, request) = offboarding_request(&call)?;
    let Holdings {
        target_states,
        gaps,
    } = query::user(&call.app.directory, &call.caller.scope, &user).await?;
    let mut warnings = Vec::new();
    if !call.app.writer.lift_block(&request, &user).await? {
        let detail = format!("{user} was not blocked. Check the spelling.");
        warnings.push(Warning::new(&user, Caution::NothingFound, detail));
    }
    let access =
        call.viewer(&request.holder)
            .user(&user, false, &Vec::from_iter(&target_states), gaps);
    let effects = Effects::new(request.options.dry_run, [].into_iter(), warnings);
    Ok(Json(Offboarding::new(access, false, effects)))
}
