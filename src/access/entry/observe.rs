//! Taking in what a read of Juju shows about one grant.

use super::{Entry, Flight, Sight};
use crate::access::{
    Cause, Event, Failure, Finding, Happening, Held, Identity, Level, Origin, Step, Time, Unknown,
    UserName,
};

impl Entry {
    /// Rule 13. `leftovers_stay` tells whether a removed user's grant here passes to their namesake.
    pub(in crate::access) fn identify(
        &mut self,
        user: &UserName,
        Identity { spelling, account }: &Identity,
        leftovers_stay: bool,
    ) {
        let recorded = &mut self.grant.identity;
        if let Some(spelling) = spelling {
            recorded.spelling = (spelling != user).then(|| spelling.clone());
            self.is_spelled_by_juju = true;
        }
        // A removed account stays on record, so that the next one is seen to be another.
        let Some(account) = account
            .as_ref()
            .filter(|account| !account.is_nobody() || recorded.account.is_none())
        else {
            return;
        };
        let earlier = recorded.account.replace(account.clone());
        if user.is_local() && earlier.is_some_and(|earlier| account.replaces(&earlier)) {
            self.part_with_former_account(leftovers_stay);
        }
    }

    fn part_with_former_account(&mut self, leftovers_stay: bool) {
        let grant = &mut self.grant;
        let before = grant.live_name();
        for claim in grant.claims.values_mut() {
            claim.for_former_account = true;
        }
        if let Some(work) = &mut grant.work {
            work.asks.clear();
        }
        // All that the new account holds is then someone else's doing.
        if !leftovers_stay {
            (grant.live, grant.outside, grant.foreign) = (None, None, None);
        }
        if before.is_some() || !grant.claims.is_empty() {
            let origin = Origin {
                reason: Some("the user was removed, and the name is now a new account's".into()),
                ..Origin::system("drift")
            };
            self.events.push(Event {
                before,
                after: grant.live_name(),
                ..Event::new(Happening::Observed, origin)
            });
        }
    }

    /// Rules 1 and 10. `read_at` is when the read began.
    pub(in crate::access) fn observe(&mut self, finding: &Finding, read_at: Time) {
        match finding {
            Finding::Unknown(Unknown::NotAsked) => return,
            Finding::Unknown(why) => self.observe_unknown(*why),
            Finding::Holds(held) => self.observe_proved(Some(held), read_at),
            Finding::Nothing => self.observe_proved(None, read_at),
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

    fn observe_unknown(&mut self, why: Unknown) {
        self.sight = Sight::Hidden(why);
        let at_most = why.at_most();
        if at_most.is_some() && at_most < self.grant.live {
            self.take_level(at_most.map(Held::Level).as_ref());
        }
        // Less than is claimed is drift, whatever else is unknown.
        self.grant.unverified = at_most.is_none() || at_most >= self.grant.claimed();
        self.grant.inherited = self.grant.inherited.min(at_most);
    }

    pub(super) fn observe_proved(&mut self, held: Option<&Held>, at: Time) {
        self.sight = Sight::Listed;
        self.take_level(held);
        self.grant.unverified = false;
        self.grant.inherited = None;
        self.grant.observed_at = Some(at);
    }

    fn take_level(&mut self, held: Option<&Held>) {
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
        let listed = self.sight == Sight::Listed;
        match step {
            _ if failure.cause == Cause::Retryable => {}
            _ if failure.cause == Cause::Shared => self.goes_alone = true,
            Step::Raise(level) if listed && self.grant.live >= Some(level) => {}
            Step::Probe if listed => {}
            // Only a question went unanswered, and the lowering behind it must not wait.
            Step::Raise(level) if self.grant.asked().is_none() => {
                self.grant.inherited = Some(level);
            }
            Step::Raise(_) | Step::Probe => self.refusal = Some(failure),
            Step::Lower(level) if listed && self.grant.live <= level => self.lowered = true,
            Step::Lower(_) => self.stuck = true,
        }
    }

    /// The level that Juju shows, if it may be the user's own and nothing on record explains it.
    pub(in crate::access) fn unexplained_level(&self) -> Option<Level> {
        let Sight::Hidden(Unknown::MaybeInherited(shown)) = self.sight else {
            return None;
        };
        (Some(shown) > self.grant.known().max(self.grant.inherited)).then_some(shown)
    }

    /// For a dry run, in which the read after a step is taken to bear it out.
    pub(in crate::access) fn assume_listed(&mut self) {
        if self.sight == Sight::Unread && self.rung.is_some() {
            (self.sight, self.grant.unverified) = (Sight::Listed, false);
        }
    }

    /// Nothing can be read or sent while the target is missing or its controller away.
    pub(in crate::access) fn lose_sight(&mut self, error: Option<&str>) {
        self.sight = Sight::Unread;
        if let (Some(work), Some(error)) = (&mut self.grant.work, error) {
            work.last_error = Some(error.to_owned());
        }
    }

    /// The gateway's account may not read the target, which no waiting will mend. A raise that Juju
    /// answered with an error is refused, and stays in doubt.
    pub(in crate::access) fn give_up(&mut self) {
        self.stuck = true;
        let flight = self.flight.take().filter(|flight| flight.step.is_raise());
        if let Some(failure) = flight.and_then(|flight| flight.failure) {
            self.refusal = Some(failure);
        }
    }
}
