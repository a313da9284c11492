//! Which models a scan asks for their offers, where each such call walks through the other models.
//!
//! Asking them all would cost half the square of their number. So the models that had no offers take
//! turns, and an offer that is made in one is noticed by its next turn.

use std::collections::{HashMap, HashSet};

use crate::access::TargetKey;

/// Up to this many models, every scan asks them all.
const FEW_MODELS: usize = 32;
const MODELS_PER_SCAN: usize = 100;
const SCANS_PER_TURN: std::ops::RangeInclusive<usize> = 4..=12;

#[derive(Default)]
pub(super) struct Rota {
    scan: usize,
    period: usize,
    /// The scan at which each model without offers is next asked.
    turns: HashMap<TargetKey, usize>,
}

impl Rota {
    pub fn begin_scan(&mut self, models: HashSet<&TargetKey>, is_costly: bool) {
        self.scan += 1;
        self.turns.retain(|model, _| models.contains(model));
        self.period = match models.len() {
            count if count <= FEW_MODELS || !is_costly => 1,
            count => {
                (count / MODELS_PER_SCAN).clamp(*SCANS_PER_TURN.start(), *SCANS_PER_TURN.end())
            }
        };
    }

    pub fn is_due(&self, model: &TargetKey) -> bool {
        self.turns.get(model).is_none_or(|&turn| turn <= self.scan)
    }

    pub fn note(&mut self, model: &TargetKey, may_have_offers: bool) {
        // A model's first wait is shorter, which spreads the turns out.
        let wait = match self.turns.remove(model) {
            Some(_) => self.period,
            None => 1 + self.turns.len() % self.period.max(1),
        };
        if !may_have_offers {
            self.turns.insert(model.clone(), self.scan + wait);
        }
    }
}
