//! Carrying planned changes out: commit, send, read what is unclear, and again, until done or late.
//!
//! Nothing is sent before the ledger knows that it may land, and nothing is resent without a read.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::Writer;
use super::prepare::Surveys;
use super::refusal::Refused;
use crate::access::{Answer, Change, Error, Expectation, Move, Part, Scope, TargetKey};
use crate::backend::{Order, Probe};
use crate::ledger::{Commit, Lease};

/// Sends that settled nothing. Past this, the locks are better given to others and a job goes on.
const MOST_SETBACKS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

pub(super) struct Run {
    pub change: Change,
    /// Why the request was taken back.
    pub refused: Vec<Refused>,
    /// Nothing was stored, for this reason.
    pub failure: Option<Error>,
    /// The change as the ledger has it, while its roll-back is not yet committed.
    before_roll_back: Option<Change>,
    /// Targets that could not be read from the start, and are not worth waiting for.
    unreadable: HashSet<TargetKey>,
    moves: Vec<Move>,
}

impl Run {
    pub fn new(change: Change) -> Self {
        let sheets = change.sheets();
        let unreadable = sheets.filter(|sheet| sheet.reading.error().is_some());
        Self {
            unreadable: unreadable.map(|sheet| sheet.target().key.clone()).collect(),
            change,
            refused: Vec::new(),
            failure: None,
            before_roll_back: None,
            moves: Vec::new(),
        }
    }

    fn unclear(&mut self) -> impl Iterator<Item = &mut Part> {
        let parts = self.change.parts.iter_mut();
        parts.filter(|part| {
            part.awaits_read() && !self.unreadable.contains(&part.sheet.target().key)
        })
    }
}

impl Writer {
    pub(super) async fn drive(&self, mut runs: Vec<&mut Run>, surveys: &Surveys, lease: &Lease) {
        let mut begun = false;
        if let Err(error) = self.rounds(&mut runs, surveys, lease, &mut begun).await {
            let now = self.directory.clock.now();
            for run in runs {
                if !begun {
                    run.failure = Some(error.clone());
                } else if let Some(change) = run.before_roll_back.take() {
                    (run.change, run.refused) = (change, Vec::new());
                }
                run.change.reopen(&error.detail, now);
            }
        }
    }

    /// `begun` is set once the intent is committed: from then on, the jobs can finish the work.
    async fn rounds(
        &self,
        runs: &mut Vec<&mut Run>,
        surveys: &Surveys,
        lease: &Lease,
        begun: &mut bool,
    ) -> Result<(), Error> {
        let clock = &self.directory.clock;
        let is_awaited = runs.iter().any(|run| run.change.request.is_some());
        let mut deadline = Instant::now() + self.timeout;
        let (mut setbacks, mut pause) = (0, Duration::ZERO);
        loop {
            if self.choose_moves(runs, *begun) {
                // The undo gets time of its own.
                (deadline, setbacks) = (Instant::now() + self.timeout, 0);
            }
            if (*begun && Instant::now() >= deadline) || setbacks >= MOST_SETBACKS {
                break;
            }
            let sending = runs.iter().any(|run| !run.moves.is_empty());
            if sending {
                let until = clock.now() + self.timeout + self.settle;
                for Run { change, moves, .. } in runs.iter_mut().map(|run| &mut **run) {
                    moves.iter().for_each(|next| change.launch(next, until));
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
                self.read_again(runs, surveys).await;
            };
            if Instant::now() >= deadline || timeout_at(deadline, reading).await.is_err() {
                break;
            }
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
        self.commit(runs, lease, Some(fastrand::f64())).await
    }

    /// Tells whether a request was rolled back. One refused before it has `begun` is just dropped.
    fn choose_moves(&self, runs: &mut Vec<&mut Run>, begun: bool) -> bool {
        let now = self.directory.clock.now();
        let mut rolled_back = false;
        runs.retain_mut(|run| {
            run.moves = run.change.next_moves(now);
            if run.change.refusals().next().is_none() {
                return true;
            }
            run.refused = Refused::all(&run.change);
            run.before_roll_back = Some(run.change.clone());
            run.change.roll_back(now);
            run.moves = run.change.next_moves(now);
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
        let mut commit = Commit {
            at: self.directory.clock.now(),
            ..Commit::default()
        };
        for run in runs.iter_mut() {
            run.change.drain_into(&mut commit.delta, commit.at, jitter);
        }
        if !commit.delta.is_empty() {
            self.directory.ledger.commit(commit, lease).await?;
        }
        runs.iter_mut().for_each(|run| run.before_roll_back = None);
        Ok(())
    }

    async fn send(&self, runs: &mut [&mut Run], deadline: Instant) {
        let mut by_controller = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (index, run) in runs.iter().enumerate() {
            for next in &run.moves {
                let Some(part) = run.change.parts.get(next.part) else {
                    continue;
                };
                let target = part.sheet.target();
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
        let now = self.directory.clock.now();
        for ((index, sent), answer) in answers.into_iter().flatten() {
            if let Some(run) = runs.get_mut(index) {
                run.change.land(&sent, answer, now);
            }
        }
    }

    async fn read_again(&self, runs: &mut [&mut Run], surveys: &Surveys) {
        let mut unclear = HashMap::new();
        for Part { sheet, .. } in runs.iter_mut().flat_map(|run| run.unclear()) {
            let target = sheet.target();
            let (_, expected) = unclear.entry(target.key.clone()).or_insert_with(|| {
                let loaded = surveys
                    .get(&target.key)
                    .into_iter()
                    .flat_map(|one| &one.grants);
                let expect = |(user, grant)| Expectation::new(user, grant, false);
                let expected = loaded.map(expect).map(|one| (one.user.clone(), one));
                (target.clone(), BTreeMap::from_iter(expected))
            });
            for (user, entry) in &sheet.entries {
                let concerned =
                    entry.is_working() || expected.get(user).is_some_and(|one| one.concerned);
                expected.insert(
                    user.clone(),
                    Expectation::new(user, &entry.grant, concerned),
                );
            }
        }
        let probes = Vec::from_iter(unclear.into_values().map(|(target, expected)| Probe {
            target,
            expected: expected.into_values().collect(),
            everyone: false,
        }));
        let read_at = self.directory.clock.now();
        let keys = probes.iter().map(|probe| &probe.target.key);
        let readings: HashMap<_, _> = keys.zip(self.directory.read(&probes, None).await).collect();
        for Part { sheet, .. } in runs.iter_mut().flat_map(|run| run.unclear()) {
            if let Some(reading) = readings.get(&sheet.target().key) {
                sheet.observe(reading.clone(), read_at);
            }
        }
    }
}
