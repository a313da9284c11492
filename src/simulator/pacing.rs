//! Calls that take time, and whose items are applied one after another.
//!
//! One thread runs them, because tokio's timer would round a ping of 0.2 ms up to a whole tick or
//! two. Each step is due at the last one's due time plus its cost, so late wake-ups do not add up.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::runtime::Handle;

use super::costs::Costs;
use super::job::{Change, Job, Stage};
use super::request::Request;
use super::rpc::Started;
use super::shared::Shared;
use super::sync::{Gauge, lock};

impl Shared {
    pub(super) fn pace(self: &Arc<Self>, job: Job, from: Instant) {
        let jobs = self.pacer.0.get_or_init(|| {
            let (sender, receiver) = mpsc::channel();
            let (shared, runtime) = (Arc::downgrade(self), Handle::current());
            thread::spawn(move || {
                // Observers may spawn tasks, as they can when no cost is set.
                let _runtime = runtime.enter();
                run(&shared, &receiver);
            });
            sender
        });
        _ = jobs.send((from + job.wait_to_start(), job));
    }
}

fn run(shared: &Weak<Shared>, arrivals: &Receiver<(Instant, Job)>) {
    let changes = Gauge::default();
    // The second part of the key keeps jobs with one due time in the order of their arrival.
    let mut queue = BTreeMap::<(Instant, u64), Job>::new();
    let mut arrived = 0;
    loop {
        let next_due = queue.first_key_value().map(|((due, _), _)| *due);
        let wait = next_due.map_or(Duration::MAX, |due| {
            due.saturating_duration_since(Instant::now())
        });
        match arrivals.recv_timeout(wait) {
            Ok((due, job)) => {
                arrived += 1;
                queue.insert((due, arrived), job);
            }
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                if let Some(shared) = shared.upgrade()
                    && let Some(((due, order), job)) = queue.pop_first()
                    && let Some((cost, job)) = job.step(&shared, &changes)
                {
                    queue.insert((due + cost, order), job);
                }
            }
        }
    }
}

impl Job {
    fn wait_to_start(&self) -> Duration {
        match self.request.call.is_write() {
            true => self.latency.per_call,
            false => self.latency.per_call + self.latency.of_items(&self.request.call),
        }
    }

    /// Does what is due. Unless that ends the call, returns the time until its next step.
    fn step(mut self, shared: &Shared, changes: &Gauge) -> Option<(Duration, Self)> {
        let Request {
            call,
            fault,
            connection,
            ..
        } = &self.request;
        // Juju 4 cancels the calls of a socket that has closed (`rpc/server.go`).
        if connection.is_closed() && lock(&shared.world).release.is_4() {
            return None;
        }
        let costs = self.costs;
        let alone = |cost: &dyn Fn(Costs) -> Duration| costs.map_or(Duration::ZERO, cost);
        let contended = |cost: &dyn Fn(Costs) -> Duration| {
            alone(&|costs| cost(costs).mul_f64(costs.slowdown(changes.read())))
        };
        let item_cost = || self.latency.per_item + contended(&|costs| costs.of_item(call));
        let (cost, stage) = match self.stage {
            Stage::Start => {
                let ((started, population), lookups) =
                    shared.act(|world| (self.request.start(world), world.users.len()));
                let read = |response: &Value| {
                    alone(&|costs| costs.of_read(call, response, lookups, population))
                };
                match started {
                    Ok(Started::Answered(response)) => {
                        (read(&response), Stage::Answer(Ok(response)))
                    }
                    Err(error) => (read(&Value::Null), Stage::Answer(Err(error))),
                    Ok(Started::Changing(batch)) => {
                        let _under_way = changes.enter();
                        (
                            alone(&Costs::of_starting_a_change),
                            Stage::LookUp(Change { batch, _under_way }),
                        )
                    }
                }
            }
            Stage::LookUp(mut change) => {
                match shared.act(|world| change.batch.look_up_next(world, call)) {
                    (true, lookups) => (
                        contended(&|costs| costs.of_walk(lookups)),
                        Stage::LookUp(change),
                    ),
                    (false, _) => (item_cost(), Stage::Apply(change)),
                }
            }
            Stage::Apply(mut change) => {
                match shared.act(|world| change.batch.apply_next(world, call, fault)) {
                    (Some(outcome), _) => (Duration::ZERO, Stage::Answer(outcome)),
                    (None, _) => (item_cost(), Stage::Apply(change)),
                }
            }
            Stage::Answer(outcome) => {
                self.request.answer(shared, outcome);
                return None;
            }
        };
        self.stage = stage;
        Some((cost, self))
    }
}
