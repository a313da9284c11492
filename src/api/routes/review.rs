//! The access review: every grant in the ledger.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::DEFAULT_SET;
use crate::access::{Error, Holder, Kind, SetName, State, TargetId, TargetKey, UserName, listing};
use crate::api::call::Reader;
use crate::api::params::{GrantFilters, LARGEST_PAGE, Paging, RecordFilters};
use crate::api::views::{Grant, GrantPage, Viewer};
use crate::api::{App, export};
use crate::ledger::GrantFilter;

const COLUMNS: &[&str] = &[
    "id",
    "kind",
    "target",
    "target_id",
    "target_uuid",
    "user",
    "live_access",
    "outside_access",
    "state",
    "protected",
    "observed_at",
    "manager",
    "set",
    "access",
    "expires_at",
    "reason",
    "actor",
    "on_behalf_of",
    "created_at",
];

/// List grants
///
/// Every grant in the ledger, outside access included, as last observed. With `Accept: text/csv`,
/// all that match, in one row for each claim.
#[utoipa::path(get, path = "/v1/grants", tag = "grants", params(RecordFilters, GrantFilters, Paging),
    responses((status = 200, description = "A page of grants.", content((GrantPage = "application/json"), (String = "text/csv")))),
)]
pub(super) async fn list_grants(call: Reader) -> Result<Response, Error> {
    let params = &call.params;
    let filter = GrantFilter {
        user: params.get("user", UserName::parse)?,
        target: params.get("target_id", TargetId::parse)?,
        kind: params.get("kind", Kind::parse)?,
        manager: params.name("manager")?,
        set: params.get("set", SetName::parse)?,
        state: params.get("state", |text| {
            State::named(text)
                .ok_or_else(|| Error::invalid(format!("Use one of: {}.", listing(State::ALL))))
        })?,
        scope: call.caller.scope.clone(),
        after: params.cursor(decode_cursor)?,
    };
    call.require_in_scope(filter.target.as_ref())?;
    let holder = Holder {
        manager: call.caller.manager.clone(),
        set: filter
            .set
            .clone()
            .map_or_else(|| SetName::parse(DEFAULT_SET), Ok)?,
    };
    let (app, limit) = (call.app.clone(), params.limit()?);
    if export::is_wanted(&call.headers) {
        let rows = move |filter| {
            let page = page(app.clone(), holder.clone(), filter, LARGEST_PAGE);
            async {
                page.await
                    .map(|(grants, next)| (grants.iter().flat_map(rows).collect(), next))
            }
        };
        return export::stream(COLUMNS, filter, rows).await;
    }
    let (items, next) = page(app, holder, filter, limit).await?;
    let last = next.and_then(|filter| filter.after);
    let next_cursor =
        last.map(|(key, user)| BASE64_URL_SAFE_NO_PAD.encode(format!("{key}~{user}")));
    Ok(Json(GrantPage { items, next_cursor }).into_response())
}

fn decode_cursor(cursor: &str) -> Option<(TargetKey, UserName)> {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    let (key, user) = text.split_once('~').filter(|_| !text.contains('\0'))?;
    Some((
        TargetKey::from_stored(key.to_owned()),
        UserName::parse(user).ok()?,
    ))
}

/// A page, and the filter for the next.
async fn page(
    app: Arc<App>,
    holder: Holder,
    mut filter: GrantFilter,
    limit: usize,
) -> Result<(Vec<Grant>, Option<GrantFilter>), Error> {
    let page = app.directory.ledger.grants(filter.clone(), limit).await?;
    let viewer = Viewer {
        holder: &holder,
        protection: &app.directory.protection,
    };
    let last = page.items.last();
    filter.after = last.map(|last| (last.record.target.key.clone(), last.user.clone()));
    let grants = page
        .items
        .iter()
        .map(|one| viewer.grant(&one.record, &one.user, &one.grant));
    Ok((grants.collect(), page.has_more.then_some(filter)))
}

/// One for each claim, or one in all if there is none.
fn rows(grant: &Grant) -> Vec<Value> {
    let mut shared = json!(grant);
    let Value::Array(claims) = shared["claims"].take() else {
        return Vec::new();
    };
    let with_claim = |claim: &Value| {
        let mut row = shared.clone();
        for (field, value) in claim.as_object().into_iter().flatten() {
            row[field] = value.clone();
        }
        row
    };
    match claims.is_empty() {
        true => vec![shared],
        false => claims.iter().map(with_claim).collect(),
    }
}
