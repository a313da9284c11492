//! Seeded random histories with faults, through HTTP, the real ledger and the real client. `jaas/`
//! has those on JAAS, `teams/` those of sets and groups and `requests/` those of access on
//! request on both, and the other files those on Juju.
//!
//! | Variable | Does |
//! |---|---|
//! | `FIRST_SEED`, `HISTORIES` | Choose a run of seeds |
//! | `SEEDS=3,14` | Plays these instead, and shrinks each that fails |
//! | `KEEP_GOING=1` | Goes on after a failure, and tallies failures by kind without shrinking them |
//! | `THREADS` | How many histories are played at once |
//!
//! A seed fixes the steps and their mishaps. Which of two concurrent calls meets one can still vary.

mod draw;
mod estate;
mod history;
mod http;
mod jaas;
mod levels;
mod mishap;
mod oracle;
mod play;
mod requests;
mod run;
mod seeds;
mod shrink;
#[path = "../gateway/support/mod.rs"]
#[allow(unused, reason = "it serves the other tests too")]
mod support;
mod tally;
mod teams;
mod wire;

use std::sync::Mutex;

use history::History;
use oracle::Verdict;
use play::Stage;
use seeds::Seeds;
use tally::Tally;

/// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_HISTORIES: u64 = 140;

fn describe(seed: u64, history: &History, verdict: &Verdict) -> String {
    let ([prod, edge], repair, log) = (history.releases, history.repair, verdict.log.join("\n"));
    format!(
        "Seed {seed} fails, with prod on {prod}, edge on {edge} and drift.repair = {repair}:\n{log}\nRepeat it with SEEDS={seed}\n"
    )
}

#[test]
fn every_history_on_juju_keeps_the_ownership_rules() {
    let (seeds, tally) = (
        Seeds::from_environment(DEFAULT_HISTORIES),
        Mutex::<Tally>::default(),
    );
    seeds.on_threads(async || {
        let mut stage = Stage::new();
        while let Some(seed) = seeds.next() {
            let history = draw::history(seed);
            let verdict = stage.play(&history).await;
            tally.lock().unwrap().add(seed, &verdict);
            if let Some(failure) = verdict.failures.first().cloned()
                && seeds.note_failure()
            {
                let (history, verdict) =
                    shrink::shrink(&mut stage, (history, verdict), &failure).await;
                println!("{}", describe(seed, &history, &verdict));
            }
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{tally}");
    assert_eq!(tally.failed, 0, "histories failed");
    if tally.histories >= DEFAULT_HISTORIES {
        assert_eq!(tally.missing_ingredients(), [""; 0], "these never occurred");
        assert!(
            tally.has_enough_exact_comparisons(),
            "too much access was in doubt"
        );
    }
}
