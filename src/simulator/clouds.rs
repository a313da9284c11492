//! Reading clouds and their users (`cloud/cloud.go`).

use std::collections::BTreeMap;
use std::iter;

use serde_json::{Map, Value, json};

use super::call::Call;
use super::caller::{Caller, require};
use super::place::Place;
use super::records::Status;
use super::wire::{
    EVERYONE, Error, Outcome, cloud_of, each_entity, is_local, matches_pattern, wrap,
};
use super::world::World;

fn details() -> Value {
    json!({"type": "ec2", "auth-types": ["access-key"], "regions": [{"name": "us-east-1"}]})
}

/// `canAccessCloud`. On 4, having no level is an error.
fn own_level<'a>(world: &'a World, caller: &Caller, cloud: &str) -> Outcome<Option<&'a str>> {
    let user = &caller.name;
    match world.level(&Place::cloud(cloud), user) {
        None if world.release.is_4() => Err(Error::plain(format!(
            "access not found for {user:?} on {cloud:?}"
        ))),
        level => Ok(level),
    }
}

pub(super) fn list(world: &World, caller: &Caller, _: &Call) -> Outcome {
    let is_superuser = caller.is_superuser()?;
    let mut clouds = Map::new();
    for name in &world.clouds {
        if is_superuser || own_level(world, caller, name)?.is_some() {
            let mut view = details();
            if *name == world.controller_cloud {
                view["is-controller-cloud"] = true.into();
            }
            clouds.insert(format!("cloud-{name}"), view);
        }
    }
    Ok(match clouds.is_empty() {
        true => json!({}),
        false => wrap("clouds", Value::Object(clouds)),
    })
}

/// `getCloudInfo`
pub(super) fn info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    each_entity(&call.params, |tag| {
        let name = cloud_of(tag)?;
        let sees_all = caller.is_superuser()? || own_level(world, caller, name)? == Some("admin");
        if !world.clouds.contains(name) {
            return Err(Error::not_found(format!("cloud {name:?} not found")));
        }
        let levels = match world.release.is_4() {
            true => levels_on_4(world, name)?,
            false => levels_before_4(world, name),
        };
        let users: Vec<_> = levels
            .into_iter()
            .filter(|(user, _)| sees_all || *user == caller.name)
            .map(|(user, level)| json!({"user": user, "display-name": "", "access": level}))
            .collect();
        require(!users.is_empty())?;
        let mut info = details();
        info["users"] = Value::Array(users);
        Ok(info)
    })
}

/// `usersPermissions` in `state/userpermission.go` takes the name as a regular expression. Of a
/// user's grants on the clouds that match, the last is shown.
fn levels_before_4<'a>(world: &'a World, name: &str) -> Vec<(&'a str, &'a str)> {
    let clouds = world.clouds.iter();
    let levels: BTreeMap<_, _> = clouds
        .filter(|cloud| matches_pattern(name, cloud))
        .flat_map(|cloud| world.grants(&Place::cloud(cloud)))
        .filter(|grant| world.status(&grant.user) != Some(Status::Removed))
        .map(|grant| (&*grant.user, &*grant.level))
        .collect();
    levels.into_iter().collect()
}

/// `ReadAllUserAccessForTarget` in `domain/access/state/permission.go`. A grant to
/// `everyone@external` is shown on every record of an external user, disabled and removed ones too.
fn levels_on_4<'a>(world: &'a World, name: &str) -> Outcome<Vec<(&'a str, &'a str)>> {
    let place = Place::cloud(name);
    let shared = world.level(&place, EVERYONE);
    let mut levels: Vec<_> = world
        .grants(&place)
        .filter(|grant| world.is_active(&grant.user) && (shared.is_none() || is_local(&grant.user)))
        .map(|grant| (&*grant.user, &*grant.level))
        .collect();
    let Some(shared) = shared else {
        return match levels.is_empty() {
            true => Err(Error::plain(format!(
                "for cloud {name:?}: permission not found"
            ))),
            false => Ok(levels),
        };
    };
    let users = world.users.values();
    for user in users.filter(|user| !is_local(&user.name) && user.name != EVERYONE) {
        levels.extend(iter::repeat_n((&*user.name, shared), user.removals));
        if !user.removed {
            let level = place.higher(world.level(&place, &user.name), Some(shared));
            levels.push((&user.name, level.unwrap_or(shared)));
        }
    }
    Ok(levels)
}
