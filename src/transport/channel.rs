//! Concurrent calls over one websocket (`rpc/jsoncodec/codec.go`).

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{Instant, timeout_at};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::dial::Socket;
use crate::runtime::Guarded;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Method {
    #[serde(rename = "type")]
    pub facade: &'static str,
    pub version: u32,
    #[serde(rename = "request")]
    pub name: &'static str,
    /// It does no harm if it is sent late, so it may wait to share a write with other calls.
    #[serde(skip)]
    pub can_wait: bool,
}

/// An error that the controller sent, for a call or for one of its items.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub message: String,
    pub code: String,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the connection closed before the call was sent")]
    NotSent,
    #[error("the connection was lost before Juju answered")]
    Lost,
    #[error("Juju did not answer in time")]
    TimedOut,
    #[error("Juju's answer was not understood: {0}")]
    Garbled(String),
    #[error("{}", .0.message)]
    Refused(Refusal),
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(rename = "request-id")]
    id: u64,
    #[serde(flatten)]
    method: Method,
    params: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reply {
    request_id: u64,
    error: Option<String>,
    error_code: Option<String>,
    response: Option<Box<RawValue>>,
}

/// Go sends an empty slice or map as `null`.
pub fn or_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

struct Outgoing {
    method: Method,
    params: Box<RawValue>,
    reply: oneshot::Sender<Reply>,
}

/// The socket closes when this is dropped.
pub struct Channel {
    outbox: mpsc::UnboundedSender<Outgoing>,
    pub closed: CancellationToken,
    shortest_round_trip: Guarded<Option<Duration>>,
}

impl Channel {
    pub fn new(socket: Socket) -> Self {
        let (outbox, calls) = mpsc::unbounded_channel();
        let closed = CancellationToken::new();
        let pumping = closed
            .clone()
            .run_until_cancelled_owned(pump(socket, calls));
        let closing = closed.clone().drop_guard();
        tokio::spawn(async move {
            pumping.await;
            drop(closing);
        });
        Self {
            outbox,
            closed,
            shortest_round_trip: Guarded::default(),
        }
    }

    /// About what any call costs before Juju does anything for it.
    pub fn shortest_round_trip(&self) -> Duration {
        self.shortest_round_trip.lock().unwrap_or_default()
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        params: &impl Serialize,
        deadline: Instant,
    ) -> Result<T, CallError> {
        let garbled = |error: serde_json::Error| CallError::Garbled(error.to_string());
        let params = serde_json::value::to_raw_value(params).map_err(garbled)?;
        let (reply, replied) = oneshot::channel();
        let call = Outgoing {
            method,
            params,
            reply,
        };
        if self.closed.is_cancelled() || self.outbox.send(call).is_err() {
            return Err(CallError::NotSent);
        }
        let sent_at = Instant::now();
        let reply = timeout_at(deadline, replied).await;
        let reply = reply
            .map_err(|_| CallError::TimedOut)?
            .map_err(|_| CallError::Lost)?;
        {
            let (mut shortest, took) = (self.shortest_round_trip.lock(), sent_at.elapsed());
            *shortest = Some(shortest.map_or(took, |shortest| shortest.min(took)));
        }
        if let Some(message) = reply.error.filter(|message| !message.is_empty()) {
            let code = reply.error_code.unwrap_or_default();
            return Err(CallError::Refused(Refusal { message, code }));
        }
        serde_json::from_str(reply.response.as_ref().map_or("{}", |raw| raw.get())).map_err(garbled)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

/// Reads and writes side by side, so that neither end blocks the other with a long message.
async fn pump(socket: Socket, mut calls: mpsc::UnboundedReceiver<Outgoing>) {
    let (mut sink, mut source) = socket.split();
    let waiting = Guarded::<HashMap<u64, oneshot::Sender<Reply>>>::default();
    let writing = async {
        // Zero selects an obsolete format.
        for id in 1.. {
            // Calls that other tasks are about to make share this write.
            if calls.is_empty() {
                yield_now().await;
            }
            if calls.is_empty() {
                sink.flush().await.ok()?;
            }
            let call = calls.recv().await?;
            // Its caller has given up, and a change that is sent late does only harm.
            if call.reply.is_closed() {
                continue;
            }
            let request = Request {
                id,
                method: call.method,
                params: &call.params,
            };
            let frame = Message::text(serde_json::to_string(&request).ok()?);
            {
                let mut waiting = waiting.lock();
                waiting.retain(|_, reply| !reply.is_closed());
                waiting.insert(id, call.reply);
            }
            match call.method.can_wait {
                true => sink.feed(frame).await.ok()?,
                false => sink.send(frame).await.ok()?,
            }
        }
        Some(())
    };
    let reading = async {
        while let Some(Ok(message)) = source.next().await {
            if message.is_text() || message.is_binary() {
                let reply: Reply = serde_json::from_slice(&message.into_data()).ok()?;
                if let Some(caller) = waiting.lock().remove(&reply.request_id) {
                    _ = caller.send(reply);
                }
            }
        }
        Some(())
    };
    tokio::select! {
        _ = writing => {}
        _ = reading => {}
    }
}
