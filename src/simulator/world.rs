//! What the controller holds. It knows nothing of the wire, and no rule about who may do what.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;

use serde_json::Value;
use uuid::Uuid;

use super::release::{Dialect, Release};
use super::wire::{EVERYONE, is_local, without_local};
use super::{Place, USERNAME};

pub(super) const CONTROLLER_MODEL: &str = "admin/controller";
pub(super) const CONTROLLER_CLOUD: &str = "aws";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Active,
    Disabled,
    Removed,
}

pub(super) struct User {
    pub name: String,
    pub status: Status,
}

pub(super) struct Model {
    pub owner: String,
    pub name: String,
    pub uuid: String,
    pub life: String,
    pub broken: bool,
    pub offers: BTreeMap<String, Offer>,
}

impl Model {
    pub fn path(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub fn place(&self) -> Place {
        Place::Model(self.path())
    }

    pub fn offer_place(&self, offer: &str) -> Place {
        Place::Offer(format!("{}/{}.{offer}", self.owner, self.name))
    }
}

#[derive(Default)]
pub(super) struct Offer {
    pub uuid: String,
    pub relations: BTreeMap<String, Relation>,
    pub hidden: HashSet<String>,
}

pub(super) struct Relation {
    pub id: usize,
    pub source_model: String,
    pub suspended: bool,
}

pub(super) struct Grant {
    pub user: String,
    pub level: String,
}

#[derive(Default)]
struct Grants {
    by_user: BTreeMap<String, Grant>,
    /// Spares the last-admin check a walk over every grant.
    admins: BTreeSet<String>,
}

impl Grants {
    fn remove(&mut self, key: &str) {
        self.by_user.remove(key);
        self.admins.remove(key);
    }
}

/// A level that an RPC changed.
pub(super) struct Move {
    pub place: Place,
    pub user: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// What a controller remembers of a model that left it.
pub(super) struct Departure {
    pub users: HashSet<String>,
    pub destination: Value,
}

pub(super) struct Export {
    model: Model,
    grants: Vec<(Place, Grants)>,
}

pub(super) struct World {
    pub release: Release,
    pub uuid: String,
    pub ca_cert: String,
    pub password: String,
    pub addresses: Vec<SocketAddr>,
    pub jaas: bool,
    pub upgrading: bool,
    pub keep_history: bool,
    /// By [`World::key`], as is every map and set of users.
    pub users: BTreeMap<String, User>,
    /// By `owner/name`.
    pub models: BTreeMap<String, Model>,
    pub clouds: BTreeSet<String>,
    /// By model UUID.
    pub departures: HashMap<String, Departure>,
    /// Not yet told to the observer.
    pub moves: Vec<Move>,
    path_by_uuid: HashMap<String, String>,
    path_by_normalised: HashMap<String, String>,
    grants: HashMap<Place, Grants>,
    history: HashMap<(Place, String), Vec<Option<String>>>,
}

fn new_uuid() -> String {
    Uuid::new_v4().to_string()
}

fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace(['.', '+', '@'], "-")
}

fn split_offer(url: &str) -> (&str, &str) {
    url.rsplit_once('.')
        .unwrap_or_else(|| panic!("{url} is not owner/model.offer"))
}

impl World {
    pub fn new(dialect: Dialect, ca_cert: String) -> Self {
        let mut world = Self {
            release: Release::default_of(dialect),
            uuid: new_uuid(),
            ca_cert,
            password: Uuid::new_v4().simple().to_string(),
            addresses: Vec::new(),
            jaas: false,
            upgrading: false,
            keep_history: true,
            users: BTreeMap::new(),
            models: BTreeMap::new(),
            clouds: BTreeSet::new(),
            departures: HashMap::new(),
            moves: Vec::new(),
            path_by_uuid: HashMap::new(),
            path_by_normalised: HashMap::new(),
            grants: HashMap::new(),
            history: HashMap::new(),
        };
        world.add_user(EVERYONE);
        for user in ["admin", USERNAME] {
            world.set_level(&Place::Controller, user, Some("superuser"));
        }
        world.add_cloud(CONTROLLER_CLOUD);
        world.add_model("admin", "controller");
        world
    }

    /// What identifies a user: letter case counts on 4 only.
    pub fn key(&self, user: &str) -> String {
        let user = without_local(user);
        if self.release.is_4() {
            user.to_owned()
        } else {
            user.to_ascii_lowercase()
        }
    }

    /// None for a user with no record. Before 4, external users need none.
    pub fn status(&self, user: &str) -> Option<Status> {
        if !self.release.is_4() && !is_local(without_local(user)) {
            return Some(Status::Active);
        }
        self.users.get(&self.key(user)).map(|user| user.status)
    }

    pub fn is_active(&self, user: &str) -> bool {
        self.status(user) == Some(Status::Active)
    }

    pub fn add_user(&mut self, name: &str) {
        if matches!(self.status(name), Some(Status::Active | Status::Disabled)) {
            return;
        }
        let name = without_local(name);
        let user = User {
            name: name.to_owned(),
            status: Status::Active,
        };
        self.users.insert(self.key(name), user);
        if is_local(name) {
            self.store(&Place::Controller, name, Some("login"));
        }
    }

    pub fn set_status(&mut self, name: &str, status: Status) {
        let key = self.key(name);
        match self.users.get_mut(&key) {
            Some(user) if user.status != Status::Removed => user.status = status,
            _ => panic!("the simulator has no user {name}"),
        }
    }

    pub fn remove_user(&mut self, name: &str) {
        self.set_status(name, Status::Removed);
        let key = self.key(name);
        let everywhere = self.release.removal_clears_every_grant();
        for (place, grants) in &mut self.grants {
            if everywhere || matches!(place, Place::Model(_) | Place::Controller) {
                grants.remove(&key);
            }
        }
    }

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
        let own = self.level(place, user);
        let shared = self.level(place, EVERYONE).filter(|_| !is_local(user));
        match own {
            Some(_) if place.rank(own).is_none() || place.rank(own) >= place.rank(shared) => own,
            _ => shared,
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

    fn store(&mut self, place: &Place, user: &str, level: Option<&str>) {
        let key = self.key(user);
        let grants = self.grants.entry(place.clone()).or_default();
        let Some(level) = level else {
            return grants.remove(&key);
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
        if level.is_some() && self.status(user).is_none() {
            self.add_user(user);
        }
        self.store(place, user, level);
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

    /// A model's owner as the wire shows it.
    pub fn qualifier(&self, model: &Model) -> String {
        if self.release.normalises_qualifiers() {
            normalise(&model.owner)
        } else {
            model.owner.clone()
        }
    }

    pub fn model_by_uuid(&self, uuid: &str) -> Option<&Model> {
        self.models.get(self.path_by_uuid.get(uuid)?)
    }

    /// Compares the qualifier as exact text, as Juju does.
    pub fn model_by_name(&self, qualifier: &str, name: &str) -> Option<&Model> {
        let path = format!("{qualifier}/{name}");
        if self.release.normalises_qualifiers() {
            self.models.get(self.path_by_normalised.get(&path)?)
        } else {
            self.models.get(&path)
        }
    }

    pub fn model_mut(&mut self, path: &str) -> &mut Model {
        let model = self.models.get_mut(path);
        model.unwrap_or_else(|| panic!("the simulator has no model {path}"))
    }

    pub fn offer_mut(&mut self, url: &str) -> &mut Offer {
        let (model, name) = split_offer(url);
        let offer = self.model_mut(model).offers.get_mut(name);
        offer.unwrap_or_else(|| panic!("the simulator has no offer {url}"))
    }

    fn insert_model(&mut self, model: Model) {
        let path = model.path();
        assert!(!self.models.contains_key(&path), "{path} already exists");
        self.departures.remove(&model.uuid);
        self.path_by_uuid.insert(model.uuid.clone(), path.clone());
        self.path_by_normalised
            .insert(normalise(&path), path.clone());
        self.models.insert(path, model);
    }

    pub fn add_model(&mut self, owner: &str, name: &str) -> String {
        let model = Model {
            owner: without_local(owner).to_owned(),
            name: name.to_owned(),
            uuid: new_uuid(),
            life: "alive".to_owned(),
            broken: false,
            offers: BTreeMap::new(),
        };
        let (place, uuid) = (model.place(), model.uuid.clone());
        self.insert_model(model);
        self.set_level(&place, owner, Some("admin"));
        if self.release.is_4() {
            self.store(&place, USERNAME, Some("admin"));
        }
        uuid
    }

    pub fn add_offer(&mut self, url: &str) -> String {
        let (path, name) = split_offer(url);
        let model = self.model_mut(path);
        assert!(!model.offers.contains_key(name), "{url} already exists");
        let (owner, uuid) = (model.owner.clone(), new_uuid());
        model.offers.entry(name.to_owned()).or_default().uuid = uuid.clone();
        self.store(&Place::offer(url), &owner, Some("admin"));
        self.store(&Place::offer(url), EVERYONE, Some("read"));
        uuid
    }

    pub fn add_cloud(&mut self, name: &str) {
        self.clouds.insert(name.to_owned());
        self.store(&Place::cloud(name), "admin", Some("admin"));
    }

    pub fn connect_relation(&mut self, url: &str, user: &str) {
        let key = self.key(user);
        let relations = &mut self.offer_mut(url).relations;
        let relation = Relation {
            id: relations.get(&key).map_or(relations.len(), |old| old.id),
            source_model: new_uuid(),
            suspended: false,
        };
        relations.insert(key, relation);
    }

    fn take_model(&mut self, path: &str) -> Export {
        let model = self.models.remove(path);
        let model = model.unwrap_or_else(|| panic!("the simulator has no model {path}"));
        self.path_by_uuid.remove(&model.uuid);
        self.path_by_normalised.remove(&normalise(path));
        let offers = model.offers.keys().map(|name| model.offer_place(name));
        let grants = offers
            .chain([model.place()])
            .filter_map(|place| self.grants.remove_entry(&place))
            .collect();
        Export { model, grants }
    }

    pub fn destroy(&mut self, place: &Place) {
        let existed = match place {
            Place::Model(path) => return drop(self.take_model(path)),
            Place::Offer(url) => {
                let (model, name) = split_offer(url);
                self.model_mut(model).offers.remove(name).is_some()
            }
            Place::Cloud(name) => self.clouds.remove(name),
            Place::Controller => false,
        };
        assert!(existed, "the simulator cannot destroy {place:?}");
        self.grants.remove(place);
    }

    pub fn export(&mut self, path: &str, destination: Value) -> Export {
        let users = self.grants(&Place::model(path));
        let users = users.map(|grant| self.key(&grant.user)).collect();
        let export = self.take_model(path);
        self.departures
            .insert(export.model.uuid.clone(), Departure { users, destination });
        export
    }

    pub fn import(&mut self, export: Export) {
        self.insert_model(export.model);
        for (place, grants) in export.grants {
            for grant in grants.by_user.values() {
                self.set_level(&place, &grant.user, Some(&grant.level));
            }
        }
    }
}
