//! Who holds which level where.

use super::place::Place;
use super::records::{Grant, Move};
use super::wire::{EVERYONE, is_local, without_local};
use super::world::World;

impl World {
    pub fn level(&self, place: &Place, user: &str) -> Option<&str> {
        let grant = self.grants.get(place)?.by_user.get(&self.key(user))?;
        Some(&grant.level)
    }

    /// The level that counts: none while the user is disabled.
    pub fn usable_level(&self, place: &Place, user: &str) -> Option<&str> {
        self.level(place, user).filter(|_| self.is_active(user))
    }

    /// The higher of a user's own level and, for an external user, that of `everyone@external`.
    pub fn inherited_level(&self, place: &Place, user: &str) -> Option<&str> {
        let shared = self.usable_level(place, EVERYONE);
        place.higher(self.level(place, user), shared.filter(|_| !is_local(user)))
    }

    /// `ReadUserAccessLevelForTarget` in `domain/access/state/permission.go`. It takes the oldest
    /// record of the name, so a name that was ever removed shows no level.
    pub fn level_shown_on_4(&self, place: &Place, user: &str) -> Option<&str> {
        match self.user(user) {
            Some(record) if record.disabled || record.removals > 0 => None,
            _ => self.inherited_level(place, user),
        }
    }

    pub fn is_superuser(&self, user: &str) -> bool {
        self.usable_level(&Place::Controller, user) == Some("superuser")
    }

    pub fn is_admin(&self, place: &Place, user: &str) -> bool {
        self.usable_level(place, user) == Some("admin")
    }

    pub fn has_other_admin(&self, place: &Place, user: &str) -> bool {
        let key = self.key(user);
        let mut admins = self.grants.get(place).into_iter().flat_map(|g| &g.admins);
        admins.any(|admin| *admin != key && self.is_active(admin))
    }

    pub fn grants(&self, place: &Place) -> impl Iterator<Item = &Grant> + use<'_> {
        let grants = self.grants.get(place).into_iter();
        grants.flat_map(|grants| grants.by_user.values())
    }

    pub fn stranded(&self, place: &Place) -> impl Iterator<Item = &String> + use<'_> {
        let grants = self.grants.get(place).into_iter();
        grants.flat_map(|grants| grants.stranded.values())
    }

    pub fn is_stranded(&self, place: &Place, user: &str) -> bool {
        let grants = self.grants.get(place);
        grants.is_some_and(|grants| grants.stranded.contains_key(&self.key(user)))
    }

    /// Whether a model has a member spelled exactly so (`modelQueryForUser` in
    /// `state/modeluser.go`).
    pub fn has_member_spelled(&self, place: &Place, user: &str) -> bool {
        let (key, user) = (self.key(user), without_local(user));
        self.grants.get(place).is_some_and(|grants| {
            let spelling = grants.by_user.get(&key).map(|grant| &grant.user);
            spelling.or(grants.stranded.get(&key)).map(String::as_str) == Some(user)
        })
    }

    /// How Juju reports a missing permission before 4 (`state/userpermission.go`).
    pub fn no_permission(&self, place: &Place, user: &str) -> String {
        let (user, object) = (self.key(user), self.global_key(place));
        format!("user permission for \"us#{user}\" on \"{object}\" not found")
    }

    pub fn store(&mut self, place: &Place, user: &str, level: Option<&str>) {
        let key = self.key(user);
        let grants = self.grants.entry(place.clone()).or_default();
        grants.stranded.remove(&key);
        let Some(level) = level else {
            return drop(grants.remove(&key));
        };
        if level == "admin" {
            grants.admins.insert(key.clone());
        } else {
            grants.admins.remove(&key);
        }
        // Only a model remembers how its first grant spelled the user.
        let user = match place {
            Place::Model(_) => without_local(user).to_owned(),
            _ => key.clone(),
        };
        let grant = grants.by_user.entry(key).or_insert(Grant {
            user,
            level: String::new(),
        });
        level.clone_into(&mut grant.level);
    }

    pub fn set_level(&mut self, place: &Place, user: &str, level: Option<&str>) {
        match place {
            Place::Model(path) => _ = self.model_mut(path),
            Place::Offer(url) => _ = self.offer_mut(url),
            Place::Cloud(name) => assert!(self.clouds.contains(name), "no cloud {name}"),
            Place::Controller => {}
        }
        if level.is_some() && self.status(user).is_none() && !self.release.is_jaas() {
            self.add_user(user, "admin");
        }
        self.store(place, user, level);
        self.relate_as_viewed(place, user);
    }

    /// Stores a level on behalf of an RPC.
    pub fn move_to(&mut self, place: &Place, user: &str, level: Option<&str>) {
        let before = self.level(place, user).map(str::to_owned);
        if before.as_deref() == level {
            return;
        }
        self.store(place, user, level);
        let after = level.map(str::to_owned);
        if self.keep_history {
            let history = self.history.entry((place.clone(), self.key(user)));
            history.or_default().push(after.clone());
        }
        self.moves.push(Move {
            place: place.clone(),
            user: self.key(user),
            before,
            after,
        });
    }

    pub fn history(&self, place: &Place, user: &str) -> Vec<Option<String>> {
        let history = self.history.get(&(place.clone(), self.key(user)));
        history.cloned().unwrap_or_default()
    }
}
