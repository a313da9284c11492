//! Reading who has access to models (`modelmanager/modelmanager.go`).
//!
//! `ModelInfo` serves any superuser, but it opens each model's cloud in turn and answers at the end.
//! So one silent cloud holds up its whole call, and on 4 the controller's cloud fails every model.
//! Changing access needs no cloud, and neither do the other two ways to read it: `ModelUserInfo`,
//! for an account with a grant of its own, and each user's `summaries`.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::hedge::hedged;
use super::summaries::Summaries;
use super::{Outcome, Probed};
use crate::access::{
    Cause, Error, Failure, Level, Migration, Snapshot, Target, TargetKey, Unknown,
};
use crate::backend::{Priority, Probe};
use crate::juju::list::ModelIdentity;
use crate::juju::session::{ReadError, Session};
use crate::juju::wire::{
    Item, MODEL_INFO, MODEL_USERS, Results, Tag, UserAccess, entities, or_empty,
};
use crate::transport::Refusal;

/// How long expiries wait for the models that they are read with: together, and then each apart.
const EXPIRYS_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ModelInfo {
    #[serde(flatten)]
    identity: ModelIdentity,
    #[serde(default)]
    is_controller: bool,
    #[serde(deserialize_with = "or_empty")]
    users: Vec<UserAccess>,
    migration: Option<MigrationStatus>,
}

#[derive(Deserialize)]
struct MigrationStatus {
    end: Option<IgnoredAny>,
}

impl ModelInfo {
    /// Juju goes on accepting changes to a model that it has already exported.
    fn migration(&self) -> Migration {
        match &self.migration {
            Some(MigrationStatus { end: None }) => Migration::UnderWay,
            _ => Migration::None,
        }
    }
}

#[derive(Default)]
pub(super) struct Migrations(HashMap<String, Migration>);

impl Migrations {
    pub fn of(&self, target: &Target) -> Migration {
        let told = target
            .model_uuid
            .as_deref()
            .and_then(|uuid| self.0.get(uuid));
        told.copied().unwrap_or(Migration::Untold)
    }
}

/// One read of several models, with what they share when `ModelInfo` lets them down.
struct ModelRead<'s, 'a> {
    session: &'s Session<'a>,
    listing: OnceCell<Result<HashMap<TargetKey, Target>, Error>>,
    summaries: Summaries,
    began: Instant,
}

fn tags(probes: &[&Probe]) -> Vec<String> {
    let uuids = probes
        .iter()
        .map(|probe| probe.target.model_uuid.as_deref());
    uuids
        .map(|uuid| Tag::model(uuid.unwrap_or_default()))
        .collect()
}

impl Session<'_> {
    pub(super) async fn read_models<'p>(&self, probes: &[&'p Probe]) -> Vec<Probed<'p>> {
        let read = ModelRead {
            session: self,
            listing: OnceCell::new(),
            summaries: Summaries::default(),
            began: Instant::now(),
        };
        let outcomes = self.each(self.chunks(probes), |chunk| read.chunk(chunk));
        let outcomes = outcomes.await.into_iter().flatten();
        probes.iter().copied().zip(outcomes).collect()
    }

    /// Of the offers' models, by UUID, as far as their clouds let Juju say so promptly.
    pub(super) async fn migrations(&self, probes: &[&Probe]) -> Option<Migrations> {
        if probes.is_empty() {
            return Some(Migrations::default());
        }
        let (params, deadline) = (entities(&tags(probes)), Instant::now() + self.patience());
        let answer = self.ask_until(MODEL_INFO, &params, deadline).await;
        let infos = self.aligned::<ModelInfo>(answer, probes.len()).ok()?;
        let told = infos.flatten();
        let told = told.map(|info| (info.identity.uuid.clone(), info.migration()));
        Some(Migrations(told.collect()))
    }

    /// For each model or offer, the account's own level on the model.
    pub async fn own_model_levels(&self, targets: &[&Target]) -> Vec<Result<Option<Level>, Error>> {
        let probes = Vec::from_iter(targets.iter().map(|target| Probe {
            target: target.model(),
            expected: Vec::new(),
            everyone: true,
            priority: self.priority(),
        }));
        let outcomes = self.read_models(&Vec::from_iter(&probes)).await;
        let level = |(probe, outcome): Probed| match outcome {
            Outcome::Seen(snapshot) => Ok(snapshot.level(&self.account())),
            Outcome::OutOfSight(_) => Ok(None),
            Outcome::Gone | Outcome::Unconfigured => {
                Err(Error::target_not_found(probe.target.id.described()))
            }
            Outcome::Failed(error) => Err(error),
        };
        outcomes.into_iter().map(level).collect()
    }
}

impl ModelRead<'_, '_> {
    async fn chunk(&self, probes: &[&Probe]) -> Vec<Outcome> {
        let session = self.session;
        let deadline = Instant::now() + session.timeout();
        let together = async {
            let outcomes = self.together(probes, deadline).await;
            outcomes
                .map(|outcomes| (outcomes, true))
                .unwrap_or_default()
        };
        let apart = || async {
            let outcomes = match (self.without_cloud(probes, deadline).await, probes) {
                (Ok(outcomes), _) => outcomes,
                (Err(_), [only]) => vec![self.by_user(only, None, deadline).await.into()],
                (Err(_), _) => {
                    join_all(Vec::from_iter(
                        probes.iter().map(|one| self.apart(one, deadline)),
                    ))
                    .await
                }
            };
            // The expiries that can go ahead do, and the others are tried again.
            let suffices = match session.priority() {
                Priority::Expiry => !outcomes.iter().all(falls_short),
                _ => !outcomes.iter().any(falls_short),
            };
            (outcomes, suffices)
        };
        // Many models are slow even when all is well.
        let patience = match probes {
            [_] => session.patience(),
            _ => session.timeout() / 2,
        };
        let patience = match session.priority() {
            Priority::Expiry => patience.min(EXPIRYS_PATIENCE),
            _ => patience,
        };
        hedged(together, patience, apart, |(_, suffices)| *suffices)
            .await
            .0
    }

    /// One `ModelInfo` call, and another way for each model that fails in it.
    async fn together(&self, probes: &[&Probe], deadline: Instant) -> Result<Vec<Outcome>, Error> {
        let session = self.session;
        let answer = session
            .ask_until(MODEL_INFO, &entities(&tags(probes)), deadline)
            .await;
        let infos = session.aligned::<ModelInfo>(answer, probes.len())?;
        let mut lists = Vec::from_iter(probes.iter().zip(infos).map(|(probe, info)| {
            let info = info?;
            let found = session.model_target(&info.identity);
            let found = found.filter(|found| found.key == probe.target.key);
            let mut snapshot = session.listed(found.as_ref().unwrap_or(&probe.target), &info.users);
            snapshot.target.hosts_controller = info.is_controller;
            snapshot.migration = info.migration();
            Ok(snapshot)
        }));
        if !session.login().is_superuser && session.release().hides_model_users_from_admins() {
            Box::pin(self.fill_in_users(probes, &mut lists, deadline)).await?;
        }
        let deadline = Instant::now() + session.timeout();
        if lists.len() > 1
            && lists.iter().all(Result::is_err)
            && let Ok(outcomes) = Box::pin(self.without_cloud(probes, deadline)).await
        {
            return Ok(outcomes);
        }
        let outcomes = probes.iter().zip(lists).map(|(probe, list)| async move {
            match list {
                Ok(snapshot) => self.vouch_for(snapshot).await.into(),
                Err(refusal) => Box::pin(self.without_info(probe, Some(refusal), deadline))
                    .await
                    .into(),
            }
        });
        Ok(join_all(Vec::from_iter(outcomes)).await)
    }

    async fn fill_in_users<E>(
        &self,
        probes: &[&Probe],
        lists: &mut [Result<Snapshot, E>],
        deadline: Instant,
    ) -> Result<(), Error> {
        let session = self.session;
        let lists = probes.iter().zip(lists);
        let (own, lists): (Vec<&Probe>, Vec<_>) = lists
            .filter_map(|(&probe, list)| Some((probe, list.as_mut().ok()?)))
            .filter(|(_, list)| list.level(&session.account()) == Some(Level::Admin))
            .unzip();
        let mut users = self.user_lists(&own, deadline).await?;
        for (tag, list) in tags(&own).iter().zip(lists) {
            list.findings = session
                .listed(&list.target, &users.remove(tag).unwrap_or_default())
                .findings;
        }
        Ok(())
    }

    /// By the models' tags. It fails whole unless the account has a grant on each.
    async fn user_lists(
        &self,
        probes: &[&Probe],
        deadline: Instant,
    ) -> Result<HashMap<String, Vec<UserAccess>>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Line {
            model_tag: String,
            #[serde(flatten)]
            user: UserAccess,
        }
        let (session, mut lists) = (self.session, HashMap::<_, Vec<_>>::new());
        if probes.is_empty() {
            return Ok(lists);
        }
        let params = entities(&tags(probes));
        let answer = session.ask_until::<Results<Item<Line>>>(MODEL_USERS, &params, deadline);
        for item in answer
            .await
            .map_err(|error| session.explain(error))?
            .results
        {
            let line = item
                .into_result()
                .map_err(|no| session.explain(ReadError::Refused(no)))?;
            lists.entry(line.model_tag).or_default().push(line.user);
        }
        Ok(lists)
    }

    /// One model of a call that some model is holding up.
    async fn apart(&self, probe: &Probe, deadline: Instant) -> Outcome {
        let session = self.session;
        let info = async {
            let probes = [probe];
            let room = session.controller.calls_apart.acquire().await;
            let mut outcomes = std::pin::pin!(self.together(&probes, deadline));
            let early = tokio::time::timeout(session.patience(), &mut outcomes).await;
            drop(room);
            let outcomes = match early {
                Ok(outcomes) => outcomes,
                Err(_) => outcomes.await,
            };
            outcomes
                .and_then(|mut one| one.pop().ok_or_else(Error::stale))
                .into()
        };
        let otherwise = || async { self.without_info(probe, None, deadline).await.into() };
        let outcome = hedged(info, session.patience(), otherwise, |one| !falls_short(one));
        if session.priority() != Priority::Expiry {
            return outcome.await;
        }
        let outcome = tokio::time::timeout(EXPIRYS_PATIENCE, outcome).await;
        outcome.unwrap_or_else(|_| Outcome::Failed(session.unavailable("was slow to describe it")))
    }

    async fn without_cloud(
        &self,
        probes: &[&Probe],
        deadline: Instant,
    ) -> Result<Vec<Outcome>, Error> {
        let mut lists = self.user_lists(probes, deadline).await?;
        let mut outcomes = Vec::with_capacity(probes.len());
        for (probe, tag) in probes.iter().zip(tags(probes)) {
            let users = lists
                .remove(&tag)
                .ok_or_else(|| self.session.unavailable("listed no user of a model"))?;
            let mut snapshot = self.session.listed(&guarded(&probe.target), &users);
            snapshot.migration = self.untold_migration();
            outcomes.push(self.vouch_for(snapshot).await?);
        }
        Ok(outcomes)
    }

    async fn without_info(
        &self,
        probe: &Probe,
        refusal: Option<Refusal>,
        deadline: Instant,
    ) -> Result<Outcome, Error> {
        if self
            .listing(deadline)
            .await?
            .contains_key(&probe.target.key)
            && let Some(outcome) = self
                .without_cloud(&[probe], deadline)
                .await
                .unwrap_or_default()
                .pop()
        {
            return Ok(outcome);
        }
        self.by_user(probe, refusal, deadline).await
    }

    /// The last resort. No error of `ModelInfo` tells whether the model exists, and a listing does.
    async fn by_user(
        &self,
        probe: &Probe,
        refusal: Option<Refusal>,
        deadline: Instant,
    ) -> Result<Outcome, Error> {
        let (session, listing) = (self.session, self.listing(deadline).await?);
        let is_denial = refusal.as_ref().is_some_and(Refusal::is_denial);
        let failure = match refusal {
            Some(refusal) => session.explain(ReadError::Refused(refusal)),
            None => session.unavailable("did not describe the model"),
        };
        let model = listing.get(&probe.target.key);
        let may_be_empty = is_denial && session.release().denies_empty_models();
        let is_empty = may_be_empty && model.is_some() && self.is_denied(probe, deadline).await;
        let model = match (model, session.login().is_superuser) {
            (None, true) => return Ok(Outcome::Gone),
            (None, false) => return Ok(Outcome::OutOfSight(session.not_admin(&probe.target))),
            (Some(model), true) if is_empty => {
                return Ok(Outcome::Seen(session.snapshot(&guarded(model))));
            }
            (Some(model), true) if !probe.everyone => guarded(model),
            (Some(_), _) => return Err(failure),
        };
        let mut snapshot = session.snapshot(&model);
        snapshot.migration = self.untold_migration();
        snapshot.target.hosts_controller |= probe.target.hosts_controller;
        self.summaries
            .fill_in(session, probe, &mut snapshot, deadline)
            .await;
        Ok(Outcome::Seen(super::unlisted(
            snapshot,
            probe,
            Unknown::Unreadable,
            failure,
        )))
    }

    /// A model that arrived between a denial and the listing was denied only for being absent.
    async fn is_denied(&self, probe: &Probe, deadline: Instant) -> bool {
        let (session, params) = (self.session, entities(&tags(&[probe])));
        let answer = session.ask_until(MODEL_INFO, &params, deadline).await;
        let infos = session.aligned::<ModelInfo>(answer, 1);
        infos.is_ok_and(|mut infos| infos.any(|info| info.is_err_and(|no| no.is_denial())))
    }

    /// Only `ModelInfo` tells of one, and an expiry does not wait for that as long as its retry will.
    fn untold_migration(&self) -> Migration {
        match self.session.priority() {
            Priority::Expiry if self.began.elapsed() >= EXPIRYS_PATIENCE => Migration::Unawaited,
            _ => Migration::Untold,
        }
    }

    async fn listing(&self, deadline: Instant) -> Result<&HashMap<TargetKey, Target>, Error> {
        let session = self.session;
        let listing = self.listing.get_or_init(|| async {
            let models = session.list_models().await?.targets.into_iter();
            session.confirm_standing().await?;
            Ok(models.map(|model| (model.key.clone(), model)).collect())
        });
        let listing = tokio::time::timeout_at(deadline, listing).await;
        let listing = listing.map_err(|_| session.unavailable("did not answer in time"))?;
        listing.as_ref().map_err(Error::clone)
    }

    /// An account that may not see everyone is shown only itself, and no error.
    async fn vouch_for(&self, mut snapshot: Snapshot) -> Result<Outcome, Error> {
        let session = self.session;
        let sees_all = &session.first.sees_all_models;
        if !session.login().is_superuser {
            return Ok(match snapshot.level(&session.account()) {
                Some(Level::Admin) => Outcome::Seen(snapshot),
                _ => Outcome::OutOfSight(session.not_admin(&snapshot.target)),
            });
        }
        if session.release().enforces_own_model_grant()
            && snapshot.level(&session.account()).is_none()
        {
            let message = format!(
                "it has no grant of its own there. {}",
                session.advice_for(&snapshot.target)
            );
            snapshot.likely_refusal = Some(Failure::new(Cause::Rights, message));
        }
        let is_settled =
            sees_all.load(Ordering::Relaxed) && !session.first.channel.closed.is_cancelled();
        if !(is_settled || session.shows_others(&snapshot)) {
            Box::pin(session.confirm_standing()).await?;
            sees_all.store(true, Ordering::Relaxed);
        }
        Ok(Outcome::Seen(snapshot))
    }
}

/// Only `ModelInfo` tells the controller's own model, so without it the name must do.
fn guarded(model: &Target) -> Target {
    Target {
        hosts_controller: model.hosts_controller || model.id.name() == "controller",
        ..model.clone()
    }
}

/// Whether waiting for `ModelInfo` could still tell something that is needed.
fn falls_short(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Seen(snapshot) => {
            let mut findings = snapshot.findings.values();
            findings.any(|found| found.unknown() == Some(Unknown::Unreadable))
        }
        Outcome::Failed(_) => true,
        Outcome::Gone | Outcome::Unconfigured | Outcome::OutOfSight(_) => false,
    }
}
