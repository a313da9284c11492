//! The order of the trial, which ends with the clean-up whatever happens before it.

use std::panic::AssertUnwindSafe;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::FutureExt;
use uuid::Uuid;

use super::bare::Account;
use super::choice::{Choice, Kind, Search};
use super::footprint::Footprint;
use super::hand::Hand;
use super::report::Report;
use super::steps::{Steps, shown};
use super::target::Target;
use crate::support::{Client, Process, command, output};

/// What the gateway needs of the environment: the controller, and where the system's roots are.
const PASSED_ON: [&str; 8] = [
    "JUJU_CONTROLLER_ADDRESSES",
    "JUJU_USERNAME",
    "JUJU_PASSWORD",
    "JUJU_CLIENT_ID",
    "JUJU_CLIENT_SECRET",
    "JUJU_CA_CERT",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

const NO_LOGIN: &str = "nothing stands for login on JAAS";

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

struct Trial<'a, 'r> {
    variables: Variables<'a>,
    report: &'a mut Report<'r>,
    footprint: Footprint,
}

/// If `interruption` ends first, the trial goes straight to its clean-up.
pub async fn run(variables: Variables<'_>, report: &mut Report<'_>, interruption: impl Future) {
    let variables = &|name: &str| variables(name).filter(|value| !value.is_empty());
    match account(variables) {
        Ok(account) => {
            let footprint = Footprint::default();
            let mut trial = Trial {
                variables,
                report,
                footprint,
            };
            // The gateway is killed as the steps are dropped, so it cannot undo the clean-up.
            let outcome = tokio::select! {
                outcome = AssertUnwindSafe(trial.take_steps(&account)).catch_unwind() => {
                    outcome.unwrap_or_else(|_| Err(anyhow!("a step panicked")))
                }
                _ = interruption => Err(anyhow!("it was interrupted")),
            };
            trial.clean_up(&account, outcome).await;
        }
        Err(error) => report.step("the settings", Err(error)),
    }
    report.close();
}

fn account(variables: Variables) -> Result<Account> {
    let required = |name| variables(name).with_context(|| format!("set {name}"));
    let is_jaas = variables("JUJU_CLIENT_ID").is_some() && variables("JUJU_USERNAME").is_none();
    let (name, password) = match is_jaas {
        true => ("JUJU_CLIENT_ID", "JUJU_CLIENT_SECRET"),
        false => ("JUJU_USERNAME", "JUJU_PASSWORD"),
    };
    Ok(Account {
        addresses: required("JUJU_CONTROLLER_ADDRESSES")?,
        username: required(name)?,
        password: required(password)?,
        ca_cert: variables("JUJU_CA_CERT"),
        is_jaas,
    })
}

impl Trial<'_, '_> {
    async fn take_steps(&mut self, account: &Account) -> Result<()> {
        let mut hand = Hand::log_in(account).await?;
        let (product, lack) = match hand.is_jaas {
            true => (
                "JAAS before Juju",
                "only an administrator can list relations",
            ),
            false => ("Juju", "only a superuser can create the trial's users"),
        };
        self.report
            .note(&format!("{product} {}, as {}", hand.version, hand.account));
        if !hand.is_superuser {
            for kind in Kind::ALL {
                self.report.skip(kind.noun(), lack);
            }
            return Ok(());
        }
        let folder = tempfile::tempdir()?;
        let (_process, gateway) = self.start_gateway(folder.path()).await?;
        let user = self.new_user(&mut hand).await?;
        // This also takes away the `login` that the user began with, so every kind starts at none.
        let targets = self.choose_targets(&mut hand, &user).await?;
        let steps = &mut Steps {
            gateway: &gateway,
            hand: &mut hand,
        };
        self.transitions(steps, &targets, &user).await;
        self.expiries(steps, &targets).await?;
        self.disabled_user(steps, &targets).await?;
        self.offboardings(steps, &targets).await
    }

    /// It has a superuser's rights, so its secret cannot be the tests' published one.
    async fn start_gateway(&self, folder: &Path) -> Result<(Process, Client)> {
        let secret = Uuid::new_v4().to_string();
        let program = |words: &str| {
            let given = PASSED_ON.map(|name| Some((name, (self.variables)(name)?)));
            let mut program = command();
            program
                .args(words.split(' '))
                .current_dir(folder)
                .envs(given.into_iter().flatten())
                .env("JAG_LISTEN", "127.0.0.1:0")
                .env("JAG_AUTH__LOCAL__SECRET", &secret)
                .env("JAG_DRIFT__REPAIR", "false");
            program
        };
        let (made, printed) = output(program("token --subject trial --role admin")).await;
        ensure!(made, "the gateway refuses its settings: {}", printed.trim());
        let token = printed.lines().next().context("no token")?;
        let process = Process::start(program("serve")).await;
        let client = process.client.bearing(token);
        Ok((process, client))
    }

    async fn new_user(&mut self, hand: &mut Hand) -> Result<String> {
        let user = self.footprint.new_user(hand).await?;
        self.report.note(&format!("created the user {user}"));
        Ok(user)
    }

    async fn choose_targets(&mut self, hand: &mut Hand, user: &str) -> Result<Vec<Target>> {
        let mut search = Search {
            hand,
            footprint: &mut self.footprint,
            user,
        };
        let mut targets = Vec::new();
        for kind in Kind::ALL {
            let named = kind.variable().and_then(self.variables);
            match search.choose(kind, named.as_deref()).await? {
                Choice::Usable(target) => targets.push(target),
                // Whoever names a target means it to be tried.
                Choice::None { reason } if named.is_some() => {
                    self.report.step(kind.noun(), Err(anyhow!(reason)));
                }
                Choice::None { reason } => self.report.skip(kind.noun(), &reason),
            }
        }
        Ok(targets)
    }

    async fn transitions(&mut self, steps: &mut Steps<'_>, targets: &[Target], user: &str) {
        for target in targets {
            if *target == Target::Jaas {
                self.report
                    .skip(&format!("{target}: to and from login"), NO_LOGIN);
            }
            let levels = target.levels().iter().copied().map(Some);
            let levels = Vec::from_iter([None].into_iter().chain(levels));
            for &from in &levels {
                for &to in levels.iter().filter(|to| **to != from) {
                    let what = format!("{target}: {} to {}", shown(from), shown(to));
                    self.report
                        .step(&what, steps.transition(target, user, from, to).await);
                }
            }
        }
    }

    async fn expiries(&mut self, steps: &mut Steps<'_>, targets: &[Target]) -> Result<()> {
        let user = self.new_user(steps.hand).await?;
        for target in targets {
            if *target == Target::Jaas {
                self.report.skip(
                    &format!("{target}: superuser expires back to login"),
                    NO_LOGIN,
                );
                continue;
            }
            let (high, low) = (target.highest(), target.lowest());
            let what = format!("{target}: {high} expires back to {low}, given by hand");
            self.report.step(&what, steps.expiry(target, &user).await);
        }
        Ok(())
    }

    async fn disabled_user(&mut self, steps: &mut Steps<'_>, targets: &[Target]) -> Result<()> {
        if steps.hand.is_jaas {
            self.report.skip(
                "a release while the user is disabled",
                "JAAS cannot disable a user",
            );
            return Ok(());
        }
        let user = self.new_user(steps.hand).await?;
        for target in targets {
            let what = format!(
                "{target}: {} is released while the user is disabled",
                target.highest()
            );
            self.report
                .step(&what, steps.release_while_disabled(target, &user).await);
        }
        Ok(())
    }

    async fn offboardings(&mut self, steps: &mut Steps<'_>, targets: &[Target]) -> Result<()> {
        for (claimed, what) in [(true, "claims"), (false, "grants made by hand")] {
            let user = self.new_user(steps.hand).await?;
            let outcome = steps.offboarding(targets, &user, claimed).await;
            let gaps = outcome
                .as_ref()
                .map(|ids| ids.join(", "))
                .unwrap_or_default();
            let what = format!("offboarding ends {what}, and blocks the user");
            self.report.step(&what, outcome.map(drop));
            if !gaps.is_empty() {
                self.report
                    .note(&format!("the gateway could not vouch for {gaps}"));
            }
        }
        Ok(())
    }

    /// Prints nothing until all is done, since printing to a closed pipe panics.
    async fn clean_up(self, account: &Account, ending: Result<()>) {
        let mut erased = Vec::new();
        for user in &self.footprint.users {
            erased.push((user, self.footprint.erase(account, user).await));
        }
        if ending.is_err() {
            self.report.step("the trial ended early", ending);
        }
        for (user, outcome) in erased {
            self.report.step(
                &format!("clean-up: {user} holds nothing and is removed"),
                outcome,
            );
        }
    }
}
