//! The calls so far, and the delays, faults and observers that a test has set.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::call::{Call, Fault};
use super::costs::{Costs, FlatLatency, Latency};
use super::jaas::state::RelationChange;
use super::place::Place;
use super::request::Request;
use super::sync::{Gauge, Presence};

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
type RelationObserver = dyn FnMut(&RelationChange) + Send;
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
    pub on_relation: Callback<RelationObserver>,
    pub on_reply: Callback<ReplyObserver>,
    pub recording: bool,
    pub calls: Vec<Call>,
    in_flight: Gauge,
    pub queued_faults: VecDeque<(String, Fault)>,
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
