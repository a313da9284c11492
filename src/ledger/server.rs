//! Making connections: to the SQLite file, or to whichever PostgreSQL host can be written.
//!
//! Nothing is read from a standby either, since a write must not be planned on records that lag.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use anyhow::{Context, anyhow};
use secrecy::ExposeSecret;
use sqlx::ConnectOptions;
use sqlx::any::AnyConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use tokio::time::{Instant, sleep, timeout};

use super::session::{Purpose, Session, is_lost};
use super::{Location, hosts};

/// For one host to answer, and for any to come back.
const LONGEST_DIAL: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Server {
    hosts: Vec<AnyConnectOptions>,
    /// Whether it is PostgreSQL, which other replicas may be using.
    pub is_shared: bool,
    /// The host that last took a connection.
    preferred: AtomicUsize,
    /// Goes up whenever the connections made so far may lead to the wrong place.
    era: AtomicU64,
}

impl Server {
    pub fn at(location: &Location) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let hosts: Result<Vec<_>, _> = match location {
            Location::Sqlite(path) => {
                let file = SqliteConnectOptions::new().filename(std::path::absolute(path)?);
                let url = file.create_if_missing(true).to_url_lossy();
                AnyConnectOptions::from_url(&url).map(|file| vec![file])
            }
            Location::Postgres(url) => hosts::split(url.expose_secret())
                .map_err(|problem| anyhow!("database: {problem}"))?
                .iter()
                .map(|url| url.parse())
                .collect(),
        };
        let hosts = hosts.context("database: the URL is not valid")?.into_iter();
        Ok(Self {
            hosts: hosts.map(|one| one.disable_statement_logging()).collect(),
            is_shared: matches!(location, Location::Postgres(_)),
            preferred: 0.into(),
            era: 0.into(),
        })
    }

    pub fn era(&self) -> u64 {
        self.era.load(Relaxed)
    }

    /// Retires every connection that is as old as one that was lost.
    pub fn end_era(&self, era: u64) {
        self.era.fetch_max(era + 1, Relaxed);
    }

    /// Creates a missing SQLite file. The error says what is wrong with each host.
    pub async fn connect(&self, purpose: Purpose) -> sqlx::Result<Session> {
        let deadline = Instant::now() + LONGEST_DIAL;
        loop {
            let mut failures = Vec::new();
            let hosts = self.hosts.iter().enumerate().cycle();
            let hosts = hosts.skip(self.preferred.load(Relaxed));
            for (index, host) in hosts.take(self.hosts.len()) {
                match self.dial(host, purpose).await {
                    Ok(session) => {
                        if self.preferred.swap(index, Relaxed) != index {
                            self.end_era(self.era());
                        }
                        return Ok(session);
                    }
                    Err(cause) => failures.push((index, cause)),
                }
            }
            let may_pass = self.is_shared && failures.iter().any(|(_, cause)| is_lost(cause));
            if !may_pass || Instant::now() + PAUSE >= deadline {
                return Err(summary(failures));
            }
            sleep(PAUSE).await;
        }
    }

    async fn dial(&self, host: &AnyConnectOptions, purpose: Purpose) -> sqlx::Result<Session> {
        if !self.is_shared {
            return Session::on_sqlite(host, purpose).await;
        }
        let dialled = timeout(LONGEST_DIAL, Session::on_postgres(host, purpose)).await;
        dialled.unwrap_or_else(|_| Err(super::timed_out()))
    }
}

/// Hosts go by number, since a mistyped URL can put part of a password where a name belongs.
fn summary(mut failures: Vec<(usize, sqlx::Error)>) -> sqlx::Error {
    failures.sort_by_key(|(index, _)| *index);
    let described = failures.iter().map(|(index, cause)| {
        let cause = match cause {
            sqlx::Error::Io(cause) => format!("it does not accept connections: {cause}"),
            other => other.to_string(),
        };
        match failures.len() {
            1 => cause,
            _ => format!("host {}: {cause}", index + 1),
        }
    });
    sqlx::Error::InvalidArgument(Vec::from_iter(described).join("; "))
}
