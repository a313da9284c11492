//! How long calls take. Numbers are milliseconds, and `docs/simulator.md` says where each is from.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::call::Call;
use super::world::Lookups;

/// The costs measured on a real API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Costs {
    /// Juju 3.6.20
    Juju3,
    /// Juju 4.0.8
    Juju4,
}

/// On Juju 4, the time to find one user's level among so many users.
const USER_LOOKUP_ON_4: [(f64, f64); 4] =
    [(0.0, 0.15), (500.0, 0.76), (2000.0, 2.6), (4000.0, 6.125)];

fn millis(amount: f64) -> Duration {
    Duration::from_secs_f64(amount / 1000.0)
}

fn user_lookup_on_4(population: usize) -> f64 {
    let population = population as f64;
    let inner_points = USER_LOOKUP_ON_4[1..3].iter();
    let segment = inner_points
        .filter(|(users, _)| population > *users)
        .count();
    let ((x0, y0), (x1, y1)) = (USER_LOOKUP_ON_4[segment], USER_LOOKUP_ON_4[segment + 1]);
    y0 + (population - x0) * (y1 - y0) / (x1 - x0)
}

impl Costs {
    fn pick(self, on_3: f64, on_4: f64) -> f64 {
        match self {
            Self::Juju3 => on_3,
            Self::Juju4 => on_4,
        }
    }

    /// Any call but a change, by what it had to do, on a controller with so many users.
    pub(super) fn of_read(
        self,
        call: &Call,
        response: &Value,
        lookups: Lookups,
        population: usize,
    ) -> Duration {
        let length = |list: &Value| list.as_array().map_or(0, Vec::len);
        let results = response["results"].as_array().into_iter().flatten();
        let users =
            results.map(|entry| length(&entry["users"]) + length(&entry["result"]["users"]));
        let users = users.sum::<usize>() as f64;
        let (items, results) = (call.items() as f64, length(&response["results"]) as f64);
        let per_model_user = self.pick(0.56, 0.013);
        let cost = match call.method.as_str() {
            "Ping" => 0.2,
            "Login" => self.pick(19.0, 20.0),
            "ModelInfo" => items * self.pick(8.0, 1.4) + users * per_model_user,
            "ListApplicationOffers" | "FindApplicationOffers" | "ApplicationOffers" => {
                lookups.count as f64 * self.pick(7.0, 3.0) + users * self.pick(0.2, 0.0)
            }
            "UserInfo" | "GetControllerAccess" => {
                self.pick(results, 0.85 + results * user_lookup_on_4(population))
            }
            // The rest were not measured. They pay for their users as the nearest call does.
            "ModelUserInfo" => items + results * per_model_user,
            "CloudInfo" => items + users * self.pick(0.2, 0.013),
            _ => 1.0,
        };
        millis(cost) + self.of_walk(lookups)
    }

    /// The models that an offer call passes on the way to its own.
    pub(super) fn of_walk(self, lookups: Lookups) -> Duration {
        let passed = lookups.models_loaded.saturating_sub(lookups.count);
        millis(passed as f64 * self.pick(0.6, 0.0))
    }

    /// A change, before its first item.
    pub(super) fn of_starting_a_change(self) -> Duration {
        millis(self.pick(2.0, 1.2))
    }

    pub(super) fn of_item(self, call: &Call) -> Duration {
        millis(match call.facade.as_str() {
            "ApplicationOffers" => self.pick(5.5, 1.75),
            _ => self.pick(4.8, 1.0),
        })
    }

    /// How many times as long an item takes while so many changes are under way.
    pub(super) fn slowdown(self, changes: usize) -> f64 {
        let changes = changes.max(1) as f64;
        // Five chunks take 0.6 times as long as one call on 3. On 4 they queue for one writer and
        // also get in each other's way: 2.1 times as long, and 3 times with twenty.
        let against_one_call_on_4 = (1.0 + 0.68 * changes.ln()).min(3.0);
        self.pick((changes + 1.0) / 2.0, changes * against_one_call_on_4)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Latency {
    pub per_call: Duration,
    pub per_item: Duration,
}

impl Latency {
    pub fn of_items(self, call: &Call) -> Duration {
        self.per_item * u32::try_from(call.items()).unwrap_or(u32::MAX)
    }
}

/// An invented profile: the same delay for every method.
#[derive(Default)]
pub(super) struct FlatLatency {
    pub latency: Latency,
    pub serialised: bool,
    busy_until: Option<Instant>,
}

impl FlatLatency {
    /// When the call is done, unless that is at once. The controller-wide lock is kept as the time
    /// at which it is next free, so costs finer than the timer's tick still add up.
    pub fn due(&mut self, call: &Call) -> Option<Instant> {
        let cost = self.latency.of_items(call);
        if self.latency.per_call.is_zero() && cost.is_zero() {
            return None;
        }
        let start = Instant::now() + self.latency.per_call;
        if !self.serialised || cost.is_zero() {
            return Some(start + cost);
        }
        self.busy_until = Some(self.busy_until.map_or(start, |busy| busy.max(start)) + cost);
        self.busy_until
    }
}
