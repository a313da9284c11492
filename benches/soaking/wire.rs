//! Standing between the gateways and Juju: faulting some calls, and telling the oracle what passed.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use juju_access_gateway::simulator::{Call, Fault, Place};
use serde_json::Value;

use crate::estate::{CONTROLLERS, Estate, GrantKey, Target};
use crate::oracle::Oracle;
use crate::soak::{Soak, some_time};

/// One in so many meets a fault.
const WRITES_PER_FAULT: u32 = 16;
const READS_PER_FAULT: u32 = 150;
/// One write in so many begins a spell in which Juju puts off every raise on its target.
const WRITES_PER_STUCK_SPELL: u32 = 200;
/// A call that was held has landed by then.
const LATE_CALL_LANDS: Duration = Duration::from_secs(4);

/// One item of a change.
struct Order {
    key: GrantKey,
    is_raise: bool,
}

struct Wire {
    controller: usize,
    estate: Arc<Estate>,
    oracle: Arc<Mutex<Oracle>>,
    /// A target, and until when.
    stuck: Option<(usize, Instant)>,
    last_late_call: Option<Instant>,
}

pub fn connect(soak: &Soak) {
    for (controller, juju) in soak.estate.controllers.iter().enumerate() {
        let (estate, oracle) = (soak.estate.clone(), soak.oracle.clone());
        let mut wire = Wire {
            controller,
            estate: estate.clone(),
            oracle: oracle.clone(),
            stuck: None,
            last_late_call: None,
        };
        juju.set_hook(move |call| wire.intercept(call));
        let (own_estate, own_oracle) = (estate.clone(), oracle.clone());
        juju.on_relation(move |change| {
            let key = find(&own_estate, controller, &change.user, |one| {
                one.place == change.place
            });
            if let Some(key) = key.filter(|_| !change.is_added) {
                let rank = own_estate.targets[key.target].rank(Some(change.level));
                own_oracle.lock().unwrap().removed(key, rank);
            }
        });
        juju.on_change(move |place, user, before, after| {
            if let Some(key) = find(&estate, controller, user, |target| target.place == *place) {
                let target = &estate.targets[key.target];
                let mut oracle = oracle.lock().unwrap();
                oracle.moved(key, target.rank(before), target.rank(after));
            }
        });
    }
}

/// None for a bystander, whose grants are checked by themselves.
fn find(
    estate: &Estate,
    controller: usize,
    user: &str,
    is_it: impl Fn(&Target) -> bool,
) -> Option<GrantKey> {
    let mut targets = estate.targets.iter();
    let target = targets.position(|target| target.controller == controller && is_it(target))?;
    let is_player = user.contains('@') == estate.targets[target].is_on_jaas;
    let user = estate.user_named(user).filter(|_| is_player)?;
    Some(GrantKey { target, user })
}

fn lost_answer(call: &Call) -> (&'static str, Fault) {
    match fastrand::u8(..if call.is_write() { 8 } else { 3 }) {
        0 => ("socket lost before the call", Fault::HangUpBefore),
        1 => ("socket lost after the call", Fault::HangUpAfter),
        2 => ("slow answer", Fault::Hold),
        3 => ("socket lost after one item", Fault::HangUpAfterItems(1)),
        4 => ("stored and never answered", Fault::ApplyAndStall),
        _ => ("late arrival", Fault::HangUpAndHold),
    }
}

fn error(call: &Call, may_refuse: bool) -> (String, Fault) {
    let (complaint, message, code) = match fastrand::u8(..if may_refuse { 3 } else { 1 }) {
        0 => ("`try again`", "try again", "try again"),
        1 => ("uncoded error", "the database is unwell", ""),
        _ => (
            "`not found` about something else",
            match call.method.as_str() {
                "ModifyOfferAccess" => "model \"admin/web\": not found",
                _ => "settings \"e\" not found",
            },
            "not found",
        ),
    };
    let (message, code) = (message.to_owned(), code.to_owned());
    // The other calls answer with a plain list, which has no room for an item's error.
    let has_items = call.items() > 0 && call.params.get("Filters").is_none();
    let item = (has_items && fastrand::bool()).then(|| vec![fastrand::usize(..call.items())]);
    let is_stored = call.is_write() && fastrand::bool();
    let fault = match (item, is_stored) {
        (None, false) => Fault::Fail { message, code },
        (None, true) => Fault::FailAfter { message, code },
        (Some(indexes), false) => Fault::RefuseItems {
            indexes,
            message,
            code,
        },
        (Some(indexes), true) => Fault::RefuseItemsAfter {
            indexes,
            message,
            code,
        },
    };
    let when = if is_stored { " after storing" } else { "" };
    (format!("{complaint}{when}"), fault)
}

impl Wire {
    fn intercept(&mut self, call: &Call) -> Fault {
        if call.is_login() || call.is_ping() {
            return Fault::None;
        }
        let lists = ["changes", "tuples"]
            .map(|name| call.params[name].as_array().filter(|_| call.is_write()));
        let items = Vec::from_iter(lists.into_iter().flatten().flatten());
        let orders = Vec::from_iter(items.iter().map(|item| self.order(call, item)));
        let fault = self.draw(call, &orders);
        let mut oracle = self.oracle.lock().unwrap();
        oracle.count(
            "Calls to Juju",
            if call.is_write() { "writes" } else { "reads" },
        );
        for (index, (item, order)) in items.iter().zip(&orders).enumerate() {
            if let Some(Order { key, .. }) = order {
                let fault = fault.as_ref().map(|(_, fault)| fault);
                let note = format!(
                    "{} gets {item} as item {index}, fault {fault:?}",
                    call.method
                );
                oracle.grant(*key).stir(note);
            }
        }
        let Some((name, fault)) = fault else {
            return Fault::None;
        };
        if call.is_write() {
            oracle.count("Faults in writes", name);
        } else {
            let (at, method) = (CONTROLLERS[self.controller].0, &call.method);
            oracle
                .disturbances
                .note(format!("{method} on {at}: {name}"));
            oracle.count("Faults in reads", name);
        }
        fault
    }

    fn order(&self, call: &Call, item: &Value) -> Option<Order> {
        let mut fields = ["model-tag", "offer-url", "cloud-tag", "target_object"].into_iter();
        let tag = fields.find_map(|field| item[field].as_str());
        let is_it = |target: &Target| match tag {
            Some(_) => target.tag.as_deref() == tag,
            None => target.place == Place::Controller,
        };
        let user = item["user-tag"]
            .as_str()
            .or(item["object"].as_str())?
            .strip_prefix("user-")?;
        Some(Order {
            key: find(&self.estate, self.controller, user, is_it)?,
            is_raise: item["action"] == "grant" || call.method == "AddRelation",
        })
    }

    fn draw(&mut self, call: &Call, orders: &[Option<Order>]) -> Option<(String, Fault)> {
        let calls_per_fault = if call.is_write() {
            WRITES_PER_FAULT
        } else {
            READS_PER_FAULT
        };
        if fastrand::u32(..calls_per_fault) > 0 {
            return self.put_off_stuck_raises(orders);
        }
        if fastrand::bool() {
            return Some(error(call, self.may_refuse(orders)));
        }
        let (name, fault) = lost_answer(call);
        if call.is_write() && matches!(fault, Fault::Hold | Fault::HangUpAndHold) {
            self.last_late_call = Some(Instant::now());
        }
        Some((name.to_owned(), fault))
    }

    /// A refused raise is not tried again. If it was to mend what a late revoke did, the grant is
    /// rightly left as drift, at a level that the oracle could not know.
    fn may_refuse(&self, orders: &[Option<Order>]) -> bool {
        let oracle = self.oracle.lock().unwrap();
        let may_be_overtaken = oracle.disturbed_by > 0
            || self
                .last_late_call
                .is_some_and(|at| at.elapsed() < LATE_CALL_LANDS);
        let mut raises = orders.iter().flatten().filter(|order| order.is_raise);
        raises.all(|Order { key, .. }| {
            !may_be_overtaken && self.estate.live(*key) >= oracle.grants[key].wanted()
        })
    }

    fn put_off_stuck_raises(&mut self, orders: &[Option<Order>]) -> Option<(String, Fault)> {
        let first = orders.iter().flatten().next()?;
        if fastrand::u32(..WRITES_PER_STUCK_SPELL) == 0 {
            self.stuck = Some((first.key.target, Instant::now() + some_time(1000..5000)));
        }
        let (target, _) = self.stuck.filter(|(_, until)| Instant::now() < *until)?;
        let is_stuck = |order: &Order| order.is_raise && order.key.target == target;
        let indexes =
            (0..orders.len()).filter(|index| orders[*index].as_ref().is_some_and(is_stuck));
        let indexes = Vec::from_iter(indexes);
        let code = match CONTROLLERS[self.controller]
            .1
            .is_none_or(|release| release.starts_with('4'))
        {
            _ if indexes.is_empty() => return None,
            true => "try again",
            false => "excessive contention",
        };
        let (message, code) = (code.to_owned(), code.to_owned());
        Some((
            "stuck raise".into(),
            Fault::RefuseItems {
                indexes,
                message,
                code,
            },
        ))
    }
}
