//! Seeded random histories with faults, through HTTP, the real ledger and the real client.
//!
//! `HISTORIES` sets how many are run, and `FIRST_SEED` where they start. A seed fixes the steps and
//! faults; which of two concurrent calls meets a fault can still vary.

mod history;
mod steps;

use std::panic::AssertUnwindSafe;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt;
use futures_util::future::join_all;

use crate::support::*;
use history::{History, Tally};

/// A seed picks its release by its remainder.
const RELEASES: [(Dialect, &str); 4] = [
    (Dialect::Juju36, "3.6.3"),
    (Dialect::Juju4, "4.0.8"),
    (Dialect::Juju36, "3.6.20"),
    (Dialect::Juju4, "4.0.2"),
];
const THREADS: usize = 2;
/// Several to a thread, so that one's pauses between retries are another's turn.
const GATEWAYS_PER_RELEASE: usize = 2;
/// A gateway is replaced after this many, since a scan visits every target that it has met.
const HISTORIES_PER_GATEWAY: usize = 100;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

async fn work_through(release: usize, next: &AtomicU64, end: u64, total: &Mutex<Tally>) {
    let (dialect, version) = RELEASES[release];
    while next.load(Ordering::Relaxed) < end {
        let mut app = TestApp::start(dialect).await;
        app.juju.set_version(version);
        app.juju.record_calls(false);
        for _ in 0..HISTORIES_PER_GATEWAY {
            let seed = next.fetch_add(RELEASES.len() as u64, Ordering::Relaxed);
            if seed >= end {
                break;
            }
            let mut history = History::new(&mut app, seed);
            if AssertUnwindSafe(history.run())
                .catch_unwind()
                .await
                .is_err()
            {
                next.store(end, Ordering::Relaxed);
                panic!(
                    "on Juju {version}, after these steps:\n{}\nRepeat it with FIRST_SEED={seed} HISTORIES=1",
                    history.log.join("\n")
                );
            }
            total.lock().unwrap().add(&history.tally());
        }
        app.stop().await;
    }
}

#[test]
fn after_any_history_juju_holds_exactly_the_outside_access() {
    let (first, count) = (setting("FIRST_SEED", 0), setting("HISTORIES", 300));
    let releases = RELEASES.len() as u64;
    let seeds = Vec::from_iter(
        (first..first + releases).map(|seed| (seed % releases, AtomicU64::new(seed))),
    );
    let total = Mutex::new(Tally::default());
    let thread = || {
        let workers = seeds
            .iter()
            .cycle()
            .take(seeds.len() * GATEWAYS_PER_RELEASE);
        let workers = workers
            .map(|(release, next)| work_through(*release as usize, next, first + count, &total));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime.unwrap().block_on(join_all(workers));
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(thread))));
    let total = total.into_inner().unwrap();
    println!("{total:?}");
    assert_eq!(total.histories, count);
    if count >= 100 {
        assert!(total.crashes > 0 && total.late_arrivals > 0 && total.hand_changes > 0);
    }
}
