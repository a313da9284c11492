//! Groups, between SCIM's form and the gateway's.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::error::Refusal;
use super::resource::{Edit, Resource};
use super::schema::{GROUP, Schema, USER, text};
use super::wire::Object;
use crate::access::teams::{Group, GroupName};
use crate::access::{Error, Origin};
use crate::api::app::App;
use crate::ledger::teams::Pick;
use crate::teams::GroupProfile;

pub(super) struct Groups;

fn resource(group: &Group) -> Object {
    let resource = Object::from_iter([
        ("displayName".into(), group.name.display_name().into()),
        ("externalId".into(), group.external_id.as_deref().into()),
        (
            "members".into(),
            group
                .members
                .keys()
                .map(|id| json!({"value": id, "$ref": USER.location(id)}))
                .collect(),
        ),
    ]);
    GROUP.complete(resource, &group.id, (group.created_at, group.changed_at))
}

fn profile(resource: &Object) -> Result<GroupProfile, Refusal> {
    let name = GroupName::provisioned(&GROUP.require_name(resource)?);
    let members = resource
        .get("members")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let members =
        Vec::from_iter(members.filter_map(|member| member["value"].as_str().map(Into::into)));
    Ok(GroupProfile {
        name: name.map_err(|error| error.at("displayName"))?,
        external_id: text(resource, "externalId"),
        members,
    })
}

#[async_trait]
impl Resource for Groups {
    const SCHEMA: Schema = GROUP;

    async fn count(app: &App, pick: &Pick) -> Result<usize, Error> {
        app.ledger.teams_to_show().count_provisioned(pick).await
    }

    async fn page(
        app: &App,
        pick: &Pick,
        (skipped, limit): (usize, usize),
        with_members: bool,
    ) -> Result<Vec<Object>, Error> {
        let reader = app.ledger.teams_to_show();
        let mut groups = reader.provisioned(pick, skipped, limit).await?;
        if with_members {
            groups = reader.fill_page(groups).await?;
        }
        Ok(groups.iter().map(resource).collect())
    }

    async fn change(
        app: &App,
        origin: &Origin,
        id: Option<&str>,
        edit: Edit<'_>,
    ) -> Result<Option<Object>, Refusal> {
        let changing = app.teams.change_provisioned(origin, id, |old| {
            if id.is_some() && old.is_none() {
                return Err(Refusal::not_found(GROUP.name));
            }
            let new = edit(old.map(resource).unwrap_or_default())?;
            new.as_ref().map(profile).transpose()
        });
        Ok(changing.await?.as_ref().map(resource))
    }
}
