//! Seeded histories of sets, groups, a directory and new targets, on Juju 3, Juju 4 and JAAS. The
//! oracle expands the documents for itself, and judges every level that the controller has held.

mod draw;
mod history;
mod oracle;
mod play;
mod wire;

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::seeds::Seeds;
use history::History;
use play::{Verdict, play};

const DEFAULT_HISTORIES: u64 = 60;
/// Common enough that a run which lacks one has stopped drawing it.
const MAIN_INGREDIENTS: &str = "PutSet DeleteSet PutGroup DeleteGroup Join Leave Activate Claim Revoke \
    Offboard Unblock Together MakeModel DestroyModel RemakeUser Down Scan Jobs Crash HangUpAfter";

/// Drops each step that the failure does not need.
async fn shrink(mut history: History, mut verdict: Verdict) -> Verdict {
    for index in (0..history.steps.len()).rev() {
        let mut shorter = history.clone();
        shorter.steps.remove(index);
        let again = play(&shorter).await;
        if again.failure.is_some() {
            (history, verdict) = (shorter, again);
        }
    }
    verdict
}

#[test]
fn every_history_of_teams_gives_just_what_the_documents_imply() {
    let seeds = Seeds::from_environment(DEFAULT_HISTORIES);
    let (counts, failing) = (
        Mutex::<BTreeMap<_, u64>>::default(),
        Mutex::<Vec<_>>::default(),
    );
    seeds.on_threads(async || {
        while let Some(seed) = seeds.next() {
            let history = draw::history(seed);
            let verdict = play(&history).await;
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
    let mut missing = MAIN_INGREDIENTS
        .split_whitespace()
        .filter(|name| !counts.contains_key(*name));
    assert_eq!(
        missing.find(|_| counts["histories"] >= DEFAULT_HISTORIES),
        None,
        "it never occurred"
    );
}
