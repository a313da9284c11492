//! The calls of one operation on JAAS.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::login::Connection;
use super::tuple::Tag;
use super::{Jaas, refusal};
use crate::access::{Code, Error, Target};
use crate::backend::Priority;
use crate::transport::{CallError, Method, Peer, Refusal};

/// After one read times out the rest fail at once, so a stalled JAAS costs one time-out.
pub(super) struct Session<'a> {
    pub jaas: &'a Jaas,
    pub first: Arc<Connection>,
    priority: Priority,
    stalled: OnceLock<Error>,
    /// What `AllModels` has answered.
    pub shown_models: OnceCell<Result<BTreeMap<Tag, String>, Error>>,
}

impl<'a> Session<'a> {
    pub fn new(jaas: &'a Jaas, first: Arc<Connection>, priority: Priority) -> Self {
        Self {
            jaas,
            first,
            priority,
            stalled: OnceLock::new(),
            shown_models: OnceCell::new(),
        }
    }

    pub fn uuid(&self) -> &str {
        &self.first.server.uuid
    }

    pub fn itself(&self) -> Tag {
        Tag::controller(self.uuid())
    }

    /// Another JAAS can have taken the name of a target's own.
    pub fn owns(&self, target: &Target) -> bool {
        target.key.as_str().contains(self.uuid())
    }

    /// Runs `work` on each item, with no more waiting than may be in flight.
    pub async fn each<T, F: Future>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> F,
    ) -> Vec<F::Output> {
        let width = self.jaas.settings.calls_in_flight.get().into();
        let futures = Vec::from_iter(items.into_iter().map(work));
        stream::iter(futures).buffered(width).collect().await
    }

    /// The same, where one failure fails all.
    pub async fn all<T, R, F: Future<Output = Result<R, Error>>>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> F,
    ) -> Result<Vec<R>, Error> {
        self.each(items, work).await.into_iter().collect()
    }

    /// One call, once there is room for it. `NotSent` if there is none by `latest_start`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        params: &impl Serialize,
        latest_start: Instant,
        deadline: impl FnOnce() -> Instant,
    ) -> Result<T, CallError> {
        let Jaas { link, room, .. } = self.jaas;
        let _place = room.enter(self.priority, latest_start).await?;
        let connection = link.open().filter(|open| open.server.uuid == self.uuid());
        let channel = &connection.as_ref().ok_or(CallError::NotSent)?.channel;
        let answer = channel.call(method, params, deadline()).await;
        room.count(method.name, &answer);
        match &answer {
            Err(CallError::TimedOut) => link.suspicion.notify_one(),
            // The next login says what became of the account.
            Err(CallError::Refused(one)) if refusal::is_denial(one) => channel.closed.cancel(),
            _ => {}
        }
        answer
    }

    /// A call that changes nothing, and so can be repeated on a new connection. The inner error is
    /// JIMM's refusal.
    pub async fn try_ask<T: DeserializeOwned>(
        &self,
        method: Method,
        params: &impl Serialize,
    ) -> Result<Result<T, Refusal>, Error> {
        if let Some(error) = self.stalled.get() {
            return Err(error.clone());
        }
        let stall = |error: Error| self.stalled.get_or_init(|| error).clone();
        let deadline = Instant::now() + self.jaas.settings.timeout;
        let mut answer = self.call(method, params, deadline, || deadline).await;
        if matches!(answer, Err(CallError::NotSent | CallError::Lost)) && Instant::now() < deadline
        {
            self.jaas.link.connection(self.jaas).await.map_err(stall)?;
            answer = self.call(method, params, deadline, || deadline).await;
        }
        match answer {
            Ok(answer) => Ok(Ok(answer)),
            Err(CallError::Refused(refusal)) => Ok(Err(refusal)),
            Err(_) if Instant::now() >= deadline => {
                Err(stall(self.unavailable("did not answer in time")))
            }
            Err(error) => Err(self.unavailable(format!("could not be read: {error}"))),
        }
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        params: &impl Serialize,
    ) -> Result<T, Error> {
        let answer = self.try_ask(method, params).await?;
        answer.map_err(|refusal| self.explain(&refusal))
    }

    pub fn unavailable(&self, what: impl std::fmt::Display) -> Error {
        let error = Error::new(Code::JujuUnavailable, format!("{what}. Try again later."));
        self.jaas.blame(error)
    }

    pub fn explain(&self, refused: &Refusal) -> Error {
        let message = refusal::wording(refused);
        let (code, advice) = if refusal::is_denial(refused) {
            (Code::JujuRights, self.jaas.account.advice())
        } else if refusal::is_unknown_method(refused) {
            let advice = "The gateway does not speak this release of JAAS.";
            (Code::JujuUnsupported, advice.into())
        } else {
            return self.unavailable(format!("could not be read: {message}"));
        };
        let detail = format!("refused the gateway a read: {message}. {advice}");
        self.jaas.blame(Error::new(code, detail))
    }
}
