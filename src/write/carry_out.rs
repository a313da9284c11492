//! Carrying planned changes out: commit, send, read what is unclear, and again, until done or late.
//!
//! Nothing is sent before the ledger knows that it may land, and nothing is resent without a read.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::run::{Refused, Run};
use super::writer::Writer;
use crate::access::{
    Answer, Error, Expectation, Leaving, Scope, TargetKey, TargetPlan, TargetRead,
};
use crate::backend::{Order, Probe};
use crate::ledger::{Commit, Lease};

type TargetReads = HashMap<TargetKey, TargetRead>;

/// Sends that had to be followed by a read. Past this, the locks are better given to others and a job goes on.
const MOST_SETBACKS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

impl Writer {
    pub(super) async fn carry_out(
        &self,
        mut runs: Vec<&mut Run>,
        target_reads: &TargetReads,
        lease: &Lease,
    ) {
        let mut begun = false;
        if let Err(error) = self
            .rounds(&mut runs, target_reads, lease, &mut begun)
            .await
        {
            let now = self.clock.moment();
            for run in runs {
                if !begun {
                    run.failure = Some(error.clone());
                } else if let Some(plan) = run.before_roll_back.take() {
                    (run.plan, run.refused) = (plan, Vec::new());
                }
                run.plan.reopen(&error.detail, now);
            }
        }
    }

    /// `begun` is set once the intent is committed: from then on, the jobs can finish the work.
    async fn rounds(
        &self,
        runs: &mut Vec<&mut Run>,
        target_reads: &TargetReads,
        lease: &Lease,
        begun: &mut bool,
    ) -> Result<(), Error> {
        let clock = &self.clock;
        let is_awaited = runs
            .iter()
            .any(|run| run.plan.initiator.request().is_some());
        let mut deadline = Instant::now() + self.timeout;
        let (mut setbacks, mut pause) = (0, Duration::ZERO);
        let mut leaving = Leaving::new();
        loop {
            if self.choose_steps(runs, &mut leaving, *begun) {
                // The undo gets time of its own.
                (deadline, setbacks) = (Instant::now() + self.timeout, 0);
            }
            if (*begun && Instant::now() >= deadline) || setbacks >= MOST_SETBACKS {
                break;
            }
            let sending = runs.iter().any(|run| !run.steps.is_empty());
            if sending {
                let until = clock.moment().steady + self.timeout + self.settle;
                for Run { plan, steps, .. } in runs.iter_mut().map(|run| &mut **run) {
                    steps.iter().for_each(|next| plan.launch(next, until));
                }
                self.commit(runs, lease, None).await?;
                *begun = true;
                self.send(runs, deadline).await;
            }
            let unclear = runs.iter_mut().any(|run| run.unclear().next().is_some());
            match (unclear, sending) {
                (false, true) => continue,
                (true, true) => setbacks += 1,
                // Juju is away. A caller waits for it, and a job comes back later.
                (true, false) if is_awaited => {}
                (_, false) => break,
            }
            let reading = async {
                if !pause.is_zero() {
                    sleep(pause).await;
                }
                self.read_again(runs, target_reads).await;
            };
            if Instant::now() >= deadline || timeout_at(deadline, reading).await.is_err() {
                break;
            }
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
        self.commit(runs, lease, Some(fastrand::f64())).await
    }

    /// Tells whether a request was rolled back. One refused before it has `begun` is just dropped.
    fn choose_steps(&self, runs: &mut Vec<&mut Run>, leaving: &mut Leaving, begun: bool) -> bool {
        let now = self.clock.moment();
        let mut rolled_back = false;
        runs.retain_mut(|run| {
            run.steps = run.plan.next_steps(leaving, now);
            if run.plan.refusals().next().is_none() {
                return true;
            }
            run.refused = Refused::all(&run.plan);
            run.before_roll_back = Some(run.plan.clone());
            run.plan.roll_back(now);
            run.steps = run.plan.next_steps(leaving, now);
            rolled_back = true;
            begun
        });
        rolled_back
    }

    async fn commit(
        &self,
        runs: &mut [&mut Run],
        lease: &Lease,
        jitter: Option<f64>,
    ) -> Result<(), Error> {
        let now = self.clock.moment();
        let mut commit = Commit {
            at: now.time,
            ..Commit::default()
        };
        for run in runs.iter_mut() {
            run.plan.drain_into(&mut commit.delta, now, jitter);
        }
        if !commit.delta.is_empty() {
            self.ledger.commit(commit, lease).await?;
        }
        runs.iter_mut().for_each(|run| run.before_roll_back = None);
        Ok(())
    }

    async fn send(&self, runs: &mut [&mut Run], deadline: Instant) {
        let mut by_controller = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (index, run) in runs.iter().enumerate() {
            for next in &run.steps {
                let Some(target_plan) = run.plan.target_plans.get(next.position) else {
                    continue;
                };
                let target = target_plan.target_state.target();
                let (senders, orders) = by_controller.entry(&target.id.controller).or_default();
                senders.push((index, next.clone()));
                orders.push(Order {
                    target,
                    user: &next.spelling,
                    step: next.step,
                    alone: next.alone,
                });
            }
        }
        let sends = by_controller
            .into_iter()
            .map(|(name, (senders, orders))| async move {
                let answers = match self.directory.controller(name, &Scope::default()) {
                    Ok(controller) => controller.apply(&orders, deadline).await,
                    Err(error) => vec![Answer::NotSent(error.detail); orders.len()],
                };
                senders.into_iter().zip(answers)
            });
        let answers = join_all(Vec::from_iter(sends)).await;
        let now = self.clock.moment();
        for ((index, sent), answer) in answers.into_iter().flatten() {
            if let Some(run) = runs.get_mut(index) {
                run.plan.land(&sent, answer, now);
            }
        }
    }

    async fn read_again(&self, runs: &mut [&mut Run], target_reads: &TargetReads) {
        let mut unclear = HashMap::new();
        for TargetPlan { target_state, .. } in runs.iter_mut().flat_map(|run| run.unclear()) {
            let target = target_state.target();
            let (_, expected) = unclear.entry(target.key.clone()).or_insert_with(|| {
                let loaded = target_reads
                    .get(&target.key)
                    .into_iter()
                    .flat_map(|one| &one.grants);
                let expect = |(user, grant)| Expectation::new(user, grant, false);
                let expected = loaded.map(expect).map(|one| (one.user.clone(), one));
                (target.clone(), BTreeMap::from_iter(expected))
            });
            for (user, grant_move) in &target_state.moves {
                // Several plans can share a target, and each names its own grants.
                if grant_move.is_named() || !expected.get(user).is_some_and(|one| one.concerned) {
                    let one = Expectation::new(user, grant_move.grant(), grant_move.is_pending());
                    let one = grant_move
                        .lowered_to()
                        .into_iter()
                        .fold(one, Expectation::after_lowering);
                    expected.insert(user.clone(), one);
                }
            }
        }
        let probes = Vec::from_iter(unclear.into_values().map(|(target, expected)| Probe {
            target,
            expected: expected.into_values().collect(),
            everyone: false,
        }));
        let read_at = self.clock.moment();
        let keys = probes.iter().map(|probe| &probe.target.key);
        let readings: HashMap<_, _> = keys.zip(self.directory.read(&probes, None).await).collect();
        for TargetPlan { target_state, .. } in runs.iter_mut().flat_map(|run| run.unclear()) {
            if let Some(reading) = readings.get(&target_state.target().key) {
                target_state.observe(reading.clone(), read_at);
            }
        }
    }
}
