//! Seeded histories of sets, groups, a directory and new targets, on Juju 3, Juju 4 and JAAS. The
//! oracle expands the documents for itself, and judges every level that the controller has held.

mod draw;
mod history;
mod oracle;
mod play;
mod wire;

use crate::run::{Playable, Verdict, run};
use history::{History, Step};

const DEFAULT_HISTORIES: u64 = 60;
/// Common enough that a run which lacks one has stopped drawing it.
const MAIN_INGREDIENTS: &str = "PutSet DeleteSet PutGroup DeleteGroup Join Leave Activate Claim Revoke \
    Offboard Unblock Together MakeModel DestroyModel RemakeUser Down Scan Jobs Crash HangUpAfter";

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
fn every_history_of_teams_gives_just_what_the_documents_imply() {
    run(draw::history, DEFAULT_HISTORIES, MAIN_INGREDIENTS);
}
