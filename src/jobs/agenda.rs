//! The targets that one controller's worker has yet to take up, and which of them go together.

use std::collections::{HashMap, HashSet};

use tokio::time::Instant;

use crate::access::TargetKey;
use crate::ledger::{DueTarget, Urgency};
use crate::write::Place;

const TARGETS_PER_BATCH: usize = 100;
/// The ledger loads only the named users up to this many. One target can have more.
const GRANTS_PER_BATCH: usize = 256;

/// Each kind of work has room of its own, so that none waits behind another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Duty {
    Due(Urgency),
    /// Looking for a target on the other controllers, any of which may be stalled.
    Search {
        follows_expiry: bool,
    },
    Offboarding,
}

impl Duty {
    /// How many batches of each can run at once, in the order in which they start.
    pub const ROOM: [(Self, usize); 8] = [
        (Self::Due(Urgency::Expired), 16),
        (
            Self::Search {
                follows_expiry: true,
            },
            8,
        ),
        (Self::Due(Urgency::Overdue), 4),
        (Self::Due(Urgency::Lowering), 4),
        (Self::Offboarding, 2),
        (
            Self::Search {
                follows_expiry: false,
            },
            2,
        ),
        (Self::Due(Urgency::Raise), 2),
        (Self::Due(Urgency::Watch), 2),
    ];

    pub fn is_search(self) -> bool {
        matches!(self, Self::Search { .. })
    }

    fn is_expiry(self) -> bool {
        matches!(self, Self::Due(Urgency::Expired | Urgency::Overdue))
    }
}

struct Errand {
    key: TargetKey,
    duty: Duty,
    grants: usize,
    /// Its place in the line for the target's lock, while somebody else has that.
    place: Option<Place>,
}

#[derive(Default)]
pub(super) struct Agenda {
    /// Oldest first, and one for each target at most.
    waiting: Vec<Errand>,
    running: HashSet<TargetKey>,
    /// Targets whose work goes on whatever its backoff.
    early: HashSet<TargetKey>,
    /// Targets that are passed over until then.
    resting: HashMap<TargetKey, Instant>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub keys: Vec<TargetKey>,
    pub places: Vec<Place>,
    pub is_early: bool,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn add<'d>(&mut self, due: impl Iterator<Item = &'d DueTarget>, is_early: bool) {
        let mut new: HashMap<_, _> = due.map(|one| (&one.key, one)).collect();
        if is_early {
            self.early.extend(new.keys().copied().cloned());
        }
        for errand in &mut self.waiting {
            match (new.remove(&errand.key), &mut errand.duty) {
                (Some(due), Duty::Due(urgency)) => {
                    (*urgency, errand.grants) = (due.urgency.min(*urgency), due.grants);
                }
                (Some(due), Duty::Search { follows_expiry }) => {
                    *follows_expiry |= due.urgency == Urgency::Expired;
                }
                _ => {}
            }
        }
        let now = Instant::now();
        self.resting.retain(|_, until| now < *until);
        new.retain(|&key, _| !self.running.contains(key) && !self.resting.contains_key(key));
        self.waiting.extend(new.into_values().map(|due| Errand {
            key: due.key.clone(),
            duty: Duty::Due(due.urgency),
            grants: due.grants,
            place: None,
        }));
    }

    /// The oldest targets of this duty whose locks are free. Those that are passed stand in line.
    pub fn take(&mut self, duty: Duty, push_in: impl Fn(&TargetKey) -> Place) -> Option<Batch> {
        let (mut batch, mut grants) = (Batch::default(), 0_usize);
        let ready = self.waiting.extract_if(.., |errand| {
            let total = grants.saturating_add(errand.grants);
            if errand.duty != duty || (grants > 0 && total > GRANTS_PER_BATCH) {
                return false;
            }
            let place = errand.place.get_or_insert_with(|| push_in(&errand.key));
            let is_free = place.is_first();
            if is_free {
                grants = total;
            } else if duty.is_expiry() {
                place.press();
            } else if duty == Duty::Due(Urgency::Lowering) {
                place.press_unless_lowering();
            }
            is_free
        });
        for Errand { key, place, .. } in ready.take(TARGETS_PER_BATCH) {
            batch.is_early |= self.early.remove(&key);
            self.running.insert(key.clone());
            batch.keys.push(key);
            batch.places.extend(place);
        }
        (!batch.keys.is_empty()).then_some(batch)
    }

    /// A lock that there is no room to use must not be kept from requests.
    pub fn give_back_locks(&mut self, duty: Duty) {
        for errand in self.waiting.iter_mut().filter(|one| one.duty == duty) {
            errand.place.take_if(|place| place.is_first());
        }
    }

    /// A batch is over. A target that was made early while it ran goes again.
    pub fn end(&mut self, keys: Vec<TargetKey>, duty: Duty, strays: &[TargetKey]) {
        let follows_expiry = duty == Duty::Due(Urgency::Expired);
        let search = Duty::Search { follows_expiry };
        for key in keys {
            self.running.remove(&key);
            let is_stray = !duty.is_search() && strays.contains(&key);
            if is_stray {
                self.early.insert(key.clone());
            }
            if self.early.contains(&key) {
                self.waiting.push(Errand {
                    key,
                    duty: if is_stray { search } else { duty },
                    grants: 1,
                    place: None,
                });
            }
        }
    }

    pub fn rest(&mut self, keys: &[TargetKey], until: Instant) {
        for key in keys {
            self.early.remove(key);
            self.resting.insert(key.clone(), until);
        }
    }
}
