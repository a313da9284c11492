//! Asking about users themselves (`usermanager/usermanager.go`).

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use super::login::not_superuser;
use super::session::{Probe, Probed, ReadError, Session};
use super::wire::{DENIED, Item, NOT_FOUND, Results, Tag, UserAccess};
use crate::access::{Error, Hidden, Snapshot, UserName};

const USER_INFO: (&str, &str) = ("UserManager", "UserInfo");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    Active,
    Disabled,
    /// Never made, or removed.
    Unknown,
}

impl Session<'_> {
    /// The state of each local user among `users`. Juju takes any external name on trust.
    pub async fn accounts(
        &self,
        users: BTreeSet<UserName>,
    ) -> Result<HashMap<UserName, Account>, Error> {
        let users = Vec::from_iter(users.into_iter().filter(UserName::is_local));
        let tags = Vec::from_iter(users.iter().map(Tag::user));
        let answers = self.ask_each::<UserAccess>(USER_INFO, &tags).await;
        let is_juju4 = self.server().series.is_juju4();
        let accounts = users.into_iter().zip(answers).map(|(user, answer)| {
            let account = match answer {
                Ok(info) if info.disabled => Account::Disabled,
                Ok(_) => Account::Active,
                // Before 4, even a superuser is denied a user who does not exist.
                Err(ReadError::Refused(refusal))
                    if refusal.code.ends_with(NOT_FOUND)
                        || (refusal.code == DENIED && !is_juju4) =>
                {
                    Account::Unknown
                }
                Err(error) => return Err(self.explain(error)),
            };
            Ok((user, account))
        });
        accounts.collect()
    }

    /// Every user that Juju has a record of, with their level on the controller.
    pub(super) async fn all_users(&self) -> Result<Vec<UserAccess>, Error> {
        let params = json!({"entities": [], "include-disabled": true});
        let answer = self
            .ask::<Results<Item<UserAccess>>>(USER_INFO, &params)
            .await;
        let items = answer.map_err(|error| self.explain(error))?.results;
        let users: Result<Vec<_>, _> = items.into_iter().map(Item::into_result).collect();
        let users = users.map_err(|refusal| self.explain(ReadError::Refused(refusal)))?;
        self.require_superuser(&users)?;
        Ok(users)
    }

    /// Juju shows less, and says nothing, to an account that has lost `superuser` since its login.
    pub async fn confirm_rights(&self) -> Result<(), Error> {
        let tags = [Tag::user(&self.controller.account)];
        let own = self.ask_each(USER_INFO, &tags).await.into_iter();
        let own: Result<Vec<UserAccess>, _> = own.collect();
        self.require_superuser(&own.map_err(|error| self.explain(error))?)
    }

    fn require_superuser(&self, users: &[UserAccess]) -> Result<(), Error> {
        let (series, account) = (self.server().series, Some(self.account()));
        let mut superusers = users.iter().filter(|user| user.access == "superuser");
        if superusers.any(|user| user.name(series) == account) {
            return Ok(());
        }
        // Facades remember the caller's rights for the life of a connection (`apiserver/root.go`).
        self.hang_up();
        let error = not_superuser(&self.controller.account);
        Err(self.controller.blame(error))
    }

    /// Juju 4 keeps a disabled user's grants, and leaves them out of every list.
    pub(super) async fn unmask_disabled(&self, outcomes: &mut [Probed<'_>]) {
        if !self.server().series.is_juju4() {
            return;
        }
        let absent = |probe: &Probe, snapshot: &Snapshot| {
            let expected = probe.expected.iter().filter(|one| one.needs_explaining());
            let local = expected.map(|one| &one.user).filter(|user| user.is_local());
            Vec::from_iter(
                local
                    .filter(|user| !snapshot.listed.contains_key(user))
                    .cloned(),
            )
        };
        let seen = outcomes
            .iter()
            .filter_map(|(probe, outcome)| Some(absent(probe, outcome.as_ref().ok()?.as_ref()?)));
        let accounts = self.accounts(seen.flatten().collect()).await;
        for (probe, outcome) in outcomes {
            let Ok(Some(snapshot)) = outcome else {
                continue;
            };
            let absent = absent(probe, snapshot);
            match &accounts {
                Ok(accounts) => {
                    let is_disabled = |user: &_| accounts.get(user) == Some(&Account::Disabled);
                    let hidden = Hidden::Disabled { revocable: false };
                    let disabled = absent.into_iter().filter(is_disabled);
                    snapshot.hidden.extend(disabled.map(|user| (user, hidden)));
                }
                Err(error) if !absent.is_empty() => *outcome = Err(error.clone()),
                Err(_) => {}
            }
        }
    }
}
