//! Starting a simulator, and changing its world by hand.
//!
//! The methods here change the world by hand, as an operator would. They panic on a place that does
//! not exist, which is a test's mistake. Nothing that arrives on the wire panics.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio_util::sync::{CancellationToken, DropGuard};

use super::job::Pacer;
use super::place::Place;
use super::release::{Dialect, Release};
use super::shared::Shared;
use super::sync::lock;
use super::traffic::Traffic;
use super::world::{CONTROLLER_MODEL, World, split_offer};
use super::{login, models, server, wire};

/// The account meant for the gateway: a superuser, beside `admin`.
pub const USERNAME: &str = "gateway";
/// The same on JAAS, where [`USERNAME`] is its client ID: an administrator.
pub const SERVICE_ACCOUNT: &str = "gateway@serviceaccount";

/// The names in a controller's own certificate (`controller/config.go`).
const PRIVATE_NAMES: &[&str] = &["juju-apiserver", "localhost", "anything"];

/// A running simulator. It stops when the last clone is dropped.
#[derive(Clone)]
pub struct Simulator {
    pub(super) shared: Arc<Shared>,
    address: SocketAddr,
    _running: Arc<DropGuard>,
}

impl Simulator {
    /// Starts with the users `admin` and `gateway`, the model `admin/controller` and the cloud `aws`.
    /// Juju 4 also has `juju-metrics` and `everyone@external`. JAAS has only the gateway's account
    /// and the cloud, and a certificate for its loopback address.
    pub async fn start(dialect: Dialect) -> io::Result<Self> {
        match dialect {
            Dialect::Jaas => Self::start_public(dialect, &["127.0.0.1"]).await,
            _ => Self::start_public(dialect, PRIVATE_NAMES).await,
        }
    }

    /// Starts as a release such as `3.6.20`.
    pub async fn start_release(version: &str) -> io::Result<Self> {
        Self::start_for_gateway(Release::numbered(version), PRIVATE_NAMES).await
    }

    /// Starts with a certificate that names only these hosts, as behind a load balancer.
    pub async fn start_public(dialect: Dialect, names: &[&str]) -> io::Result<Self> {
        Self::start_for_gateway(Release::default_of(dialect), names).await
    }

    /// Starts as `juju bootstrap` on this cloud leaves a controller: with no account for the gateway.
    pub async fn start_bare(version: &str, cloud: &str) -> io::Result<Self> {
        Self::bootstrap(Release::numbered(version), cloud, PRIVATE_NAMES).await
    }

    async fn start_for_gateway(release: Release, names: &[&str]) -> io::Result<Self> {
        let simulator = Self::bootstrap(release, "aws", names).await?;
        simulator.set_level(&Place::Controller, simulator.account(), Some("superuser"));
        if simulator.world().release.is_4() {
            simulator.set_level(&Place::model(CONTROLLER_MODEL), USERNAME, Some("admin"));
        }
        Ok(simulator)
    }

    async fn bootstrap(release: Release, cloud: &str, names: &[&str]) -> io::Result<Self> {
        let (tls, ca_cert) = server::identity(names).map_err(io::Error::other)?;
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            world: Mutex::new(World::new(release, cloud, ca_cert)),
            traffic: Mutex::new(Traffic::new(&stop)),
            turn: Mutex::new(()),
            pacer: Pacer::default(),
            tls,
            stop: stop.clone(),
        });
        Ok(Self {
            address: server::listen(&shared).await?,
            shared,
            _running: Arc::new(stop.drop_guard()),
        })
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.shared.world)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The address as a client is told it, with JAAS's path prefix.
    pub fn endpoint(&self) -> String {
        format!("{}{}", self.address, self.world().jimm.path_prefix)
    }

    pub fn is_jaas(&self) -> bool {
        self.world().release.is_jaas()
    }

    /// The user whom the gateway logs in as.
    pub fn account(&self) -> &'static str {
        if self.is_jaas() {
            SERVICE_ACCOUNT
        } else {
            USERNAME
        }
    }

    /// The table of a gateway's configuration that calls this controller `name`.
    pub fn settings(&self, name: &str) -> String {
        let (endpoint, password, ca_cert) = (self.endpoint(), self.password(), self.ca_cert());
        let (id, secret) = match self.is_jaas() {
            true => ("client_id", "client_secret"),
            false => ("username", "password"),
        };
        format!(
            "\n[controllers.{name}]\naddresses = ['{endpoint}']\n{id} = '{USERNAME}'\n\
             {secret} = '{password}'\nca_cert = '''\n{ca_cert}'''\n"
        )
    }

    /// The controller's CA certificate, as PEM.
    pub fn ca_cert(&self) -> String {
        self.world().ca_cert.clone()
    }

    /// A password that works for every local user, beside any that `AddUser` gave them. On JAAS it
    /// is the secret of every client ID.
    pub fn password(&self) -> String {
        self.world().password.clone()
    }

    pub fn uuid(&self) -> String {
        self.world().uuid.clone()
    }

    /// Opens another node of the same controller.
    pub async fn add_address(&self) -> io::Result<SocketAddr> {
        server::listen(&self.shared).await
    }

    /// Becomes another release of the same dialect. Like an upgrade, this drops connections.
    pub fn set_version(&self, version: &str) {
        let dialect = self.world().release.dialect;
        self.world().release = Release::new(dialect, version);
        self.drop_connections();
    }

    /// While on, logins succeed but their connections stay restricted for good. Turning it on drops
    /// connections, as the restart into a new version does.
    pub fn set_upgrading(&self, on: bool) {
        self.world().upgrading = on;
        if on {
            self.drop_connections();
        }
    }

    /// Adds a user, or brings back a removed one with a later `date-created`. A local user gets
    /// `login`. Before 4 a name comes back with the grants that it kept, and disabled if it was. On
    /// 4 it comes back unable to log in, and its level on the controller is never shown.
    pub fn add_user(&self, name: &str) {
        self.world().add_user(name, "admin");
    }

    pub fn disable_user(&self, name: &str) {
        self.world().user_mut(name).disabled = true;
    }

    pub fn enable_user(&self, name: &str) {
        self.world().user_mut(name).disabled = false;
    }

    /// Removes a user, even one whom `RemoveUser` would refuse. Juju 4 deletes all their grants.
    /// Earlier releases delete those on the controller and, if spelled as here, on models. From
    /// 3.6.15 one more goes: on the oldest offer, or else on a cloud, or else on a model, which is
    /// then broken whenever the name exists.
    pub fn remove_user(&self, name: &str) {
        self.world().remove_user(name);
    }

    /// A number that differs each time the name is created. None for a removed user, and for one of
    /// whom Juju has no record.
    pub fn account_of(&self, user: &str) -> Option<u64> {
        self.world().existing_user(user).map(|user| user.account)
    }

    /// Adds a model, and its owner if unknown, and returns its UUID. The owner gets `admin`; on
    /// Juju 4 so does the gateway, which needs it there.
    pub fn add_model(&self, owner: &str, name: &str) -> String {
        let mut world = self.world();
        let uuid = world.add_model(owner, owner, name);
        if world.release.is_4() && world.existing_user(USERNAME).is_some() {
            let path = format!("{}/{name}", wire::without_local(owner));
            world.store(&Place::Model(path), USERNAME, Some("admin"));
        }
        uuid
    }

    /// Adds a model as Juju does, and returns its UUID. The owner gets `admin`. On Juju 4 only the
    /// creator does, and the owner need not be a user.
    pub fn add_model_by(&self, creator: &str, owner: &str, name: &str) -> String {
        self.world().add_model(creator, owner, name)
    }

    /// What `juju models` shows a user who logs in under this spelling, as `owner/name`.
    pub fn models_of(&self, user: &str) -> Vec<String> {
        let world = self.world();
        let models = models::visible(&world, user, false);
        models.map(|model| model.path()).collect()
    }

    /// Adds an offer to an existing model and returns its UUID. The model's owner gets `admin`, and
    /// `everyone@external` gets `read`.
    pub fn add_offer(&self, url: &str) -> String {
        let mut world = self.world();
        let owner = world.model_mut(split_offer(url).0).owner.clone();
        world.add_offer(&owner, url)
    }

    /// The same, but `admin` goes to the creator. Juju 4 takes any name, such as `DB` or `db-1`.
    pub fn add_offer_by(&self, creator: &str, url: &str) -> String {
        let mut world = self.world();
        let is_allowed = world.release.is_4() || wire::is_offer_name(split_offer(url).1);
        assert!(is_allowed, "only Juju 4 makes the offer {url}");
        world.add_offer(creator, url)
    }

    /// Adds a cloud, on which `admin` gets `admin`.
    pub fn add_cloud(&self, name: &str) {
        self.world().add_cloud("admin", name);
    }

    /// Removes a place with its grants and, for a model, its offers.
    pub fn destroy(&self, place: &Place) {
        self.world().destroy(place);
    }

    /// Moves a model to another controller with the same UUIDs, offers and grants.
    pub fn migrate(&self, model: &str, to: &Simulator) {
        self.begin_migration(model, to);
        self.finish_migration(model, to);
    }

    /// Copies the model as it is now. Until the migration finishes, `ModelInfo` shows it with no
    /// end, and this controller still accepts changes, which the destination never gets.
    pub fn begin_migration(&self, model: &str, to: &Simulator) {
        let destination = to.uuid();
        self.world().begin_migration(model, destination);
    }

    /// Removes the model here, and gives the destination the copy made at the start.
    pub fn finish_migration(&self, model: &str, to: &Simulator) {
        let destination = login::redirection(&to.world());
        let migration = self.world().depart(model, destination);
        to.world().arrive(migration);
    }

    /// Sets `life` to `alive`, `dying` or `dead`.
    pub fn set_life(&self, model: &str, life: &str) {
        self.world().set_life(model, life);
    }

    /// Stores any level, or none, with no check and no effect on relations. An unknown user who is
    /// given a level is added first. On JAAS it replaces all of the user's own relations there.
    pub fn set_level(&self, place: &Place, user: &str, level: Option<&str>) {
        self.world().set_level(place, user, level);
    }

    /// The stored level, whether or not Juju would show it.
    pub fn level(&self, place: &Place, user: &str) -> Option<String> {
        self.world().level(place, user).map(str::to_owned)
    }

    /// Every stored level, by the spelling that Juju would list.
    pub fn levels(&self, place: &Place) -> BTreeMap<String, String> {
        self.world()
            .grants(place)
            .map(|grant| (grant.user.clone(), grant.level.clone()))
            .collect()
    }

    /// Each level that an RPC moved the user to, oldest first.
    pub fn history(&self, place: &Place, user: &str) -> Vec<Option<String>> {
        self.world().history(place, user)
    }

    /// Gives the user a live relation to the offer. Only a revoke with this spelling suspends it.
    pub fn connect_relation(&self, offer: &str, user: &str) {
        self.world().connect_relation(offer, user);
    }

    /// Fixes the status that a relation shows, as when no agent runs to update it.
    pub fn pin_relation_status(&self, offer: &str, user: &str, status: &str) {
        let mut world = self.world();
        let key = world.key(user);
        let relation = world.offer_mut(offer).relations.get_mut(&key);
        let relation = relation.unwrap_or_else(|| panic!("{user} has no relation to {offer}"));
        relation.pinned_status = Some(status.to_owned());
    }

    pub fn relation_suspended(&self, offer: &str, user: &str) -> bool {
        let mut world = self.world();
        let key = world.key(user);
        let relation = world.offer_mut(offer).relations.get(&key);
        relation.is_some_and(|relation| relation.suspended)
    }

    /// Before Juju 4, leaves these users out of the offer's list. An empty slice ends it.
    pub fn cut_offer_list(&self, offer: &str, hidden: &[&str]) {
        let mut world = self.world();
        let hidden = hidden.iter().map(|user| world.key(user)).collect();
        world.offer_mut(offer).hidden = hidden;
    }

    /// Takes the model's cloud down. `ModelInfo` then fails for it, and nothing else does.
    pub fn break_model(&self, model: &str, broken: bool) {
        self.world().model_mut(model).cloud_is_down = broken;
    }

    /// Takes the controller model's cloud down. On Juju 4, `ModelInfo` then fails for every model.
    pub fn break_controller_cloud(&self, broken: bool) {
        self.world().controller_cloud_is_down = broken;
    }
}
