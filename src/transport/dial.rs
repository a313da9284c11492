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

use super::address::Address;
use super::settings::{ControllerSettings, Settings};

/// With a controller's own CA, Juju's client verifies this name whatever address it dials (`api/apiclient.go`).
const SERVER_NAME: &str = "juju-apiserver";
const LONGEST_DIAL: Duration = Duration::from_secs(10);
const STAGGER: Duration = Duration::from_millis(200);

pub type Socket = WebSocketStream<tokio_rustls::client::TlsStream<TcpStream>>;

pub struct Dialler {
    addresses: Vec<Address>,
    tls: TlsConnector,
    /// The name to verify, unless it is each address's host.
    server_name: Option<String>,
    distrust: &'static str,
    hint: Option<&'static str>,
    is_jaas: bool,
    patience: Duration,
    first: AtomicUsize,
}

impl Dialler {
    /// An error starts with the key at fault.
    pub fn new(own: &ControllerSettings, settings: Settings) -> anyhow::Result<Self> {
        let found = own.whereabouts()?;
        let (roots, server_name, distrust) = match &found.ca_cert {
            Some(pem) if found.is_jaas => (
                own_ca(pem)?,
                found.public_hostname,
                "has a certificate that the configured CA does not vouch for under that name: use \
                 the host name in JAAS's certificate, and set ca_cert to the CA that signed it",
            ),
            None if found.is_jaas => (
                system_roots()?,
                found.public_hostname,
                "has a certificate that the system's roots do not vouch for under that name: use \
                 the host name in JAAS's certificate, and set ca_cert if its CA is a private one",
            ),
            Some(pem) => (
                own_ca(pem)?,
                Some(SERVER_NAME.to_owned()),
                "has a certificate that the configured CA does not vouch for: copy ca-cert from \
                 `juju show-controller`",
            ),
            None => (
                system_roots()?,
                found.public_hostname,
                "has a certificate that the system's roots do not vouch for under that name: if it \
                 is not a public one, set ca_cert to the ca-cert of `juju show-controller`",
            ),
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            addresses: found.addresses,
            server_name,
            distrust,
            hint: found.hint,
            is_jaas: found.is_jaas,
            patience: settings.timeout.min(LONGEST_DIAL),
            tls: Arc::new(config).into(),
            first: AtomicUsize::new(0),
        })
    }

    /// For a dial, a login or a ping that begins now.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.patience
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
        let failures = failures.join("; ");
        Err(match self.hint {
            Some(hint) => format!("{failures}. {hint}"),
            None => failures,
        })
    }

    /// What is wrong with each address that does not answer.
    pub async fn survey(&self) -> Vec<String> {
        let deadline = self.deadline();
        let attempts = self.addresses.iter().map(|one| self.open(one, deadline));
        let outcomes = futures_util::future::join_all(attempts).await;
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    async fn open(&self, address: &Address, deadline: Instant) -> Result<Socket, String> {
        match timeout_at(deadline, self.handshake(address)).await {
            Ok(Ok(socket)) => Ok(socket),
            Ok(Err(error)) => Err(format!("{address} {error:#}")),
            Err(_) => Err(format!(
                "{address} does not answer: check the address and any firewall on the way"
            )),
        }
    }

    async fn handshake(&self, address: &Address) -> anyhow::Result<Socket> {
        let tcp = TcpStream::connect(address.socket()).await;
        let tcp = tcp.context("is unreachable: check the address, and that Juju is running")?;
        tcp.set_nodelay(true)?;
        let name = self.server_name.as_deref().unwrap_or(address.bare_host());
        let name = ServerName::try_from(name.to_owned()).context("has no name to verify")?;
        let tls = self.tls.connect(name, tcp).await.map_err(|error| {
            let advice = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => self.distrust,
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
        let advice = match self.is_jaas {
            true => "does not serve JAAS's API: check the address and its path prefix",
            false => "does not serve Juju's API",
        };
        Ok(opened.context(advice)?.0)
    }
}

fn own_ca(pem: &str) -> anyhow::Result<RootCertStore> {
    // A certificate pasted from YAML is indented, and one from a variable has `\n` for line ends.
    let pem = pem.replace("\\n", "\n");
    let pem = Vec::from_iter(pem.lines().map(str::trim)).join("\n");
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    ensure!(
        !roots.is_empty(),
        "ca_cert: it holds no certificate. Give the PEM text, from -----BEGIN CERTIFICATE----- on, \
         or its path as ca_cert_file. For a public certificate, leave it out."
    );
    Ok(roots)
}

fn system_roots() -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ensure!(
        !roots.is_empty(),
        "ca_cert: it is not set, and this system has no root certificates. Set it to the ca-cert \
         of `juju show-controller`, or install the roots or name them with SSL_CERT_FILE."
    );
    Ok(roots)
}
