//! The three simulated controllers, with their targets and users, and which caller may name which.
//!
//! Most are shared by all callers. The admins' routes act on every manager's claims at once, so
//! they are used only on a user or target that one caller keeps to itself.

use std::collections::BTreeSet;
use std::time::Duration;

use juju_access_gateway::simulator::{Dialect, Place, Simulator};

pub const CALLERS: usize = 16;
/// Each one's name, and its release of Juju unless it is JAAS.
pub const CONTROLLERS: [(&str, Option<&str>); 3] = [
    ("three", Some("3.6.20")),
    ("four", Some("4.0.8")),
    ("jaas", None),
];
/// So many have no domain and are named on Juju, and as many again have one and are named on JAAS.
const USERS: usize = 3 * CALLERS;
/// Requests name only the users on duty, so that each grant is also left alone for long stretches:
/// a wrong level then has time to show, and a change by hand cannot be mistaken for the gateway's.
const ON_DUTY: usize = 12;
const SHIFT: Duration = Duration::from_secs(3);

/// A position on a target's ladder. Zero is no access.
pub type Rank = usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantKey {
    pub target: usize,
    pub user: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NamedBy {
    Everyone,
    Caller(usize),
    /// The gateway must leave it as it was.
    Nobody,
}

pub struct Target {
    pub id: String,
    pub controller: usize,
    pub place: Place,
    /// How a change on the wire names it.
    pub tag: Option<String>,
    pub is_on_jaas: bool,
    pub named_by: NamedBy,
}

pub struct User {
    pub name: String,
    pub named_by: NamedBy,
}

pub struct Estate {
    pub controllers: Vec<Simulator>,
    pub targets: Vec<Target>,
    pub users: Vec<User>,
}

impl Target {
    fn ladder(&self) -> &'static [&'static str] {
        match self.place {
            Place::Model(_) => &["read", "write", "admin"],
            Place::Offer(_) => &["read", "consume", "admin"],
            Place::Cloud(_) => &["add-model", "admin"],
            Place::Controller if self.is_on_jaas => &["superuser"],
            Place::Controller => &["login", "superuser"],
        }
    }

    pub fn top(&self) -> Rank {
        self.ladder().len()
    }

    pub fn level(&self, rank: Rank) -> Option<&'static str> {
        rank.checked_sub(1).map(|index| self.ladder()[index])
    }

    pub fn rank(&self, level: Option<&str>) -> Rank {
        let index = self.ladder().iter().position(|rung| Some(*rung) == level);
        index.map_or(0, |index| index + 1)
    }
}

fn add_targets(controller: usize, juju: &Simulator) -> Vec<Target> {
    let at = CONTROLLERS[controller].0;
    let target = |id, place, tag, named_by| Target {
        id,
        controller,
        place,
        tag,
        is_on_jaas: juju.is_jaas(),
        named_by,
    };
    let model = |name: &str, uuid: Option<String>, named_by| {
        let place = Place::model(&format!("admin/{name}"));
        let tag = uuid.map(|uuid| format!("model-{uuid}"));
        target(format!("model~{at}~admin~{name}"), place, tag, named_by)
    };
    let new_model = |name, named_by| model(name, Some(juju.add_model("admin", name)), named_by);
    let new_offer = |model: &str, named_by| {
        let url = format!("admin/{model}.db");
        let uuid = juju.add_offer(&url);
        let tag = if juju.is_jaas() {
            format!("applicationoffer-{uuid}")
        } else {
            url.clone()
        };
        let id = format!("offer~{at}~admin~{model}~db");
        target(id, Place::offer(&url), Some(tag), named_by)
    };
    let cloud = |name: &str, named_by| {
        let (id, tag) = (format!("cloud~{at}~{name}"), format!("cloud-{name}"));
        target(id, Place::cloud(name), Some(tag), named_by)
    };
    juju.add_cloud("kept");
    let everyone = NamedBy::Everyone;
    let keeper = |number| NamedBy::Caller(3 * controller + number);
    let mut targets = vec![
        target(
            format!("controller~{at}"),
            Place::Controller,
            juju.is_jaas()
                .then(|| format!("controller-{}", juju.uuid())),
            everyone,
        ),
        new_model("web", everyone),
        new_model("shop", everyone),
        new_model("mail", everyone),
        new_model("kept", keeper(0)),
        new_offer("web", everyone),
        new_offer("shop", everyone),
        new_offer("kept", keeper(1)),
        cloud("aws", everyone),
        cloud("kept", keeper(2)),
    ];
    targets.extend((!juju.is_jaas()).then(|| model("controller", None, NamedBy::Nobody)));
    targets
}

impl Estate {
    /// A third of the grants begin with outside access.
    pub async fn new() -> Self {
        let user = |number| User {
            name: format!(
                "user{number}{}",
                if number < USERS { "" } else { "@example.com" }
            ),
            named_by: match number % 3 {
                0 => NamedBy::Caller(number % USERS / 3),
                _ => NamedBy::Everyone,
            },
        };
        let mut estate = Self {
            controllers: Vec::new(),
            targets: Vec::new(),
            users: (0..2 * USERS).map(user).collect(),
        };
        for (controller, (_, version)) in CONTROLLERS.into_iter().enumerate() {
            let juju = match version {
                Some(version) => Simulator::start_release(version).await.unwrap(),
                None => Simulator::start(Dialect::Jaas).await.unwrap(),
            };
            juju.record_calls(false);
            // Long enough for a signal to fall between a call and its answer.
            juju.set_latency(Duration::from_millis(10), Duration::ZERO);
            for user in estate.users[..USERS].iter().filter(|_| !juju.is_jaas()) {
                juju.add_user(&user.name);
            }
            estate.targets.extend(add_targets(controller, &juju));
            estate.controllers.push(juju);
        }
        for key in estate.grants() {
            if estate.is_in_play(key) && fastrand::u8(..3) == 0 {
                estate.set_by_hand(key, fastrand::usize(1..=estate.targets[key.target].top()));
            }
        }
        estate
    }

    pub fn grants(&self) -> impl Iterator<Item = GrantKey> {
        let on = |target: usize| {
            let first = USERS * usize::from(self.targets[target].is_on_jaas);
            (first..first + USERS).map(move |user| GrantKey { target, user })
        };
        (0..self.targets.len()).flat_map(on)
    }

    fn named_by(&self, key: GrantKey) -> NamedBy {
        match (
            self.targets[key.target].named_by,
            self.users[key.user].named_by,
        ) {
            (NamedBy::Everyone, other) | (other, NamedBy::Everyone) => other,
            _ => NamedBy::Nobody,
        }
    }

    pub fn is_in_play(&self, key: GrantKey) -> bool {
        self.named_by(key) != NamedBy::Nobody
    }

    /// The grants that this caller may name, so far into the run.
    pub fn open_to(&self, caller: usize, elapsed: Duration) -> Vec<GrantKey> {
        let first = (elapsed.as_secs() / SHIFT.as_secs()) as usize % USERS;
        let is_open = |key: &GrantKey| {
            (key.user + USERS - first) % USERS < ON_DUTY
                && [NamedBy::Everyone, NamedBy::Caller(caller)].contains(&self.named_by(*key))
        };
        self.grants().filter(is_open).collect()
    }

    pub fn id(&self, key: GrantKey) -> String {
        let (target, user) = (&self.targets[key.target], &self.users[key.user]);
        format!("{}~{}", target.id, user.name)
    }

    pub fn user_named(&self, name: &str) -> Option<usize> {
        self.users.iter().position(|user| user.name == name)
    }

    /// The level that the controller stores.
    pub fn live(&self, key: GrantKey) -> Rank {
        let (target, user) = (&self.targets[key.target], &self.users[key.user]);
        let level = self.controllers[target.controller].level(&target.place, &user.name);
        target.rank(level.as_deref())
    }

    /// Every rank that the user has of their own. On Juju a level stands for all below it too.
    pub fn held(&self, key: GrantKey) -> BTreeSet<Rank> {
        let (target, user) = (&self.targets[key.target], &self.users[key.user]);
        if !target.is_on_jaas {
            return (1..=self.live(key)).collect();
        }
        let levels = self.controllers[target.controller].relations(&target.place, &user.name);
        levels
            .into_iter()
            .map(|level| target.rank(Some(level)))
            .collect()
    }

    pub fn set_relation(&self, key: GrantKey, rank: Rank, is_held: bool) {
        let (target, user) = (&self.targets[key.target], &self.users[key.user]);
        let (jaas, level) = (
            &self.controllers[target.controller],
            target.level(rank).unwrap(),
        );
        jaas.set_relation(&target.place, &user.name, level, is_held);
    }

    pub fn set_by_hand(&self, key: GrantKey, rank: Rank) {
        let (target, user) = (&self.targets[key.target], &self.users[key.user]);
        let juju = &self.controllers[target.controller];
        juju.set_level(&target.place, &user.name, target.level(rank));
    }

    /// Every stored level of anyone else, such as an owner or the gateway's own account, and JAAS's links.
    pub fn bystanders(&self) -> Vec<String> {
        let mut grants = Vec::new();
        for target in &self.targets {
            let levels = self.controllers[target.controller].levels(&target.place);
            let is_player = |user: &str| {
                user.contains('@') == target.is_on_jaas && self.user_named(user).is_some()
            };
            let others = levels.iter().filter(|(user, _)| !is_player(user));
            grants.extend(others.map(|(user, level)| format!("{}~{user} {level}", target.id)));
        }
        let tuples = self.controllers.iter().flat_map(Simulator::tuples);
        grants.extend(tuples.filter(|tuple| !tuple.starts_with("user-")));
        grants
    }
}
