//! Effective access, now or in the past.

use std::sync::Arc;

use axum::Json;
use axum::http::HeaderValue;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::access::effective::{Caveat, Position, Question, Times};
use crate::access::{
    ControllerName, Error, Kind, Level, TargetId, TargetKey, Time, UserName, listing,
};
use crate::api::app::App;
use crate::api::export;
use crate::api::incoming::Reader;
use crate::api::params::{Cursor, LARGEST_PAGE, Paging, query};
use crate::api::views::{AccessPage, EffectiveAccess, notices};

const COLUMNS: &[&str] = &[
    "user",
    "target_id",
    "target_uuid",
    "access",
    "since",
    "until",
    "source",
    "via_access",
    "manager",
    "set",
    "group",
    "reason",
    "expires_at",
    "role",
    "controller",
    "through",
    "ending",
];

query! {
    pub(super) struct AccessQuery {
        /// Only this user, with all that they get from `everyone@external`.
        user: Option<UserName>,
        /// Only targets while they had this ID.
        target_id: Option<TargetId>,
        /// Only `model`, `offer`, `cloud` or `controller`.
        kind: Option<Kind>,
        /// Only this controller.
        controller: Option<ControllerName>,
        /// At least this level, on the kinds of target that have it.
        access: Option<Level>,
        /// Answer for this moment, instead of the present.
        at: Option<Time>,
        /// Each period that lasted beyond this time.
        since: Option<Time>,
        /// Each period that began before this time.
        until: Option<Time>,
        paging: Paging<Position>,
    }
}

impl Cursor for Position {
    fn decode(cursor: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        let (key, rest) = text.split_once('~').filter(|_| !text.contains('\0'))?;
        let (user, from) = rest.split_once('~')?;
        Some(Self {
            key: TargetKey::from_stored(key.to_owned()),
            user: UserName::parse(user).ok()?,
            from: from.parse().ok()?,
        })
    }
}

fn encode(Position { key, user, from }: Position) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{key}~{user}~{from}"))
}

/// List who has access, and why
///
/// Every way in that the ledger knows: now, `at` a moment, or from `since` to `until`. With
/// `Accept: text/csv`, all that match, in one row for each way.
#[utoipa::path(get, path = "/v1/access", tag = "audit", params(AccessQuery),
    responses((status = 200, description = "A page of access.", content((AccessPage = "application/json"), (String = "text/csv")))),
)]
pub(super) async fn list_access(call: Reader<(), AccessQuery>) -> Result<Response, Error> {
    let (asked, app) = (&call.query, call.app.clone());
    call.require_in_scope(asked.target_id.as_ref(), asked.user.as_ref())?;
    let now = app.clock.now();
    let times = Times {
        at: asked.at,
        since: asked.since,
        until: asked.until,
    };
    let question = Question {
        user: asked.user.clone(),
        target: asked.target_id.clone(),
        kind: asked.kind,
        controller: asked.controller.clone(),
        level: asked.access,
        window: times.window(now)?,
        scope: call.caller.scope.clone(),
    };
    let question = Arc::new(question.checked()?);
    if let Some(name) = &question.controller {
        app.require_known(name, &question.scope).await?;
    }
    let controllers = app.directory.controllers(&question.scope);
    let configured = Vec::from_iter(controllers.iter().map(|one| one.name().clone()));
    let (known_since, caveats) = app
        .ledger
        .access_caveats(&question, configured, now)
        .await?;
    let start = asked.paging.after.clone();
    if export::is_wanted(&call.headers) {
        let rows = move |start| {
            let page = page(app.clone(), question.clone(), start, LARGEST_PAGE);
            async {
                let (items, next) = page.await?;
                Ok((items.iter().flat_map(rows).collect(), next.map(Some)))
            }
        };
        let response = export::stream(COLUMNS, start, rows).await?;
        return Ok(with_caveats(response, known_since, &caveats));
    }
    let (items, next) = page(app, question, start, asked.paging.limit).await?;
    let page = AccessPage {
        items,
        next_cursor: next.map(encode),
        known_since,
        warnings: notices(caveats),
    };
    Ok(Json(page).into_response())
}

/// A page, and where the next starts.
async fn page(
    app: Arc<App>,
    question: Arc<Question>,
    start: Option<Position>,
    limit: usize,
) -> Result<(Vec<EffectiveAccess>, Option<Position>), Error> {
    let page = app.ledger.access(&question, start, limit).await?;
    let last = page.items.last().filter(|_| page.has_more);
    let next = last.map(|last| last.position(question.window));
    Ok((page.items.iter().map(EffectiveAccess::from).collect(), next))
}

/// One for each way in.
fn rows(item: &EffectiveAccess) -> Vec<Value> {
    let mut shared = json!(item);
    let Value::Array(ways) = shared["via"].take() else {
        return Vec::new();
    };
    let with_way = |mut way: Value| {
        way["via_access"] = way["access"].take();
        for (field, value) in shared.as_object().into_iter().flatten() {
            way[field] = value.clone();
        }
        way
    };
    ways.into_iter().map(with_way).collect()
}

/// A CSV file has no place for them.
fn with_caveats(mut response: Response, known_since: Time, caveats: &[Caveat]) -> Response {
    let codes = std::collections::BTreeSet::from_iter(caveats.iter().map(|one| one.code));
    let since = known_since.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true);
    for (name, text) in [("x-known-since", since), ("x-warnings", listing(codes))] {
        if let Ok(value) = HeaderValue::try_from(text) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
