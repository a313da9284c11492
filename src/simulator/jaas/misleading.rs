//! Juju's own calls about access, which do something else here (`jimm/permissions/access.go`).
//!
//! The gateway sends none of these, and the juju CLI does. They have JIMM's effect on access, and only
//! rough refusals.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::inventory::{MOST_LISTED, require};
use super::records::{By, rungs};
use super::relations::{Caller, unauthorized};
use super::state::Outage;
use super::store::Tuple;
use crate::simulator::place::Place;
use crate::simulator::wire::{
    Error, Outcome, cloud_of, each_entity, error_results, is_local, list, text, user_of, wrap,
};
use crate::simulator::world::World;

pub(super) fn modify(world: &mut World, caller: &Caller, params: &Value) -> Outcome {
    let changes = list(params, "changes")?.iter();
    Ok(error_results(
        changes.map(|change| modify_one(world, caller, change)),
    ))
}

fn modify_one(world: &mut World, caller: &Caller, change: &Value) -> Outcome<()> {
    require(world, Outage::Database)?;
    let user = user_of(text(change, "user-tag"))?;
    if is_local(user) {
        return Err(Error::coded("unsupported local user", "bad request"));
    }
    let place = match (text(change, "offer-url"), text(change, "cloud-tag")) {
        ("", "") => world.jimm.places.get(text(change, "model-tag")).cloned(),
        ("", tag) => Some(Place::cloud(cloud_of(tag)?)),
        (url, _) => Some(Place::offer(url)),
    };
    let place = place.filter(|place| world.effective_level(place, caller.name) == Some("admin"));
    let place = &place.ok_or_else(unauthorized)?;
    let level = text(change, "access");
    let unknown = || {
        Error::coded(
            format!("failed to recognize given access: {level:?}"),
            "bad request",
        )
    };
    let rank = place.rank(Some(level)).ok_or_else(unknown)?;
    let reaches = |world: &World| place.rank(world.effective_level(place, user)) >= Some(rank);
    let tuples = rungs(place)
        .iter()
        .map(|(_, relation)| world.tuple_for(place, user, relation));
    let tuples = Vec::from_iter(tuples);
    let (below, named_and_above) = tuples.split_at(rank);
    let set = |world: &mut World, tuples: Option<&Tuple>, is_held| {
        tuples
            .into_iter()
            .for_each(|tuple| world.set_tuple(tuple, is_held, By::Rpc));
    };
    match (text(change, "action"), place) {
        ("grant", _) if reaches(world) => {}
        ("grant", _) => set(world, named_and_above.first(), true),
        ("revoke", Place::Offer(_)) => {
            set(world, named_and_above.first(), false);
            if reaches(world) {
                return Err(Error::plain(
                    "unable to completely revoke given access due to other relations; try to remove them as well",
                ));
            }
        }
        ("revoke", _) if !reaches(world) => {}
        ("revoke", _) => {
            set(
                world,
                below.last().filter(|_| matches!(place, Place::Model(_))),
                true,
            );
            if !named_and_above
                .iter()
                .any(|tuple| world.jimm.store.contains(tuple))
            {
                return Err(Error::plain(format!(
                    "failed to unset {} access",
                    place.noun()
                )));
            }
            named_and_above
                .iter()
                .for_each(|tuple| set(world, Some(tuple), false));
        }
        (action, _) => {
            return Err(Error::coded(
                format!("invalid action {action:?}"),
                "bad request",
            ));
        }
    }
    Ok(())
}

/// One effective level each, so a group's members and JIMM's administrators look like direct grants.
fn users(world: &World, place: &Place) -> Value {
    let tuples = world.jimm.store.all(&Tuple::default());
    let known = BTreeSet::from_iter(
        tuples
            .iter()
            .filter_map(|one| one.holder.strip_prefix("user-")),
    );
    let shown = known.into_iter().filter_map(|user| {
        Some(json!({"user": user, "access": world.effective_level(place, user)?}))
    });
    shown.take(MOST_LISTED).collect()
}

pub(super) fn model_info(world: &World, caller: &Caller, params: &Value) -> Outcome {
    each_entity(params, |tag| {
        let place = world.jimm.places.get(tag);
        let place = place.filter(|place| world.effective_level(place, caller.name).is_some());
        let place = place.ok_or_else(unauthorized)?;
        require(world, Outage::Controller)?;
        Ok(json!({"uuid": tag.trim_start_matches("model-"), "users": users(world, place)}))
    })
}

/// Without the UUIDs (`offerToParams` in `jujuapi/applicationoffers.go`).
pub(super) fn offers(world: &World, caller: &Caller, params: &Value) -> Outcome {
    require(world, Outage::Database).and(require(world, Outage::Controller))?;
    let filters = list(params, "Filters")?;
    let models = world.models.values().filter(|model| {
        let fits = |filter: &Value, key, own: &str| ["", own].contains(&text(filter, key));
        let mut filters = filters.iter();
        filters.any(|one| {
            fits(one, "owner-name", &model.owner) && fits(one, "model-name", &model.name)
        })
    });
    let offers = models.flat_map(|model| model.offers.keys().map(move |name| (model, name)));
    let offers = offers.filter_map(|(model, name)| {
        let place = model.offer_place(name);
        world.effective_level(&place, caller.name)?;
        Some(json!({
            "source-model-tag": "",
            "offer-uuid": "",
            "offer-url": format!("{}.{name}", model.path()),
            "offer-name": name,
            "users": users(world, &place),
        }))
    });
    Ok(wrap("results", offers.collect()))
}

pub(super) fn controller_access(world: &World, _: &Caller, params: &Value) -> Outcome {
    each_entity(params, |tag| {
        let access = world.effective_level(&Place::Controller, user_of(tag)?);
        Ok(json!({"user-tag": tag, "access": access.unwrap_or("login")}))
    })
}
