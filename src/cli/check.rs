//! Diagnosing a set-up. It changes nothing, in the ledger or in Juju.

use std::collections::HashMap;
use std::fmt::Display;
use std::net::ToSocketAddrs;

use anyhow::{Context, ensure};

use super::print;
use crate::access::Error;
use crate::auth::Authenticator;
use crate::config::Config;
use crate::juju::{CallCounts, Controller};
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

    async fn controller(&mut self, controller: &Controller) -> anyhow::Result<()> {
        let (subject, account) = (
            format!("controller {}", controller.name),
            &controller.account,
        );
        let session = match controller.session().await {
            Ok(session) => session,
            Err(error) => return self.problem(&subject, error),
        };
        let server = session.server();
        let greeting = format!("Juju {}, with {account} as a superuser", server.version);
        self.say(&subject, Ok::<_, Error>(greeting))?;
        if let Some(twin) = self.seen.insert(server.uuid.clone(), subject.clone()) {
            self.problem(
                &subject,
                format!("it is the same as {twin}. Keep one of the two."),
            )?;
        }
        for fault in controller.faulty_addresses().await {
            self.problem(&subject, fault)?;
        }
        let models = session.list_models().await;
        self.say(
            &subject,
            models
                .as_ref()
                .map(|models| format!("models: {}", models.len())),
        )?;
        let models = Vec::from_iter(models.iter().flatten().filter(|_| server.series.is_juju4()));
        for (model, is_admin) in models.iter().zip(session.is_model_admin(&models).await) {
            let name = model.id.spelling();
            let own_name = name.split_once(':').map_or("", |(_, rest)| rest);
            let problem = match is_admin {
                Ok(true) => continue,
                Ok(false) => format!(
                    "on Juju 4, {account} needs its own admin here. As an admin of the model, run \
                     `juju grant {account} admin {own_name}`."
                ),
                Err(error) => error.detail,
            };
            self.problem(&format!("model {name}"), problem)?;
        }
        Ok(())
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
                report.controller(controller).await?;
            }
        }
        Err(error) => report.problem(source, error)?,
    }
    ensure!(report.problems == 0, "problems found: {}", report.problems);
    Ok(())
}
