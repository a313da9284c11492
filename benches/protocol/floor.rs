//! The floor: a bare client that sends the gateway's reads and writes, and keeps no record.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use juju_access_gateway::simulator::{Simulator, USERNAME};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

/// The gateway's default. Its 16 calls in flight cover the 1,000 users that the floor is given.
const ITEMS_PER_CALL: usize = 100;

pub struct Floor(WebSocketStream<tokio_rustls::client::TlsStream<TcpStream>>);

impl Floor {
    pub async fn log_in(juju: &Simulator) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(juju.ca_cert().as_bytes()).unwrap())
            .unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        let config = config
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let tcp = TcpStream::connect(juju.address()).await.unwrap();
        tcp.set_nodelay(true).unwrap();
        let tls =
            TlsConnector::from(Arc::new(config)).connect("juju-apiserver".try_into().unwrap(), tcp);
        let url = format!("wss://{}/api", juju.address());
        let mut floor = Self(
            tokio_tungstenite::client_async(url, tls.await.unwrap())
                .await
                .unwrap()
                .0,
        );
        let account =
            json!({"auth-tag": format!("user-{USERNAME}"), "credentials": juju.password()});
        floor.calls(("Admin", 3, "Login"), vec![account]).await;
        floor
    }

    /// Sends them all, and then waits for all.
    async fn calls(&mut self, (facade, version, method): (&str, u32, &str), calls: Vec<Value>) {
        for (id, params) in (1..).zip(&calls) {
            let frame = json!({"request-id": id, "type": facade, "version": version, "request": method, "params": params});
            self.0.send(Message::text(frame.to_string())).await.unwrap();
        }
        for _ in calls {
            let reply = self.0.next().await.unwrap().unwrap();
            assert!(!reply.to_text().unwrap().contains("\"error\""), "{reply}");
        }
    }

    pub async fn grant(&mut self, uuid: &str, users: &[String]) {
        let tag = format!("model-{uuid}");
        self.calls(
            ("ModelManager", 10, "ModelInfo"),
            vec![json!({"entities": [{"tag": tag}]})],
        )
        .await;
        let change = |user| json!({"user-tag": format!("user-{user}"), "action": "grant", "access": "read", "model-tag": tag});
        let chunks = users
            .chunks(ITEMS_PER_CALL)
            .map(|users| json!({"changes": Value::from_iter(users.iter().map(change))}));
        self.calls(("ModelManager", 10, "ModifyModelAccess"), chunks.collect())
            .await;
    }
}
