//! The first steps under the locks: load the records, read Juju, and plan.

use std::collections::{HashMap, HashSet};

use super::census::Censuses;
use super::change_set::{ChangeSet, Item, subjects};
use super::run::Run;
use super::writer::Writer;
use crate::access::{
    Action, Change, Error, Extent, Found, Kind, Leaving, Level, Naming, Part, Survey, TargetKey,
    Time, UserName,
};
use crate::ledger::{Lease, Records};

type Surveys = HashMap<TargetKey, Survey>;

impl Writer {
    /// One outcome for each set. They must name distinct grants, and the caller holds their locks.
    pub(super) async fn execute(
        &self,
        mut sets: Vec<ChangeSet>,
        censuses: &Censuses,
        lease: &Lease,
    ) -> Vec<Result<Change, Error>> {
        let (surveys, blocked) = match self.gather(&mut sets, censuses).await {
            Ok(gathered) => gathered,
            Err(error) => return vec![Err(error); sets.len()],
        };
        let (now, mut leaving) = (self.clock.now(), Leaving::new());
        let mut runs = Vec::with_capacity(sets.len());
        for ChangeSet {
            initiator, items, ..
        } in sets
        {
            let dry_run = initiator.is_dry_run();
            let parts = items
                .into_iter()
                .filter_map(|item| self.part(item, &surveys));
            runs.push(
                match Change::plan(initiator, parts.collect(), &blocked, &mut leaving, now) {
                    Ok(change) if dry_run => Err(self.rehearse(change).await),
                    Ok(change) => Ok(Run::new(change)),
                    Err(error) => Err(Err(error)),
                },
            );
        }
        self.carry_out(runs.iter_mut().flatten().collect(), &surveys, lease)
            .await;
        let mut outcomes = Vec::with_capacity(runs.len());
        for run in runs {
            outcomes.push(match run {
                Ok(run) => self.conclude(run).await,
                Err(settled) => settled,
            });
        }
        outcomes
    }

    async fn gather(
        &self,
        sets: &mut [ChangeSet],
        censuses: &Censuses,
    ) -> Result<(Surveys, Vec<UserName>), Error> {
        let directory = &self.directory;
        let mut loaded = directory.load(&subjects(sets)).await?;
        self.add_departing_admins(&mut loaded).await?;
        for set in sets.iter_mut() {
            drop_needless(set, &loaded, self.clock.now());
        }
        let actions = sets
            .iter()
            .flat_map(|set| &set.items)
            .map(|item| &item.action);
        let claiming = Vec::from_iter(actions.filter(|action| action.claims()));
        let blocked = async {
            let extent = match claiming.iter().any(|action| action.is_whole()) {
                true => Extent::Whole,
                false if claiming.is_empty() => return Ok(Vec::new()),
                false => Extent::of(claiming.iter().flat_map(|action| action.users())),
            };
            self.ledger.blocked(&extent).await
        };
        let mut subjects = subjects(sets);
        for subject in &mut subjects {
            subject.census = censuses.taken.get(&subject.target.key);
        }
        let (surveys, blocked) = tokio::join!(directory.survey(&subjects, loaded, None), blocked);
        let keyed = surveys.into_iter().map(|one| (one.target.key.clone(), one));
        Ok((keyed.collect(), blocked?))
    }

    /// Rule 9 must not count on an admin whose own lowering is unfinished.
    async fn add_departing_admins(
        &self,
        loaded: &mut HashMap<TargetKey, Records>,
    ) -> Result<(), Error> {
        let with_admins = loaded.iter().filter(|(_, Records { record, grants })| {
            let mut grants = grants.values();
            record.target.kind() == Kind::Model
                && grants.any(|grant| grant.known() == Some(Level::Admin))
        });
        let keys = Vec::from_iter(with_admins.map(|(key, _)| key));
        for (key, more) in self.ledger.load_unfinished(&keys).await? {
            if let Some(records) = loaded.get_mut(&key) {
                records.grants.extend(more.grants);
            }
        }
        Ok(())
    }

    fn part(
        &self,
        Item {
            target,
            found,
            action,
        }: Item,
        surveys: &Surveys,
    ) -> Option<Part> {
        let sheet = self.directory.sheet(
            surveys.get(&target.key)?,
            &action.users(),
            action.is_whole(),
        );
        Some(Part::new(sheet, action, target.id, found))
    }
}

/// Spares Juju the read of a target whose work another writer has just done, and of a gone
/// namesake that holds nothing for the request. One target stays at each address, to answer for it.
fn drop_needless(set: &mut ChangeSet, loaded: &HashMap<TargetKey, Records>, now: Time) {
    let holder = set.initiator.request().map(|request| &request.holder);
    let is_needed = |item: &Item| {
        let records = loaded.get(&item.target.key);
        match (&item.action, holder) {
            (Action::Resume { .. }, _) => records.is_some_and(|records| {
                let mut grants = records.grants.values();
                grants.any(|grant| item.action.resumes(grant, now))
            }),
            (action, Some(holder)) if item.found == Found::InLedger => {
                records.is_some_and(|one| action.finds(holder, &one.record, &one.grants))
            }
            _ => true,
        }
    };
    if set.items.iter().all(is_needed) {
        return;
    }
    let address = |item: &Item| item.target.id.clone().canonical(Naming::AnyCase);
    let needed = set.items.iter().filter(|item| is_needed(item));
    let mut answered: HashSet<_> = needed.map(address).collect();
    set.items
        .retain(|item| is_needed(item) || (holder.is_some() && answered.insert(address(item))));
}
