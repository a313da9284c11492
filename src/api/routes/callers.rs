//! What a token may do, and revoking an actor's tokens.

use axum::Json;
use axum::body::Body;
use chrono::{SubsecRound, Utc};
use tokio::time::Instant;

use super::written::{DEFAULT_SET, unconditional};
use crate::access::{Error, rights};
use crate::api::incoming::{Admin, Anyone};
use crate::api::params::{ActorPath, Recording};
use crate::api::views::{Me, TokenRevocation};

/// Read what the caller may do
///
/// Its role and limits, and what it may ask for or approve. Any role will do.
#[utoipa::path(get, path = "/v1/me", tag = "callers",
    responses((status = 200, body = Me, description = "The caller.")),
)]
pub(super) async fn get_me(call: Anyone<(), ()>) -> Result<Json<Me>, Error> {
    let offered = call.app.requests.offered(&call.caller).await?;
    Ok(Json(Me::new(&call.caller, offered)))
}

/// Revoke an actor's tokens
///
/// Those issued up to now are refused, on every replica within five seconds, and the sets that they
/// declared are frozen. It ends no claim, and stops no new sign-in. Takes the admin role, and a token
/// that is not narrowed.
#[utoipa::path(post, path = "/v1/actors/{actor}/revoke-tokens", tag = "callers", params(ActorPath, Recording),
    responses((status = 200, body = TokenRevocation, description = "What was revoked.")),
)]
pub(super) async fn revoke_tokens(
    call: Admin<ActorPath, Recording>,
    body: Body,
) -> Result<Json<TokenRevocation>, Error> {
    rights::require_recall(&call.caller)?;
    call.require_empty(body).await?;
    let (app, request) = (&call.app, unconditional(call.request(DEFAULT_SET)?)?);
    let actor = app.authenticator.actor_named(&call.path.actor.0)?;
    // By the clock that tokens are judged by.
    let now = Utc::now().trunc_subsecs(0);
    let frozen = app.teams.recall(&request, &actor, now).await?;
    app.recalls.refresh(Instant::now()).await;
    Ok(Json(TokenRevocation::new(
        &actor,
        now,
        &frozen,
        request.options.dry_run,
    )))
}
