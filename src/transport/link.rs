//! One connection to a controller, made when it is needed and made again when it is lost.

use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::channel::{CallError, Channel, Method};
use super::dial::Dialler;
use crate::access::{Code, ControllerName, Error};
use crate::backend::{Condition, Server, Status};
use crate::runtime::Guarded;

/// However many callers want a controller that refuses, it sees at most ten attempts a second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// JAAS closes a socket that goes 90 seconds without one, or on newer releases 180.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING: Method = Method {
    facade: "Pinger",
    version: 1,
    name: "Ping",
    can_wait: true,
};

/// The backend at the far end of a link.
pub trait Peer: Sync {
    type Connection: Connected;

    fn controller_name(&self) -> &ControllerName;

    fn dialler(&self) -> &Dialler;

    /// `earlier` is what the last attempt found, if it failed.
    fn log_in(
        &self,
        channel: Channel,
        earlier: Option<Condition>,
        deadline: Instant,
    ) -> impl Future<Output = Result<Self::Connection, Trouble>> + Send;

    /// Asks whatever a ping does not tell, as often as one is sent.
    fn beside_ping(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Starts an error's sentence with the controller's name.
    fn blame(&self, error: Error) -> Error {
        Error::new(
            error.code,
            format!("Controller {} {error}", self.controller_name()),
        )
    }
}

/// A channel, and what its login told.
pub trait Connected: Send + Sync {
    fn channel(&self) -> &Channel;

    fn server(&self) -> &Server;
}

/// Why a controller cannot be used. The error's detail completes "Controller NAME ...".
#[derive(Clone, Debug)]
pub struct Trouble {
    pub condition: Condition,
    pub error: Error,
}

impl Trouble {
    pub fn new(condition: Condition, detail: impl Into<String>) -> Self {
        let code = match condition {
            Condition::Unauthorized => Code::JujuRights,
            Condition::Unsupported => Code::JujuUnsupported,
            Condition::Connected | Condition::Unavailable | Condition::Upgrading => {
                Code::JujuUnavailable
            }
        };
        let error = Error::new(code, detail);
        Self { condition, error }
    }

    pub fn away(detail: String) -> Self {
        Self::new(Condition::Unavailable, detail)
    }
}

pub struct Link<C> {
    /// Whether its logins and failures are the controller's, for the log.
    pub is_main: bool,
    state: Guarded<State<C>>,
    dialling: tokio::sync::Mutex<()>,
    logins: watch::Sender<()>,
    /// A call timed out, so the socket may be dead.
    pub suspicion: Notify,
}

struct State<C> {
    connection: Option<Arc<C>>,
    /// How and when the latest attempt failed.
    failure: Option<(Trouble, Instant)>,
}

impl<C> Default for State<C> {
    fn default() -> Self {
        Self {
            connection: None,
            failure: None,
        }
    }
}

impl<C: Connected> Link<C> {
    pub fn main() -> Self {
        Self {
            is_main: true,
            ..Self::spare()
        }
    }

    pub fn spare() -> Self {
        Self {
            is_main: false,
            state: Guarded::default(),
            dialling: tokio::sync::Mutex::default(),
            logins: watch::Sender::default(),
            suspicion: Notify::new(),
        }
    }

    pub fn open(&self) -> Option<Arc<C>> {
        let connection = self.state.lock().connection.clone();
        connection.filter(|open| !open.channel().closed.is_cancelled())
    }

    pub fn logins(&self) -> watch::Receiver<()> {
        self.logins.subscribe()
    }

    pub fn status(&self) -> Status {
        let is_open = self.open().is_some();
        let state = self.state.lock();
        let trouble = state.failure.as_ref().map(|(trouble, _)| trouble);
        Status {
            condition: match trouble {
                _ if is_open => Condition::Connected,
                Some(trouble) => trouble.condition,
                None => Condition::Unavailable,
            },
            server: state.connection.as_ref().map(|one| one.server().clone()),
            failure: trouble.map(|trouble| trouble.error.clone()),
        }
    }

    /// Callers who wait together share one attempt, and its failure.
    pub async fn connection(&self, peer: &impl Peer<Connection = C>) -> Result<Arc<C>, Error> {
        if let Some(connection) = self.open() {
            return Ok(connection);
        }
        // Boxed, since every call would otherwise carry the state of a login.
        Box::pin(self.reopen(peer)).await
    }

    async fn reopen(&self, peer: &impl Peer<Connection = C>) -> Result<Arc<C>, Error> {
        let asked = Instant::now();
        let _turn = self.dialling.lock().await;
        if let Some(connection) = self.open() {
            return Ok(connection);
        }
        let failure = self.state.lock().failure.clone();
        match &failure {
            Some((trouble, at)) if *at > asked => return Err(trouble.error.clone()),
            Some((_, at)) => sleep_until(*at + SHORTEST_PAUSE).await,
            None => {}
        }
        let connection = connect(peer, failure.map(|(trouble, _)| trouble.condition)).await;
        let connection = Arc::new(connection.map_err(|trouble| self.fail(peer, trouble))?);
        if self.is_main {
            let version = &connection.server().version;
            tracing::info!(controller = %peer.controller_name(), version, "logged in to the controller");
        }
        *self.state.lock() = State {
            connection: Some(connection.clone()),
            failure: None,
        };
        self.logins.send_replace(());
        Ok(connection)
    }

    /// Records why the controller cannot be used, and logs it if that is news.
    pub fn fail(&self, peer: &impl Peer, mut trouble: Trouble) -> Error {
        trouble.error = peer.blame(trouble.error);
        let (condition, error) = (trouble.condition, trouble.error.clone());
        let earlier = self.state.lock().failure.replace((trouble, Instant::now()));
        if self.is_main && earlier.is_none_or(|(earlier, _)| earlier.condition != condition) {
            tracing::warn!(controller = %peer.controller_name(), "{error}");
        }
        error
    }

    pub async fn keep_up(&self, peer: &impl Peer<Connection = C>) {
        let mut pause = SHORTEST_PAUSE;
        let mut logins = self.logins();
        loop {
            if let Ok(connection) = self.connection(peer).await {
                let since = Instant::now();
                let closed = &connection.channel().closed;
                closed
                    .run_until_cancelled(self.watch(peer, connection.channel()))
                    .await;
                closed.cancel();
                if self.state.lock().failure.is_none() {
                    tracing::warn!(controller = %peer.controller_name(), "lost the connection to the controller");
                }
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
    async fn watch(&self, peer: &impl Peer, channel: &Channel) {
        let beside = async {
            loop {
                peer.beside_ping().await;
                sleep(PING_INTERVAL).await;
            }
        };
        let pings = async {
            loop {
                _ = tokio::time::timeout(PING_INTERVAL, self.suspicion.notified()).await;
                let params = json!({});
                let answer = channel.call(PING, &params, peer.dialler().deadline());
                if !matches!(answer.await, Ok(IgnoredAny) | Err(CallError::Refused(_))) {
                    return peer.dialler().rotate();
                }
            }
        };
        tokio::select! {
            () = beside => {}
            () = pings => {}
        }
    }
}

async fn connect<P: Peer>(peer: &P, earlier: Option<Condition>) -> Result<P::Connection, Trouble> {
    let deadline = peer.dialler().deadline();
    let socket = peer.dialler().race(deadline).await;
    let socket = socket.map_err(|causes| Trouble::away(format!("cannot be reached. {causes}.")))?;
    let connection = peer.log_in(Channel::new(socket), earlier, deadline).await;
    connection.inspect_err(|_| peer.dialler().rotate())
}
