//! Judges a history by the rules in `docs/`, from the HTTP API and from what Juju really holds.
//!
//! It predicts no move. For each grant it keeps the bounds within which the level must stay, and
//! widens them only under a named [`Limit`]. It takes the claims from the ledger's list, once it has
//! checked them against the requests.

mod access;
mod answers;
mod audit;
mod events;
mod grant;
mod limits;
mod listing;
mod moves;
mod promises;
mod rest;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use juju_access_gateway::harness::Clock;

use super::estate::{Estate, GrantKey, target_id};
use super::history::*;
use access::Past;
pub use access::{Comparison, MARGIN, Source};
use grant::{Grant, Time};
pub use limits::Limit;
pub use moves::{Fate, Order};

pub const TIMEOUT: Duration = Duration::from_secs(3);
pub const SETTLE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    AccessOutlivesClaim,
    OutsideAccessLowered,
    AccessNeverGiven,
    ClaimNotHonoured,
    UnfinishedCountsAsDone,
    SuccessUntrue,
    CompleteUntrue,
    RefusalUntrue,
    TargetGoneUntrue,
    ClaimNeverMade,
    AbandonedBecameOutside,
    MoveNotAudited,
    AccessUntrue,
    InternalError,
}

#[derive(Clone)]
pub struct Failure {
    pub breach: Breach,
    pub grant: Option<GrantKey>,
    /// What it is tallied under.
    pub kind: String,
}

#[derive(Default)]
pub struct Verdict {
    pub failures: Vec<Failure>,
    pub excuses: BTreeMap<Limit, u64>,
    pub comparisons: BTreeMap<Comparison, u64>,
    pub ingredients: BTreeMap<String, u64>,
    pub log: Vec<String>,
}

/// What is known of the gateway's current step.
struct CurrentStep {
    began: Time,
    is_troubled: bool,
    has_crashed: bool,
    /// A connection or the gateway was lost, and with it any answer on its way.
    has_lost_answers: bool,
    has_written: bool,
    has_lost_target: bool,
}

pub struct Oracle {
    pub estate: Estate,
    pub verdict: Verdict,
    clock: Clock,
    grants: BTreeMap<GrantKey, Grant>,
    /// Who may hold each site exclusively.
    exclusive: Vec<(Site, Caller)>,
    listed_on: BTreeMap<Site, Controller>,
    /// When each call that is held back was sent, oldest first.
    held_calls: [VecDeque<Time>; 2],
    step: Option<CurrentStep>,
    past: Past,
    needs_scan: bool,
    cloud_was_destroyed: bool,
}

/// The outside access that only an admin who names it can take, if anyone (rule 8).
fn protected_level((site, user): GrantKey) -> Level {
    match user {
        OWNER if site.model().is_some() => site.top(),
        EVERYONE if site == Site::Offer => 1,
        METRICS => site.top(),
        _ => 0,
    }
}

impl Oracle {
    pub fn new(estate: Estate, clock: Clock) -> Self {
        let keys = Site::ALL.map(|site| USERS.map(|user| estate.key(site, user)));
        let grants = keys
            .as_flattened()
            .iter()
            .map(|key| (*key, Grant::default()));
        let mut oracle = Self {
            grants: grants.collect(),
            estate,
            verdict: Verdict::default(),
            clock,
            exclusive: Vec::new(),
            listed_on: BTreeMap::new(),
            held_calls: Default::default(),
            step: None,
            past: Past::default(),
            needs_scan: false,
            cloud_was_destroyed: false,
        };
        oracle.take_in_hand_changes();
        oracle
    }

    pub fn log(&mut self, line: String) {
        self.verdict.log.push(line);
    }

    pub fn address(&self, site: Site, as_listed: bool) -> String {
        let listed = self.listed_on.get(&site).filter(|_| as_listed);
        target_id(site, *listed.unwrap_or(&self.estate.site(site).home))
    }

    fn grant(&mut self, key: GrantKey) -> &mut Grant {
        self.grants.get_mut(&key).unwrap()
    }

    fn keys(&self, wanted: impl Fn(GrantKey) -> bool) -> Vec<GrantKey> {
        self.grants
            .keys()
            .copied()
            .filter(|key| wanted(*key))
            .collect()
    }

    fn may_be_exclusive(&self, site: Site) -> bool {
        self.exclusive.iter().any(|(one, _)| *one == site)
    }

    fn count(&mut self, ingredient: String) {
        *self.verdict.ingredients.entry(ingredient).or_default() += 1;
    }

    fn excuse(&mut self, limit: Limit, outcome: String) {
        *self.verdict.excuses.entry(limit).or_default() += 1;
        self.log(format!("    excused by {limit:?}: {outcome}"));
    }

    /// Something is wrong with a grant, which is a failure unless a limit excuses it.
    fn object(&mut self, breach: Breach, key: GrantKey, excuse: Option<Limit>) {
        let (site, user) = key;
        if let Some(limit) = excuse {
            return self.excuse(limit, format!("{breach:?} for {user} on {site:?}"));
        }
        let mut failures = self.verdict.failures.iter();
        if failures.any(|one| one.breach == breach && one.grant == Some(key)) {
            return;
        }
        let (grant, name) = (&self.grants[&key], |level: Level| site.ladder()[level]);
        let detail = format!(
            "{user} holds {} on {site:?}, with {} claimed and {} from outside; listed as {:?}",
            name(grant.level),
            name(grant.claimed_at(self.clock.now())),
            name(grant.owed),
            grant.state,
        );
        let is_4 = self.estate.is_4(self.estate.site(site).home);
        let juju = if is_4 { "on 4" } else { "before 4" };
        let who = match user {
            EVERYONE => "everyone",
            _ if is_external(user) => "external",
            _ => "local",
        };
        let circumstances = Vec::from_iter(grant.circumstances.iter().cloned()).join(" ");
        let kind = format!("{breach:?}, {site:?} {juju}, {who}: {circumstances}");
        self.fail(breach, Some(key), kind, detail);
    }

    fn fail(&mut self, breach: Breach, grant: Option<GrantKey>, kind: String, detail: String) {
        self.log(format!("    FAILS {breach:?}: {detail}"));
        self.verdict.failures.push(Failure {
            breach,
            grant,
            kind,
        });
    }
}
