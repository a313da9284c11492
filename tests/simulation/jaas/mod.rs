//! Seeded histories on JAAS, judged by an oracle that tracks who gave each relation.

mod draw;
mod history;
mod oracle;
mod play;

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::seeds::Seeds;
use history::History;
use oracle::Verdict;
use play::Stage;

const DEFAULT_HISTORIES: u64 = 120;
/// Common enough that a run which lacks one has stopped drawing it.
const MAIN_INGREDIENTS: &str = "Put Release Changes Policy DeletePolicy UserGrants Revoke Offboard \
    Import Reconcile Scan Jobs Relate Remake Down LandLate Crash HangUpAfter HangUpAndHold FailAfter \
    HandGrantBelowClaim";

#[derive(Default)]
struct Tally {
    histories: u64,
    failing_seeds: Vec<u64>,
    ingredients: BTreeMap<String, u64>,
    excuses: BTreeMap<&'static str, u64>,
    comparisons: u64,
}

/// Drops each step that the failure does not need.
async fn shrink(stage: &mut Stage, mut history: History, mut verdict: Verdict) -> Verdict {
    for index in (0..history.steps.len()).rev() {
        let mut shorter = history.clone();
        shorter.steps.remove(index);
        let again = stage.play(&shorter).await;
        if again.failure.is_some() {
            (history, verdict) = (shorter, again);
        }
    }
    verdict
}

#[test]
fn every_history_on_jaas_keeps_each_relation_with_its_giver() {
    let (seeds, tally) = (
        Seeds::from_environment(DEFAULT_HISTORIES),
        Mutex::<Tally>::default(),
    );
    seeds.on_threads(async || {
        let mut stage = Stage::new();
        while let Some(seed) = seeds.next() {
            let history = draw::history(seed);
            let verdict = stage.play(&history).await;
            {
                let mut tally = tally.lock().unwrap();
                tally.histories += 1;
                tally.comparisons += verdict.comparisons;
                tally
                    .failing_seeds
                    .extend(verdict.failure.as_ref().map(|_| seed));
                for name in &verdict.ingredients {
                    *tally.ingredients.entry(name.clone()).or_default() += 1;
                }
                for limit in &verdict.excuses {
                    *tally.excuses.entry(limit).or_default() += 1;
                }
            }
            if verdict.failure.is_some() && seeds.note_failure() {
                let log = shrink(&mut stage, history, verdict).await.log.join("\n");
                println!("Seed {seed} fails on JAAS:\n{log}\nRepeat it with SEEDS={seed}\n");
            }
        }
    });
    let tally = tally.into_inner().unwrap();
    println!(
        "Ingredients: {:?}\nExcuses: {:?}\nLevels of access compared: {}",
        tally.ingredients, tally.excuses, tally.comparisons
    );
    println!(
        "{} of {} histories failed",
        tally.failing_seeds.len(),
        tally.histories
    );
    assert_eq!(tally.failing_seeds, [0; 0], "these seeds failed");
    assert!(
        tally.comparisons >= tally.histories,
        "too little access was compared"
    );
    let mut missing = MAIN_INGREDIENTS
        .split(' ')
        .filter(|name| !tally.ingredients.contains_key(*name));
    assert_eq!(
        missing.find(|_| tally.histories >= DEFAULT_HISTORIES),
        None,
        "it never occurred"
    );
}
