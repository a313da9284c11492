//! The actors whose tokens are refused, as the ledger had them a moment ago.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::rejected;
use crate::access::{Caller, Error, Recalls};
use crate::ledger::Ledger;
use crate::runtime::Guarded;

const FRESH_FOR: Duration = Duration::from_secs(2);
/// A ledger that does not answer can change nothing either, so what was last read will do.
const LONGEST_READ: Duration = Duration::from_secs(2);

pub struct RecallWatch {
    ledger: Arc<Ledger>,
    known: Guarded<(Arc<Recalls>, Instant)>,
    reading: Mutex<()>,
}

impl RecallWatch {
    pub async fn start(ledger: Arc<Ledger>) -> Result<Self, Error> {
        let known = (ledger.teams().recalls().await?.into(), Instant::now());
        Ok(Self {
            ledger,
            known: Guarded::new(known),
            reading: Mutex::default(),
        })
    }

    /// Reads them again, unless that has been begun since.
    pub async fn refresh(&self, since: Instant) {
        let _turn = self.reading.lock().await;
        if self.known.lock().1 > since {
            return;
        }
        let began = Instant::now();
        match timeout(LONGEST_READ, self.ledger.teams().recalls()).await {
            Ok(Ok(recalls)) => *self.known.lock() = (recalls.into(), began),
            Ok(Err(_)) | Err(_) => self.known.lock().1 = Instant::now(),
        }
    }

    pub async fn require_standing(&self, caller: &Caller) -> Result<(), Error> {
        let read_at = self.known.lock().1;
        if read_at.elapsed() > FRESH_FOR {
            self.refresh(read_at).await;
        }
        match self.known.lock().0.cover(&caller.actor, caller.issued_at) {
            true => Err(rejected("has been revoked")),
            false => Ok(()),
        }
    }
}
