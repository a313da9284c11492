//! How many changes Juju can be given at once, and still answer each call within its time-out.
//!
//! That number is the window. It starts wide open, and narrows only for a call that came near its
//! time-out, or for an offer whose listing showed that each change will be slow.

use std::collections::HashMap;
use std::time::Duration;

use crate::access::{Kind, Target, Text};
use crate::runtime::Guarded;
use crate::transport::Settings;

pub(in crate::juju) struct Pace {
    timeout: Duration,
    widest: usize,
    windows: Guarded<HashMap<Kind, usize>>,
    /// By model UUID, for the models whose offers are too slow for the widest window.
    offer_windows: Guarded<HashMap<Text, usize>>,
}

impl Pace {
    pub fn new(settings: Settings) -> Self {
        Self {
            timeout: settings.timeout,
            widest: usize::from(settings.items_per_call.get())
                * usize::from(settings.calls_in_flight.get()),
            windows: Guarded::default(),
            offer_windows: Guarded::default(),
        }
    }

    pub fn window<'t>(&self, kind: Kind, targets: impl Iterator<Item = &'t Target>) -> usize {
        let learnt = self.windows.lock().get(&kind).copied();
        let offer_windows = self.offer_windows.lock();
        let foreseen = targets
            .filter(|_| kind == Kind::Offer)
            .filter_map(|target| offer_windows.get(target.model_uuid.as_ref()?).copied());
        foreseen.chain(learnt).min().unwrap_or(self.widest)
    }

    /// The window after a call that took so long while Juju had `load` items.
    pub(super) fn learn(&self, kind: Kind, window: usize, load: usize, took: Duration) -> usize {
        let fitting = self.fitting(load, took);
        let (next, is_news) = match () {
            // One change that hangs says nothing of how many fit.
            () if took >= self.timeout && load > 1 => (window.min(load / 4).max(1), true),
            () if took >= self.timeout => (window, false),
            () if took > self.timeout * 3 / 4 => (window.min(fitting), load > 1),
            () => (window.max(fitting), false),
        };
        let mut windows = self.windows.lock();
        match windows.get_mut(&kind) {
            Some(learnt) if !is_news => *learnt = fitting.max(*learnt),
            _ if is_news => drop(windows.insert(kind, next)),
            _ => {}
        }
        next
    }

    pub(super) fn note_walk(&self, target: &Target, walk: Duration) {
        let Some(model) = &target.model_uuid else {
            return;
        };
        let (window, mut windows) = (self.fitting(1, walk), self.offer_windows.lock());
        if window < self.widest {
            windows.insert(model.clone(), window);
        } else {
            windows.remove(model);
        }
    }

    /// How many items take half of the time-out, at this rate.
    fn fitting(&self, items: usize, took: Duration) -> usize {
        let share = (self.timeout / 2).div_duration_f64(took.max(Duration::from_micros(1)));
        ((items as f64 * share) as usize).clamp(1, self.widest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_window_narrows_only_near_the_time_out_and_widens_again() {
        let pace = Pace::new(Settings::default());
        let window = || pace.window(Kind::Model, [].into_iter());
        assert_eq!(pace.learn(Kind::Model, window(), 1000, SECOND * 14), 1600);
        assert_eq!(pace.learn(Kind::Model, window(), 1, SECOND * 20), 1600);
        assert_eq!(pace.learn(Kind::Model, window(), 1000, SECOND * 16), 625);
        assert_eq!(pace.learn(Kind::Model, window(), 600, SECOND * 20), 150);
        assert_eq!(
            (window(), pace.window(Kind::Cloud, [].into_iter())),
            (150, 1600)
        );
        assert_eq!(pace.learn(Kind::Model, window(), 100, SECOND), 1000);
        assert_eq!(window(), 1000);
    }
}
