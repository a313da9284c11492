//! A bare client of Juju's RPC, for the trial and the benchmarks. It shares no code with the
//! gateway's, so that it can judge it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use juju_access_gateway::simulator::{Simulator, USERNAME};
use reqwest::{Certificate, StatusCode, Upgraded, Url};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

/// The name in a certificate from a controller's own CA, whatever the address.
const SERVER_NAME: &str = "juju-apiserver";
const JUJU_PORT: u16 = 17070;
const JAAS_PORT: u16 = 443;
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// Up to these versions, every release from 2.9 to 4 has the same shapes.
const NEWEST: [(&str, u64); 5] = [
    ("ApplicationOffers", 5),
    ("Cloud", 7),
    ("Controller", 12),
    ("ModelManager", 10),
    ("UserManager", 3),
];

/// A controller and an account, written as terraform-provider-juju's variables hold them.
pub struct Account {
    pub addresses: String,
    pub username: String,
    pub password: String,
    /// None for the system's roots.
    pub ca_cert: Option<String>,
    /// The name and password are then a client ID and its secret.
    pub is_jaas: bool,
}

impl Account {
    /// The gateway's own.
    pub fn of(simulator: &Simulator) -> Self {
        Self {
            addresses: simulator.endpoint(),
            username: USERNAME.into(),
            password: simulator.password(),
            ca_cert: Some(simulator.ca_cert()),
            is_jaas: simulator.is_jaas(),
        }
    }
}

pub struct Connection {
    socket: WebSocketStream<Upgraded>,
    last_id: u64,
    versions: HashMap<&'static str, u64>,
}

impl Connection {
    /// Logs in at the first address that answers, and also returns Juju's reply to that.
    pub async fn open(account: &Account) -> Result<(Self, Value)> {
        let mut connection = Self {
            socket: first_to_answer(account).await?,
            last_id: 0,
            versions: HashMap::from([("Admin", 3 + u64::from(account.is_jaas)), ("JIMM", 4)]),
        };
        let (name, password) = (&account.username, &account.password);
        let (method, login) = match account.is_jaas {
            true => (
                "Admin.LoginWithClientCredentials",
                json!({"client-id": name, "client-secret": password}),
            ),
            false => (
                "Admin.Login",
                json!({"auth-tag": format!("user-{name}"), "credentials": password, "client-version": "3.0.0"}),
            ),
        };
        let reply = connection.call(method, login).await?;
        for (name, newest) in NEWEST {
            let facade = items(&reply["facades"]).find(|facade| facade["name"] == name);
            let served = facade.into_iter().flat_map(|one| items(&one["versions"]));
            let known = served.filter_map(Value::as_u64).filter(|n| *n <= newest);
            let version = known.max().with_context(|| format!("no facade {name}"))?;
            connection.versions.insert(name, version);
        }
        Ok((connection, reply))
    }

    /// `name` is `Facade.Method`. An item that fails is no error here: see [`results`].
    pub async fn call(&mut self, name: &str, params: Value) -> Result<Value> {
        Ok(self.calls(name, vec![params]).await?.remove(0))
    }

    /// Sends them all, and then waits for all. The responses come in the order of their arrival.
    pub async fn calls(&mut self, name: &str, calls: Vec<Value>) -> Result<Vec<Value>> {
        let (facade, method) = name.split_once('.').context("no method")?;
        let (version, earlier, count) = (self.versions[facade], self.last_id, calls.len());
        for params in calls {
            self.last_id += 1;
            let mut frame = json!({"request-id": self.last_id, "type": facade, "version": version, "request": method});
            frame["params"] = params;
            self.socket.send(Message::text(frame.to_string())).await?;
        }
        let mut responses = Vec::new();
        while responses.len() < count {
            let mut reply = self.reply().await.context(name.to_owned())?;
            // A call that was given up may still be answered.
            if reply["request-id"].as_u64() > Some(earlier) {
                ensure!(
                    reply["error"].is_null(),
                    "{name}: {}",
                    text(&reply["error"])
                );
                responses.push(reply["response"].take());
            }
        }
        Ok(responses)
    }

    async fn reply(&mut self) -> Result<Value> {
        loop {
            let next = timeout(REPLY_TIMEOUT, self.socket.next()).await;
            if let Message::Text(frame) = next.context("no reply")?.context("Juju hung up")?? {
                return Ok(frame.parse()?);
            }
        }
    }
}

/// Juju sends an empty list as `null`.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a bulk call's response, or the error of the first that failed.
pub fn results(response: &Value) -> Result<Vec<&Value>> {
    let results = Vec::from_iter(items(&response["results"]));
    match results.iter().find(|item| !item["error"].is_null()) {
        Some(item) => bail!("{}", text(&item["error"]["message"])),
        None => Ok(results),
    }
}

async fn first_to_answer(account: &Account) -> Result<WebSocketStream<Upgraded>> {
    let mut failures = Vec::new();
    for address in account.addresses.split(',').map(str::trim) {
        match timeout(DIAL_TIMEOUT, dial(address, account)).await {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(error)) => failures.push(format!("{address}: {error:#}")),
            Err(_) => failures.push(format!("{address} does not answer")),
        }
    }
    bail!("{}", failures.join("; "))
}

/// The handshake goes through reqwest, which knows where each system keeps its roots.
async fn dial(address: &str, account: &Account) -> Result<WebSocketStream<Upgraded>> {
    // A scheme with no default port, so that an explicit 443 is kept.
    let url = Url::parse(&format!("juju://{address}"))?;
    let mut host = url.host_str().context("no host")?;
    let port = url.port().unwrap_or(if account.is_jaas {
        JAAS_PORT
    } else {
        JUJU_PORT
    });
    let mut http = reqwest::Client::builder().no_proxy().http1_only();
    if let Some(pem) = &account.ca_cert {
        // One pasted from YAML is indented, and one from a variable may have `\n` for line ends.
        let pem = Vec::from_iter(pem.replace("\\n", "\n").lines().map(str::trim)).join("\n");
        http = http.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?);
    }
    if account.ca_cert.is_some() && !account.is_jaas {
        let found = Vec::from_iter(tokio::net::lookup_host(format!("{host}:{port}")).await?);
        http = http.resolve_to_addrs(SERVER_NAME, &found);
        host = SERVER_NAME;
    }
    let request = http
        .build()?
        .get(format!(
            "https://{host}:{port}{}/api",
            url.path().trim_end_matches('/')
        ))
        .header("connection", "Upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", generate_key());
    let answer = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = answer.status();
    ensure!(status == StatusCode::SWITCHING_PROTOCOLS, "/api: {status}");
    // The read buffer is zeroed before each read, so a large one would slow the benchmarks' floor.
    let config = WebSocketConfig::default().read_buffer_size(16 * 1024);
    Ok(WebSocketStream::from_raw_socket(answer.upgrade().await?, Role::Client, Some(config)).await)
}
