//! Reading users, and their access to the controller.

use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::call::Call;
use super::caller::{Caller, require};
use super::place::Place;
use super::records::User;
use super::transitions::membership;
use super::wire::{
    Error, Outcome, array_or_null, each_entity, is_local, omit_empty, tags, user_of, wrap,
};
use super::world::World;

/// Only a superuser may ask about someone else.
fn subject<'a>(caller: &Caller, is_superuser: bool, tag: &'a str) -> Outcome<&'a str> {
    let user = user_of(tag)?;
    require(is_superuser || user == caller.name)?;
    Ok(user)
}

/// `controller/controller.go`
pub(super) fn controller_access(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let is_superuser = caller.is_superuser()?;
    let response = each_entity(&call.params, |tag| {
        let user = subject(caller, is_superuser, tag)?;
        let access = if world.release.is_4() {
            let access = world.level_shown_on_4(&Place::Controller, user);
            access.ok_or_else(|| {
                Error::plain(format!("access not found for {user:?} on {:?}", world.uuid))
            })?
        } else {
            world.usable_before_4(user)?;
            membership(world, &Place::Controller, user)?
        };
        Ok(json!({"user-tag": format!("user-{user}"), "access": access}))
    });
    response.map(omit_empty)
}

/// `usermanager/usermanager.go`. Named users are answered in order, and `include-disabled` matters
/// only when none is named. A removed user looks like one who never existed.
pub(super) fn user_info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let is_superuser = caller.is_superuser()?;
    if tags(&call.params)?.is_empty() {
        let include_disabled = call.params["include-disabled"] == true;
        let results = world
            .users
            .values()
            .filter(|user| is_superuser || user.name == caller.name)
            .filter(|user| !user.removed && (include_disabled || !user.disabled))
            .map(|user| wrap("result", describe(world, user)));
        return Ok(wrap("results", array_or_null(results.collect())));
    }
    each_entity(&call.params, |tag| {
        let name = subject(caller, is_superuser, tag)?;
        match world.existing_user(name) {
            Some(user) => Ok(describe(world, user)),
            None if world.release.is_4() => {
                let without_domain = name.split('@').next().unwrap_or(name);
                let message = format!("user {without_domain:?} not found");
                Err(Error::coded(message, "user not found"))
            }
            None if is_local(name) => Err(Error::denied()),
            None => Ok(describe_name(world, name)),
        }
    })
}

/// All that is said of an external user before 4.
fn describe_name(world: &World, name: &str) -> Value {
    let access = if world.release.is_4() {
        world.level_shown_on_4(&Place::Controller, name)
    } else {
        let access = world.inherited_level(&Place::Controller, name);
        access.filter(|_| world.is_active(name))
    };
    json!({
        "username": name,
        "display-name": "",
        "access": access.unwrap_or_default(),
        "created-by": "",
        "date-created": "0001-01-01T00:00:00Z",
        "disabled": false,
    })
}

fn describe(world: &World, user: &User) -> Value {
    let mut view = describe_name(world, &user.name);
    view["created-by"] = user.created_by.as_str().into();
    view["date-created"] = user
        .created
        .to_rfc3339_opts(SecondsFormat::AutoSi, true)
        .into();
    view["disabled"] = user.disabled.into();
    view
}
