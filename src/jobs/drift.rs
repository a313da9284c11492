//! The drift scan: recording what Juju holds on every target, claimed or not.
//!
//! It reads under no lock, and sends through the write path only targets that differ from the ledger.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Jobs;
use super::rota::Rota;
use crate::access::effective::BlindSpot;
use crate::access::{
    Code, Delta, Error, Kind, Reading, Scope, Target, TargetId, TargetKey, TargetRead,
};
use crate::backend::{Backend, Gap, Reader, Wanted};
use crate::directory::{Inventory, Reach, Subject};
use crate::ledger::{Commit, Lease, ScanEnd};

/// Few enough that the scan leaves most of a controller's calls in flight to requests.
const MODELS_PER_STEP: usize = 8;
const TARGETS_PER_READ: usize = 32;
/// So that neither a slow scan nor a restart counts as a lapse.
const ROUNDS_UNTIL_OVERDUE: u32 = 3;
const SOONEST_OVERDUE: Duration = Duration::from_secs(15 * 60);

/// What one controller's scans pass on to the next.
#[derive(Default)]
pub(super) struct Memory {
    rota: Rota,
    /// What the last scan could not read, and has warned of.
    warned: HashSet<(TargetId, Code)>,
}

struct Scan<'a> {
    jobs: &'a Jobs,
    reader: &'a dyn Reader,
    memory: &'a mut Memory,
    seen: HashSet<TargetKey>,
    unread: HashSet<(TargetId, Code)>,
}

impl Jobs {
    pub(super) async fn scan_for_ever(self: Arc<Self>, controller: Arc<dyn Backend>) {
        let mut logins = controller.logins();
        loop {
            let outcome = self.scan(&*controller).await;
            logins.mark_unchanged();
            if let Err(error) = &outcome {
                // Why a controller cannot be used at all has been logged already.
                if controller.status().failure.is_none() {
                    tracing::warn!(controller = %controller.name(), "the drift scan failed: {error}");
                }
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
            self.scan(&**controller).await?;
        }
        Ok(())
    }

    async fn scan(&self, controller: &dyn Backend) -> Result<(), Error> {
        let Some(memory) = self.scans.get(controller.name()) else {
            return Ok(());
        };
        let (mut memory, reader) = (memory.lock().await, controller.scanner());
        let mut scan = Scan {
            jobs: self,
            reader: &*reader,
            memory: &mut memory,
            seen: HashSet::new(),
            unread: HashSet::new(),
        };
        if let Err(error) = scan.run(controller).await {
            controller.refresh().await;
            return Err(error);
        }
        let (targets, unread) = (scan.seen.len(), scan.unread.len());
        scan.memory.warned = scan.unread;
        tracing::info!(controller = %controller.name(), targets, unread, "the drift scan is done");
        Ok(())
    }
}

impl Scan<'_> {
    async fn run(&mut self, controller: &dyn Backend) -> Result<(), Error> {
        let (directory, started) = (&self.jobs.directory, Instant::now());
        let listing = directory.list(self.reader, Wanted::ALL).await?;
        let outline = listing.targets;
        for omission in listing.omissions {
            self.skip(omission.gap.id, &omission.gap.error);
        }
        let (models, others): (Vec<_>, Vec<_>) = outline
            .iter()
            .cloned()
            .partition(|one| one.kind() == Kind::Model);
        let server = controller.status().server;
        let is_costly = server.is_some_and(|server| server.capabilities.offers_cost_a_walk);
        self.memory
            .rota
            .begin_scan(models.iter().map(|model| &model.key).collect(), is_costly);

        let mut rest = Duration::ZERO;
        for models in models.chunks(TARGETS_PER_READ) {
            // Resting as long as it worked makes the scan slow down when the controller does.
            if !rest.is_zero() {
                sleep(rest).await;
            }
            let began = Instant::now();
            self.compare(models).await?;
            let due = models
                .iter()
                .filter(|model| self.memory.rota.is_due(&model.key));
            for models in Vec::from_iter(due.cloned()).chunks(MODELS_PER_STEP) {
                self.compare_offers(models).await?;
            }
            rest = began.elapsed();
        }
        self.compare(&others).await?;
        let recorded = self.jobs.ledger.targets_on(controller.name()).await?;
        let unlisted = recorded.into_iter().map(|record| record.target);
        let unlisted = Vec::from_iter(unlisted.filter(|target| !self.seen.contains(&target.key)));
        self.compare(&unlisted).await?;
        self.jobs.teams.survey(self.reader, outline).await?;
        let sees_all = listing.out_of_sight.is_none();
        self.conclude(controller, sees_all, started).await
    }

    /// Records the groups and roles, and that the whole controller has been gone through.
    async fn conclude(
        &mut self,
        controller: &dyn Backend,
        sees_all: bool,
        started: Instant,
    ) -> Result<(), Error> {
        let (Jobs { ledger, clock, .. }, name) = (self.jobs, controller.name());
        let Some(server) = controller.status().server else {
            return Ok(());
        };
        if server.capabilities.has_groups {
            match controller.ties().await {
                Ok(ties) => ledger.record_ties(name, ties, clock.now()).await?,
                // What was last seen stands, and answers about access say that it may be old.
                Err(error) => {
                    let Gap { id, error, .. } = Gap::controller(name, error);
                    self.skip(id, &error);
                }
            }
        }
        let (now, round) = (clock.now(), self.jobs.drift.interval + started.elapsed());
        let end = ScanEnd {
            left_some_unread: !self.unread.is_empty(),
            blind_spot: match sees_all {
                true => BlindSpot::of(server.capabilities),
                false => BlindSpot::OthersTargets,
            },
            due_at: now + (round * ROUNDS_UNTIL_OVERDUE).max(SOONEST_OVERDUE),
        };
        ledger.record_scan(name, end, now).await
    }

    async fn compare_offers(&mut self, models: &[Target]) -> Result<(), Error> {
        let mut found = Inventory::default();
        found
            .add_offers(self.reader, models, &Scope::default())
            .await;
        let gaps = found.gaps(None);
        for model in models {
            let mut offers = found.targets.iter();
            let may_have_offers = offers.any(|offer| offer.model_uuid == model.model_uuid)
                || gaps.iter().any(|gap| gap.id == model.id);
            self.memory.rota.note(&model.key, may_have_offers);
        }
        for gap in gaps {
            self.skip(gap.id, &gap.error);
        }
        self.compare(&found.targets).await
    }

    async fn compare(&mut self, targets: &[Target]) -> Result<(), Error> {
        let Jobs {
            directory,
            writer,
            drift,
            ..
        } = self.jobs;
        self.seen
            .extend(targets.iter().map(|target| target.key.clone()));
        for targets in targets.chunks(TARGETS_PER_READ) {
            let subjects = Vec::from_iter(targets.iter().map(Subject::everyone));
            let loaded = directory.load(&subjects).await?;
            let mut unchanged = Commit {
                at: self.jobs.clock.now(),
                ..Commit::default()
            };
            let mut changed = Vec::new();
            let reach = Reach {
                scanner: Some(self.reader),
                ..Reach::default()
            };
            for target_read in directory.read_targets(&subjects, loaded, reach).await {
                match self.differs(&target_read) {
                    Some(true) => changed.push(target_read.target),
                    Some(false) => unchanged.surveyed.push(target_read.target.key),
                    None => {}
                }
            }
            if !unchanged.surveyed.is_empty() {
                self.jobs
                    .ledger
                    .commit(unchanged, &Lease::default())
                    .await?;
            }
            let first = changed.first().map(|target| target.id.clone());
            if let (Err(error), Some(id)) = (writer.scan(changed, drift.repair).await, first) {
                self.skip(id, &error);
            }
        }
        Ok(())
    }

    /// Whether the target must go through the write path. `None` if it could not be read.
    fn differs(&mut self, target_read: &TargetRead) -> Option<bool> {
        let mut target_state = self.jobs.directory.target_state(target_read, &[], true);
        match (&target_read.reading, target_state.failure(None)) {
            // Not the gateway's to manage, and it never was.
            (Reading::OutOfSight(_), _) if target_read.stored.is_none() => return None,
            (_, Some(error)) => {
                // What keeps one offer from being read keeps all those of its model.
                self.skip(target_read.target.id.clone().with_offer(None), error);
                return None;
            }
            (_, None) => {}
        }
        let mut moves = target_state.moves.iter();
        let drifted = moves.any(|(user, one)| one.grant().needs_repair(target_state.rules(user)));
        target_state.record.surveyed_at = target_read
            .stored
            .as_ref()
            .and_then(|stored| stored.surveyed_at);
        let mut delta = Delta::default();
        target_state.drain_into(&mut delta);
        Some(!delta.is_empty() || (drifted && self.jobs.drift.repair))
    }

    /// Warns once, until a scan has got past it.
    fn skip(&mut self, id: TargetId, error: &Error) {
        let skipped = (id, error.code);
        if !self.memory.warned.contains(&skipped) && !self.unread.contains(&skipped) {
            tracing::warn!(target_id = %skipped.0, "the drift scan skips a target: {error}");
        }
        self.unread.insert(skipped);
    }
}
