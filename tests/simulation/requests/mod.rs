//! Seeded histories of access on request, on Juju 3, Juju 4 and JAAS. The oracle keeps its own account
//! of who asked and who approved, and judges each request, claim and level by it.

mod draw;
mod history;
mod oracle;
mod play;
mod wire;

use crate::run::{Playable, Verdict, run};
use crate::support::Database;
use history::{History, Step};

const DEFAULT_HISTORIES: u64 = 60;
/// Common enough that a run which lacks one has stopped drawing it.
const MAIN_INGREDIENTS: &str = "Ask Approve Deny Withdraw Join Leave Claim Revoke Offboard Together \
    Recall Lock Unlock Remake Down Jobs Crash HangUpAfter own-approval repeated-approval \
    stale-approval recalled-approval locked-out-approval namesake-approval \
    granted-by-0 granted-by-1 granted-by-2 denied withdrawn lapsed ended";

impl Playable for History {
    type Step = Step;

    fn steps(&mut self) -> &mut Vec<Step> {
        &mut self.steps
    }

    async fn play(&self) -> Verdict {
        play::play(self).await
    }
}

#[test]
fn every_history_of_requests_gives_just_what_was_approved() {
    let counts = run(draw::history, DEFAULT_HISTORIES, MAIN_INGREDIENTS);
    assert!(counts.contains_key("granted"), "nothing was ever granted");
    if Database::server().is_some() && counts["histories"] >= DEFAULT_HISTORIES {
        assert!(
            counts.contains_key("through-replica"),
            "the second replica accepted nothing"
        );
    }
}
