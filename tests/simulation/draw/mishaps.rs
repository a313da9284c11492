//! Drawing what goes wrong during a step.

use super::theme::Ingredient;
use super::{Draw, weighted};
use crate::history::*;

impl Draw {
    /// Early calls are favoured, since most steps make few.
    fn moment(&mut self, percent_of_writes: u32) -> Moment {
        match self.chance(percent_of_writes) {
            true => Moment::Write(weighted(&mut self.rng, &[(0, 12), (1, 5), (2, 2), (3, 1)])),
            false if self.chance(70) => {
                Moment::Read(weighted(&mut self.rng, &[(1, 6), (2, 3), (3, 2)]))
            }
            false => Moment::Read(self.rng.usize(..16)),
        }
    }

    pub(super) fn mishaps(&mut self) -> Vec<Mishap> {
        let mut mishaps = Vec::new();
        while mishaps.len() < 3 && self.chance(self.theme.fault_rate >> mishaps.len()) {
            let (at, trouble) = (self.moment(90), self.fault());
            if trouble == Trouble::HangUpAndHold {
                self.undoings.push(Step::Event(Event::LateArrival));
            }
            mishaps.push(Mishap { at, trouble });
        }
        if self.chance(self.theme.crash_rate) {
            let (at, trouble) = (self.moment(65), Trouble::Crash);
            mishaps.push(Mishap { at, trouble });
        }
        let is_any_undoing_due = !self.undoings.is_empty();
        if self.chance(self.theme.race_rate >> u32::from(!is_any_undoing_due))
            && let Some(event) = self.racing_event()
        {
            let (at, trouble) = (self.moment(20), Trouble::Event(event));
            mishaps.push(Mishap { at, trouble });
        }
        mishaps
    }

    fn racing_event(&mut self) -> Option<Event> {
        if let Some(&Step::Event(event)) = self.undoings.last()
            && self.chance(70)
        {
            self.undoings.pop();
            return Some(event);
        }
        // A request waits out `juju.timeout` for a controller that goes down under it.
        let mut menu = self.theme.menu.clone();
        menu.retain(|(one, _)| *one != Ingredient::Outage || self.rng.u32(..10) == 0);
        (0..8).find_map(|_| {
            let ingredient = weighted(&mut self.rng, &menu);
            self.event_of(ingredient)
        })
    }

    fn fault(&mut self) -> Trouble {
        let complaints = [
            (Complaint::Uncoded, 3),
            (Complaint::TryAgain, 2),
            (Complaint::SomethingElseNotFound, 3),
        ];
        let complaint = weighted(&mut self.rng, &complaints);
        let faults = [
            (Trouble::HangUpBefore, 2),
            (Trouble::HangUpAfter, 3),
            (Trouble::HangUpAfterOneItem, 1),
            (Trouble::HangUpAndHold, 6),
            (Trouble::FailCall(complaint), 2),
            (Trouble::FailItem(complaint), 4),
            (Trouble::FailCallOnceStored(complaint), 2),
            (Trouble::FailItemOnceStored(complaint), 3),
            (Trouble::StoreInstead(self.rng.usize(..4)), 3),
        ];
        weighted(&mut self.rng, &faults)
    }
}
