//! The simulator, seen through a raw websocket client that shares no code with the gateway's.

mod accounts;
mod costs;
mod faults;
mod jaas;
mod oddities;
mod places;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use juju_access_gateway::simulator::Dialect::{Juju4, Juju29, Juju36};
use juju_access_gateway::simulator::{Costs, Counts, Dialect, Fault, Place, Simulator, USERNAME};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::WebSocketStream;

const MODEL: &str = "alice/web";
const OFFER: &str = "alice/web.db";
const MODIFY: &str = "ModelManager.ModifyModelAccess";
const INFO: &str = "ModelManager.ModelInfo";
const DEADLINE: Duration = Duration::from_secs(60);

struct Client {
    socket: WebSocketStream<TlsStream<TcpStream>>,
    facades: Value,
    next_id: u64,
}

impl Client {
    async fn dial(sim: &Simulator, address: SocketAddr) -> anyhow::Result<Self> {
        Self::dial_name(sim, address, "juju-apiserver").await
    }

    async fn dial_name(
        sim: &Simulator,
        address: SocketAddr,
        name: &'static str,
    ) -> anyhow::Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(sim.ca_cert().as_bytes())?)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let tcp = TcpStream::connect(address).await?;
        tcp.set_nodelay(true)?;
        let connector = TlsConnector::from(Arc::new(config));
        let tls = connector.connect(name.try_into()?, tcp).await?;
        let (socket, _) = tokio_tungstenite::client_async("wss://localhost/api", tls).await?;
        Ok(Self {
            socket,
            facades: Value::Null,
            next_id: 0,
        })
    }

    async fn try_login(sim: &Simulator, user: &str, password: &str) -> (Self, Value) {
        let mut client = Self::dial(sim, sim.address()).await.unwrap();
        let params = json!({"auth-tag": format!("user-{user}"), "credentials": password, "client-version": "3.0.0"});
        let reply = client.call_version("Admin.Login", 3, params).await;
        client.facades = reply["response"]["facades"].clone();
        (client, reply)
    }

    async fn login(sim: &Simulator, user: &str) -> Self {
        let (client, reply) = Self::try_login(sim, user, &sim.password()).await;
        assert!(client.facades.is_array(), "{reply}");
        client
    }

    fn newest(&self, method: &str) -> u64 {
        let name = method.split('.').next().unwrap();
        let facade = self
            .facades
            .as_array()
            .unwrap()
            .iter()
            .find(|f| f["name"] == name);
        facade.unwrap()["versions"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .as_u64()
            .unwrap()
    }

    async fn send(&mut self, method: &str, version: u64, params: Value) {
        let (facade, method) = method.split_once('.').unwrap();
        self.next_id += 1;
        let frame = json!({"request-id": self.next_id, "type": facade, "version": version, "request": method, "params": params});
        _ = self.socket.send(frame.to_string().into()).await;
    }

    /// The next frame, or null once the socket has closed.
    async fn receive(&mut self) -> Value {
        match tokio::time::timeout(DEADLINE, self.socket.next())
            .await
            .unwrap()
        {
            Some(Ok(message)) => message.to_text().unwrap().parse().unwrap(),
            _ => Value::Null,
        }
    }

    async fn call_version(&mut self, method: &str, version: u64, params: Value) -> Value {
        self.send(method, version, params).await;
        self.receive().await
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.call_version(method, self.newest(method), params).await
    }

    async fn about(&mut self, method: &str, tag: &str) -> Value {
        let reply = self.call(method, json!({"entities": [{"tag": tag}]})).await;
        reply["response"]["results"][0].clone()
    }

    async fn offers(&mut self, filter: Value) -> Value {
        let mut filter = filter;
        filter["model-name"] = "web".into();
        filter["owner-name"] = "alice".into();
        let params = json!({"Filters": [filter]});
        let reply = self
            .call_version("ApplicationOffers.ListApplicationOffers", 5, params)
            .await;
        reply["response"]["results"].clone()
    }

    async fn offer_users(&mut self) -> String {
        users(&self.offers(json!({})).await[0])
    }

    /// Sends `grant bob read` or the like, and returns the error's message, or "ok".
    async fn change(&mut self, target: &str, words: &str) -> String {
        let method = match target {
            OFFER => "ApplicationOffers.ModifyOfferAccess",
            "cloud-aws" => "Cloud.ModifyCloudAccess",
            _ => MODIFY,
        };
        let reply = self.call(method, changes(target, &[words])).await;
        let item = &reply["response"]["results"][0];
        match reply["error"]
            .as_str()
            .or(item["error"]["message"].as_str())
        {
            Some(message) => message.to_owned(),
            None if *item == json!({}) => "ok".to_owned(),
            None => "hung up".to_owned(),
        }
    }
}

fn changes(target: &str, items: &[&str]) -> Value {
    let changes = items.iter().map(|words| {
        let words: Vec<_> = words.split(' ').collect();
        json!({
            "action": words[0], "user-tag": format!("user-{}", words[1]), "access": words[2],
            "model-tag": target, "offer-url": target, "cloud-tag": target,
        })
    });
    json!({"changes": Vec::from_iter(changes)})
}

fn users(view: &Value) -> String {
    let users = view["users"].as_array().unwrap().iter();
    let users = users.map(|user| format!("{}={}", user["user"], user["access"]).replace('"', ""));
    Vec::from_iter(users).join(" ")
}

/// A controller with alice's model and offer and the user bob; a client; and the model's tag.
async fn setup(dialect: Dialect, version: &str) -> (Simulator, Client, String) {
    let sim = Simulator::start(dialect).await.unwrap();
    sim.set_version(version);
    let tag = format!("model-{}", sim.add_model("alice", "web"));
    sim.add_offer(OFFER);
    sim.add_user("bob");
    let client = Client::login(&sim, USERNAME).await;
    (sim, client, tag)
}

fn bob(sim: &Simulator) -> Option<String> {
    sim.level(&Place::model(MODEL), "bob")
}

async fn until(condition: impl AsyncFn() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(DEADLINE, waiting).await.unwrap();
}
