//! From the names in a request to targets. Nothing is picked by order, or by assuming an owner.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::join_all;

use super::Directory;
use crate::access::{
    Code, ControllerName, Error, Found, Kind, Naming, Path, Reference, Scope, Target, TargetId,
    TargetRef,
};
use crate::backend::{Reader, Wanted};

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub scope: &'a Scope,
    /// Ask Juju even for a name that is remembered.
    pub fresh: bool,
}

/// What stands, or once stood, at one address.
#[derive(Clone, Debug)]
pub struct Located {
    pub address: TargetId,
    /// The target that Juju has there, or why there is none.
    pub live: Result<(Target, Found), Error>,
    /// Other targets that the ledger has there, the likeliest first.
    pub recorded: Vec<Target>,
}

/// One controller's fresh listings, as far as a request needs them.
struct Listings {
    controller: ControllerName,
    naming: Naming,
    /// Why a target that is not listed may exist all the same.
    out_of_sight: Option<Error>,
    models_by_name: HashMap<String, Vec<Target>>,
    by_id: HashMap<TargetId, Target>,
    /// By the ID of the model whose offers could not be listed.
    failures: HashMap<TargetId, Error>,
}

impl Directory {
    /// One result for each name. The ledger is asked where Juju has nothing, or the flag is set.
    /// An error is about the name itself: out of scope, ambiguous, or too vague to look up.
    pub async fn locate(
        &self,
        names: &[(&TargetRef, bool)],
        lookup: Lookup<'_>,
    ) -> Result<Vec<Result<Located, Error>>, Error> {
        let mut results = Vec::with_capacity(names.len());
        let mut unknown = BTreeMap::<_, Vec<(usize, &Reference)>>::new();
        for (index, (name, _)) in names.iter().enumerate() {
            let controller = self.controller_of(name, lookup.scope)?;
            let known = self
                .recall(&controller, &name.reference)
                .filter(|_| !lookup.fresh);
            if known.is_none() {
                unknown
                    .entry(controller)
                    .or_default()
                    .push((index, &name.reference));
            }
            results.push(known.ok_or_else(Error::stale));
        }
        let lookups = unknown.iter().map(|(controller, names)| async move {
            let references = Vec::from_iter(names.iter().map(|&(_, reference)| reference));
            let found = self.look_up(controller, &references, lookup.scope).await;
            Vec::from_iter(names.iter().map(|&(index, _)| index).zip(found))
        });
        for (index, found) in join_all(Vec::from_iter(lookups))
            .await
            .into_iter()
            .flatten()
        {
            if let Some(result) = results.get_mut(index) {
                *result = found;
            }
        }
        for located in results.iter().flatten() {
            let naming = self.naming_of(&located.address.controller);
            if !lookup
                .scope
                .allows(&located.address, naming.unwrap_or(Naming::AnyCase))
            {
                return Err(Scope::refusal(located.address.described()));
            }
        }
        let wanting = results
            .iter_mut()
            .zip(names)
            .filter_map(|(result, (_, always))| {
                result
                    .as_mut()
                    .ok()
                    .filter(|found| *always || found.live.is_err())
            });
        self.add_recorded(wanting.collect(), lookup.scope).await?;
        Ok(results)
    }

    /// Also refuses, before Juju is asked, a name that nothing in scope could have.
    fn controller_of(&self, name: &TargetRef, scope: &Scope) -> Result<ControllerName, Error> {
        let Some(controller) = name.controller.as_ref().or(self.default.as_ref()) else {
            return Err(Error::invalid(format!(
                "`{name}` does not say which controller it is on. Write CONTROLLER:{name} with one \
                 of: {}.",
                self.names(scope)
            )));
        };
        let on = Some(controller.as_str());
        let possible = match &name.reference {
            Reference::Full(path) => scope.allows(&address(controller, path), Naming::AnyCase),
            Reference::Ownerless { model, offer } => {
                scope.could_allow(name.kind(), &[on, None, Some(model), offer.as_deref()])
            }
            Reference::ModelUuid(_) => scope.could_allow(Kind::Model, &[on]),
        };
        match possible {
            true => Ok(controller.clone()),
            false => Err(Scope::refusal(format!("{} {name}", name.kind()))),
        }
    }

    fn recall(&self, controller: &ControllerName, reference: &Reference) -> Option<Located> {
        let Reference::Full(path) = reference else {
            return None;
        };
        let id = address(controller, path).canonical(self.naming_of(controller)?);
        let target = self.remembered.lock().get(&id)?.clone();
        Some(Located::at(id, Ok((target, Found::Remembered))))
    }

    async fn look_up(
        &self,
        controller: &ControllerName,
        references: &[&Reference],
        scope: &Scope,
    ) -> Vec<Result<Located, Error>> {
        let outcome = async {
            let reader = self.controller(controller, scope)?;
            let listings = self.listings(&**reader, references, scope).await?;
            let found = Vec::from_iter(references.iter().map(|one| listings.find(one, scope)));
            let live = found.iter().flatten().flat_map(|one| &one.live);
            let live = live.map(|(target, _)| (target.id.clone(), target.clone()));
            self.remembered.lock().extend(live);
            Ok(found)
        };
        outcome.await.unwrap_or_else(|error: Error| {
            // Until a controller has been reached, a name keeps its case, for the ledger to judge.
            let naming = self.naming_of(controller).unwrap_or(Naming::Exact);
            let unreached = references.iter().map(|reference| match reference {
                Reference::Full(path) => {
                    let id = address(controller, path).canonical(naming);
                    Ok(Located::at(id, Err(error.clone())))
                }
                _ => Err(error.clone()),
            });
            unreached.collect()
        })
    }

    async fn listings(
        &self,
        reader: &dyn Reader,
        references: &[&Reference],
        scope: &Scope,
    ) -> Result<Listings, Error> {
        let needs = |kinds: &[Kind]| references.iter().any(|one| kinds.contains(&one.kind()));
        let cloud_names = references.iter().filter_map(|one| match one {
            Reference::Full(Path::Cloud { cloud }) => Some(&**cloud),
            _ => None,
        });
        let model_names = references.iter().filter_map(|one| match one {
            Reference::Full(Path::Model { owner, model } | Path::Offer { owner, model, .. }) => {
                Some((owner, &**model))
            }
            _ => None,
        });
        let wanted = Wanted {
            models: needs(&[Kind::Model, Kind::Offer]),
            clouds: needs(&[Kind::Cloud]),
            cloud_names: &Vec::from_iter(cloud_names),
            model_names: &Vec::from_iter(model_names),
        };
        let listing = self.list(reader, wanted).await?;
        let mut listings = Listings {
            controller: reader.name().clone(),
            naming: self.naming_of(reader.name()).unwrap_or(Naming::Exact),
            out_of_sight: listing.out_of_sight,
            models_by_name: HashMap::new(),
            by_id: HashMap::new(),
            failures: HashMap::new(),
        };
        for target in listing.targets {
            if target.kind() == Kind::Model {
                let namesakes = listings.models_by_name.entry(target.id.name().to_owned());
                namesakes.or_default().push(target.clone());
            }
            listings.by_id.insert(target.id.clone(), target);
        }
        let offers = references.iter().filter(|one| one.kind() == Kind::Offer);
        let hosts = offers.flat_map(|one| listings.candidates(one, scope));
        let hosts = hosts.filter_map(|id| id.host());
        let hosts = hosts.filter_map(|id| Some((id.clone(), listings.by_id.get(&id)?.clone())));
        let hosts: BTreeMap<_, _> = hosts.collect();
        let listed = reader.list_offers(&Vec::from_iter(hosts.values())).await;
        for (host, offers) in hosts.keys().zip(listed) {
            match offers.and_then(|one| one.out_of_sight.map_or(Ok(one.targets), Err)) {
                Ok(offers) => listings
                    .by_id
                    .extend(offers.into_iter().map(|o| (o.id.clone(), o))),
                Err(error) => drop(listings.failures.insert(host.clone(), error)),
            }
        }
        Ok(listings)
    }

    async fn add_recorded(
        &self,
        mut wanting: Vec<&mut Located>,
        scope: &Scope,
    ) -> Result<(), Error> {
        let ids = Vec::from_iter(wanting.iter().map(|found| &found.address));
        let mut records = self.ledger.targets_at(&ids).await?;
        records.retain(|record| scope.allows(&record.target.id, record.target.naming));
        records.sort_by_key(|record| record.gone_at.map(std::cmp::Reverse));
        let mut by_address = HashMap::<_, Vec<_>>::new();
        for record in records {
            let folded = record.target.id.clone().canonical(Naming::AnyCase);
            by_address.entry(folded).or_default().push(record.target);
        }
        for found in &mut wanting {
            let live = found.live.as_ref().ok().map(|(target, _)| &target.key);
            let near = by_address.get(&found.address.clone().canonical(Naming::AnyCase));
            let recorded = near.into_iter().flatten().filter(|target| {
                Some(&target.key) != live
                    && target.id == found.address.clone().canonical(target.naming)
            });
            found.recorded = recorded.cloned().collect();
        }
        Ok(())
    }
}

fn address(controller: &ControllerName, path: &Path) -> TargetId {
    TargetId {
        controller: controller.clone(),
        path: path.clone(),
    }
}

impl Located {
    fn at(address: TargetId, live: Result<(Target, Found), Error>) -> Self {
        Self {
            address,
            live,
            recorded: Vec::new(),
        }
    }
}

impl Listings {
    fn find(&self, name: &Reference, scope: &Scope) -> Result<Located, Error> {
        let id = self.address(name, scope)?;
        let live = self
            .by_id
            .get(&id)
            .map(|target| (target.clone(), Found::Live));
        let live = live.ok_or_else(|| {
            let host = id.host().filter(|host| self.by_id.contains_key(host));
            let failure = match host {
                Some(host) => self.failures.get(&host),
                None => self.out_of_sight.as_ref(),
            };
            failure
                .cloned()
                .unwrap_or_else(|| Error::target_not_found(id.described()))
        });
        Ok(Located::at(id, live))
    }

    /// The addresses in scope that the name could stand for.
    fn candidates(&self, name: &Reference, scope: &Scope) -> Vec<TargetId> {
        let mut candidates: Vec<TargetId> = match name {
            Reference::Full(path) => {
                return vec![address(&self.controller, path).canonical(self.naming)];
            }
            Reference::Ownerless { model, offer } => {
                let namesakes = self.models_by_name.get(&**model).into_iter().flatten();
                let ids = namesakes.map(|found| found.id.clone());
                ids.map(|id| id.with_offer(offer.as_deref())).collect()
            }
            Reference::ModelUuid(uuid) => {
                let models = self.models_by_name.values().flatten();
                let same = models.filter(|model| model.uuid() == Some(uuid));
                same.map(|model| model.id.clone()).collect()
            }
        };
        candidates.retain(|id| scope.allows(id, self.naming));
        candidates.sort();
        candidates
    }

    fn address(&self, name: &Reference, scope: &Scope) -> Result<TargetId, Error> {
        let (controller, mut candidates) = (self.controller.clone(), self.candidates(name, scope));
        if matches!(name, Reference::Ownerless { .. }) {
            // An offer that does not exist must not give away a model that the token may not see.
            let unseen = |id: &TargetId| id.host().filter(|host| !scope.allows(host, self.naming));
            let mut hosts = candidates.iter().filter_map(unseen);
            if let Some(error) = hosts.find_map(|host| self.failures.get(&host)) {
                return Err(Error::new(
                    error.code,
                    "Some offers could not be listed. Name the owner.",
                ));
            }
            candidates.retain(|id| unseen(id).is_none() || self.by_id.contains_key(id));
        }
        let shown = TargetRef {
            controller: Some(controller),
            reference: name.clone(),
        };
        let shown = format!("{} {shown}", name.kind());
        match &candidates[..] {
            [only] => Ok(only.clone()),
            // A UUID does not show whether it is in scope, so absence must look the same.
            [] if scope.targets.is_some() && matches!(name, Reference::ModelUuid(_)) => {
                Err(Scope::refusal(shown))
            }
            [] => Err(self
                .out_of_sight
                .clone()
                .unwrap_or_else(|| Error::target_not_found(shown))),
            _ => Err(Error {
                candidates,
                ..Error::new(
                    Code::AmbiguousTarget,
                    format!(
                        "Several owners have a model of that name, so {shown} could be any of `candidates`. Name the owner."
                    ),
                )
            }),
        }
    }
}
