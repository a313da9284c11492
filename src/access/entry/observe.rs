//! Taking in what a read of Juju shows about one grant.

use super::{Entry, Flight, Sight};
use crate::access::{Cause, Event, Failure, Happening, Held, Hidden, Origin, Step, Time};

impl Entry {
    /// Rules 1 and 10. `read_at` is when the read began.
    pub(in crate::access) fn observe(
        &mut self,
        sighting: Result<Option<&Held>, Hidden>,
        may_omit: bool,
        read_at: Time,
    ) {
        self.grant.unverified = sighting.is_err();
        match sighting {
            Ok(held) => {
                self.sight = Sight::Listed { may_omit };
                self.observe_listed(held);
                self.grant.observed_at = Some(read_at);
            }
            Err(hidden) => self.sight = Sight::Hidden(hidden),
        }
        if let Some(Flight {
            step,
            earlier_doubt,
            failure: Some(failure),
        }) = self.flight.take()
        {
            self.grant.doubt = earlier_doubt;
            self.judge(step, failure);
        }
        // Only a read that began after the window can end a doubt, however long the gateway was away.
        if let Some(doubt) = self.grant.doubt.take_if(|doubt| doubt.until <= read_at)
            && self.grant.unverified
        {
            self.grant.live = self.grant.live.max(doubt.level);
        }
        if self.grant.work.is_none() && self.grant.has_excess() {
            self.start_work(&Origin::system("settle"), read_at);
        }
    }

    fn observe_listed(&mut self, held: Option<&Held>) {
        let (before, before_name) = (self.grant.live, self.grant.live_name());
        self.grant.observe(held);
        let after = self.grant.live_name();
        if after == before_name {
            return;
        }
        let live = self.grant.live;
        let landed = self
            .grant
            .doubt
            .as_ref()
            .filter(|doubt| doubt.latest == live);
        let (happening, origin) = match landed.filter(|_| self.grant.foreign.is_none()) {
            Some(doubt) if live > before => (Happening::Raised, doubt.origin.clone()),
            Some(doubt) => (Happening::Lowered, doubt.origin.clone()),
            None => (Happening::Observed, Origin::system("drift")),
        };
        if happening != Happening::Observed && self.is_named() {
            self.moved_from.get_or_insert(before);
        }
        self.events.push(Event {
            before: before_name,
            after,
            ..Event::new(happening, origin)
        });
    }

    /// Decides what an error from Juju meant, now that the grant has been read again.
    fn judge(&mut self, step: Step, failure: Failure) {
        let listed = !self.grant.unverified;
        match step {
            _ if failure.cause == Cause::Retryable => {}
            Step::Raise(level) if listed && self.grant.live >= Some(level) => {}
            Step::Probe if listed => {}
            Step::Probe if failure.cause == Cause::NotFound => self.observe_listed(None),
            Step::Raise(_) | Step::Probe => self.refusal = Some(failure),
            Step::Lower(level) if listed && self.grant.live <= level => self.lowered = true,
            // How Juju 3 says that the user holds nothing.
            Step::Lower(_) if !listed && failure.cause == Cause::NotFound => {
                self.lowered = true;
                self.observe_listed(None);
            }
            Step::Lower(_) => self.stuck = true,
        }
    }

    /// Nothing can be read or sent while the target is missing or its controller away.
    pub(in crate::access) fn lose_sight(&mut self, error: Option<&str>) {
        self.sight = Sight::Unread;
        if let (Some(work), Some(error)) = (&mut self.grant.work, error) {
            work.last_error = Some(error.to_owned());
        }
    }
}
