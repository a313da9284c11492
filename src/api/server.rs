//! The listening socket, with or without TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::task::JoinHandle;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsSettings {
    cert: String,
    key: SecretString,
}

impl TlsSettings {
    /// An error starts with the key at fault.
    pub fn load(&self) -> anyhow::Result<RustlsConfig> {
        let chain = CertificateDer::pem_slice_iter(self.cert.as_bytes());
        let chain = chain
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty());
        let chain = chain.context("tls.cert: it holds no PEM certificate")?;
        let key = PrivateKeyDer::from_pem_slice(self.key.expose_secret().as_bytes());
        let key = key
            .ok()
            .context("tls.key: it holds no unencrypted PEM private key")?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("tls.key: it cannot be used with tls.cert")?;
        Ok(RustlsConfig::from_config(Arc::new(config)))
    }
}

pub struct Server {
    pub address: SocketAddr,
    handle: axum_server::Handle<SocketAddr>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub async fn start(
        listen: &str,
        tls: Option<RustlsConfig>,
        client_timeout: Duration,
        router: Router,
    ) -> anyhow::Result<Self> {
        let listener = tokio::net::TcpListener::bind(listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {listen}"))?;
        let (address, handle) = (listener.local_addr()?, axum_server::Handle::new());
        let mut server = axum_server::from_tcp(listener.into_std()?)?
            .http1_only()
            .first_request_timeout(client_timeout)
            .handle(handle.clone());
        server
            .http_builder()
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(client_timeout);
        let service = router.into_make_service();
        let serving = match tls {
            None => tokio::spawn(server.acceptor(NoDelayAcceptor).serve(service)),
            Some(tls) => {
                let acceptor = RustlsAcceptor::new(tls).handshake_timeout(client_timeout);
                tokio::spawn(
                    server
                        .acceptor(acceptor.acceptor(NoDelayAcceptor))
                        .serve(service),
                )
            }
        };
        Ok(Self {
            address,
            handle,
            serving,
        })
    }

    /// Takes no more requests, and gives those under way this long to be answered.
    pub async fn stop(self, grace: Duration) {
        self.handle.graceful_shutdown(Some(grace));
        _ = self.serving.await;
    }
}
