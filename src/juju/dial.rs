//! Opening a websocket to whichever of a controller's addresses answers first.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::settings::{Address, ControllerSettings};

/// Juju's own client verifies this name, whatever address it dials (`api/apiclient.go`).
const SERVER_NAME: &str = "juju-apiserver";
const STAGGER: Duration = Duration::from_millis(200);

pub(super) type Socket = WebSocketStream<tokio_rustls::client::TlsStream<TcpStream>>;

pub(super) struct Dialler {
    addresses: Vec<Address>,
    tls: TlsConnector,
    first: AtomicUsize,
}

impl Dialler {
    pub fn new(settings: &ControllerSettings) -> anyhow::Result<Self> {
        let (addresses, pem) = settings.whereabouts()?;
        // A certificate pasted from YAML is indented, and one from a variable has `\n` for line ends.
        let pem = pem.replace("\\n", "\n");
        let pem = Vec::from_iter(pem.lines().map(str::trim)).join("\n");
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        ensure!(
            !roots.is_empty(),
            "ca_cert: it holds no certificate. Give the PEM text, from -----BEGIN CERTIFICATE----- \
             on, or its path as ca_cert_file."
        );
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            addresses,
            tls: Arc::new(config).into(),
            first: AtomicUsize::new(0),
        })
    }

    /// Gives another node the head start, after one accepted a socket and then let us down.
    pub fn rotate(&self) {
        self.first.fetch_add(1, Ordering::Relaxed);
    }

    /// The error says what became of each address.
    pub async fn race(&self, deadline: Instant) -> Result<Socket, String> {
        let count = self.addresses.len();
        let first = self.first.load(Ordering::Relaxed) % count;
        let mut waiting = self.addresses.iter().cycle().skip(first).take(count);
        let mut attempts = FuturesUnordered::new();
        let mut failures = Vec::new();
        while failures.len() < count {
            attempts.extend(waiting.next().map(|address| self.open(address, deadline)));
            tokio::select! {
                Some(outcome) = attempts.next() => match outcome {
                    Ok(socket) => return Ok(socket),
                    Err(failure) => failures.push(failure),
                },
                () = sleep(STAGGER) => {}
            }
        }
        Err(failures.join("; "))
    }

    /// What is wrong with each address that does not answer.
    pub async fn survey(&self, deadline: Instant) -> Vec<String> {
        let attempts = self.addresses.iter().map(|one| self.open(one, deadline));
        let outcomes = futures_util::future::join_all(attempts).await;
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    async fn open(&self, Address(address): &Address, deadline: Instant) -> Result<Socket, String> {
        match timeout_at(deadline, self.handshake(address)).await {
            Ok(Ok(socket)) => Ok(socket),
            Ok(Err(error)) => Err(format!("{address} {error:#}")),
            Err(_) => Err(format!(
                "{address} does not answer: check the address and any firewall on the way"
            )),
        }
    }

    async fn handshake(&self, address: &str) -> anyhow::Result<Socket> {
        let tcp = TcpStream::connect(address).await;
        let tcp = tcp.context("is unreachable: check the address, and that Juju is running")?;
        tcp.set_nodelay(true)?;
        let name = ServerName::try_from(SERVER_NAME)?;
        let tls = self.tls.connect(name, tcp).await.map_err(|error| {
            let advice = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => {
                    "has a certificate that the configured CA does not vouch for: copy ca-cert \
                     from `juju show-controller`"
                }
                _ => "did not complete a TLS handshake",
            };
            anyhow::Error::new(error).context(advice)
        })?;
        // The read buffer is zeroed before each read, and Juju sends a long list as one frame.
        let config = WebSocketConfig::default()
            .read_buffer_size(16 * 1024)
            .max_frame_size(Some(64 << 20));
        let url = format!("wss://{address}/api");
        let opened = tokio_tungstenite::client_async_with_config(url, tls, Some(config)).await;
        Ok(opened.context("does not serve Juju's API")?.0)
    }
}
