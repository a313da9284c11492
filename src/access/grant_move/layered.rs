//! How reads and answers change the record of a grant whose levels are kept apart.

use super::record::Record;
use crate::access::{Happening, Level, LevelSet, Moment, Origin, Step};

impl Record {
    /// Rule 1. A new layer is someone else's, unless the gateway may have sent it.
    pub(super) fn take_layers(&mut self, held: LevelSet) {
        let grant = &mut self.grant;
        let (live, outside, revoking) = (grant.live, grant.outside, grant.revoking());
        let sent = grant.unanswered.as_ref().map(|sent| sent.adds);
        let layers = grant.layers.get_or_insert_default();
        let given = held - layers.held - sent.unwrap_or_default();
        let given = revoking.map_or(given, |revoking| given.up_to(revoking.spared));
        layers.held = held;
        layers.others = (layers.others & held) | given;
        layers.imported = layers.imported & held;
        grant.outside = layers.others.highest();
        // No level moves, and yet this decides what a release will leave.
        if live == held.highest() && outside != grant.outside {
            let origin = Origin {
                reason: Some("the outside access changed beneath the level that is held".into()),
                ..Origin::system("drift")
            };
            self.note(Happening::Observed, origin, self.grant.outside);
        }
        self.move_to(held.highest(), None);
    }

    pub(super) fn confirm_layers(&mut self, step: Step, at: Moment) {
        let (added, before) = (self.grant.edit(step).add, self.grant.live);
        let layers = self.grant.layers.get_or_insert_default();
        layers.held = layers.held | added;
        self.grant.live = layers.held.highest();
        self.grant.observed_at = Some(at.time);
        if let Some(origin) = self.grant.raiser().filter(|_| before != self.grant.live) {
            self.note_move(before, origin.clone());
        }
    }

    /// Marks the layers of an import. Those of an earlier one can no longer be given back, once none
    /// of its raises can be refused.
    pub(super) fn mark_imported(&mut self, taken: LevelSet) {
        let mut raises = self.grant.work.iter().flat_map(|work| &work.raises);
        let is_open = self.imported.is_some() || raises.any(|raise| raise.imported.is_some());
        if let Some(layers) = &mut self.grant.layers {
            layers.imported = if is_open {
                layers.imported | taken
            } else {
                taken
            };
        }
    }

    /// Undoes an import that reached this level.
    pub(super) fn give_back(&mut self, imported: Option<Level>) {
        let revoking = self.grant.revoking();
        let Some(layers) = &mut self.grant.layers else {
            return self.credit_outside(imported.min(self.grant.live));
        };
        let limit = revoking.map_or(imported, |revoking| imported.min(revoking.spared));
        layers.others = layers.others | layers.imported.up_to(limit);
        layers.imported = layers.imported.above(imported);
        self.grant.outside = layers.others.highest();
    }

    /// The claimed layers that have gone since `before`, and that an unanswered change removes.
    pub(super) fn taken_late(&self, before: LevelSet) -> LevelSet {
        let grant = &self.grant;
        let named = LevelSet::from_iter(grant.claims.values().filter_map(|claim| claim.gives()));
        let removes = grant.unanswered.as_ref().map(|late| late.removes);
        (before - grant.layers.unwrap_or_default().held) & named & removes.unwrap_or_default()
    }

    pub(super) fn ask_for_layers(&mut self, levels: LevelSet, origin: &Origin) {
        let claims = self.grant.claims.iter();
        let claims = claims.filter(|(_, claim)| claim.gives().is_some_and(|l| levels.contains(l)));
        let claims = Vec::from_iter(claims.map(|(holder, claim)| (holder.clone(), claim.clone())));
        for (holder, claim) in claims {
            self.ask(&holder, Some(*claim), origin);
        }
    }
}
