//! One controller's worker: expiry, unfinished changes, the watch for late arrivals, and offboardings
//! that must go on. It runs a bounded number of batches, and awaits nothing that another controller
//! could hold up.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Jobs;
use super::agenda::{Agenda, Batch, Duty};
use super::lookout::{Look, PAUSE_AFTER_FAILURE};
use crate::access::{ControllerName, Error, Extent, LONGEST_RETRY, TargetKey, UserName};
use crate::backend::Priority;
use crate::directory::Reach;
use crate::ledger::{Offboarding, Urgency};
use crate::write::Party;

pub(super) struct Worker {
    jobs: Arc<Jobs>,
    /// `None` takes the work of every controller that is not configured.
    controller: Option<ControllerName>,
    logins: Option<watch::Receiver<()>>,
    party: Arc<Party>,
    agenda: Agenda,
    offboardings: VecDeque<Offboarding>,
    /// Those whose offboarding waits or runs here.
    leavers: HashSet<(ControllerName, UserName)>,
    running: FuturesUnordered<BoxFuture<'static, Ended>>,
    taken_room: BTreeMap<Duty, usize>,
}

/// A batch or an offboarding that is over.
struct Ended {
    duty: Duty,
    keys: Vec<TargetKey>,
    leaver: Option<(ControllerName, UserName)>,
    report: Report,
}

#[derive(Default)]
struct Report {
    failure: Option<Error>,
    strays: Vec<TargetKey>,
    /// Targets whose records this release cannot read, and that fail any batch they are in.
    unreadable: Vec<TargetKey>,
}

impl Worker {
    pub fn new(jobs: Arc<Jobs>, controller: Option<ControllerName>) -> Self {
        let backend = controller
            .as_ref()
            .and_then(|name| jobs.directory.find(name));
        Self {
            logins: backend.map(|one| one.logins()),
            jobs,
            controller,
            party: Arc::default(),
            agenda: Agenda::default(),
            offboardings: VecDeque::new(),
            leavers: HashSet::new(),
            running: FuturesUnordered::new(),
            taken_room: BTreeMap::new(),
        }
    }

    pub async fn work_for_ever(mut self, mut looks: watch::Receiver<Arc<Look>>) {
        let (jobs, mut logins) = (self.jobs.clone(), self.logins.take());
        let (name, mut quiet_until) = (self.controller.clone(), Instant::now());
        loop {
            let logged_in = async {
                sleep_until(quiet_until).await;
                logins.as_mut()?.changed().await.ok().and(name.as_ref())
            };
            tokio::select! {
                Ok(()) = looks.changed() => {
                    let look = looks.borrow_and_update().clone();
                    self.take_in(&look, false);
                }
                // Work for a controller that returns starts at once, whatever its backoff.
                Some(name) = logged_in => {
                    let look = jobs.look_ahead(name).await;
                    self.take_in(&look.unwrap_or_default(), true);
                    // The work itself may be what costs the connection.
                    quiet_until = Instant::now() + PAUSE_AFTER_FAILURE;
                }
                Some(ended) = self.running.next() => {
                    if let Err(error) = self.note(ended) {
                        tracing::warn!(code = %error.code, "background work must wait: {error}");
                    }
                }
                () = self.party.called() => {}
            }
            self.fill_room();
        }
    }

    /// Does the work of one look, and returns its first failure.
    pub async fn finish(mut self, look: &Look) -> Result<(), Error> {
        let mut outcome = Ok(());
        self.take_in(look, false);
        self.fill_room();
        while !(self.running.is_empty() && self.agenda.is_empty()) {
            tokio::select! {
                Some(ended) = self.running.next() => outcome = outcome.and(self.note(ended)),
                () = self.party.called() => {}
            }
            self.fill_room();
        }
        outcome
    }

    fn take_in(&mut self, look: &Look, is_early: bool) {
        let is_own = |name: &ControllerName| match &self.controller {
            Some(own) => own == name,
            None => self.jobs.directory.find(name).is_none(),
        };
        let targets = look.targets.iter().filter(|one| is_own(&one.controller));
        self.agenda.add(targets, is_early);
        for one in look
            .offboardings
            .iter()
            .filter(|one| is_own(&one.controller))
        {
            if self
                .leavers
                .insert((one.controller.clone(), one.user.clone()))
            {
                self.offboardings.push_back(one.clone());
            }
        }
    }

    fn fill_room(&mut self) {
        for (duty, room) in Duty::ROOM {
            while self.taken_room.get(&duty).is_none_or(|taken| *taken < room) {
                let started = match duty {
                    Duty::Offboarding => self.start_offboarding(),
                    Duty::Due(_) | Duty::Search { .. } => self.start_batch(duty),
                };
                let Some(started) = started else { break };
                self.running.push(started);
                *self.taken_room.entry(duty).or_default() += 1;
            }
            if self.taken_room.get(&duty) == Some(&room) {
                self.agenda.give_back_locks(duty);
            }
        }
    }

    /// A stop drops the batch wherever it is: the ledger has all that is needed to go on.
    fn start_batch(&mut self, duty: Duty) -> Option<BoxFuture<'static, Ended>> {
        let push_in = |key: &TargetKey| self.jobs.writer.push_in(key, &self.party);
        let batch = self.agenda.take(duty, push_in)?;
        let (jobs, keys) = (self.jobs.clone(), batch.keys.clone());
        let task = self.jobs.tasks.attempt(jobs.resume(batch, duty));
        let ended = task.map(move |report| Ended {
            duty,
            keys,
            leaver: None,
            report: report.unwrap_or_default(),
        });
        Some(ended.boxed())
    }

    fn start_offboarding(&mut self) -> Option<BoxFuture<'static, Ended>> {
        let (one, jobs) = (self.offboardings.pop_front()?, self.jobs.clone());
        let leaver = Some((one.controller.clone(), one.user.clone()));
        let task = self.jobs.tasks.attempt(async move {
            let failure = jobs.writer.resume_offboarding(&one).await.err();
            if failure.is_some() {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
            failure
        });
        let ended = task.map(|failure| Ended {
            duty: Duty::Offboarding,
            keys: Vec::new(),
            leaver,
            report: Report {
                failure: failure.flatten(),
                ..Report::default()
            },
        });
        Some(ended.boxed())
    }

    fn note(&mut self, ended: Ended) -> Result<(), Error> {
        let (report, now) = (ended.report, Instant::now());
        self.taken_room
            .entry(ended.duty)
            .and_modify(|taken| *taken -= 1);
        if let Some(leaver) = &ended.leaver {
            self.leavers.remove(leaver);
        }
        match &report.unreadable[..] {
            [] if report.failure.is_none() => {}
            [] => self.agenda.rest(&ended.keys, now + PAUSE_AFTER_FAILURE),
            unreadable => self.agenda.rest(unreadable, now + LONGEST_RETRY),
        }
        self.agenda.end(ended.keys, ended.duty, &report.strays);
        report.failure.map_or(Ok(()), Err)
    }
}

impl Jobs {
    async fn resume(self: Arc<Self>, batch: Batch, duty: Duty) -> Report {
        let reach = Reach {
            leaves_strays: !duty.is_search(),
            priority: match duty {
                Duty::Due(Urgency::Expired) => Priority::Expiry,
                Duty::Due(Urgency::Overdue | Urgency::Lowering) => Priority::Lowering,
                _ => Priority::Ordinary,
            },
            ..Reach::default()
        };
        let mut report = Report::default();
        match self
            .writer
            .resume(batch.places, batch.is_early, reach)
            .await
        {
            Ok(strays) => report.strays = strays,
            Err(error) => {
                report.failure = Some(error);
                report.unreadable = self.unreadable(batch.keys).await.unwrap_or_default();
            }
        }
        report
    }

    /// Which of the targets fail to load while the ledger itself works.
    async fn unreadable(&self, keys: Vec<TargetKey>) -> Result<Vec<TargetKey>, Error> {
        let mut unreadable = Vec::new();
        for key in keys {
            if self.ledger.load(&[&key], &Extent::Whole).await.is_err() {
                self.ledger.require_ready().await?;
                unreadable.push(key);
            }
        }
        Ok(unreadable)
    }
}
