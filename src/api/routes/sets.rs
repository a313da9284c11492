//! A whole set of one manager.

use axum::Json;
use axum::body::Body;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::written::{status, tagged};
use crate::access::{Error, Holder, Request, SetName, State, Text, free_text};
use crate::api::bodies::{NewSet, Transfer};
use crate::api::etag::ETag;
use crate::api::incoming::{Admin, Incoming, Reader, Writer};
use crate::api::params::{
    Conditional, Cursor, Holding, Paging, Remark, Revalidating, SetPath, WriteParts, Writing, query,
};
use crate::api::views::{Set, SetPage, SetResult};
use crate::teams::{Allowances, Report, SetOutcome};

query! {
    pub(super) struct SetsQuery {
        /// Only this manager's.
        manager: Option<Text>,
        paging: Paging<Holder>,
    }
}

query! {
    pub(super) struct SetQuery {
        /// Whose set it is. The default is the caller's own manager.
        manager: Option<Text>,
    }
}

query! {
    pub(super) struct SetWriting {
        /// Act as this manager. Takes the admin role.
        manager: Option<Text>,
        writing: Writing,
        /// Why, for the audit trail.
        reason: Remark,
    }
}

query! {
    pub(super) struct Declaring {
        set_writing: SetWriting,
        /// Take over the users' outside access, so that it can be lowered. Takes the admin role.
        import: bool,
        /// Go ahead even if over half of the set's grants, and more than 10, are dropped.
        allow_mass_removal: bool,
        /// Bring back the claims that a revoke or an offboarding has ended. Takes the admin role.
        restore: bool,
    }
}

impl Cursor for Holder {
    fn decode(cursor: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        let (set, manager) = text.split_once('~')?;
        Some(Self {
            manager: free_text(manager).ok()??,
            set: SetName::parse(set).ok()?,
        })
    }
}

fn request<const ROLE: usize, Q>(
    call: &Incoming<ROLE, SetPath, Q>,
    query: &SetWriting,
    import: bool,
) -> Result<Request, Error> {
    let parts = WriteParts {
        holding: Holding {
            set: None,
            manager: query.manager.clone(),
        },
        writing: query.writing.clone(),
        reason: query.reason.clone(),
        import,
        take_over: false,
    };
    call.request_of(parts, &call.path.set.to_string())
}

fn answer(request: &Request, outcome: SetOutcome) -> Response {
    let (tag, is_pending) = (
        outcome.shown.tag.clone(),
        outcome.shown.state() == State::Pending,
    );
    let result = SetResult::new(request.options.dry_run, outcome);
    tagged(
        status(request, is_pending),
        ETag::new(tag, &result.set),
        result,
    )
}

/// List sets
///
/// Every manager's sets that have a claim or a document.
#[utoipa::path(get, path = "/v1/sets", tag = "sets", params(SetsQuery),
    responses((status = 200, body = SetPage, description = "A page of sets.")),
)]
pub(super) async fn list_sets(call: Reader<(), SetsQuery>) -> Result<Json<SetPage>, Error> {
    let SetsQuery { manager, paging } = &call.query;
    let (teams, after) = (&call.app.teams, paging.after.clone());
    let page = teams
        .list(manager.as_ref(), &call.caller.scope, after, paging.limit)
        .await?;
    let last = page
        .items
        .last()
        .filter(|_| page.has_more)
        .map(|last| &last.holder);
    Ok(Json(SetPage {
        next_cursor: last.map(|Holder { manager, set }| {
            BASE64_URL_SAFE_NO_PAD.encode(format!("{set}~{manager}"))
        }),
        items: page.items.into_iter().map(Into::into).collect(),
    }))
}

/// Read a set
///
/// Its document, or an undeclared set's claims in that form, and how far Juju was last seen to agree.
#[utoipa::path(get, path = "/v1/sets/{set}", tag = "sets", params(SetPath, SetQuery, Revalidating),
    responses(
        (status = 200, body = Set, description = "The set.", headers(("ETag" = String))),
        (status = 304, description = "Nothing has changed.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn get_set(call: Reader<SetPath, SetQuery>) -> Result<Response, Error> {
    let holder = Holder {
        manager: call
            .query
            .manager
            .as_ref()
            .unwrap_or(&call.caller.manager)
            .clone(),
        set: call.path.set.clone(),
    };
    let shown = call.app.teams.show(&holder, &call.caller.scope).await?;
    Ok(call.shown(shown.tag.clone(), Set::from(shown)))
}

/// Declare a set
///
/// The gateway keeps the document true as groups and targets change, and ends the set's other claims.
/// A dry run answers with `plan`, and with the ETag of the set as it stands. Takes the writer role.
#[utoipa::path(put, path = "/v1/sets/{set}", tag = "sets", request_body = NewSet,
    params(SetPath, Declaring, Conditional),
    responses(
        (status = 200, body = SetResult, description = "The set.", headers(("ETag" = String))),
        (status = 202, body = SetResult, description = "The document is recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn put_set(
    call: Writer<SetPath, Declaring>,
    body: Body,
) -> Result<Response, Error> {
    let request = request(&call, &call.query.set_writing, call.query.import)?;
    let draft = call.json::<NewSet>(body).await?.parse(&call.path.set)?;
    let allowances = Allowances {
        mass_removal: call.query.allow_mass_removal,
        restore: call.query.restore,
    };
    let outcome = call.app.teams.declare(&request, &draft, allowances).await?;
    Ok(answer(&request, outcome))
}

/// Delete a set
///
/// Releases all of it, declared or not. Takes the writer role.
#[utoipa::path(delete, path = "/v1/sets/{set}", tag = "sets", params(SetPath, SetWriting, Conditional),
    responses(
        (status = 200, body = SetResult, description = "The empty set.", headers(("ETag" = String))),
        (status = 202, body = SetResult, description = "The deletion is recorded, and a job will finish it.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn delete_set(
    call: Writer<SetPath, SetWriting>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let request = request(&call, &call.query, false)?;
    Ok(answer(&request, call.app.teams.delete(&request).await?))
}

/// Hand a set to another manager
///
/// Nothing moves in Juju. A declared set is frozen until its new manager puts it. Takes the admin
/// role, and a token that is not narrowed.
#[utoipa::path(post, path = "/v1/sets/{set}/transfer", tag = "sets", request_body = Transfer,
    params(SetPath, SetWriting, Conditional),
    responses((status = 200, body = SetResult, description = "The set.", headers(("ETag" = String)))),
)]
pub(super) async fn transfer_set(
    call: Admin<SetPath, SetWriting>,
    body: Body,
) -> Result<Response, Error> {
    let request = request(&call, &call.query, false)?;
    let to = call.json::<Transfer>(body).await?.parse()?;
    let outcome = SetOutcome {
        shown: call.app.teams.transfer(&request, &to).await?,
        report: Report::default(),
        preview: None,
    };
    let mut response = answer(&request, outcome);
    // Whatever is pending was so before.
    *response.status_mut() = status(&request, false);
    Ok(response)
}
