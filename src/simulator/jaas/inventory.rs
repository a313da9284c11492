//! Lists of models, clouds and controllers. Each leaves out what a check fails for, so an outage of
//! OpenFGA empties it with no error.

use serde_json::{Map, Value, json};

use super::relations::Caller;
use super::state::Outage;
use super::tags::BEHIND_NAME;
use crate::simulator::place::Place;
use crate::simulator::wire::{Error, Outcome, array_or_null, wrap};
use crate::simulator::world::{Model, World};

/// `ListObjects` stops at this many, and does not say so.
pub(super) const MOST_LISTED: usize = 1000;

pub(super) fn require(world: &World, part: Outage) -> Outcome<()> {
    match (world.jimm.lacks(part), part) {
        (false, _) => Ok(()),
        (true, Outage::Controller) => Err(Error::coded(
            "failed to dial the controller",
            "connection failed",
        )),
        (true, _) => Err(Error::plain(
            "failed to connect to the database: connection refused",
        )),
    }
}

fn user_models(world: &World, caller: &Caller, most: usize) -> Outcome {
    require(world, Outage::Database)?;
    let is_shown = |model: &&Model| world.effective_level(&model.place(), caller.name).is_some();
    let models = world
        .models
        .values()
        .filter(is_shown)
        .take(most)
        .map(|model| {
            let owner = format!("user-{}", model.owner);
            let model =
                json!({"name": model.name, "uuid": model.uuid, "type": "iaas", "owner-tag": owner});
            json!({"model": model, "last-connection": null})
        });
    Ok(wrap("user-models", array_or_null(models.collect())))
}

/// `ForEachUserModel` in `jimm/juju/model.go`
pub(super) fn all_models(world: &World, caller: &Caller, _: &Value) -> Outcome {
    user_models(world, caller, usize::MAX)
}

/// `ListModels` in the same
pub(super) fn list_models(world: &World, caller: &Caller, _: &Value) -> Outcome {
    require(world, Outage::Controller)?;
    user_models(world, caller, MOST_LISTED)
}

/// `ForEachUserCloud` in `jimm/juju/cloud.go`
pub(super) fn clouds(world: &World, caller: &Caller, _: &Value) -> Outcome {
    require(world, Outage::Database)?;
    let is_shown = |name: &&String| {
        world
            .effective_level(&Place::cloud(name), caller.name)
            .is_some()
    };
    let clouds = world.clouds.iter().filter(is_shown);
    let clouds =
        Map::from_iter(clouds.map(|name| (format!("cloud-{name}"), json!({"type": "ec2"}))));
    Ok(match clouds.is_empty() {
        true => json!({}),
        false => wrap("clouds", clouds.into()),
    })
}

/// `ListControllers` in `jimm/juju/jimm.go`
pub(super) fn controllers(world: &World, caller: &Caller, _: &Value) -> Outcome {
    require(world, Outage::Database)?;
    let (jimm, holder) = (&world.jimm, format!("user-{}", caller.name));
    let is_shown =
        !jimm.lacks(Outage::OpenFga) && jimm.store.check(&holder, "can_addmodel", &jimm.behind);
    let controller = json!({
        "name": BEHIND_NAME,
        "uuid": jimm.behind.trim_start_matches("controller-"),
        "cloud-tag": format!("cloud-{}", world.controller_cloud),
    });
    Ok(wrap(
        "controllers",
        Value::from_iter(is_shown.then_some(controller)),
    ))
}
