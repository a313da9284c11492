//! The audit trail.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::access::{Error, TargetId, UserName};
use crate::api::call::Reader;
use crate::api::params::{AuditFilters, LARGEST_PAGE, Paging, RecordFilters, parse_time};
use crate::api::views::{AuditPage, AuditRecord};
use crate::api::{App, export};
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
];

/// Read the audit trail
///
/// Oldest first. With `Accept: text/csv`, all records that match.
#[utoipa::path(get, path = "/v1/audit", tag = "audit", params(RecordFilters, AuditFilters, Paging),
    responses((status = 200, description = "A page of records.", content((AuditPage = "application/json"), (String = "text/csv")))),
)]
pub(super) async fn list_audit(call: Reader) -> Result<Response, Error> {
    let params = &call.params;
    let filter = AuditFilter {
        user: params.get("user", UserName::parse)?,
        target: params.get("target_id", TargetId::parse)?,
        manager: params.name("manager")?,
        request_id: params.name("request_id")?,
        since: params.get("since", parse_time)?,
        until: params.get("until", parse_time)?,
        scope: call.caller.scope.clone(),
        after: params.cursor(|id| id.parse().ok())?.unwrap_or_default(),
    };
    call.require_in_scope(filter.target.as_ref())?;
    let (app, limit) = (call.app.clone(), params.limit()?);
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
    let next_cursor = next.map(|filter| filter.after.to_string());
    Ok(Json(AuditPage { items, next_cursor }).into_response())
}

/// A page, and the filter for the next.
async fn page(
    app: Arc<App>,
    mut filter: AuditFilter,
    limit: usize,
) -> Result<(Vec<AuditRecord>, Option<AuditFilter>), Error> {
    let page = app.directory.ledger.audit(filter.clone(), limit).await?;
    filter.after = page.items.last().map_or(filter.after, |last| last.id);
    let records = page.items.into_iter().map(AuditRecord::from);
    Ok((records.collect(), page.has_more.then_some(filter)))
}
