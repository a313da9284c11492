//! Listing models and reading their users (`modelmanager/modelmanager.go`).

use serde_json::{Value, json};

use super::call::Call;
use super::caller::{Caller, require};
use super::place::Place;
use super::records::Grant;
use super::records::Status;
use super::release::Dialect;
use super::transitions::membership;
use super::wire::{
    Error, Outcome, SOME_TIME, array_or_null, each_entity, model_of, tags, text, user_of, wrap,
};
use super::world::{CONTROLLER_MODEL, Model, World};

/// The fields that every view of a model has. The facade version decides how the owner is given.
fn identity(world: &World, model: &Model, call: &Call) -> Value {
    let mut view = json!({"name": model.name, "uuid": model.uuid, "type": "iaas"});
    let qualifier = world.qualifier(model);
    match (call.facade.as_str(), call.version) {
        ("ModelManager", 11..) | ("Controller", 13..) => view["qualifier"] = qualifier.into(),
        _ => view["owner-tag"] = format!("user-{qualifier}").into(),
    }
    view
}

fn details(world: &World, model: &Model, call: &Call) -> Value {
    let mut view = identity(world, model, call);
    view["controller-uuid"] = world.uuid.as_str().into();
    view["is-controller"] = (model.path() == CONTROLLER_MODEL).into();
    view["cloud-tag"] = format!("cloud-{}", world.controller_cloud).into();
    view["life"] = model.life.as_str().into();
    let status = match &model.migration {
        Some(_) => "busy",
        None if world.release.is_4() && model.life == "dying" => "destroying",
        None => "available",
    };
    view["status"] = json!({"status": status, "info": "", "since": SOME_TIME});
    view["agent-version"] = world.release.version.as_str().into();
    if !world.release.is_4() {
        view["sla"] = json!({"level": "unsupported", "owner": ""});
    }
    // Juju 4 leaves it out of a summary (`domain/model/service/modelservice.go`).
    if model.migration.is_some() && !(world.release.is_4() && call.method == "ListModelSummaries") {
        view["migration"] = json!({"status": "exporting model", "start": SOME_TIME});
    }
    if call.version <= 9 {
        view["default-series"] = "jammy".into();
    }
    view
}

fn user_models<'a>(world: &World, models: impl Iterator<Item = &'a Model>, call: &Call) -> Value {
    let entries = models.map(|model| {
        let mut entry = wrap("model", identity(world, model, call));
        entry["last-connection"] = Value::Null;
        entry
    });
    wrap("user-models", listing(world, entries.collect()))
}

/// Juju 4 allocates these lists before it fills them, so an empty one is not `null`.
fn listing(world: &World, entries: Vec<Value>) -> Value {
    match world.release.is_4() {
        true => Value::Array(entries),
        false => array_or_null(entries),
    }
}

/// Only a superuser may ask about someone else.
fn subject<'a>(caller: &Caller, tag: &'a str) -> Outcome<&'a str> {
    let user = user_of(tag)?;
    if caller.was_superuser || user == caller.name {
        Ok(user)
    } else {
        Err(Error::denied())
    }
}

pub(super) fn visible<'a>(
    world: &'a World,
    user: &'a str,
    all: bool,
) -> impl Iterator<Item = &'a Model> {
    let models = world.models.values();
    models.filter(move |model| all || world.has_member_spelled(&model.place(), user))
}

pub(super) fn list(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let user = subject(caller, text(&call.params, "tag"))?;
    if world.release.is_4() && world.existing_user(user).is_none() {
        let message = format!("user not found when finding user uuid for name {user:?}");
        return Err(Error::plain(message));
    }
    let models = visible(world, user, caller.was_superuser);
    Ok(user_models(world, models, call))
}

pub(super) fn all(world: &World, caller: &Caller, call: &Call) -> Outcome {
    require(caller.is_superuser()?)?;
    let is_4 = world.release.is_4();
    if is_4 && call.version == 12 && !world.models.is_empty() {
        // `controller/legacy.go` panics, and `rpc/server.go` sends the panic as the error.
        return Err(Error::plain(
            "runtime error: index out of range [0] with length 0",
        ));
    }
    let models = world.models.values();
    let models = models.filter(|model| is_4 || !model.is_dead());
    Ok(user_models(world, models, call))
}

pub(super) fn summaries(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let user = subject(caller, text(&call.params, "user-tag"))?;
    let (is_4, all) = (world.release.is_4(), call.params["all"] == true);
    if is_4 && all && !caller.was_superuser {
        return Err(Error::coded(
            "permission denied: cannot list all models as non-admin user",
            "unauthorized access",
        ));
    }
    if is_4 && !all && world.existing_user(user).is_none() {
        return Err(Error::not_found(format!("user {user:?} does not exist")));
    }
    // Before 4 the level is that of the name without its domain (`fillInJustUser` in
    // `state/modelsummaries.go`).
    let holder = match user.split_once('@') {
        Some((name, _)) if !is_4 => name,
        _ => user,
    };
    let results = visible(world, user, all && caller.was_superuser).map(|model| {
        let access = world
            .level(&model.place(), holder)
            .filter(|_| !(is_4 && all));
        let mut view = details(world, model, call);
        view["user-access"] = access.unwrap_or_default().into();
        view["last-connection"] = Value::Null;
        view["counts"] = json!([]);
        wrap("result", view)
    });
    Ok(wrap("results", listing(world, results.collect())))
}

pub(super) fn info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    each_entity(&call.params, |tag| {
        let uuid = model_of(tag)?;
        let Some(model) = world.model_by_uuid(uuid) else {
            return Err(unknown_model(world, caller, uuid));
        };
        let place = model.place();
        require(caller.was_superuser || world.usable_level(&place, &caller.name).is_some())?;
        let view = full_view(world, caller, call, model)?;
        open_cloud(world, model)?;
        Ok(view)
    })
}

/// `getModelInfo`
pub(super) fn full_view(world: &World, caller: &Caller, call: &Call, model: &Model) -> Outcome {
    let (place, is_4) = (model.place(), world.release.is_4());
    let sees_all = caller.was_superuser || (!is_4 && world.is_admin(&place, &caller.name));
    let users = match members(world, &place) {
        // Juju forgives a missing record in a model that is on its way out.
        Err(_) if model.life != "alive" => Vec::new(),
        members => members?,
    };
    let users: Vec<_> = users
        .into_iter()
        .filter(|grant| sees_all || grant.user == caller.name)
        .map(|grant| user_entry(grant, ""))
        .collect();
    require(!(users.is_empty() && world.release.denies_model_without_users()))?;
    if users.is_empty() && is_4 {
        // `GetModelUsers` in `domain/model/state/controller/state.go`
        return Err(Error::plain(
            "getting model users from database: no users found on model",
        ));
    }
    let mut view = details(world, model, call);
    view["users"] = array_or_null(users);
    view["machines"] = Value::Null;
    if world.release.dialect != Dialect::Juju29 {
        view["secret-backends"] = Value::Null;
    }
    Ok(view)
}

/// `SupportedFeatures` in `state/stateenvirons/features.go`. Juju 4 opens the controller model's
/// cloud for every model (`GetSupportedFeatures` in `domain/application/service/provider.go`).
fn open_cloud(world: &World, model: &Model) -> Outcome<()> {
    let needs_controller_cloud = || world.release.is_4() || model.path() == CONTROLLER_MODEL;
    if model.cloud_is_down || (world.controller_cloud_is_down && needs_controller_cloud()) {
        return Err(Error::plain(
            "enumerating features supported by environment: connection refused",
        ));
    }
    Ok(())
}

/// `Users` in `state/model.go`, where one member without a permission fails the whole list.
fn members<'a>(world: &'a World, place: &Place) -> Outcome<Vec<&'a Grant>> {
    let is_listed = |user: &str| match world.status(user) {
        Some(Status::Active) => true,
        Some(Status::Disabled) => !world.release.is_4(),
        Some(Status::Removed) | None => false,
    };
    for user in world.stranded(place).filter(|user| is_listed(user)) {
        membership(world, place, user)?;
    }
    Ok(world
        .grants(place)
        .filter(|grant| is_listed(&grant.user))
        .collect())
}

fn user_entry(grant: &Grant, model_tag: &str) -> Value {
    json!({
        "model-tag": model_tag,
        "user": grant.user,
        "display-name": "",
        "last-connection": null,
        "access": grant.level,
    })
}

/// `ModelUserInfo` in `usermanager/usermanager.go`. It needs no cloud, but even a superuser needs a
/// grant on the model, and one bad model fails the whole call.
pub(super) fn user_info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let is_4 = world.release.is_4();
    let mut results = Vec::new();
    for tag in tags(&call.params)? {
        let uuid = model_of(tag)?;
        let place = match world.model_by_uuid(uuid) {
            Some(model) => model.place(),
            None if is_4 => Place::model(uuid),
            None => return Err(Error::not_found(format!("model {uuid:?} not found"))),
        };
        require(caller.holds(world, &place, "read")?)?;
        let sees_all = !is_4 || caller.was_superuser || world.is_admin(&place, &caller.name);
        let users = members(world, &place)?.into_iter();
        let users = users.filter(|grant| sees_all || grant.user == caller.name);
        results.extend(users.map(|grant| wrap("result", user_entry(grant, tag))));
    }
    Ok(wrap("results", array_or_null(results)))
}

/// Where a model is served. python-libjuju asks as it connects.
pub(super) fn api_info(world: &World, _: &Caller, call: &Call) -> Outcome {
    let addresses: Vec<_> = world.addresses.iter().map(ToString::to_string).collect();
    let results = tags(&call.params)?
        .into_iter()
        .map(|tag| match model_of(tag) {
            Ok(_) => json!({"addresses": addresses, "cacert": world.ca_cert}),
            Err(error) => {
                json!({"addresses": null, "cacert": "", "error": error.into_item()["error"]})
            }
        });
    Ok(wrap("results", results.collect()))
}

fn unknown_model(world: &World, caller: &Caller, uuid: &str) -> Error {
    if world.release.is_4() {
        return match caller.was_superuser {
            true => Error::not_found("invoking getDB: database not found"),
            false => Error::denied(),
        };
    }
    match world.departures.get(uuid) {
        Some(departure) if departure.users.contains(&world.key(&caller.name)) => Error {
            info: Some(Box::new(departure.destination.clone())),
            ..Error::coded(
                "redirection to alternative server required",
                "redirection required",
            )
        },
        _ => Error::denied(),
    }
}
