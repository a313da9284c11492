//! Calls that got no answer, and that reads show Juju to be working through still.
//!
//! Sending their changes again would do no harm, but would double the load that made them late.
//! So this is kept only in memory.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::access::{Finding, Level, Snapshot, TargetKey, UserName};
use crate::backend::Order;
use crate::runtime::Guarded;

/// The longest that a call may show no progress, and still be waited for.
const LONGEST_LULL: Duration = Duration::from_secs(10);
/// Its changes have by then been sent again, or their work has ended in another way.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(in crate::juju) struct Stragglers(Guarded<Vec<Straggler>>);

struct Straggler {
    /// Where each change that has not been seen yet leads, by target and user's key.
    missing: HashMap<TargetKey, HashMap<UserName, Option<Level>>>,
    sent_at: Instant,
    /// Until when its latest progress vouches for it.
    expected_until: Option<Instant>,
}

impl Stragglers {
    pub(super) fn add<'o>(&self, orders: impl Iterator<Item = &'o Order<'o>>, sent_at: Instant) {
        let mut missing = HashMap::<_, HashMap<_, _>>::new();
        for Order {
            target, user, step, ..
        } in orders
        {
            let users = missing.entry(target.key.clone()).or_default();
            users.insert(target.naming.key(user), step.destination());
        }
        let mut calls = self.0.lock();
        calls.retain(|call| !call.missing.is_empty() && call.sent_at.elapsed() < FORGOTTEN_AFTER);
        calls.push(Straggler {
            missing,
            sent_at,
            expected_until: None,
        });
    }

    pub fn note(&self, snapshot: &Snapshot) {
        for call in self.0.lock().iter_mut() {
            let key = &snapshot.target.key;
            let Some(users) = call.missing.get_mut(key) else {
                continue;
            };
            let landed = users.extract_if(|user, destination| {
                let found = snapshot.finding(user);
                !matches!(found, Finding::Unknown(_)) && found.level() == *destination
            });
            if landed.count() > 0 {
                // Each change so far has taken less than this.
                let lull = (call.sent_at.elapsed() / 2).min(LONGEST_LULL);
                call.expected_until = Some(Instant::now() + lull);
            }
            if users.is_empty() {
                call.missing.remove(key);
            }
        }
    }

    /// The positions of the orders that such a call is about to carry out. The others take their
    /// grants over from it.
    pub(super) fn still_coming(&self, orders: &[Order<'_>]) -> HashSet<usize> {
        let (mut coming, now) = (HashSet::new(), Instant::now());
        for call in self.0.lock().iter_mut() {
            let is_moving = call.expected_until.is_some_and(|until| now < until);
            for (
                index,
                Order {
                    target, user, step, ..
                },
            ) in orders.iter().enumerate()
            {
                let Some(users) = call.missing.get_mut(&target.key) else {
                    continue;
                };
                let user = target.naming.key(user);
                if is_moving && users.get(&user) == Some(&step.destination()) {
                    coming.insert(index);
                } else if users.remove(&user).is_some() && users.is_empty() {
                    call.missing.remove(&target.key);
                }
            }
        }
        coming
    }
}
