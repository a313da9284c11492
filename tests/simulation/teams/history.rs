//! What a history of teams is made of. Users, models, groups and sets are numbers.

pub use crate::levels::{LEVELS, Level, level_of};
use crate::mishap::Mishap;
use crate::support::Dialect;

pub const USERS: usize = 4;
/// On Juju, the users below this are local, and no directory knows them.
pub const FIRST_EXTERNAL: usize = 2;
pub const MODELS: [(&str, &str); 4] = [
    ("alice", "web-1"),
    ("alice", "web-2"),
    ("alice", "db"),
    ("frank", "web-1"),
];
/// Each with the models that it matches. `@` stands for the owners' domain, if they have one.
pub const PATTERNS: [(&str, &[usize]); 3] = [
    ("alice@~*", &[0, 1, 2]),
    ("alice@~web-*", &[0, 1]),
    ("*~web-1", &[0, 3]),
];
pub const GROUPS: [&str; 3] = ["web", "ops", "scim:Staff"];
pub const DIRECTORYS: usize = 2;
pub const SETS: usize = 2;

/// In seconds. A step is past the longest wait between retries, and no step ends near an expiry.
pub const STEP: u64 = 310;
pub const TTL: u64 = 1000;

#[derive(Clone, Debug)]
pub struct History {
    pub dialect: Dialect,
    pub models: Vec<usize>,
    /// By hand, before the gateway starts: the model, the user and the level.
    pub outside: Vec<(usize, usize, Level)>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Send(Request, Option<Mishap>),
    Together(Request, Request),
    Jobs(Option<Mishap>),
    Scan(Option<Mishap>),
    MakeModel(usize),
    DestroyModel(usize),
    /// After a rest, removes the local user and adds a namesake.
    RemakeUser(usize),
    Down,
    /// Juju is up and the jobs run, with no scan. Nobody may then have too much.
    Settle,
    /// The same with a scan. Everybody must then have just enough.
    Rest,
}

#[derive(Clone, Debug)]
pub enum Request {
    PutSet(usize, Vec<Binding>),
    DeleteSet(usize),
    /// Each user, and whether their membership is timed.
    PutGroup(usize, Vec<(usize, bool)>),
    DeleteGroup(usize),
    /// The group, the user, and whether it is timed.
    Join(usize, usize, bool),
    Leave(usize, usize),
    Activate(usize, bool),
    /// An ordinary claim on a model for a user. Level 0 releases it.
    Claim(usize, usize, Level),
    Revoke(usize, usize),
    Offboard(usize),
    Unblock(usize),
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub selector: Selector,
    pub groups: Vec<usize>,
    pub users: Vec<usize>,
    pub level: Level,
    pub is_timed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selector {
    Model(usize),
    Pattern(usize),
}
