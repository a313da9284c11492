//! The audit trail.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::access::{Error, Happening, TargetId, Text, UserName};
use crate::api::app::App;
use crate::api::export;
use crate::api::incoming::Reader;
use crate::api::params::{Cursor, LARGEST_PAGE, Order, Paging, TrailBound, query};
use crate::api::views::{AuditPage, AuditRecord};
use crate::ledger::AuditFilter;

const COLUMNS: &[&str] = &[
    "id",
    "time",
    "actor",
    "manager",
    "set",
    "on_behalf_of",
    "action",
    "grant_id",
    "target_id",
    "user",
    "access",
    "before",
    "after",
    "expires_at",
    "reason",
    "request_id",
    "target_uuid",
    "group",
];

query! {
    pub(super) struct AuditQuery {
        /// Only this user.
        user: Option<UserName>,
        /// Only this target.
        target_id: Option<TargetId>,
        /// Only this manager.
        manager: Option<Text>,
        /// Only what this request did.
        request_id: Option<Text>,
        /// Only records at or after this time.
        since: TrailBound,
        /// Only records before this time.
        until: TrailBound,
        /// Only this action, such as `raised`.
        action: Option<Happening>,
        /// Only what this actor did.
        actor: Option<Text>,
        /// `asc`, the default, or `desc` for the newest first.
        order: Option<Order>,
        paging: Paging<i64>,
    }
}

/// A record's ID.
impl Cursor for i64 {
    fn decode(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

/// Read the audit trail
///
/// Oldest first, unless `order` is `desc`. With `Accept: text/csv`, all records that match.
#[utoipa::path(get, path = "/v1/audit", tag = "audit", params(AuditQuery),
    responses((status = 200, description = "A page of records.", content((AuditPage = "application/json"), (String = "text/csv")))),
)]
pub(super) async fn list_audit(call: Reader<(), AuditQuery>) -> Result<Response, Error> {
    let asked = &call.query;
    let filter = AuditFilter {
        user: asked.user.clone(),
        target: asked.target_id.clone(),
        manager: asked.manager.clone(),
        request_id: asked.request_id.clone(),
        since: asked.since.0,
        until: asked.until.0,
        action: asked.action,
        actor: asked.actor.clone(),
        scope: call.caller.scope.clone(),
        newest_first: asked.order == Some(Order::Descending),
        after: asked.paging.after,
    };
    if let Some((since, until)) = filter.since.zip(filter.until)
        && since > until
    {
        return Err(Error::invalid(format!(
            "`since` ({since}) is later than `until` ({until}). A duration counts back from now."
        )));
    }
    call.require_in_scope(filter.target.as_ref(), filter.user.as_ref())?;
    let (app, limit) = (call.app.clone(), asked.paging.limit);
    if export::is_wanted(&call.headers) {
        let rows = move |filter| {
            let page = page(app.clone(), filter, LARGEST_PAGE);
            async {
                page.await
                    .map(|(records, next)| (records.iter().map(|one| json!(one)).collect(), next))
            }
        };
        return export::stream(COLUMNS, filter, rows).await;
    }
    let (items, next) = page(app, filter, limit).await?;
    let next_cursor = next.and_then(|filter| Some(filter.after?.to_string()));
    Ok(Json(AuditPage { items, next_cursor }).into_response())
}

/// A page, and the filter for the next.
async fn page(
    app: Arc<App>,
    mut filter: AuditFilter,
    limit: usize,
) -> Result<(Vec<AuditRecord>, Option<AuditFilter>), Error> {
    let page = app.ledger.audit(filter.clone(), limit).await?;
    filter.after = page.items.last().map(|last| last.seq);
    let records = page.items.into_iter().map(AuditRecord::from);
    Ok((records.collect(), page.has_more.then_some(filter)))
}
