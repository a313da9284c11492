//! All groups and roles with their members and levels, and the administrators of the controllers
//! behind JAAS.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::effective::{Party, Tie};
use crate::access::{Error, Kind, Level, TargetKey};
use crate::jaas::session::Session;
use crate::jaas::tuple::{ADMINISTRATOR, Holder, Tag, Tuple};

impl Session<'_> {
    pub async fn ties(&self) -> Result<Vec<Tie>, Error> {
        // A user's own levels are by far the most, and the reads of their targets have them.
        let is_tie =
            |tuple: &Tuple| tuple.holder.kind_name() != "user" || self.is_membership(tuple);
        let tuples = self.every_tuple(is_tie).await?;
        // A set that nobody is in gives nothing, so it needs no name and no rows.
        let memberships = tuples.iter().filter(|tuple| self.is_membership(tuple));
        let sets = BTreeSet::from_iter(memberships.map(|tuple| &tuple.target));
        let named = self.all(sets, |set| async move {
            let name = self.name_of(set).await?;
            let name = name.as_deref().or(set.id()).unwrap_or_default().into();
            let party = match set.kind_name() {
                "group" => Party::Group(name),
                "role" => Party::Role(name),
                _ => Party::Host(name),
            };
            Ok((set.clone(), party))
        });
        let sets = BTreeMap::from_iter(named.await?);
        Ok(tuples
            .iter()
            .filter_map(|tuple| self.tie(tuple, &sets))
            .collect())
    }

    fn is_membership(&self, tuple: &Tuple) -> bool {
        match (tuple.target.kind_name(), tuple.relation.as_str()) {
            ("group", "member") | ("role", "assignee") => true,
            ("controller", ADMINISTRATOR) => tuple.target != self.itself(),
            _ => false,
        }
    }

    fn tie(&self, tuple: &Tuple, sets: &BTreeMap<Tag, Party>) -> Option<Tie> {
        if tuple.is_link() {
            return Some(Tie::Holds {
                holder: sets.get(&tuple.holder)?.clone(),
                level: Level::Admin,
                on: self.key_of(&tuple.target)?,
            });
        }
        let holder = match tuple.holder.as_holder() {
            Holder::User(user) => Party::User(user),
            Holder::Members { set, .. } => sets.get(&set)?.clone(),
            Holder::ProviderGroup(_) | Holder::Other => return None,
        };
        Some(match self.is_membership(tuple) {
            true => Tie::Member {
                holder,
                of: sets.get(&tuple.target)?.clone(),
            },
            false => Tie::Holds {
                holder,
                level: tuple.level()?,
                on: self.key_of(&tuple.target)?,
            },
        })
    }

    fn key_of(&self, tag: &Tag) -> Option<TargetKey> {
        match tag.kind()? {
            Kind::Controller => (*tag == self.itself()).then(|| self.own_target().key),
            Kind::Cloud => Some(self.cloud(tag.id()?)?.key),
            kind => Some(TargetKey::new(kind, tag.id()?).in_realm(Some(self.uuid()))),
        }
    }
}
