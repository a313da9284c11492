//! The life of a call: it is counted, perhaps given a fault, delayed, applied and answered.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Place;
use super::server::Connection;
use super::wire::{Error, Outcome, wrap};
use super::{Shared, Simulator, lock, rpc};

/// A request as it arrived, except that a login's password is blanked.
#[derive(Clone, Debug)]
pub struct Call {
    pub facade: String,
    pub version: u32,
    pub method: String,
    pub params: Value,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method.starts_with("Modify")
    }

    pub fn is_login(&self) -> bool {
        self.facade == "Admin" && self.method == "Login"
    }

    pub fn is_ping(&self) -> bool {
        self.facade == "Pinger" && self.method == "Ping"
    }

    /// The length of the request's bulk array, if it has one.
    pub fn items(&self) -> usize {
        ["changes", "entities", "offer-urls", "Filters"]
            .into_iter()
            .find_map(|key| self.params[key].as_array())
            .map_or(0, Vec::len)
    }

    fn without_password(&self) -> Self {
        let mut call = self.clone();
        if let Some(password) = call.params.get_mut("credentials") {
            *password = "".into();
        }
        call
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    None,
    /// Fails the whole call, with nothing applied.
    Fail {
        message: String,
        code: String,
    },
    /// Fails these items of a bulk call and applies the others.
    RefuseItems {
        indexes: Vec<usize>,
        message: String,
        code: String,
    },
    HangUpBefore,
    HangUpAfter,
    /// Applies this many items, then hangs up.
    HangUpAfterItems(usize),
    /// Neither applies nor answers until released.
    Hold,
    /// A late arrival: hangs up, and applies the call once released.
    HangUpAndHold,
    /// Applies the call and never answers.
    ApplyAndStall,
}

impl Fault {
    pub(super) fn refusal(&self, index: usize) -> Option<Error> {
        match self {
            Self::RefuseItems {
                indexes,
                message,
                code,
            } if indexes.contains(&index) => Some(Error::coded(message, code)),
            _ => None,
        }
    }
}

/// Requests received, whatever became of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub logins: usize,
    /// Without logins and pings.
    pub calls: usize,
    pub writes: usize,
    pub write_items: usize,
    /// The most `calls` at once that were delayed, held or being applied.
    pub most_in_flight: usize,
}

/// Each has a lock of its own, so that it runs with no other held and may use the simulator.
type Callback<F> = Option<Arc<Mutex<F>>>;
type Hook = dyn FnMut(&Call) -> Fault + Send;
type ChangeObserver = dyn FnMut(&Place, &str, Option<&str>, Option<&str>) + Send;
type ReplyObserver = dyn FnMut(&Call, &Value) + Send;

#[derive(Default)]
pub(super) struct Traffic {
    pub down: bool,
    /// The parent of every open connection's token.
    pub connections: CancellationToken,
    recording: bool,
    calls: Vec<Call>,
    counts: Counts,
    in_flight: Arc<AtomicUsize>,
    per_call: Duration,
    per_item: Duration,
    serialised: bool,
    busy_until: Option<Instant>,
    queued_faults: VecDeque<(String, Fault)>,
    held: Vec<Request>,
    hook: Callback<Hook>,
    on_change: Callback<ChangeObserver>,
    on_reply: Callback<ReplyObserver>,
}

impl Traffic {
    pub fn new(stop: &CancellationToken) -> Self {
        Self {
            connections: stop.child_token(),
            recording: true,
            ..Self::default()
        }
    }

    fn count(&mut self, call: &Call) -> Option<InFlight> {
        if self.recording {
            self.calls.push(call.without_password());
        }
        self.counts.logins += usize::from(call.is_login());
        if call.is_login() || call.is_ping() {
            return None;
        }
        self.counts.calls += 1;
        if call.is_write() {
            self.counts.writes += 1;
            self.counts.write_items += call.items();
        }
        let now = self.in_flight.fetch_add(1, Ordering::Relaxed) + 1;
        self.counts.most_in_flight = self.counts.most_in_flight.max(now);
        Some(InFlight(self.in_flight.clone()))
    }

    fn take_fault(&mut self, call: &Call) -> Option<Fault> {
        let mut methods = self.queued_faults.iter().map(|(method, _)| method);
        let index = methods.position(|method| *method == call.method)?;
        self.queued_faults.remove(index).map(|(_, fault)| fault)
    }

    /// When the call is done, unless that is at once. The controller-wide lock is kept as the time
    /// at which it is next free, so costs finer than the timer's tick still add up.
    fn due(&mut self, call: &Call) -> Option<Instant> {
        let items = u32::try_from(call.items()).unwrap_or(u32::MAX);
        let cost = self.per_item * items;
        if self.per_call.is_zero() && cost.is_zero() {
            return None;
        }
        let start = Instant::now() + self.per_call;
        if !self.serialised || cost.is_zero() {
            return Some(start + cost);
        }
        self.busy_until = Some(self.busy_until.map_or(start, |busy| busy.max(start)) + cost);
        self.busy_until
    }
}

struct InFlight(Arc<AtomicUsize>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Request {
    id: u64,
    call: Call,
    connection: Arc<Connection>,
    in_flight: Option<InFlight>,
}

impl Shared {
    pub(super) fn receive(self: &Arc<Self>, connection: &Arc<Connection>, id: u64, call: Call) {
        let mut traffic = lock(&self.traffic);
        let in_flight = traffic.count(&call);
        let (queued, hook) = (traffic.take_fault(&call), traffic.hook.clone());
        drop(traffic);
        let hooked = hook.map(|hook| lock(&hook)(&call.without_password()));
        let fault = queued.or(hooked).unwrap_or(Fault::None);

        let request = Request {
            id,
            call,
            connection: connection.clone(),
            in_flight,
        };
        match fault {
            Fault::HangUpBefore => connection.hang_up(),
            Fault::Hold => lock(&self.traffic).held.push(request),
            Fault::HangUpAndHold => {
                lock(&self.traffic).held.push(request);
                connection.hang_up();
            }
            fault => {
                let Some(due) = lock(&self.traffic).due(&request.call) else {
                    return self.finish(request, &fault);
                };
                // A task of its own, since Juju finishes a call whose client has gone.
                let shared = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep_until(due).await;
                    shared.finish(request, &fault);
                });
            }
        }
    }

    fn finish(&self, request: Request, fault: &Fault) {
        let outcome = self.apply(&request, fault);
        drop(request.in_flight);
        match fault {
            Fault::HangUpAfter | Fault::HangUpAfterItems(_) => request.connection.hang_up(),
            Fault::ApplyAndStall => {}
            _ => {
                let frame = reply(request.id, outcome);
                let observer = lock(&self.traffic).on_reply.clone();
                if let Some(observer) = observer {
                    lock(&observer)(&request.call.without_password(), &frame);
                }
                request.connection.send(frame.to_string());
            }
        }
    }

    fn apply(&self, request: &Request, fault: &Fault) -> Outcome {
        let _turn = lock(&self.turn);
        let mut world = lock(&self.world);
        let mut session = lock(&request.connection.session);
        let outcome = rpc::answer(&mut world, &mut session, &request.call, fault);
        let moves = mem::take(&mut world.moves);
        drop((world, session));

        let observer = lock(&self.traffic).on_change.clone();
        if let Some(observer) = observer {
            for step in moves {
                let (before, after) = (step.before.as_deref(), step.after.as_deref());
                lock(&observer)(&step.place, &step.user, before, after);
            }
        }
        outcome
    }
}

fn reply(id: u64, outcome: Outcome) -> Value {
    let mut frame = match outcome {
        Ok(response) => wrap("response", response),
        Err(error) if error.code.is_empty() => json!({"error": error.message, "response": {}}),
        Err(error) => json!({"error": error.message, "error-code": error.code, "response": {}}),
    };
    frame["request-id"] = id.into();
    frame
}

impl Simulator {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        lock(&self.shared.traffic)
    }

    /// Every request recorded so far, logins and pings included.
    pub fn calls(&self) -> Vec<Call> {
        self.traffic().calls.clone()
    }

    /// Forgets the recorded calls and resets the counts.
    pub fn clear_calls(&self) {
        let mut traffic = self.traffic();
        traffic.calls.clear();
        traffic.counts = Counts::default();
    }

    /// Off keeps neither calls nor history, so that a long run does not grow.
    pub fn record_calls(&self, on: bool) {
        self.traffic().recording = on;
        self.world().keep_history = on;
    }

    pub fn counts(&self) -> Counts {
        self.traffic().counts
    }

    /// Delays each call before it is applied. An item is one element of its bulk array.
    pub fn set_latency(&self, per_call: Duration, per_item: Duration) {
        let mut traffic = self.traffic();
        (traffic.per_call, traffic.per_item) = (per_call, per_item);
    }

    /// Makes all calls queue for one lock to pay their cost per item.
    pub fn serialise_items(&self, on: bool) {
        self.traffic().serialised = on;
    }

    /// While down, drops connections and hangs up on new ones, but keeps the port.
    pub fn set_down(&self, down: bool) {
        self.traffic().down = down;
        if down {
            self.drop_connections();
        }
    }

    pub fn drop_connections(&self) {
        let fresh = self.shared.stop.child_token();
        mem::replace(&mut self.traffic().connections, fresh).cancel();
    }

    /// Asks the hook about every call before it is applied. The hook may use the simulator, but a
    /// clone that it owns keeps the simulator running until [`Simulator::clear_hook`].
    pub fn set_hook(&self, hook: impl FnMut(&Call) -> Fault + Send + 'static) {
        self.traffic().hook = Some(Arc::new(Mutex::new(hook)));
    }

    pub fn clear_hook(&self) {
        self.traffic().hook = None;
    }

    /// Queues a fault for one call of this method. It overrules the hook.
    pub fn fault_next(&self, method: &str, fault: Fault) {
        let queued = (method.to_owned(), fault);
        self.traffic().queued_faults.push_back(queued);
    }

    pub fn held(&self) -> usize {
        self.traffic().held.len()
    }

    /// Applies the held calls, oldest first, and answers those whose socket is still open.
    pub fn release_held(&self) {
        let held = mem::take(&mut self.traffic().held);
        for request in held {
            self.shared.finish(request, &Fault::None);
        }
    }

    /// Releases one held call, counting from the oldest.
    pub fn release_one_held(&self, index: usize) {
        let request = self.traffic().held.remove(index);
        self.shared.finish(request, &Fault::None);
    }

    pub fn discard_held(&self) {
        self.traffic().held.clear();
    }

    /// Tells the observer the place, user, and levels before and after, of each change by RPC. It
    /// runs once the whole call is applied and before the reply. It may use the simulator, except
    /// to release held calls.
    pub fn on_change(
        &self,
        observer: impl FnMut(&Place, &str, Option<&str>, Option<&str>) + Send + 'static,
    ) {
        self.traffic().on_change = Some(Arc::new(Mutex::new(observer)));
    }

    /// Shows the observer each call with its reply frame, just before that is sent.
    pub fn on_reply(&self, observer: impl FnMut(&Call, &Value) + Send + 'static) {
        self.traffic().on_reply = Some(Arc::new(Mutex::new(observer)));
    }
}
