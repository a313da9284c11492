//! The first steps under the locks: load the records, read Juju, and plan.

use std::collections::{HashMap, HashSet};

use futures_util::future::BoxFuture;

use super::carry_out::{Setting, TargetReads};
use super::census::Censuses;
use super::locks::Hold;
use super::run::Run;
use super::submission::{Submission, TargetAction, subjects};
use super::writer::Writer;
use crate::access::{
    Error, Extent, Found, Kind, Leaving, Level, Naming, Plan, TargetKey, TargetPlan, UserName,
};
use crate::directory::Reach;
use crate::ledger::Records;

impl Writer {
    pub(super) async fn execute_one(
        &self,
        submission: Submission,
        censuses: &Censuses,
        hold: Hold,
        reach: Reach<'_>,
    ) -> Result<Plan, Error> {
        let mut outcomes = self.execute(vec![submission], censuses, hold, reach).await;
        outcomes.pop().unwrap_or_else(|| Err(Error::stale()))
    }

    /// One outcome for each submission. They must name distinct grants, on the targets that are held.
    pub(super) async fn execute(
        &self,
        mut submissions: Vec<Submission>,
        censuses: &Censuses,
        hold: Hold,
        reach: Reach<'_>,
    ) -> Vec<Result<Plan, Error>> {
        let reach = Reach {
            cutoff: Some(&hold.cutoff),
            ..reach
        };
        let (target_reads, blocked) = match self.gather(&mut submissions, censuses, reach).await {
            Ok(gathered) => gathered,
            Err(error) => return vec![Err(error); submissions.len()],
        };
        let (now, mut leaving) = (self.clock.moment(), Leaving::new());
        let mut runs = Vec::with_capacity(submissions.len());
        for Submission {
            initiator,
            items,
            rider,
            ..
        } in submissions
        {
            let target_plans = items
                .into_iter()
                .filter_map(|item| self.target_plan(item, &target_reads));
            let plan = Plan::new(
                initiator,
                target_plans.collect(),
                &blocked,
                &mut leaving,
                now,
            );
            runs.push(plan.map(|plan| Run::new(plan, rider)));
        }
        let real = runs.iter_mut().flatten();
        let real = real.filter(|run| !run.plan.initiator.is_dry_run());
        let setting = Setting {
            target_reads: &target_reads,
            hold: &hold,
            reach,
        };
        self.carry_out(real.collect(), setting).await;
        // What is left can take more calls to Juju, and needs no lock.
        drop((hold, target_reads));
        let mut outcomes = Vec::with_capacity(runs.len());
        for run in runs {
            outcomes.push(match run {
                Ok(run) if run.plan.initiator.is_dry_run() => self.rehearse(run.plan).await,
                Ok(run) => self.conclude(run).await,
                Err(error) => Err(error),
            });
        }
        let plans = outcomes.iter().flatten();
        self.disarm_removed_clouds(plans.filter(|plan| !plan.initiator.is_dry_run()).collect())
            .await;
        outcomes
    }

    /// Rule 13, for the users whom the plans did not name. If it fails, the drift scan does it.
    fn disarm_removed_clouds(&self, plans: Vec<&Plan>) -> BoxFuture<'_, ()> {
        let states = plans.into_iter().flat_map(Plan::target_states);
        let removed = states.filter(|one| one.leaves_claims_armed());
        let clouds = Vec::from_iter(removed.map(|one| one.target().clone()));
        match clouds.is_empty() {
            true => Box::pin(async {}),
            false => Box::pin(async { _ = self.scan(clouds, false).await }),
        }
    }

    async fn gather(
        &self,
        submissions: &mut [Submission],
        censuses: &Censuses,
        reach: Reach<'_>,
    ) -> Result<(TargetReads, Vec<UserName>), Error> {
        let directory = &self.directory;
        let mut loaded = directory.load(&subjects(submissions)).await?;
        self.add_departing_admins(&mut loaded).await?;
        for submission in submissions.iter_mut() {
            drop_needless(submission, &loaded);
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
            tokio::join!(directory.read_targets(&subjects, loaded, reach), blocked);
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

/// Spares Juju the read of a gone namesake that holds nothing for the request. One target stays at
/// each address, to answer for it.
fn drop_needless(submission: &mut Submission, loaded: &HashMap<TargetKey, Records>) {
    let Some(request) = submission.initiator.request() else {
        return;
    };
    let is_needed = |item: &TargetAction| {
        let finds = |one: &Records| item.action.finds(&request.holder, &one.record, &one.grants);
        item.found != Found::InLedger || loaded.get(&item.target.key).is_some_and(finds)
    };
    if submission.items.iter().all(is_needed) {
        return;
    }
    let address = |item: &TargetAction| item.target.id.clone().canonical(Naming::AnyCase);
    let needed = submission.items.iter().filter(|item| is_needed(item));
    let mut answered: HashSet<_> = needed.map(address).collect();
    submission
        .items
        .retain(|item| is_needed(item) || answered.insert(address(item)));
}
