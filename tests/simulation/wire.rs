//! Standing between the gateway and Juju: bringing each mishap about at its call, and telling the
//! oracle what passed.

use std::sync::{Arc, Mutex};

use juju_access_gateway::simulator::Call;
use tokio_util::sync::CancellationToken;

use super::history::*;
use super::oracle::{Fate, Oracle, Order};
use crate::support::{Fault, Place, Value};

/// A level that a call changed: where, for whom, and to what.
type Stored = (Controller, Place, String, Option<String>);

pub struct Wire {
    pub oracle: Oracle,
    /// Has a lock of its own, since a late arrival stores levels while the wire is locked.
    stored: Arc<Mutex<Vec<Stored>>>,
    mishaps: Vec<Mishap>,
    kill_switch: CancellationToken,
    reads: usize,
    writes: usize,
}

fn message_and_code(complaint: Complaint, call: &Call) -> (String, String) {
    let (message, code) = match complaint {
        Complaint::Uncoded => ("the database is unwell", ""),
        Complaint::TryAgain => ("try again", "try again"),
        Complaint::SomethingElseNotFound if call.method == "ModifyOfferAccess" => {
            ("model \"alice/db\": not found", "not found")
        }
        Complaint::SomethingElseNotFound => ("settings \"e\" not found", "not found"),
    };
    (message.into(), code.into())
}

fn fault_for(trouble: Trouble, call: &Call) -> Fault {
    let indexes = vec![0];
    match trouble {
        Trouble::HangUpBefore => Fault::HangUpBefore,
        Trouble::HangUpAndHold if call.is_write() => Fault::HangUpAndHold,
        Trouble::HangUpAfterOneItem if call.is_write() => Fault::HangUpAfterItems(1),
        Trouble::HangUpAfter | Trouble::HangUpAndHold | Trouble::HangUpAfterOneItem => {
            Fault::HangUpAfter
        }
        Trouble::FailCall(complaint) => {
            let (message, code) = message_and_code(complaint, call);
            Fault::Fail { message, code }
        }
        Trouble::FailCallOnceStored(complaint) => {
            let (message, code) = message_and_code(complaint, call);
            Fault::FailAfter { message, code }
        }
        // These answer with a plain list, which has no room for an error.
        Trouble::FailItem(complaint) | Trouble::FailItemOnceStored(complaint)
            if call.items() == 0 || call.params.get("Filters").is_some() =>
        {
            fault_for(Trouble::FailCall(complaint), call)
        }
        Trouble::FailItem(complaint) => {
            let (message, code) = message_and_code(complaint, call);
            Fault::RefuseItems {
                indexes,
                message,
                code,
            }
        }
        Trouble::FailItemOnceStored(complaint) => {
            let (message, code) = message_and_code(complaint, call);
            Fault::RefuseItemsAfter {
                indexes,
                message,
                code,
            }
        }
        Trouble::Event(_) | Trouble::Crash | Trouble::StoreInstead(_) => Fault::None,
    }
}

fn fate_of(fault: &Fault, position: usize) -> Fate {
    match fault {
        Fault::None => Fate::Answered,
        Fault::StoreInstead { index, .. } if *index == position => Fate::Misstored,
        Fault::StoreInstead { .. } => Fate::Answered,
        Fault::RefuseItems { indexes, .. } | Fault::RefuseItemsAfter { indexes, .. } => {
            match indexes.contains(&position) {
                true => Fate::Failed,
                false => Fate::Answered,
            }
        }
        Fault::Fail { .. } | Fault::FailAfter { .. } => Fate::Failed,
        _ => Fate::Unanswered,
    }
}

impl Wire {
    /// The simulators' hooks hold the wire, until [`Wire::disconnect`].
    pub fn connect(oracle: Oracle) -> Arc<Mutex<Self>> {
        let simulators = Controller::BOTH.map(|at| (at, oracle.estate.juju(at).clone()));
        let stored = Arc::new(Mutex::new(Vec::new()));
        let wire = Arc::new(Mutex::new(Self {
            oracle,
            stored: stored.clone(),
            mishaps: Vec::new(),
            kill_switch: CancellationToken::new(),
            reads: 0,
            writes: 0,
        }));
        for (at, juju) in simulators {
            let (wire, stored) = (wire.clone(), stored.clone());
            juju.set_hook(move |call| wire.lock().unwrap().intercept(at, call));
            juju.on_change(move |place, user, _, after| {
                let change = (at, place.clone(), user.into(), after.map(String::from));
                stored.lock().unwrap().push(change);
            });
        }
        wire
    }

    pub fn disconnect(&self) {
        for controller in Controller::BOTH {
            let juju = self.oracle.estate.juju(controller);
            juju.clear_hook();
            juju.discard_held();
        }
    }

    pub fn arm(&mut self, mishaps: &[Mishap], kill_switch: CancellationToken) {
        (self.mishaps, self.kill_switch) = (mishaps.to_vec(), kill_switch);
        (self.reads, self.writes) = (0, 0);
    }

    pub fn disarm(&mut self) {
        self.mishaps.clear();
        self.report_moves(false);
    }

    /// Jobs that had nothing to do, and made no call, leave the ledger not worth reading.
    pub fn end_if_idle(&mut self) -> bool {
        self.reads + self.writes == 0 && self.oracle.end_if_idle()
    }

    pub fn happen(&mut self, event: Event) {
        self.report_moves(false);
        if self.oracle.estate.apply(event) {
            self.report_moves(true);
            self.oracle.note_event(event);
        }
    }

    fn report_moves(&mut self, are_late: bool) {
        let stored = std::mem::take(&mut *self.stored.lock().unwrap());
        for (at, place, user, level) in stored {
            self.oracle
                .judge_move(at, &place, &user, level.as_deref(), are_late);
        }
    }

    fn intercept(&mut self, at: Controller, call: &Call) -> Fault {
        if call.is_login() || call.is_ping() {
            return Fault::None;
        }
        self.report_moves(false);
        let now = match call.is_write() {
            true => Moment::Write(self.writes),
            false => Moment::Read(self.reads),
        };
        self.writes += usize::from(call.is_write());
        self.reads += usize::from(!call.is_write());
        let due = self.mishaps.iter().filter(|mishap| mishap.at == now);
        let mut call_trouble = None;
        for trouble in Vec::from_iter(due.map(|mishap| mishap.trouble)) {
            match trouble {
                Trouble::Event(event) => self.happen(event),
                Trouble::Crash => {
                    self.kill_switch.cancel();
                    self.oracle.note_trouble(trouble, true);
                }
                _ => call_trouble = Some(trouble),
            }
        }
        let items = call.params["changes"].as_array().into_iter().flatten();
        let mut orders = Vec::from_iter(items.map(|item| self.order(at, item)));
        for order in &mut orders {
            let estate = &self.oracle.estate;
            if let Some(stray) = order.take_if(|one| estate.site(one.key.0).home != at) {
                self.oracle.note_stray_order(stray);
            }
        }
        let fault = match call_trouble {
            Some(Trouble::StoreInstead(level)) => self.misstore(&orders, level),
            Some(trouble) => fault_for(trouble, call),
            None => Fault::None,
        };
        let (fault, call_trouble) = match fault {
            Fault::None => (self.refuse_stuck_raises(at, &orders), None),
            fault => (fault, call_trouble),
        };
        if let Some(trouble) = call_trouble {
            let hangs_up = fate_of(&fault, 0) == Fate::Unanswered;
            self.oracle.note_trouble(trouble, hangs_up);
        }
        for (position, order) in orders.iter().enumerate() {
            if let Some(order) = order {
                let fate = fate_of(&fault, position);
                self.oracle.note_order(*order, fate, call_trouble);
            }
        }
        if matches!(fault, Fault::HangUpAndHold) {
            self.oracle.note_held_call(at);
        }
        fault
    }

    /// None for an item about a target or user that histories leave alone.
    fn order(&self, at: Controller, item: &Value) -> Option<Order> {
        let estate = &self.oracle.estate;
        let site = match (item["model-tag"].as_str(), item.get("cloud-tag")) {
            (Some(tag), _) => Site::ALL
                .into_iter()
                .find(|site| estate.site(*site).uuid.as_deref() == tag.strip_prefix("model-"))?,
            (_, Some(_)) => Site::Cloud,
            _ if item.get("offer-url").is_some() => Site::Offer,
            _ => estate.site_at(at, &Place::Controller)?,
        };
        let key = estate.find_key(site, item["user-tag"].as_str()?.strip_prefix("user-")?)?;
        let is_raise = item["action"] == "grant";
        let to = site.rank(item["access"].as_str()) - usize::from(!is_raise);
        Some(Order { key, is_raise, to })
    }

    /// A revoke that goes wrong leaves no more than was there.
    fn misstore(&self, orders: &[Option<Order>], level: Level) -> Fault {
        let estate = &self.oracle.estate;
        let Some(&Some(Order { key, is_raise, to })) = orders.first() else {
            return Fault::None;
        };
        let level = level.min(if is_raise {
            key.0.top()
        } else {
            estate.level(key)
        });
        if level == to || !estate.is_active(key) || !estate.site(key.0).exists {
            return Fault::None;
        }
        let level = (level > 0).then(|| key.0.ladder()[level].to_owned());
        Fault::StoreInstead { index: 0, level }
    }

    fn refuse_stuck_raises(&self, at: Controller, orders: &[Option<Order>]) -> Fault {
        let estate = &self.oracle.estate;
        let is_stuck = |order: Order| order.is_raise && estate.is_stuck(order.key.0);
        let indexes = (0..orders.len()).filter(|index| orders[*index].is_some_and(is_stuck));
        let indexes = Vec::from_iter(indexes);
        let code = match estate.is_4(at) {
            _ if indexes.is_empty() => return Fault::None,
            true => "try again",
            false => "excessive contention",
        };
        Fault::RefuseItems {
            indexes,
            message: code.into(),
            code: code.into(),
        }
    }
}
