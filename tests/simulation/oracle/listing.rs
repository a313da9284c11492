//! Taking in the ledger's list of grants, and checking what it says.

use super::grant::{Claim, Terms};
use super::{Breach, Limit, Oracle, protected_level};
use crate::estate::{GrantKey, site_named};
use crate::history::*;
use crate::http::{ListedClaim, ListedGrant};

fn claim(site: Site, listed: &ListedClaim) -> Claim {
    let mut callers = Caller::ALL.into_iter();
    let caller = callers.find(|one| listed.manager.strip_prefix("local:") == Some(one.subject()));
    let mut sets = ["default", "policy", "user"].into_iter();
    let terms = Terms {
        caller: caller.expect("a manager of this history"),
        set: sets.find(|set| *set == listed.set).expect("a default set"),
        level: site.rank(Some(&listed.access)),
        is_timed: listed.expires_at.is_some(),
    };
    let expires_at = listed.expires_at;
    Claim { terms, expires_at }
}

impl Oracle {
    pub(super) fn take_in_listing(&mut self, listed: &[ListedGrant]) {
        for grant in self.grants.values_mut() {
            grant.claims.clear();
            grant.state.clear();
        }
        for row in listed {
            let Some((site, controller)) = site_named(&row.target_id) else {
                continue;
            };
            let is_current =
                site.model().is_none() || row.target_uuid == self.estate.site(site).uuid;
            if let Some(key) = self.estate.find_key(site, &row.user).filter(|_| is_current) {
                self.listed_on.insert(site, controller);
                self.take_in_row(key, row);
            }
        }
    }

    fn take_in_row(&mut self, key @ (site, _): GrantKey, row: &ListedGrant) {
        if row.state == "target_gone" && site == Site::Cloud && self.cloud_was_destroyed {
            return;
        }
        let grant = self.grant(key);
        grant.claims = row.claims.iter().map(|one| claim(site, one)).collect();
        grant.state.clone_from(&row.state);
        let outside = site.rank(row.outside_access.as_deref());
        if row.state == "abandoned" && outside > grant.widest_span().high {
            self.object(Breach::AbandonedBecameOutside, key, None);
        }
        if row.state == "target_gone" && self.estate.site(site).exists && !row.claims.is_empty() {
            let excuse = self.needs_scan.then_some(Limit::NoCompareAndSet);
            self.object(Breach::TargetGoneUntrue, key, excuse);
        }
    }

    /// Runs once the answer has said which claims can exist.
    pub(super) fn draw_conclusions(&mut self, key: GrantKey) {
        let (now, is_exclusive) = (self.clock.now(), self.may_be_exclusive(key.0));
        let is_missing = !self.estate.site(key.0).exists;
        let grant = self.grant(key);
        let listed = grant.claimed_by(|_| true);
        if is_missing && grant.claims.is_empty() && !grant.is_pending() {
            // The gateway has seen the cloud go, so the next of that name is another.
            grant
                .leeway
                .retain(|(limit, _)| *limit != Limit::UndoneUnseen);
        }
        if is_exclusive && grant.owed > grant.claimed_at(now).min(grant.level) {
            grant.owed = grant.owed.min(protected_level(key));
            grant.covered = grant.covered.max(grant.level);
        }
        let given = grant.claimed_by(|claim| {
            claim.expires_at.is_none_or(|end| now < end)
                && (key.1 != EVERYONE || claim.terms.caller.is_admin())
                && !grant.predecessors_claims.contains(&claim.terms)
        });
        grant.promised = grant.promised.min(given);
        grant.covered = grant.covered.max(listed);
        if !grant.is_pending() {
            grant.is_being_revoked = false;
            if grant.unanswered_until.is_none() {
                grant.covered = listed;
            }
        }
        let mut claims = grant.claims.iter();
        if !claims.all(|claim| grant.possible_claims.contains(&claim.terms)) {
            let excuse = grant.step.disturbance;
            grant.possible_claims = grant.claims.iter().map(|claim| claim.terms).collect();
            self.object(Breach::ClaimNeverMade, key, excuse);
        }
    }

    pub fn releases_of_every_claim(&self) -> Vec<Request> {
        let mut releases = Vec::new();
        for (&(site, user), grant) in &self.grants {
            releases.extend(grant.claims.iter().map(|claim| Request {
                caller: claim.terms.caller,
                route: Route::Release(site, user, claim.terms.set),
                options: vec![RequestOption::Consent],
            }));
        }
        releases
    }
}
