//! The routes that users and groups have alike.

use async_trait::async_trait;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::Value;

use super::error::Refusal;
use super::filter;
use super::patch::Patch;
use super::schema::{Schema, text};
use super::search::{LARGEST_PAGE, Search, Selection};
use super::wire::{Answer, Call, Id, Object, answer, list_of, read_body};
use crate::access::{Error, Origin};
use crate::api::app::App;
use crate::ledger::teams::{MEMBERS_PER_PAGE, Pick};

/// From a resource, or from nothing for a new one, to what becomes of it. `None` deletes it.
pub(super) type Edit<'a> = &'a (dyn Fn(Object) -> Result<Option<Object>, Refusal> + Sync);

#[async_trait]
pub(super) trait Resource: 'static {
    const SCHEMA: Schema;

    async fn count(app: &App, pick: &Pick) -> Result<usize, Error>;

    /// Oldest first. It may give fewer than `limit` although there are more.
    async fn page(
        app: &App,
        pick: &Pick,
        window: (usize, usize),
        with_members: bool,
    ) -> Result<Vec<Object>, Error>;

    async fn change(
        app: &App,
        origin: &Origin,
        id: Option<&str>,
        edit: Edit<'_>,
    ) -> Result<Option<Object>, Refusal>;

    /// Refuses a PATCH whose result could not be stored as it is.
    fn require_storable(_resource: &Object) -> Result<(), Refusal> {
        Ok(())
    }
}

/// A page, and how many resources match in all.
async fn find<R: Resource>(
    app: &App,
    search: &Search,
    skipped: usize,
    count: usize,
) -> Result<(Vec<Value>, usize), Error> {
    let (schema, selection) = (&R::SCHEMA, &search.selection);
    let shows_members = selection.shows(schema, "members", None);
    let (pick, is_exact) =
        (search.filter.as_ref()).map_or((Pick::All, true), |one| filter::pick(schema, one));
    let (found, total) = match search.filter.as_ref().filter(|_| !is_exact) {
        None => (
            R::page(app, &pick, (skipped, count), shows_members).await?,
            R::count(app, &pick).await?,
        ),
        Some(filter) => {
            let (mut found, mut total, mut seen, mut room) = (Vec::new(), 0, 0, MEMBERS_PER_PAGE);
            loop {
                let page = R::page(
                    app,
                    &pick,
                    (seen, LARGEST_PAGE),
                    shows_members || search.filters_members,
                )
                .await?;
                if page.is_empty() {
                    break (found, total);
                }
                seen += page.len();
                for resource in page
                    .into_iter()
                    .filter(|one| filter::matches(schema, filter, one))
                {
                    total += 1;
                    if total > skipped && found.len() < count && room > 0 {
                        let members = resource.get("members").and_then(Value::as_array);
                        room = room.saturating_sub(members.map_or(0, Vec::len));
                        found.push(resource);
                    }
                }
            }
        }
    };
    Ok((
        found
            .into_iter()
            .map(|one| selection.apply(schema, one))
            .collect(),
        total,
    ))
}

async fn answer_search<R: Resource>(app: &App, asked: &Object) -> Answer {
    let search = Search::parse(asked)?;
    let (found, total) = find::<R>(app, &search, search.start - 1, search.count).await?;
    Ok(list_of(found, search.start, total))
}

pub(super) async fn list<R: Resource>(call: Call) -> Answer {
    answer_search::<R>(&call.app, &call.query.0).await
}

pub(super) async fn search<R: Resource>(call: Call, body: Body) -> Answer {
    answer_search::<R>(&call.app, &read_body(&call, body).await?).await
}

/// All of the first kind come before those of the second.
pub(super) async fn search_both<A: Resource, B: Resource>(call: Call, body: Body) -> Answer {
    let search = Search::parse(&read_body(&call, body).await?)?;
    let skipped = search.start - 1;
    let (mut found, firsts) = find::<A>(&call.app, &search, skipped, search.count).await?;
    let (skipped, room) = (skipped.saturating_sub(firsts), search.count - found.len());
    let (more, seconds) = find::<B>(&call.app, &search, skipped, room).await?;
    found.extend(more);
    Ok(list_of(found, search.start, firsts + seconds))
}

pub(super) async fn read<R: Resource>(call: Call<Id>) -> Answer {
    let (selection, pick) = (
        Selection::parse(&call.query.0)?,
        Pick::Id(call.path.0.clone()),
    );
    let found = R::page(
        &call.app,
        &pick,
        (0, 1),
        selection.shows(&R::SCHEMA, "members", None),
    )
    .await?
    .pop();
    let found = found.ok_or_else(|| Refusal::not_found(R::SCHEMA.name))?;
    Ok(answer(StatusCode::OK, selection.apply(&R::SCHEMA, found)))
}

async fn write<R: Resource, P>(call: &Call<P>, id: Option<&str>, edit: Edit<'_>) -> Answer {
    let selection = Selection::parse(&call.query.0)?;
    let Some(resource) = R::change(&call.app, &call.origin(), id, edit).await? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let location = R::SCHEMA.location(&text(&resource, "id").unwrap_or_default());
    let status = id.map_or(StatusCode::CREATED, |_| StatusCode::OK);
    let answer = answer(status, selection.apply(&R::SCHEMA, resource));
    Ok(([(header::LOCATION, location)], answer).into_response())
}

pub(super) async fn create<R: Resource>(call: Call, body: Body) -> Answer {
    let sent = R::SCHEMA.clean(&read_body(&call, body).await?)?;
    write::<R, _>(&call, None, &|_| Ok(Some(sent.clone()))).await
}

pub(super) async fn replace<R: Resource>(call: Call<Id>, body: Body) -> Answer {
    let sent = R::SCHEMA.clean(&read_body(&call, body).await?)?;
    write::<R, _>(&call, Some(&call.path.0), &|_| Ok(Some(sent.clone()))).await
}

pub(super) async fn patch<R: Resource>(call: Call<Id>, body: Body) -> Answer {
    let patch = Patch::parse(&R::SCHEMA, &read_body(&call, body).await?)?;
    let edit = |resource| {
        let patched = patch.apply(resource)?;
        R::require_storable(&patched).map(|()| Some(patched))
    };
    write::<R, _>(&call, Some(&call.path.0), &edit).await
}

pub(super) async fn delete<R: Resource>(call: Call<Id>) -> Answer {
    write::<R, _>(&call, Some(&call.path.0), &|_| Ok(None)).await
}
