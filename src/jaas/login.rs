//! Logging in as a service account, and proving that it is an administrator (`jujuapi/admin.go`).

use anyhow::anyhow;
use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::tuple::{Filter, Tag};
use super::{Jaas, refusal, store};
use crate::access::{Capabilities, Code, ControllerName, Level, Naming, UserName};
use crate::backend::{Condition, Server};
use crate::transport::{
    CallError, Channel, Connected, Dialler, LoginResult, Method, Peer, Trouble,
};

const DOMAIN: &str = "@serviceaccount";
const LOGIN: Method = Method {
    facade: "Admin",
    version: 4,
    name: "LoginWithClientCredentials",
    can_wait: false,
};

pub struct ServiceAccount {
    pub(super) user: UserName,
    client_id: String,
    secret: SecretString,
}

pub struct Connection {
    pub(super) channel: Channel,
    pub(super) server: Server,
    /// Of the `Controller` facade, whose list of models has one shape in 11 and 12.
    pub(super) controller_version: u32,
}

impl ServiceAccount {
    /// JAAS shows the ID with its domain, and the identity provider takes it only without.
    pub fn new(client_id: &str, secret: SecretString) -> anyhow::Result<Self> {
        let client_id = client_id.strip_suffix(DOMAIN).unwrap_or(client_id);
        // The text is not quoted, since a secret may have been put in its place.
        let user = UserName::parse(&format!("{client_id}{DOMAIN}")).map_err(|_| {
            anyhow!("client_id: JAAS takes only letters, digits and . + - in a client ID.")
        })?;
        Ok(Self {
            user,
            client_id: client_id.to_owned(),
            secret,
        })
    }

    /// An outage gives the same refusal as a wrong secret, so it must not stop releases.
    fn refused(&self, message: &str) -> Trouble {
        let message = message.replace(self.secret.expose_secret(), "(the secret)");
        let detail = format!(
            "refused the gateway's login as {}: {message}. Check client_id and client_secret. If \
             they are right, JAAS's identity provider, OpenFGA or database is down.",
            self.user
        );
        let mut trouble = Trouble::new(Condition::Unauthorized, detail);
        trouble.error.code = Code::JujuUnavailable;
        trouble
    }

    pub(super) fn advice(&self) -> String {
        format!(
            "A JAAS administrator can run `juju add-permission user-{} administrator \
             controller-jimm`.",
            self.user
        )
    }
}

fn not_jaas() -> Trouble {
    let detail = "is not JAAS, and takes no client ID. For Juju itself, set username and password \
                  in place of client_id and client_secret.";
    Trouble::new(Condition::Unsupported, detail)
}

fn capabilities() -> Capabilities {
    Capabilities {
        parallel_writes: true,
        keeps_levels_apart: true,
        lacks_levels: &[Level::Login],
        needs_domain: true,
        has_groups: true,
        finds_holdings: true,
        lists_everyone_quickly: true,
        ..Capabilities::default()
    }
}

impl Connected for Connection {
    fn channel(&self) -> &Channel {
        &self.channel
    }

    fn server(&self) -> &Server {
        &self.server
    }
}

impl Peer for Jaas {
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
        _: Option<Condition>,
        deadline: Instant,
    ) -> Result<Connection, Trouble> {
        let account = &self.account;
        let params = json!({
            "client-id": account.client_id,
            "client-secret": account.secret.expose_secret(),
        });
        let result = channel.call::<LoginResult>(LOGIN, &params, deadline).await;
        let result = result.map_err(|error| match error {
            CallError::Refused(one) if refusal::is_unknown_method(&one) => not_jaas(),
            CallError::Refused(one) => account.refused(&refusal::wording(&one)),
            error => Trouble::away(format!("did not complete the login: {error}.")),
        })?;
        if result.agree("JIMM", 4..=4).is_none() {
            return Err(not_jaas());
        }
        let connection = Connection {
            channel,
            controller_version: result.agree("Controller", 11..=12).unwrap_or(11),
            server: Server {
                uuid: result.uuid().to_owned(),
                version: result.server_version,
                naming: Naming::Exact,
                capabilities: capabilities(),
            },
        };
        self.require_administrator(&connection, deadline).await?;
        Ok(connection)
    }
}

impl Jaas {
    /// The login's own word counts the provider's groups, which the calls do not. The right is settled
    /// at login (`jimm/login/login.go`), so a connection without it is of no use.
    async fn require_administrator(
        &self,
        Connection {
            channel, server, ..
        }: &Connection,
        deadline: Instant,
    ) -> Result<(), Trouble> {
        let itself = Tag::controller(&server.uuid);
        let params = json!({"tuple": Filter::on(&itself), "page_size": 1});
        match channel.call(store::LIST, &params, deadline).await {
            Ok(IgnoredAny) => Ok(()),
            Err(CallError::Refused(one)) if refusal::is_denial(&one) => {
                let (user, advice) = (&self.account.user, self.account.advice());
                let detail = format!(
                    "let the gateway log in, but {user} is not a JAAS administrator. {advice}"
                );
                Err(Trouble::new(Condition::Unauthorized, detail))
            }
            Err(error) => Err(Trouble::away(format!("could not list relations: {error}."))),
        }
    }
}
