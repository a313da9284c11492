//! Which calls Juju's audit log records, with its default settings
//! (`apiserver/observer/auditfilter.go`).

use std::mem;

use super::call::Call;

/// Of the methods that the simulator serves, those on Juju's read-only list in 2.9, 3.6 and 4.
const READ_ONLY: [(&str, &str); 9] = [
    ("ApplicationOffers", "ApplicationOffers"),
    ("ApplicationOffers", "ListApplicationOffers"),
    ("Controller", "AllModels"),
    ("Controller", "GetControllerAccess"),
    ("ModelManager", "ListModelSummaries"),
    ("ModelManager", "ListModels"),
    ("ModelManager", "ModelInfo"),
    ("Pinger", "Ping"),
    ("UserManager", "UserInfo"),
];

/// The log's view of one connection, from its login on.
#[derive(Default)]
pub(super) struct Audit {
    is_logged: bool,
    buffered: usize,
}

impl Audit {
    /// How many calls this one puts in the log.
    pub fn record(&mut self, call: &Call) -> usize {
        self.buffered += 1;
        self.is_logged |= !READ_ONLY.contains(&(&call.facade, &call.method));
        match self.is_logged {
            true => mem::take(&mut self.buffered),
            false => 0,
        }
    }
}
