//! The admins' routes, on the user and the target that only this caller names.
//!
//! `abandon` is left out: what it leaves is by design not known.

use reqwest::Method;

use super::Errands;
use super::claims::SETS;
use crate::estate::{GrantKey, NamedBy};
use crate::oracle::{Claim, Edit};
use crate::request::Request;

impl Errands<'_> {
    fn is_own(&self, named_by: NamedBy) -> bool {
        named_by == NamedBy::Caller(self.caller.number)
    }

    fn revocation(&self, key: GrantKey) -> impl Iterator<Item = (GrantKey, Edit)> {
        let edits = SETS.map(|set| Edit::Release(self.slot(set))).into_iter();
        edits
            .chain([Edit::CapOutside(0)])
            .map(move |edit| (key, edit))
    }

    /// Edits that change nothing, but keep changes by hand away while their request is open.
    fn reservation(&self, fits: impl Fn(&GrantKey) -> bool) -> Vec<(GrantKey, Edit)> {
        let keys = self.estate.grants().filter(fits);
        keys.map(|key| (key, Edit::CapOutside(usize::MAX)))
            .collect()
    }

    pub(super) async fn administer_user(&self) {
        let own = self.some(1, |key| self.is_own(self.estate.users[key.user].named_by));
        match (own.first(), fastrand::u8(..8)) {
            (None, _) => {}
            (Some(&key), 0) => self.offboard(key).await,
            (Some(&key), 1..4) => self.claim_with_import(key).await,
            (Some(&key), _) => self.revoke(key).await,
        }
    }

    async fn revoke(&self, key: GrantKey) {
        let request = |_| {
            let path = format!("/v1/grants/{}/revoke", self.estate.id(key));
            Request::bodiless("revoke", Method::POST, path, self.revocation(key).collect())
        };
        self.caller.ask(request).await;
    }

    async fn claim_with_import(&self, key: GrantKey) {
        let wish = self.wish(key);
        let request = |_| {
            let mut request = self.put_grant(wish);
            request.kind = "PUT a grant with import";
            request.path += "?import=true";
            request.edits.push((key, Edit::CapOutside(0)));
            request
        };
        self.caller.ask(request).await;
    }

    async fn offboard(&self, named: GrantKey) {
        let path = format!("/v1/users/{}/offboard", self.user_name(named));
        let is_theirs = |key: &GrantKey| key.user == named.user;
        let offboarding = |_| {
            let keys = self.estate.grants().filter(is_theirs);
            let edits = keys.flat_map(|key| self.revocation(key)).collect();
            Request::bodiless("offboard", Method::POST, path.clone(), edits)
        };
        self.caller.insist(offboarding).await;
        let lifting = |_| {
            let edits = self.reservation(is_theirs);
            Request::bodiless("lift a block", Method::DELETE, path.clone(), edits)
        };
        self.caller.insist(lifting).await;
    }

    pub(super) async fn administer_target(&self) {
        let own = self.some(1, |key| {
            self.is_own(self.estate.targets[key.target].named_by)
        });
        match (own.first(), fastrand::u8(..4)) {
            (None, _) => {}
            (Some(key), 0) => self.import(key.target).await,
            (Some(key), 1) => self.take_exclusively(key.target).await,
            (Some(key), _) => self.reconcile(key.target).await,
        }
    }

    async fn reconcile(&self, target: usize) {
        let path = format!("/v1/targets/{}/reconcile", self.estate.targets[target].id);
        let request = Request::bodiless("reconcile", Method::POST, path, Vec::new());
        self.caller.attempt(&request).await;
    }

    async fn import(&self, target: usize) {
        let (slot, id) = (self.slot("imported"), &self.estate.targets[target].id);
        let request = |_| {
            let mut edits = self.reservation(|key| key.target == target);
            let oracle = self.caller.soak.oracle();
            for (&key, grant) in &oracle.grants {
                if key.target == target && grant.outside() > 0 {
                    let kept = grant.claims.get(&slot).map_or(0, |claim| claim.rank);
                    let (rank, expires_at) = (grant.outside().max(kept), None);
                    edits.push((key, Edit::Claim(slot, Claim { rank, expires_at })));
                    edits.push((key, Edit::CapOutside(0)));
                }
            }
            let path = format!("/v1/targets/{id}/import?set={}", slot.set);
            Request::bodiless("import", Method::POST, path, edits)
        };
        self.caller.ask(request).await;
    }

    /// The claims come first, so that no refusal can change what the exclusive policy takes away.
    async fn take_exclusively(&self, target: usize) {
        let wishes = self.policy_wishes(target);
        self.caller.insist(|_| self.policy(target, &wishes)).await;
        let exclusive = |_| {
            let mut request = self.policy(target, &wishes);
            request.kind = "PUT an exclusive policy";
            request.body["exclusive"] = true.into();
            let oracle = self.caller.soak.oracle();
            let grants = oracle.grants.iter().filter(|(key, _)| key.target == target);
            let caps = grants.map(|(key, grant)| (*key, Edit::CapOutside(grant.claimed())));
            request.edits.extend(caps);
            request
        };
        self.caller.insist(exclusive).await;
        let deletion = |_| {
            let mut request = self.policy_deletion("policy", target);
            let reserved = self.reservation(|key| key.target == target);
            request.edits.extend(reserved);
            request
        };
        self.caller.insist(deletion).await;
    }
}
