//! Putting the ledger's records for targets beside a read of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;

use super::{Directory, Subject};
use crate::access::{
    Absence, Code, ControllerName, Error, Extent, Holder, Kind, Reading, Scope, Target, TargetKey,
    TargetRead, TargetState, UserName,
};
use crate::backend::{Backend, Probe, Reader, Wanted};
use crate::ledger::Records;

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

    /// Reads Juju, and pairs each subject's reading with its records. `scanner` stands in for its
    /// own controller.
    pub async fn read_targets(
        &self,
        subjects: &[Subject<'_>],
        mut loaded: HashMap<TargetKey, Records>,
        scanner: Option<&dyn Reader>,
    ) -> Vec<TargetRead> {
        let read_at = self.clock.moment();
        let probes = subjects.iter();
        let probes =
            Vec::from_iter(probes.map(|one| one.probe(loaded.get(&one.target.key), read_at)));
        let readings = self.read(&probes, scanner).await;
        let read = subjects.iter().zip(probes).zip(readings);
        let target_reads = read.map(|((subject, probe), mut reading)| {
            if let (Reading::Seen(snapshot), Some(census)) = (&mut reading, subject.census) {
                Arc::make_mut(snapshot).fill_in(&census.snapshot);
            }
            let records = loaded.remove(&probe.target.key);
            let (stored, grants) = records.map(|one| (one.record, one.grants)).unzip();
            TargetRead {
                target: probe.target,
                stored,
                grants: grants.unwrap_or_default(),
                reading,
                read_at,
            }
        });
        target_reads.collect()
    }

    /// Observes the grants of the `named` users, or with `whole` everyone's.
    pub fn target_state(
        &self,
        target_read: &TargetRead,
        named: &[&UserName],
        whole: bool,
    ) -> TargetState {
        TargetState::new(target_read, named, whole, self.protection.clone())
    }

    /// The targets on which the ledger has a record of the user; with `holder`, only its claims.
    pub async fn recorded(
        &self,
        user: &UserName,
        holder: Option<&Holder>,
    ) -> Result<Vec<Target>, Error> {
        let records = self.ledger.targets_of(user, holder).await?;
        Ok(records.into_iter().map(|record| record.target).collect())
    }

    /// States for showing, made under no lock. A grant that was written during the read is shown as
    /// its writer left it, since the read could take the write for outside access.
    pub async fn glimpse(&self, subjects: &[Subject<'_>]) -> Result<Vec<TargetState>, Error> {
        let target_reads = self
            .read_targets(subjects, self.load(subjects).await?, None)
            .await;
        let mut later = self.load(subjects).await?;
        let target_states = subjects
            .iter()
            .zip(&target_reads)
            .map(|(subject, target_read)| {
                let mut target_state =
                    self.target_state(target_read, &subject.users, subject.whole);
                if let Some(Records { record, grants }) = later.remove(&subject.target.key) {
                    target_state.record.exclusive = record.exclusive;
                    let users = BTreeSet::from_iter(grants.keys().chain(target_read.grants.keys()));
                    for user in users
                        .into_iter()
                        .filter(|user| grants.get(user) != target_read.grants.get(user))
                    {
                        target_state.supersede(user, grants.get(user).cloned().unwrap_or_default());
                    }
                }
                target_state
            });
        Ok(target_states.collect())
    }

    /// One reading for each probe. A target that its controller lacks is looked for on the others.
    pub async fn read(&self, probes: &[Probe], scanner: Option<&dyn Reader>) -> Vec<Reading> {
        let mut by_controller = BTreeMap::<&ControllerName, Vec<&Probe>>::new();
        for probe in probes {
            by_controller
                .entry(&probe.target.id.controller)
                .or_default()
                .push(probe);
        }
        let reads = by_controller.into_iter().map(|(name, probes)| async move {
            let own = self.controllers.get(name).map(|one| &**one as &dyn Reader);
            let readings = match scanner.filter(|one| one.name() == name).or(own) {
                Some(reader) => reader.read(&probes).await,
                None => vec![Reading::Gone(Absence::Unconfigured); probes.len()],
            };
            keyed(&probes, readings)
        });
        let read = join_all(Vec::from_iter(reads)).await.into_iter().flatten();
        let mut readings: HashMap<_, _> = read.collect();
        self.follow_strays(probes, &mut readings).await;
        let in_order = probes.iter().map(|probe| {
            let reading = readings.remove(&probe.target.key);
            let reading = reading.unwrap_or_else(|| Reading::Failed(Error::stale()));
            if matches!(reading, Reading::Gone(_) | Reading::OutOfSight(_)) {
                self.remembered.lock().remove(&probe.target.id);
            }
            reading
        });
        in_order.collect()
    }

    /// Rule 11. A model is not gone while a controller to which it may have moved cannot be asked.
    async fn follow_strays(&self, probes: &[Probe], readings: &mut HashMap<TargetKey, Reading>) {
        let mut unproved = BTreeSet::new();
        for controller in self.controllers(&Scope::default()) {
            let strays = probes.iter().filter(|probe| {
                let reading = readings.get(&probe.target.key);
                probe.target.id.controller != *controller.name()
                    && matches!(reading, Some(Reading::Gone(_) | Reading::OutOfSight(_)))
            });
            let strays = Vec::from_iter(strays);
            match self.search(&**controller, &strays).await {
                Some(found) => readings.extend(found),
                None => {
                    let movable = strays.iter().filter(|one| one.target.model_uuid.is_some());
                    unproved.extend(movable.map(|probe| &probe.target.key));
                }
            }
        }
        for key in unproved {
            if let Some(reading @ Reading::Gone(_)) = readings.get_mut(key) {
                let detail = "The target has left its controller, and another one, to which it may \
                              have moved, does not answer.";
                *reading = Reading::Failed(Error::new(Code::JujuUnavailable, detail));
            }
        }
    }

    /// Reads those of the strays that have moved to this controller. `None` if it cannot be asked.
    async fn search(
        &self,
        controller: &dyn Backend,
        strays: &[&Probe],
    ) -> Option<Vec<(TargetKey, Reading)>> {
        if strays.is_empty() {
            return Some(Vec::new());
        }
        let listing = self.list(controller, Wanted::MODELS).await.ok()?.targets;
        let models = listing.iter().filter(|one| one.kind() == Kind::Model);
        let models: HashMap<_, _> = models.map(|one| (&one.model_uuid, one)).collect();
        let moved = strays.iter().filter_map(|&stray| {
            let mut probe = stray.clone();
            let target = &mut probe.target;
            if target.model_uuid.is_some() {
                let host = models.get(&target.model_uuid)?;
                let offer = (target.kind() == Kind::Offer).then(|| target.id.name());
                target.id = host.id.clone().with_offer(offer);
                target.owner_spelling.clone_from(&host.owner_spelling);
            }
            Some(probe)
        });
        let moved = Vec::from_iter(moved);
        let moved = Vec::from_iter(&moved);
        let found = keyed(&moved, controller.read(&moved).await).into_iter();
        let found = found
            .zip(&moved)
            .filter_map(|((key, reading), probe)| match reading {
                Reading::Seen(_) => Some((key, reading)),
                Reading::Gone(_) => None,
                _ if probe.target.model_uuid.is_none() => None,
                // The cause would name the new address, which may be outside the caller's scope.
                _ => {
                    let detail =
                        "The target has moved to a controller where it cannot be read yet.";
                    Some((
                        key,
                        Reading::Failed(Error::new(Code::JujuUnavailable, detail)),
                    ))
                }
            });
        Some(found.collect())
    }
}

fn keyed(probes: &[&Probe], readings: Vec<Reading>) -> Vec<(TargetKey, Reading)> {
    let keys = probes.iter().map(|probe| probe.target.key.clone());
    keys.zip(readings).collect()
}
