//! The actors whose tokens are refused, as the ledger had them a moment ago.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::rejected;
use crate::access::{Caller, Error, Recalls};
use crate::ledger::Ledger;
use crate::runtime::Guarded;

const FRESH_FOR: Duration = Duration::from_secs(2);

pub struct RecallWatch {
    ledger: Arc<Ledger>,
    /// With when the reading began, or when it failed.
    known: Guarded<(Result<Recalls, Error>, Instant)>,
    reading: Mutex<()>,
}

impl RecallWatch {
    pub async fn start(ledger: Arc<Ledger>) -> Result<Self, Error> {
        let known = (Ok(ledger.teams().recalls().await?), Instant::now());
        Ok(Self {
            ledger,
            known: Guarded::new(known),
            reading: Mutex::default(),
        })
    }

    /// Reads them again, unless that has been begun or has failed since.
    pub async fn refresh(&self, since: Instant) {
        let _turn = self.reading.lock().await;
        if self.known.lock().1 > since {
            return;
        }
        let began = Instant::now();
        let read = self.ledger.teams().recalls().await;
        let at = if read.is_ok() { began } else { Instant::now() };
        *self.known.lock() = (read, at);
    }

    /// While they cannot be read, no token is believed.
    pub async fn require_standing(&self, caller: &Caller) -> Result<(), Error> {
        let outdated = match &*self.known.lock() {
            (Ok(_), at) if at.elapsed() <= FRESH_FOR => None,
            (_, at) => Some(*at),
        };
        if let Some(at) = outdated {
            self.refresh(at).await;
        }
        match &self.known.lock().0 {
            Ok(recalls) if recalls.cover(&caller.actor, caller.issued_at) => {
                Err(rejected("has been revoked"))
            }
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }
}
