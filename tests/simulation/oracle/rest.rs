//! What must hold once the jobs have run undisturbed.

use super::{Breach, Limit, Oracle};
use crate::estate::GrantKey;
use crate::history::Level;

impl Oracle {
    /// Only a model that moved under the gateway's hands may wait for a scan.
    pub fn take_need_for_scan(&mut self) -> bool {
        self.estate.is_all_up() && std::mem::take(&mut self.needs_scan)
    }

    fn most_allowed(&self, key: GrantKey) -> Level {
        let grant = &self.grants[&key];
        grant.claimed_at(self.clock.now()).max(grant.spared)
    }

    pub fn is_all_in_place(&self) -> bool {
        self.grants.iter().all(|(key, grant)| {
            let is_right = (grant.promised..=self.most_allowed(*key)).contains(&grant.level);
            !self.estate.is_in_reach(key.0) || (is_right && grant.state != "pending")
        })
    }

    pub fn judge_rest(&mut self) {
        let is_awaiting_scan = |(site, _): GrantKey| self.needs_scan && site.model().is_some();
        for key in self.keys(|key| self.estate.is_in_reach(key.0) && !is_awaiting_scan(key)) {
            self.require_no_excess(key);
            let grant = &self.grants[&key];
            let can_be_raised = self.estate.is_active(key) && !self.estate.is_stuck(key.0);
            if grant.level < grant.promised && can_be_raised {
                let excuse = match &*grant.state {
                    "abandoned" => Some(Limit::Abandoned),
                    "unverified" if grant.awaits_end_of_watch(self.clock.now()) => {
                        Some(Limit::CutOfferList)
                    }
                    _ => grant.is_hidden.then_some(Limit::HiddenGrant),
                };
                self.object(Breach::ClaimNotHonoured, key, excuse);
            }
            self.close_what_has_settled(key);
        }
    }

    fn require_no_excess(&mut self, key: GrantKey) {
        let (grant, allowed) = (&self.grants[&key], self.most_allowed(key));
        if grant.level <= allowed {
            return;
        }
        let is_refused = self.estate.refuses_lowering(key, allowed);
        // An offboarding cannot list a grant that Juju has never shown, so it stays open as a whole.
        let is_open = grant.is_pending() || grant.offboarding.is_some();
        let needs_consent = self.estate.has_relation(key) && allowed < 2 && grant.is_pending();
        let may_have_landed = grant.hides_late_arrival(self.clock.now());
        let excuse = match grant.excuse_for_holding(grant.level) {
            _ if grant.state == "abandoned" => Some(Limit::Abandoned),
            _ if is_refused && is_open => Some(Limit::RevokeRefused),
            _ if needs_consent => Some(Limit::AwaitsConsent),
            None if may_have_landed => Some(Limit::HiddenGrant),
            excuse => excuse,
        };
        let breach = match is_refused {
            true => Breach::UnfinishedCountsAsDone,
            false => Breach::AccessOutlivesClaim,
        };
        self.object(breach, key, excuse);
    }

    fn close_what_has_settled(&mut self, key: GrantKey) {
        let (now, is_all_up) = (self.clock.now(), self.estate.is_all_up());
        let is_active = self.estate.is_active(key);
        let is_offboarding_held_up = self.grants.iter().any(|(other, grant)| {
            let is_out_of_reach =
                self.estate.site(other.0).exists && !self.estate.is_in_reach(other.0);
            let is_held_up =
                grant.is_pending() || is_out_of_reach || !self.estate.is_active(*other);
            grant.offboarding.is_some() && other.1.eq_ignore_ascii_case(key.1) && is_held_up
        });
        let grant = self.grant(key);
        if grant.is_pending() || !is_active {
            return;
        }
        grant.unanswered_until = grant.unanswered_until.filter(|until| now < *until);
        if is_all_up && !is_offboarding_held_up {
            grant.offboarding = None;
        }
        if grant.unanswered_until.is_none() {
            grant.covered = grant.claimed_by(|_| true);
            if grant.claims.is_empty() && !grant.is_hidden && grant.offboarding.is_none() {
                // Whatever is left is outside access from here on, and nothing is in doubt.
                grant.spared = grant.level.min(grant.widest_span().high);
                grant.leeway.clear();
            }
        }
    }
}
