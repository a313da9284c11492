//! Finding targets and controllers, and everyone's access to one target.

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use uuid::Uuid;

use super::written::{DEFAULT_SET, Written, named_state, untagged};
use crate::access::{Action, ControllerName, Error, Kind, TargetId, Text, UserName};
use crate::api::incoming::{Admin, Reader};
use crate::api::params::{Administering, Cursor, Holding, Paging, Remark, TargetPath, query};
use crate::api::views::{
    Controller, ControllerPage, TargetAccess, TargetPage, TargetResult, notices,
};
use crate::ledger::Page;
use crate::query::TargetFilter;

query! {
    pub(super) struct TargetsQuery {
        /// Only `model`, `offer`, `cloud` or `controller`.
        kind: Option<Kind>,
        /// Only this controller.
        controller: Option<ControllerName>,
        /// Only this owner's models and offers.
        owner: Option<UserName>,
        /// Only targets whose ID ends in this name.
        name: Option<Text>,
        /// Only the target with this UUID.
        uuid: Option<Uuid>,
        /// Only targets with this text in their ID or in Juju's spelling, in any letter case. It
        /// searches the ledger, which has a target once a scan or a write has met it.
        search: Remark,
        paging: Paging<TargetId>,
    }
}

impl Cursor for TargetId {
    fn decode(text: &str) -> Option<Self> {
        Self::parse(&text.replace(' ', "+")).ok()
    }
}

/// List targets
///
/// What is on the controllers now, or with `search` what the ledger knows of. Offers come last.
#[utoipa::path(get, path = "/v1/targets", tag = "targets", params(TargetsQuery),
    responses((status = 200, body = TargetPage, description = "A page of targets.")),
)]
pub(super) async fn list_targets(
    call: Reader<(), TargetsQuery>,
) -> Result<Json<TargetPage>, Error> {
    let asked = &call.query;
    let filter = TargetFilter {
        kind: asked.kind,
        controller: asked.controller.clone(),
        owner: asked.owner.clone(),
        name: asked.name.as_deref().map(Into::into),
        uuid: asked.uuid.map(|uuid| uuid.to_string()),
        search: asked.search.0.as_deref().map(Into::into),
        after: asked.paging.after.clone(),
    };
    let (page, gaps) = filter
        .page(
            &call.app.directory,
            &call.app.ledger,
            &call.caller.scope,
            asked.paging.limit,
        )
        .await?;
    let last = page.items.last().filter(|_| page.has_more);
    Ok(Json(TargetPage {
        next_cursor: last.map(|target| target.id.to_string()),
        items: page.items.iter().map(Into::into).collect(),
        incomplete: notices(gaps),
    }))
}

/// Read a target
///
/// Everyone's access to it, as Juju holds it now.
#[utoipa::path(get, path = "/v1/targets/{id}", tag = "targets", params(TargetPath, Holding),
    responses((status = 200, body = TargetAccess, description = "The target and its grants.")),
)]
pub(super) async fn get_target(
    call: Reader<TargetPath, Holding>,
) -> Result<Json<TargetAccess>, Error> {
    let (id, holder) = (call.path.id.clone(), call.holder(&call.query, DEFAULT_SET)?);
    let target_state = crate::query::target(&call.app.directory, &call.caller.scope, &id).await?;
    Ok(Json(call.viewer(&holder).target(&target_state)))
}

/// Repair a target's drift
///
/// Moves every grant on it to the level that is wanted. Takes the admin role.
#[utoipa::path(post, path = "/v1/targets/{id}/reconcile", tag = "targets", params(TargetPath, Administering),
    responses(
        (status = 200, body = TargetResult, description = "The target and its grants."),
        (status = 202, body = TargetResult, description = "A job will finish the change."),
    ),
)]
pub(super) async fn reconcile_target(
    call: Admin<TargetPath, Administering>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let (id, request) = (call.path.id.clone(), untagged(call.request(DEFAULT_SET)?)?);
    let Written {
        plan,
        status,
        effects,
    } = call.write(&request, id, Action::Reconcile).await?;
    let target = call.viewer(&request.holder).target(named_state(&plan)?);
    Ok((status, Json(TargetResult { target, effects })).into_response())
}

query! {
    pub(super) struct ControllersQuery {
        paging: Paging<ControllerName>,
    }
}

impl Cursor for ControllerName {
    fn decode(text: &str) -> Option<Self> {
        Self::parse(text).ok()
    }
}

/// List controllers
///
/// The status and version of each.
#[utoipa::path(get, path = "/v1/controllers", tag = "targets", params(ControllersQuery),
    responses((status = 200, body = ControllerPage, description = "A page of controllers.")),
)]
pub(super) async fn list_controllers(
    call: Reader<(), ControllersQuery>,
) -> Result<Json<ControllerPage>, Error> {
    let paging = &call.query.paging;
    let mut controllers = call.app.directory.controllers(&call.caller.scope);
    controllers.retain(|one| Some(one.name()) > paging.after.as_ref());
    let page = Page::of(controllers, paging.limit);
    let statuses = page.items.iter().map(|controller| async {
        controller.refresh().await;
        Controller::new(controller.name().to_string(), controller.status())
    });
    let last = page.items.last().filter(|_| page.has_more);
    Ok(Json(ControllerPage {
        items: join_all(Vec::from_iter(statuses)).await,
        next_cursor: last.map(|controller| controller.name().to_string()),
    }))
}
