//! Asking about users themselves (`usermanager/usermanager.go`), the gateway's account among them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::Controller;
use super::session::{ReadError, Session};
use super::wire::{CONTROLLER_ACCESS, Item, Results, Tag, USER_INFO, UserInfo};
use crate::access::{AccountId, Code, Error, Identity, UserName};
use crate::backend::{Account, FoundUser};
use crate::transport::Peer;

/// Juju 4 takes 25 seconds to list 4,000 users.
const TIMEOUTS_FOR_EVERYONE: u32 = 10;

#[derive(Clone, Debug)]
pub(super) struct User {
    pub account: Account,
    pub identity: Identity,
    /// The level on the controller, as Juju shows it.
    pub access: String,
    /// A missing user who once existed, and whose grants Juju may have kept.
    pub was_removed: bool,
}

/// By key. A user who is left out could not be looked up.
pub(super) type Users = HashMap<UserName, User>;

impl Controller {
    /// Finds out early that Juju is upgrading, or that the account's rights have changed.
    pub(super) async fn confirm_standing(&self) {
        let Some(session) = Session::on_open_connection(self) else {
            return;
        };
        if session.confirm_standing().await.is_err() && session.is_outdated() {
            _ = self.link.connection(self).await;
        }
    }
}

impl Session<'_> {
    /// Fails unless the account is a superuser, or is none, just as at its login. Juju shows less,
    /// and says nothing, to one that has lost the right.
    pub async fn confirm_standing(&self) -> Result<(), Error> {
        let confirming = || async {
            let tags = [Tag::user(&self.controller.account)];
            let own = self.ask_each::<UserInfo>(USER_INFO, &tags).await.pop();
            let own = own.transpose().map_err(|error| self.explain(error))?;
            if own.is_some_and(|own| own.access == "superuser") == self.login().is_superuser {
                return Ok(());
            }
            self.start_over();
            let detail = "changed the rights of the gateway's account during a read. Try again.";
            Err(self.controller.blame(Error::new(Code::JujuRights, detail)))
        };
        self.standing.get_or_init(confirming).await.clone()
    }

    /// Only a superuser may ask about others, and before 4 an external name is taken on trust.
    pub fn can_look_up(&self, user: &UserName) -> bool {
        self.login().is_superuser && (user.is_local() || self.release().records_external_users())
    }

    pub async fn accounts(
        &self,
        names: &BTreeSet<UserName>,
    ) -> Result<HashMap<UserName, FoundUser>, Error> {
        let naming = self.naming();
        let users = self.look_up(names.iter().map(|name| naming.key(name)).collect());
        let users = users.await?;
        let accounts = names.iter().filter_map(|name| {
            let User {
                account, identity, ..
            } = users.get(&naming.key(name))?;
            let (account, exists) = (*account, *account != Account::Missing);
            let id = identity.account.clone().filter(|_| exists);
            // Juju makes an external user's account when it is first given something.
            (name.is_local() || exists).then(|| (name.clone(), FoundUser { account, id }))
        });
        Ok(accounts.collect())
    }

    /// Those of the users who can be looked up.
    pub async fn look_up(&self, mut keys: BTreeSet<UserName>) -> Result<Users, Error> {
        keys.retain(|user| self.can_look_up(user));
        let mut users = Users::new();
        if let Some(scanner) = self.scanner {
            let known = scanner.users.lock();
            users.extend(
                keys.iter()
                    .filter_map(|key| Some((key.clone(), known.get(key)?.clone()))),
            );
        }
        keys.retain(|key| !users.contains_key(key));
        let tags = Vec::from_iter(keys.iter().map(Tag::user));
        let answers = self.ask_each::<UserInfo>(USER_INFO, &tags).await;
        let mut denied = Vec::new();
        for (key, answer) in keys.into_iter().zip(answers) {
            match answer {
                Ok(info) => drop(users.insert(key, self.describe(&info))),
                Err(ReadError::Refused(no)) if no.says_no_user() => {
                    drop(users.insert(key, self.nobody()))
                }
                Err(ReadError::Refused(no))
                    if no.is_denial() && self.release().denies_missing_users() =>
                {
                    denied.push(key)
                }
                Err(error) => {
                    self.confirm_standing().await?;
                    return Err(self.explain(error));
                }
            }
        }
        users.extend(self.confirm_missing(denied).await?);
        self.remember(&users);
        Ok(users)
    }

    /// Any failure to load a user is a denial too (`getUser`), so another method must bear it out.
    async fn confirm_missing(&self, denied: Vec<UserName>) -> Result<Users, Error> {
        let tags = Vec::from_iter(denied.iter().map(Tag::user));
        let answers = self.ask_each::<IgnoredAny>(CONTROLLER_ACCESS, &tags).await;
        let mut users = Users::new();
        for (key, answer) in denied.into_iter().zip(answers) {
            let was_removed = match answer {
                Err(ReadError::Refused(no)) if no.says_never_a_user(&key) => false,
                Err(ReadError::Refused(no)) if no.says_removed() => true,
                _ => {
                    self.confirm_standing().await?;
                    return Err(self.unavailable("could not look a user up"));
                }
            };
            users.insert(
                key,
                User {
                    was_removed,
                    ..self.nobody()
                },
            );
        }
        Ok(users)
    }

    /// Every user that Juju has a record of. Before 4, that is the local ones.
    pub async fn list_users(&self) -> Result<Users, Error> {
        let listed = match self.scanner {
            Some(scanner) => {
                let listed = scanner.everyone.get_or_try_init(|| self.ask_for_everyone());
                listed.await?.clone()
            }
            None => self.ask_for_everyone().await?,
        };
        let users = listed.iter().filter_map(|info| {
            let name = UserName::parse(&info.username).ok()?;
            Some((self.naming().key(&name), self.describe(info)))
        });
        let users: Users = users.collect();
        // An account that has lost its rights is shown only itself.
        if users
            .get(&self.account())
            .is_none_or(|own| own.access != "superuser")
        {
            self.start_over();
            return Err(self.not_superuser("its users"));
        }
        self.remember(&users);
        Ok(users)
    }

    async fn ask_for_everyone(&self) -> Result<Arc<[UserInfo]>, Error> {
        let listing = async {
            let deadline = Instant::now() + self.timeout() * TIMEOUTS_FOR_EVERYONE;
            let _turn = self.controller.listing_users.lock().await;
            let params = json!({"entities": [], "include-disabled": true});
            let answer = self.ask_until::<Results<Item<UserInfo>>>(USER_INFO, &params, deadline);
            let items = answer.await.map_err(|error| self.explain(error))?.results;
            let users: Result<_, _> = items.into_iter().map(Item::into_result).collect();
            users.map_err(|refusal| self.explain(ReadError::Refused(refusal)))
        };
        // The long wait is only for a controller that answers at all.
        let (users, ()) = tokio::try_join!(listing, self.confirm_standing())?;
        Ok(users)
    }

    fn remember(&self, users: &Users) {
        let existing = users
            .iter()
            .filter(|(_, user)| user.account != Account::Missing);
        self.note_recorded(existing.map(|(key, _)| key));
        if let Some(scanner) = self.scanner {
            scanner.users.lock().extend(users.clone());
        }
    }

    /// Notes that Juju has a record of these users.
    pub fn note_recorded<'u>(&self, users: impl Iterator<Item = &'u UserName>) {
        let main = self.controller.link.open();
        let Some(main) = main.filter(|_| self.release().records_external_users()) else {
            return;
        };
        let mut recorded = main.recorded_users.lock();
        for user in users.filter(|user| user.inherits()) {
            if !recorded.contains_key(user) {
                recorded.insert(user.clone(), Instant::now());
            }
        }
    }

    fn describe(&self, info: &UserInfo) -> User {
        let controller = &self.login().server.uuid;
        let created = info.date_created.map(|time| time.to_rfc3339());
        User {
            account: match info.disabled {
                true => Account::Disabled,
                false => Account::Active,
            },
            identity: Identity {
                spelling: UserName::parse(&info.username).ok(),
                account: created.map(|created| AccountId::new(controller, &created)),
            },
            access: info.access.clone(),
            was_removed: false,
        }
    }

    pub fn nobody(&self) -> User {
        User {
            account: Account::Missing,
            identity: Identity {
                spelling: None,
                account: Some(AccountId::nobody(&self.login().server.uuid)),
            },
            access: String::new(),
            was_removed: false,
        }
    }

    /// `what` completes "does not show ...".
    pub fn not_superuser(&self, what: &str) -> Error {
        let account = &self.controller.account;
        let detail = format!(
            "does not show {what} to the gateway's account, which is not a superuser. For all of \
             the controller, a superuser can run `juju grant {account} superuser`."
        );
        self.controller.blame(Error::new(Code::JujuRights, detail))
    }
}
