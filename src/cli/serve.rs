//! Running a gateway as this process.

use crate::config::Config;
use crate::gateway::Gateway;
use crate::runtime::Clock;
use crate::telemetry;

/// Serves until the process is told to stop.
pub(super) async fn serve(
    config: &Config,
    clock: Clock,
    started: impl AsyncFnOnce(&Gateway) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    telemetry::init(&config.log);
    let told_to_stop = stop_signal()?;
    let gateway = Gateway::start(config, clock).await?;
    gateway.start_jobs();
    tracing::info!(address = %gateway.address(), version = env!("CARGO_PKG_VERSION"), "listening");
    started(&gateway).await?;
    told_to_stop.await;
    tracing::info!("stopping once the requests under way are answered");
    // A second signal stops at once, which loses nothing: the ledger has the unfinished work.
    tokio::select! {
        () = gateway.stop() => {}
        () = stop_signal()? => {}
    }
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
