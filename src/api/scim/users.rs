//! Users, between SCIM's form and the gateway's.

use async_trait::async_trait;
use serde_json::Value;

use super::error::Refusal;
use super::resource::{Edit, Resource};
use super::schema::{Schema, USER, text};
use super::wire::Object;
use crate::access::teams::{Person, Profile};
use crate::access::{Error, Origin};
use crate::api::app::App;
use crate::ledger::teams::Pick;

/// In characters, so that it fits a database's index.
const LONGEST_NAME: usize = 512;

pub(super) struct Users;

fn resource(person: &Person) -> Object {
    let Profile {
        login,
        external_id,
        is_active,
        attributes,
    } = &person.profile;
    let mut resource: Object = serde_json::from_str(attributes).unwrap_or_default();
    resource.extend([
        ("userName".into(), Value::from(&**login)),
        ("externalId".into(), external_id.as_deref().into()),
        ("active".into(), (*is_active).into()),
    ]);
    USER.complete(resource, &person.id, (person.created_at, person.changed_at))
}

/// A PUT that leaves `active` out changes nobody's access.
fn profile(resource: &Object, old: Option<&Person>) -> Result<Profile, Refusal> {
    let login = USER.require_name(resource)?;
    if login.chars().count() > LONGEST_NAME || login.contains(char::is_control) {
        let detail = format!(
            "`userName`: Use at most {LONGEST_NAME} characters, none of them a control character."
        );
        return Err(Refusal::invalid_value(detail));
    }
    let is_active = resource.get("active").and_then(Value::as_bool);
    let others = resource
        .iter()
        .filter(|(name, _)| ["displayName", "name", "emails"].contains(&name.as_str()));
    Ok(Profile {
        login,
        external_id: text(resource, "externalId"),
        is_active: is_active.unwrap_or(old.is_none_or(|old| old.profile.is_active)),
        attributes: Value::from_iter(others.map(|(name, value)| (name, value.clone()))).to_string(),
    })
}

#[async_trait]
impl Resource for Users {
    const SCHEMA: Schema = USER;

    async fn count(app: &App, pick: &Pick) -> Result<usize, Error> {
        app.ledger.teams_to_show().count_people(pick).await
    }

    async fn page(
        app: &App,
        pick: &Pick,
        (skipped, limit): (usize, usize),
        _: bool,
    ) -> Result<Vec<Object>, Error> {
        let people = app
            .ledger
            .teams_to_show()
            .people(pick, skipped, limit)
            .await?;
        Ok(people.iter().map(resource).collect())
    }

    async fn change(
        app: &App,
        origin: &Origin,
        id: Option<&str>,
        edit: Edit<'_>,
    ) -> Result<Option<Object>, Refusal> {
        let changing = app.teams.change_person(origin, id, |old| {
            if id.is_some() && old.is_none() {
                return Err(Refusal::not_found(USER.name));
            }
            let new = edit(old.map(resource).unwrap_or_default())?;
            new.map(|new| profile(&new, old)).transpose()
        });
        Ok(changing.await?.as_ref().map(resource))
    }

    fn require_storable(resource: &Object) -> Result<(), Refusal> {
        match resource.contains_key("active") {
            true => Ok(()),
            false => Err(Refusal::bad(
                "mutability",
                "`active` decides access, so it cannot be removed. Set it to true or false.",
            )),
        }
    }
}
