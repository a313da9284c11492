//! Saying why Juju refused a raise, and foreseeing it in a dry run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Writer;
use super::drive::Run;
use crate::access::{
    Cause, Change, Code, ControllerName, Error, Failure, GrantId, Kind, Scope, UserName,
};
use crate::backend::Account;

pub(super) struct Refused {
    id: GrantId,
    failure: Failure,
}

impl Refused {
    pub fn all(change: &Change) -> Vec<Self> {
        let refused = change.refusals().map(|(target, user, failure)| Self {
            id: target.id.grant(user),
            failure: failure.clone(),
        });
        refused.collect()
    }

    fn error(&self, account: Option<&Account>) -> Error {
        let (GrantId { target, user }, message) = (&self.id, &self.failure.message);
        let (controller, described) = (&target.controller, target.described());
        match (self.failure.cause, account) {
            (Cause::TargetGone, _) => Error::target_not_found(described),
            (Cause::Rights, _) => Error::new(
                Code::JujuRights,
                format!("The gateway's account may not change {described}: {message}"),
            ),
            (_, Some(Account::Missing)) | (Cause::UnknownUser, None) => Error::new(
                Code::UnknownUser,
                format!(
                    "Controller {controller} has no user {user}. Check the spelling, add them with \
                     `juju add-user`, or write an external user as NAME@DOMAIN."
                ),
            ),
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
    pub(super) async fn conclude(&self, run: Run) -> Result<Change, Error> {
        match run.failure {
            Some(error) => Err(error),
            None => self.explain(&run.refused).await.map(|()| run.change),
        }
    }

    /// `Ok` only if nothing was refused.
    async fn explain(&self, refused: &[Refused]) -> Result<(), Error> {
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
            accounts.extend(found.map(|(user, account)| ((name.clone(), user), account)));
        }
        Ok(accounts)
    }

    /// A dry run: the real plan, with Juju's answers foreseen. Nothing is stored or sent.
    pub(super) async fn rehearse(&self, mut change: Change) -> Result<Change, Error> {
        let now = self.directory.clock.now();
        let moves = change
            .next_moves(now)
            .into_iter()
            .filter(|next| next.step.is_raise());
        let raises = Vec::from_iter(moves.filter_map(|next| {
            let sheet = &change.parts.get(next.part)?.sheet;
            let (target, is_first) = (sheet.target(), sheet.grant(&next.user)?.1.live.is_none());
            let needs_enabled = !(sheet.snapshot()?.capabilities.grants_to_disabled_users
                && (is_first || target.kind() == Kind::Cloud));
            Some((target.id.grant(&next.user), needs_enabled, next))
        }));
        let accounts = self
            .accounts(raises.iter().map(|(id, ..)| id).collect())
            .await?;
        for (GrantId { target, user }, needs_enabled, next) in raises {
            let message = match accounts.get(&(target.controller, user)) {
                Some(Account::Missing) => "there is no such user".into(),
                Some(Account::Disabled) if needs_enabled => "the user is disabled".into(),
                _ => continue,
            };
            let cause = Cause::Other;
            change.foresee_refusal(&next, Failure { cause, message });
        }
        change.rehearse(now);
        self.explain(&Refused::all(&change)).await.map(|()| change)
    }
}
