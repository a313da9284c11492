//! Listing models and reading their users (`modelmanager/modelmanager.go`).

use serde_json::{Value, json};

use super::rpc::Caller;
use super::traffic::Call;
use super::wire::{
    Error, Outcome, SOME_TIME, array_or_null, each_entity, model_of, text, user_of, wrap,
};
use super::world::{CONTROLLER_CLOUD, CONTROLLER_MODEL, Model, World};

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
    view["cloud-tag"] = format!("cloud-{CONTROLLER_CLOUD}").into();
    view["life"] = model.life.as_str().into();
    view["status"] = json!({"status": "available", "info": "", "since": SOME_TIME});
    view["agent-version"] = world.release.version.as_str().into();
    if !world.release.is_4() {
        view["sla"] = json!({"level": "unsupported", "owner": ""});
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
    wrap("user-models", array_or_null(entries.collect()))
}

/// Only a superuser may ask about someone else.
fn subject<'a>(world: &World, caller: &Caller, tag: &'a str) -> Outcome<&'a str> {
    let user = user_of(tag)?;
    if caller.was_superuser || world.key(user) == world.key(caller.name) {
        Ok(user)
    } else {
        Err(Error::denied())
    }
}

fn visible<'a>(world: &'a World, user: &'a str, all: bool) -> impl Iterator<Item = &'a Model> {
    let models = world.models.values();
    models.filter(move |model| all || world.level(&model.place(), user).is_some())
}

pub(super) fn list(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let user = subject(world, caller, text(&call.params, "tag"))?;
    let models = visible(world, user, caller.was_superuser);
    Ok(user_models(world, models, call))
}

pub(super) fn all(world: &World, caller: &Caller, call: &Call) -> Outcome {
    if !caller.is_superuser {
        return Err(Error::denied());
    }
    let is_4 = world.release.is_4();
    if is_4 && call.version == 12 && !world.models.is_empty() {
        // `controller/legacy.go` panics, and `rpc/server.go` sends the panic as the error.
        return Err(Error::plain(
            "runtime error: index out of range [0] with length 0",
        ));
    }
    let models = world.models.values();
    let models = models.filter(|model| is_4 || model.life != "dead");
    Ok(user_models(world, models, call))
}

pub(super) fn summaries(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let user = subject(world, caller, text(&call.params, "user-tag"))?;
    let (is_4, all) = (world.release.is_4(), call.params["all"] == true);
    if is_4 && all && !caller.was_superuser {
        return Err(Error::coded(
            "permission denied: cannot list all models as non-admin user",
            "unauthorized access",
        ));
    }
    let results = visible(world, user, all && caller.was_superuser).map(|model| {
        let access = world.level(&model.place(), user).filter(|_| !(is_4 && all));
        let mut view = details(world, model, call);
        view["user-access"] = access.unwrap_or_default().into();
        view["last-connection"] = Value::Null;
        view["counts"] = json!([]);
        wrap("result", view)
    });
    Ok(wrap("results", array_or_null(results.collect())))
}

pub(super) fn info(world: &World, caller: &Caller, call: &Call) -> Outcome {
    each_entity(&call.params, |tag| {
        let uuid = model_of(tag)?;
        let Some(model) = world.model_by_uuid(uuid) else {
            return Err(unknown_model(world, caller, uuid));
        };
        let place = model.place();
        if !caller.was_superuser && world.usable_level(&place, caller.name).is_none() {
            return Err(Error::denied());
        }
        if model.broken {
            return Err(Error::plain(
                "getting secret backends: cannot reach backend \"vault\"",
            ));
        }
        let is_4 = world.release.is_4();
        let sees_all = caller.was_superuser || (!is_4 && world.is_admin(&place, caller.name));
        let users: Vec<_> = world
            .grants(&place)
            .filter(|grant| sees_all || world.key(&grant.user) == world.key(caller.name))
            .filter(|grant| !is_4 || world.is_active(&grant.user))
            .map(|grant| {
                json!({
                    "model-tag": "",
                    "user": grant.user,
                    "display-name": "",
                    "last-connection": null,
                    "access": grant.level,
                })
            })
            .collect();
        if users.is_empty() && world.release.denies_model_without_users() {
            return Err(Error::denied());
        }
        if users.is_empty() && is_4 {
            // `GetModelUsers` in `domain/model/state/controller/state.go`
            return Err(Error::plain(
                "getting model users from database: no users found on model",
            ));
        }
        let mut view = details(world, model, call);
        view["users"] = array_or_null(users);
        view["machines"] = Value::Null;
        if world.release.dialect != super::Dialect::Juju29 {
            view["secret-backends"] = Value::Null;
        }
        Ok(view)
    })
}

/// Where a model is served. python-libjuju asks as it connects.
pub(super) fn api_info(world: &World, _: &Caller, call: &Call) -> Outcome {
    let addresses: Vec<_> = world.addresses.iter().map(ToString::to_string).collect();
    let results = vec![json!({"addresses": addresses, "cacert": world.ca_cert}); call.items()];
    Ok(wrap("results", Value::Array(results)))
}

fn unknown_model(world: &World, caller: &Caller, uuid: &str) -> Error {
    if world.release.is_4() {
        return match caller.was_superuser {
            true => Error::not_found(format!("model {uuid:?} not found")),
            false => Error::denied(),
        };
    }
    match world.departures.get(uuid) {
        Some(departure) if departure.users.contains(&world.key(caller.name)) => Error {
            info: Some(Box::new(departure.destination.clone())),
            ..Error::coded(
                "redirection to alternative server required",
                "redirection required",
            )
        },
        _ => Error::denied(),
    }
}
