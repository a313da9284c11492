//! The targets that a document stands for. A first PUT, a later one and the drift scan all find
//! them here.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Declaration, Document, Selector};
use crate::access::{Kind, Pattern, Target, TargetId, TargetKey, TargetRecord, rights};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    /// As last seen.
    pub target: Target,
    /// The addresses in the document that are fixed to it. With none, a pattern matches it.
    pub named: Vec<TargetId>,
    /// The latest PUT has not been through it yet.
    pub is_unapplied: bool,
    /// It is a cloud that has been removed. The next of its name has the same key.
    pub is_lost: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matches(BTreeMap<TargetKey, Match>);

impl Matches {
    pub fn get(&self, key: &TargetKey) -> Option<&Match> {
        self.0.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Match> {
        self.0.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Match> {
        self.0.values_mut()
    }

    /// The targets that each pattern matches.
    pub fn by_pattern(&self, document: &Document) -> Vec<(String, Vec<TargetId>)> {
        let patterns = document.patterns();
        let mut found = Vec::from_iter(patterns.iter().map(|one| (one.written(), Vec::new())));
        for Match { target, .. } in self.iter() {
            for position in Pattern::matching(patterns.iter().copied(), &target.id, target.naming) {
                found
                    .get_mut(position)
                    .into_iter()
                    .for_each(|(_, ids)| ids.push(target.id.clone()));
            }
        }
        found.iter_mut().for_each(|(_, ids)| ids.sort());
        found
    }

    fn add(&mut self, target: &Target) -> &mut Match {
        self.0.entry(target.key.clone()).or_insert_with(|| Match {
            target: target.clone(),
            named: Vec::new(),
            is_unapplied: false,
            is_lost: false,
        })
    }

    pub fn fix(&mut self, address: TargetId, target: &Target) {
        let named = &mut self.add(target).named;
        if !named.contains(&address) {
            named.push(address);
        }
    }

    /// Frees the addresses that the document no longer names, and returns those that stay fixed.
    pub fn follow(&mut self, declaration: &Declaration) -> HashSet<TargetId> {
        let selectors = declaration.document.selectors();
        let named = selectors.filter_map(|selector| match selector {
            Selector::Named(id) => Some(id),
            Selector::Pattern(_) => None,
        });
        let named = HashSet::<_>::from_iter(named);
        for one in self.iter_mut() {
            one.named.retain(|address| named.contains(address));
            one.is_lost &= !one.named.is_empty();
        }
        self.iter().flat_map(|one| one.named.clone()).collect()
    }

    /// Takes in those of the targets that a pattern matches, and lets go of those that none does.
    /// A target that it knows keeps its address.
    pub fn sift<'a>(
        &mut self,
        declaration: &Declaration,
        targets: impl Iterator<Item = &'a Target>,
    ) {
        let reach = declaration.document.reach();
        let is_matched = |target: &Target| {
            reach.allows(&target.id, target.naming)
                && declaration.declarer.scope.allows(&target.id, target.naming)
        };
        for target in targets.filter(|target| is_matched(target)) {
            self.add(target);
        }
        self.0
            .retain(|_, one| !one.named.is_empty() || is_matched(&one.target));
    }

    /// Brings it up to date with a listing. That a target is not listed proves nothing: one goes only
    /// if it is seen elsewhere, or if the ledger knows it to be gone or has nothing on it.
    pub fn refresh(
        &mut self,
        declaration: &Declaration,
        listed: &HashMap<TargetKey, Target>,
        was_listed: impl Fn(&Target) -> bool,
        records: &HashMap<TargetKey, TargetRecord>,
    ) {
        self.0.retain(|key, one| {
            match (listed.get(key), records.get(key)) {
                (Some(target), _) => one.target.clone_from(target),
                _ if !was_listed(&one.target) => {}
                (None, Some(record)) if record.gone_at.is_none() => {
                    one.target.clone_from(&record.target);
                }
                (None, record) => {
                    one.is_lost |= record.is_some() && one.target.kind() == Kind::Cloud;
                    return !one.named.is_empty();
                }
            }
            true
        });
        self.sift(declaration, listed.values());
    }
}

impl Match {
    /// A listing cannot tell the controller's own model, so the ledger's word counts too.
    pub(super) fn is_open_to_patterns(
        &self,
        declaration: &Declaration,
        record: Option<&TargetRecord>,
    ) -> bool {
        let target = Target {
            hosts_controller: record.is_some_and(|one| one.target.hosts_controller),
            ..self.target.clone()
        };
        rights::reaches_by_pattern(&declaration.declarer, &target)
    }
}
