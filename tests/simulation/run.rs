//! Playing the histories of a run, counting what they met, and shrinking one that fails.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::seeds::Seeds;

pub trait Playable: Clone {
    type Step;

    fn steps(&mut self) -> &mut Vec<Self::Step>;

    async fn play(&self) -> Verdict;
}

#[derive(Default)]
pub struct Verdict {
    pub failure: Option<String>,
    pub log: Vec<String>,
    /// What it met, and what it excused.
    pub counted: Vec<String>,
}

/// Drops each step that the failure does not need.
async fn shrink(mut history: impl Playable, mut verdict: Verdict) -> Verdict {
    for index in (0..history.steps().len()).rev() {
        let mut shorter = history.clone();
        shorter.steps().remove(index);
        let again = shorter.play().await;
        if again.failure.is_some() {
            (history, verdict) = (shorter, again);
        }
    }
    verdict
}

/// Returns how often each thing was counted. A run of `default_count` histories or more must meet
/// every word of `ingredients`.
pub fn run<H: Playable>(
    draw: fn(u64) -> H,
    default_count: u64,
    ingredients: &str,
) -> BTreeMap<String, u64> {
    let seeds = Seeds::from_environment(default_count);
    let (counts, failing) = (
        Mutex::<BTreeMap<_, u64>>::default(),
        Mutex::<Vec<_>>::default(),
    );
    seeds.on_threads(async || {
        while let Some(seed) = seeds.next() {
            let history = draw(seed);
            let verdict = history.play().await;
            for name in verdict.counted.iter().cloned().chain(["histories".into()]) {
                *counts.lock().unwrap().entry(name).or_default() += 1;
            }
            failing
                .lock()
                .unwrap()
                .extend(verdict.failure.as_ref().map(|_| seed));
            if verdict.failure.is_some() && seeds.note_failure() {
                let Verdict { log, failure, .. } = shrink(history, verdict).await;
                let (log, failure) = (log.join("\n"), failure.unwrap_or_default());
                println!("Seed {seed} fails:\n{log}\n{failure}\nRepeat it with SEEDS={seed}\n");
            }
        }
    });
    let counts = counts.into_inner().unwrap();
    println!("{counts:?}");
    assert_eq!(failing.into_inner().unwrap(), [0; 0], "these seeds failed");
    let mut missing = ingredients
        .split_whitespace()
        .filter(|name| !counts.contains_key(*name));
    assert_eq!(
        missing.find(|_| counts["histories"] >= default_count),
        None,
        "it never occurred"
    );
    counts
}

/// The name of a step, request or fault, for counting.
pub fn name_of(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect()
}
