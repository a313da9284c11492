//! What a history of requests is made of. People, models, groups and entitlements are numbers.

pub use crate::levels::{LEVELS, Level, level_of};
use crate::mishap::Mishap;
use crate::support::Dialect;

pub const PEOPLE: [&str; 4] = ["bob", "carol", "dave", "erin"];
pub const MODELS: [&str; 2] = ["web", "db"];
pub const GROUPS: [&str; 3] = ["oncall", "devs", "leads"];
/// By the approvals that each takes: its name, its requesters' group and its approvers' group.
pub const ENTITLEMENTS: [(&str, usize, usize); 3] =
    [("emergency", 0, 2), ("single", 1, 0), ("double", 0, 2)];

/// In seconds. A step is past the longest wait between retries, and no step ends near a deadline.
pub const STEP: u64 = 310;
pub const TTL: u64 = 1000;
pub const LAPSE: u64 = 1400;

/// A model and a person.
pub type Grant = (usize, usize);

#[derive(Clone, Debug)]
pub struct History {
    pub dialect: Dialect,
    /// The group and the person.
    pub members: Vec<(usize, usize)>,
    /// By hand, before the gateway has seen the model.
    pub outside: Vec<(Grant, Level)>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Send(Call, Option<Mishap>),
    /// On PostgreSQL, the first goes through a second replica.
    Together(Call, Call),
    /// The first model is destroyed, and another is made under its name.
    Remake,
    /// Time passes, and the jobs run.
    Jobs(Option<Mishap>),
    Down,
    Up,
    /// Juju is up, and the jobs and a scan run. Everybody must then have just enough.
    Rest,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Ask(Wish, Token),
    Decide(Decision),
    /// The group, the person, and whether it is timed.
    Join(usize, usize, bool),
    Leave(usize, usize),
    /// An ordinary claim. Level 0 releases it.
    Claim(Grant, Level),
    Revoke(Grant),
    Offboard(usize),
    Unblock(usize),
    /// Revokes the person's [`Token::Second`].
    Recall(usize),
    /// Takes a model over with an exclusive policy that allows one entitlement.
    Lock(usize, usize),
    Unlock(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wish {
    pub entitlement: usize,
    pub grant: Grant,
    pub level: Level,
}

/// As drawn, `request` and `person` only choose among those that `aim` allows when it is played.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    pub verb: Verb,
    pub request: usize,
    pub person: usize,
    pub token: Token,
    pub aim: Aim,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Approve,
    Deny,
    Withdraw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// Anyone, on any request, open or not.
    Anywhere,
    NewApprover,
    EarlierApprover,
    Requester,
}

/// One person's tokens, each with an actor of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Token {
    Usual,
    Second,
    /// It spells their name in capitals.
    Capitals,
}
