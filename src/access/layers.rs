//! Rule 15: where a controller keeps each level apart, the ledger knows who gave each.
//!
//! A grant's `live` and `outside` are then the highest of its layers, so the other rules hold as they are.

use serde::{Deserialize, Serialize};

use super::{Grant, Level, LevelSet, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layers {
    /// As last read or confirmed.
    pub held: LevelSet,
    /// Those of them that someone else gave. The rest are the gateway's.
    pub others: LevelSet,
    /// Those that the latest import took over. A refusal gives them back.
    pub imported: LevelSet,
}

/// What a step does to a grant's layers. The additions go first, so that nobody dips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub add: LevelSet,
    pub remove: LevelSet,
}

impl Grant {
    /// Empty where the controller keeps one level.
    pub(super) fn edit(&self, step: Step) -> Edit {
        let Some(Layers { held, .. }) = self.layers else {
            return Edit::default();
        };
        let destination = LevelSet::from_iter(step.destination());
        match step {
            Step::Raise(_) | Step::Probe => Edit {
                add: LevelSet::from_iter(self.asked_levels()) - held,
                remove: LevelSet::default(),
            },
            Step::Lower(level) => Edit {
                add: destination - held,
                remove: held.above(level) | (self.spare_layers() - destination),
            },
        }
    }

    /// The gateway's own layers for which no claim stands. One that came by import was not asked for
    /// by name, so any claim that is as high keeps it.
    pub(super) fn spare_layers(&self) -> LevelSet {
        let Some(layers) = self.layers else {
            return LevelSet::default();
        };
        let named = LevelSet::from_iter(self.claims.values().filter_map(|claim| claim.gives()));
        layers.held - layers.others - named - layers.imported.up_to(self.claimed())
    }

    /// Whether the user holds all that a claim of this level needs. A higher layer will not do, since
    /// whoever gave it can take it away.
    pub(super) fn meets(&self, level: Level) -> bool {
        match self.layers {
            Some(layers) => layers.held.contains(level),
            None => self.live >= Some(level),
        }
    }

    /// Whether a lowering to this level would find nothing to do.
    pub(super) fn is_down_to(&self, level: Option<Level>) -> bool {
        self.live <= level && self.edit(Step::Lower(level)).remove.is_empty()
    }

    /// What is left of the outside access if all above `spared` goes.
    pub(super) fn outside_up_to(&self, spared: Option<Level>) -> Option<Level> {
        match self.layers {
            Some(layers) => layers.others.up_to(spared).highest(),
            None => self.outside.min(spared),
        }
    }

    /// Makes the outside access above `spared` the gateway's. Returns the layers that this takes.
    pub(super) fn take_outside(&mut self, spared: Option<Level>) -> LevelSet {
        self.outside = self.outside_up_to(spared);
        let Some(layers) = &mut self.layers else {
            return LevelSet::default();
        };
        let taken = layers.others.above(spared);
        layers.others = layers.others - taken;
        taken
    }
}
