//! The access review: every grant in the ledger.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::written::DEFAULT_SET;
use crate::access::{
    ControllerName, Error, Holder, Kind, Level, SetName, State, TargetId, TargetKey, Text, UserName,
};
use crate::api::app::App;
use crate::api::export;
use crate::api::incoming::Reader;
use crate::api::params::{Cursor, Deadline, LARGEST_PAGE, Paging, query};
use crate::api::views::{Grant, GrantPage, Viewer};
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
    "group",
    "pattern",
];

query! {
    pub(super) struct GrantsQuery {
        /// Only this user.
        user: Option<UserName>,
        /// Only this target.
        target_id: Option<TargetId>,
        /// Only this manager.
        manager: Option<Text>,
        /// Only this set.
        set: Option<SetName>,
        /// Only `model`, `offer`, `cloud` or `controller`.
        kind: Option<Kind>,
        /// Only grants in this state.
        state: Option<State>,
        /// Only grants whose live level is at least this, on the kinds that have it.
        access: Option<Level>,
        /// Only this controller.
        controller: Option<ControllerName>,
        /// Only grants with a claim that ends before this.
        expires_before: Deadline,
        paging: Paging<(TargetKey, UserName)>,
    }
}

impl GrantsQuery {
    /// An empty list would pass for an answer.
    fn require_consistent(&self) -> Result<(), Error> {
        let target = self.target_id.as_ref();
        if let Some((level, kind)) = self.access.zip(target.map(TargetId::kind).or(self.kind)) {
            kind.level(level.as_str())
                .map_err(|error| error.at("access"))?;
        }
        match target.zip(self.controller.as_ref()) {
            Some((target, name)) if target.controller != *name => Err(Error::invalid(format!(
                "`target_id` is on {}, and `controller` is {name}. Leave one out.",
                target.controller
            ))),
            _ => Ok(()),
        }
    }
}

impl Cursor for (TargetKey, UserName) {
    fn decode(cursor: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        let (key, user) = text.split_once('~').filter(|_| !text.contains('\0'))?;
        Some((
            TargetKey::from_stored(key.to_owned()),
            UserName::parse(user).ok()?,
        ))
    }
}

/// List grants
///
/// Every grant in the ledger, outside access included, as last observed. With `Accept: text/csv`,
/// all that match, in one row for each claim.
#[utoipa::path(get, path = "/v1/grants", tag = "grants", params(GrantsQuery),
    responses((status = 200, description = "A page of grants.", content((GrantPage = "application/json"), (String = "text/csv")))),
)]
pub(super) async fn list_grants(call: Reader<(), GrantsQuery>) -> Result<Response, Error> {
    let asked = &call.query;
    asked.require_consistent()?;
    if let Some(name) = &asked.controller {
        call.app.require_known(name, &call.caller.scope).await?;
    }
    let filter = GrantFilter {
        user: asked.user.clone(),
        target: asked.target_id.clone(),
        kind: asked.kind,
        manager: asked.manager.clone(),
        set: asked.set.clone(),
        state: asked.state,
        access: asked.access,
        controller: asked.controller.clone(),
        expires_before: asked.expires_before.0,
        scope: call.caller.scope.clone(),
        after: asked.paging.after.clone(),
    };
    call.require_in_scope(filter.target.as_ref(), filter.user.as_ref())?;
    let holder = Holder {
        manager: call.caller.manager.clone(),
        set: filter
            .set
            .clone()
            .map_or_else(|| SetName::parse(DEFAULT_SET), Ok)?,
    };
    let (app, limit) = (call.app.clone(), asked.paging.limit);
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

/// A page, and the filter for the next.
async fn page(
    app: Arc<App>,
    holder: Holder,
    mut filter: GrantFilter,
    limit: usize,
) -> Result<(Vec<Grant>, Option<GrantFilter>), Error> {
    let page = app.ledger.grants(filter.clone(), limit).await?;
    let viewer = Viewer {
        scope: &filter.scope,
        holder: &holder,
        protection: &app.protection,
    };
    let last = page.items.last();
    filter.after = last.map(|last| (last.record.target.key.clone(), last.user.clone()));
    let grants = page
        .items
        .iter()
        .map(|one| viewer.listed(&one.record, &one.user, &one.grant, &one.uninterpreted));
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
        let fields = [claim, &claim["via"]].map(Value::as_object);
        for (field, value) in fields.into_iter().flatten().flatten() {
            row[field] = value.clone();
        }
        row
    };
    match claims.is_empty() {
        true => vec![shared],
        false => claims.iter().map(with_claim).collect(),
    }
}
