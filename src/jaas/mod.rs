//! The backend for JAAS, which JIMM serves. It reads and writes access only as tuples, since Juju's
//! own calls mislead there, and it needs none of the controllers behind JIMM.
//!
//! Paths in comments are those of JIMM's source, under `internal/`.

mod change;
mod diagnose;
mod holdings;
mod list;
mod login;
mod names;
mod read;
mod refusal;
mod session;
mod store;
mod tuple;
mod ways;

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;

use login::Connection;
pub use login::ServiceAccount;
use session::Session;

use crate::access::effective::Tie;
use crate::access::{Answer, ControllerName, Error, Reading, Target, UserName};
use crate::backend::{
    Backend, CallCounts, Diagnosis, FoundUser, Listing, Lowered, Order, Priority, Probe, Reader,
    Status, Wanted, WayIn,
};
use crate::transport::{CallError, Dialler, Link, Room, Settings};

pub struct Jaas {
    name: ControllerName,
    account: ServiceAccount,
    dialler: Dialler,
    settings: Settings,
    link: Link<Connection>,
    room: Room,
}

impl Jaas {
    /// Dials nothing yet.
    pub fn new(
        name: ControllerName,
        dialler: Dialler,
        account: ServiceAccount,
        settings: Settings,
        counts: CallCounts,
    ) -> Self {
        Self {
            name,
            account,
            dialler,
            settings,
            link: Link::main(),
            room: Room::new(settings, counts),
        }
    }

    async fn session(&self, priority: Priority) -> Result<Session<'_>, Error> {
        let connection = self.link.connection(self).await?;
        Ok(Session::new(self, connection, priority))
    }
}

#[async_trait]
impl Reader for Jaas {
    fn name(&self) -> &ControllerName {
        &self.name
    }

    async fn list(&self, wanted: Wanted<'_>) -> Result<Listing, Error> {
        self.session(Priority::Ordinary).await?.list(wanted).await
    }

    async fn list_offers(&self, models: &[&Target]) -> Vec<Result<Listing, Error>> {
        if models.is_empty() {
            return Vec::new();
        }
        match self.session(Priority::Ordinary).await {
            Ok(session) => session.each(models, |model| session.offers_in(model)).await,
            Err(error) => models.iter().map(|_| Err(error.clone())).collect(),
        }
    }

    async fn read(&self, probes: &[&Probe]) -> Vec<Reading> {
        let priority = probes.iter().map(|probe| probe.priority).max();
        match self.session(priority.unwrap_or_default()).await {
            Ok(session) => session.read(probes).await,
            Err(error) => vec![Reading::Failed(error); probes.len()],
        }
    }
}

/// JIMM's audit log takes every call of every connection, so a scan gains nothing by one of its own.
struct Scanner<'a>(&'a Jaas);

#[async_trait]
impl Reader for Scanner<'_> {
    fn name(&self) -> &ControllerName {
        &self.0.name
    }

    async fn list(&self, wanted: Wanted<'_>) -> Result<Listing, Error> {
        self.0.list(wanted).await
    }

    async fn list_offers(&self, models: &[&Target]) -> Vec<Result<Listing, Error>> {
        self.0.list_offers(models).await
    }

    async fn read(&self, probes: &[&Probe]) -> Vec<Reading> {
        self.0.read(probes).await
    }
}

#[async_trait]
impl Backend for Jaas {
    fn account(&self) -> &UserName {
        &self.account.user
    }

    /// Nothing is sent on a connection that has to be made first: the read before it would be old.
    async fn apply(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer> {
        let Some(connection) = self.link.open() else {
            return vec![Answer::NotSent(CallError::NotSent.to_string()); orders.len()];
        };
        let priority = orders.iter().map(|order| order.priority).max();
        let session = Session::new(self, connection, priority.unwrap_or_default());
        session.apply(orders, deadline).await
    }

    /// JAAS takes any name on trust.
    async fn look_up(&self, _: BTreeSet<UserName>) -> Result<HashMap<UserName, FoundUser>, Error> {
        Ok(HashMap::new())
    }

    fn may_have(&self, target: &Target) -> bool {
        target.model_uuid.is_none() || target.key.realm().is_some()
    }

    async fn holdings(&self, user: &UserName) -> Option<Result<Listing, Error>> {
        Some(async { self.session(Priority::Ordinary).await?.holdings(user).await }.await)
    }

    async fn ways_in(&self, lowered: &[Lowered<'_>]) -> Result<Vec<WayIn>, Error> {
        let session = self.session(Priority::Ordinary).await?;
        session.ways_in(lowered).await
    }

    async fn all_ways_in(&self, user: &UserName) -> Result<Vec<WayIn>, Error> {
        // Nobody logs in under such a name, so nothing is open to it.
        if user.is_local() {
            return Ok(Vec::new());
        }
        let session = self.session(Priority::Ordinary).await?;
        session.all_ways_in(user).await
    }

    async fn ties(&self) -> Result<Vec<Tie>, Error> {
        self.session(Priority::Ordinary).await?.ties().await
    }

    fn scanner(&self) -> Box<dyn Reader + '_> {
        Box::new(Scanner(self))
    }

    fn status(&self) -> Status {
        self.link.status()
    }

    async fn refresh(&self) {
        // One that is known to be away is dialled by `keep_connected`.
        if self.status().failure.is_none() {
            _ = self.link.connection(self).await;
        }
    }

    fn logins(&self) -> watch::Receiver<()> {
        self.link.logins()
    }

    async fn keep_connected(&self) {
        self.link.keep_up(self).await;
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        diagnose::run(self).await
    }
}
