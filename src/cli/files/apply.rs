//! Applying files: each is planned first, and put only if its set is still as that plan found it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{bail, ensure};
use reqwest::header::IF_MATCH;
use tokio::time::{Instant, sleep};

use super::answers::{Planned, SetAnswer};
use super::plan::{FileArguments, blame};
use super::read::File;
use super::render::{self, Format, counted};
use crate::access::listing;
use crate::cli::remote::{Problem, Remote, is_passing};
use crate::cli::{plain, print, remark};
use crate::settings;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(in crate::cli) struct ApplyArguments {
    #[command(flatten)]
    files: FileArguments,
    /// How long to wait for each set. The gateway goes on after that, and this exits 1
    #[arg(long, default_value = "30m", value_parser = settings::parse_duration, value_name = "DURATION")]
    wait: Duration,
}

/// One file that is being applied.
struct Applying<'a> {
    remote: &'a Remote,
    arguments: &'a ApplyArguments,
    file: &'a File,
    planned: &'a Planned,
}

pub(in crate::cli) async fn apply(arguments: ApplyArguments) -> anyhow::Result<()> {
    let (remote, mut plans) = arguments.files.plan_all().await?;
    render::print(
        Format::Text,
        &Vec::from_iter(plans.iter().map(|(_, planned)| planned)),
    )?;
    let consents = plans.iter().flat_map(|(_, planned)| &planned.consents);
    let lacking = BTreeSet::from_iter(consents.filter(|one| !one.given).map(|one| &one.flag));
    ensure!(
        lacking.is_empty(),
        "nothing was applied, since the plan needs {}",
        listing(lacking)
    );
    // A grant that moves from one file to another is then claimed anew before it is released.
    plans.sort_by_key(|(_, planned)| planned.claims.iter().any(|claim| claim.after.is_none()));
    let applyings = Vec::from_iter(plans.iter().map(|(file, planned)| Applying {
        remote: &remote,
        arguments: &arguments,
        file,
        planned,
    }));
    // All are put before any is waited for, so that no removal waits for another set's controller.
    let mut answers = Vec::new();
    for (done, one) in applyings.iter().enumerate() {
        let failed = |error| {
            blame(one.file, error).context(format!(
                "{done} of {} applied",
                counted(plans.len(), "file")
            ))
        };
        answers.push(one.put().await.map_err(failed)?);
    }
    let mut unsettled = Vec::new();
    for (one, answer) in applyings.iter().zip(answers) {
        let set = one
            .wait(answer)
            .await
            .map_err(|error| blame(one.file, error))?;
        one.report(&set)?;
        unsettled.extend(
            (set.state != "in_sync").then(|| format!("{} is {}", one.file.set, plain(&set.state))),
        );
    }
    ensure!(
        unsettled.is_empty(),
        "every file was applied, but {}",
        listing(unsettled)
    );
    Ok(())
}

impl Applying<'_> {
    async fn put(&self) -> anyhow::Result<SetAnswer> {
        let request = self.arguments.files.put(self.remote, self.file);
        let putting = self
            .remote
            .send(request.header(IF_MATCH, &self.planned.etag));
        let watching = async {
            loop {
                _ = self.look().await;
            }
        };
        let outcome = tokio::select! {
            outcome = putting => outcome,
            never = watching => never,
        };
        match outcome {
            Err(error)
                if error
                    .downcast_ref::<Problem>()
                    .is_some_and(|one| one.status == 412) =>
            {
                bail!(
                    "the set {} has changed since its plan, and was left as it is. Look at a new plan.",
                    self.file.set
                )
            }
            outcome => Ok(outcome?.body),
        }
    }

    /// After a pause, shows how far the set has got.
    async fn look(&self) -> anyhow::Result<SetAnswer> {
        sleep(BETWEEN_LOOKS).await;
        let name = self.file.set.to_string();
        let set: SetAnswer = self
            .remote
            .get(&["sets", &name], &self.arguments.files.whose())
            .await?;
        if set.state == "pending" {
            let (claims, planned, pending) = (set.claims, self.planned.claims_after, set.pending);
            let cause = set
                .skipped
                .iter()
                .find(|one| one.code == "juju-unavailable");
            let cause = cause
                .map(|one| format!(". {}", plain(&one.detail)))
                .unwrap_or_default();
            remark(format!(
                "{name}: {claims} of {planned} claims are recorded, and {pending} pending in Juju{cause}"
            ));
        }
        Ok(set)
    }

    async fn wait(&self, mut set: SetAnswer) -> anyhow::Result<SetAnswer> {
        let deadline = Instant::now() + self.arguments.wait;
        while set.state == "pending" && Instant::now() < deadline {
            match self.look().await {
                Ok(later) => set = later,
                Err(error) if is_passing(&error) => remark(format!("{}: {error:#}", self.file.set)),
                Err(error) => return Err(error),
            }
        }
        Ok(set)
    }

    fn report(&self, set: &SetAnswer) -> anyhow::Result<()> {
        let state = plain(&set.state.replace('_', " "));
        print(format!(
            "Set {} is {state}, with {}.",
            self.file.set,
            counted(set.claims, "claim")
        ))?;
        let skipped = set
            .skipped
            .iter()
            .map(|one| format!("skipped {} ({}): {}", one.id, one.code, one.detail));
        let drifted = set
            .drifted
            .iter()
            .map(|one| format!("{} is {}", one.id, one.state));
        skipped
            .chain(drifted)
            .try_for_each(|line| print(format!("  ! {}", plain(&line))))
    }
}
