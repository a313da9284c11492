//! Reading who has access to clouds, and to the controller itself.

use serde::Deserialize;

use super::session::{Probe, Probed, ReadError, Session};
use super::wire::{DENIED, NOT_FOUND, Tag, UserAccess, held, or_empty};
use crate::access::{Error, Held, Hidden, Kind, Snapshot, UserName};

impl Session<'_> {
    pub(super) async fn read_cloud_or_controller<'p>(&self, probe: &'p Probe) -> Probed<'p> {
        let target = &probe.target;
        // Another controller has taken this one's name.
        let outcome = if !target.key.as_str().contains(&self.server().uuid) {
            Ok(None)
        } else if target.kind() == Kind::Cloud {
            self.read_cloud(probe).await
        } else {
            self.read_controller(probe).await.map(Some)
        };
        (probe, outcome)
    }

    /// `getCloudInfo` in `cloud/cloud.go`
    async fn read_cloud(&self, probe: &Probe) -> Result<Option<Snapshot>, Error> {
        #[derive(Deserialize)]
        struct CloudInfo {
            #[serde(deserialize_with = "or_empty")]
            users: Vec<UserAccess>,
        }
        let tags = [Tag::cloud(probe.target.id.name())];
        let (mut info, rights) = tokio::join!(
            self.ask_each(("Cloud", "CloudInfo"), &tags),
            self.confirm_rights()
        );
        rights?;
        let users = match info.pop() {
            Some(Ok(CloudInfo { users })) => users,
            Some(Err(ReadError::Refused(refusal))) if refusal.code == NOT_FOUND => return Ok(None),
            // How a superuser is told that the cloud has no users.
            Some(Err(ReadError::Refused(refusal))) if refusal.code == DENIED => Vec::new(),
            Some(Err(error)) => return Err(self.explain(error)),
            None => return Ok(None),
        };
        let series = self.server().series;
        let mut snapshot = self.snapshot(&probe.target);
        let holdings = users.iter().map(|user| user.holding(Kind::Cloud, series));
        snapshot.listed = holdings.flatten().collect();
        if series.is_juju4() {
            // Every recorded external user shows at least the level of `everyone@external`.
            let recorded = self.all_users().await?;
            let external = recorded.iter().filter(|user| !user.disabled);
            let external = external
                .filter_map(|user| user.name(series))
                .filter(inherits);
            let inherited = external.map(|user| snapshot.level(&user)).min().flatten();
            hide_inheritors(&mut snapshot, inherited.map(Held::Level));
            snapshot
                .hidden
                .insert(UserName::everyone(), Hidden::Unlistable);
            snapshot.unlistable = Some(
                "everyone@external, external users who may inherit from it, and disabled users",
            );
        }
        Ok(Some(snapshot))
    }

    async fn read_controller(&self, probe: &Probe) -> Result<Snapshot, Error> {
        let series = self.server().series;
        let users = self.all_users().await?;
        let mut snapshot = self.snapshot(&probe.target);
        let holdings = users
            .iter()
            .map(|one| one.holding(Kind::Controller, series));
        snapshot.listed = holdings.flatten().collect();
        let disabled = users.iter().filter(|user| user.disabled);
        for user in disabled.filter_map(|user| user.name(series)) {
            let revocable = !series.is_juju4();
            snapshot.hidden.insert(user, Hidden::Disabled { revocable });
        }
        if series.is_juju4() {
            let inherited = snapshot.listed.get(&UserName::everyone()).cloned();
            hide_inheritors(&mut snapshot, inherited);
            snapshot.unlistable =
                Some("disabled users, and external users who may inherit from everyone@external");
        } else {
            self.add_external_users(probe, &mut snapshot).await?;
            snapshot.unlistable =
                Some("disabled users, and external users that the gateway was never asked about");
        }
        Ok(snapshot)
    }

    /// Before Juju 4 they can only be asked about by name (`controller/controller.go`).
    async fn add_external_users(
        &self,
        probe: &Probe,
        snapshot: &mut Snapshot,
    ) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Granted {
            access: String,
        }
        let named = probe.expected.iter().map(|one| one.user.lower_case());
        let users = Vec::from_iter(named.filter(inherits).chain([UserName::everyone()]));
        let tags = Vec::from_iter(users.iter().map(Tag::user));
        let answers = self.ask_each(("Controller", "GetControllerAccess"), &tags);
        for (user, answer) in users.into_iter().zip(answers.await) {
            match answer {
                Ok(Granted { access }) => {
                    let held = held(Kind::Controller, &access);
                    snapshot.listed.extend(held.map(|held| (user, held)));
                }
                Err(ReadError::Refused(refusal)) if refusal.code == NOT_FOUND => {}
                Err(error) => return Err(self.explain(error)),
            }
        }
        Ok(())
    }
}

fn inherits(user: &UserName) -> bool {
    !user.is_local() && !user.is_everyone()
}

/// Juju 4 shows the higher of an external user's own level and the inherited one.
fn hide_inheritors(snapshot: &mut Snapshot, inherited: Option<Held>) {
    let unsure = snapshot
        .listed
        .extract_if(|user, held| inherits(user) && Some(&*held) == inherited.as_ref());
    let hidden = unsure.map(|(user, _)| (user, Hidden::Unlistable));
    snapshot.hidden.extend(hidden);
}
