//! How a test watches the calls, and slows, holds and fails them.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;

use super::call::{Call, Fault};
use super::costs::{Costs, Latency};
use super::handle::Simulator;
use super::jaas::state::RelationChange;
use super::place::Place;
use super::sync::lock;
use super::traffic::{Counts, Traffic};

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

    /// The same for each of a user's own relations on JAAS, whether or not it moves their level.
    pub fn on_relation(&self, observer: impl FnMut(&RelationChange) + Send + 'static) {
        self.traffic().on_relation = Some(Arc::new(Mutex::new(observer)));
    }

    /// Shows the observer each call with its reply frame, just before that is sent.
    pub fn on_reply(&self, observer: impl FnMut(&Call, &Value) + Send + 'static) {
        self.traffic().on_reply = Some(Arc::new(Mutex::new(observer)));
    }
}
