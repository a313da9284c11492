//! What a run met, excused and found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use super::oracle::{Comparison, Limit, Source, Verdict};

/// Common enough that a run which lacks one has stopped drawing it.
const MAIN_INGREDIENTS: &str = "PostGrant PutGrant Release Revoke Changes PutPolicy \
    PutExclusivePolicy DeletePolicy Import Reconcile PutUserGrants Offboard LiftBlock Scan \
    SetByHand Disable Enable Remove AddAgain Destroy MakeAgain Migrate BeginMigration Down \
    StickRaises CutOfferList LateArrival EventBetweenCalls Crash HangUpAfter FailItem \
    FailItemOnceStored StoreInstead";
/// Of the ways in that are compared, the share that must have had only one right answer.
const LEAST_EXACT_PERCENT: u64 = 25;
const LEAST_EXACT_PER_SOURCE: u64 = 50;
const SEEDS_SHOWN: usize = 4;

#[derive(Default)]
pub struct Tally {
    pub histories: u64,
    pub failed: u64,
    ingredients: BTreeMap<String, u64>,
    excuses: BTreeMap<Limit, u64>,
    comparisons: BTreeMap<Comparison, u64>,
    /// By the kind of each grant's first failure, since later ones may only follow from it.
    failing_seeds: BTreeMap<String, Vec<u64>>,
}

impl Tally {
    pub fn add(&mut self, seed: u64, verdict: &Verdict) {
        self.histories += 1;
        for (ingredient, count) in &verdict.ingredients {
            *self.ingredients.entry(ingredient.clone()).or_default() += count;
        }
        for (limit, count) in &verdict.excuses {
            *self.excuses.entry(*limit).or_default() += count;
        }
        for (comparison, count) in &verdict.comparisons {
            *self.comparisons.entry(*comparison).or_default() += count;
        }
        if verdict.failures.is_empty() {
            return;
        }
        let mut grants = BTreeSet::new();
        for failure in verdict
            .failures
            .iter()
            .filter(|one| grants.insert(one.grant))
        {
            let seeds = self.failing_seeds.entry(failure.kind.clone());
            seeds.or_default().push(seed);
        }
        self.failed += 1;
    }

    /// Whether the doubts have left enough for a wrong answer about access to show.
    pub fn has_enough_exact_comparisons(&self) -> bool {
        let count = |source| self.comparisons.get(&Comparison::Exact(source)).copied();
        let exact = Source::ALL.map(|source| count(source).unwrap_or(0));
        let all: u64 = self.comparisons.values().sum();
        exact.iter().all(|count| *count >= LEAST_EXACT_PER_SOURCE)
            && exact.iter().sum::<u64>() * 100 >= all * LEAST_EXACT_PERCENT
    }

    pub fn missing_ingredients(&self) -> Vec<&'static str> {
        let main = MAIN_INGREDIENTS.split(' ');
        main.filter(|name| !self.ingredients.contains_key(*name))
            .collect()
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ingredients = self
            .ingredients
            .iter()
            .map(|(name, count)| format!("{name} {count}"));
        writeln!(f, "Ingredients: {}", Vec::from_iter(ingredients).join(", "))?;
        let excuses = self
            .excuses
            .iter()
            .map(|(limit, count)| format!("{limit:?} {count}"));
        writeln!(f, "Excuses: {}", Vec::from_iter(excuses).join(", "))?;
        writeln!(f, "Ways in: {:?}", self.comparisons)?;
        for (kind, seeds) in &self.failing_seeds {
            let shown = &seeds[..seeds.len().min(SEEDS_SHOWN)];
            writeln!(f, "{:5} {kind} {shown:?}", seeds.len())?;
        }
        write!(f, "{} of {} histories failed", self.failed, self.histories)
    }
}
