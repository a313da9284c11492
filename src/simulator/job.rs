//! A call that takes time, and how far it has got. `pacing.rs` runs it.

use std::sync::OnceLock;
use std::sync::mpsc::Sender;
use std::time::Instant;

use super::changes::Batch;
use super::costs::{Costs, Latency};
use super::request::Request;
use super::sync::Presence;
use super::wire::Outcome;

/// The way to the thread, which starts with the first job and ends with the simulator.
#[derive(Default)]
pub(super) struct Pacer(pub OnceLock<Sender<(Instant, Job)>>);

pub(super) struct Job {
    pub request: Request,
    pub costs: Option<Costs>,
    pub latency: Latency,
    pub stage: Stage,
}

/// What a job does when it is next due.
pub(super) enum Stage {
    Start,
    LookUp(Change),
    Apply(Change),
    Answer(Outcome),
}

pub(super) struct Change {
    pub batch: Batch,
    pub _under_way: Presence,
}

impl Job {
    pub fn new(request: Request, costs: Option<Costs>, latency: Latency) -> Self {
        Self {
            request,
            costs,
            latency,
            stage: Stage::Start,
        }
    }
}
