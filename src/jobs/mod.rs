//! Work that no request is waiting for: expiry, unfinished changes and the drift scan.
//!
//! Jobs act on what the ledger holds, never on events, so a restart or another replica loses nothing.

mod drift;
mod due;
mod rota;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Semaphore;

use crate::access::{ControllerName, Scope};
use crate::directory::Directory;
use crate::ledger::Ledger;
use crate::runtime::{Clock, Guarded, Tasks};
use crate::settings;
use crate::write::Writer;

/// For each controller, so that one that hangs holds up no other.
const TARGETS_AT_ONCE: usize = 32;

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

/// What the jobs keep for one controller.
struct Lane {
    room: Semaphore,
    scans: tokio::sync::Mutex<drift::Memory>,
}

pub struct Jobs {
    directory: Arc<Directory>,
    ledger: Arc<Ledger>,
    clock: Clock,
    writer: Arc<Writer>,
    tasks: Tasks,
    drift: DriftSettings,
    lanes: BTreeMap<ControllerName, Lane>,
    /// What is being worked on, so that the next look at the ledger does not start it again.
    running: Guarded<HashSet<String>>,
}

impl Jobs {
    pub fn new(
        directory: Arc<Directory>,
        ledger: Arc<Ledger>,
        clock: Clock,
        writer: Arc<Writer>,
        drift: DriftSettings,
        tasks: Tasks,
    ) -> Self {
        let controllers = directory.controllers(&Scope::default()).into_iter();
        let lane = || Lane {
            room: Semaphore::new(TARGETS_AT_ONCE),
            scans: Default::default(),
        };
        let lanes = controllers.map(|one| (one.name().clone(), lane()));
        Self {
            lanes: lanes.collect(),
            directory,
            ledger,
            clock,
            writer,
            tasks,
            drift,
            running: Guarded::default(),
        }
    }

    pub fn start(self: &Arc<Self>) {
        self.tasks.repeat(self.clone().watch_the_ledger());
        for controller in self.directory.controllers(&Scope::default()) {
            let logins = controller.logins();
            self.tasks.repeat(
                self.clone()
                    .resume_on_login(controller.name().clone(), logins),
            );
            self.tasks
                .repeat(self.clone().scan_for_ever(controller.clone()));
            let controller = controller.clone();
            self.tasks
                .repeat(async move { controller.keep_connected().await });
        }
    }
}
