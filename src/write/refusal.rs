//! Saying why Juju refused a raise, and foreseeing it in a dry run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::run::{Refused, Run};
use super::writer::Writer;
use crate::access::{
    Cause, Code, ControllerName, Error, Failure, GrantId, Kind, Plan, Scope, TargetPlan, UserName,
};
use crate::backend::Account;

impl Refused {
    fn error(&self, account: Option<&Account>) -> Error {
        let (GrantId { target, user }, message) = (&self.id, &self.failure.message);
        let (controller, described) = (&target.controller, target.described());
        match (self.failure.cause, account) {
            (Cause::TargetGone, _) => Error::target_not_found(described),
            (Cause::Rights, _) => Error::new(
                Code::JujuRights,
                format!("The gateway's account may not change {described}: {message}"),
            ),
            (_, Some(Account::Missing)) | (Cause::UnknownUser, None) => {
                Error::unknown_user(controller, user)
            }
            (_, account) => {
                let disabled = account == Some(&Account::Disabled) && !message.contains("disabled");
                let hint = if disabled {
                    " The user is disabled."
                } else {
                    ""
                };
                let detail =
                    format!("Juju refused to raise {user} on {described}: {message}.{hint}");
                Error::new(Code::JujuRefused, detail)
            }
        }
    }
}

impl Writer {
    pub(super) async fn conclude(&self, run: Run) -> Result<Plan, Error> {
        match run.failure {
            Some(error) => Err(error),
            None => self.explain(&run.refused).await.map(|()| run.plan),
        }
    }

    /// `Ok` only if nothing was refused.
    async fn explain(&self, refused: &[Refused]) -> Result<(), Error> {
        // The next attempt finds the block, and deals with it as its route does.
        if refused
            .iter()
            .any(|one| one.failure.cause == Cause::Blocked)
        {
            return Err(Error::stale());
        }
        // Without the accounts, Juju's own words will do.
        let accounts = self
            .accounts(refused.iter().map(|one| &one.id).collect())
            .await;
        let accounts = accounts.unwrap_or_default();
        let culprits = refused.iter().map(|one| {
            let account = accounts.get(&(one.id.target.controller.clone(), one.id.user.clone()));
            one.error(account).about(&one.id)
        });
        Error::from_culprits(culprits.collect())
    }

    async fn accounts(
        &self,
        grants: Vec<&GrantId>,
    ) -> Result<HashMap<(ControllerName, UserName), Account>, Error> {
        let mut users = BTreeMap::<_, BTreeSet<_>>::new();
        for GrantId { target, user } in grants {
            users
                .entry(&target.controller)
                .or_default()
                .insert(user.clone());
        }
        let mut accounts = HashMap::new();
        for (name, users) in users {
            let controller = self.directory.controller(name, &Scope::default())?;
            let found = controller.look_up(users).await?.into_iter();
            accounts.extend(found.map(|(user, one)| ((name.clone(), user), one.account)));
        }
        Ok(accounts)
    }

    /// A dry run: the real plan, with Juju's answers foreseen. Nothing is stored or sent.
    pub(super) async fn rehearse(&self, mut plan: Plan) -> Result<Plan, Error> {
        let raised = plan.target_states().flat_map(|target_state| {
            let moves = target_state.moves.iter();
            moves
                .filter(|(_, grant_move)| grant_move.is_pending())
                .map(|(user, _)| target_state.target().id.grant(user))
        });
        let raised = Vec::from_iter(raised);
        let accounts = self.accounts(raised.iter().collect()).await;
        // A release is foreseen even while its controller is away.
        let is_claiming = plan
            .target_plans
            .iter()
            .any(|target_plan| !target_plan.action.only_releases());
        let accounts = if is_claiming {
            accounts?
        } else {
            accounts.unwrap_or_default()
        };
        let refuses = |TargetPlan { target_state, .. }: &TargetPlan, user: &UserName| {
            let (snapshot, target) = (target_state.snapshot()?, target_state.target());
            let is_first = target_state.grant(user)?.1.live.is_none();
            let may_be_disabled = snapshot.capabilities.grants_to_disabled_users
                && (is_first || target.kind() == Kind::Cloud);
            let own = match accounts.get(&(target.id.controller.clone(), user.clone())) {
                Some(Account::Missing) => {
                    Some(Failure::new(Cause::UnknownUser, "there is no such user"))
                }
                Some(Account::Disabled) if !may_be_disabled => {
                    Some(Failure::new(Cause::DisabledUser, "the user is disabled"))
                }
                _ => None,
            };
            snapshot.likely_refusal.clone().or(own)
        };
        plan.rehearse(refuses, self.clock.moment());
        self.explain(&Refused::all(&plan)).await.map(|()| plan)
    }
}
