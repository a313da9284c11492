//! Who a grant's user is, and what a namesake of the user or the target does to it.

use super::GrantMove;
use crate::access::{
    self, Grant, Happening, Identity, Inert, Layers, Origin, SteadyTime, UserName,
};

impl GrantMove {
    /// Keeps a caller's capitals. Juju's own spelling replaces them, where a read gives it.
    pub(in crate::access) fn spell(&mut self, key: &UserName, typed: &UserName) {
        if typed != key {
            self.record.grant.identity.spelling = Some(typed.clone());
        }
    }

    pub(in crate::access) fn set_any_case(&mut self, any_case: bool) {
        self.record.grant.any_case = any_case;
    }

    /// Moves the record to another spelling of its user.
    pub(in crate::access) fn hand_over(&mut self) -> Grant {
        let mut grant = std::mem::take(&mut self.record.grant);
        grant.identity.spelling = None;
        grant
    }

    pub(in crate::access) fn take_over(&mut self, grant: Grant) {
        self.record.grant = grant;
    }

    /// Rule 13. `leftovers_stay` tells whether a removed user's grant here passes to their namesake.
    pub(in crate::access) fn identify(
        &mut self,
        user: &UserName,
        found: &Identity,
        leftovers_stay: bool,
    ) {
        let recorded = &mut self.record.grant.identity;
        if let Some(spelling) = &found.spelling {
            recorded.spelling = (spelling != user).then(|| spelling.clone());
        }
        // A removed account stays on record, so that the next one is seen to be another.
        let account = found.account.as_ref();
        let Some(account) = account.filter(|one| !one.is_nobody() || recorded.account.is_none())
        else {
            return;
        };
        let earlier = recorded.account.replace(account.clone());
        if user.is_local() && earlier.is_some_and(|earlier| account.replaces(&earlier)) {
            let reason = "the user was removed, and the name is now a new account's";
            self.part_with_predecessor(leftovers_stay, reason);
        }
    }

    /// Its cloud has been removed, and all access with it.
    pub(in crate::access) fn outlive_cloud(&mut self, now: SteadyTime) {
        if self.grant().claimed().is_some() || self.grant().live_name().is_some() {
            self.part_with_predecessor(false, "the cloud was removed");
        }
        let grant = &mut self.record.grant;
        grant.work = None;
        // Only a call that is still on its way can land on the next cloud of this name.
        grant.unanswered.take_if(|late| late.until <= now);
    }

    /// The user or the target has been replaced by a namesake, or is about to be.
    fn part_with_predecessor(&mut self, leftovers_stay: bool, reason: &str) {
        let grant = &mut self.record.grant;
        let before = grant.live_name();
        for claim in grant.claims.values_mut() {
            claim.inert = Some(Inert::Predecessor);
        }
        if let Some(work) = &mut grant.work {
            (work.raises, work.restore) = (Vec::new(), None);
        }
        // All that the namesake has is then someone else's doing.
        if !leftovers_stay {
            (grant.live, grant.outside, grant.foreign) = (None, None, None);
            grant.layers = grant.layers.map(|_| Layers::default());
        }
        if before.is_some() || !grant.claims.is_empty() {
            let origin = Origin {
                reason: Some(reason.into()),
                ..Origin::system("drift")
            };
            self.record.events.push(access::Event {
                before,
                after: grant.live_name(),
                ..access::Event::new(Happening::Observed, origin)
            });
        }
    }
}
