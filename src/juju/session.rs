//! The calls of one operation on one controller.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::rpc::{CallError, Refusal};
use super::wire::{DENIED, Item, Results, UPGRADING, entities};
use super::{Connection, Controller, Server};
use crate::access::{Code, Error, Expectation, Kind, Reading, Snapshot, Target, UserName};

/// After one read times out the rest fail at once, so a stalled controller costs one time-out.
pub struct Session<'a> {
    pub(super) controller: &'a Controller,
    first: Arc<Connection>,
    stalled: AtomicBool,
}

/// A target to read, and the users whose absence from its list must be checked.
#[derive(Clone, Debug)]
pub struct Probe {
    pub target: Target,
    pub expected: Vec<Expectation>,
}

/// Why a read failed.
#[derive(Clone)]
pub(super) enum ReadError {
    Refused(Refusal),
    Other(Error),
}

impl<'a> Session<'a> {
    pub(super) fn new(controller: &'a Controller, first: Arc<Connection>) -> Self {
        Self {
            controller,
            first,
            stalled: AtomicBool::new(false),
        }
    }

    pub fn server(&self) -> &Server {
        &self.first.server
    }

    pub(super) fn account(&self) -> UserName {
        self.server().series.canonical(&self.controller.account)
    }

    /// One reading for each probe, in order. `Gone` speaks for this controller alone.
    pub async fn read(&self, probes: &[&Probe]) -> Vec<Reading> {
        let of = |kind| {
            let chosen = probes.iter().copied();
            Vec::from_iter(chosen.filter(|probe| probe.target.kind() == kind))
        };
        let (models, offers) = (of(Kind::Model), of(Kind::Offer));
        let mut others = of(Kind::Cloud);
        others.extend(of(Kind::Controller));
        let (models, offers, others) = tokio::join!(
            self.read_models(&models),
            self.read_offers(&offers),
            self.each(others, |probe| self.read_cloud_or_controller(probe)),
        );
        let mut outcomes = models;
        outcomes.extend(offers);
        outcomes.extend(others);
        self.unmask_disabled(&mut outcomes).await;
        let readings = outcomes.into_iter().map(|(probe, outcome)| {
            let reading = match outcome {
                Ok(Some(snapshot)) => Reading::Seen(Arc::new(snapshot)),
                Ok(None) => Reading::Gone,
                Err(error) => Reading::Failed(error),
            };
            (&probe.target.key, reading)
        });
        let readings: std::collections::HashMap<_, _> = readings.collect();
        let unread = || Reading::Failed(self.unavailable("left a target out of its answer"));
        let in_order = probes.iter().map(|probe| readings.get(&probe.target.key));
        in_order
            .map(|reading| reading.cloned().unwrap_or_else(unread))
            .collect()
    }

    /// Runs `work` on each item, with no more waiting than the controller may have in flight.
    pub(super) async fn each<T, F: Future>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> F,
    ) -> Vec<F::Output> {
        let width = self.controller.settings.calls_in_flight.get().into();
        let futures: Vec<F> = items.into_iter().map(work).collect();
        stream::iter(futures).buffered(width).collect().await
    }

    pub(super) fn chunks<'t, T>(&self, items: &'t [T]) -> Vec<&'t [T]> {
        let size = self.controller.settings.items_per_call.get().into();
        items.chunks(size).collect()
    }

    /// One call, once there is room for it. `NotSent` if there is none by the deadline.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        (facade, name): (&'static str, &'static str),
        params: &impl Serialize,
        deadline: Instant,
    ) -> Result<T, CallError> {
        let controller = self.controller;
        let connection = controller.link.lock().open();
        let Connection { channel, server } = &*connection.ok_or(CallError::NotSent)?;
        let room = timeout_at(deadline, controller.calls_in_flight.acquire()).await;
        // A process that was paused wakes with its deadline, and perhaps its lease, long past.
        if room.is_err() || Instant::now() >= deadline {
            return Err(CallError::NotSent);
        }
        let method = server.method(facade, name);
        let answer = channel.call(method, params, deadline).await;
        let outcome = match &answer {
            Ok(_) => "answered",
            Err(CallError::Refused(_)) => "refused",
            Err(_) => "unanswered",
        };
        let labels = [("method", name), ("outcome", outcome)];
        controller.counts.get_or_create(&labels).inc();
        match &answer {
            Err(CallError::TimedOut) => controller.suspicion.notify_one(),
            // A connection made during an upgrade stays restricted (`apiserver/root.go`).
            Err(CallError::Refused(refusal)) if refusal.code == UPGRADING => self.hang_up(),
            _ => {}
        }
        answer
    }

    pub(super) fn hang_up(&self) {
        if let Some(connection) = self.controller.link.lock().open() {
            connection.channel.closed.cancel();
        }
    }

    /// A call that changes nothing, and so can be repeated on a new connection.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        method: (&'static str, &'static str),
        params: &impl Serialize,
    ) -> Result<T, ReadError> {
        let deadline = Instant::now() + self.controller.settings.timeout;
        let mut answer = Err(CallError::TimedOut);
        if !self.stalled.load(Ordering::Relaxed) {
            answer = self.call(method, params, deadline).await;
        }
        let worth_repeating = match &answer {
            Err(CallError::NotSent | CallError::Lost) => true,
            Err(CallError::Refused(refusal)) => refusal.code == UPGRADING,
            _ => false,
        };
        if worth_repeating && Instant::now() < deadline {
            let connection = self.controller.connection().await.map_err(|error| {
                self.stalled.store(true, Ordering::Relaxed);
                ReadError::Other(error)
            })?;
            // After an upgrade, what this session knows of the server no longer holds.
            if connection.server.version == self.server().version {
                answer = self.call(method, params, deadline).await;
            }
        }
        answer.map_err(|error| match error {
            CallError::Refused(refusal) => ReadError::Refused(refusal),
            _ if Instant::now() >= deadline => {
                self.stalled.store(true, Ordering::Relaxed);
                ReadError::Other(self.unavailable("did not answer in time"))
            }
            error => ReadError::Other(self.unavailable(format!("could not be read: {error}"))),
        })
    }

    /// A bulk read, in chunks, with one result for each tag.
    pub(super) async fn ask_each<T: DeserializeOwned>(
        &self,
        method: (&'static str, &'static str),
        tags: &[String],
    ) -> Vec<Result<T, ReadError>> {
        let answers = self.each(self.chunks(tags), |tags| async move {
            let error = match self.ask::<Results<Item<T>>>(method, &entities(tags)).await {
                Ok(Results { results }) if results.len() == tags.len() => {
                    let results = results.into_iter().map(Item::into_result);
                    return Vec::from_iter(results.map(|item| item.map_err(ReadError::Refused)));
                }
                Ok(_) => self.unavailable("answered with the wrong number of results"),
                Err(error) => self.explain(error),
            };
            Vec::from_iter(tags.iter().map(|_| Err(ReadError::Other(error.clone()))))
        });
        answers.await.into_iter().flatten().collect()
    }

    pub(super) fn unavailable(&self, what: impl std::fmt::Display) -> Error {
        let error = Error::new(Code::JujuUnavailable, format!("{what}. Try again later."));
        self.controller.blame(error)
    }

    pub(super) fn explain(&self, error: ReadError) -> Error {
        let Refusal { message, code } = match error {
            ReadError::Refused(refusal) => refusal,
            ReadError::Other(error) => return error,
        };
        let (code, advice) = match code.as_str() {
            DENIED => (
                Code::JujuRights,
                "Run `check` to see what its account lacks",
            ),
            "not implemented" | "incompatible client" => {
                (Code::JujuUnsupported, "It supports Juju 2.9.42 to 4")
            }
            _ => return self.unavailable(format!("could not be read: {message}")),
        };
        let detail = format!("refused the gateway a read: {message}. {advice}.");
        self.controller.blame(Error::new(code, detail))
    }

    /// An empty snapshot of a target that was found on this controller.
    pub(super) fn snapshot(&self, target: &Target) -> Snapshot {
        let mut target = target.clone();
        target.series = self.server().series;
        target.id.controller.clone_from(&self.controller.name);
        Snapshot::new(target)
    }
}

/// What a read made of one probe. `None` is a target that this controller does not have.
pub(super) type Probed<'p> = (&'p Probe, Result<Option<Snapshot>, Error>);
