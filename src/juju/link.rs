//! One connection to a controller, made when it is needed and made again when it is lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::Controller;
use super::login::{self, Login, Trouble};
use super::rpc::{CallError, Channel};
use super::wire::PING;
use crate::access::{Error, UserName};
use crate::backend::{Condition, Status};
use crate::runtime::Guarded;

const LONGEST_DIAL: Duration = Duration::from_secs(10);
/// However many callers want a controller that refuses, it sees at most ten attempts a second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Link {
    /// Whether its logins and failures are the controller's, for the log.
    pub is_main: bool,
    state: Guarded<State>,
    dialling: tokio::sync::Mutex<()>,
    logins: watch::Sender<()>,
    /// A call timed out, so the socket may be dead.
    pub suspicion: Notify,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    /// How and when the latest attempt failed.
    failure: Option<(Trouble, Instant)>,
}

pub(super) struct Connection {
    pub channel: Channel,
    pub login: Login,
    /// `ModelManager` settles at its first use whether the caller is a superuser, for good
    /// (`apiserver/root.go`). This is set once that is known to have come out as yes.
    pub sees_all_models: AtomicBool,
    /// External users of whom Juju has shown a record, which it never forgets, and since when.
    pub recorded_users: Guarded<HashMap<UserName, Instant>>,
}

impl Controller {
    pub(super) fn dial_deadline(&self) -> Instant {
        Instant::now() + self.settings.timeout.min(LONGEST_DIAL)
    }

    async fn connect(&self, was_upgrading: bool) -> Result<Arc<Connection>, Trouble> {
        let deadline = self.dial_deadline();
        let socket = self.dialler.race(deadline).await;
        let socket =
            socket.map_err(|causes| Trouble::away(format!("cannot be reached. {causes}.")))?;
        let channel = Channel::new(socket);
        let login = login::log_in(&channel, &self.account, &self.password, deadline).await;
        let login = login.inspect_err(|_| self.dialler.rotate())?;
        if was_upgrading {
            login::require_upgraded(&channel, &login, &self.account, deadline).await?;
        }
        Ok(Arc::new(Connection {
            channel,
            login,
            sees_all_models: AtomicBool::new(false),
            recorded_users: Guarded::default(),
        }))
    }
}

impl Link {
    pub fn main() -> Self {
        Self {
            is_main: true,
            ..Self::default()
        }
    }

    pub fn open(&self) -> Option<Arc<Connection>> {
        let connection = self.state.lock().connection.clone();
        connection.filter(|open| !open.channel.closed.is_cancelled())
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
            server: state
                .connection
                .as_ref()
                .map(|one| one.login.server.clone()),
            failure: trouble.map(Trouble::error),
        }
    }

    /// Callers who wait together share one attempt, and its failure.
    pub async fn connection(&self, controller: &Controller) -> Result<Arc<Connection>, Error> {
        if let Some(connection) = self.open() {
            return Ok(connection);
        }
        // Boxed, since every call would otherwise carry the state of a login.
        Box::pin(self.reopen(controller)).await
    }

    async fn reopen(&self, controller: &Controller) -> Result<Arc<Connection>, Error> {
        let asked = Instant::now();
        let _turn = self.dialling.lock().await;
        if let Some(connection) = self.open() {
            return Ok(connection);
        }
        let failure = self.state.lock().failure.clone();
        match &failure {
            Some((trouble, at)) if *at > asked => return Err(trouble.error()),
            Some((_, at)) => sleep_until(*at + SHORTEST_PAUSE).await,
            None => {}
        }
        let was_upgrading = failure.is_some_and(|(one, _)| one.condition == Condition::Upgrading);
        let connection = controller.connect(was_upgrading).await;
        let connection = connection.map_err(|trouble| self.fail(controller, trouble))?;
        if self.is_main {
            let version = &connection.login.server.version;
            tracing::info!(controller = %controller.name, version, "logged in to the controller");
        }
        *self.state.lock() = State {
            connection: Some(connection.clone()),
            failure: None,
        };
        self.logins.send_replace(());
        Ok(connection)
    }

    /// Records why the controller cannot be used, and logs it if that is news.
    pub fn fail(&self, controller: &Controller, mut trouble: Trouble) -> Error {
        trouble.detail = controller.blame(trouble.error()).detail;
        let error = trouble.error();
        let condition = trouble.condition;
        let earlier = self.state.lock().failure.replace((trouble, Instant::now()));
        if self.is_main && earlier.is_none_or(|(earlier, _)| earlier.condition != condition) {
            tracing::warn!(controller = %controller.name, "{error}");
        }
        error
    }

    pub async fn keep_up(&self, controller: &Controller) {
        let mut pause = SHORTEST_PAUSE;
        let mut logins = self.logins();
        loop {
            if let Ok(connection) = self.connection(controller).await {
                let since = Instant::now();
                let closed = &connection.channel.closed;
                closed
                    .run_until_cancelled(self.watch(controller, &connection))
                    .await;
                closed.cancel();
                if self.state.lock().failure.is_none() {
                    tracing::warn!(controller = %controller.name, "lost the connection to the controller");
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

    /// Returns once a ping goes unanswered. A ping is answered even during an upgrade, and for an
    /// account that has been disabled, so the account's standing is asked for beside it.
    async fn watch(&self, controller: &Controller, Connection { channel, login, .. }: &Connection) {
        let standing = async {
            loop {
                controller.confirm_standing().await;
                sleep(PING_INTERVAL).await;
            }
        };
        let pings = async {
            loop {
                _ = tokio::time::timeout(PING_INTERVAL, self.suspicion.notified()).await;
                let params = json!({});
                let answer = channel.call(login.method(PING), &params, controller.dial_deadline());
                if !matches!(answer.await, Ok(IgnoredAny) | Err(CallError::Refused(_))) {
                    return controller.dialler.rotate();
                }
            }
        };
        tokio::select! {
            () = standing => {}
            () = pings => {}
        }
    }
}
