//! Reading who holds which relation on targets.
//!
//! A target is listed whole if that takes one page, or if everyone on it is wanted. Otherwise only the
//! users who matter are listed: on one large target, or on many targets at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::refusal;
use super::session::Session;
use super::store::Tags;
use super::tuple::{ADMINISTRATOR, Filter, Holder, Tag, Tuple, kind_name};
use crate::access::{
    Absence, Error, Finding, Kind, Level, LevelSet, Reading, Snapshot, TargetKey, Unknown, UserName,
};
use crate::backend::Probe;

/// On a target of several pages, up to this many users are listed each on their own.
const FEW_USERS: usize = 8;

/// The users whom a partial read must cover. What everyone holds is always worth a warning.
fn concerned<'p>(probes: impl IntoIterator<Item = &'p Probe>) -> BTreeSet<UserName> {
    let expected = probes.into_iter().flat_map(|probe| &probe.expected);
    let users = expected
        .filter(|one| one.concerned)
        .map(|one| one.user.clone());
    users.chain([UserName::everyone()]).collect()
}

/// Whether a plan on this partial read may have to judge a lockout.
fn may_lose_admin(probe: &Probe, snapshot: &Snapshot) -> bool {
    let mut concerned = probe.expected.iter().filter(|one| one.concerned);
    probe.target.kind() == Kind::Model
        && concerned.any(|one| snapshot.level(&one.user).max(one.highest) == Some(Level::Admin))
}

impl Session<'_> {
    pub async fn read(&self, probes: &[&Probe]) -> Vec<Reading> {
        let shared = self.each([Kind::Model, Kind::Offer], |kind| {
            let probes = probes.iter().copied();
            let fits = |one: &&Probe| one.target.kind() == kind && self.owns(&one.target);
            self.read_together(
                kind,
                probes.filter(fits).filter(|one| !one.everyone).collect(),
            )
        });
        // Whatever that leaves out, or fails for, is read on its own.
        let shared = shared.await.into_iter().flatten().flatten();
        let shared = &HashMap::<_, _>::from_iter(shared);
        let readings = self.each(probes, |probe| async move {
            match shared.get(&probe.target.key) {
                Some(snapshot) => Reading::Seen(snapshot.clone()),
                None if !self.owns(&probe.target) => Reading::Gone(Absence::Unconfigured),
                None => Box::pin(self.read_alone(probe))
                    .await
                    .unwrap_or_else(Reading::Failed),
            }
        });
        readings.await
    }

    async fn read_alone(&self, probe: &Probe) -> Result<Reading, Error> {
        let snapshot = match self.read_target(probe).await {
            Ok(Some(snapshot)) => snapshot,
            Ok(None) => return self.absence(probe).await.map(Reading::Gone),
            Err(error) if refusal::met_unreadable_tuple(&error) && !probe.everyone => {
                self.read_users(probe, &[]).await?
            }
            Err(error) => return Err(error),
        };
        Ok(Reading::Seen(Arc::new(snapshot)))
    }

    /// A cloud that is taken off its last controller keeps its tuples, which count again if it is added
    /// back (`RemoveCloudFromController` in `jimm/juju/cloud.go`). They go together, so a few users tell.
    async fn absence(&self, probe: &Probe) -> Result<Absence, Error> {
        let (kind, tag) = (probe.target.kind(), &Tag::of(&probe.target));
        let holders = probe
            .expected
            .iter()
            .filter(|one| kind == Kind::Cloud && one.highest.is_some());
        let held = self.all(Vec::from_iter(holders.take(FEW_USERS)), |one| async move {
            self.tuples(
                Filter::of(&Tag::user(&one.user), kind_name(kind)),
                Tags::Stored,
            )
            .await
        });
        Ok(
            match held
                .await?
                .iter()
                .flatten()
                .any(|tuple| tuple.target == *tag)
            {
                true => Absence::AccessKept,
                false => Absence::Removed,
            },
        )
    }

    /// `seen` are some of the target's other tuples, which may show that it has groups.
    async fn read_users(&self, probe: &Probe, seen: &[Tuple]) -> Result<Snapshot, Error> {
        let (users, tag) = (concerned([probe]), &Tag::of(&probe.target));
        let held = self.all(&users, |user| async move {
            self.tuples(Filter::between(&Tag::user(user), tag), Tags::Stored)
                .await
        });
        let held = held.await?;
        let of_sets = seen
            .iter()
            .filter(|tuple| tuple.holder.kind_name() != "user");
        Ok(self.snapshot(probe, held.iter().flatten().chain(of_sets), Some(&users)))
    }

    /// `None` if the target does not exist.
    async fn read_target(&self, probe: &Probe) -> Result<Option<Snapshot>, Error> {
        let (kind, tag) = (probe.target.kind(), &Tag::of(&probe.target));
        let first = if kind == Kind::Cloud {
            self.first_page_by_name(tag).await?
        } else {
            let page = self.first_page(Filter::on(tag)).await?;
            Some(page.map_err(|refusal| self.explain(&refusal))?)
        };
        let Some(first) = first else { return Ok(None) };
        let is_there = |tuples: &[Tuple]| {
            matches!(kind, Kind::Cloud | Kind::Controller) || tuples.iter().any(Tuple::is_link)
        };
        let users = concerned([probe]);
        let is_large = !first.is_last() && is_there(&first.tuples);
        if is_large && !probe.everyone && users.len() <= FEW_USERS {
            let snapshot = self.read_users(probe, &first.tuples).await?;
            if !may_lose_admin(probe, &snapshot) {
                return Ok(Some(snapshot));
            }
        }
        let tuples = self.tuples_from(Filter::on(tag), first).await?;
        // A UUID is never checked, so only the link or JIMM's own record shows that it exists.
        let exists = is_there(&tuples)
            || self.shown_models().await?.contains_key(tag)
            || (!tuples.is_empty() && self.name_of(tag).await?.is_some());
        Ok(exists.then(|| self.snapshot(probe, tuples.iter(), None)))
    }

    /// Lists each user's tuples on all targets of the kind, where that takes fewer calls.
    async fn read_together(
        &self,
        kind: Kind,
        probes: Vec<&Probe>,
    ) -> Result<Vec<(TargetKey, Arc<Snapshot>)>, Error> {
        let users = concerned(probes.iter().copied());
        if probes.len() <= users.len() + 1 {
            return Ok(Vec::new());
        }
        // Pages follow one another, so a user with many more targets than these is not worth it.
        let pages = probes.len() / 10 + 2;
        let held = self.all(&users, |user| async move {
            self.tuples_within(Filter::of(&Tag::user(user), kind_name(kind)), pages)
                .await
        });
        let Some(held) = Option::<Vec<_>>::from_iter(held.await?) else {
            return Ok(Vec::new());
        };
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for tuple in held.iter().flatten() {
            by_target.entry(&tuple.target).or_default().push(tuple);
        }
        let (mut snapshots, mut proofs) = (Vec::new(), Vec::new());
        for probe in probes {
            let tuples = by_target
                .remove(&Tag::of(&probe.target))
                .unwrap_or_default();
            let mut snapshot = self.snapshot(probe, tuples.into_iter(), Some(&concerned([probe])));
            snapshot.has_unlisted_admin = may_lose_admin(probe, &snapshot);
            if let Some(proof) = self.proof_of(probe, snapshot.has_unlisted_admin) {
                snapshots.push((probe.target.key.clone(), Arc::new(snapshot)));
                proofs.push(proof);
            }
        }
        let proved = snapshots.into_iter().zip(self.check(&proofs).await?);
        Ok(proved
            .filter_map(|(one, holds)| holds.then_some(one))
            .collect())
    }

    /// A check that holds only while the target exists: an offer's link, or someone's way to administer
    /// a model, whose tuples go with it. `needs_admin` asks that of its owner, who must be staying.
    fn proof_of(
        &self,
        Probe {
            target, expected, ..
        }: &Probe,
        needs_admin: bool,
    ) -> Option<Tuple> {
        let (holder, relation) = match (target.kind(), needs_admin) {
            (Kind::Offer, _) => (Tag::of(&target.model()), kind_name(Kind::Model)),
            (_, false) => (Tag::user(&self.jaas.account.user), ADMINISTRATOR),
            (_, true) => {
                let is_staying = |owner: &&UserName| expected.iter().all(|one| one.user != **owner);
                (
                    Tag::user(target.id.owner().filter(is_staying)?),
                    ADMINISTRATOR,
                )
            }
        };
        Some(Tuple::new(holder, relation, Tag::of(target)))
    }

    /// The tuples are all of the target's, or at least those of the users who were `asked`.
    fn snapshot<'t>(
        &self,
        probe: &Probe,
        tuples: impl Iterator<Item = &'t Tuple>,
        asked: Option<&BTreeSet<UserName>>,
    ) -> Snapshot {
        let mut snapshot = Snapshot::new(probe.target.clone(), self.first.server.capabilities);
        snapshot.target.id.controller.clone_from(&self.jaas.name);
        let vacant = asked.into_iter().flatten();
        let mut held: HashMap<_, _> = vacant
            .map(|user| (user.clone(), LevelSet::default()))
            .collect();
        for (tuple, level) in tuples.filter_map(|tuple| Some((tuple, tuple.level()?))) {
            match tuple.holder.as_holder() {
                Holder::User(user) if asked.is_some_and(|asked| !asked.contains(&user)) => {}
                Holder::User(user) => {
                    let levels = held.entry(user).or_default();
                    *levels = *levels | LevelSet::from_iter([level]);
                }
                Holder::Members { .. } | Holder::ProviderGroup(_) | Holder::Other => {
                    snapshot.unlistable = Some("those who get it through a group or role");
                    snapshot.has_unlisted_admin |= level == Level::Admin;
                }
            }
        }
        let findings = held.into_iter();
        snapshot.findings = findings
            .map(|(user, held)| (user, Finding::of_layers(held)))
            .collect();
        if asked.is_some() {
            snapshot.others = Finding::Unknown(Unknown::NotAsked);
        }
        snapshot
    }
}
