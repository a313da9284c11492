//! Reading who has access to the controller itself. There is no list but that of all users, which
//! is slow, so a read asks about the users concerned unless it must find everyone.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Outcome;
use crate::access::{Error, Finding, Kind, Snapshot, Unknown, UserName};
use crate::backend::{Account, Probe};
use crate::juju::session::{ReadError, Session};
use crate::juju::users::{User, Users};
use crate::juju::wire::{CONTROLLER_ACCESS, Tag, finding};

impl Session<'_> {
    pub(super) async fn read_controller(&self, probe: &Probe) -> Result<Outcome, Error> {
        if !self.login().is_superuser {
            return Ok(Outcome::OutOfSight(self.not_superuser("its users")));
        }
        let asked = probe
            .expected
            .iter()
            .filter(|one| one.concerned || probe.everyone);
        let mut asked = BTreeSet::from_iter(asked.map(|one| one.user.clone()));
        if probe.everyone || asked.iter().any(UserName::inherits) {
            asked.insert(UserName::everyone());
        }
        let unrecorded = Vec::from_iter(asked.iter().filter(|user| !self.can_look_up(user)));
        let users = async {
            match probe.everyone {
                true => self.list_users().await,
                false => self.look_up(asked.clone()).await,
            }
        };
        let (mut users, unrecorded) = tokio::try_join!(users, self.explicit_levels(unrecorded))?;
        for user in asked.iter().filter(|user| self.can_look_up(user)) {
            users.entry(user.clone()).or_insert_with(|| self.nobody());
        }

        let mut snapshot = self.snapshot(&probe.target);
        if !probe.everyone {
            snapshot.others = Finding::Unknown(Unknown::NotAsked);
        }
        snapshot.findings.extend(unrecorded);
        self.add_recorded(probe, users, &mut snapshot);
        snapshot.unlistable = Some(match self.release().records_external_users() {
            true => {
                "disabled users, names that were used before, and external users who may inherit \
                 from everyone@external"
            }
            false => "disabled users, and external users that the gateway was never asked about",
        });
        Ok(Outcome::Seen(snapshot))
    }

    fn add_recorded(&self, probe: &Probe, users: Users, snapshot: &mut Snapshot) {
        let release = self.release();
        let shown = |user: &User| finding(Kind::Controller, &user.access);
        let inherited = users
            .get(&UserName::everyone())
            .and_then(|one| shown(one).level());
        let unmasked = probe.expected.iter().filter(|one| {
            let account = users
                .get(&one.user)
                .and_then(|user| user.identity.account.as_ref());
            account.is_some() && one.shown_account.as_ref() == account
        });
        let unmasked = BTreeSet::from_iter(unmasked.map(|one| &one.user));
        for (key, user) in users {
            let found = match (user.account, shown(&user), inherited) {
                (Account::Missing, ..) => Finding::Nothing,
                (Account::Disabled, ..) => Finding::Unknown(Unknown::Disabled {
                    revocable: !snapshot.capabilities.hides_disabled_users,
                }),
                (_, Finding::Nothing, _)
                    if release.masks_reused_names() && !unmasked.contains(&key) =>
                {
                    Finding::Unknown(Unknown::Masked)
                }
                (_, found, Some(level)) if key.inherits() && found.level() == inherited => {
                    Finding::Unknown(Unknown::Inherited(level))
                }
                (_, found, _) => found,
            };
            snapshot.findings.insert(key.clone(), found);
            snapshot.identities.insert(key, user.identity);
        }
    }

    /// Before 4, external users can only be asked about by name (`controller/controller.go`).
    async fn explicit_levels(
        &self,
        users: Vec<&UserName>,
    ) -> Result<Vec<(UserName, Finding)>, Error> {
        #[derive(Deserialize)]
        struct Granted {
            access: String,
        }
        let tags = Vec::from_iter(users.iter().map(|user| Tag::user(user)));
        let answers = self.ask_each(CONTROLLER_ACCESS, &tags).await;
        let mut findings = Vec::with_capacity(users.len());
        for (user, answer) in users.into_iter().zip(answers) {
            let found = match answer {
                Ok(Granted { access }) => finding(Kind::Controller, &access),
                Err(ReadError::Refused(no)) if no.says_no_controller_access(user) => {
                    Finding::Nothing
                }
                Err(error) => {
                    self.confirm_standing().await?;
                    return Err(self.explain(error));
                }
            };
            findings.push((user.clone(), found));
        }
        Ok(findings)
    }
}
