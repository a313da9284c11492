//! Who is calling, and how Juju finds out what they may do.

use super::place::Place;
use super::release::Dialect;
use super::wire::{Error, Outcome};
use super::world::World;

pub(super) struct Caller {
    /// As the account spells it.
    pub name: String,
    /// Asked as the call starts. The question itself can fail, and each method treats that in its
    /// own way.
    superuser: Outcome<bool>,
    /// A facade looks once, when a connection first uses it (`apiserver/root.go`).
    pub was_superuser: bool,
}

impl Caller {
    pub fn new(world: &World, name: &str) -> Self {
        let superuser = holds(world, name, &Place::Controller, "superuser");
        Self {
            name: name.to_owned(),
            was_superuser: matches!(superuser, Ok(true)),
            superuser,
        }
    }

    pub fn is_superuser(&self) -> Outcome<bool> {
        self.superuser.clone()
    }

    /// Whether the caller's own grant on the place is this level or higher.
    pub fn holds(&self, world: &World, place: &Place, level: &str) -> Outcome<bool> {
        holds(world, &self.name, place, level)
    }
}

pub(super) fn require(allowed: bool) -> Outcome<()> {
    allowed.then_some(()).ok_or_else(Error::denied)
}

/// `HasPermission` in `apiserver/common/permissions.go`, as `apiserver/root.go` wraps it.
fn holds(world: &World, user: &str, place: &Place, level: &str) -> Outcome<bool> {
    let obtaining = |error: Error| error.within(&format!("while obtaining {} user", place.noun()));
    let held = if world.release.is_4() {
        match world.level_shown_on_4(place, user) {
            None if world.release.fails_a_caller_without_a_grant() => {
                Err(Error::plain("permission not found"))
            }
            held => Ok(held),
        }
    } else {
        let usable = world.usable_before_4(user).map_err(obtaining);
        usable.map(|()| world.level(place, user))
    };
    match held.map_err(obtaining) {
        Ok(held) => Ok(place.rank(held) >= place.rank(Some(level))),
        Err(error) if world.release.dialect == Dialect::Juju29 => Err(error),
        Err(error) => Err(error.within(&format!("checking entity \"user-{user}\" has permission"))),
    }
}
