//! Certificates, sockets and frames.

use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_util::sync::CancellationToken;

use super::call::Call;
use super::connection::Connection;
use super::jaas::rpc::LONGEST_WITHOUT_PING;
use super::shared::Shared;
use super::sync::lock;
use super::wire::text;

type AnyError = Box<dyn Error + Send + Sync>;

/// Makes a CA, and returns an acceptor for its certificate for these hosts, and its PEM.
pub(super) fn identity(names: &[&str]) -> Result<(TlsAcceptor, String), AnyError> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "juju-ca");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)?;

    let names = Vec::from_iter(names.iter().map(ToString::to_string));
    let mut leaf = CertificateParams::new(names)?;
    leaf.distinguished_name
        .push(DnType::CommonName, "Juju server certificate");
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let leaf = leaf.signed_by(&key, &ca)?;

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![leaf.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        )?;
    Ok((TlsAcceptor::from(Arc::new(config)), ca.pem()))
}

pub(super) async fn listen(shared: &Arc<Shared>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    lock(&shared.world).addresses.push(address);
    let stop = shared.stop.clone();
    tokio::spawn(stop.run_until_cancelled_owned(accept(shared.clone(), listener)));
    Ok(address)
}

async fn accept(shared: Arc<Shared>, listener: TcpListener) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::task::yield_now().await;
            continue;
        };
        let traffic = lock(&shared.traffic);
        if !traffic.down {
            let closed = traffic.connections.child_token();
            let serving = serve(shared.clone(), socket, closed.clone());
            tokio::spawn(closed.run_until_cancelled_owned(serving));
        }
    }
}

/// JIMM also refuses an origin that it does not know (`middleware/websocketcors.go`).
fn admission(request: &Request, prefix: &str, is_jaas: bool) -> Option<StatusCode> {
    if request.uri().path().strip_prefix(prefix) != Some("/api") {
        return Some(StatusCode::NOT_FOUND);
    }
    (is_jaas && request.headers().contains_key("origin")).then_some(StatusCode::FORBIDDEN)
}

async fn serve(
    shared: Arc<Shared>,
    socket: TcpStream,
    closed: CancellationToken,
) -> Result<(), AnyError> {
    socket.set_nodelay(true)?;
    let stream = shared.tls.accept(socket).await?;
    // The read buffer is zeroed before each read, which at its default size outweighs a small call.
    let config = WebSocketConfig::default()
        .read_buffer_size(16 * 1024)
        .max_frame_size(None)
        .max_message_size(None);
    let is_jaas = lock(&shared.world).release.is_jaas();
    let prefix = lock(&shared.world).jimm.path_prefix;
    let admit = |request: &Request, response: Response| {
        admission(request, prefix, is_jaas).map_or(Ok(response), |status| {
            let mut refusal = ErrorResponse::new(None);
            *refusal.status_mut() = status;
            Err(refusal)
        })
    };
    let websocket = tokio_tungstenite::accept_hdr_async_with_config(stream, admit, Some(config));
    let (mut sink, mut source) = websocket.await?.split();
    let _open = (
        lock(&shared.traffic).open_connections.enter(),
        closed.clone().drop_guard(),
    );
    let (outbox, mut replies) = mpsc::unbounded_channel();
    let connection = Arc::new(Connection::new(outbox, closed));

    let pinged = Notify::new();
    let neglect = async {
        while timeout(LONGEST_WITHOUT_PING, pinged.notified())
            .await
            .is_ok()
        {}
    };
    let reading = async {
        while let Some(Ok(message)) = source.next().await {
            if connection.is_closed() {
                break;
            }
            if message.is_text() || message.is_binary() {
                match message.to_text().ok().and_then(parse) {
                    Some((id, call)) => {
                        if call.is_ping() {
                            pinged.notify_one();
                        }
                        shared.receive(&connection, id, call);
                    }
                    None => break,
                }
            }
        }
    };
    let writing = async {
        while let Some(frame) = replies.recv().await {
            // A failed write does not end the reading: calls already sent must still be applied.
            if !connection.is_closed() {
                _ = sink.send(Message::text(frame)).await;
            }
        }
    };
    tokio::select! {
        biased;
        () = reading => {}
        () = writing => {}
        () = neglect, if is_jaas => {}
    }
    Ok(())
}

/// None for bad JSON or a request ID of zero, on which Juju 4 closes the socket.
fn parse(frame: &str) -> Option<(u64, Call)> {
    let mut frame: Value = frame.parse().ok()?;
    let id = frame["request-id"].as_u64().filter(|id| *id > 0)?;
    let call = Call {
        facade: text(&frame, "type").to_owned(),
        version: frame["version"].as_u64().unwrap_or(0).try_into().ok()?,
        method: text(&frame, "request").to_owned(),
        params: frame.get_mut("params").map(Value::take).unwrap_or_default(),
    };
    Some((id, call))
}
