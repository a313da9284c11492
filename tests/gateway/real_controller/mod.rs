//! A trial of the gateway on any controller. `docs/trial.md` says how to run it.

pub mod bare;
mod choice;
mod footprint;
mod hand;
mod relations;
mod report;
mod simulated;
mod steps;
mod target;
mod trial;

use tokio::signal::unix::{SignalKind, signal};

use report::Report;

#[tokio::test]
#[ignore = "needs a real controller"]
async fn the_trial_passes_on_a_real_controller() {
    let [mut interrupt, mut terminate, mut hang_up] = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .map(|kind| signal(kind).unwrap());
    let signalled = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
    };
    let mut report = Report::new(|line| println!("{line}"));
    trial::run(&|name| std::env::var(name).ok(), &mut report, signalled).await;
    assert!(report.failed.is_empty(), "{}", report.failed.join("\n"));
    assert!(report.passed > 0, "nothing could be tried");
}
