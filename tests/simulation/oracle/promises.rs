//! Whether 200, 201 and `complete` are true when they are said.

use super::{Breach, Limit, Oracle, protected_level};
use crate::estate::GrantKey;
use crate::history::*;
use crate::http::Reply;

impl Oracle {
    pub(super) fn judge_success(&mut self, request: &Request, reply: &Reply, named: Vec<GrantKey>) {
        for &key in &named {
            self.require_wish(reply, key);
        }
        let lowered = match request.route {
            Route::Revoke(site, user) => vec![self.estate.key(site, user)],
            Route::Reconcile(site) => {
                self.keys(|key| key.0 == site && !self.grants[&key].is_hidden)
            }
            Route::Offboard(user) if reply.complete => return self.judge_complete(reply, user),
            _ => named,
        };
        for key in lowered {
            let grant = &self.grants[&key];
            let is_given_up = grant.state == "abandoned";
            // A list skips a blocked user, whose offboarding answers for itself.
            let is_skipped =
                grant.offboarding.is_some() && !matches!(request.route, Route::Revoke(..));
            if !is_skipped && grant.level > grant.claimed_by(|_| true).max(grant.spared) {
                let may_have_landed = grant.hides_late_arrival(self.clock.now());
                let excuse = (grant.step.disturbance)
                    .or(grant.excuse_for_holding(grant.level))
                    .or(is_given_up.then_some(Limit::Abandoned))
                    .or(may_have_landed.then_some(Limit::HiddenGrant));
                self.object(Breach::SuccessUntrue, key, excuse);
            }
        }
        if let Route::PutExclusivePolicy(site, _) = request.route {
            for key in self.keys(|(one, _)| one == site) {
                let grant = &self.grants[&key];
                if grant.level > grant.claimed_by(|_| true).max(protected_level(key)) {
                    let is_unlistable = site.is_controller()
                        && is_external(key.1)
                        && !self.estate.is_4(self.estate.site(site).home);
                    let hidden = grant.is_hidden || (is_unlistable && grant.state.is_empty());
                    let hidden = hidden.then_some(Limit::HiddenGrant);
                    self.object(
                        Breach::SuccessUntrue,
                        key,
                        grant.step.disturbance.or(hidden),
                    );
                }
            }
        }
    }

    fn require_wish(&mut self, reply: &Reply, key: GrantKey) {
        let is_migrating = self.estate.site(key.0).is_migrating;
        let grant = self.grant(key);
        let Some(wish) = grant.step.wish else { return };
        if reply.passes_over(key.1) {
            return;
        }
        let is_listed = grant.claim_of(wish.caller, wish.set).is_some();
        if !is_listed || grant.level < wish.level {
            let is_stale = grant.unseen.is_some() || grant.moves.iter().any(|one| one.is_late);
            let hidden = (is_listed && grant.is_hidden && is_stale).then_some(Limit::HiddenGrant);
            let excuse = grant.step.disturbance.or(hidden);
            return self.object(Breach::SuccessUntrue, key, excuse);
        }
        if grant.step.disturbance.is_none() && !grant.is_hidden {
            grant.unseen = None;
            if !is_migrating && (key.1 != EVERYONE || wish.caller.is_admin()) {
                grant.promised = grant.promised.max(wish.level);
            }
        }
    }

    /// Nothing may be left that lets the user in, under any spelling or through `everyone@external`.
    fn judge_complete(&mut self, reply: &Reply, user: User) {
        for key @ (site, holder) in self.keys(|_| true) {
            let grant = &self.grants[&key];
            let is_own = self.estate.key(site, user) == key;
            let mut warnings = reply.warnings.iter();
            let harmless = match holder {
                EVERYONE if is_own => protected_level(key),
                EVERYONE if is_external(user) => {
                    usize::from(site == Site::Offer || site.is_controller())
                }
                _ if is_own => 0,
                _ if !holder.eq_ignore_ascii_case(user) => continue,
                _ if warnings
                    .any(|one| one.detail.contains(holder) || one.id.ends_with(holder)) =>
                {
                    continue;
                }
                _ => 0,
            };
            if grant.level > harmless {
                let hidden = (grant.is_hidden && !is_own).then_some(Limit::HiddenGrant);
                let is_twin = !is_own && holder != EVERYONE;
                let unlisted = (is_twin && site.is_controller() && grant.state.is_empty())
                    .then_some(Limit::UnlistedSpelling);
                let excuse = grant.step.disturbance.or(hidden).or(unlisted);
                self.object(Breach::CompleteUntrue, key, excuse);
            }
        }
    }
}
