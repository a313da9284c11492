//! The way from a call to the code that answers it.

use serde_json::{Value, json};

use super::call::{Call, Fault};
use super::caller::Caller;
use super::changes::{self, Batch};
use super::connection::Session;
use super::wire::{Error, Outcome};
use super::world::World;
use super::{clouds, jaas, login, models, offers, setup, user_admin, users};

pub(super) enum Started {
    Answered(Value),
    Changing(Batch),
}

pub(super) fn start(
    world: &mut World,
    session: &mut Session,
    call: &Call,
    fault: &Fault,
) -> Outcome<Started> {
    if let Fault::Fail { message, code } = fault {
        return Err(Error::coded(message, code));
    }
    if world.release.is_jaas() {
        return jaas::rpc::answer(world, session, call, fault).map(Started::Answered);
    }
    let Some(name) = &session.user else {
        return match call.is_login() {
            true => login::login(world, session, call).map(Started::Answered),
            false => Err(unknown_version(world, call)),
        };
    };
    check_served(world, call)?;
    if call.is_ping() {
        return Ok(Started::Answered(json!({})));
    }
    if let Some(restriction) = &session.restriction {
        return Err(restriction.clone());
    }
    let mut caller = Caller::new(world, name);
    if matches!(&*call.facade, "ModelManager" | "Cloud" | "UserManager") {
        caller.was_superuser = match session.built.get(&call.facade) {
            Some(was_superuser) => *was_superuser,
            None => caller.is_superuser()?,
        };
        session
            .built
            .insert(call.facade.clone(), caller.was_superuser);
    }
    let locate: changes::Locate = match (call.facade.as_str(), call.method.as_str()) {
        ("ModelManager", "ModifyModelAccess") => changes::model,
        ("ApplicationOffers", "ModifyOfferAccess") => changes::offer,
        ("Controller", "ModifyControllerAccess") => changes::controller,
        ("Cloud", "ModifyCloudAccess") => changes::cloud,
        _ => return administer(world, &caller, call).map(Started::Answered),
    };
    Batch::new(caller, call, fault, locate).map(Started::Changing)
}

fn administer(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    let method = match (call.facade.as_str(), call.method.as_str()) {
        ("UserManager", "AddUser") => user_admin::add,
        ("UserManager", "DisableUser") => user_admin::disable,
        ("UserManager", "EnableUser") => user_admin::enable,
        ("UserManager", "RemoveUser") => user_admin::remove,
        ("ModelManager", "CreateModel") => setup::create_model,
        ("ModelManager", "DestroyModels") => setup::destroy_models,
        ("ApplicationOffers", "Offer") => setup::offer,
        ("ApplicationOffers", "DestroyOffers") => setup::destroy_offers,
        ("Cloud", "AddCloud") => setup::add_cloud,
        ("Cloud", "RemoveClouds") => setup::remove_clouds,
        _ => return read(world, caller, call),
    };
    method(world, caller, call)
}

fn read(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let read = match (call.facade.as_str(), call.method.as_str()) {
        ("ModelManager", "ListModels") => models::list,
        ("ModelManager", "ListModelSummaries") => models::summaries,
        ("ModelManager", "ModelInfo") => models::info,
        ("Controller", "AllModels") => models::all,
        ("Controller", "ControllerAPIInfoForModels") => models::api_info,
        ("Controller", "GetControllerAccess") => users::controller_access,
        ("ApplicationOffers", "ApplicationOffers") => offers::by_url,
        ("ApplicationOffers", "ListApplicationOffers") => offers::list,
        ("ApplicationOffers", "FindApplicationOffers") => offers::find,
        ("Cloud", "Clouds") => clouds::list,
        ("Cloud", "CloudInfo") => clouds::info,
        ("UserManager", "ModelUserInfo") => models::user_info,
        ("UserManager", "UserInfo") => users::user_info,
        _ => return Err(unknown_method(world, call)),
    };
    read(world, caller, call)
}

/// `apiserver/restrict_controller.go`, then `apiserver/root.go`.
fn check_served(world: &World, call: &Call) -> Outcome<()> {
    let mut facades = world.release.facades().into_iter();
    match facades.find(|(name, _)| *name == call.facade) {
        Some((_, versions)) if versions.contains(&call.version) => Ok(()),
        Some(_) => Err(unknown_version(world, call)),
        None => Err(Error::coded(
            format!(
                "facade {:?} not supported for controller API connection",
                call.facade
            ),
            "not supported",
        )),
    }
}

/// `CallNotImplementedError` in `rpcreflect`
fn unknown_version(world: &World, call: &Call) -> Error {
    let facade = &call.facade;
    let message = match (world.release.is_4(), call.version) {
        (true, 0) => format!("unknown facade type {facade:?}"),
        (true, version) => format!("unknown version {version} for facade type {facade:?}"),
        (false, 0) => format!("unknown object type {facade:?}"),
        (false, version) => format!("unknown version ({version}) of interface {facade:?}"),
    };
    Error::coded(message, "not implemented")
}

fn unknown_method(world: &World, call: &Call) -> Error {
    let (facade, version, method) = (&call.facade, call.version, &call.method);
    let message = if world.release.is_4() {
        format!("unknown method {method:?} at version {version} for facade type {facade:?}")
    } else {
        format!("no such request - method {facade}({version}).{method} is not implemented")
    };
    Error::coded(message, "not implemented")
}
