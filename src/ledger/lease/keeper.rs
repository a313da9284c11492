//! The task that does all of a replica's leasing, in rounds. Callers who arrive together share a
//! round's statements, and one who leaves cannot interrupt them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::holdings::Holdings;
use super::queue::Queue;
use super::table::{Keys, Table};
use super::watch::{self, Watch};
use super::{Epoch, Lease, Message, Tenure, Waiter};
use crate::ledger::{LONGEST_WAIT, timed_out, unavailable};

/// How often a waiter looks for its keys, and a holder for waiters.
const POLL: Duration = Duration::from_millis(15);
/// What is not given back by then runs out by itself.
const LONGEST_FAREWELL: Duration = Duration::from_secs(3);

pub(super) struct Keeper {
    table: Table,
    holdings: Holdings,
    queue: Queue,
    watch: Watch,
    waiters: Vec<Waiter>,
    tenures: u64,
    next_poll: Instant,
    next_hearing: Instant,
    next_upkeep: Instant,
}

/// When to repeat something that began then. With thousands of keys, it takes a third of the time.
fn repeat_at(began: Instant) -> Instant {
    Instant::now() + (began.elapsed() * 2).clamp(POLL, watch::PERIOD)
}

impl Keeper {
    pub fn new(table: Table) -> Self {
        let now = Instant::now();
        Self {
            table,
            holdings: Holdings::default(),
            queue: Queue::default(),
            watch: Watch::default(),
            waiters: Vec::new(),
            tenures: 0,
            next_poll: now,
            next_hearing: now,
            next_upkeep: now,
        }
    }

    pub async fn serve(mut self, mut messages: mpsc::UnboundedReceiver<Message>) {
        let mut received = Vec::new();
        loop {
            let receiving = messages.recv_many(&mut received, usize::MAX);
            if timeout_at(self.next_round(), receiving).await == Ok(0) {
                return self.stop().await;
            }
            let now = Instant::now();
            for message in received.drain(..) {
                match message {
                    Message::Want(waiter) => {
                        self.watch.usual_length = Some(waiter.length);
                        self.waiters.push(waiter);
                    }
                    Message::Done { id, keys, is_lost } => {
                        for (key, _) in keys {
                            self.holdings.take_back(key, id, is_lost, now);
                        }
                    }
                    Message::Stop(_stopped) => return self.stop().await,
                }
            }
            let outcome = timeout(LONGEST_WAIT, self.round()).await;
            if let Err(cause) = outcome.unwrap_or_else(|_| Err(timed_out())) {
                self.fail(cause);
            }
        }
    }

    fn next_round(&self) -> Instant {
        let holdings = &self.holdings;
        match self.waiters.is_empty() && !holdings.has_idle() && holdings.leaving.is_empty() {
            true => self.next_upkeep,
            false => self.next_upkeep.min(self.next_poll),
        }
    }

    /// The jobs already report a ledger that is away, so it is logged only for a caller's sake.
    fn fail(&mut self, cause: sqlx::Error) {
        self.next_upkeep = Instant::now() + watch::PERIOD;
        self.next_poll = self.next_upkeep;
        if self.waiters.is_empty() {
            return tracing::debug!(%cause, "could not keep up the leases");
        }
        let error = unavailable(cause);
        for waiter in self.waiters.drain(..) {
            _ = waiter.answer.send(Err(error.clone()));
        }
    }

    async fn stop(self) {
        let farewell = async {
            self.table.withdraw(&self.queue.keys()).await?;
            let mut keys = self.holdings.into_keys();
            loop {
                keys = Vec::from_iter(self.table.give_back(&keys).await?);
                if keys.is_empty() {
                    return sqlx::Result::<()>::Ok(());
                }
                sleep(POLL).await;
            }
        };
        _ = timeout(LONGEST_FAREWELL, farewell).await;
    }

    async fn round(&mut self) -> sqlx::Result<()> {
        let began = Instant::now();
        let is_poll = began >= self.next_poll;
        self.waiters.retain(|waiter| !waiter.answer.is_closed());
        if began >= self.next_upkeep {
            self.keep_up().await?;
        }
        self.give_back().await?;
        let obstacles = match is_poll {
            true => self.survey().await?,
            false => Keys::new(),
        };
        let is_trying = Vec::from_iter(self.waiters.iter().map(|waiter| {
            (is_poll || !waiter.is_refused)
                && !waiter.keys.iter().any(|key| self.holdings.is_resting(key))
        }));
        let tried = self.take(&is_trying, &obstacles).await?;
        for (waiter, is_trying) in std::mem::take(&mut self.waiters).into_iter().zip(is_trying) {
            match is_trying {
                true => self.answer(waiter, &tried),
                false => self.waiters.push(waiter),
            }
        }
        self.queue.publish(&self.table).await?;
        if is_poll {
            self.next_poll = repeat_at(began);
        }
        Ok(())
    }

    /// Renews this replica's leases, and ends those of replicas that have died.
    async fn keep_up(&mut self) -> sqlx::Result<()> {
        let now = Instant::now();
        self.queue.leave_unwanted(now);
        let due = self.holdings.due_for_renewal(now);
        if !due.is_empty() {
            for key in self.table.renew(&due).await? {
                self.holdings.renewed(&key, now);
            }
        }
        let traces = self.table.traces().await?;
        let (left, next) = self.watch.observe(traces, Instant::now());
        for trace in &left {
            self.table.erase(trace).await?;
        }
        self.next_upkeep = next;
        Ok(())
    }

    /// No key is used again without recent word that nobody else is waiting for it.
    async fn give_back(&mut self) -> sqlx::Result<()> {
        let (now, holdings) = (Instant::now(), &mut self.holdings);
        let mut wanted = self.waiters.iter().flat_map(|waiter| &waiter.keys);
        if now >= self.next_hearing
            && (holdings.has_idle() || wanted.any(|key| holdings.holds(key)))
        {
            holdings.wanted_elsewhere = self.table.wanted_elsewhere().await?;
            self.next_hearing = repeat_at(now);
        }
        holdings.dismiss(Instant::now());
        if !holdings.leaving.is_empty() {
            let leaving = Vec::from_iter(holdings.leaving.iter().cloned());
            holdings.leaving = self.table.give_back(&leaving).await?;
        }
        Ok(())
    }

    /// Which of the keys that this replica is queuing for cannot be had yet.
    async fn survey(&mut self) -> sqlx::Result<Keys> {
        let keys = self.queue.keys();
        if keys.is_empty() {
            return Ok(Keys::new());
        }
        let mut survey = self.table.survey(&keys).await?;
        // A lost answer or a failover can leave a row that the keeper does not know of.
        let here = survey.leased_here.drain();
        let strays = Vec::from_iter(here.filter(|key| !self.holdings.holds(key)));
        self.holdings.leaving.extend(strays);
        self.queue.obstacles(&self.table, survey).await
    }

    /// Returns the keys that it tried for, whether or not it got them.
    async fn take(&mut self, is_trying: &[bool], obstacles: &Keys) -> sqlx::Result<Keys> {
        let (mut wanted, mut length) = (Vec::new(), Duration::ZERO);
        let holdings = &mut self.holdings;
        let is_barred = |key: &String| obstacles.contains(key) || holdings.is_owed(key);
        for (waiter, _) in self.waiters.iter().zip(is_trying).filter(|(_, is)| **is) {
            if !(waiter.needs_all && waiter.keys.iter().any(is_barred)) {
                let keys = waiter.keys.iter();
                let missing = keys.filter(|key| !holdings.holds(key) && !is_barred(key));
                wanted.extend(missing.cloned());
                length = length.max(waiter.length);
            }
        }
        if wanted.is_empty() {
            return Ok(Keys::new());
        }
        let epoch = Epoch::from(uuid::Uuid::new_v4().to_string());
        // With no answer, any of them may have been taken.
        holdings.leaving.extend(wanted.iter().cloned());
        let taken = self.table.take(&wanted, &epoch, length).await?;
        let (now, wanted) = (Instant::now(), Keys::from_iter(wanted));
        holdings.leaving.retain(|key| !wanted.contains(key));
        for key in taken {
            holdings.add(key, epoch.clone(), length, now);
        }
        Ok(wanted)
    }

    /// A waiter queues only for keys that it has found taken, and so holds up no others.
    fn answer(&mut self, mut waiter: Waiter, tried: &Keys) {
        let (now, mut usable) = (Instant::now(), 0);
        for key in &waiter.keys {
            let is_usable = self.holdings.is_usable(key);
            usable += usize::from(is_usable);
            if self.queue.contains(key) || (!is_usable && tried.contains(key)) {
                self.queue.join(key, now);
            }
        }
        if usable == waiter.keys.len() || (usable > 0 && !waiter.needs_all) {
            self.tenures += 1;
            let mut keys = Vec::with_capacity(usable);
            for key in waiter.keys {
                if self.holdings.is_usable(&key) {
                    self.queue.leave(&key);
                    keys.extend(self.holdings.lend(key, self.tenures));
                }
            }
            let tenure = Tenure {
                id: self.tenures,
                keys,
                is_lost: false.into(),
                replica: waiter.replica,
            };
            _ = waiter.answer.send(Ok(Some(Lease(Some(Arc::new(tenure))))));
        } else if now >= waiter.deadline {
            _ = waiter.answer.send(Ok(None));
        } else {
            waiter.is_refused = true;
            self.waiters.push(waiter);
        }
    }
}
