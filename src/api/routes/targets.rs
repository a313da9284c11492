//! Finding targets and controllers, and everyone's access to one target.

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;

use super::{DEFAULT_SET, Written, named_sheet};
use crate::access::{Action, ControllerName, Error, Kind, TargetId, UserName};
use crate::api::call::{Admin, Reader};
use crate::api::params::{Holding, Paging, Reason, TargetFilters, TargetPath, Writing};
use crate::api::views::{
    Controller, ControllerPage, TargetAccess, TargetPage, TargetResult, notices,
};
use crate::ledger::Page;
use crate::query::{self, TargetFilter};

/// List targets
///
/// What is on the controllers now. Offers come last.
#[utoipa::path(get, path = "/v1/targets", tag = "targets", params(TargetFilters, Paging),
    responses((status = 200, body = TargetPage, description = "A page of targets.")),
)]
pub(super) async fn list_targets(call: Reader) -> Result<Json<TargetPage>, Error> {
    let params = &call.params;
    let filter = TargetFilter {
        kind: params.get("kind", Kind::parse)?,
        controller: params.get("controller", ControllerName::parse)?,
        owner: params.get("owner", UserName::parse)?,
        name: params.name("name")?,
        uuid: params.get("uuid", |text| {
            let uuid = uuid::Uuid::try_parse(text).map(|uuid| uuid.to_string());
            uuid.map_err(|_| Error::invalid(format!("{text:?} is not a UUID.")))
        })?,
        after: params.cursor(|cursor| TargetId::parse(&cursor.replace(' ', "+")).ok())?,
    };
    let (page, gaps) = filter
        .page(&call.app.directory, &call.caller.scope, params.limit()?)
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
pub(super) async fn get_target(call: Reader) -> Result<Json<TargetAccess>, Error> {
    let (id, holder) = (call.target_id()?, call.holder(DEFAULT_SET)?);
    let sheet = query::target(&call.app.directory, &call.caller.scope, &id).await?;
    Ok(Json(call.viewer(&holder).target(&sheet)))
}

/// Repair a target's drift
///
/// Moves every grant on it to the level that is wanted. Takes the admin role.
#[utoipa::path(post, path = "/v1/targets/{id}/reconcile", tag = "targets", params(TargetPath, Writing, Reason),
    responses(
        (status = 200, body = TargetResult, description = "The target and its grants."),
        (status = 202, body = TargetResult, description = "A job will finish the change."),
    ),
)]
pub(super) async fn reconcile_target(call: Admin, body: Body) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let (id, request) = (call.target_id()?, call.request(DEFAULT_SET)?);
    let Written {
        change,
        status,
        effects,
    } = call.write(&request, id, Action::Reconcile).await?;
    let target = call.viewer(&request.holder).target(named_sheet(&change)?);
    Ok((status, Json(TargetResult { target, effects })).into_response())
}

/// List controllers
///
/// The status and version of each.
#[utoipa::path(get, path = "/v1/controllers", tag = "targets", params(Paging),
    responses((status = 200, body = ControllerPage, description = "A page of controllers.")),
)]
pub(super) async fn list_controllers(call: Reader) -> Result<Json<ControllerPage>, Error> {
    let after = call
        .params
        .cursor(|name| ControllerName::parse(name).ok())?;
    let mut controllers = call.app.directory.controllers(&call.caller.scope);
    controllers.retain(|one| Some(one.name()) > after.as_ref());
    let page = Page::of(controllers, call.params.limit()?);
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
