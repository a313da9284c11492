//! What each grant's level must be, from what the callers asked and were told, and nothing else.
//!
//! Only its own caller writes a slot, one request at a time, and repeats that request until the
//! answer is definite. So a level is known exactly, except while a request about it is open: then
//! it is known to lie between a floor and a ceiling.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::estate::{Estate, GrantKey, Rank};

const TRAIL_LENGTH: usize = 80;

/// The place of one claim on a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub caller: usize,
    pub set: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub rank: Rank,
    pub expires_at: Option<DateTime<Utc>>,
}

/// What a request does to one grant.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Claim(Slot, Claim),
    Release(Slot),
    /// Outside access above this rank ends, or becomes a claim's.
    CapOutside(Rank),
}

/// The latest things that happened, oldest first.
#[derive(Default)]
pub struct Trail(pub VecDeque<(DateTime<Utc>, String)>);

#[derive(Default)]
pub struct Expectation {
    /// The ranks that someone else gave, as [`Estate::held`] counts them.
    pub given: BTreeSet<Rank>,
    pub claims: BTreeMap<Slot, Claim>,
    /// The edits of open requests, by caller. Each may or may not have been made.
    open: BTreeMap<usize, Vec<Edit>>,
    /// When something last happened that can make the gateway send a change.
    stirred_at: Option<Instant>,
    /// For how much undisturbed time the level has been out of bounds.
    wrong_for: Duration,
    pub trail: Trail,
}

pub struct Oracle {
    estate: Arc<Estate>,
    pub grants: BTreeMap<GrantKey, Expectation>,
    pub bystanders: Vec<String>,
    pub disturbances: Trail,
    /// How many are under way, during which no promise about time holds.
    pub disturbed_by: usize,
    /// Grants whose outside access a call has lowered.
    pub robbed: Vec<GrantKey>,
    slowest_correction: Duration,
    counts: BTreeMap<&'static str, BTreeMap<String, usize>>,
}

impl Trail {
    pub fn note(&mut self, text: String) {
        if self.0.len() == TRAIL_LENGTH {
            self.0.pop_front();
        }
        self.0.push_back((Utc::now(), text));
    }
}

impl Claim {
    fn gives(&self) -> Rank {
        match self.expires_at {
            Some(time) if time <= Utc::now() => 0,
            _ => self.rank,
        }
    }
}

impl Expectation {
    pub fn claimed(&self) -> Rank {
        self.claims.values().map(Claim::gives).max().unwrap_or(0)
    }

    pub fn outside(&self) -> Rank {
        self.given.last().copied().unwrap_or(0)
    }

    /// Whether all that others gave is held, and besides that nothing above the claims.
    pub fn accounts_for(&self, held: &BTreeSet<Rank>) -> bool {
        held.is_superset(&self.given)
            && held
                .difference(&self.given)
                .all(|rank| *rank <= self.claimed())
    }

    /// The right level if no open request has been carried out.
    pub fn wanted(&self) -> Rank {
        self.claimed().max(self.outside())
    }

    fn open_edits(&self) -> impl Iterator<Item = Edit> {
        self.open.values().flatten().copied()
    }

    fn sure_outside(&self) -> Rank {
        let cap = self.open_edits().fold(Rank::MAX, |rank, edit| match edit {
            Edit::CapOutside(cap) => rank.min(cap),
            Edit::Claim(..) | Edit::Release(_) => rank,
        });
        self.given.range(..=cap).last().copied().unwrap_or(0)
    }

    pub fn floor(&self) -> Rank {
        let is_open = |slot: Slot| {
            let mut edits = self.open_edits();
            edits
                .any(|edit| matches!(edit, Edit::Claim(one, _) | Edit::Release(one) if one == slot))
        };
        let sure = self.claims.iter().filter(|(slot, _)| !is_open(**slot));
        let sure = sure.map(|(_, claim)| claim.gives());
        sure.fold(self.sure_outside(), Rank::max)
    }

    pub fn ceiling(&self) -> Rank {
        self.open_edits()
            .fold(self.wanted(), |rank, edit| match edit {
                Edit::Claim(_, claim) => rank.max(claim.gives()),
                Edit::Release(_) | Edit::CapOutside(_) => rank,
            })
    }

    pub fn has_timed_claim(&self) -> bool {
        self.claims.values().any(|claim| claim.expires_at.is_some())
    }

    pub fn has_rested_for(&self, time: Duration) -> bool {
        self.open.is_empty()
            && !self.has_timed_claim()
            && self.stirred_at.is_none_or(|at| at.elapsed() >= time)
    }

    pub fn stir(&mut self, why: String) {
        self.stirred_at = Some(Instant::now());
        self.trail.note(why);
    }
}

impl Oracle {
    /// Whatever the controllers hold now is outside access.
    pub fn new(estate: Arc<Estate>) -> Self {
        let found = |key| Expectation {
            given: estate.held(key),
            ..Expectation::default()
        };
        Self {
            grants: estate.grants().map(|key| (key, found(key))).collect(),
            bystanders: estate.bystanders(),
            estate,
            disturbances: Trail::default(),
            disturbed_by: 0,
            robbed: Vec::new(),
            slowest_correction: Duration::ZERO,
            counts: BTreeMap::new(),
        }
    }

    pub fn grant(&mut self, key: GrantKey) -> &mut Expectation {
        self.grants.get_mut(&key).unwrap()
    }

    pub fn count(&mut self, group: &'static str, what: impl Display) {
        let group = self.counts.entry(group).or_default();
        *group.entry(what.to_string()).or_default() += 1;
    }

    /// From now on the edits may be made. They take the place of those of an earlier attempt.
    pub fn open(&mut self, caller: usize, edits: &[(GrantKey, Edit)], request: &str) {
        for (key, _) in edits {
            self.grant(*key).open.remove(&caller);
        }
        for &(key, edit) in edits {
            let grant = self.grant(key);
            grant.open.entry(caller).or_default().push(edit);
            grant.stir(format!("caller{caller} sends {request}: {edit:?}"));
        }
    }

    /// The caller now knows whether its edits were made.
    pub fn close(&mut self, caller: usize, were_made: bool) {
        for grant in self.grants.values_mut() {
            let Some(edits) = grant.open.remove(&caller) else {
                continue;
            };
            for edit in edits.into_iter().filter(|_| were_made) {
                match edit {
                    Edit::Claim(slot, claim) => _ = grant.claims.insert(slot, claim),
                    Edit::Release(slot) => _ = grant.claims.remove(&slot),
                    Edit::CapOutside(cap) => grant.given.retain(|rank| *rank <= cap),
                }
            }
            let outcome = if were_made { "done" } else { "given up" };
            grant.stir(format!("caller{caller} takes it as {outcome}"));
        }
    }

    /// A call has changed a level.
    pub fn moved(&mut self, key: GrantKey, before: Rank, after: Rank) {
        self.count("Levels", if after > before { "raised" } else { "lowered" });
        let grant = self.grant(key);
        grant.stir(format!("Juju moves it from rank {before} to {after}"));
        if after < grant.sure_outside() {
            self.robbed.push(key);
        }
    }

    /// A call has removed a relation on JAAS, whether or not that moved the level.
    pub fn removed(&mut self, key: GrantKey, rank: Rank) {
        let grant = self.grant(key);
        grant.stir(format!("JAAS removes its relation of rank {rank}"));
        if grant.given.contains(&rank) && rank <= grant.sure_outside() {
            self.robbed.push(key);
        }
    }

    /// Ends the claims that have expired, and returns the grants that have been out of bounds for
    /// longer than `patience`. `passed` is the time since the last look.
    pub fn look(&mut self, passed: Duration, patience: Duration) -> Vec<GrantKey> {
        let (mut expiries, mut overdue) = (0, Vec::new());
        for (&key, grant) in &mut self.grants {
            let expired = grant.claims.extract_if(.., |_, claim| claim.gives() == 0);
            for (slot, _) in Vec::from_iter(expired) {
                grant.stir(format!("{slot:?} has expired"));
                expiries += 1;
            }
            if (grant.floor()..=grant.ceiling()).contains(&self.estate.live(key)) {
                self.slowest_correction = self.slowest_correction.max(grant.wrong_for);
                grant.wrong_for = Duration::ZERO;
                continue;
            }
            grant.stirred_at = Some(Instant::now());
            if self.disturbed_by == 0 {
                grant.wrong_for += passed;
            }
            overdue.extend((grant.wrong_for > patience).then_some(key));
        }
        (0..expiries).for_each(|_| self.count("Claims", "expired"));
        overdue
    }

    pub fn print_counts(&self) {
        for (group, counts) in &self.counts {
            println!("{group}: {}", counts.values().sum::<usize>());
            for (what, count) in counts {
                println!("{count:>9}  {what}");
            }
        }
        let slowest = self.slowest_correction;
        println!("The slowest level to come right took {slowest:.1?}, not counting disturbances.");
    }
}
