//! The four `Modify*Access` methods.
//!
//! A grant only raises. A revoke sets the level just below the one named, whatever the user held,
//! so it can raise too. Items run in order, each on its own.

use serde_json::{Value, json};

use super::Place;
use super::offers;
use super::release::Dialect;
use super::rpc::Caller;
use super::traffic::Fault;
use super::wire::{
    Error, OfferUrl, Outcome, cloud_of, is_local, list, model_of, text, undecodable, user_of, wrap,
};
use super::world::{CONTROLLER_CLOUD, Status, World};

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

pub(super) type Handler = fn(&mut World, &Caller, &Value) -> Result<(), Failure>;

pub(super) fn each(
    world: &mut World,
    caller: &Caller,
    params: &Value,
    fault: &Fault,
    handler: Handler,
) -> Outcome {
    let changes = list(params, "changes")?;
    let decodes = |change: &Value| {
        let mut fields = ["user-tag", "action", "access"].into_iter();
        change.is_object() && fields.all(|key| change[key].is_string() || change[key].is_null())
    };
    if !changes.iter().all(decodes) {
        return Err(undecodable("changes"));
    }
    let limit = match fault {
        Fault::HangUpAfterItems(limit) => *limit,
        _ => changes.len(),
    };
    let mut results = Vec::with_capacity(changes.len());
    for (index, change) in changes.iter().enumerate().take(limit) {
        let outcome = match fault.refusal(index) {
            Some(error) => Err(error.into()),
            None => handler(world, caller, change),
        };
        results.push(match outcome {
            Ok(()) => json!({}),
            Err(Failure::Item(error)) => error.into_item(),
            Err(Failure::Call(error)) => return Err(error),
        });
    }
    Ok(wrap("results", Value::Array(results)))
}

fn require(allowed: bool) -> Outcome<()> {
    allowed.then_some(()).ok_or_else(Error::denied)
}

/// `modelmanager/modelmanager.go`
pub(super) fn model(world: &mut World, caller: &Caller, change: &Value) -> Result<(), Failure> {
    let uuid = model_of(text(change, "model-tag"))
        .map_err(|error| error.within("could not modify model access"))?;
    let found = world.model_by_uuid(uuid).map(|model| model.place());
    let exists = found.is_some();
    // Juju 4 stores a grant on a model that does not exist.
    let place = found.unwrap_or_else(|| Place::model(uuid));
    if world.release.needs_own_model_grant() && world.usable_level(&place, caller.name).is_none() {
        return Err(Failure::Call(Error::plain(format!(
            "checking entity \"user-{}\" has permission: while obtaining model user: permission not found",
            caller.name
        ))));
    }
    let is_admin = world.is_admin(&place, caller.name);
    require(caller.is_superuser || is_admin)?;
    if !world.release.is_4() {
        if !exists {
            let message = format!("could not lookup model: model {uuid:?} not found");
            return Err(Error::not_found(message).into());
        }
        require(caller.was_superuser || is_admin)?;
    }
    Ok(apply(world, &place, change)?)
}

/// `applicationoffers/applicationoffers.go`. A URL's source is ignored.
pub(super) fn offer(world: &mut World, caller: &Caller, change: &Value) -> Result<(), Failure> {
    let url = OfferUrl::parse(text(change, "offer-url"), caller.name)?;
    let model = offers::model_named(world, url.owner, url.model)?;
    let place = model.offer_place(url.offer);
    let exists = url.endpoint.is_empty() && model.offers.contains_key(url.offer);
    let allowed = caller.is_superuser
        || world.is_admin(&place, caller.name)
        || (world.release.model_admin_may_change_offers()
            && world.is_admin(&model.place(), caller.name));
    if !exists && (allowed || world.release.is_4()) {
        let name = if world.release.is_4() {
            url.path()
        } else {
            url.offer.to_owned()
        };
        return Err(Error::not_found(format!("offer {name:?} not found")).into());
    }
    require(allowed)?;
    Ok(apply(world, &place, change)?)
}

/// `controller/controller.go`
pub(super) fn controller(
    world: &mut World,
    caller: &Caller,
    change: &Value,
) -> Result<(), Failure> {
    require(caller.is_superuser)?;
    let place = match (world.release.dialect, text(change, "access")) {
        (Dialect::Juju29, "add-model") => Place::cloud(CONTROLLER_CLOUD),
        _ => Place::Controller,
    };
    Ok(apply(world, &place, change)?)
}

/// `cloud/cloud.go`
pub(super) fn cloud(world: &mut World, caller: &Caller, change: &Value) -> Result<(), Failure> {
    let name = cloud_of(text(change, "cloud-tag"))?;
    if !world.release.is_4() && !world.clouds.contains(name) {
        return Err(Error::not_found(format!("cloud {name:?} not found")).into());
    }
    if text(change, "user-tag").strip_prefix("user-") == Some(caller.name) {
        return Err(Error::plain("cannot change your own cloud access").into());
    }
    let place = Place::cloud(name);
    let is_admin = world.is_admin(&place, caller.name);
    require(match world.release.dialect {
        Dialect::Juju29 => caller.is_superuser || is_admin,
        Dialect::Juju36 => caller.is_superuser,
        Dialect::Juju4 => caller.was_superuser || is_admin,
    })?;
    Ok(apply(world, &place, change)?)
}

/// One checked item.
struct Change<'a> {
    place: &'a Place,
    user: &'a str,
    level: &'a str,
}

impl Change<'_> {
    fn is_already_held(&self, world: &World) -> bool {
        self.place.rank(world.level(self.place, self.user)) >= self.place.rank(Some(self.level))
    }

    /// Where a revoke leaves the user.
    fn level_below(&self) -> Option<&'static str> {
        let below = self.place.rank(Some(self.level))?.checked_sub(1)?;
        Some(self.place.ladder()[below])
    }
}

fn apply(world: &mut World, place: &Place, item: &Value) -> Outcome<()> {
    let (noun, action) = (place.noun(), text(item, "action"));
    let modifying = |error: Error| error.within(&format!("could not modify {noun} access"));
    let change = Change {
        place,
        user: user_of(text(item, "user-tag")).map_err(modifying)?,
        level: text(item, "access"),
    };
    let level_check = place.rank(Some(change.level)).map(drop).ok_or_else(|| {
        let message = format!("{:?} {noun} access not valid", change.level);
        Error::coded(message, "not valid")
    });
    let is_grant = match action {
        "grant" => true,
        "revoke" => false,
        _ => return Err(Error::plain(format!("unknown action {action:?}"))),
    };
    if world.release.is_4() {
        let outcome = level_check.and_then(|()| change_on_4(world, &change, is_grant));
        return outcome.map_err(|error| match place {
            Place::Offer(_) => error.within(&format!(
                "could not {action} offer access for {:?}",
                change.user
            )),
            _ => error,
        });
    }
    level_check.map_err(|error| match place {
        Place::Model(_) | Place::Offer(_) => modifying(error),
        _ => error,
    })?;
    if is_grant {
        grant_before_4(world, &change)
    } else {
        revoke_before_4(world, &change)
    }
}

/// `UpdatePermission` in `domain/access/state/permission.go`
fn change_on_4(world: &mut World, change: &Change, is_grant: bool) -> Outcome<()> {
    let Change { place, user, level } = *change;
    let usable = match world.status(user) {
        Some(Status::Active) => true,
        Some(Status::Disabled) => false,
        Some(Status::Removed) | None => !is_local(user),
    };
    if !usable {
        return Err(Error::plain(format!(
            "active users {user:?}: user not found"
        )));
    }
    let after = if is_grant {
        if change.is_already_held(world) {
            let message = format!("user {user:?} already has {level:?} access or greater");
            return Err(Error::plain(message));
        }
        Some(level)
    } else {
        // Asked of every revoke, even from a user who is no admin.
        if matches!(place, Place::Model(_)) && !world.has_other_admin(place, user) {
            return Err(Error::plain("model would be left without an admin user"));
        }
        world.level(place, user).and(change.level_below())
    };
    world.add_user(user);
    world.move_to(place, user, after);
    Ok(())
}

/// `userMayHaveAccess` in `state/useraccess.go`
pub(super) fn usable_before_4(world: &World, user: &str) -> Outcome<()> {
    Err(match world.status(user) {
        Some(Status::Active) => return Ok(()),
        Some(Status::Disabled) => Error::plain(format!("user {user:?} is disabled")),
        Some(Status::Removed) => Error::plain(format!("user {user:?} is permanently deleted")),
        None => Error::not_found(format!("user {user:?} not found")),
    })
}

/// `state/useraccess.go`, `state/applicationofferuser.go` and `state/clouduser.go`
fn grant_before_4(world: &mut World, change: &Change) -> Outcome<()> {
    let Change { place, user, level } = *change;
    let noun = place.noun();
    let granting = |error: Error| error.within(&format!("could not grant {noun} access"));
    let has_member_record = matches!(place, Place::Model(_) | Place::Controller);
    let usable = usable_before_4(world, user);
    match world.status(user) {
        Some(Status::Active | Status::Disabled) => {}
        Some(Status::Removed) if !has_member_record => return usable.map_err(granting),
        Some(Status::Removed) | None => {
            let context = format!("user {user:?} does not exist locally");
            return usable.map_err(|error| granting(error.within(&context)));
        }
    }
    if world.level(place, user).is_none() {
        world.move_to(place, user, Some(level));
        // The record is read back once stored, and that read refuses a disabled user.
        return usable.or_else(|error| match has_member_record {
            true => Err(granting(error)),
            false => Ok(()),
        });
    }
    let error = match usable {
        Err(error) if has_member_record => {
            error.within(&format!("could not look up {noun} access for user"))
        }
        _ if change.is_already_held(world) => {
            Error::plain(format!("user already has {level:?} access or greater"))
        }
        Err(error) if matches!(place, Place::Offer(_)) => {
            error.within("could not set offer access for user")
        }
        _ => {
            world.move_to(place, user, Some(level));
            return Ok(());
        }
    };
    Err(match place {
        Place::Model(_) | Place::Offer(_) => error,
        Place::Cloud(_) | Place::Controller => granting(error),
    })
}

/// The same files as [`grant_before_4`].
fn revoke_before_4(world: &mut World, change: &Change) -> Outcome<()> {
    let Change { place, user, .. } = *change;
    let (noun, below) = (place.noun(), change.level_below());
    check_revoke_before_4(world, change).map_err(|error| {
        error.within(&match (place, below) {
            (_, None) => format!("could not revoke {noun} access"),
            (Place::Offer(_), Some("read")) => "could not set offer access to read-only".into(),
            (Place::Offer(_), _) => "could not set offer access to read-consume".into(),
            (Place::Cloud(_), _) => "could not set cloud access to add-model".into(),
            _ => format!("could not look up {noun} access for user"),
        })
    })?;
    if let Place::Offer(url) = place
        && below != Some("consume")
    {
        suspend_relations(world, url, user);
    }
    world.move_to(place, user, below);
    Ok(())
}

fn check_revoke_before_4(world: &mut World, change: &Change) -> Outcome<()> {
    let Change { place, user, .. } = *change;
    let is_held = world.level(place, user).is_some();
    let key = world.key(user);
    let no_permission =
        |object| format!("user permission for \"us#{key}\" on \"{object}\" not found");
    let missing = match place {
        // Juju asks whether the user is an admin, which fails for a disabled or removed one.
        Place::Offer(_) if is_held => return usable_before_4(world, user),
        Place::Offer(url) => no_permission(format!("ao#{}", world.offer_mut(url).uuid)),
        Place::Cloud(name) => no_permission(format!("cloud#{name}")),
        _ if change.level_below().is_none() => {
            format!("{} user {user:?} does not exist", place.noun())
        }
        _ => {
            usable_before_4(world, user)?;
            format!("{} user {user:?} not found", place.noun())
        }
    };
    if is_held {
        Ok(())
    } else {
        Err(Error::not_found(missing))
    }
}

/// `suspendRevokedRelationsOps` in `state/applicationofferuser.go`. Nothing resumes them.
fn suspend_relations(world: &mut World, url: &str, user: &str) {
    let model = url.rsplit_once('.').map_or(url, |(model, _)| model);
    if world.is_superuser(user) || world.is_admin(&Place::model(model), user) {
        return;
    }
    let key = world.key(user);
    if let Some(relation) = world.offer_mut(url).relations.get_mut(&key) {
        relation.suspended = true;
    }
}
