//! One writer at a time for each target: a line within the process, then a lease among replicas.
//!
//! Targets are locked in key order, and a user before any target or the groups, so nothing can
//! deadlock. A worker pushes in, and then takes only what is free.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::lines::{Lines, Manner, Party, Place};
use crate::access::{Code, Error, TargetKey, UserName};
use crate::ledger::{Lease, Ledger};
use crate::runtime::Cutoff;

/// How long a write may keep a lowering waiting, while it waits itself for a lock or for another
/// controller.
const GRACE: Duration = Duration::from_millis(300);
/// Long enough for a write on another replica to notice an expiry, and give way.
const WORKERS_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Locks {
    lines: Lines,
    ledger: Arc<Ledger>,
    /// How long a lock is waited for, and a lease lasts.
    patience: Duration,
}

pub struct Hold {
    pub lease: Lease,
    pub(super) cutoff: Cutoff,
    places: Vec<Place>,
    party: Option<Arc<Party>>,
}

impl Hold {
    pub fn note_lowerings(&self) {
        self.party.iter().for_each(|party| party.note_lowerings());
    }

    pub fn keys(&self) -> Vec<TargetKey> {
        let keys = self.places.iter().map(|place| place.key.clone());
        keys.map(TargetKey::from_stored).collect()
    }
}

pub(super) fn busy() -> Error {
    Error::new(
        Code::Busy,
        "Other changes to the same targets are taking too long. Nothing was changed; try again.",
    )
}

impl Locks {
    pub fn new(ledger: Arc<Ledger>, patience: Duration) -> Self {
        Self {
            lines: Lines::default(),
            ledger,
            patience,
        }
    }

    /// Until when a write that begins now waits for its locks.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.patience
    }

    pub async fn user(&self, user: &UserName, manner: Manner) -> Result<Hold, Error> {
        let key = format!("user:{}", user.folded());
        self.lock(vec![key], self.deadline(), manner).await
    }

    pub async fn groups(&self) -> Result<Hold, Error> {
        self.lock(vec!["groups".into()], self.deadline(), Manner::InTurn)
            .await
    }

    /// Locks that are free are taken even after the deadline.
    pub fn targets<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k TargetKey>,
        deadline: Instant,
        manner: Manner,
    ) -> impl Future<Output = Result<Hold, Error>> {
        let keys = keys.into_iter().map(ToString::to_string);
        self.lock(keys.collect(), deadline, manner)
    }

    async fn lock(
        &self,
        mut keys: Vec<String>,
        deadline: Instant,
        manner: Manner,
    ) -> Result<Hold, Error> {
        keys.sort();
        keys.dedup();
        loop {
            let party = Arc::new(Party::new(manner));
            let cutoff = Cutoff::new(party.is_in_the_way.clone(), GRACE);
            if let Some(taken) = cutoff.run(self.take(&keys, &party, deadline)).await {
                let (lease, places) = taken?;
                return Ok(Hold {
                    lease,
                    cutoff,
                    places,
                    party: Some(party),
                });
            }
        }
    }

    async fn take(
        &self,
        keys: &[String],
        party: &Arc<Party>,
        deadline: Instant,
    ) -> Result<(Lease, Vec<Place>), Error> {
        let mut places = Vec::with_capacity(keys.len());
        for key in keys {
            let place = self.lines.join(key, party);
            let turn = timeout_at(deadline, place.come_first()).await;
            turn.map_err(|_| busy())?;
            places.push(place);
        }
        let lease = self.ledger.lease(keys, self.patience, deadline).await?;
        Ok((lease.ok_or_else(busy)?, places))
    }

    pub fn push_in(&self, key: &TargetKey, party: &Arc<Party>) -> Place {
        self.lines.push_in(key.as_str(), party)
    }

    /// Of the places, which must be first in their lines, keeps those that no other replica has.
    pub async fn lease_some(&self, mut places: Vec<Place>) -> Result<Hold, Error> {
        let mut keys = Vec::from_iter(places.iter().map(|place| place.key.clone()));
        keys.sort();
        let deadline = Instant::now() + WORKERS_PATIENCE;
        let leasing = self.ledger.lease_some(&keys, self.patience, deadline);
        let (lease, leased) = leasing.await?;
        let leased: HashSet<_> = leased.into_iter().collect();
        places.retain(|place| leased.contains(&place.key));
        Ok(Hold {
            lease,
            cutoff: Cutoff::default(),
            places,
            party: None,
        })
    }
}
