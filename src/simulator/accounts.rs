//! Users' records, and what adding and removing one does to their grants.

use chrono::{SubsecRound, TimeDelta, Utc};

use super::place::Place;
use super::records::{Status, User};
use super::wire::{Error, Outcome, is_local, matches_pattern, without_local};
use super::world::World;

impl World {
    /// What identifies a user: letter case counts on 4 and JAAS.
    pub fn key(&self, user: &str) -> String {
        let user = without_local(user);
        if self.release.is_4() || self.release.is_jaas() {
            user.to_owned()
        } else {
            user.to_ascii_lowercase()
        }
    }

    /// The newest record of a name, removed or not.
    pub fn user(&self, name: &str) -> Option<&User> {
        self.users.get(&self.key(name))
    }

    pub fn existing_user(&self, name: &str) -> Option<&User> {
        self.user(name).filter(|user| !user.removed)
    }

    pub fn user_mut(&mut self, name: &str) -> &mut User {
        let key = self.key(name);
        let user = self.users.get_mut(&key).filter(|user| !user.removed);
        user.unwrap_or_else(|| panic!("the simulator has no user {name}"))
    }

    /// None for a user with no record. Before 4, external users need none.
    pub fn status(&self, user: &str) -> Option<Status> {
        if !self.release.is_4() && !is_local(without_local(user)) {
            return Some(Status::Active);
        }
        self.user(user).map(User::status)
    }

    pub fn is_active(&self, user: &str) -> bool {
        self.status(user) == Some(Status::Active)
    }

    /// `userMayHaveAccess` in `state/useraccess.go`
    pub fn usable_before_4(&self, user: &str) -> Outcome<()> {
        Err(match self.status(user) {
            Some(Status::Active) => return Ok(()),
            Some(Status::Disabled) => Error::plain(format!("user {user:?} is disabled")),
            Some(Status::Removed) => {
                let name = self.user(user).map_or(user, |record| &record.name);
                Error::plain(format!("user {name:?} is permanently deleted"))
            }
            None => Error::not_found(format!("user {user:?} not found")),
        })
    }

    /// Does nothing for a user who exists. Before 4 a removed user's record is used again, and
    /// stays disabled if it was (`recreateExistingUser` in `state/user.go`).
    pub fn add_user(&mut self, name: &str, creator: &str) {
        if matches!(self.status(name), Some(Status::Active | Status::Disabled)) {
            return;
        }
        let (name, is_4) = (without_local(name), self.release.is_4());
        let earlier = self.users.remove(&self.key(name));
        let (now, tick) = match is_4 {
            true => (Utc::now(), TimeDelta::microseconds(1)),
            false => (Utc::now().trunc_subsecs(0), TimeDelta::seconds(1)),
        };
        self.accounts_made += 1;
        let user = User {
            name: name.to_owned(),
            account: self.accounts_made,
            // Always later than the last, so that no test has to wait for the clock.
            created: earlier.as_ref().map_or(now, |u| now.max(u.created + tick)),
            created_by: creator.to_owned(),
            own_password: None,
            disabled: !is_4 && earlier.as_ref().is_some_and(|user| user.disabled),
            removed: false,
            removals: earlier.as_ref().map_or(0, |user| user.removals),
        };
        self.users.insert(self.key(name), user);
        if let Some(earlier) = earlier.filter(|_| !is_4) {
            self.leave_models(&earlier.name);
        }
        if is_local(name) {
            self.store(&Place::Controller, name, Some("login"));
        }
    }

    /// `RemoveUser` in `state/user.go`, and on 4 in `domain/access/state/user.go`.
    pub fn remove_user(&mut self, name: &str) {
        let user = self.user_mut(name);
        user.removed = true;
        user.removals += 1;
        let key = self.key(name);
        if self.release.is_4() {
            for grants in self.grants.values_mut() {
                grants.remove(&key);
            }
            return;
        }
        self.leave_models(name);
        self.store(&Place::Controller, name, None);
        if self.release.removal_deletes_one_more_grant()
            && let Some((place, key)) = self.first_grant_matching(name)
            && let Some(grants) = self.grants.get_mut(&place)
            && let Some(grant) = grants.remove(&key)
            && place.has_members()
        {
            grants.stranded.insert(key, grant.user);
        }
    }

    fn leave_models(&mut self, spelling: &str) {
        let places = self.models.values().map(|model| model.place());
        let places = places.filter(|place| self.has_member_spelled(place, spelling));
        for place in Vec::from_iter(places) {
            self.store(&place, spelling, None);
        }
    }

    /// `removeAllSubjectPermissionsOp` in `state/userpermission.go` takes the name as a regular
    /// expression, and an operation removes one document: the first by its ID.
    pub fn first_grant_matching(&self, name: &str) -> Option<(Place, String)> {
        let pattern = self.key(name);
        let is_literal = !pattern.contains(['.', '+']);
        let matching = self.grants.iter().filter_map(|(place, grants)| {
            let key = if is_literal {
                grants.by_user.get_key_value(&pattern)?.0
            } else {
                let mut keys = grants.by_user.keys();
                keys.find(|key| matches_pattern(&pattern, key))?
            };
            Some((place.clone(), key.clone()))
        });
        matching.min_by_key(|(place, _)| self.global_key(place))
    }
}
