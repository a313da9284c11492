//! Diagnosing a set-up. It changes nothing, in the ledger or in Juju.

use std::collections::HashMap;
use std::fmt::Display;
use std::net::ToSocketAddrs;

use anyhow::{Context, ensure};

use super::print;
use crate::access::requests::Entitlement;
use crate::auth::Authenticator;
use crate::backend::{Backend, CallCounts, Diagnosis};
use crate::config::Config;
use crate::ledger;
use crate::webhooks::webhooks;

#[derive(Default)]
struct Report {
    problems: usize,
    /// Controllers' names, by UUID.
    seen: HashMap<String, String>,
}

impl Report {
    fn say(
        &mut self,
        subject: &str,
        finding: Result<impl Display, impl Display>,
    ) -> anyhow::Result<()> {
        self.problems += usize::from(finding.is_err());
        match finding {
            Ok(fine) => print(format!("ok       {subject}: {fine}")),
            Err(problem) => print(format!("PROBLEM  {subject}: {problem:#}")),
        }
    }

    fn problem(&mut self, subject: &str, problem: impl Display) -> anyhow::Result<()> {
        self.say(subject, Err::<&str, _>(problem))
    }

    /// A lack of approvers is no problem of the set-up, since groups are filled later.
    async fn entitlements(
        &mut self,
        all: &[Entitlement],
        location: &ledger::Location,
    ) -> anyhow::Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let members = ledger::teams::members_as_they_stand(location, chrono::Utc::now()).await;
        all.iter()
            .try_for_each(|one| match one.lack_of_approvers(&members) {
                Some(lack) => print(format!("warning  entitlement {}: {lack}", one.name)),
                None => self.say("entitlement", Ok::<_, &str>(one)),
            })
    }

    async fn controller(&mut self, controller: &dyn Backend) -> anyhow::Result<()> {
        let subject = format!("controller {}", controller.name());
        for Diagnosis { target, finding } in controller.diagnose().await {
            let target = target.map(|id| id.described());
            self.say(target.as_ref().unwrap_or(&subject), finding)?;
        }
        let uuid = controller.status().server.map(|server| server.uuid);
        match uuid.and_then(|uuid| self.seen.insert(uuid, subject.clone())) {
            Some(twin) => self.problem(
                &subject,
                format!("it is the same as {twin}. Keep one of the two."),
            ),
            None => Ok(()),
        }
    }
}

pub(super) async fn run(config: &Config) -> anyhow::Result<()> {
    let (mut report, source) = (Report::default(), &config.source);
    let listen = config
        .listen
        .to_socket_addrs()
        .context("listen: use HOST:PORT");
    report.say(
        source,
        listen.map(|_| format!("will listen on {}", config.listen)),
    )?;
    if let Some(tls) = &config.tls {
        report.say(
            source,
            tls.load().map(|_| "the TLS key fits its certificate"),
        )?;
    }
    report.say("database", ledger::diagnose(&config.database).await)?;
    match Authenticator::new(&config.auth) {
        Ok(authenticator) => {
            for (name, finding) in authenticator.diagnose().await {
                report.say(&format!("issuer {name}"), finding)?;
            }
        }
        Err(error) => report.problem(source, error)?,
    }
    match config.entitlements() {
        Ok(entitlements) => report.entitlements(&entitlements, &config.database).await?,
        Err(error) => report.problem(source, error)?,
    }
    match webhooks(&config.webhooks) {
        Ok(webhooks) => {
            for webhook in webhooks {
                let subject = format!("webhook {}", webhook.subscription.name);
                report.say(
                    &subject,
                    Ok::<_, &str>("its settings are sound. Nothing was sent"),
                )?;
            }
        }
        Err(error) => report.problem(source, error)?,
    }
    match config.controllers(&CallCounts::default()) {
        Ok(controllers) => {
            for controller in &controllers {
                report.controller(&**controller).await?;
            }
        }
        Err(error) => report.problem(source, error)?,
    }
    ensure!(report.problems == 0, "problems found: {}", report.problems);
    Ok(())
}
