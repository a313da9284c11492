//! Setting and lifting a user's block, for an admin or for the directory.

use tokio::time::Instant;

use super::census::Censuses;
use super::lines::Manner;
use super::submission::Submission;
use super::writer::Writer;
use crate::access::requests::RequestState;
use crate::access::{
    Action, AuditRecord, Code, Error, Happening, Initiator, Origin, Plan, Request, Scope, UserName,
    rights,
};
use crate::backend::Priority;
use crate::directory::Reach;
use crate::ledger::teams::{Edit, Mark, Whom};
use crate::ledger::{Commit, Offboarding};

/// Targets that are locked at a time, so that other requests get their turns.
pub(super) const TARGETS_PER_CHANGE: usize = 100;

impl Writer {
    /// Tells whether there was a block to lift.
    pub async fn lift_block(&self, request: &Request, user: &UserName) -> Result<bool, Error> {
        rights::require_offboarding(&request.caller)?;
        let hold = self.locks.user(user, Manner::Urgent).await?;
        let blocks = self.directory.blocks_on(user).await?;
        let was_blocked = !blocks.is_empty();
        if was_blocked && !request.options.dry_run {
            let commit = self.unblocking(request.into(), user, blocks).await?;
            self.ledger.commit(commit, &hold.lease).await?;
        }
        Ok(was_blocked)
    }

    /// The commit that lifts these blocks on the user, whose lock must be held.
    pub async fn unblocking(
        &self,
        initiator: Initiator,
        user: &UserName,
        blocks: Vec<UserName>,
    ) -> Result<Commit, Error> {
        self.call_off_revokes(&initiator, user, &blocks).await?;
        let origin = initiator.origin();
        let mut commit = self.noting(Happening::Unblocked, user, origin);
        commit.unblocked = blocks;
        let groups = self.ledger.teams().memberships(user).await?.into_iter();
        let groups = groups.map(|one| Whom::Group(one.group_id));
        let marks = groups.chain([Whom::User(user.clone())]);
        commit
            .teams
            .edits
            .extend(marks.map(|whom| self.mark(whom, origin)));
        Ok(commit)
    }

    /// All of the commit that begins an offboarding but the block, which says who set it.
    pub async fn blocking(&self, user: &UserName, origin: &Origin) -> Result<Commit, Error> {
        let mut commit = self.noting(Happening::Blocked, user, origin);
        if self.directory.blocks_on(user).await?.contains(user) {
            commit.delta.audit.clear();
        }
        commit.offboardings = self.offboardings(user, origin);
        // One that is granted ends with its claim.
        for request in self.ledger.teams().open_requests(Some(user)).await? {
            if request.state_at(commit.at) == RequestState::Waiting {
                commit
                    .delta
                    .audit
                    .push(request.audited(Happening::Ended, origin));
                let outcome = format!("{user} was offboarded.");
                commit
                    .teams
                    .edits
                    .push(Edit::EndRequest(request.id, outcome.into()));
            }
        }
        Ok(commit)
    }

    pub(super) fn offboardings(&self, user: &UserName, origin: &Origin) -> Vec<Offboarding> {
        let configured = self.directory.controllers(&Scope::default()).into_iter();
        Vec::from_iter(configured.map(|controller| Offboarding {
            user: user.clone(),
            controller: controller.name().clone(),
            origin: origin.clone(),
            attempts: 0,
            due_at: self.clock.moment().steady,
        }))
    }

    pub(super) async fn end_memberships(
        &self,
        user: &UserName,
        origin: &Origin,
        commit: &mut Commit,
    ) -> Result<(), Error> {
        let mut memberships = self.ledger.teams().memberships(user).await?;
        if self.directory.counts_case_everywhere() {
            memberships.retain(|one| *one.member.name == *user.as_str());
        }
        for one in memberships {
            commit.delta.audit.push(one.member.audited(
                Happening::MemberRemoved,
                &one.group,
                origin,
            ));
            commit.teams.edits.extend([
                Edit::DropMembers(one.group_id.clone(), vec![one.key]),
                self.mark(Whom::Group(one.group_id), origin),
            ]);
        }
        Ok(())
    }

    /// Has the jobs expand these sets again.
    pub fn mark(&self, whom: Whom, origin: &Origin) -> Edit {
        Edit::Mark(Mark {
            whom,
            origin: origin.clone(),
            due_at: self.clock.moment().steady,
        })
    }

    /// A revoke that is still to be sent would take whatever the user is given after the block.
    async fn call_off_revokes(
        &self,
        initiator: &Initiator,
        user: &UserName,
        lifted: &[UserName],
    ) -> Result<(), Error> {
        let recorded = self.directory.recorded(user, None).await?;
        let action = Action::LiftBlock(lifted.to_vec());
        let unasked = Error::new(Code::JujuUnavailable, "Juju was not asked.");
        for targets in recorded.chunks(TARGETS_PER_CHANGE) {
            let submission = Submission::uniform(initiator.clone(), targets.to_vec(), &action);
            self.run_by(submission, self.locks.deadline(), Some(&unasked))
                .await?;
        }
        Ok(())
    }

    /// `deadline` is for the locks. With a `failure`, only the ledger changes.
    pub(super) async fn run_by(
        &self,
        submission: Submission,
        deadline: Instant,
        failure: Option<&Error>,
    ) -> Result<Plan, Error> {
        let hold = self
            .locks
            .targets(submission.keys(), deadline, Manner::Urgent)
            .await?;
        let reach = Reach {
            failure,
            priority: Priority::Lowering,
            ..Reach::default()
        };
        self.execute_one(submission, &Censuses::default(), hold, reach)
            .await
    }

    /// A commit with an audit record about the user alone.
    fn noting(&self, happening: Happening, user: &UserName, origin: &Origin) -> Commit {
        let mut commit = Commit {
            at: self.clock.now(),
            ..Commit::default()
        };
        let record = AuditRecord::untargeted(happening, Some(user.clone()), origin.clone());
        commit.delta.audit.push(record);
        commit
    }
}
