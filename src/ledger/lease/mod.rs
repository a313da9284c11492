//! Leases, by which replicas on PostgreSQL exclude each other.
//!
//! One task, the keeper, takes, renews and returns all of a replica's leases. What makes them safe
//! is that each commit checks its own in its transaction. The rest is for fairness and for cost.

mod holdings;
mod keeper;
mod queue;
mod table;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::AnyConnection;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::pool::Pool;
use super::{Ledger, unavailable};
use crate::access::Error;

/// Renewed while it lives, and given back when dropped. On SQLite it is nothing.
#[derive(Default)]
pub struct Lease(Option<Arc<Tenure>>);

/// Unique to one taking of some keys.
type Epoch = Arc<str>;

/// One caller's use of some keys.
pub(super) struct Tenure {
    id: u64,
    keys: Vec<(String, Epoch)>,
    is_lost: AtomicBool,
    replica: Replica,
}

/// This process among its replicas, and the way to its keeper.
#[derive(Clone)]
pub(super) struct Replica {
    name: Arc<str>,
    keeper: mpsc::UnboundedSender<Message>,
}

enum Message {
    Want(Waiter),
    Done {
        id: u64,
        keys: Vec<(String, Epoch)>,
        is_lost: bool,
    },
    Stop(oneshot::Sender<()>),
}

struct Waiter {
    keys: Vec<String>,
    needs_all: bool,
    length: Duration,
    deadline: Instant,
    /// It has had a try, and now tries only as often as the keeper polls.
    is_refused: bool,
    replica: Replica,
    /// A lease that nobody is left to receive is dropped, and so given back.
    answer: oneshot::Sender<Result<Option<Lease>, Error>>,
}

impl Lease {
    pub(super) fn tenure(&self) -> Option<Arc<Tenure>> {
        self.0.clone()
    }
}

impl Tenure {
    /// Whether a commit has found one of its keys taken away.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// Its keys are then given back, and taken afresh by whoever wants them next.
    pub fn give_up(&self) {
        self.is_lost.store(true, Ordering::Relaxed);
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        _ = self.replica.keeper.send(Message::Done {
            id: self.id,
            keys: std::mem::take(&mut self.keys),
            is_lost: self.is_lost(),
        });
    }
}

impl Replica {
    pub fn start(pool: Arc<Pool>) -> Self {
        let name = Arc::<str>::from(uuid::Uuid::new_v4().to_string());
        let (keeper, messages) = mpsc::unbounded_channel();
        let table = table::Table::new(pool, name.clone());
        tokio::spawn(keeper::Keeper::new(table).serve(messages));
        Self { name, keeper }
    }

    /// Gives back whatever is still leased.
    pub async fn stop(&self) {
        let (stopped, has_stopped) = oneshot::channel();
        _ = self.keeper.send(Message::Stop(stopped));
        _ = has_stopped.await;
    }
}

impl Ledger {
    /// Takes all of the keys or none. `None` if another replica still has one at the deadline. It
    /// tries once even if that has passed.
    pub async fn lease(
        &self,
        keys: &[String],
        length: Duration,
        deadline: Instant,
    ) -> Result<Option<Lease>, Error> {
        self.wait_for(keys, true, length, deadline).await
    }

    /// Takes those of the keys that are free, and tells which they are. It waits, until the
    /// deadline, only while none is. This replica keeps a place in the queue for the others.
    pub async fn lease_some(
        &self,
        keys: &[String],
        length: Duration,
        deadline: Instant,
    ) -> Result<(Lease, Vec<String>), Error> {
        let Some(lease) = self.wait_for(keys, false, length, deadline).await? else {
            return Ok(Default::default());
        };
        let taken = match &lease.0 {
            Some(tenure) => tenure.keys.iter().map(|(key, _)| key.clone()).collect(),
            None => keys.to_vec(),
        };
        Ok((lease, taken))
    }

    async fn wait_for(
        &self,
        keys: &[String],
        needs_all: bool,
        length: Duration,
        deadline: Instant,
    ) -> Result<Option<Lease>, Error> {
        let Some(replica) = self.replica.as_ref().filter(|_| !keys.is_empty()) else {
            return Ok(Some(Lease::default()));
        };
        let (answer, answered) = oneshot::channel();
        _ = replica.keeper.send(Message::Want(Waiter {
            keys: keys.to_vec(),
            needs_all,
            length,
            deadline,
            is_refused: false,
            replica: replica.clone(),
            answer,
        }));
        let stopped = |_| Err(unavailable(sqlx::Error::PoolClosed));
        answered.await.unwrap_or_else(stopped)
    }
}

/// Renews the tenures, and marks those that are no longer whole as lost. Nobody can take the others
/// over until the transaction ends.
pub(super) async fn confirm(
    transaction: &mut AnyConnection,
    tenures: &[&Tenure],
) -> sqlx::Result<()> {
    let Some(first) = tenures.first() else {
        return Ok(());
    };
    let keys = tenures.iter().flat_map(|tenure| &tenure.keys);
    let keys = Vec::from_iter(keys.map(|(key, _)| key.as_str()));
    let renewed = table::renew_and_lock(transaction, &first.replica.name, &keys).await?;
    let epochs: HashMap<_, _> = renewed
        .iter()
        .flat_map(|(epoch, keys)| keys.split(' ').map(move |key| (key, epoch.as_str())))
        .collect();
    let is_held = |(key, epoch): &(String, Epoch)| epochs.get(key.as_str()) == Some(&&**epoch);
    for tenure in tenures {
        if !tenure.keys.iter().all(is_held) {
            tenure.give_up();
        }
    }
    Ok(())
}
