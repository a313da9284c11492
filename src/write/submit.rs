//! The ways into the write path: a caller's request, and a job's.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::census::Censuses;
use super::lines::Manner;
use super::queue::Waiting;
use super::submission::Submission;
use super::writer::Writer;
use crate::access::{
    Action, Code, Error, FoldedName, Holder, Initiator, Naming, Origin, Plan, Request, Target,
    TargetKey, TargetRef, UserName, Warning, Wish, rights,
};
use crate::directory::Reach;

/// How often a request starts afresh because its names or its lease went stale.
const ATTEMPTS: usize = 3;

/// A plan as far as it got, and all that its caller should know.
pub struct Outcome {
    pub plan: Plan,
    pub warnings: Vec<Warning>,
}

impl Writer {
    /// Does each action to the target that is named beside it, all or nothing.
    pub async fn apply(
        self: &Arc<Self>,
        request: &Request,
        actions: &[(TargetRef, Action)],
    ) -> Result<Outcome, Error> {
        self.attempt(request, actions, None).await
    }

    /// Makes these the set's only claims for the user, within the caller's scope.
    pub async fn replace_user(
        self: &Arc<Self>,
        request: &Request,
        user: &UserName,
        wishes: Vec<(TargetRef, Wish)>,
    ) -> Result<Outcome, Error> {
        let actions = wishes.into_iter().map(|(name, wish)| {
            let (user, wishes) = (user.clone(), vec![wish]);
            (name, Action::ReplaceUser { user, wishes })
        });
        let _user = self.locks.user(user, Manner::InTurn).await?;
        self.attempt(request, &Vec::from_iter(actions), Some(user))
            .await
    }

    /// What gives up on the user's grant, if it has been pending for longer than a change can land.
    pub fn abandoning(&self, user: UserName) -> Action {
        let stuck_since = self.clock.moment().steady - self.settle;
        Action::Abandon { user, stuck_since }
    }

    /// Records what a drift scan has found to differ on these targets.
    pub async fn scan(&self, targets: Vec<Target>, repair: bool) -> Result<(), Error> {
        let initiator = Initiator::System(Origin::system("settle"));
        let submission = Submission::uniform(initiator, targets, &Action::Scan { repair });
        self.run(submission).await.map(drop)
    }

    async fn attempt(
        self: &Arc<Self>,
        request: &Request,
        actions: &[(TargetRef, Action)],
        replacing: Option<&UserName>,
    ) -> Result<Outcome, Error> {
        rights::require_request(request)?;
        for (_, action) in actions {
            rights::require_limits(&request.caller, action, Naming::AnyCase)?;
        }
        if replacing.is_some() || actions.iter().any(|(_, action)| action.edits_set()) {
            self.require_undeclared(&request.holder).await?;
        }
        for attempt in 0..ATTEMPTS {
            let now = self.clock.now();
            let resolving =
                Submission::resolve(&self.directory, request, actions, attempt > 0, now);
            let (mut submission, warnings) = resolving.await?;
            if let Some(user) = replacing {
                submission.add_dropped(&self.ledger, request, user).await?;
            }
            match self.submit(submission).await {
                Err(error) if error.stale => {}
                outcome => {
                    return Ok(self.outcome(outcome?, warnings).await);
                }
            }
        }
        Err(Error::stale())
    }

    async fn require_undeclared(&self, holder: &Holder) -> Result<(), Error> {
        let set = &holder.set;
        if !set.can_be_declared() || self.ledger.teams().set(holder).await?.is_none() {
            return Ok(());
        }
        let detail = format!(
            "The set {set} is declared, so its document decides its claims. Change that with PUT \
             /v1/sets/{set}, or use another `set`."
        );
        Err(Error::new(Code::SetDeclared, detail))
    }

    pub(super) async fn outcome(&self, plan: Plan, mut warnings: Vec<Warning>) -> Outcome {
        warnings.extend(plan.warnings());
        warnings.extend(self.warn_of_inheritance(&plan).await);
        warnings.sort();
        Outcome { plan, warnings }
    }

    async fn run(&self, mut submission: Submission) -> Result<Plan, Error> {
        let mut censuses = Censuses::take(&self.directory, &self.ledger, &mut submission).await?;
        let locking = self
            .locks
            .targets(submission.keys(), self.locks.deadline(), Manner::InTurn);
        let hold = locking.await?;
        censuses.mark_outdated(&self.ledger).await?;
        self.execute_one(submission, &censuses, hold, Reach::default())
            .await
    }

    async fn submit(self: &Arc<Self>, submission: Submission) -> Result<Plan, Error> {
        let Some((key, user)) = single_grant(&submission) else {
            return self.run(submission).await;
        };
        let (answer, answered) = oneshot::channel();
        let since = Instant::now();
        if self.queues.join(
            &key,
            Waiting {
                submission,
                user,
                since,
                answer,
            },
        ) {
            self.tasks.finish(self.clone().work_through(key));
        }
        answered.await.unwrap_or_else(|_| {
            let detail =
                "The gateway stopped in the middle of this change. GET the grant to see it.";
            Err(Error::new(Code::Internal, detail))
        })
    }

    async fn work_through(self: Arc<Self>, key: TargetKey) {
        let mut turn = self.queues.turn(&key);
        while !turn.is_over() {
            let hold = self
                .locks
                .targets([&key], self.locks.deadline(), Manner::InTurn)
                .await;
            let batch = turn.take_batch().into_iter();
            let (submissions, answers): (Vec<_>, Vec<_>) =
                batch.map(|one| (one.submission, one.answer)).unzip();
            let outcomes = match hold {
                Ok(hold) => {
                    self.execute(submissions, &Censuses::default(), hold, Reach::default())
                        .await
                }
                Err(error) => vec![Err(error); submissions.len()],
            };
            for (answer, outcome) in answers.into_iter().zip(outcomes) {
                _ = answer.send(outcome);
            }
        }
    }
}

fn single_grant(submission: &Submission) -> Option<(TargetKey, FoldedName)> {
    let ([item], false) = (&submission.items[..], submission.initiator.is_dry_run()) else {
        return None;
    };
    let user = match &item.action {
        Action::Claim { wish, .. } => &wish.user,
        Action::Release(user) => user,
        _ => return None,
    };
    Some((item.target.key.clone(), user.folded()))
}
