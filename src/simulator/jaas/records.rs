//! Keeping the tuples, the world's places and its view of the grants in step.

use super::state::{Outage, RelationChange};
use super::store::{ADMINISTRATOR, Tuple};
use crate::simulator::place::Place;
use crate::simulator::wire::EVERYONE;
use crate::simulator::world::{World, split_offer};

/// Each level that has a relation, with it, lowest first.
pub(super) fn rungs(place: &Place) -> &'static [(&'static str, &'static str)] {
    match place {
        Place::Model(_) => &[
            ("read", "reader"),
            ("write", "writer"),
            ("admin", ADMINISTRATOR),
        ],
        Place::Offer(_) => &[
            ("read", "reader"),
            ("consume", "consumer"),
            ("admin", ADMINISTRATOR),
        ],
        Place::Cloud(_) => &[("add-model", "can_addmodel"), ("admin", ADMINISTRATOR)],
        Place::Controller => &[("superuser", ADMINISTRATOR)],
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    Hand,
    Rpc,
}

impl World {
    /// `None` if there is no such place.
    pub(super) fn tag_of(&self, place: &Place) -> Option<String> {
        Some(match place {
            Place::Model(path) => format!("model-{}", self.models.get(path)?.uuid),
            Place::Offer(url) => {
                let (model, name) = split_offer(url);
                format!(
                    "applicationoffer-{}",
                    self.models.get(model)?.offers.get(name)?.uuid
                )
            }
            Place::Cloud(name) => format!("cloud-{}", self.clouds.get(name)?),
            Place::Controller => format!("controller-{}", self.uuid),
        })
    }

    pub(super) fn tuple_for(&self, place: &Place, user: &str, relation: &str) -> Tuple {
        let target = self.tag_of(place).unwrap_or_default();
        Tuple::new(&format!("user-{user}"), relation, &target)
    }

    /// Lowest first.
    pub(super) fn own_levels(&self, place: &Place, user: &str) -> Vec<&'static str> {
        let is_held = |relation| {
            self.jimm
                .store
                .contains(&self.tuple_for(place, user, relation))
        };
        let held = rungs(place)
            .iter()
            .filter(|(_, relation)| is_held(relation));
        held.map(|(level, _)| *level).collect()
    }

    /// The highest level that the user has by any way. JIMM takes a failed check for no access.
    pub(super) fn effective_level(&self, place: &Place, user: &str) -> Option<&'static str> {
        let is_up = !self.jimm.lacks(Outage::OpenFga);
        let reached = rungs(place).iter().rfind(|(_, relation)| {
            let tuple = self.tuple_for(place, user, relation);
            is_up
                && self
                    .jimm
                    .store
                    .check(&tuple.holder, relation, &tuple.target)
        });
        reached.map(|(level, _)| *level)
    }

    pub(super) fn set_tuple(&mut self, tuple: &Tuple, is_held: bool, by: By) {
        if !self.jimm.store.set(tuple, is_held) {
            return;
        }
        let place = self.jimm.places.get(&tuple.target).cloned();
        let (Some(place), Some(user)) = (place, tuple.holder.strip_prefix("user-")) else {
            return;
        };
        let highest = self.own_levels(&place, user).pop();
        if by == By::Hand {
            return self.store(&place, user, highest);
        }
        self.move_to(&place, user, highest);
        let rung = rungs(&place)
            .iter()
            .find(|(_, relation)| *relation == tuple.relation);
        self.jimm
            .changes
            .extend(rung.map(|(level, _)| RelationChange {
                place,
                user: user.into(),
                level,
                is_added: is_held,
            }));
    }

    /// On JAAS, makes the level that the view shows the user's only relation there.
    pub(in crate::simulator) fn relate_as_viewed(&mut self, place: &Place, user: &str) {
        if !self.release.is_jaas() {
            return;
        }
        let viewed = self.level(place, user).map(str::to_owned);
        let mut levels = rungs(place).iter().map(|(level, _)| *level);
        assert!(
            viewed
                .as_deref()
                .is_none_or(|viewed| levels.any(|level| level == viewed)),
            "JAAS has no relation for {viewed:?}"
        );
        for (level, relation) in rungs(place) {
            let tuple = self.tuple_for(place, user, relation);
            self.set_tuple(&tuple, viewed.as_deref() == Some(level), By::Hand);
        }
    }

    /// On JAAS, gives a new place its link, and then its first users their relations.
    pub(in crate::simulator) fn enrol(&mut self, place: &Place) {
        let Some(tag) = self.tag_of(place).filter(|_| self.release.is_jaas()) else {
            return;
        };
        self.jimm.places.insert(tag.clone(), place.clone());
        let link = match place {
            Place::Offer(url) => {
                let model = self.tag_of(&Place::model(split_offer(url).0));
                Tuple::new(&model.unwrap_or_default(), "model", &tag)
            }
            Place::Controller => Tuple::new(&tag, "controller", &self.jimm.behind),
            _ => Tuple::new(&self.jimm.behind, "controller", &tag),
        };
        self.set_tuple(&link, true, By::Hand);
        if let Place::Cloud(name) = place {
            self.grants.remove(place);
            let is_open = *name == self.controller_cloud;
            self.store(place, EVERYONE, is_open.then_some("add-model"));
        }
        for user in Vec::from_iter(self.grants(place).map(|grant| grant.user.clone())) {
            self.relate_as_viewed(place, &user);
        }
    }

    /// On JAAS, removes the tuples of a place that is about to go. A model takes its offers' links
    /// with it, and leaves their other tuples (`RemoveModel` in `openfga/openfga.go`).
    pub(in crate::simulator) fn strike_off(&mut self, place: &Place) {
        let Some(tag) = self.tag_of(place).filter(|_| self.release.is_jaas()) else {
            return;
        };
        self.jimm.places.retain(|_, other| match (place, &*other) {
            (Place::Model(path), Place::Offer(url)) => split_offer(url).0 != path,
            _ => other != place,
        });
        for filter in [
            Tuple::new("", "", &tag),
            Tuple::new(&tag, "", "applicationoffer"),
        ] {
            for tuple in self.jimm.store.all(&filter) {
                self.jimm.store.set(&tuple, false);
            }
        }
    }
}
