//! Adding, disabling, enabling and removing users (`usermanager/usermanager.go`).

use serde_json::json;

use super::call::Call;
use super::caller::{Caller, require};
use super::place::Place;
use super::records::Status;
use super::wire::{
    Error, Outcome, error_results, is_local, is_user_name, list, tags, text, user_of, wrap,
};
use super::world::World;

const CONTROLLER_OWNER: &str = "admin";

pub(super) fn add(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    require(caller.is_superuser()?)?;
    let results = list(&call.params, "users")?.iter().map(|user| {
        let (name, password) = (text(user, "username"), text(user, "password"));
        if let Err(error) = check_new_name(world, name) {
            return error.into_item();
        }
        world.add_user(name, &caller.name);
        world.user_mut(name).own_password = Some(password.to_owned());
        json!({"tag": format!("user-{name}")})
    });
    Ok(wrap("results", results.collect()))
}

/// `addUser` in `state/user.go`, and on 4 `AddUser` in `domain/access/state/user.go`.
fn check_new_name(world: &World, name: &str) -> Outcome<()> {
    let is_4 = world.release.is_4();
    let error = if !is_user_name(name) || !is_local(name) {
        Error::plain(format!("invalid user name {name:?}"))
    } else if world.existing_user(name).is_none() {
        return Ok(());
    } else if is_4 {
        Error::plain(format!("adding user {name:?}: user already exists"))
    } else {
        Error::coded(format!("user {name} already exists"), "already exists")
    };
    Err(error.within(if is_4 {
        "creating user"
    } else {
        "failed to create user"
    }))
}

fn each_user(
    world: &mut World,
    caller: &Caller,
    call: &Call,
    act: impl Fn(&mut World, &str) -> Outcome<()>,
) -> Outcome {
    require(caller.is_superuser()?)?;
    let tags = tags(&call.params)?.into_iter();
    Ok(error_results(tags.map(|tag| act(world, user_of(tag)?))))
}

pub(super) fn enable(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    each_user(world, caller, call, |world, name| {
        if world.release.is_4() {
            exists_on_4(world, name).map_err(|error| error.within("failed to enable user"))?;
        }
        require(world.existing_user(name).is_some())?;
        world.user_mut(name).disabled = false;
        Ok(())
    })
}

pub(super) fn disable(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    each_user(world, caller, call, |world, name| {
        let check = if world.release.is_4() {
            may_leave_on_4(world, name)
        } else if world.key(name) == CONTROLLER_OWNER {
            Err(Error::plain("cannot disable controller model owner"))
        } else {
            Ok(())
        };
        check.map_err(|error| error.within("failed to disable user"))?;
        require(world.existing_user(name).is_some())?;
        world.user_mut(name).disabled = true;
        Ok(())
    })
}

pub(super) fn remove(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    each_user(world, caller, call, |world, name| {
        if name == CONTROLLER_OWNER {
            return Err(Error::plain(format!(
                "cannot delete controller owner {name:?}"
            )));
        }
        let check = match world.release.is_4() {
            true => may_leave_on_4(world, name),
            false => may_be_removed_before_4(world, name),
        };
        let short_name = name.split('@').next().unwrap_or(name);
        check.map_err(|error| error.within(&format!("failed to delete user {short_name:?}")))?;
        world.remove_user(name);
        Ok(())
    })
}

fn exists_on_4(world: &World, name: &str) -> Outcome<()> {
    match world.existing_user(name) {
        Some(_) => Ok(()),
        None => Err(Error::plain(format!(
            "active user {name:?}: user not found"
        ))),
    }
}

/// No model may lose its last enabled admin (`domain/access/state/user.go`).
fn may_leave_on_4(world: &World, name: &str) -> Outcome<()> {
    exists_on_4(world, name)?;
    let places = world.models.values().map(|model| model.place());
    let orphaned = places.filter(|place| {
        world.level(place, name) == Some("admin") && !world.has_other_admin(place, name)
    });
    match orphaned.count() {
        0 => Ok(()),
        count => Err(Error::plain(format!(
            "{count} model(s) would be left without an admin user"
        ))),
    }
}

/// The transaction asserts that each record it deletes exists, and Juju reports a failed assertion
/// as contention (`RemoveUser` in `state/user.go`).
fn may_be_removed_before_4(world: &World, name: &str) -> Outcome<()> {
    match world.user(name).map(|user| user.status()) {
        None => return Err(Error::not_found(format!("user {name:?} not found"))),
        Some(Status::Removed) => return world.usable_before_4(name),
        Some(Status::Active | Status::Disabled) => {}
    }
    let pattern_finds_nothing = world.release.removal_deletes_one_more_grant()
        && world.first_grant_matching(name).is_none();
    if world.level(&Place::Controller, name).is_none() || pattern_finds_nothing {
        return Err(Error::contention());
    }
    Ok(())
}
