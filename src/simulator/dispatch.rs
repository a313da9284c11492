//! The life of a call: it is counted, perhaps given a fault, delayed, applied and answered.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::call::{Call, Fault};
use super::connection::Connection;
use super::job::Job;
use super::request::Request;
use super::rpc::Started;
use super::shared::Shared;
use super::sync::lock;
use super::wire::{Error, Outcome, wrap};

impl Shared {
    pub(super) fn receive(self: &Arc<Self>, connection: &Arc<Connection>, id: u64, call: Call) {
        let arrival = Instant::now();
        let is_logged_in = lock(&connection.session).user.is_some();
        let mut traffic = lock(&self.traffic);
        let in_flight = traffic.count(&call);
        if is_logged_in {
            traffic.counts.audit_logged += lock(&connection.audit).record(&call);
        }
        let (queued, hook) = (traffic.take_fault(&call), traffic.hook.clone());
        drop(traffic);
        let hooked = hook.map(|hook| lock(&hook)(&call.without_password()));

        let request = Request {
            call,
            fault: queued.or(hooked).unwrap_or(Fault::None),
            connection: connection.clone(),
            id,
            in_flight,
        };
        match request.fault {
            Fault::HangUpBefore => connection.hang_up(),
            Fault::Hold => lock(&self.traffic).held.push(request),
            Fault::HangUpAndHold => {
                lock(&self.traffic).held.push(request);
                connection.hang_up();
            }
            _ => self.schedule(request, arrival),
        }
    }

    fn schedule(self: &Arc<Self>, request: Request, arrival: Instant) {
        let mut traffic = lock(&self.traffic);
        let due = traffic.flat_latency.due(&request.call);
        let latency = traffic.method_latency.get(&request.call.method).copied();
        let costs = traffic.costs;
        drop(traffic);
        if costs.is_some() || latency.is_some() {
            let job = Job::new(request, costs, latency.unwrap_or_default());
            self.pace(job, due.unwrap_or(arrival));
        } else if let Some(due) = due {
            // A task of its own, so that the call is applied even if its client has gone.
            let shared = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep_until(due.into()).await;
                request.complete(&shared);
            });
        } else {
            request.complete(self);
        }
    }
}

impl Request {
    /// Applies the whole call in one step, and answers it.
    pub fn complete(self, shared: &Shared) {
        let (outcome, _) = shared.act(|world| match self.start(world)? {
            Started::Answered(response) => Ok(response),
            Started::Changing(mut batch) => {
                while batch.look_up_next(world, &self.call) {}
                loop {
                    if let Some(outcome) = batch.apply_next(world, &self.call, &self.fault) {
                        break outcome;
                    }
                }
            }
        });
        self.answer(shared, outcome);
    }

    pub fn answer(self, shared: &Shared, outcome: Outcome) {
        drop(self.in_flight);
        let outcome = match &self.fault {
            Fault::HangUpAfter | Fault::HangUpAfterItems(_) => return self.connection.hang_up(),
            Fault::ApplyAndStall => return,
            Fault::FailAfter { message, code } => Err(Error::coded(message, code)),
            fault => outcome.map(|response| refuse_items(response, fault)),
        };
        let frame = reply(self.id, outcome);
        let observer = lock(&shared.traffic).on_reply.clone();
        if let Some(observer) = observer {
            lock(&observer)(&self.call.without_password(), &frame);
        }
        self.connection.send(frame.to_string());
    }
}

fn refuse_items(mut response: Value, fault: &Fault) -> Value {
    if let Some(Value::Array(results)) = response.get_mut("results") {
        for (index, result) in results.iter_mut().enumerate() {
            if let Some(error) = fault.refusal(index) {
                *result = error.into_item();
            }
        }
    }
    response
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
