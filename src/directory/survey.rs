//! Putting the ledger's records for targets beside a read of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::future::join_all;

use super::Directory;
use crate::access::{
    Action, Code, ControllerName, Error, Expectation, Extent, Grant, Kind, Reading, Scope, Sheet,
    Survey, Target, TargetKey, UserName,
};
use crate::juju::{Controller, Probe};
use crate::ledger::Records;

/// A target, and whose grants on it matter.
pub struct Subject<'a> {
    pub target: &'a Target,
    pub users: Vec<&'a UserName>,
    pub whole: bool,
    pub actions: Vec<&'a Action>,
}

impl<'a> Subject<'a> {
    /// One user's grant, or with `None` everyone's.
    pub fn of(target: &'a Target, user: Option<&'a UserName>) -> Self {
        Self {
            target,
            users: Vec::from_iter(user),
            whole: user.is_none(),
            actions: Vec::new(),
        }
    }

    pub fn add(&mut self, action: &'a Action) {
        self.users.extend(action.users());
        self.whole |= action.is_whole();
        self.actions.push(action);
    }

    /// Anyone's absence from an offer's list can show that it was cut short.
    fn loads_whole(&self) -> bool {
        self.whole || self.target.kind() == Kind::Offer
    }

    fn probe(&self, records: Option<&Records>) -> Probe {
        let grants = records.iter().flat_map(|records| &records.grants);
        let mut expected = expectations(grants);
        for &user in &self.users {
            let user = self.target.series.canonical(user);
            expected
                .entry(user)
                .or_insert_with_key(|user| Expectation::new(user, &Grant::default()));
        }
        for action in &self.actions {
            let wished = action
                .wishes()
                .iter()
                .map(|wish| (&wish.user, Some(wish.terms.level)));
            let revoked = action.users().into_iter().filter(|_| action.is_revoke());
            for (user, level) in wished.chain(revoked.map(|user| (user, None))) {
                if let Some(one) = expected.get_mut(&self.target.series.canonical(user)) {
                    one.wished = one.wished.max(level);
                    one.revoking |= level.is_none();
                }
            }
        }
        // A listing cannot tell the controller's own model, so the ledger's word is kept.
        let mut target = self.target.clone();
        target.hosts_controller |= records.is_some_and(|r| r.record.target.hosts_controller);
        Probe {
            target,
            expected: expected.into_values().collect(),
        }
    }
}

pub fn expectations<'a>(
    grants: impl Iterator<Item = (&'a UserName, &'a Grant)>,
) -> BTreeMap<UserName, Expectation> {
    let expect = |(user, grant): (&UserName, _)| (user.clone(), Expectation::new(user, grant));
    grants.map(expect).collect()
}

impl Directory {
    pub async fn load(
        &self,
        subjects: &[Subject<'_>],
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        let (whole, partial): (Vec<_>, Vec<_>) = subjects.iter().partition(|one| one.loads_whole());
        let users = Extent::of(partial.iter().flat_map(|one| one.users.iter().copied()));
        let mut loaded = HashMap::new();
        for (subjects, extent) in [(whole, Extent::Whole), (partial, users)] {
            let keys = Vec::from_iter(subjects.iter().map(|one| &one.target.key));
            loaded.extend(self.ledger.load(&keys, &extent).await?);
        }
        Ok(loaded)
    }

    /// Reads Juju, and pairs each subject's reading with its records.
    pub async fn survey(
        &self,
        subjects: &[Subject<'_>],
        mut loaded: HashMap<TargetKey, Records>,
    ) -> Vec<Survey> {
        let probes = subjects
            .iter()
            .map(|one| one.probe(loaded.get(&one.target.key)));
        let probes = Vec::from_iter(probes);
        let read_at = self.clock.now();
        let readings = self.read(&probes).await;
        let surveys = probes.into_iter().zip(readings).map(|(probe, reading)| {
            let records = loaded.remove(&probe.target.key);
            let (stored, grants) = records.map(|one| (one.record, one.grants)).unzip();
            Survey {
                target: probe.target,
                stored,
                grants: grants.unwrap_or_default(),
                reading,
                read_at,
            }
        });
        surveys.collect()
    }

    /// Sheets for showing, made under no lock. A grant that was written during the read is shown as
    /// its writer left it, since the read could take the write for outside access.
    pub async fn glimpse(&self, subjects: &[Subject<'_>]) -> Result<Vec<Sheet>, Error> {
        let surveys = self.survey(subjects, self.load(subjects).await?).await;
        let mut later = self.load(subjects).await?;
        let sheets = subjects.iter().zip(&surveys).map(|(subject, survey)| {
            let protection = self.protection.clone();
            let mut sheet = Sheet::new(survey, &subject.users, subject.whole, protection);
            if let Some(Records { record, grants }) = later.remove(&subject.target.key) {
                sheet.record.exclusive = record.exclusive;
                let users = BTreeSet::from_iter(grants.keys().chain(survey.grants.keys()));
                for user in users
                    .into_iter()
                    .filter(|user| grants.get(user) != survey.grants.get(user))
                {
                    sheet.supersede(user, grants.get(user).cloned().unwrap_or_default());
                }
            }
            sheet
        });
        Ok(sheets.collect())
    }

    /// One reading for each probe. A target that its controller lacks is looked for on the others.
    pub async fn read(&self, probes: &[Probe]) -> Vec<Reading> {
        let mut by_controller = BTreeMap::<&ControllerName, Vec<&Probe>>::new();
        for probe in probes {
            by_controller
                .entry(&probe.target.id.controller)
                .or_default()
                .push(probe);
        }
        let reads = by_controller
            .into_iter()
            .map(|(name, probes)| self.read_on(name, probes));
        let read = join_all(Vec::from_iter(reads)).await.into_iter().flatten();
        let mut readings: HashMap<_, _> = read.collect();
        for controller in self.controllers(&Scope::default()) {
            let strays = probes.iter().filter(|probe| {
                probe.target.id.controller != controller.name
                    && matches!(readings.get(&probe.target.key), Some(Reading::Gone))
            });
            let strays = Vec::from_iter(strays);
            if !strays.is_empty() && controller.status().failure.is_none() {
                readings.extend(self.search(controller, strays).await.unwrap_or_default());
            }
        }
        let in_order = probes.iter().map(|probe| {
            let reading = readings.remove(&probe.target.key).unwrap_or(Reading::Gone);
            if matches!(reading, Reading::Gone) {
                self.remembered.lock().remove(&probe.target.id);
            }
            reading
        });
        in_order.collect()
    }

    async fn read_on(
        &self,
        name: &ControllerName,
        probes: Vec<&Probe>,
    ) -> Vec<(TargetKey, Reading)> {
        let readings = match self.controllers.get(name) {
            None => vec![Reading::Gone; probes.len()],
            Some(controller) => match controller.session().await {
                Ok(session) => session.read(&probes).await,
                Err(error) => vec![Reading::Failed(error); probes.len()],
            },
        };
        let keys = probes.iter().map(|probe| probe.target.key.clone());
        keys.zip(readings).collect()
    }

    /// Reads those of the strays that have moved to this controller.
    async fn search(
        &self,
        controller: &Controller,
        strays: Vec<&Probe>,
    ) -> Result<Vec<(TargetKey, Reading)>, Error> {
        let session = controller.session().await?;
        let models = self.models(&session).await?;
        let moved = strays.into_iter().filter_map(|stray| {
            let mut probe = stray.clone();
            let target = &mut probe.target;
            if target.model_uuid.is_some() {
                let host = models
                    .iter()
                    .find(|one| one.model_uuid == target.model_uuid)?;
                let offer = (target.kind() == Kind::Offer).then(|| target.id.name());
                target.id = host.id.clone().with_offer(offer);
                target.owner_spelling.clone_from(&host.owner_spelling);
            }
            Some(probe)
        });
        let moved = Vec::from_iter(moved);
        let readings = self.read_on(&controller.name, moved.iter().collect()).await;
        let hide = |(key, reading)| match reading {
            // The cause would name the new address, which may be outside the caller's scope.
            Reading::Failed(_) => {
                let detail = "The target has moved to a controller where it cannot be read yet.";
                (
                    key,
                    Reading::Failed(Error::new(Code::JujuUnavailable, detail)),
                )
            }
            reading => (key, reading),
        };
        Ok(readings.into_iter().map(hide).collect())
    }
}
