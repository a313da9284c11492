//! Diagnosing a set-up. It changes nothing, in the ledger or in Juju.

use std::collections::HashMap;
use std::fmt::Display;
use std::net::ToSocketAddrs;

use anyhow::{Context, ensure};

use super::print;
use crate::auth::Authenticator;
use crate::backend::{Backend, CallCounts, Diagnosis};
use crate::config::Config;
use crate::ledger;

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
