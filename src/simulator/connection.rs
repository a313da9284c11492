//! One client's websocket, and what the controller remembers about it.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::audit::Audit;
use super::wire::Error;

#[derive(Default)]
pub(super) struct Session {
    pub user: Option<String>,
    /// The answer to everything but a ping, settled at login.
    pub restriction: Option<Error>,
    /// Each facade that was built, and whether the user was a superuser then.
    pub built: HashMap<String, bool>,
}

pub(super) struct Connection {
    pub session: Mutex<Session>,
    pub audit: Mutex<Audit>,
    outbox: mpsc::UnboundedSender<String>,
    closed: CancellationToken,
}

impl Connection {
    pub fn new(outbox: mpsc::UnboundedSender<String>, closed: CancellationToken) -> Self {
        Self {
            session: Mutex::default(),
            audit: Mutex::default(),
            outbox,
            closed,
        }
    }

    /// Does nothing once the socket has gone.
    pub fn send(&self, frame: String) {
        _ = self.outbox.send(frame);
    }

    pub fn hang_up(&self) {
        self.closed.cancel();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }
}
