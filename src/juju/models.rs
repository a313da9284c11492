//! Reading who has access to models (`modelmanager/modelmanager.go`).

use serde::Deserialize;

use super::list::ModelIdentity;
use super::session::{Probe, Probed, ReadError, Session};
use super::wire::{DENIED, NOT_FOUND, Tag, UserAccess, or_empty};
use crate::access::{Error, Held, Kind, Level, Snapshot, Target};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ModelInfo {
    #[serde(flatten)]
    identity: ModelIdentity,
    #[serde(default)]
    is_controller: bool,
    #[serde(deserialize_with = "or_empty")]
    users: Vec<UserAccess>,
}

/// The ways in which Juju says that it may not have a model.
const ABSENT: [&str; 3] = [DENIED, NOT_FOUND, "redirection required"];

impl Session<'_> {
    async fn model_info(&self, targets: &[&Target]) -> Vec<Result<ModelInfo, ReadError>> {
        let uuids = targets.iter().map(|target| target.model_uuid.as_deref());
        let tags = Vec::from_iter(uuids.map(|uuid| Tag::model(uuid.unwrap_or_default())));
        self.ask_each(("ModelManager", "ModelInfo"), &tags).await
    }

    pub(super) async fn read_models<'p>(&self, probes: &[&'p Probe]) -> Vec<Probed<'p>> {
        let targets = Vec::from_iter(probes.iter().map(|probe| &probe.target));
        let infos = self.model_info(&targets).await;
        let (rights, listing) = (tokio::sync::OnceCell::new(), tokio::sync::OnceCell::new());
        let confirmed = async || rights.get_or_init(|| self.confirm_rights()).await.clone();
        let mut outcomes = Vec::with_capacity(probes.len());
        for (&probe, info) in probes.iter().zip(infos) {
            let outcome = match info {
                Ok(info) => {
                    let snapshot = self.model_snapshot(&probe.target, &info);
                    match self.may_be_cut_down(probe, &snapshot) {
                        true => confirmed().await.map(|()| Some(snapshot)),
                        false => Ok(Some(snapshot)),
                    }
                }
                Err(ReadError::Refused(refusal)) if ABSENT.contains(&&*refusal.code) => {
                    let models = listing.get_or_init(|| self.list_models()).await;
                    let models = confirmed().await.and(models.as_ref().map_err(Error::clone));
                    models.and_then(|models| {
                        match models.iter().find(|model| model.key == probe.target.key) {
                            None => Ok(None),
                            // Up to 3.6.3, a model with no users is denied even to a superuser.
                            Some(model) if refusal.code == DENIED && !model.series.is_juju4() => {
                                let mut snapshot = Snapshot::new(model.clone());
                                snapshot.target.hosts_controller = model.id.name() == "controller";
                                Ok(Some(snapshot))
                            }
                            Some(_) => Err(self.explain(ReadError::Refused(refusal))),
                        }
                    })
                }
                Err(error) => Err(self.explain(error)),
            };
            outcomes.push((probe, outcome));
        }
        outcomes
    }

    fn model_snapshot(&self, asked: &Target, info: &ModelInfo) -> Snapshot {
        let found = self.model_target(&info.identity);
        let found = found.filter(|found| found.key == asked.key);
        let mut snapshot = self.snapshot(found.as_ref().unwrap_or(asked));
        snapshot.target.hosts_controller = info.is_controller;
        let series = self.server().series;
        let users = info.users.iter();
        snapshot.listed = users
            .filter_map(|user| user.holding(Kind::Model, series))
            .collect();
        snapshot
    }

    /// An account that has lost its rights is shown only itself.
    fn may_be_cut_down(&self, probe: &Probe, snapshot: &Snapshot) -> bool {
        let account = self.account();
        let mut expected = probe.expected.iter();
        snapshot.listed.keys().all(|user| *user == account)
            && (snapshot.target.id.owner() != Some(&account)
                || expected.any(|one| one.user != account && one.needs_explaining()))
    }

    /// For each target, whether the account has an `admin` grant of its own on the model.
    pub async fn is_model_admin(&self, targets: &[&Target]) -> Vec<Result<bool, Error>> {
        let own = Some((self.account(), Held::Level(Level::Admin)));
        let is_own = |user: &UserAccess| user.holding(Kind::Model, self.server().series) == own;
        let infos = self.model_info(targets).await.into_iter();
        infos
            .map(|info| Ok(info.map_err(|e| self.explain(e))?.users.iter().any(is_own)))
            .collect()
    }
}
