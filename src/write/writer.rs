//! What the steps of the write path share.

use std::sync::Arc;
use std::time::Duration;

use super::locks::Locks;
use super::queue::Queues;
use crate::directory::Directory;
use crate::ledger::Ledger;
use crate::runtime::{Clock, Tasks};

pub struct Writer {
    pub(super) directory: Arc<Directory>,
    pub(super) ledger: Arc<Ledger>,
    pub(super) clock: Clock,
    pub(super) locks: Locks,
    pub(super) queues: Queues,
    pub(super) tasks: Tasks,
    pub(super) timeout: Duration,
    /// How long a change that got no answer may still land.
    pub(super) settle: Duration,
}

impl Writer {
    pub fn new(
        directory: Arc<Directory>,
        ledger: Arc<Ledger>,
        clock: Clock,
        (timeout, settle): (Duration, Duration),
        tasks: Tasks,
    ) -> Self {
        // The longest that a write holds its locks while Juju answers: a read, then the sends.
        let patience = timeout * 2 + Duration::from_secs(2);
        Self {
            directory,
            locks: Locks::new(ledger.clone(), patience),
            queues: Queues::new(patience),
            ledger,
            clock,
            tasks,
            timeout,
            settle,
        }
    }
}
