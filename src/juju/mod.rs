//! The backend for Juju itself: all knowledge of its wire, its releases and its messages.
//!
//! A [`Controller`] keeps one connection alive, and a [`Session`] makes one operation's calls on it.
//! Paths in comments are those of Juju's source.

mod change;
mod connection;
mod diagnose;
mod list;
mod login;
mod read;
mod refusal;
mod release;
mod scanner;
mod session;
mod users;
mod wire;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use change::{Pace, Stragglers};
use connection::Connection;
use scanner::Scanner;
use session::Session;

use crate::access::{Answer, ControllerName, Error, Reading, Target, UserName};
use crate::backend::{
    Backend, CallCounts, Diagnosis, FoundUser, Listing, Order, Probe, Reader, Status, Wanted,
};
use crate::transport::{CallError, Dialler, Link, Room, Settings};

/// A status is wanted most when the controller is slow.
const LONGEST_REFRESH: Duration = Duration::from_secs(1);

pub struct Controller {
    name: ControllerName,
    account: UserName,
    password: SecretString,
    dialler: Dialler,
    settings: Settings,
    link: Link<Connection>,
    room: Room,
    /// For the calls that ask for one model apart, many of which may never be answered.
    calls_apart: Semaphore,
    /// Listing every user keeps Juju busy for long, so only one such call is made at a time.
    listing_users: tokio::sync::Mutex<()>,
    pace: Pace,
    stragglers: Stragglers,
}

impl Controller {
    /// Dials nothing yet.
    pub fn new(
        name: ControllerName,
        dialler: Dialler,
        (account, password): (UserName, SecretString),
        settings: Settings,
        counts: CallCounts,
    ) -> Self {
        Self {
            name,
            account,
            password,
            dialler,
            settings,
            link: Link::main(),
            room: Room::new(settings, counts),
            calls_apart: Semaphore::new(usize::from(settings.calls_in_flight.get()).div_ceil(2)),
            listing_users: tokio::sync::Mutex::default(),
            pace: Pace::new(settings),
            stragglers: Stragglers::default(),
        }
    }
}

/// The way by which reads reach a controller.
trait Route: Send + Sync {
    fn controller(&self) -> &Controller;

    fn scanner(&self) -> Option<&Scanner<'_>>;

    /// Does the work again, once, if the account's rights turn out not to be those of its login.
    fn in_session<'r, T: Send, F: Future<Output = T> + Send>(
        &'r self,
        work: impl Fn(std::sync::Arc<Session<'r>>) -> F + Send + Sync,
    ) -> impl Future<Output = Result<T, Error>> + Send {
        async move {
            let session = Session::open(self.controller(), self.scanner()).await?;
            let outcome = work(session.clone()).await;
            if !session.is_outdated() {
                return Ok(outcome);
            }
            Ok(work(Session::open(self.controller(), self.scanner()).await?).await)
        }
    }
}

impl Route for Controller {
    fn controller(&self) -> &Controller {
        self
    }

    fn scanner(&self) -> Option<&Scanner<'_>> {
        None
    }
}

#[async_trait]
impl<R: Route> Reader for R {
    fn name(&self) -> &ControllerName {
        &self.controller().name
    }

    async fn list(&self, wanted: Wanted<'_>) -> Result<Listing, Error> {
        self.in_session(|session| async move { session.list(wanted).await })
            .await?
    }

    async fn list_offers(&self, models: &[&Target]) -> Vec<Result<Listing, Error>> {
        if models.is_empty() {
            return Vec::new();
        }
        let listings = self.in_session(|session| async move { session.list_offers(models).await });
        let failed = |error: Error| models.iter().map(|_| Err(error.clone())).collect();
        listings.await.unwrap_or_else(failed)
    }

    async fn read(&self, probes: &[&Probe]) -> Vec<Reading> {
        let readings = self.in_session(|session| async move { session.read(probes).await });
        let failed = |error| vec![Reading::Failed(error); probes.len()];
        readings.await.unwrap_or_else(failed)
    }
}

#[async_trait]
impl Backend for Controller {
    fn account(&self) -> &UserName {
        &self.account
    }

    /// Nothing is sent on a connection that has to be made first: the read before it would be old.
    async fn apply(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer> {
        match Session::on_open_connection(self) {
            Some(session) => session.apply(orders, deadline).await,
            None => vec![Answer::NotSent(CallError::NotSent.to_string()); orders.len()],
        }
    }

    async fn look_up(
        &self,
        users: BTreeSet<UserName>,
    ) -> Result<HashMap<UserName, FoundUser>, Error> {
        let users = &users;
        self.in_session(|session| async move { session.accounts(users).await })
            .await?
    }

    fn scanner(&self) -> Box<dyn Reader + '_> {
        Box::new(Scanner::new(self))
    }

    fn status(&self) -> Status {
        self.link.status()
    }

    async fn refresh(&self) {
        // A controller that is known to be away is dialled by `keep_connected`.
        if self.status().failure.is_none() && self.link.connection(self).await.is_ok() {
            _ = tokio::time::timeout(LONGEST_REFRESH, self.confirm_standing()).await;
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
