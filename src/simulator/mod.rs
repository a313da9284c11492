//! A simulated Juju controller, for the demo, the tests and the benchmarks.
//!
//! It keeps users, models, offers, clouds and grants, and serves Juju's RPC over a TLS websocket on
//! loopback. It imports nothing from the rest of the crate, so that a mistake in the Juju client
//! cannot agree with itself. Paths in comments are those of Juju's source.
//!
//! The methods here change the world by hand, as an operator would. They panic on a place that does
//! not exist, which is a test's mistake. Nothing that arrives on the wire panics.

mod changes;
mod models;
mod offers;
mod place;
mod release;
mod rpc;
mod server;
mod traffic;
mod users;
mod wire;
mod world;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use place::Place;
pub use release::Dialect;
use release::Release;
use traffic::Traffic;
pub use traffic::{Call, Counts, Fault};
use world::{Status, World};

/// The account meant for the gateway: a superuser, beside `admin`.
pub const USERNAME: &str = "gateway";

/// A running simulator. It stops when the last clone is dropped.
#[derive(Clone)]
pub struct Simulator {
    shared: Arc<Shared>,
    address: SocketAddr,
    _running: Arc<DropGuard>,
}

/// What the handle and the server's tasks have in common.
struct Shared {
    world: Mutex<World>,
    traffic: Mutex<Traffic>,
    /// Held from applying a call until its observers return, so that they see changes in order.
    turn: Mutex<()>,
    tls: TlsAcceptor,
    stop: CancellationToken,
}

/// Ignores poisoning: a test's failed assertion in a hook should not bury itself under more panics.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Simulator {
    /// Starts with the users `admin` and `gateway`, the model `admin/controller` and the cloud `aws`.
    pub async fn start(dialect: Dialect) -> io::Result<Self> {
        let (tls, ca_cert) = server::identity().map_err(io::Error::other)?;
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            world: Mutex::new(World::new(dialect, ca_cert)),
            traffic: Mutex::new(Traffic::new(&stop)),
            turn: Mutex::new(()),
            tls,
            stop: stop.clone(),
        });
        Ok(Self {
            address: server::listen(&shared).await?,
            shared,
            _running: Arc::new(stop.drop_guard()),
        })
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.shared.world)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The controller's CA certificate, as PEM.
    pub fn ca_cert(&self) -> String {
        self.world().ca_cert.clone()
    }

    /// The password of every local user.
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

    /// Makes logins fail as they do on JIMM, the server behind JAAS.
    pub fn act_as_jaas(&self) {
        self.world().jaas = true;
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

    /// Adds a user, or brings back a removed one. A local user gets `login`.
    pub fn add_user(&self, name: &str) {
        self.world().add_user(name);
    }

    pub fn disable_user(&self, name: &str) {
        self.world().set_status(name, Status::Disabled);
    }

    pub fn enable_user(&self, name: &str) {
        self.world().set_status(name, Status::Active);
    }

    /// Removes a user and their grants. Before 3.6.15, those on offers and clouds stay behind.
    pub fn remove_user(&self, name: &str) {
        self.world().remove_user(name);
    }

    /// Adds a model, and its owner if unknown, and returns its UUID. The owner gets `admin`; on
    /// Juju 4 so does the gateway, which needs it there.
    pub fn add_model(&self, owner: &str, name: &str) -> String {
        self.world().add_model(owner, name)
    }

    /// Adds an offer to an existing model and returns its UUID. The model's owner gets `admin`, and
    /// `everyone@external` gets `read`.
    pub fn add_offer(&self, url: &str) -> String {
        self.world().add_offer(url)
    }

    /// Adds a cloud, on which `admin` gets `admin`.
    pub fn add_cloud(&self, name: &str) {
        self.world().add_cloud(name);
    }

    /// Removes a place with its grants and, for a model, its offers.
    pub fn destroy(&self, place: &Place) {
        self.world().destroy(place);
    }

    /// Moves a model to another controller with the same UUIDs, offers and grants.
    pub fn migrate(&self, model: &str, to: &Simulator) {
        let destination = rpc::redirection(&to.world());
        let export = self.world().export(model, destination);
        to.world().import(export);
    }

    /// Sets `life` to `alive`, `dying` or `dead`.
    pub fn set_life(&self, model: &str, life: &str) {
        self.world().model_mut(model).life = life.to_owned();
    }

    /// Stores any level, or none, with no check and no effect on relations. An unknown user who is
    /// given a level is added first.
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

    /// Gives the user a live relation to the offer.
    pub fn connect_relation(&self, offer: &str, user: &str) {
        self.world().connect_relation(offer, user);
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

    /// Makes `ModelInfo` fail for this model, for a reason unrelated to access.
    pub fn break_model(&self, model: &str, broken: bool) {
        self.world().model_mut(model).broken = broken;
    }
}
