//! The drift scan: recording what Juju holds on every target, claimed or not.
//!
//! It reads under no lock, and sends through the write path only targets that differ from the ledger.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Jobs;
use crate::access::{
    Action, Delta, Error, Reading, Scope, Sheet, State, Target, TargetKey, TargetRecord,
};
use crate::directory::Subject;
use crate::juju::Controller;
use crate::ledger::{Commit, Lease};

/// Few enough that the scan leaves most of a controller's calls in flight to requests.
const MODELS_PER_STEP: usize = 8;
const TARGETS_PER_READ: usize = 32;

#[derive(Default)]
struct Tally {
    seen: HashSet<TargetKey>,
    unread: usize,
}

impl Jobs {
    pub(super) async fn scan_for_ever(self: Arc<Self>, controller: Arc<Controller>) {
        let mut logins = controller.logins();
        loop {
            let outcome = self.scan(&controller).await;
            logins.mark_unchanged();
            if let Err(error) = &outcome {
                tracing::warn!(controller = %controller.name, "the drift scan failed: {error}");
                sleep(self.drift.interval.min(Duration::from_secs(1))).await;
            }
            tokio::select! {
                () = sleep(self.drift.interval) => {}
                _ = logins.changed(), if outcome.is_err() => {}
            }
        }
    }

    pub async fn scan_once(&self) -> Result<(), Error> {
        for controller in self.directory.controllers(&Scope::default()) {
            self.scan(controller).await?;
        }
        Ok(())
    }

    async fn scan(&self, controller: &Controller) -> Result<(), Error> {
        let (directory, everything) = (&self.directory, Scope::default());
        let outline = directory.outline(&controller.session().await?).await?;
        let mut tally = Tally::default();
        let mut rest = Duration::ZERO;
        for listed in outline.chunks(TARGETS_PER_READ) {
            // Resting as long as it worked makes the scan slow down when the controller does.
            if !rest.is_zero() {
                sleep(rest).await;
            }
            let began = Instant::now();
            self.compare(listed, &mut tally).await?;
            for models in listed.chunks(MODELS_PER_STEP) {
                let session = controller.session().await?;
                let (offers, gaps) = directory.offers(&session, models, &everything).await;
                tally.unread += gaps.len();
                self.compare(&offers, &mut tally).await?;
            }
            rest = began.elapsed();
        }
        let recorded = directory
            .ledger
            .targets_on(&controller.name)
            .await?
            .into_iter();
        let unlisted = recorded.map(|record| record.target);
        let unlisted = Vec::from_iter(unlisted.filter(|target| !tally.seen.contains(&target.key)));
        self.compare(&unlisted, &mut tally).await?;
        let (targets, unread) = (tally.seen.len(), tally.unread);
        tracing::info!(controller = %controller.name, targets, unread, "the drift scan is done");
        Ok(())
    }

    async fn compare(&self, targets: &[Target], tally: &mut Tally) -> Result<(), Error> {
        let directory = &self.directory;
        tally
            .seen
            .extend(targets.iter().map(|target| target.key.clone()));
        for targets in targets.chunks(TARGETS_PER_READ) {
            let subjects = Vec::from_iter(targets.iter().map(|target| Subject::of(target, None)));
            let loaded = directory.load(&subjects).await?;
            let mut unchanged = Commit {
                at: directory.clock.now(),
                ..Commit::default()
            };
            let mut changed = Vec::new();
            for survey in directory.survey(&subjects, loaded).await {
                let sheet = Sheet::new(&survey, &[], true, directory.protection.clone());
                if let Reading::Failed(error) = &survey.reading {
                    tracing::warn!(target_id = %survey.target.id, "the drift scan skips a target: {error}");
                    tally.unread += 1;
                } else if self.needs_writing(sheet, survey.stored.as_ref()) {
                    changed.push(survey.target);
                } else {
                    unchanged.surveyed.push(survey.target.key);
                }
            }
            if !unchanged.surveyed.is_empty() {
                directory
                    .ledger
                    .commit(unchanged, &Lease::default())
                    .await?;
            }
            let repair = self.drift.repair;
            if let Err(error) = self
                .writer
                .maintain(changed, &Action::Scan { repair })
                .await
            {
                tracing::warn!("the drift scan skips some targets: {error}");
                tally.unread += 1;
            }
        }
        Ok(())
    }

    fn needs_writing(&self, mut sheet: Sheet, stored: Option<&TargetRecord>) -> bool {
        let mut entries = sheet.entries.iter();
        let drifted =
            entries.any(|(user, one)| one.grant.state(sheet.standing(user)) == State::Drifted);
        sheet.record.surveyed_at = stored.and_then(|stored| stored.surveyed_at);
        let mut delta = Delta::default();
        sheet.drain_into(&mut delta);
        !delta.is_empty() || (drifted && self.drift.repair)
    }
}
