//! Making and destroying models, offers and clouds over the wire.
//!
//! The gateway sends none of these. They have Juju's effect on access, and only rough refusals.

use serde_json::json;

use super::call::Call;
use super::caller::{Caller, require};
use super::place::Place;
use super::wire::{
    Error, OfferUrl, Outcome, cloud_of, error_results, is_model_name, is_offer_name, is_user_name,
    list, model_of, tags, text, user_of, without_local,
};
use super::world::{Model, World};
use super::{models, offers};

fn already_exists(what: &str) -> Error {
    Error::coded(format!("{what} already exists"), "already exists")
}

fn require_admin(world: &World, caller: &Caller, place: &Place) -> Outcome<()> {
    require(caller.is_superuser()? || world.is_admin(place, &caller.name))
}

fn administered_model<'a>(world: &'a World, caller: &Caller, tag: &str) -> Outcome<&'a Model> {
    let uuid = model_of(tag)?;
    let model = world.model_by_uuid(uuid);
    let model = model.ok_or_else(|| Error::not_found(format!("model {uuid:?} not found")))?;
    require_admin(world, caller, &model.place())?;
    Ok(model)
}

pub(super) fn create_model(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    let name = text(&call.params, "name");
    let owner = match text(&call.params, "qualifier") {
        qualifier if is_user_name(qualifier) => without_local(qualifier),
        _ => user_of(text(&call.params, "owner-tag"))?,
    };
    let cloud = Place::cloud(&world.controller_cloud);
    let may_add_own = owner == caller.name && world.level(&cloud, owner).is_some();
    require(caller.is_superuser()? || may_add_own)?;
    if !is_model_name(name) {
        return Err(Error::not_valid(format!("model name {name:?}")));
    }
    if !world.release.is_4() {
        world.usable_before_4(owner)?;
    }
    let path = format!("{owner}/{name}");
    if world.models.contains_key(&path) {
        return Err(already_exists(&format!("model {name:?} for {owner}")));
    }
    world.add_model(&caller.name, owner, name);
    models::full_view(world, caller, call, &world.models[&path])
}

/// The model is left dying. A controller's workers do the rest, and here a test does.
pub(super) fn destroy_models(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    let outcomes = list(&call.params, "models")?.iter().map(|model| {
        let path = administered_model(world, caller, text(model, "model-tag"))?.path();
        world.set_life(&path, "dying");
        Ok(())
    });
    Ok(error_results(outcomes))
}

pub(super) fn offer(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    let outcomes = list(&call.params, "Offers")?.iter().map(|offer| {
        let model = administered_model(world, caller, text(offer, "model-tag"))?;
        let name = text(offer, "offer-name");
        if name.is_empty() || !(world.release.is_4() || is_offer_name(name)) {
            return Err(Error::not_valid(format!("offer name {name:?}")));
        }
        if model.offers.contains_key(name) {
            return Err(already_exists(&format!("offer {name:?}")));
        }
        let url = format!("{}.{name}", model.path());
        world.add_offer(&caller.name, &url);
        Ok(())
    });
    Ok(error_results(outcomes))
}

pub(super) fn destroy_offers(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    let outcomes = list(&call.params, "offer-urls")?.iter().map(|url| {
        let url = url.as_str().unwrap_or_default();
        let url = OfferUrl::parse(&world.release, url, &caller.name)?;
        let model = offers::model_named(world, url.owner, url.model)?;
        require_admin(world, caller, &model.place())?;
        if model.offers.contains_key(url.offer) {
            let place = model.offer_place(url.offer);
            world.destroy(&place);
        }
        Ok(())
    });
    Ok(error_results(outcomes))
}

pub(super) fn add_cloud(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    require(caller.is_superuser()?)?;
    let name = text(&call.params, "name");
    cloud_of(&format!("cloud-{name}"))?;
    if world.clouds.contains(name) {
        return Err(already_exists(&format!("cloud {name:?}")));
    }
    world.add_cloud(&caller.name, name);
    Ok(json!({}))
}

pub(super) fn remove_clouds(world: &mut World, caller: &Caller, call: &Call) -> Outcome {
    let outcomes = tags(&call.params)?.into_iter().map(|tag| {
        let name = cloud_of(tag)?;
        require_admin(world, caller, &Place::cloud(name))?;
        if !world.clouds.contains(name) {
            return Err(Error::not_found(format!("cloud {name:?} not found")));
        }
        world.destroy(&Place::cloud(name));
        Ok(())
    });
    Ok(error_results(outcomes))
}
