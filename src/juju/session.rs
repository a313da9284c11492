//! The calls of one operation on one controller.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::Controller;
use super::connection::Connection;
use super::login::{self, Login};
use super::release::Release;
use super::scanner::Scanner;
use super::wire::{FacadeMethod, Item, Nature, Results, entities};
use crate::access::{Code, Error, Naming, Snapshot, Target, UserName};
use crate::backend::Priority;
use crate::transport::{CallError, Link, Peer, Refusal};

/// After one read times out the rest fail at once, so a stalled controller costs one time-out.
pub(super) struct Session<'a> {
    pub controller: &'a Controller,
    pub scanner: Option<&'a Scanner<'a>>,
    pub first: Arc<Connection>,
    stalled: OnceLock<Error>,
    /// Whether the account's rights are still those of its login.
    pub standing: OnceCell<Result<(), Error>>,
    outdated: AtomicBool,
    priority: OnceLock<Priority>,
}

/// Why a read failed.
#[derive(Clone)]
pub(super) enum ReadError {
    Refused(Refusal),
    Other(Error),
}

impl<'a> Session<'a> {
    pub async fn open(
        controller: &'a Controller,
        scanner: Option<&'a Scanner<'a>>,
    ) -> Result<Arc<Self>, Error> {
        // The main connection comes first, since it alone tells the status.
        let mut first = controller.link.connection(controller).await?;
        if let Some(scanner) = scanner {
            first = scanner.link.connection(controller).await?;
        }
        Ok(Arc::new(Self::new(controller, scanner, first)))
    }

    pub fn on_open_connection(controller: &'a Controller) -> Option<Self> {
        Some(Self::new(controller, None, controller.link.open()?))
    }

    fn new(
        controller: &'a Controller,
        scanner: Option<&'a Scanner<'a>>,
        first: Arc<Connection>,
    ) -> Self {
        Self {
            controller,
            scanner,
            first,
            stalled: OnceLock::new(),
            standing: OnceCell::new(),
            outdated: AtomicBool::new(false),
            priority: OnceLock::new(),
        }
    }

    pub fn login(&self) -> &Login {
        &self.first.login
    }

    pub fn release(&self) -> Release {
        self.login().release
    }

    pub fn naming(&self) -> Naming {
        self.login().server.naming
    }

    pub fn account(&self) -> UserName {
        self.naming().key(&self.controller.account)
    }

    pub fn timeout(&self) -> Duration {
        self.controller.settings.timeout
    }

    /// How long a call that waits on a cloud may take before other ways are tried beside it.
    pub fn patience(&self) -> Duration {
        self.timeout() / 8
    }

    pub fn priority(&self) -> Priority {
        self.priority.get().copied().unwrap_or_default()
    }

    /// Takes the highest priority among what the operation is for.
    pub fn prioritise(&self, priorities: impl Iterator<Item = Priority>) {
        _ = self.priority.set(priorities.max().unwrap_or_default());
    }

    /// Whether what it knew from the login has turned out not to hold.
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Ordering::Relaxed)
    }

    /// Facades remember the caller's rights for the life of a connection (`apiserver/root.go`).
    pub fn start_over(&self) {
        self.outdated.store(true, Ordering::Relaxed);
        self.first.channel.closed.cancel();
        if let Some(main) = self.controller.link.open().filter(|main| self.fits(main)) {
            main.channel.closed.cancel();
        }
    }

    /// Runs `work` on each item, with no more waiting than the controller may have in flight.
    pub async fn each<T, F: Future>(&self, items: Vec<T>, work: impl Fn(T) -> F) -> Vec<F::Output> {
        let width = self.controller.settings.calls_in_flight.get().into();
        let futures: Vec<F> = items.into_iter().map(work).collect();
        stream::iter(futures).buffered(width).collect().await
    }

    pub fn chunks<'t, T>(&self, items: &'t [T]) -> Vec<&'t [T]> {
        let size = self.controller.settings.items_per_call.get().into();
        items.chunks(size).collect()
    }

    fn link_for(&self, call: FacadeMethod) -> &Link<Connection> {
        match self.scanner {
            Some(scanner) if call.nature != Nature::Audited => &scanner.link,
            _ => &self.controller.link,
        }
    }

    /// One call, once there is room for it. `NotSent` if there is none by `latest_start`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        call: FacadeMethod,
        params: &impl Serialize,
        latest_start: Instant,
        deadline: impl FnOnce() -> Instant,
    ) -> Result<T, CallError> {
        let (controller, link) = (self.controller, self.link_for(call));
        let room = controller.room.enter(self.priority(), latest_start).await?;
        let connection = link.open().ok_or(CallError::NotSent)?;
        if !self.fits(&connection) {
            self.outdated.store(true, Ordering::Relaxed);
            self.first.channel.closed.cancel();
            return Err(CallError::NotSent);
        }
        let Connection { channel, login, .. } = &*connection;
        let mut answer = std::pin::pin!(channel.call(login.method(call), params, deadline()));
        let mut early = None;
        if call.nature == Nature::WaitsOnCloud {
            // Silent clouds must not take up all the room.
            early = tokio::time::timeout(self.patience(), &mut answer)
                .await
                .ok();
            drop(room);
        }
        let answer = match early {
            Some(answer) => answer,
            None => answer.await,
        };
        controller.room.count(call.name, &answer);
        match &answer {
            // Nothing pings a scan's connection, so a silent one is simply replaced.
            Err(CallError::TimedOut) if !link.is_main && call.nature == Nature::Quiet => {
                channel.closed.cancel()
            }
            Err(CallError::TimedOut) => link.suspicion.notify_one(),
            Err(CallError::Refused(refusal)) if refusal.is_upgrade() => {
                channel.closed.cancel();
                link.fail(controller, login::upgrading());
            }
            // The next login says what became of the account.
            Err(CallError::Refused(refusal)) if refusal.locks_caller_out() => {
                channel.closed.cancel();
                self.start_over();
            }
            _ => {}
        }
        answer
    }

    /// After an upgrade or a change of rights, what this session knows no longer holds.
    fn fits(&self, Connection { login, .. }: &Connection) -> bool {
        let own = self.login();
        (
            &login.server.uuid,
            &login.server.version,
            login.is_superuser,
        ) == (&own.server.uuid, &own.server.version, own.is_superuser)
    }

    /// A call that changes nothing, and so can be repeated on a new connection.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        call: FacadeMethod,
        params: &impl Serialize,
    ) -> Result<T, ReadError> {
        let deadline = Instant::now() + self.timeout();
        let answer = self.ask_until(call, params, deadline).await;
        if let Err(ReadError::Other(error)) = &answer
            && Instant::now() >= deadline
        {
            _ = self.stalled.set(error.clone());
        }
        answer
    }

    /// The same, where silence need not mean that the controller has stalled.
    pub async fn ask_until<T: DeserializeOwned>(
        &self,
        call: FacadeMethod,
        params: &impl Serialize,
        deadline: Instant,
    ) -> Result<T, ReadError> {
        if let Some(error) = self.stalled.get() {
            return Err(ReadError::Other(error.clone()));
        }
        let mut answer = self.call(call, params, deadline, || deadline).await;
        let worth_repeating = match &answer {
            Err(CallError::NotSent | CallError::Lost) => true,
            Err(CallError::Refused(refusal)) => refusal.is_upgrade() || refusal.locks_caller_out(),
            _ => false,
        };
        if worth_repeating && Instant::now() < deadline {
            let connection = self.link_for(call).connection(self.controller).await;
            connection.map_err(|error| {
                _ = self.stalled.set(error.clone());
                ReadError::Other(error)
            })?;
            answer = self.call(call, params, deadline, || deadline).await;
        }
        answer.map_err(|error| match error {
            CallError::Refused(refusal) => ReadError::Refused(refusal),
            _ if Instant::now() >= deadline => {
                ReadError::Other(self.unavailable("did not answer in time"))
            }
            error => ReadError::Other(self.unavailable(format!("could not be read: {error}"))),
        })
    }

    /// A bulk read, in chunks, with one result for each tag.
    pub async fn ask_each<T: DeserializeOwned>(
        &self,
        call: FacadeMethod,
        tags: &[String],
    ) -> Vec<Result<T, ReadError>> {
        let answers = self.each(self.chunks(tags), |tags| async move {
            let answer = self.ask(call, &entities(tags)).await;
            match self.aligned(answer, tags.len()) {
                Ok(items) => Vec::from_iter(items.map(|item| item.map_err(ReadError::Refused))),
                Err(error) => {
                    Vec::from_iter(tags.iter().map(|_| Err(ReadError::Other(error.clone()))))
                }
            }
        });
        answers.await.into_iter().flatten().collect()
    }

    /// The items of an answer that must have one for each entity.
    pub fn aligned<T>(
        &self,
        answer: Result<Results<Item<T>>, ReadError>,
        count: usize,
    ) -> Result<impl Iterator<Item = Result<T, Refusal>> + use<T>, Error> {
        match answer.map_err(|error| self.explain(error))?.results {
            results if results.len() == count => Ok(results.into_iter().map(Item::into_result)),
            _ => Err(self.unavailable("answered with the wrong number of results")),
        }
    }

    pub fn unavailable(&self, what: impl std::fmt::Display) -> Error {
        let error = Error::new(Code::JujuUnavailable, format!("{what}. Try again later."));
        self.controller.blame(error)
    }

    pub fn explain(&self, error: ReadError) -> Error {
        let refusal = match error {
            ReadError::Refused(refusal) => refusal,
            ReadError::Other(error) => return error,
        };
        let message = refusal.wording();
        let (code, advice) = if refusal.is_denial() || refusal.locks_caller_out() {
            (
                Code::JujuRights,
                "Run `check` to see what its account lacks",
            )
        } else if refusal.is_unsupported() {
            (Code::JujuUnsupported, "It supports Juju 2.9.42 to 4")
        } else {
            return self.unavailable(format!("could not be read: {message}"));
        };
        let detail = format!("refused the gateway a read: {message}. {advice}.");
        self.controller.blame(Error::new(code, detail))
    }

    /// An empty snapshot of a target that was found on this controller.
    pub fn snapshot(&self, target: &Target) -> Snapshot {
        let mut target = target.clone();
        target.naming = self.naming();
        target.id.controller.clone_from(&self.controller.name);
        Snapshot::new(target, self.login().server.capabilities)
    }
}
