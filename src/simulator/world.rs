//! What the controller holds. It knows nothing of the wire, and no rule about who may do what.
//!
//! Models, offers and clouds are here. `accounts.rs` adds the users, and `grants.rs` their levels.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;

use serde_json::Value;
use uuid::Uuid;

use super::jaas::state::Jimm;
use super::place::Place;
use super::records::User;
use super::records::{Grants, Move};
use super::release::Release;
use super::wire::{EVERYONE, without_local};

pub(super) const CONTROLLER_MODEL: &str = "admin/controller";

#[derive(Clone)]
pub(super) struct Model {
    pub owner: String,
    pub name: String,
    pub uuid: String,
    pub life: String,
    pub cloud_is_down: bool,
    pub offers: BTreeMap<String, Offer>,
    pub migration: Option<Box<Migration>>,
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

    pub fn is_dead(&self) -> bool {
        self.life == "dead"
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let offers = self.offers.keys().map(|name| self.offer_place(name));
        offers.chain([self.place()])
    }
}

#[derive(Clone, Default)]
pub(super) struct Offer {
    pub uuid: String,
    pub relations: BTreeMap<String, Relation>,
    pub hidden: HashSet<String>,
}

#[derive(Clone)]
pub(super) struct Relation {
    pub id: usize,
    /// As the consumer spelled it.
    pub user: String,
    pub source_model: String,
    pub suspended: bool,
    pub pinned_status: Option<String>,
}

/// A model on its way to another controller, as it was when it set out.
#[derive(Clone)]
pub(super) struct Migration {
    pub to_controller: String,
    model: Model,
    grants: Vec<(Place, Grants)>,
}

/// What a controller remembers of a model that left it.
pub(super) struct Departure {
    pub users: HashSet<String>,
    pub destination: Value,
}

/// The work of finding models by name for offer calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Lookups {
    pub count: usize,
    pub models_loaded: usize,
}

pub(super) struct World {
    pub release: Release,
    pub uuid: String,
    pub ca_cert: String,
    pub password: String,
    pub addresses: Vec<SocketAddr>,
    /// Empty unless this is JAAS.
    pub jimm: Jimm,
    pub upgrading: bool,
    pub keep_history: bool,
    pub controller_cloud: String,
    pub controller_cloud_is_down: bool,
    /// By [`World::key`], as is every map and set of users.
    pub users: BTreeMap<String, User>,
    pub accounts_made: u64,
    /// By `owner/name`.
    pub models: BTreeMap<String, Model>,
    pub clouds: BTreeSet<String>,
    pub grants: HashMap<Place, Grants>,
    pub history: HashMap<(Place, String), Vec<Option<String>>>,
    /// By model UUID.
    pub departures: HashMap<String, Departure>,
    /// Not yet told to the observer.
    pub moves: Vec<Move>,
    /// Not yet counted or paid for.
    pub lookups: Cell<Lookups>,
    path_by_uuid: HashMap<String, String>,
    path_by_normalised: HashMap<String, String>,
    /// The name and owner of each model that is not dead, sorted (`AllModelUUIDs` in
    /// `state/model.go`).
    walk_order: Vec<(String, String)>,
}

/// They ascend, so where Juju chooses by UUID the simulator chooses the oldest on every run.
fn new_uuid() -> String {
    Uuid::now_v7().to_string()
}

fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace(['.', '+', '@'], "-")
}

/// An owner may hold dots, and a model's name may not.
pub(super) fn split_offer(url: &str) -> (&str, &str) {
    let slash = url.find('/').unwrap_or(0);
    match url[slash..].find('.') {
        Some(dot) => (&url[..slash + dot], &url[slash + dot + 1..]),
        None => (url, ""),
    }
}

impl World {
    /// A controller as `juju bootstrap` leaves it.
    pub fn new(release: Release, cloud: &str, ca_cert: String) -> Self {
        let mut world = Self {
            jimm: if release.is_jaas() {
                Jimm::new()
            } else {
                Jimm::default()
            },
            release,
            uuid: Uuid::new_v4().to_string(),
            ca_cert,
            password: Uuid::new_v4().simple().to_string(),
            addresses: Vec::new(),
            upgrading: false,
            keep_history: true,
            controller_cloud: cloud.to_owned(),
            controller_cloud_is_down: false,
            users: BTreeMap::new(),
            accounts_made: 0,
            models: BTreeMap::new(),
            clouds: BTreeSet::new(),
            grants: HashMap::new(),
            history: HashMap::new(),
            departures: HashMap::new(),
            moves: Vec::new(),
            lookups: Cell::default(),
            path_by_uuid: HashMap::new(),
            path_by_normalised: HashMap::new(),
            walk_order: Vec::new(),
        };
        if world.release.is_jaas() {
            world.enrol(&Place::Controller);
            world.add_cloud("admin", cloud);
            return world;
        }
        world.set_level(&Place::Controller, "admin", Some("superuser"));
        if world.release.is_4() {
            world.add_user("juju-metrics", "admin");
            world.add_user(EVERYONE, "admin");
        }
        world.add_cloud("admin", cloud);
        world.add_model("admin", "admin", "controller");
        world
    }

    /// A place as the IDs of permissions name it before 4.
    pub fn global_key(&self, place: &Place) -> String {
        match place {
            Place::Model(path) => {
                let model = self.models.get(path);
                format!("e#{}", model.map_or(path, |model| &model.uuid))
            }
            Place::Offer(url) => {
                let (model, name) = split_offer(url);
                let offer = self.models.get(model).and_then(|m| m.offers.get(name));
                format!("ao#{}", offer.map_or(url, |offer| &offer.uuid))
            }
            Place::Cloud(name) => format!("cloud#{name}"),
            Place::Controller => format!("c#{}", self.uuid),
        }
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
            let model = self.models.get(&path);
            model.filter(|model| self.release.is_4() || !model.is_dead())
        }
    }

    fn walk_position(&self, owner: &str, name: &str) -> Result<usize, usize> {
        let order = &self.walk_order;
        order.binary_search_by(|(n, o)| (n.as_str(), o.as_str()).cmp(&(name, owner)))
    }

    /// Notes a search by name. Before 4 it loads models in turn until it meets the one that it
    /// wants (`modelForName` in `applicationoffers/base.go`).
    pub fn note_lookup(&self, owner: &str, name: &str) {
        let mut lookups = self.lookups.get();
        lookups.count += 1;
        if !self.release.is_4() {
            let position = self.walk_position(owner, name);
            lookups.models_loaded += position.map_or(self.walk_order.len(), |index| index + 1);
        }
        self.lookups.set(lookups);
    }

    fn set_walked(&mut self, owner: &str, name: &str, is_walked: bool) {
        match (self.walk_position(owner, name), is_walked) {
            (Err(index), true) => self.walk_order.insert(index, (name.into(), owner.into())),
            (Ok(index), false) => drop(self.walk_order.remove(index)),
            _ => {}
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

    pub fn set_life(&mut self, path: &str, life: &str) {
        let model = self.model_mut(path);
        life.clone_into(&mut model.life);
        let (owner, name, is_dead) = (model.owner.clone(), model.name.clone(), model.is_dead());
        self.set_walked(&owner, &name, !is_dead);
    }

    fn insert_model(&mut self, model: Model) {
        let path = model.path();
        assert!(!self.models.contains_key(&path), "{path} already exists");
        self.departures.remove(&model.uuid);
        self.set_walked(&model.owner, &model.name, !model.is_dead());
        self.path_by_uuid.insert(model.uuid.clone(), path.clone());
        self.path_by_normalised
            .insert(normalise(&path), path.clone());
        self.models.insert(path, model);
    }

    /// `admin` goes to the owner, and on 4 to the creator instead.
    pub fn add_model(&mut self, creator: &str, owner: &str, name: &str) -> String {
        let model = Model {
            owner: without_local(owner).to_owned(),
            name: name.to_owned(),
            uuid: new_uuid(),
            life: "alive".to_owned(),
            cloud_is_down: false,
            offers: BTreeMap::new(),
            migration: None,
        };
        let (place, uuid) = (model.place(), model.uuid.clone());
        self.insert_model(model);
        let admin = if self.release.is_4() { creator } else { owner };
        self.enrol(&place);
        self.set_level(&place, admin, Some("admin"));
        uuid
    }

    pub fn add_offer(&mut self, creator: &str, url: &str) -> String {
        let (path, name) = split_offer(url);
        assert!(!name.is_empty(), "{url} is not owner/model.offer");
        let model = self.model_mut(path);
        assert!(!model.offers.contains_key(name), "{url} already exists");
        let uuid = new_uuid();
        model.offers.entry(name.to_owned()).or_default().uuid = uuid.clone();
        self.store(&Place::offer(url), EVERYONE, Some("read"));
        self.enrol(&Place::offer(url));
        self.set_level(&Place::offer(url), creator, Some("admin"));
        uuid
    }

    pub fn add_cloud(&mut self, creator: &str, name: &str) {
        self.clouds.insert(name.to_owned());
        self.store(&Place::cloud(name), creator, Some("admin"));
        self.enrol(&Place::cloud(name));
    }

    pub fn connect_relation(&mut self, url: &str, user: &str) {
        let key = self.key(user);
        let relations = &mut self.offer_mut(url).relations;
        let relation = Relation {
            id: relations.get(&key).map_or(relations.len(), |old| old.id),
            user: without_local(user).to_owned(),
            source_model: new_uuid(),
            suspended: false,
            pinned_status: None,
        };
        relations.insert(key, relation);
    }

    fn take_model(&mut self, path: &str) -> Model {
        let model = self.models.remove(path);
        let model = model.unwrap_or_else(|| panic!("the simulator has no model {path}"));
        self.set_walked(&model.owner, &model.name, false);
        self.path_by_uuid.remove(&model.uuid);
        self.path_by_normalised.remove(&normalise(path));
        for place in model.places() {
            self.grants.remove(&place);
        }
        model
    }

    pub fn destroy(&mut self, place: &Place) {
        self.strike_off(place);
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

    pub fn begin_migration(&mut self, path: &str, to_controller: String) {
        let model = self.model_mut(path).clone();
        assert!(model.migration.is_none(), "{path} is already migrating");
        let grants = model.places().filter_map(|place| {
            let grants = self.grants.get(&place)?.clone();
            Some((place, grants))
        });
        let grants = grants.collect();
        self.model_mut(path).migration = Some(Box::new(Migration {
            to_controller,
            model,
            grants,
        }));
    }

    pub fn depart(&mut self, path: &str, destination: Value) -> Migration {
        let users = self.grants(&Place::model(path));
        let users = users.map(|grant| self.key(&grant.user)).collect();
        let model = self.take_model(path);
        self.departures
            .insert(model.uuid, Departure { users, destination });
        let migration = model.migration;
        *migration.unwrap_or_else(|| panic!("{path} is not migrating"))
    }

    pub fn arrive(&mut self, migration: Migration) {
        assert_eq!(migration.to_controller, self.uuid, "another destination");
        self.insert_model(migration.model);
        for (place, grants) in migration.grants {
            for grant in grants.by_user.values() {
                self.set_level(&place, &grant.user, Some(&grant.level));
            }
        }
    }
}
