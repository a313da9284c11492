//! Carrying planned changes out: commit, send, read what is unclear, and again, until done or late.
//!
//! Nothing is sent before the ledger knows that it may land, and nothing is resent without a read.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::locks::Hold;
use super::run::{Refused, Run};
use super::writer::Writer;
use crate::access::{
    Answer, Error, Expectation, Leaving, Scope, TargetKey, TargetPlan, TargetRead,
};
use crate::backend::{Order, Priority, Probe};
use crate::directory::Reach;
use crate::ledger::{Commit, Lease};
use crate::runtime::Cutoff;

pub(super) type TargetReads = HashMap<TargetKey, TargetRead>;

/// What the plans that are carried out together have in common.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub target_reads: &'a TargetReads,
    pub hold: &'a Hold,
    pub reach: Reach<'a>,
}

/// Sends that had to be followed by a read. Past this, the locks are better given to others and a job goes on.
const MOST_SETBACKS: u32 = 5;
const GAVE_WAY: &str = "Juju had not answered when an expiry needed one of the request's targets";
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

impl Writer {
    pub(super) async fn carry_out(&self, mut runs: Vec<&mut Run>, setting: Setting<'_>) {
        let mut begun = false;
        if let Err(error) = self.rounds(&mut runs, setting, &mut begun).await {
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
        setting: Setting<'_>,
        begun: &mut bool,
    ) -> Result<(), Error> {
        let (clock, began) = (&self.clock, Instant::now());
        let Hold { lease, cutoff, .. } = setting.hold;
        let never = Cutoff::default();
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
            if runs.iter().any(|run| run.plan.is_lowering()) {
                setting.hold.note_lowerings();
            }
            // A lowering on one controller must not wait for another, so the jobs get the rest.
            let among_others = if spans_controllers(runs) {
                cutoff
            } else {
                &never
            };
            let must_end = || Instant::now() >= deadline || among_others.ends(began);
            if (*begun && must_end()) || setbacks >= MOST_SETBACKS {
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
                self.withhold_from_blocked(runs).await;
                self.send(runs, deadline, among_others, setting.reach.priority)
                    .await;
            }
            let unclear = runs.iter_mut().any(|run| run.unclear().next().is_some());
            match (unclear, sending) {
                (false, true) => continue,
                (true, true) => setbacks += 1,
                // Juju is away. A caller waits for it, and a job comes back later.
                (true, false) if is_awaited && !cutoff.ends(began) => {}
                (_, false) => break,
            }
            let reading = async {
                if !pause.is_zero() {
                    sleep(pause).await;
                }
                self.read_again(runs, setting).await;
            };
            let reading = timeout_at(deadline, among_others.run(reading));
            if must_end() || reading.await != Ok(Some(())) {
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
            commit.teams.guards.append(&mut run.rider.teams.guards);
            commit.teams.edits.append(&mut run.rider.teams.edits);
            commit.delta.audit.append(&mut run.rider.audit);
        }
        if !commit.delta.is_empty() || !commit.teams.edits.is_empty() {
            self.ledger.commit(commit, lease).await?;
        }
        runs.iter_mut().for_each(|run| run.before_roll_back = None);
        Ok(())
    }

    async fn send(
        &self,
        runs: &mut [&mut Run],
        deadline: Instant,
        cutoff: &Cutoff,
        priority: Priority,
    ) {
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
                    edit: next.edit,
                    alone: next.alone,
                    priority,
                });
            }
        }
        let sends = by_controller
            .into_iter()
            .map(|(name, (senders, orders))| async move {
                let answers = match self.directory.controller(name, &Scope::default()) {
                    Ok(controller) => {
                        let answers = cutoff.run(controller.apply(&orders, deadline)).await;
                        answers
                            .unwrap_or_else(|| vec![Answer::Unknown(GAVE_WAY.into()); orders.len()])
                    }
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

    async fn read_again(&self, runs: &mut [&mut Run], setting: Setting<'_>) {
        let Setting {
            target_reads,
            reach,
            ..
        } = setting;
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
            priority: reach.priority,
        }));
        let read_at = self.clock.moment();
        let keys = probes.iter().map(|probe| &probe.target.key);
        let readings: HashMap<_, _> = keys
            .zip(self.directory.read(&probes, reach).await)
            .collect();
        for TargetPlan { target_state, .. } in runs.iter_mut().flat_map(|run| run.unclear()) {
            if let Some(reading) = readings.get(&target_state.target().key) {
                target_state.observe(reading.clone(), read_at);
            }
        }
    }
}

fn spans_controllers(runs: &[&mut Run]) -> bool {
    let states = runs.iter().flat_map(|run| run.plan.target_states());
    let mut controllers = states.map(|one| &one.target().id.controller);
    let first = controllers.next();
    controllers.any(|other| Some(other) != first)
}
