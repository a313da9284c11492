//! Work that no request is waiting for: expiry, unfinished changes, declared sets, requests and the drift scan.
//!
//! Jobs act on what the ledger holds, never on events, so a restart or another replica loses nothing.

mod agenda;
mod drift;
mod lookout;
mod requests;
mod rota;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use serde::Deserialize;
use tokio::sync::{Mutex, watch};

use crate::access::{ControllerName, Scope};
use crate::directory::Directory;
use crate::ledger::Ledger;
use crate::requests::Requests;
use crate::runtime::{Clock, Tasks};
use crate::settings;
use crate::teams::Teams;
use crate::write::Writer;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriftSettings {
    #[serde(deserialize_with = "settings::duration")]
    pub interval: Duration,
    pub repair: bool,
}

impl Default for DriftSettings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(300),
            repair: false,
        }
    }
}

pub struct Jobs {
    directory: Arc<Directory>,
    ledger: Arc<Ledger>,
    clock: Clock,
    writer: Arc<Writer>,
    teams: Arc<Teams>,
    requests: Arc<Requests>,
    tasks: Tasks,
    drift: DriftSettings,
    scans: BTreeMap<ControllerName, Mutex<drift::Memory>>,
}

impl Jobs {
    pub fn new(
        directory: Arc<Directory>,
        ledger: Arc<Ledger>,
        clock: Clock,
        writer: Arc<Writer>,
        (teams, requests): (Arc<Teams>, Arc<Requests>),
        drift: DriftSettings,
        tasks: Tasks,
    ) -> Self {
        let controllers = directory.controllers(&Scope::default()).into_iter();
        let scans = controllers.map(|one| (one.name().clone(), Mutex::default()));
        Self {
            scans: scans.collect(),
            directory,
            ledger,
            clock,
            writer,
            teams,
            requests,
            tasks,
            drift,
        }
    }

    /// `clock_lead` is how far the ledger's clock is ahead of steady time.
    pub fn start(self: &Arc<Self>, clock_lead: TimeDelta) {
        let (sender, looks) = watch::channel(Arc::default());
        for worker in self.workers() {
            self.tasks.repeat(worker.work_for_ever(looks.clone()));
        }
        self.tasks.repeat(self.clone().keep_lookout(sender));
        self.tasks.repeat(self.clone().keep_sets());
        self.tasks.repeat(self.clone().keep_requests());
        self.tasks.repeat(self.clone().keep_time(clock_lead));
        for controller in self.directory.controllers(&Scope::default()) {
            self.tasks
                .repeat(self.clone().scan_for_ever(controller.clone()));
            let controller = controller.clone();
            self.tasks
                .repeat(async move { controller.keep_connected().await });
        }
    }
}
