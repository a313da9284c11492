//! Reading who has access to clouds (`getCloudInfo` in `cloud/cloud.go`).

use serde::Deserialize;
use tokio::time::Instant;

use super::Outcome;
use crate::access::{Code, Error, Finding, Level, Snapshot, Unknown, UserName};
use crate::backend::Probe;
use crate::juju::session::{ReadError, Session};
use crate::juju::wire::{CLOUD_INFO, Tag, UserAccess, or_empty};

#[derive(Deserialize)]
struct CloudInfo {
    #[serde(deserialize_with = "or_empty")]
    users: Vec<UserAccess>,
}

impl Session<'_> {
    pub(super) async fn read_cloud(&self, probe: &Probe) -> Result<Outcome, Error> {
        let outcome = self.read_cloud_list(probe).await?;
        let Outcome::Seen(snapshot) = &outcome else {
            return Ok(outcome);
        };
        let mut findings = snapshot.findings.values();
        let is_unsure =
            findings.any(|one| matches!(one.unknown(), Some(Unknown::MaybeInherited(_))));
        if !(is_unsure && probe.everyone && self.login().is_superuser) {
            return Ok(outcome);
        }
        // There may be an external user of whom the gateway has not heard, and who is missing.
        self.list_users().await?;
        self.read_cloud_list(probe).await
    }

    async fn read_cloud_list(&self, probe: &Probe) -> Result<Outcome, Error> {
        let (target, began) = (&probe.target, Instant::now());
        let Some(users) = self.cloud_users(target.id.name()).await? else {
            return Ok(Outcome::Gone);
        };
        let mut snapshot = self.listed(target, &users);
        // A cloud's admin is shown everyone, as a superuser is.
        let is_admin = snapshot.level(&self.account()) == Some(Level::Admin);
        if !(is_admin || self.shows_others(&snapshot)) {
            self.confirm_standing().await?;
        }
        if !(self.login().is_superuser || (is_admin && self.release().lets_cloud_admins_grant())) {
            let detail = format!(
                "The gateway's account may not manage {}. {}",
                target.id.described(),
                self.advice_for(target)
            );
            return Ok(Outcome::OutOfSight(Error::new(Code::JujuRights, detail)));
        }
        if self.release().takes_cloud_names_as_patterns() && target.id.name().contains('.') {
            self.doubt_lookalikes(&mut snapshot).await?;
        }
        if self.release().hides_everyone() {
            self.doubt_inheritors(&mut snapshot, began);
        }
        Ok(Outcome::Seen(snapshot))
    }

    /// `None` if there is no such cloud.
    async fn cloud_users(&self, name: &str) -> Result<Option<Vec<UserAccess>>, Error> {
        let answer = self.ask_each(CLOUD_INFO, &[Tag::cloud(name)]).await.pop();
        match answer.ok_or_else(Error::stale)? {
            Ok(CloudInfo { users }) => Ok(Some(users)),
            Err(ReadError::Refused(no)) if no.says_no_cloud(name) => Ok(None),
            Err(ReadError::Refused(no)) if no.says_no_cloud_users(name) => Ok(Some(Vec::new())),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// The list of `aws.eu` also holds the users of `aws-eu`, at either cloud's level.
    async fn doubt_lookalikes(&self, snapshot: &mut Snapshot) -> Result<(), Error> {
        let name = snapshot.target.id.name().to_owned();
        let mut doubtful = Vec::new();
        if self.login().is_superuser {
            for cloud in self.list_clouds(&[]).await? {
                if looks_alike(&name, cloud.id.name()) {
                    let users = self.cloud_users(cloud.id.name()).await?.unwrap_or_default();
                    doubtful.extend(users.iter().filter_map(|user| user.key(self.naming())));
                }
            }
        } else {
            // It cannot see which clouds there are.
            doubtful.extend(snapshot.holders().cloned());
        }
        for user in doubtful {
            if let Some(found) = snapshot.findings.get_mut(&user) {
                *found = Finding::Unknown(Unknown::Unlistable);
                snapshot.unlistable = Some("some users of a cloud with a dot in its name");
            }
        }
        Ok(())
    }

    /// If `everyone@external` has a level, it is not listed itself, and every external user that
    /// Juju ever recorded shows at least that level (`ReadAllUserAccessForTarget` in
    /// `domain/access/state/permission.go`). So one who is missing proves that it has none.
    fn doubt_inheritors(&self, snapshot: &mut Snapshot, listed_at: Instant) {
        let external = snapshot.holders().filter(|user| user.inherits());
        let lowest = external.filter_map(|user| snapshot.level(user)).min();
        let is_own = self.controller.link.open().is_some_and(|main| {
            let recorded = main.recorded_users.lock();
            let mut earlier = recorded.iter().filter(|(_, since)| **since < listed_at);
            earlier.any(|(user, _)| *snapshot.finding(user) == Finding::Nothing)
        });
        snapshot.unlistable = Some("everyone@external and disabled users");
        if let Some(lowest) = lowest.filter(|_| !is_own) {
            let external = snapshot
                .findings
                .iter_mut()
                .filter(|(user, _)| user.inherits());
            for (_, found) in external.filter(|(_, found)| found.level() == Some(lowest)) {
                *found = Finding::Unknown(Unknown::MaybeInherited(lowest));
            }
            snapshot.unlistable = Some(
                "everyone@external, external users who may inherit from it, and disabled users",
            );
        }
        let everyone = Finding::Unknown(Unknown::Unlistable);
        snapshot.findings.insert(UserName::everyone(), everyone);
    }
}

fn looks_alike(pattern: &str, other: &str) -> bool {
    let mut pairs = pattern.bytes().zip(other.bytes());
    pattern != other
        && pattern.len() == other.len()
        && pairs.all(|(own, theirs)| own == b'.' || own == theirs)
}
