//! Seeded random histories with faults, through HTTP, the real ledger and the real client.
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
mod oracle;
mod play;
mod shrink;
#[path = "../gateway/support/mod.rs"]
#[allow(unused, reason = "it serves the other tests too")]
mod support;
mod tally;
mod wire;

use std::env::var;
use std::sync::Mutex;

use history::History;
use oracle::Verdict;
use play::Stage;
use tally::Tally;

/// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_HISTORIES: u64 = 140;
/// More than there are cores, so that one gateway's pause before a retry is another's turn.
const DEFAULT_THREADS: u64 = 8;

struct Run {
    /// Last first.
    seeds: Mutex<Vec<u64>>,
    shrinks: bool,
    stops_at_failure: bool,
    tally: Mutex<Tally>,
}

fn number(name: &str, default: u64) -> u64 {
    var(name).map_or(default, |text| text.parse().expect(name))
}

fn describe(seed: u64, history: &History, verdict: &Verdict) -> String {
    let ([prod, edge], repair, log) = (history.releases, history.repair, verdict.log.join("\n"));
    format!(
        "Seed {seed} fails, with prod on {prod}, edge on {edge} and drift.repair = {repair}:\n{log}\nRepeat it with SEEDS={seed}\n"
    )
}

impl Run {
    fn from_environment() -> Self {
        let (first, keeps_going) = (number("FIRST_SEED", 0), var("KEEP_GOING").is_ok());
        let seeds = match var("SEEDS") {
            Ok(list) => Vec::from_iter(list.split(',').map(|seed| seed.parse().expect("SEEDS"))),
            Err(_) => Vec::from_iter(first..first + number("HISTORIES", DEFAULT_HISTORIES)),
        };
        Self {
            seeds: Mutex::new(seeds.into_iter().rev().collect()),
            shrinks: !keeps_going,
            stops_at_failure: !keeps_going && var("SEEDS").is_err(),
            tally: Mutex::default(),
        }
    }

    fn next_seed(&self) -> Option<u64> {
        self.seeds.lock().unwrap().pop()
    }

    async fn work_through(&self) {
        let mut stage = Stage::new();
        while let Some(seed) = self.next_seed() {
            let history = draw::history(seed);
            let verdict = stage.play(&history).await;
            let is_first_failure = self.tally.lock().unwrap().add(seed, &verdict);
            let Some(failure) = verdict.failures.first().cloned() else {
                continue;
            };
            if self.stops_at_failure {
                self.seeds.lock().unwrap().clear();
            }
            if self.shrinks && (is_first_failure || !self.stops_at_failure) {
                let (history, verdict) =
                    shrink::shrink(&mut stage, (history, verdict), &failure).await;
                println!("{}", describe(seed, &history, &verdict));
            }
        }
    }
}

#[test]
fn every_history_keeps_the_ownership_rules() {
    let run = Run::from_environment();
    std::thread::scope(|scope| {
        for _ in 0..number("THREADS", DEFAULT_THREADS) {
            scope.spawn(|| {
                let mut runtime = tokio::runtime::Builder::new_current_thread();
                runtime
                    .enable_all()
                    .build()
                    .unwrap()
                    .block_on(run.work_through());
            });
        }
    });
    let tally = run.tally.into_inner().unwrap();
    println!("{tally}");
    assert_eq!(tally.failed, 0, "histories failed");
    if tally.histories >= DEFAULT_HISTORIES {
        assert_eq!(tally.missing_ingredients(), [""; 0], "these never occurred");
    }
}
