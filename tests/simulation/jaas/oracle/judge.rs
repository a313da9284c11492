//! What must be true after each piece of work, and at rest.

use std::collections::BTreeSet;

use super::{Claim, Oracle, Removal, Turn};
use crate::http::{AuditRecord, ListedGrant, Reply};
use crate::jaas::history::*;

fn key_named(id: &str, user: &str) -> Option<Key> {
    let site = Site::ALL.into_iter().find(|site| site.target().id == id);
    site.zip(USERS.into_iter().find(|one| *one == user))
}

fn every_key() -> impl Iterator<Item = Key> {
    Site::ALL.into_iter().flat_map(Site::keys)
}

impl Oracle {
    pub fn end(&mut self, work: &Work, reply: &Reply, listed: &[ListedGrant]) {
        let turn = self.turn.take().unwrap();
        let (before, was_pending) = (self.beliefs.claims.clone(), self.beliefs.pending.clone());
        self.take_listing(listed);
        let mut may_take = Vec::new();
        if let Work::Request(request) = work {
            self.verdict
                .log
                .push(format!("    answers {} {}", reply.status, reply.code));
            self.beliefs.is_troubled |= reply.status == 202;
            may_take = self.take_outside_access(request, reply, &turn);
            self.follow_exclusivity(request, reply, &turn);
            self.judge_answer(request, reply, &turn, &before);
        }
        for Removal {
            relation: relation @ (key, rank),
            was_given,
            left,
        } in turn.removals
        {
            let kept = before
                .intersection(&self.beliefs.claims)
                .filter(|claim| claim.key == key);
            let standing = kept.map(|claim| claim.rank).max().unwrap_or(0);
            let standing = if was_pending.contains(&key) {
                0
            } else {
                standing
            };
            let is_exclusive =
                self.beliefs.exclusive.contains(&key.0) || turn.was_exclusive.contains(&key.0);
            if was_given && !may_take.contains(&key) && !(is_exclusive && rank > standing) {
                self.fail(format!("{relation:?} was removed, which someone else gave"));
            }
            if left < standing.min(rank) && !self.beliefs.drifted.contains(&key) && !turn.had_event
            {
                self.fail(format!("removing {relation:?} left the user below a claim"));
            }
        }
    }

    fn take_listing(&mut self, listed: &[ListedGrant]) {
        self.beliefs.claims.clear();
        self.beliefs.pending.clear();
        for grant in listed {
            let is_current = |(site, _): &Key| {
                grant
                    .target_uuid
                    .as_ref()
                    .is_none_or(|uuid| *uuid == self.uuids[site])
            };
            let Some(key) = key_named(&grant.target_id, &grant.user).filter(is_current) else {
                continue;
            };
            if grant.state == "target_gone" {
                self.fail(format!("{key:?} is said to be gone"));
            }
            self.beliefs
                .pending
                .extend((grant.state == "pending").then_some(key));
            self.beliefs
                .claims
                .extend(grant.claims.iter().map(|claim| Claim {
                    key,
                    manager: claim.manager.clone(),
                    set: claim.set.clone(),
                    rank: key.0.rank(&claim.access),
                    is_timed: claim.expires_at.is_some(),
                }));
        }
        let claimed = self
            .beliefs
            .claims
            .iter()
            .map(|claim| (claim.key, claim.rank));
        self.beliefs.touched.extend(claimed);
    }

    /// Returns the grants whose outside access the request was entitled to remove.
    fn take_outside_access(&mut self, request: &Request, reply: &Reply, turn: &Turn) -> Vec<Key> {
        let beliefs = &mut self.beliefs;
        let is_revoke = matches!(request.route, Route::Revoke(_) | Route::Offboard(_));
        let is_skipped = |user: &str| {
            let about = |code: &str| {
                reply
                    .warnings
                    .iter()
                    .any(|one| one.code == code && one.id.ends_with(&format!("~{user}")))
            };
            about("user-blocked") || about("timed-claim")
        };
        let mut keys = turn.takes.clone();
        keys.retain(|(_, user)| !reply.is_refused() && !is_skipped(user));
        let taken = Vec::from_iter(beliefs.given.extract_if(.., |(key, _)| keys.contains(key)));
        let is_sure = (reply.is_done() && !reply.warns("raise-refused", ""))
            || (is_revoke && reply.is_accepted());
        // The request may have meant the target that had the name before.
        let is_sure = is_sure && !turn.had_event;
        let may_be_misaddressed =
            |((site, _), _): &Relation| !reply.is_done() && beliefs.remade.contains(site);
        beliefs.open.extend(
            taken
                .iter()
                .filter(|one| !is_sure || may_be_misaddressed(one)),
        );
        match (&request.route, is_revoke) {
            (Route::Offboard(_), _) if !reply.is_done() => beliefs.swept.extend(taken),
            (Route::LiftBlock(user), _) => beliefs
                .open
                .extend(beliefs.swept.iter().filter(|((_, one), _)| one == user)),
            (_, false) => beliefs.imported.extend(&keys),
            _ => {}
        }
        beliefs
            .revoking
            .extend(keys.iter().filter(|_| is_revoke && !reply.is_done()));
        keys
    }

    fn follow_exclusivity(&mut self, request: &Request, reply: &Reply, turn: &Turn) {
        match request.route {
            Route::Policy(_, _, true) if reply.is_refused() => {
                self.beliefs.exclusive.clone_from(&turn.was_exclusive)
            }
            Route::Policy(site, _, false) | Route::DeletePolicy(site)
                if request.caller == 0 && reply.is_accepted() && !request.is_dry_run =>
            {
                self.beliefs.leaving_exclusivity.insert(site);
                if !self.beliefs.is_troubled {
                    self.beliefs.exclusive.remove(&site);
                }
            }
            _ => {}
        }
    }

    fn judge_answer(
        &mut self,
        request: &Request,
        reply: &Reply,
        turn: &Turn,
        before: &BTreeSet<Claim>,
    ) {
        let changed = before.symmetric_difference(&self.beliefs.claims);
        let changed = Vec::from_iter(
            changed
                .filter(|claim| !claim.is_timed)
                .map(|claim| claim.key),
        );
        if request.is_dry_run && turn.writes > 0 {
            self.fail("a dry run wrote".into());
        }
        if turn.had_event {
            return;
        }
        if (request.is_dry_run || reply.is_refused()) && !turn.was_troubled && !changed.is_empty() {
            self.fail(format!(
                "the claims on {changed:?} changed, though nothing was done"
            ));
        }
        if request.is_dry_run || !reply.is_done() {
            return;
        }
        for Wish { key, rank, .. } in request
            .wishes()
            .iter()
            .filter(|wish| !reply.passes_over(wish.key.1))
        {
            if self.claimed(*key) < *rank || !self.held(*key).contains(rank) {
                self.fail(format!("{key:?} was said to be given rank {rank}"));
            }
        }
        // An import sends nothing, so it leaves a late relation to the watch.
        if !matches!(request.route, Route::Import(_)) {
            for key in changed {
                self.require_accounted_for(key);
            }
        }
        let emptied = match request.route {
            Route::Revoke(_) | Route::Offboard(_) if !turn.was_troubled || reply.complete => {
                request.takes()
            }
            Route::Policy(site, _, true) => site.keys(),
            _ => Vec::new(),
        };
        if let Some(key) = emptied
            .into_iter()
            .find(|key| self.level(*key) > self.claimed(*key))
        {
            self.fail(format!(
                "{key:?} was said to have lost all that is not claimed"
            ));
        }
        if let Route::Offboard(user) = request.route
            && reply.complete
            && self.beliefs.members.contains(user)
        {
            self.fail(format!(
                "{user} was said to have no access, and is in a group"
            ));
        }
    }

    /// The gateway's own relations are those that claims name, or after an import or drift, cover.
    fn require_accounted_for(&mut self, key: Key) {
        let beliefs = &self.beliefs;
        let is_loose = beliefs.imported.contains(&key) || beliefs.drifted.contains(&key);
        let is_accounted_for = |rank: &Rank| {
            beliefs.given.contains(&(key, *rank))
                || beliefs.open.contains(&(key, *rank))
                || beliefs
                    .claims
                    .iter()
                    .any(|claim| (claim.key, claim.rank) == (key, *rank))
                || (is_loose && *rank <= self.claimed(key))
        };
        if let Some(rank) = self
            .held(key)
            .into_iter()
            .find(|rank| !is_accounted_for(rank))
        {
            self.fail(format!("rank {rank} of {key:?} has outlived its claim"));
        }
    }

    pub fn judge_rest(&mut self) {
        self.verdict.log.push("(at rest)".into());
        for key in every_key() {
            self.require_accounted_for(key);
            if self.level(key) < self.claimed(key) && !self.beliefs.drifted.contains(&key) {
                self.fail(format!("the claims on {key:?} are not met"));
            }
        }
        if let Some(key) = self.beliefs.pending.first() {
            self.fail(format!("{key:?} is still pending"));
        }
        let beliefs = &mut self.beliefs;
        beliefs.exclusive = &beliefs.exclusive - &beliefs.leaving_exclusivity;
        (beliefs.is_troubled, beliefs.revoking) = Default::default();
        (beliefs.swept, beliefs.removed_unseen) = Default::default();
    }

    pub fn releases_of_every_claim(&self) -> Vec<Request> {
        let release = |claim: &Claim| Request {
            caller: usize::from(claim.manager.ends_with(CALLERS[1])),
            route: Route::Release(claim.key, claim.set.clone()),
            imports: false,
            is_dry_run: false,
        };
        self.beliefs.claims.iter().map(release).collect()
    }

    /// Records name a target by its address, so those of a namesake cannot be told apart.
    pub fn judge_audit_trail(&mut self, trail: &[AuditRecord]) {
        for key in
            Vec::from_iter(every_key().filter(|(site, _)| !self.beliefs.remade.contains(site)))
        {
            let is_about = |record: &&AuditRecord| {
                let named = record.target_id.as_ref().zip(record.user.as_ref());
                named.and_then(|(id, user)| key_named(id, user)) == Some(key)
            };
            let last = trail
                .iter()
                .rfind(is_about)
                .and_then(|record| record.after.as_deref());
            if last.map_or(0, |level| key.0.rank(level)) != self.level(key) {
                self.fail(format!("the audit trail leaves {key:?} at {last:?}"));
            }
        }
    }
}
