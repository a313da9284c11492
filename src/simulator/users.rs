//! Reading users, and their access to the controller and its clouds.

use serde_json::{Value, json};

use super::Place;
use super::changes::usable_before_4;
use super::rpc::Caller;
use super::traffic::Call;
use super::wire::{
    EVERYONE, Error, Outcome, SOME_TIME, array_or_null, cloud_of, each_entity, is_local, list,
    user_of, wrap,
};
use super::world::{Status, User, World};

/// Only a superuser may ask about someone else.
fn subject<'a>(caller: &Caller, tag: &'a str) -> Outcome<&'a str> {
    let user = user_of(tag)?;
    if caller.is_superuser || user == caller.name {
        Ok(user)
    } else {
        Err(Error::denied())
    }
}

/// `controller/controller.go`
pub(super) fn controller_access(world: &World, caller: &Caller, call: &Call) -> Outcome {
    each_entity(&call.params, |tag| {
        let user = subject(caller, tag)?;
        let access = if world.release.is_4() {
            let is_barred = matches!(world.status(user), Some(Status::Disabled | Status::Removed));
            let access = world.inherited_level(&Place::Controller, user);
            access.filter(|_| !is_barred).ok_or_else(|| {
                Error::plain(format!("access not found for {user:?} on {:?}", world.uuid))
            })?
        } else {
            usable_before_4(world, user)?;
            let access = world.level(&Place::Controller, user);
            access.ok_or_else(|| Error::not_found(format!("controller user {user:?} not found")))?
        };
        Ok(json!({"user-tag": format!("user-{user}"), "access": access}))
    })
}

/// `usermanager/usermanager.go`. Named users are answered in order, and `include-disabled` matters
/// only when none is named. A removed user looks like one who never existed.
pub(super) fn user_info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let is_4 = world.release.is_4();
    if list(&call.params, "entities")?.is_empty() {
        let include_disabled = call.params["include-disabled"] == true;
        let results = world
            .users
            .values()
            .filter(|user| caller.is_superuser || user.name == caller.name)
            .filter(|user| match user.status {
                Status::Active => true,
                Status::Disabled => include_disabled,
                Status::Removed => false,
            })
            .map(|user| wrap("result", describe(world, user)));
        return Ok(wrap("results", array_or_null(results.collect())));
    }
    each_entity(&call.params, |tag| {
        let name = subject(caller, tag)?;
        match world.users.get(&world.key(name)) {
            Some(user) if user.status != Status::Removed => Ok(describe(world, user)),
            _ if is_4 => {
                let without_domain = name.split('@').next().unwrap_or(name);
                let message = format!("user {without_domain:?} not found");
                Err(Error::coded(message, "user not found"))
            }
            _ if is_local(name) => Err(Error::denied()),
            _ => {
                let name = name.to_owned();
                let status = Status::Active;
                Ok(describe(world, &User { name, status }))
            }
        }
    })
}

fn describe(world: &World, user: &User) -> Value {
    let disabled = user.status == Status::Disabled;
    let access = world.inherited_level(&Place::Controller, &user.name);
    json!({
        "username": user.name,
        "display-name": "",
        "access": access.filter(|_| !disabled).unwrap_or_default(),
        "created-by": "admin",
        "date-created": SOME_TIME,
        "disabled": disabled,
    })
}

fn cloud_details() -> Value {
    json!({"type": "ec2", "auth-types": ["access-key"], "regions": [{"name": "us-east-1"}]})
}

/// `cloud/cloud.go`
pub(super) fn clouds(world: &World, caller: &Caller, _: &Call) -> Outcome {
    let clouds = world
        .clouds
        .iter()
        .filter(|name| {
            caller.is_superuser || world.level(&Place::cloud(name), caller.name).is_some()
        })
        .map(|name| (format!("cloud-{name}"), cloud_details()))
        .collect::<serde_json::Map<_, _>>();
    Ok(match clouds.is_empty() {
        true => json!({}),
        false => wrap("clouds", Value::Object(clouds)),
    })
}

/// `getCloudInfo` in `cloud/cloud.go`, and on 4 `ReadAllUserAccessForTarget` in
/// `domain/access/state/permission.go`.
pub(super) fn cloud_info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    each_entity(&call.params, |tag| {
        let name = cloud_of(tag)?;
        if !world.clouds.contains(name) {
            return Err(Error::not_found(format!("cloud {name:?} not found")));
        }
        let place = Place::cloud(name);
        let levels: Vec<(&str, &str)> = if world.release.is_4() {
            let users = world.users.values();
            users
                .filter(|user| user.status == Status::Active && user.name != EVERYONE)
                .filter_map(|user| Some((&*user.name, world.inherited_level(&place, &user.name)?)))
                .collect()
        } else {
            world
                .grants(&place)
                .filter(|grant| world.status(&grant.user) != Some(Status::Removed))
                .map(|grant| (&*grant.user, &*grant.level))
                .collect()
        };
        let sees_all = caller.is_superuser || world.is_admin(&place, caller.name);
        let users: Vec<_> = levels
            .into_iter()
            .filter(|(user, _)| sees_all || *user == caller.name)
            .map(|(user, level)| json!({"user": user, "display-name": "", "access": level}))
            .collect();
        if users.is_empty() {
            return Err(Error::denied());
        }
        let mut info = cloud_details();
        info["users"] = Value::Array(users);
        Ok(info)
    })
}
