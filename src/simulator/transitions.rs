//! What one grant or revoke does, once the caller is known to be allowed.
//!
//! A grant only raises. A revoke sets the level just below the one named, whatever the user held,
//! so it can raise too.

use serde_json::Value;

use super::place::Place;
use super::records::Status;
use super::wire::{EVERYONE, Error, Outcome, is_local, text, user_of};
use super::world::{World, split_offer};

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

pub(super) fn apply(world: &mut World, place: &Place, item: &Value) -> Outcome<()> {
    let (noun, action) = (place.noun(), text(item, "action"));
    let modifying = |error: Error| error.within(&format!("could not modify {noun} access"));
    let is_4 = world.release.is_4();
    let change = Change {
        place,
        user: user_of(text(item, "user-tag")).map_err(|error| match place {
            Place::Offer(_) | Place::Cloud(_) if is_4 => error,
            _ => modifying(error),
        })?,
        level: text(item, "access"),
    };
    let level_check = match place.rank(Some(change.level)) {
        Some(_) => Ok(()),
        None => Err(Error::not_valid(format!(
            "{:?} {noun} access",
            change.level
        ))),
    };
    let is_grant = match action {
        "grant" => true,
        "revoke" => false,
        _ if is_4 && !matches!(place, Place::Offer(_)) => {
            return Err(Error::not_valid(format!("change {action:?}")));
        }
        _ => return Err(Error::plain(format!("unknown action {action:?}"))),
    };
    if is_4 {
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
    usable_on_4(world, user)?;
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
    world.add_user(user, EVERYONE);
    world.move_to(place, user, after);
    Ok(())
}

/// An external user who is not found is added, in the name of `everyone@external`.
fn usable_on_4(world: &World, user: &str) -> Outcome<()> {
    Err(Error::plain(match world.status(user) {
        Some(Status::Active) => return Ok(()),
        _ if is_local(user) => format!("active users {user:?}: user not found"),
        _ if !world.is_active(EVERYONE) => {
            format!("{EVERYONE:?} (should be added on bootstrap): user not found")
        }
        // The misspelling is Juju's.
        Some(Status::Disabled) => {
            format!("adding exteranl user {user:?}: adding user {user:?}: user already exists")
        }
        Some(Status::Removed) | None => return Ok(()),
    }))
}

/// `state/useraccess.go`, `state/applicationofferuser.go` and `state/clouduser.go`
fn grant_before_4(world: &mut World, change: &Change) -> Outcome<()> {
    let Change { place, user, level } = *change;
    let noun = place.noun();
    let granting = |error: Error| error.within(&format!("could not grant {noun} access"));
    let has_member_record = place.has_members();
    let usable = world.usable_before_4(user);
    match world.status(user) {
        Some(Status::Active | Status::Disabled) => {}
        Some(Status::Removed) if !has_member_record => return usable.map_err(granting),
        Some(Status::Removed) | None => {
            let context = format!("user {user:?} does not exist locally");
            return usable.map_err(|error| granting(error.within(&context)));
        }
    }
    let is_stranded = world.is_stranded(place, user);
    if world.level(place, user).is_none() && !is_stranded {
        world.move_to(place, user, Some(level));
        // The record is read back once stored, and that read refuses a disabled user.
        return usable.or_else(|error| match has_member_record {
            true => Err(granting(error)),
            false => Ok(()),
        });
    }
    // The membership exists and its permission does not, which Juju takes for a race.
    let usable = usable.and_then(|()| match is_stranded {
        true => Err(Error::contention()),
        false => Ok(()),
    });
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

fn check_revoke_before_4(world: &World, change: &Change) -> Outcome<()> {
    let Change { place, user, .. } = *change;
    let is_held = world.level(place, user).is_some();
    let missing = match place {
        // Juju asks whether the user is an admin, which fails for a disabled or removed one.
        Place::Offer(_) if is_held => return world.usable_before_4(user),
        Place::Offer(_) | Place::Cloud(_) => world.no_permission(place, user),
        _ if change.level_below().is_none() => {
            format!("{} user {user:?} does not exist", place.noun())
        }
        _ => {
            world.usable_before_4(user)?;
            return membership(world, place, user).map(drop);
        }
    };
    if is_held {
        Ok(())
    } else {
        Err(Error::not_found(missing))
    }
}

/// `UserAccess` in `state/useraccess.go`: a level on a model or the controller, before 4.
pub(super) fn membership<'a>(world: &'a World, place: &Place, user: &str) -> Outcome<&'a str> {
    let noun = place.noun();
    world.level(place, user).ok_or_else(|| {
        Error::not_found(match world.is_stranded(place, user) {
            true => format!(
                "obtaining {noun} permission: {}",
                world.no_permission(place, user)
            ),
            false => format!("{noun} user {user:?} not found"),
        })
    })
}

/// `suspendRevokedRelationsOps` in `state/applicationofferuser.go`, which compares the user as
/// exact text. Nothing resumes them.
fn suspend_relations(world: &mut World, url: &str, user: &str) {
    let model = split_offer(url).0;
    if world.is_superuser(user) || world.is_admin(&Place::model(model), user) {
        return;
    }
    let key = world.key(user);
    if let Some(relation) = world.offer_mut(url).relations.get_mut(&key)
        && relation.user == user
    {
        relation.suspended = true;
    }
}
