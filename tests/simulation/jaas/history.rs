//! What can happen in a history on JAAS.

use crate::support::cases::Target;
use crate::support::{Fault, Value, json};
pub use juju_access_gateway::simulator::Outage;

pub const OWNER: &str = "alice@example.com";
pub const USERS: [User; 3] = ["bob@example.com", "carol@example.com", "Bob@example.com"];
/// Both have the admin role. Only the first takes targets exclusively.
pub const CALLERS: [&str; 2] = ["ops", "sre"];

pub type User = &'static str;
/// A place on a site's ladder. Zero is nothing.
pub type Rank = usize;
pub type Key = (Site, User);
pub type Relation = (Key, Rank);

/// There are enough models for one read to cover them by holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    Model(u8),
    Offer,
    Cloud,
    Jaas,
}

#[derive(Clone, Debug)]
pub struct History {
    pub repair: bool,
    pub refuses_repeats: bool,
    /// The first model has more tuples than a page holds.
    pub is_crowded: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Event(Event),
    Work(Work, Vec<Mishap>),
    /// Everything heals, and the gateway gets all the time that it needs.
    Rest,
}

#[derive(Clone, Debug)]
pub enum Work {
    Request(Request),
    Jobs { after_seconds: u64 },
    Scan,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// By hand. False removes it.
    Relate(Relation, bool),
    /// Destroyed, and made again under the same name.
    Remake(Site),
    /// Joins or leaves a group that reads the first model.
    Join(User, bool),
    Down(Outage),
    Up,
    LandLate,
}

/// It befalls the work's call, or with `is_at_write` its write, of this number.
#[derive(Clone, Debug)]
pub struct Mishap {
    pub is_at_write: bool,
    pub number: usize,
    pub fault: Fault,
    pub event: Option<Event>,
    pub is_crash: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Wish {
    pub key: Key,
    pub rank: Rank,
    pub is_timed: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub caller: usize,
    pub route: Route,
    pub imports: bool,
    pub is_dry_run: bool,
}

#[derive(Clone, Debug)]
pub enum Route {
    Put(Wish),
    /// With the set.
    Release(Key, String),
    Changes(Vec<Wish>, Vec<Key>),
    /// True makes it exclusive.
    Policy(Site, Vec<Wish>, bool),
    DeletePolicy(Site),
    UserGrants(User, Vec<Wish>),
    Revoke(Key),
    Offboard(User),
    LiftBlock(User),
    Import(Site),
    Reconcile(Site),
}

impl Site {
    pub const ALL: [Self; 7] = [
        Self::Model(0),
        Self::Model(1),
        Self::Model(2),
        Self::Model(3),
        Self::Offer,
        Self::Cloud,
        Self::Jaas,
    ];

    pub fn target(self) -> Target {
        match self {
            Self::Model(number) => Target::model(&format!("{OWNER}/m{number}")),
            Self::Offer => Target::offer(&format!("{OWNER}/db.postgresql")),
            Self::Cloud => Target::cloud("lab"),
            Self::Jaas => Target::controller(),
        }
    }

    /// Each level, and JAAS's word for it.
    pub fn ladder(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Model(_) => &[
                ("read", "reader"),
                ("write", "writer"),
                ("admin", "administrator"),
            ],
            Self::Offer => &[
                ("read", "reader"),
                ("consume", "consumer"),
                ("admin", "administrator"),
            ],
            Self::Cloud => &[("add-model", "can_addmodel"), ("admin", "administrator")],
            Self::Jaas => &[("superuser", "administrator")],
        }
    }

    pub fn level(self, rank: Rank) -> &'static str {
        self.ladder()[rank - 1].0
    }

    /// Of a level or a relation.
    pub fn rank(self, word: &str) -> Rank {
        let position = self
            .ladder()
            .iter()
            .position(|(level, relation)| [*level, relation].contains(&word));
        position.map_or(0, |index| index + 1)
    }

    pub fn keys(self) -> Vec<Key> {
        USERS.map(|user| (self, user)).into()
    }
}

impl Request {
    pub fn wishes(&self) -> &[Wish] {
        match &self.route {
            Route::Put(wish) => std::slice::from_ref(wish),
            Route::Changes(wishes, _)
            | Route::Policy(_, wishes, _)
            | Route::UserGrants(_, wishes) => wishes,
            _ => &[],
        }
    }

    /// The grants whose outside access it takes, if it is carried out.
    pub fn takes(&self) -> Vec<Key> {
        match &self.route {
            _ if self.is_dry_run => Vec::new(),
            Route::Revoke(key) => vec![*key],
            Route::Offboard(user) => Site::ALL.map(|site| (site, *user)).into(),
            Route::Import(site) => site.keys(),
            _ => self
                .wishes()
                .iter()
                .filter(|_| self.imports)
                .map(|wish| wish.key)
                .collect(),
        }
    }

    /// The method, path and body.
    pub fn encode(&self) -> (&'static str, String, Value) {
        let pair = |(site, user): Key| json!({"targets": [site.target().id], "users": [user]});
        let terms = |wish: &Wish, mut body: Value| {
            body["access"] = wish.key.0.level(wish.rank).into();
            // It falls between the clock's steps.
            body["ttl"] = wish.is_timed.then_some("100s").into();
            body
        };
        let each = |names: &dyn Fn(Key) -> Value| {
            Value::from_iter(
                self.wishes()
                    .iter()
                    .map(|wish| terms(wish, names(wish.key))),
            )
        };
        let grant = |(site, user): &Key| site.target().grant(user);
        let mut query = format!("?dry_run={}", self.is_dry_run);
        let (method, path, body) = match &self.route {
            Route::Put(wish) => ("PUT", grant(&wish.key), terms(wish, json!({}))),
            Route::Release(key, set) => {
                query += &format!("&set={set}");
                ("DELETE", grant(key), Value::Null)
            }
            Route::Changes(_, releases) => {
                let release = Value::from_iter(releases.iter().copied().map(pair));
                (
                    "POST",
                    "/v1/changes".into(),
                    json!({"grant": each(&pair), "release": release}),
                )
            }
            Route::Policy(site, _, exclusive) => {
                query += &format!("&take_over={exclusive}");
                let bindings = each(&|(_, user)| json!({"users": [user]}));
                (
                    "PUT",
                    site.target().path("/policy"),
                    json!({"bindings": bindings, "exclusive": exclusive}),
                )
            }
            Route::DeletePolicy(site) => ("DELETE", site.target().path("/policy"), Value::Null),
            Route::UserGrants(user, _) => {
                let bindings = each(&|(site, _)| json!({"targets": [site.target().id]}));
                (
                    "PUT",
                    format!("/v1/users/{user}/grants"),
                    json!({"bindings": bindings}),
                )
            }
            Route::Revoke(key) => ("POST", grant(key) + "/revoke", Value::Null),
            Route::Offboard(user) => ("POST", format!("/v1/users/{user}/offboard"), Value::Null),
            Route::LiftBlock(user) => ("DELETE", format!("/v1/users/{user}/offboard"), Value::Null),
            Route::Import(site) => ("POST", site.target().path("/import"), Value::Null),
            Route::Reconcile(site) => ("POST", site.target().path("/reconcile"), Value::Null),
        };
        if self.imports && !self.wishes().is_empty() {
            query += "&import=true";
        }
        (method, path + &query, body)
    }
}
