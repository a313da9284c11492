//! A connection to Juju, and how one is made.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use tokio::time::Instant;

use super::Controller;
use super::login::{self, Login};
use crate::access::{ControllerName, UserName};
use crate::backend::{Condition, Server};
use crate::runtime::Guarded;
use crate::transport::{Channel, Connected, Dialler, Peer, Trouble};

pub struct Connection {
    pub(super) channel: Channel,
    pub(super) login: Login,
    /// `ModelManager` settles at its first use whether the caller is a superuser, for good
    /// (`apiserver/root.go`). This is set once that is known to have come out as yes.
    pub(super) sees_all_models: AtomicBool,
    /// External users of whom Juju has shown a record, which it never forgets, and since when.
    pub(super) recorded_users: Guarded<HashMap<UserName, Instant>>,
}

impl Connected for Connection {
    fn channel(&self) -> &Channel {
        &self.channel
    }

    fn server(&self) -> &Server {
        &self.login.server
    }
}

impl Peer for Controller {
    type Connection = Connection;

    fn controller_name(&self) -> &ControllerName {
        &self.name
    }

    fn dialler(&self) -> &Dialler {
        &self.dialler
    }

    async fn log_in(
        &self,
        channel: Channel,
        earlier: Option<Condition>,
        deadline: Instant,
    ) -> Result<Connection, Trouble> {
        let login = login::log_in(&channel, &self.account, &self.password, deadline).await?;
        if earlier == Some(Condition::Upgrading) {
            login::require_upgraded(&channel, &login, &self.account, deadline).await?;
        }
        Ok(Connection {
            channel,
            login,
            sees_all_models: AtomicBool::new(false),
            recorded_users: Guarded::default(),
        })
    }

    /// A ping is answered even during an upgrade, and for an account that has been disabled.
    async fn beside_ping(&self) {
        self.confirm_standing().await;
    }
}
