//! From the names in a document to a set that could be committed, and what a token may replace.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;

use super::listing::Listed;
use super::state::{Current, SetState, declaration};
use super::{Teams, new_id};
use crate::access::teams::{Binding, Declaration, Document, Group, GroupName, Selector};
use crate::access::{
    Caller, Caution, Code, ControllerName, Error, Kind, Naming, Pattern, Reading, Request, Role,
    Scope, Target, TargetId, TargetRef, Text, Time, Warning, each_at, rights,
};
use crate::backend::{Priority, Probe, Wanted};
use crate::directory::{Located, Lookup, Reach};
use crate::ledger::teams::DeclaredSet;

/// A document whose names have not been looked up.
pub type Draft = Vec<Binding<Reference>>;

#[derive(Clone, Debug)]
pub enum Reference {
    Name(TargetRef),
    Pattern(Pattern),
}

impl Reference {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Name(name) => name.kind(),
            Self::Pattern(pattern) => pattern.kind(),
        }
    }
}

/// A set as a PUT would leave it.
pub(super) struct Proposal {
    pub state: SetState,
    /// The controllers that could not be listed. The PUT may only take access away there.
    pub unlisted: BTreeMap<ControllerName, Error>,
    pub warnings: Vec<Warning>,
}

/// Whether the token could have declared what it is about to replace. The refusal names no target,
/// since the token may not know of it.
pub(super) fn require_may_replace(caller: &Caller, current: &Current) -> Result<(), Error> {
    let SetState {
        matches,
        holdings,
        set,
        ..
    } = &current.state;
    let checked = || {
        rights::require_document(caller, &current.document, current.state.now)?;
        for (key, record) in &holdings.records {
            let is_named = matches.get(key).is_some_and(|one| !one.named.is_empty());
            let is_claimed = !current.is_declared
                && (holdings.claims.contains_key(key) || holdings.unfinished.contains_key(key));
            let is_exclusive = record.exclusive.as_ref() == Some(&set.holder);
            if is_claimed || is_exclusive || (is_named && record.target.hosts_controller) {
                rights::require_target(caller, &record.target, true)?;
            }
            // The document was judged in any letter case, and here a controller may count it.
            let mut users = holdings
                .claims
                .get(key)
                .into_iter()
                .flat_map(BTreeMap::keys);
            users.try_for_each(|user| caller.scope.require_user(user, record.target.naming))?;
            if is_exclusive {
                rights::require_exclusive(caller)?;
            }
        }
        Ok::<_, Error>(())
    };
    checked().map_err(|_| {
        Error::forbidden(format!(
            "This token could not have declared what the set {} holds now, so it may not replace \
             that. Use a token with the role and reach for all of it.",
            set.holder.set
        ))
    })
}

impl Teams {
    pub(super) async fn propose(
        &self,
        request: &Request,
        draft: &Draft,
        mut state: SetState,
    ) -> Result<Proposal, Error> {
        let (document, located) = self.resolve(&request.caller, draft).await?;
        let mut declaration = declaration(request, document, self.clock.now());
        declaration.group_ids = self
            .group_ids(&declaration.document, &state.declaration)
            .await?;
        let old = std::mem::replace(&mut state.declaration, Arc::new(declaration));
        state.set = self.next_edition(request, state.set);
        let mut proposal = Proposal {
            state,
            unlisted: BTreeMap::new(),
            warnings: Vec::new(),
        };
        proposal.warn_of_expired(self.clock.now());
        let mut listed = Listed::default();
        proposal.fix_names(located, &mut listed)?;
        self.require_namable(&request.caller, &listed).await?;
        let controllers = self.list_matches(&mut proposal, &old, &mut listed).await?;
        let state = &mut proposal.state;
        let was_listed = |target: &Target| controllers.contains(&target.id.controller);
        (state.matches).refresh(
            &state.declaration,
            &listed.targets,
            was_listed,
            &state.holdings.records,
        );
        state.keep_claimed_targets();
        state
            .matches
            .iter_mut()
            .for_each(|one| one.is_unapplied = true);
        let keys = Vec::from_iter(state.matches.iter().map(|one| &one.target.key));
        state
            .holdings
            .records
            .extend(self.ledger.teams().records(keys).await?);
        self.load_groups(state).await?;
        Ok(proposal)
    }

    pub(super) fn next_edition(&self, request: &Request, set: DeclaredSet) -> DeclaredSet {
        DeclaredSet {
            edition: new_id(),
            is_frozen: false,
            is_deleted: false,
            needs_consent: true,
            origin: request.origin.clone(),
            attempts: 0,
            due_at: Some(self.clock.moment().steady),
            ..set
        }
    }

    async fn resolve(
        &self,
        caller: &Caller,
        draft: &Draft,
    ) -> Result<(Document, Vec<Located>), Error> {
        let (mut seen, scope) = (HashSet::new(), &caller.scope);
        let names = draft.iter().flat_map(|binding| &binding.targets);
        let names = Vec::from_iter(names.filter_map(|one| match one {
            Reference::Name(name) => seen.insert(name).then_some((name, false)),
            Reference::Pattern(_) => None,
        }));
        let found = self
            .directory
            .locate(&names, Lookup { scope, fresh: true })
            .await?;
        let by_name = HashMap::<_, _>::from_iter(names.iter().map(|(name, _)| *name).zip(&found));
        let select = |reference: &Reference| match reference {
            Reference::Pattern(pattern) => Ok(Selector::Pattern(pattern.clone())),
            Reference::Name(name) => match by_name.get(name) {
                Some(Ok(located)) => Ok(Selector::Named(located.address.clone())),
                Some(Err(error)) => Err(error.clone()),
                None => Err(Error::stale()),
            },
        };
        let mut document = Document::default();
        for (index, binding) in draft.iter().enumerate() {
            let targets = each_at("targets", &binding.targets, select);
            let targets = targets.map_err(|error| error.within(&format!("bindings[{index}]")))?;
            document
                .bindings
                .push(binding.clone().with_targets(targets));
        }
        rights::require_document(caller, &document, self.clock.now())?;
        Ok((document, found.into_iter().flatten().collect()))
    }

    /// A name that the old document had stays fixed to the group that it meant.
    async fn group_ids(
        &self,
        document: &Document,
        old: &Declaration,
    ) -> Result<BTreeMap<String, Text>, Error> {
        let (reader, mut ids) = (self.ledger.teams(), BTreeMap::new());
        let names = document.bindings.iter().flat_map(|binding| &binding.groups);
        let keys = Vec::from_iter(BTreeSet::from_iter(names.map(GroupName::key)));
        let named = reader.groups_named(&keys).await?.into_iter();
        let named =
            HashMap::<_, _>::from_iter(named.map(|Group { name, id, .. }| (name.key(), id)));
        let fixed = Vec::from_iter(old.group_ids.values().map(ToString::to_string));
        let alive = reader.group_heads(&fixed).await?.into_iter();
        let alive = HashSet::<_>::from_iter(alive.map(|group| group.id));
        document.check_each(|binding| {
            each_at("groups", &binding.groups, |name| {
                let (key, unknown) = (name.key(), |detail| Error::new(Code::UnknownGroup, detail));
                let id = match (old.group_ids.get(&key), named.get(&key)) {
                    (Some(meant), Some(now)) if meant != now && alive.contains(now) && alive.contains(meant) => {
                        return Err(unknown(format!(
                            "{name} is now the name of another of this set's groups. Leave it out of \
                             one PUT, and then write it again."
                        )));
                    }
                    (Some(meant), now) if now.is_some() || alive.contains(meant) => meant,
                    (_, Some(now)) => now,
                    (_, None) => {
                        return Err(unknown(format!("There is no group {name}. GET /v1/groups lists them.")));
                    }
                };
                ids.insert(key, id.clone());
                Ok(())
            }).map(drop)
        })?;
        Ok(ids)
    }

    /// Only a read tells the controller's own model, on which a writer may claim nothing.
    async fn require_namable(&self, caller: &Caller, named: &Listed) -> Result<(), Error> {
        let models = named.targets.values();
        let models = models.filter(|one| one.kind() == Kind::Model && caller.role < Role::Admin);
        let probes = Vec::from_iter(models.map(|target| Probe {
            target: target.clone(),
            expected: Vec::new(),
            everyone: false,
            priority: Priority::Ordinary,
        }));
        for reading in self.directory.read(&probes, Reach::default()).await {
            if let Reading::Seen(snapshot) = reading {
                rights::require_target(caller, &snapshot.target, true)?;
            }
        }
        Ok(())
    }

    /// Returns the controllers that it has listed. A new pattern needs each of its own.
    async fn list_matches(
        &self,
        proposal: &mut Proposal,
        old: &Declaration,
        listed: &mut Listed,
    ) -> Result<HashSet<ControllerName>, Error> {
        let declaration = proposal.state.declaration.clone();
        let (document, scope) = (&declaration.document, &declaration.declarer.scope);
        document.check_each(|binding| {
            each_at("targets", &binding.targets, |selector| match selector {
                Selector::Pattern(pattern) => pattern.controller().map_or(Ok(()), |name| {
                    self.directory.controller(&name, scope).map(drop)
                }),
                Selector::Named(_) => Ok(()),
            })
            .map(drop)
        })?;
        let (reach, known) = (document.reach(), old.document.patterns());
        let new = document
            .patterns()
            .into_iter()
            .filter(|one| !known.contains(one));
        let new = Scope::of_targets(new.cloned());
        let controllers = self.directory.controllers(&reach);
        let listings = controllers.iter().map(|controller| async {
            let mut listed = Listed::default();
            listed.add(
                self.directory
                    .list(&***controller, Wanted::ALL)
                    .await?
                    .targets,
            );
            listed.add_offers(&***controller, &reach).await;
            Ok::<_, Error>(listed)
        });
        let mut names = HashSet::new();
        for (controller, listing) in controllers
            .iter()
            .zip(join_all(Vec::from_iter(listings)).await)
        {
            let name = controller.name().clone();
            match listing {
                Ok(found) => {
                    let gaps = found
                        .gaps
                        .iter()
                        .filter(|gap| scope.allows(&gap.id, Naming::Exact));
                    proposal
                        .warnings
                        .extend(gaps.map(|gap| Warning::in_place_of(&gap.id, &gap.error)));
                    listed.add(found.targets.into_values());
                    names.insert(name);
                }
                Err(error) if new.reaches(&name) => return Err(error),
                Err(error) => drop(proposal.unlisted.insert(name, error)),
            }
        }
        Ok(names)
    }
}

impl Proposal {
    fn warn_of_expired(&mut self, now: Time) {
        for (index, binding) in self.state.declaration.document.bindings.iter().enumerate() {
            if binding.expires_at.is_some_and(|end| end <= now) {
                let (id, detail) = (
                    format!("bindings[{index}]"),
                    "The binding has expired, and gives nothing.",
                );
                self.warnings
                    .push(Warning::new(id, Caution::BindingExpired, detail));
            }
        }
    }

    /// Fixes each new address to what stands there, and adds the named targets to `listed`.
    fn fix_names(&mut self, located: Vec<Located>, listed: &mut Listed) -> Result<(), Error> {
        let SetState {
            matches,
            declaration,
            ..
        } = &mut self.state;
        let fixed = matches.follow(declaration);
        let mut failures = HashMap::<TargetId, Error>::new();
        for Located { address, live, .. } in located {
            match (live, fixed.contains(&address)) {
                (Ok((target, _)), false) => {
                    matches.fix(address, &target);
                    listed.add([target]);
                }
                (Ok((target, _)), true) => {
                    let same = matches.get(&target.key).filter(|one| !one.is_lost);
                    if same.is_some_and(|one| one.named.contains(&address)) {
                        listed.add([target]);
                        continue;
                    }
                    let detail = "The set means an earlier target of this name. To mean the new one, \
                                  leave it out of one PUT, and then write it again.";
                    self.warnings
                        .push(Warning::new(address, Caution::Namesake, detail));
                }
                (Err(error), false) => drop(failures.insert(address, error)),
                (Err(error), true) if error.code == Code::JujuUnavailable => {
                    self.unlisted.insert(address.controller, error);
                }
                (Err(_), true) => {}
            }
        }
        declaration.document.check_each(|binding| {
            each_at("targets", &binding.targets, |selector| match selector {
                Selector::Named(id) => failures.get(id).cloned().map_or(Ok(()), Err),
                Selector::Pattern(_) => Ok(()),
            })
            .map(drop)
        })
    }
}
