//! The Juju client: all knowledge of the wire, behind "list targets", "read access" and "move".
//!
//! A [`Controller`] keeps one connection alive, and a [`Session`] makes one operation's calls on it.
//! Paths in comments are those of Juju's source.

mod clouds;
mod dial;
mod list;
mod login;
mod models;
mod modify;
mod offers;
mod rpc;
mod session;
mod settings;
mod users;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use secrecy::SecretString;
use serde::de::IgnoredAny;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until};

use dial::Dialler;
pub use login::Server;
pub use modify::Order;
use rpc::{CallError, Channel};
pub use session::{Probe, Session};
pub use settings::{ControllerSettings, Settings};
pub use users::Account;

use crate::access::{Code, ControllerName, Error, Series, UserName};
use crate::runtime::Guarded;

const LONGEST_DIAL: Duration = Duration::from_secs(10);
/// However many callers want a controller that refuses, it sees at most ten attempts a second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// Calls to Juju, by method and outcome.
pub type CallCounts = Family<[(&'static str, &'static str); 2], Counter>;

pub struct Controller {
    pub name: ControllerName,
    pub account: UserName,
    password: SecretString,
    dialler: Dialler,
    settings: Settings,
    link: Guarded<Link>,
    dialling: tokio::sync::Mutex<()>,
    logins: watch::Sender<()>,
    /// A call timed out, so the socket may be dead.
    suspicion: Notify,
    calls_in_flight: Semaphore,
    counts: CallCounts,
}

#[derive(Default)]
struct Link {
    connection: Option<Arc<Connection>>,
    /// How and when the latest attempt failed.
    failure: Option<(Error, Instant)>,
}

struct Connection {
    channel: Channel,
    server: Server,
}

pub struct Status {
    pub connected: bool,
    /// As of the latest login.
    pub server: Option<Server>,
    pub failure: Option<Error>,
}

impl Controller {
    /// Dials nothing yet. An error starts with the key at fault.
    pub fn new(
        name: ControllerName,
        own: &ControllerSettings,
        settings: Settings,
        counts: CallCounts,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            name,
            account: own.username.clone(),
            password: own.password.clone(),
            dialler: Dialler::new(own)?,
            settings,
            link: Guarded::default(),
            dialling: tokio::sync::Mutex::default(),
            logins: watch::Sender::default(),
            suspicion: Notify::new(),
            calls_in_flight: Semaphore::new(settings.calls_in_flight.get().into()),
            counts,
        })
    }

    pub fn status(&self) -> Status {
        let link = self.link.lock();
        Status {
            connected: link.open().is_some(),
            server: link.connection.as_ref().map(|open| open.server.clone()),
            failure: link.failure.as_ref().map(|(error, _)| error.clone()),
        }
    }

    /// `None` until the first login.
    pub fn series(&self) -> Option<Series> {
        let link = self.link.lock();
        link.connection.as_ref().map(|open| open.server.series)
    }

    /// Changes at each login.
    pub fn logins(&self) -> watch::Receiver<()> {
        self.logins.subscribe()
    }

    pub async fn session(&self) -> Result<Session<'_>, Error> {
        Ok(Session::new(self, self.connection().await?))
    }

    /// What is wrong with each address that does not answer.
    pub async fn faulty_addresses(&self) -> Vec<String> {
        self.dialler.survey(self.dial_deadline()).await
    }

    fn dial_deadline(&self) -> Instant {
        Instant::now() + self.settings.timeout.min(LONGEST_DIAL)
    }

    /// Callers who wait together share one attempt, and its failure.
    async fn connection(&self) -> Result<Arc<Connection>, Error> {
        if let Some(connection) = self.link.lock().open() {
            return Ok(connection);
        }
        let asked = Instant::now();
        let _turn = self.dialling.lock().await;
        let (open, failure) = {
            let link = self.link.lock();
            (link.open(), link.failure.clone())
        };
        match (open, &failure) {
            (Some(connection), _) => return Ok(connection),
            (None, Some((error, at))) if *at > asked => return Err(error.clone()),
            (None, Some((_, at))) => sleep_until(*at + SHORTEST_PAUSE).await,
            (None, None) => {}
        }
        let outcome = self.connect().await.map_err(|error| self.blame(error));
        let mut link = self.link.lock();
        match &outcome {
            Ok(connection) => {
                let version = &connection.server.version;
                tracing::info!(controller = %self.name, version, "logged in to the controller");
                (link.connection, link.failure) = (Some(connection.clone()), None);
                self.logins.send_replace(());
            }
            Err(error) => {
                if failure.is_none_or(|(earlier, _)| earlier.code != error.code) {
                    tracing::warn!(controller = %self.name, "{error}");
                }
                link.failure = Some((error.clone(), Instant::now()));
            }
        }
        outcome
    }

    async fn connect(&self) -> Result<Arc<Connection>, Error> {
        let deadline = self.dial_deadline();
        let socket = self.dialler.race(deadline).await.map_err(|causes| {
            Error::new(
                Code::JujuUnavailable,
                format!("cannot be reached. {causes}."),
            )
        })?;
        let channel = Channel::new(socket);
        let server = login::log_in(&channel, &self.account, &self.password, deadline).await;
        let server = server.inspect_err(|_| self.dialler.rotate())?;
        Ok(Arc::new(Connection { channel, server }))
    }

    /// Starts an error's sentence with the controller's name.
    fn blame(&self, error: Error) -> Error {
        Error::new(error.code, format!("Controller {} {error}", self.name))
    }

    /// Logs in, pings, and logs in again whenever the connection is lost. Never returns.
    pub async fn keep_connected(self: Arc<Self>) {
        let mut pause = SHORTEST_PAUSE;
        let mut logins = self.logins();
        loop {
            if let Ok(connection) = self.connection().await {
                let since = Instant::now();
                let closed = &connection.channel.closed;
                closed.run_until_cancelled(self.ping(&connection)).await;
                closed.cancel();
                tracing::warn!(controller = %self.name, "lost the connection to the controller");
                if since.elapsed() > LONGEST_PAUSE {
                    pause = SHORTEST_PAUSE;
                }
            }
            logins.mark_unchanged();
            tokio::select! {
                () = sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)) => {}
                _ = logins.changed() => {}
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Returns once a ping goes unanswered.
    async fn ping(&self, Connection { channel, server }: &Connection) {
        loop {
            _ = tokio::time::timeout(PING_INTERVAL, self.suspicion.notified()).await;
            let (method, params) = (server.method("Pinger", "Ping"), serde_json::json!({}));
            let answer = channel.call(method, &params, self.dial_deadline()).await;
            if !matches!(answer, Ok(IgnoredAny) | Err(CallError::Refused(_))) {
                return self.dialler.rotate();
            }
        }
    }
}

impl Link {
    fn open(&self) -> Option<Arc<Connection>> {
        let connection = self.connection.clone();
        connection.filter(|open| !open.channel.closed.is_cancelled())
    }
}
