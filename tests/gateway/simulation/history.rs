//! One history: its faults, its own record of who gave what, and what must hold at its end.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use crate::support::*;

pub const USERS: [&str; 3] = ["bob", "carol", "eve@external"];
/// Longer than `juju.settle` and any claim's `ttl`.
pub const AN_HOUR: u64 = 3600;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub histories: u64,
    pub requests: u64,
    pub faults: u64,
    pub crashes: u64,
    pub late_arrivals: u64,
    pub hand_changes: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.histories += other.histories;
        self.requests += other.requests;
        self.faults += other.faults;
        self.crashes += other.crashes;
        self.late_arrivals += other.late_arrivals;
        self.hand_changes += other.hand_changes;
    }
}

pub struct Site {
    pub id: String,
    pub place: Place,
    /// From no access up. Levels are handled as indexes into it.
    pub ladder: [Option<&'static str>; 4],
}

/// What the history knows of a grant, without asking the gateway.
#[derive(Clone, Copy, Default)]
pub struct Truth {
    /// The level that was given by hand and is still owed to the user.
    pub outside: usize,
    /// The highest level that a claim may hold or a late change may bring. A hand grant at or below
    /// it counts as the gateway's, which is a stated limit, so none is made.
    pub ceiling: usize,
    /// Given by hand, and perhaps not yet read.
    pub unseen: bool,
}

/// What the simulator's hooks share with the history.
#[derive(Default)]
pub struct Shared {
    pub truth: BTreeMap<(Place, String), Truth>,
    pub tally: Tally,
    violations: Vec<String>,
}

pub struct History<'a> {
    pub app: &'a mut TestApp,
    pub rng: Rng,
    pub sites: [Site; 2],
    pub shared: Arc<Mutex<Shared>>,
    pub log: Vec<String>,
}

fn rank(level: Option<&str>) -> usize {
    match level {
        None => 0,
        Some("read") => 1,
        Some("admin") => 3,
        Some(_) => 2,
    }
}

impl<'a> History<'a> {
    pub fn new(app: &'a mut TestApp, seed: u64) -> Self {
        let (model, url) = (format!("m{seed}"), format!("alice/m{seed}.db"));
        app.juju.add_model("alice", &model);
        app.juju.add_offer(&url);
        let ladder = |middle| [None, Some("read"), Some(middle), Some("admin")];
        let sites = [
            Site {
                id: format!("model~prod~alice~{model}"),
                place: Place::model(&format!("alice/{model}")),
                ladder: ladder("write"),
            },
            Site {
                id: format!("offer~prod~alice~{model}~db"),
                place: Place::offer(&url),
                ladder: ladder("consume"),
            },
        ];
        let shared = Arc::new(Mutex::new(Shared::default()));
        let watcher = shared.clone();
        app.juju.on_change(move |place, user, before, after| {
            let mut shared = watcher.lock().unwrap();
            let truth = shared.truth.get(&(place.clone(), user.to_owned())).copied();
            if truth.is_none_or(|truth| rank(after) < truth.outside) {
                shared.violations.push(format!(
                    "{user} on {place:?} went from {before:?} to {after:?}"
                ));
            }
        });
        Self {
            app,
            rng: Rng::with_seed(seed),
            sites,
            shared,
            log: Vec::new(),
        }
    }

    pub fn tally(&self) -> Tally {
        self.shared.lock().unwrap().tally.clone()
    }

    pub fn truth<T>(&self, site: usize, user: &str, edit: impl FnOnce(&mut Truth) -> T) -> T {
        let key = (self.sites[site].place.clone(), user.to_owned());
        edit(self.shared.lock().unwrap().truth.entry(key).or_default())
    }

    pub fn live(&self, site: usize, user: &str) -> usize {
        rank(
            self.app
                .juju
                .level(&self.sites[site].place, user)
                .as_deref(),
        )
    }

    pub fn grants() -> impl Iterator<Item = (usize, &'static str)> {
        (0..2).flat_map(|site| USERS.map(|user| (site, user)))
    }

    pub async fn run(&mut self) {
        for (site, user) in Self::grants() {
            let level = [0, 0, 1, 1, 2, 3][self.rng.usize(..6)];
            self.set_by_hand(site, user, level);
        }
        for _ in 0..self.rng.usize(4..14) {
            self.step().await;
            self.require_no_violation();
        }
        self.finish().await;
        self.app.juju.destroy(&self.sites[0].place);
        self.shared.lock().unwrap().tally.histories += 1;
    }

    fn require_no_violation(&self) {
        let violations = self.shared.lock().unwrap().violations.clone();
        assert!(
            violations.is_empty(),
            "someone else's access was removed: {violations:?}"
        );
    }

    pub fn set_by_hand(&mut self, site: usize, user: &str, level: usize) {
        let Site { place, ladder, id } = &self.sites[site];
        let raises = level > self.live(site, user);
        self.app.juju.set_level(place, user, ladder[level]);
        self.log
            .push(format!("by hand: {id}~{user} = {:?}", ladder[level]));
        self.truth(site, user, |truth| {
            truth.outside = if raises {
                level
            } else {
                truth.outside.min(level)
            };
            truth.unseen |= raises;
        });
    }

    /// Gives some of the next calls to Juju a fault. A crash can follow any of them, which puts one
    /// before the intent, after it, between the raises and the lowerings, and before the result.
    pub fn plan_faults(&mut self) {
        let error = |code: &str| Fault::RefuseItems {
            indexes: vec![0],
            message: "simulated".into(),
            code: code.into(),
        };
        // A fault on the first read ends a request before it has done anything, so those are rarer.
        let plan = [(24, 16), (9, 5)].map(|(fault_odds, crash_odds)| {
            let calls = (0..self.rng.usize(..5)).map(|_| {
                let fault = match self.rng.usize(..fault_odds) {
                    0 => Fault::HangUpBefore,
                    1 => Fault::HangUpAfter,
                    2 => Fault::HangUpAfterItems(1),
                    3 => error(""),
                    4 => error("try again"),
                    5 | 6 => Fault::HangUpAndHold,
                    _ => Fault::None,
                };
                (fault, self.rng.usize(..crash_odds) == 0)
            });
            VecDeque::from_iter(calls)
        });
        let [mut reads, mut writes] = plan;
        self.log.push(format!(
            "  (fault, crash) for reads {reads:?}, and writes {writes:?}"
        ));
        let (shared, crash) = (self.shared.clone(), self.app.gateway().kill_switch());
        self.app.juju.set_hook(move |call| {
            let plan = if call.is_write() {
                &mut writes
            } else {
                &mut reads
            };
            let next = (!call.is_login()).then(|| plan.pop_front()).flatten();
            let (fault, crashes) = next.unwrap_or((Fault::None, false));
            if crashes {
                crash.cancel();
            }
            let fault = match fault {
                Fault::HangUpAndHold if !call.is_write() => Fault::None,
                fault => fault,
            };
            shared.lock().unwrap().tally.faults += u64::from(!matches!(fault, Fault::None));
            fault
        });
    }

    /// Ends the faults, and restarts the gateway if it crashed.
    pub async fn recover(&mut self) {
        if self.app.gateway().kill_switch().is_cancelled() {
            self.log.push("  crashed".into());
            self.shared.lock().unwrap().tally.crashes += 1;
            self.app.restart().await;
            self.app.juju.drop_connections();
        }
        self.app.juju.clear_hook();
    }

    pub fn land_a_late_call(&mut self) {
        if self.app.juju.held() > 0 {
            self.log.push("a held call lands".into());
            self.shared.lock().unwrap().tally.late_arrivals += 1;
            self.app
                .juju
                .release_one_held(self.rng.usize(..self.app.juju.held()));
        }
    }

    /// Lets every held call land or vanish inside the window, then lets the window pass.
    pub async fn calm_down(&mut self) {
        while self.app.juju.held() > 0 && self.rng.usize(..5) > 0 {
            self.land_a_late_call();
        }
        self.app.juju.discard_held();
        self.log.push("an hour passes".into());
        self.app.after(AN_HOUR).await;
    }

    pub async fn listed(&self, site: usize) -> Vec<Value> {
        let path = format!("/v1/grants?target_id={}", self.sites[site].id);
        serde_json::from_value(self.app.admin.all(&path).await).unwrap()
    }

    async fn finish(&mut self) {
        self.log.push("every claim is released".into());
        for grant in [self.listed(0).await, self.listed(1).await].concat() {
            for claim in grant["claims"].as_array().unwrap() {
                let text = |value: &Value| value.as_str().unwrap().to_owned();
                let (id, manager, set) = (
                    text(&grant["id"]),
                    text(&claim["manager"]),
                    text(&claim["set"]),
                );
                let released = self
                    .app
                    .admin
                    .delete(&format!("/v1/grants/{id}?manager={manager}&set={set}"))
                    .await;
                // It may have expired, or been withdrawn, since it was listed.
                assert!([200, 404].contains(&released.status), "{}", released.text);
            }
        }
        self.calm_down().await;
        self.require_no_violation();
        for (site, user) in Self::grants() {
            let owed = self.truth(site, user, |truth| truth.outside);
            assert_eq!(
                self.live(site, user),
                owed,
                "{user} on {} holds the wrong level",
                self.sites[site].id
            );
        }

        let writes = self.app.juju.counts().writes;
        for Site { id, .. } in &self.sites {
            let target = self
                .app
                .admin
                .act(&format!("/v1/targets/{id}/reconcile"))
                .await
                .ok();
            assert!(
                !column(&target["grants"], "state").contains("in_sync"),
                "a claim is left: {target}"
            );
        }
        self.app.after(AN_HOUR).await;
        assert_eq!(
            self.app.juju.counts().writes,
            writes,
            "a second pass wrote to Juju"
        );
    }
}
