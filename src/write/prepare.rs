//! The first steps under the locks: load the records, read Juju, and plan.

use std::collections::{HashMap, HashSet};

use super::census::Censuses;
use super::run::Run;
use super::submission::{Submission, TargetAction, subjects};
use super::writer::Writer;
use crate::access::{
    Action, Error, Extent, Found, Kind, Leaving, Level, Moment, Naming, Plan, TargetKey,
    TargetPlan, TargetRead, UserName,
};
use crate::ledger::{Lease, Records};

type TargetReads = HashMap<TargetKey, TargetRead>;

impl Writer {
    /// One outcome for each set. They must name distinct grants, and the caller holds their locks.
    pub(super) async fn execute(
        &self,
        mut submissions: Vec<Submission>,
        censuses: &Censuses,
        lease: &Lease,
    ) -> Vec<Result<Plan, Error>> {
        let (target_reads, blocked) = match self.gather(&mut submissions, censuses).await {
            Ok(gathered) => gathered,
            Err(error) => return vec![Err(error); submissions.len()],
        };
        let (now, mut leaving) = (self.clock.moment(), Leaving::new());
        let mut runs = Vec::with_capacity(submissions.len());
        for Submission {
            initiator, items, ..
        } in submissions
        {
            let dry_run = initiator.is_dry_run();
            let target_plans = items
                .into_iter()
                .filter_map(|item| self.target_plan(item, &target_reads));
            runs.push(
                match Plan::new(
                    initiator,
                    target_plans.collect(),
                    &blocked,
                    &mut leaving,
                    now,
                ) {
                    Ok(plan) if dry_run => Err(self.rehearse(plan).await),
                    Ok(plan) => Ok(Run::new(plan)),
                    Err(error) => Err(Err(error)),
                },
            );
        }
        self.carry_out(runs.iter_mut().flatten().collect(), &target_reads, lease)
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
        submissions: &mut [Submission],
        censuses: &Censuses,
    ) -> Result<(TargetReads, Vec<UserName>), Error> {
        let directory = &self.directory;
        let mut loaded = directory.load(&subjects(submissions)).await?;
        self.add_departing_admins(&mut loaded).await?;
        for submission in submissions.iter_mut() {
            drop_needless(submission, &loaded, self.clock.moment());
        }
        let actions = submissions
            .iter()
            .flat_map(|submission| &submission.items)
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
        let mut subjects = subjects(submissions);
        for subject in &mut subjects {
            subject.census = censuses.taken.get(&subject.target.key);
        }
        let (target_reads, blocked) =
            tokio::join!(directory.read_targets(&subjects, loaded, None), blocked);
        let keyed = target_reads
            .into_iter()
            .map(|one| (one.target.key.clone(), one));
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

    fn target_plan(
        &self,
        TargetAction {
            target,
            found,
            action,
        }: TargetAction,
        target_reads: &TargetReads,
    ) -> Option<TargetPlan> {
        let target_state = self.directory.target_state(
            target_reads.get(&target.key)?,
            &action.users(),
            action.is_whole(),
        );
        Some(TargetPlan::new(target_state, action, target.id, found))
    }
}

/// Spares Juju the read of a target whose work another writer has just done, and of a gone
/// namesake that holds nothing for the request. One target stays at each address, to answer for it.
fn drop_needless(submission: &mut Submission, loaded: &HashMap<TargetKey, Records>, now: Moment) {
    let holder = submission
        .initiator
        .request()
        .map(|request| &request.holder);
    let is_needed = |item: &TargetAction| {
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
    if submission.items.iter().all(is_needed) {
        return;
    }
    let address = |item: &TargetAction| item.target.id.clone().canonical(Naming::AnyCase);
    let needed = submission.items.iter().filter(|item| is_needed(item));
    let mut answered: HashSet<_> = needed.map(address).collect();
    submission
        .items
        .retain(|item| is_needed(item) || (holder.is_some() && answered.insert(address(item))));
}
