//! Putting the parts together into a running gateway.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use chrono::TimeDelta;
use tokio_util::sync::CancellationToken;

use crate::access::Protection;
use crate::api::{self, Metrics, Server, Services};
use crate::auth::{Authenticator, RecallWatch};
use crate::backend::CallCounts;
use crate::config::Config;
use crate::directory::Directory;
use crate::jobs::Jobs;
use crate::ledger::Ledger;
use crate::requests::Requests;
use crate::runtime::{Clock, Tasks};
use crate::teams::{self, Teams};
use crate::webhooks::{Webhook, webhooks};
use crate::write::Writer;

pub struct Gateway {
    server: Server,
    ledger: Arc<Ledger>,
    jobs: Arc<Jobs>,
    webhooks: Vec<Webhook>,
    tasks: Tasks,
    /// Time for a write that has just begun to read, send and be answered.
    grace: Duration,
    /// How far the ledger's clock was ahead of steady time at the start.
    clock_lead: TimeDelta,
}

impl Gateway {
    /// Migrates the ledger and serves requests, whether or not any controller answers.
    pub async fn start(config: &Config, clock: Clock) -> anyhow::Result<Self> {
        let (tasks, counts) = (Tasks::new(), CallCounts::default());
        let source = || config.source.clone();
        let authenticator = Authenticator::new(&config.auth).with_context(source)?;
        let controllers = config.controllers(&counts).with_context(source)?;
        let entitlements = config.entitlements().with_context(source)?;
        let webhooks = webhooks(&config.webhooks).with_context(source)?;
        let tls = config
            .tls
            .as_ref()
            .map(api::TlsSettings::load)
            .transpose()
            .with_context(source)?;
        let ledger = Arc::new(Ledger::open(&config.database, clock.now()).await?);
        let clock_lead = ledger.join_time_line(&clock).await?;
        for webhook in &webhooks {
            ledger.subscribe(&webhook.subscription).await?;
        }
        let accounts = controllers
            .iter()
            .map(|one| (one.name().clone(), one.account().clone()));
        let protection = Arc::new(Protection {
            users: config.protected_users.clone(),
            accounts: accounts.collect(),
        });
        let default = config.default_controller.clone();
        let directory = Directory::new(
            controllers,
            default,
            protection.clone(),
            ledger.clone(),
            clock.clone(),
        );
        let directory = Arc::new(directory);
        let waits = (config.juju.timeout, config.juju.settle);
        let writer = Writer::new(
            directory.clone(),
            ledger.clone(),
            clock.clone(),
            waits,
            tasks.clone(),
        );
        let writer = Arc::new(writer);
        let settings = teams::Settings {
            timeout: config.juju.timeout,
            grants_per_set: config.limits.grants_per_set.get() as usize,
            scim: config.scim.clone(),
        };
        let teams = Arc::new(Teams::new(
            directory.clone(),
            ledger.clone(),
            writer.clone(),
            clock.clone(),
            tasks.clone(),
            settings,
        ));
        let requests = Requests::new(
            directory.clone(),
            ledger.clone(),
            writer.clone(),
            clock.clone(),
            entitlements,
        );
        let requests = Arc::new(requests);
        let jobs = Jobs::new(
            directory.clone(),
            ledger.clone(),
            clock.clone(),
            writer.clone(),
            (teams.clone(), requests.clone()),
            config.drift,
            tasks.clone(),
        );
        authenticator.keep_keys_fresh(&tasks);
        let services = Services {
            directory,
            ledger: ledger.clone(),
            clock,
            protection,
            writer,
            teams,
            requests,
            recalls: RecallWatch::start(ledger.clone()).await?,
            authenticator,
            metrics: Metrics::new(
                counts,
                webhooks
                    .iter()
                    .map(|one| one.subscription.clone())
                    .collect(),
            ),
            limits: config.limits,
            is_demo: config.is_demo,
            tasks: tasks.clone(),
        };
        let router = api::router(services, &config.cors);
        Ok(Self {
            server: Server::start(&config.listen, tls, config.limits.client_timeout, router)
                .await?,
            ledger,
            jobs: Arc::new(jobs),
            webhooks,
            tasks,
            grace: config.juju.timeout * 2,
            clock_lead,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// Starts expiry, retries, the drift scan, reconnecting and webhooks.
    pub fn start_jobs(&self) {
        self.jobs.start(self.clock_lead);
        for webhook in self.webhooks.iter().cloned() {
            self.tasks
                .repeat(webhook.deliver_for_ever(self.ledger.clone()));
        }
    }

    /// Does once what the jobs would do now.
    pub async fn work_once(&self) -> anyhow::Result<()> {
        Ok(self.jobs.work_once().await?)
    }

    pub async fn scan_once(&self) -> anyhow::Result<()> {
        Ok(self.jobs.scan_once().await?)
    }

    /// Cancelling it abandons all work where it stands, as a crash would.
    pub fn kill_switch(&self) -> CancellationToken {
        self.tasks.kill_switch()
    }

    /// Takes no more requests, and finishes those under way.
    pub async fn stop(self) {
        self.server.stop(self.grace).await;
        self.tasks.stop(self.grace).await;
        self.ledger.close().await;
    }
}
