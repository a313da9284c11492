//! Putting the ledger's records for targets beside a read of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;

use super::strays::keyed;
use super::{Directory, Subject};
use crate::access::{
    Absence, Code, ControllerName, Error, Extent, Holder, Reading, Target, TargetKey, TargetRead,
    TargetState, UserName,
};
use crate::backend::{Priority, Probe, Reader};
use crate::ledger::Records;
use crate::runtime::Cutoff;

/// How a read goes about it. By default it asks every controller that it needs, and waits for each.
#[derive(Clone, Copy, Default)]
pub struct Reach<'a> {
    /// Stands in for its own controller.
    pub scanner: Option<&'a dyn Reader>,
    /// Ends the wait for a controller that not all of the targets are on.
    pub cutoff: Option<&'a Cutoff>,
    /// A target that its controller lacks is not looked for, and so cannot be read.
    pub leaves_strays: bool,
    /// Nothing is asked, and every target fails with this.
    pub failure: Option<&'a Error>,
    pub priority: Priority,
}

impl Directory {
    pub async fn load(
        &self,
        subjects: &[Subject<'_>],
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        self.load_for(subjects, false).await
    }

    async fn load_for(
        &self,
        subjects: &[Subject<'_>],
        showing: bool,
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        let (whole, partial): (Vec<_>, Vec<_>) = subjects.iter().partition(|one| one.loads_whole());
        let users = Extent::of(partial.iter().flat_map(|one| one.users.iter().copied()));
        let mut loaded = HashMap::new();
        for (subjects, extent) in [(whole, Extent::Whole), (partial, users)] {
            let keys = Vec::from_iter(subjects.iter().map(|one| &one.target.key));
            loaded.extend(match showing {
                true => self.ledger.load_to_show(&keys, &extent).await?,
                false => self.ledger.load(&keys, &extent).await?,
            });
        }
        Ok(loaded)
    }

    /// Reads Juju, and pairs each subject's reading with its records.
    pub async fn read_targets(
        &self,
        subjects: &[Subject<'_>],
        mut loaded: HashMap<TargetKey, Records>,
        reach: Reach<'_>,
    ) -> Vec<TargetRead> {
        let read_at = self.clock.moment();
        let probes = subjects.iter();
        let probes = Vec::from_iter(
            probes.map(|one| one.probe(loaded.get(&one.target.key), read_at, reach.priority)),
        );
        let readings = self.read(&probes, reach).await;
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

    /// The same for a caller who only shows them.
    pub async fn recorded_to_show(
        &self,
        user: &UserName,
        holder: Option<&Holder>,
    ) -> Result<Vec<Target>, Error> {
        let records = self.ledger.targets_to_show(user, holder).await?;
        Ok(records.into_iter().map(|record| record.target).collect())
    }

    /// States for showing, made under no lock. A grant that was written during the read is shown as
    /// its writer left it, since the read could take the write for outside access.
    pub async fn glimpse(&self, subjects: &[Subject<'_>]) -> Result<Vec<TargetState>, Error> {
        let target_reads = self
            .read_targets(
                subjects,
                self.load_for(subjects, true).await?,
                Reach::default(),
            )
            .await;
        let mut later = self.load_for(subjects, true).await?;
        let target_states = subjects
            .iter()
            .zip(&target_reads)
            .map(|(subject, target_read)| {
                let mut target_state =
                    self.target_state(target_read, &subject.users, subject.whole);
                if let Some(Records { record, grants }) = later.remove(&subject.target.key) {
                    target_state.record.exclusive = record.exclusive;
                    target_state.record.allow_managers = record.allow_managers;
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
    pub async fn read(&self, probes: &[Probe], reach: Reach<'_>) -> Vec<Reading> {
        if let Some(error) = reach.failure {
            return vec![Reading::Failed(error.clone()); probes.len()];
        }
        let mut by_controller = BTreeMap::<&ControllerName, Vec<&Probe>>::new();
        // Another kind of controller can have taken the name of a target's own.
        let (misplaced, placed): (Vec<_>, Vec<_>) = probes.iter().partition(|probe| {
            let named = self.controllers.get(&probe.target.id.controller);
            named.is_some_and(|one| !one.may_have(&probe.target))
        });
        for probe in placed {
            by_controller
                .entry(&probe.target.id.controller)
                .or_default()
                .push(probe);
        }
        let never = &Cutoff::default();
        let cutoff = reach.cutoff.unwrap_or(never);
        let among_others = if by_controller.len() > 1 {
            cutoff
        } else {
            never
        };
        let reads = by_controller.into_iter().map(|(name, probes)| async move {
            let own = self.controllers.get(name).map(|one| &**one as &dyn Reader);
            let readings = match reach.scanner.filter(|one| one.name() == name).or(own) {
                Some(reader) => among_others.run(reader.read(&probes)).await,
                None => Some(vec![Reading::Gone(Absence::Unconfigured); probes.len()]),
            };
            let cut_off = || vec![Reading::Failed(gave_way(name)); probes.len()];
            keyed(&probes, readings.unwrap_or_else(cut_off))
        });
        let read = join_all(Vec::from_iter(reads)).await.into_iter().flatten();
        let mut readings: HashMap<_, _> = read.collect();
        let unconfigured = vec![Reading::Gone(Absence::Unconfigured); misplaced.len()];
        readings.extend(keyed(&misplaced, unconfigured));
        let search = (!reach.leaves_strays).then_some(cutoff);
        self.follow_strays(probes, &mut readings, search).await;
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
}

fn gave_way(controller: &ControllerName) -> Error {
    let detail = format!(
        "Controller {controller} had not answered when an expiry needed one of this request's targets."
    );
    Error {
        stale: true,
        ..Error::new(Code::JujuUnavailable, detail)
    }
}
