//! What a test sees of the calls, and how it slows, holds and fails them.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::call::{Call, Fault};
use super::costs::{Costs, FlatLatency, Latency};
use super::request::Request;
use super::{Place, Simulator, lock};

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
    /// Models that offer calls loaded to find their own, as Juju does before 4.
    pub models_loaded: usize,
    /// Calls that Juju's audit log would record. The first such call of a connection brings all its
    /// earlier ones with it.
    pub audit_logged: usize,
    /// `UserInfo` calls that name nobody.
    pub listings_of_everyone: usize,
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
    pub open_connections: Gauge,
    pub counts: Counts,
    pub costs: Option<Costs>,
    pub flat_latency: FlatLatency,
    pub method_latency: HashMap<String, Latency>,
    pub held: Vec<Request>,
    pub hook: Callback<Hook>,
    pub on_change: Callback<ChangeObserver>,
    pub on_reply: Callback<ReplyObserver>,
    recording: bool,
    calls: Vec<Call>,
    in_flight: Gauge,
    queued_faults: VecDeque<(String, Fault)>,
}

impl Traffic {
    pub fn new(stop: &CancellationToken) -> Self {
        Self {
            connections: stop.child_token(),
            recording: true,
            ..Self::default()
        }
    }

    pub fn count(&mut self, call: &Call) -> Option<Presence> {
        if self.recording {
            self.calls.push(call.without_password());
        }
        self.counts.logins += usize::from(call.is_login());
        if call.is_login() || call.is_ping() {
            return None;
        }
        self.counts.calls += 1;
        self.counts.listings_of_everyone += usize::from(call.lists_everyone());
        if call.is_write() {
            self.counts.writes += 1;
            self.counts.write_items += call.items();
        }
        let in_flight = self.in_flight.enter();
        self.counts.most_in_flight = self.counts.most_in_flight.max(self.in_flight.read());
        Some(in_flight)
    }

    pub fn take_fault(&mut self, call: &Call) -> Option<Fault> {
        let mut methods = self.queued_faults.iter().map(|(method, _)| method);
        let index = methods.position(|method| *method == call.method)?;
        self.queued_faults.remove(index).map(|(_, fault)| fault)
    }
}

/// Counts the things that hold one of its [`Presence`]s.
#[derive(Default)]
pub(super) struct Gauge(Arc<AtomicUsize>);

pub(super) struct Presence(Arc<AtomicUsize>);

impl Gauge {
    pub fn enter(&self) -> Presence {
        self.0.fetch_add(1, Ordering::Relaxed);
        Presence(self.0.clone())
    }

    pub fn read(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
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

    /// Websockets that are open now, logged in or not.
    pub fn open_connections(&self) -> usize {
        self.traffic().open_connections.read()
    }

    /// Makes calls take as long as they do on a real controller. The items of a change are then
    /// applied one by one, and on Juju 4 they stop when the socket closes.
    pub fn set_costs(&self, costs: Costs) {
        self.traffic().costs = Some(costs);
    }

    /// Delays each call before it is applied, all at once. An item is one element of its bulk array.
    pub fn set_latency(&self, per_call: Duration, per_item: Duration) {
        self.traffic().flat_latency.latency = Latency { per_call, per_item };
    }

    /// Adds a delay to one method, such as `ModifyOfferAccess`. Its items are then applied as under
    /// [`Simulator::set_costs`], but calls do not slow each other. Two zeros end it.
    pub fn set_method_latency(&self, method: &str, per_call: Duration, per_item: Duration) {
        let latencies = &mut self.traffic().method_latency;
        if per_call.is_zero() && per_item.is_zero() {
            latencies.remove(method);
        } else {
            latencies.insert(method.to_owned(), Latency { per_call, per_item });
        }
    }

    /// Makes all calls queue for one lock to pay their cost per item.
    pub fn serialise_items(&self, on: bool) {
        self.traffic().flat_latency.serialised = on;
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
            request.complete(&self.shared);
        }
    }

    /// Releases one held call, counting from the oldest.
    pub fn release_one_held(&self, index: usize) {
        let request = self.traffic().held.remove(index);
        request.complete(&self.shared);
    }

    pub fn discard_held(&self) {
        self.traffic().held.clear();
    }

    /// Tells the observer the place, user, and levels before and after, of each change by RPC. It
    /// runs before the reply: once the whole call is applied, or after each item where those are
    /// applied one by one. It may use the simulator, except to release held calls.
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
