//! What a set needs on each controller, once that has said who its users are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Teams;
use super::state::SetState;
use crate::access::teams::{Accounts, Difference, Pin, Room};
use crate::access::{Code, ControllerName, Error, UserName};
use crate::backend::{Account, Backend, Server};

/// What one controller needs.
pub(super) struct Share {
    pub controller: ControllerName,
    pub difference: Difference,
    pub pins: Vec<Pin>,
    /// Why its accounts are unknown. Nobody can then be given anything.
    pub failure: Option<Error>,
}

/// Finds each controller's share.
pub(super) struct Sharer<'a> {
    teams: &'a Teams,
    state: &'a Arc<SetState>,
    pub controllers: BTreeSet<ControllerName>,
    /// How many of its claims the set keeps, and how many more it may have.
    pub kept: usize,
    spare: usize,
    room: Arc<Room>,
}

impl<'a> Sharer<'a> {
    pub async fn new(teams: &'a Teams, state: &'a Arc<SetState>) -> Result<Self, Error> {
        let counting = state.compare_aside(|set| (set.controllers(), set.count_kept()));
        let (controllers, kept) = counting.await?;
        let spare = teams.settings.grants_per_set.saturating_sub(kept);
        Ok(Self {
            teams,
            state,
            controllers,
            kept,
            spare,
            room: Room::new(spare).into(),
        })
    }

    /// Users are looked up only if they are to get something or have no account fixed yet, unless it
    /// is `thorough`.
    pub async fn share(&self, name: &ControllerName, thorough: bool) -> Result<Share, Error> {
        let backend = self.teams.directory.find(name);
        let reached = match backend {
            Some(backend) => server(&**backend)
                .await
                .map(|server| Some((backend, server))),
            None => Ok(None),
        };
        let server = reached
            .iter()
            .flatten()
            .map(|(_, server)| server)
            .next()
            .cloned();
        let accounts = match &reached {
            Ok(Some((backend, server))) => {
                accounts(&***backend, self.doubtful(name, server, thorough).await?).await
            }
            Ok(None) => Ok(Accounts::default()),
            Err(error) => Err(error.clone()),
        };
        let (failure, accounts) = (
            accounts.as_ref().err().cloned(),
            accounts.unwrap_or_default(),
        );
        let (controller, room) = (name.clone(), self.room.clone());
        let sharing = self.state.compare_aside(move |set| {
            let capabilities = server
                .as_ref()
                .map(|one| one.capabilities)
                .unwrap_or_default();
            let pins = server.map(|one| set.expansion.new_pins(one.naming, &accounts));
            Share {
                difference: set.on((&controller, capabilities), &accounts, &room),
                controller,
                pins: pins.unwrap_or_default(),
                failure,
            }
        });
        sharing.await
    }

    async fn doubtful(
        &self,
        name: &ControllerName,
        server: &Server,
        thorough: bool,
    ) -> Result<BTreeSet<UserName>, Error> {
        let (name, server, room) = (name.clone(), server.clone(), Room::new(self.spare));
        let finding = self.state.compare_aside(move |set| {
            let Server {
                naming,
                uuid,
                capabilities,
                ..
            } = server;
            let all = set.expansion.local_users(naming, None);
            if thorough || all.is_empty() {
                return all;
            }
            let first = set.on((&name, capabilities), &Accounts::default(), &room);
            if first.is_out_of_room {
                return all;
            }
            let wishes = first.changes.iter().flat_map(|(_, declared)| {
                let wishes = declared.wishes.iter();
                wishes.filter(|wish| !declared.withheld.contains(&naming.key(&wish.user)))
            });
            let wishing = HashSet::<_>::from_iter(wishes.map(|wish| &wish.user));
            let mut users = set.expansion.local_users(naming, Some(&uuid));
            users.extend(
                wishing
                    .into_iter()
                    .filter(|one| one.is_local())
                    .map(|one| naming.key(one)),
            );
            users
        });
        finding.await
    }
}

async fn server(backend: &dyn Backend) -> Result<Server, Error> {
    if backend.status().server.is_none() {
        backend.refresh().await;
    }
    let status = backend.status();
    status.server.ok_or_else(|| {
        let detail = format!("Controller {} has not been reached yet.", backend.name());
        status
            .failure
            .unwrap_or(Error::new(Code::JujuUnavailable, detail))
    })
}

async fn accounts(backend: &dyn Backend, users: BTreeSet<UserName>) -> Result<Accounts, Error> {
    let (mut accounts, mut ids) = (Accounts::default(), HashMap::new());
    if users.is_empty() {
        return Ok(accounts);
    }
    for (user, found) in backend.look_up(users).await? {
        ids.extend(found.id.map(|id| (user.clone(), id)));
        match found.account {
            Account::Active => {}
            Account::Disabled => drop(accounts.disabled.insert(user)),
            Account::Missing => drop(accounts.missing.insert(user)),
        }
    }
    accounts.ids = ids.into();
    Ok(accounts)
}
