//! The four `Modify*Access` methods: which place an item names, and whether the caller may change
//! it. Items run in order, each on its own.

use std::mem;

use serde_json::{Value, json};

use super::call::{Call, Fault};
use super::caller::{Caller, require};
use super::place::Place;
use super::release::Dialect;
use super::wire::{
    EVERYONE, Error, OfferUrl, Outcome, cloud_of, is_local, list, model_of, text, undecodable,
    user_of, wrap,
};
use super::world::World;
use super::{offers, transitions};

pub(super) enum Failure {
    Item(Error),
    /// Ends the call. Earlier items stay applied.
    Call(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Item(error)
    }
}

pub(super) type Locate = fn(&World, &Caller, &Value) -> Result<Place, Failure>;

/// A change that is under way.
pub(super) struct Batch {
    caller: Caller,
    locate: Locate,
    /// How many items have had their model looked up.
    looked_up: usize,
    /// How many items will be applied.
    length: usize,
    results: Vec<Value>,
}

impl Batch {
    pub fn new(caller: Caller, call: &Call, fault: &Fault, locate: Locate) -> Outcome<Self> {
        let changes = list(&call.params, "changes")?;
        let decodes = |change: &Value| {
            let mut fields = ["user-tag", "action", "access"].into_iter();
            change.is_object() && fields.all(|key| change[key].is_string() || change[key].is_null())
        };
        if !changes.iter().all(decodes) {
            return Err(undecodable("changes"));
        }
        let length = match fault {
            Fault::HangUpAfterItems(limit) => changes.len().min(*limit),
            _ => changes.len(),
        };
        Ok(Self {
            caller,
            locate,
            looked_up: 0,
            length,
            results: Vec::with_capacity(length),
        })
    }

    /// Looks up one more item's model, if any is left. An offer change does so for every item
    /// before it applies the first, and never fills its cache (`getModelsFromOffers` in
    /// `applicationoffers/base.go`).
    pub fn look_up_next(&mut self, world: &World, call: &Call) -> bool {
        if call.facade != "ApplicationOffers" || self.looked_up == self.length {
            return false;
        }
        let url = text(&call.params["changes"][self.looked_up], "offer-url");
        if let Ok(url) = OfferUrl::parse(&world.release, url, &self.caller.name) {
            world.note_lookup(url.owner, url.model);
        }
        self.looked_up += 1;
        true
    }

    /// Applies one more item, and returns the answer to the call once there is one.
    pub fn apply_next(&mut self, world: &mut World, call: &Call, fault: &Fault) -> Option<Outcome> {
        if self.results.len() < self.length {
            let result = match self.apply(world, call, fault) {
                Ok(()) => json!({}),
                Err(Failure::Item(error)) => error.into_item(),
                Err(Failure::Call(error)) => return Some(Err(error)),
            };
            self.results.push(result);
        }
        let is_done = self.results.len() == self.length;
        is_done.then(|| Ok(wrap("results", Value::Array(mem::take(&mut self.results)))))
    }

    fn apply(&self, world: &mut World, call: &Call, fault: &Fault) -> Result<(), Failure> {
        let position = self.results.len();
        if let (Fault::RefuseItems { .. }, Some(error)) = (fault, fault.refusal(position)) {
            return Err(error.into());
        }
        let change = &call.params["changes"][position];
        let place = (self.locate)(world, &self.caller, change)?;
        match fault {
            Fault::StoreInstead { index, level } if *index == position => {
                let user = user_of(text(change, "user-tag"))?;
                if !is_local(user) {
                    world.add_user(user, EVERYONE);
                }
                world.move_to(&place, user, level.as_deref());
                Ok(())
            }
            _ => Ok(transitions::apply(world, &place, change)?),
        }
    }
}

/// `modelmanager/modelmanager.go`
pub(super) fn model(world: &World, caller: &Caller, change: &Value) -> Result<Place, Failure> {
    let is_superuser = caller.is_superuser().map_err(Failure::Call)?;
    let uuid = model_of(text(change, "model-tag"))
        .map_err(|error| error.within("could not modify model access"))?;
    let found = world.model_by_uuid(uuid).map(|model| model.place());
    let exists = found.is_some();
    // Juju 4 stores a grant on a model that does not exist.
    let place = found.unwrap_or_else(|| Place::model(uuid));
    let is_admin = caller
        .holds(world, &place, "admin")
        .map_err(Failure::Call)?;
    require(is_superuser || is_admin)?;
    if !world.release.is_4() {
        if !exists {
            let message = format!("could not lookup model: model {uuid:?} not found");
            return Err(Error::not_found(message).into());
        }
        require(caller.was_superuser || is_admin)?;
    }
    Ok(place)
}

/// `applicationoffers/applicationoffers.go`. A URL's source is ignored.
pub(super) fn offer(world: &World, caller: &Caller, change: &Value) -> Result<Place, Failure> {
    let is_4 = world.release.is_4();
    let superuser = match caller.is_superuser() {
        Err(error) if !is_4 => return Err(Failure::Call(error)),
        answer => answer.ok(),
    };
    let url = OfferUrl::parse(&world.release, text(change, "offer-url"), &caller.name)?;
    let model = offers::model_named(world, url.owner, url.model)?;
    let place = model.offer_place(url.offer);
    if !url.endpoint.is_empty() || model.is_dead() || !model.offers.contains_key(url.offer) {
        let name = if is_4 {
            url.path()
        } else {
            url.offer.to_owned()
        };
        let colon = if url.endpoint.is_empty() { "" } else { ":" };
        let message = format!("offer \"{name}{colon}{}\" not found", url.endpoint);
        return Err(Error::not_found(message).into());
    }
    let is_model_admin = || {
        world.release.model_admin_may_change_offers()
            && world.is_admin(&model.place(), &caller.name)
    };
    let is_above_offer = superuser.is_some_and(|is_superuser| is_superuser || is_model_admin());
    require(is_above_offer || world.is_admin(&place, &caller.name))?;
    Ok(place)
}

/// `controller/controller.go`
pub(super) fn controller(world: &World, caller: &Caller, change: &Value) -> Result<Place, Failure> {
    require(caller.is_superuser().map_err(Failure::Call)?)?;
    Ok(match (world.release.dialect, text(change, "access")) {
        (Dialect::Juju29, "add-model") => Place::cloud(&world.controller_cloud),
        _ => Place::Controller,
    })
}

/// `cloud/cloud.go`
pub(super) fn cloud(world: &World, caller: &Caller, change: &Value) -> Result<Place, Failure> {
    let name = cloud_of(text(change, "cloud-tag"))?;
    let place = Place::cloud(name);
    if !world.release.is_4() && !world.clouds.contains(name) {
        return Err(Error::not_found(format!("cloud {name:?} not found")).into());
    }
    if world.release.is_4() && !caller.was_superuser {
        require(
            caller
                .holds(world, &place, "admin")
                .map_err(Failure::Call)?,
        )?;
    }
    if text(change, "user-tag").strip_prefix("user-") == Some(&caller.name) {
        return Err(Error::plain("cannot change your own cloud access").into());
    }
    match world.release.dialect {
        Dialect::Juju29 => require(caller.is_superuser()? || world.is_admin(&place, &caller.name))?,
        Dialect::Juju36 => require(caller.is_superuser()?)?,
        Dialect::Juju4 | Dialect::Jaas => {}
    }
    Ok(place)
}
