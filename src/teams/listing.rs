//! Listing the targets that patterns could match.

use std::collections::{HashMap, HashSet};

use crate::access::{Scope, Target, TargetKey};
use crate::backend::{Gap, Reader};
use crate::directory::{Inventory, may_hold_offers};

/// Few enough that it leaves most of a controller's calls in flight to requests.
const MODELS_PER_STEP: usize = 8;

#[derive(Default)]
pub(super) struct Listed {
    pub targets: HashMap<TargetKey, Target>,
    /// The models whose offers could not be listed.
    pub gaps: Vec<Gap>,
    /// The models whose offers have been asked for.
    searched: HashSet<TargetKey>,
}

impl Listed {
    pub fn add(&mut self, targets: impl IntoIterator<Item = Target>) {
        let keyed = targets.into_iter().map(|one| (one.key.clone(), one));
        self.targets.extend(keyed);
    }

    /// Offers cost a call for each model, so only those are asked that could hold a match.
    pub async fn add_offers(&mut self, reader: &dyn Reader, reach: &Scope) {
        let models = self.targets.values();
        let models =
            models.filter(|one| may_hold_offers(one, reach) && !self.searched.contains(&one.key));
        let mut models = Vec::from_iter(models.cloned());
        models.sort_by(|one, other| one.id.cmp(&other.id));
        let mut found = Inventory::default();
        for models in models.chunks(MODELS_PER_STEP) {
            found.add_offers(reader, models, &Scope::default()).await;
        }
        self.searched
            .extend(models.into_iter().map(|model| model.key));
        self.gaps.extend(found.gaps(None));
        self.add(found.targets);
    }
}
