//! Groups and their members.

use axum::Json;
use axum::body::Body;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::written::{DEFAULT_SET, status, tagged};
use crate::access::teams::GroupName;
use crate::access::{Error, rights};
use crate::api::bodies::{MemberTerms, NewGroup};
use crate::api::etag::ETag;
use crate::api::incoming::{Admin, Reader};
use crate::api::params::{
    Conditional, Cursor, GroupPath, MemberPath, Paging, Recording, Revalidating, WriteQuery, query,
};
use crate::api::views::{Effects, Group, GroupPage, GroupResult};
use crate::teams::{GroupChange, GroupOutcome, group_not_found};

query! {
    pub(super) struct GroupsQuery {
        paging: Paging<GroupName>,
    }
}

query! {
    pub(super) struct GroupReplacing {
        writing: Recording,
        /// Go ahead even if over half of the members, and more than 10, are dropped.
        allow_mass_removal: bool,
    }
}

impl Cursor for GroupName {
    fn decode(cursor: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        Self::parse(&text).ok()
    }
}

async fn write_group<P, Q>(
    call: &Admin<P, Q>,
    (name, query): (&GroupName, &Recording),
    change: GroupChange,
) -> Result<Response, Error> {
    let request = call.request_of(query.parts(), DEFAULT_SET)?;
    let GroupOutcome {
        group,
        report,
        is_pending,
    } = call.app.teams.change_group(&request, name, change).await?;
    let now = call.app.clock.now();
    let result = GroupResult {
        group: Group::new(&group, now, &call.caller.scope),
        effects: Effects::of_report(query.dry_run, report),
    };
    let tag = ETag::new(group.tag(now), &result.group);
    Ok(tagged(status(&request, is_pending), tag, result))
}

/// List groups
///
/// With their members. A page of large groups holds fewer than `limit`.
#[utoipa::path(get, path = "/v1/groups", tag = "groups", params(GroupsQuery),
    responses((status = 200, body = GroupPage, description = "A page of groups.")),
)]
pub(super) async fn list_groups(call: Reader<(), GroupsQuery>) -> Result<Json<GroupPage>, Error> {
    let (Paging { after, limit }, now) = (&call.query.paging, call.app.clock.now());
    let page = call
        .app
        .ledger
        .teams_to_show()
        .group_page(after.as_ref(), *limit)
        .await?;
    let last = page.items.last().filter(|_| page.has_more);
    Ok(Json(GroupPage {
        items: page
            .items
            .iter()
            .map(|one| Group::new(one, now, &call.caller.scope))
            .collect(),
        next_cursor: last.map(|last| BASE64_URL_SAFE_NO_PAD.encode(last.name.to_string())),
    }))
}

/// Read a group
#[utoipa::path(get, path = "/v1/groups/{group}", tag = "groups", params(GroupPath, Revalidating),
    responses(
        (status = 200, body = Group, description = "The group.", headers(("ETag" = String))),
        (status = 304, description = "Nothing has changed.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn get_group(call: Reader<GroupPath, ()>) -> Result<Response, Error> {
    let (name, now) = (&call.path.group, call.app.clock.now());
    let group = call.app.ledger.teams_to_show().group(name).await?;
    let group = group.ok_or_else(|| group_not_found(name))?;
    Ok(call.shown(group.tag(now), Group::new(&group, now, &call.caller.scope)))
}

/// Make a group, or replace its members
///
/// Every set that binds the group follows. Takes the admin role, and a token that is not narrowed.
#[utoipa::path(put, path = "/v1/groups/{group}", tag = "groups", request_body = NewGroup,
    params(GroupPath, GroupReplacing, Conditional),
    responses(
        (status = 200, body = GroupResult, description = "The group.", headers(("ETag" = String))),
        (status = 202, body = GroupResult, description = "The members are recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn put_group(
    call: Admin<GroupPath, GroupReplacing>,
    body: Body,
) -> Result<Response, Error> {
    rights::require_group_write(&call.caller)?;
    let change = GroupChange::Replace {
        members: call
            .json::<NewGroup>(body)
            .await?
            .parse(call.app.clock.now())?,
        allow_mass_removal: call.query.allow_mass_removal,
    };
    write_group(&call, (&call.path.group, &call.query.writing), change).await
}

/// Delete a group
///
/// Its members lose what it gave them. Takes the admin role, and a token that is not narrowed.
#[utoipa::path(delete, path = "/v1/groups/{group}", tag = "groups", params(GroupPath, Recording, Conditional),
    responses(
        (status = 200, body = GroupResult, description = "The empty group.", headers(("ETag" = String))),
        (status = 202, body = GroupResult, description = "The group is deleted, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn delete_group(
    call: Admin<GroupPath, Recording>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    write_group(&call, (&call.path.group, &call.query), GroupChange::Delete).await
}

/// Add a member, or change when their membership ends
///
/// The body may be left out. Takes the admin role, and a token that is not narrowed.
#[utoipa::path(put, path = "/v1/groups/{group}/members/{user}", tag = "groups", request_body = MemberTerms,
    params(MemberPath, Recording, Conditional),
    responses(
        (status = 200, body = GroupResult, description = "The group.", headers(("ETag" = String))),
        (status = 202, body = GroupResult, description = "The member is recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn put_member(
    call: Admin<MemberPath, Recording>,
    body: Body,
) -> Result<Response, Error> {
    let terms: MemberTerms = call.optional_json(body).await?.unwrap_or_default();
    let (key, member) = terms.parse(&call.path.user, call.app.clock.now())?;
    write_group(
        &call,
        (&call.path.group, &call.query),
        GroupChange::Add(key, member),
    )
    .await
}

/// Remove a member
///
/// They keep what other groups and claims give. Takes the admin role, and a token that is not narrowed.
#[utoipa::path(delete, path = "/v1/groups/{group}/members/{user}", tag = "groups",
    params(MemberPath, Recording, Conditional),
    responses(
        (status = 200, body = GroupResult, description = "The group.", headers(("ETag" = String))),
        (status = 202, body = GroupResult, description = "The removal is recorded, and a job will finish the change.", headers(("ETag" = String))),
    ),
)]
pub(super) async fn delete_member(
    call: Admin<MemberPath, Recording>,
    body: Body,
) -> Result<Response, Error> {
    call.require_empty(body).await?;
    let change = GroupChange::Remove(call.path.user.clone());
    write_group(&call, (&call.path.group, &call.query), change).await
}
