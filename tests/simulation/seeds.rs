//! Which seeds a run plays, on how many threads, and what it does about a failure.

use std::env::var;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// More than there are cores, so that one gateway's pause before a retry is another's turn.
const DEFAULT_THREADS: u64 = 8;

pub struct Seeds {
    /// Last first.
    waiting: Mutex<Vec<u64>>,
    keeps_going: bool,
    are_listed: bool,
    has_failed: AtomicBool,
}

fn number(name: &str, default: u64) -> u64 {
    var(name).map_or(default, |text| text.parse().expect(name))
}

impl Seeds {
    pub fn from_environment(default_count: u64) -> Self {
        let first = number("FIRST_SEED", 0);
        let seeds = match var("SEEDS") {
            Ok(list) => Vec::from_iter(list.split(',').map(|seed| seed.parse().expect("SEEDS"))),
            Err(_) => Vec::from_iter(first..first + number("HISTORIES", default_count)),
        };
        Self {
            waiting: Mutex::new(seeds.into_iter().rev().collect()),
            keeps_going: var("KEEP_GOING").is_ok(),
            are_listed: var("SEEDS").is_ok(),
            has_failed: AtomicBool::new(false),
        }
    }

    pub fn next(&self) -> Option<u64> {
        self.waiting.lock().unwrap().pop()
    }

    /// Ends the run, unless it is to go on. Tells whether this failure is to be shrunk and shown.
    pub fn note_failure(&self) -> bool {
        if self.keeps_going || self.are_listed {
            return !self.keeps_going;
        }
        self.waiting.lock().unwrap().clear();
        !self.has_failed.swap(true, Ordering::Relaxed)
    }

    pub fn on_threads(&self, work: impl AsyncFn() + Sync) {
        std::thread::scope(|scope| {
            for _ in 0..number("THREADS", DEFAULT_THREADS) {
                scope.spawn(|| {
                    let mut runtime = tokio::runtime::Builder::new_current_thread();
                    runtime.enable_all().build().unwrap().block_on(work());
                });
            }
        });
    }
}
