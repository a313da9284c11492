//! What a request permits while it runs, and what follows from its answer.

use super::grant::{DuringStep, Span, Terms};
use super::{Breach, CurrentStep, Limit, Oracle, SETTLE, TIMEOUT, protected_level};
use crate::estate::GrantKey;
use crate::history::*;
use crate::http::{ListedGrant, Reply};

impl Oracle {
    pub fn begin(&mut self, work: &Work) {
        self.step = Some(CurrentStep {
            began: self.clock.now(),
            is_troubled: false,
            has_crashed: false,
            has_lost_answers: false,
            has_written: false,
            has_lost_target: false,
        });
        let Work::Request(request) = work else {
            return self.count(variant(work));
        };
        self.count(variant(&request.route));
        if request.has(RequestOption::DryRun) {
            return;
        }
        for wish in request.wishes() {
            self.grant(self.estate.key(wish.site, wish.user)).step.wish = Some(Terms {
                caller: request.caller,
                set: request.set(),
                level: wish.level,
                is_timed: wish.is_timed,
            });
        }
        for key in self.keys(|key| self.may_take(request, key)) {
            let is_named = match request.route {
                Route::Revoke(..) => true,
                _ => request.has(RequestOption::Import) && self.is_named(request, key),
            };
            let grant = self.grant(key);
            grant.step.takes_above = Some(match key.1 {
                EVERYONE if is_named => 0,
                _ => protected_level(key),
            });
            grant.circumstances.insert(match request.route {
                Route::Revoke(..) | Route::Offboard(_) | Route::PutExclusivePolicy(..) => {
                    variant(&request.route)
                }
                _ => "Import".into(),
            });
        }
    }

    /// Whether the request ends its holder's claim on the grant, unless it asks for it again.
    fn replaces(&self, request: &Request, key @ (site, _): GrantKey) -> bool {
        let is = |one, user| self.estate.key(one, user) == key;
        match &request.route {
            Route::Release(one, user, _) => is(*one, user),
            Route::Changes(_, releases) => releases.iter().any(|&(one, user)| is(one, user)),
            Route::PutPolicy(one, _)
            | Route::PutExclusivePolicy(one, _)
            | Route::DeletePolicy(one) => *one == site,
            Route::PutUserGrants(user, _) => is(site, user),
            _ => false,
        }
    }

    /// Whether the request makes or ends a claim on the grant.
    fn is_named(&self, request: &Request, key: GrantKey) -> bool {
        let grant = &self.grants[&key];
        let has_claim = grant.claim_of(request.caller, request.set()).is_some();
        grant.step.wish.is_some() || (has_claim && self.replaces(request, key))
    }

    fn may_take(&self, request: &Request, key @ (site, user): GrantKey) -> bool {
        match request.route {
            Route::Revoke(one, named) => self.estate.key(one, named) == key,
            Route::Offboard(named) => named.eq_ignore_ascii_case(user),
            Route::PutExclusivePolicy(one, _) | Route::Import(one) => one == site,
            _ => request.has(RequestOption::Import) && self.is_named(request, key),
        }
    }

    pub fn end_if_idle(&mut self) -> bool {
        let is_idle = self.grants.values().all(|grant| {
            let has_timed_claim = grant.claims.iter().any(|claim| claim.terms.is_timed);
            !has_timed_claim && !grant.is_pending() && grant.offboarding.is_none()
        });
        self.step.take_if(|_| is_idle).is_some()
    }

    pub fn end(&mut self, work: &Work, reply: &Reply, listed: &[ListedGrant], has_scanned: bool) {
        match work {
            Work::Request(request) => self.judge_answer(request, reply, listed),
            _ => self.take_in_listing(listed),
        }
        let step = self.step.take().unwrap();
        if !step.is_troubled {
            self.dispel_doubts(has_scanned);
        }
        self.take_snapshot();
        let until = self.clock.now() + TIMEOUT + SETTLE;
        for key in self.keys(|_| true) {
            let is_read = has_scanned && !step.is_troubled && self.estate.is_in_reach(key.0);
            let grant = self.grant(key);
            // The gateway notes a change as sent before it sends it.
            let was_in_hand = grant.is_pending() || grant.step.wish.is_some();
            if step.has_lost_answers && step.has_written && was_in_hand {
                grant.unanswered_until = Some(until);
            }
            // A lowering is confirmed by reading it back, which may be left for later or be disturbed.
            let (is_pending, disturbance) = (grant.is_pending(), grant.step.disturbance);
            let recent = grant
                .moves
                .iter_mut()
                .filter(|one| one.step_began == step.began);
            for lowering in recent.filter(|one| one.after < one.before) {
                lowering.is_confirmed &= !is_pending;
                lowering.excuse = lowering.excuse.or(disturbance);
            }
            if is_read && !grant.is_hidden {
                grant.unseen = None;
            }
            self.draw_conclusions(key);
            self.grant(key).step = DuringStep::default();
        }
    }

    fn judge_answer(&mut self, request: &Request, reply: &Reply, listed: &[ListedGrant]) {
        let warnings = Vec::from_iter(reply.warnings.iter().map(|warning| &*warning.code));
        let complete = if reply.complete { "complete" } else { "" };
        let words = [&reply.code, complete, &warnings.join(" ")].join(" ");
        self.log(format!("    {} {}", reply.status, words.trim()));
        let (step, is_dry) = (
            self.step.as_ref().unwrap(),
            request.has(RequestOption::DryRun),
        );
        let route = variant(&request.route);
        if !step.has_crashed && matches!(reply.status, 0 | 400 | 500) {
            self.fail(
                Breach::InternalError,
                None,
                format!("{} from {route}", reply.status),
                route,
            );
        } else if step.has_written && !is_dry && reply.status == 404 && step.has_lost_target {
            self.excuse(Limit::NoCompareAndSet, "404 after a write".into());
        } else if step.has_written && (is_dry || reply.is_refused_unsent()) {
            let kind = format!("{route} wrote to Juju and answered {}", reply.status);
            self.fail(Breach::RefusalUntrue, None, kind.clone(), kind);
        }
        let named = self.keys(|key| self.is_named(request, key));
        self.take_in_listing(listed);
        if is_dry || reply.is_refused() {
            for key in self.keys(|key| self.grants[&key].step.takes_above.is_some()) {
                if !self.may_be_exclusive(key.0) {
                    self.require_outside_access(key);
                }
            }
            return;
        }
        self.follow_exclusivity(request, reply);
        for key in self.keys(|_| true) {
            self.follow_claims(request, reply, key);
            self.follow_outside_access(request, reply, key);
        }
        if reply.is_done() {
            self.judge_success(request, reply, named);
        }
    }

    fn follow_exclusivity(&mut self, request: &Request, reply: &Reply) {
        match request.route {
            Route::PutExclusivePolicy(site, _) => {
                self.exclusive
                    .retain(|(one, _)| *one != site || !reply.is_done());
                self.exclusive.push((site, request.caller));
            }
            Route::PutPolicy(site, _) | Route::DeletePolicy(site) if reply.is_accepted() => {
                for key in self.keys(|(one, _)| one == site) {
                    let is_exclusive = self.may_be_exclusive(site);
                    let grant = self.grant(key);
                    if is_exclusive && grant.level < grant.owed {
                        grant.owed = grant.owed.min(protected_level(key));
                    }
                }
                self.exclusive
                    .retain(|holder| *holder != (site, request.caller));
            }
            _ => {}
        }
    }

    fn follow_claims(&mut self, request: &Request, reply: &Reply, key: GrantKey) {
        let (caller, set) = (request.caller, request.set());
        // A target that migrated and was destroyed unseen is recorded only at its old address.
        let is_missed = !self.estate.site(key.0).exists && reply.warns("not-claimed", key.1);
        let is_replaced = self.replaces(request, key) && !is_missed;
        let ends_all = match request.route {
            Route::Revoke(site, user) => self.estate.key(site, user) == key,
            Route::Offboard(user) => self.estate.key(key.0, user) == key,
            _ => false,
        };
        let grant = self.grant(key);
        // Until a raise is done, a refusal can bring the earlier claim back.
        let is_ended = match grant.step.wish {
            Some(_) if reply.passes_over(key.1) => false,
            Some(_) => reply.is_done() && !matches!(request.route, Route::PostGrant(_)),
            None => reply.is_accepted() && is_replaced,
        };
        let is_kept = |terms: &Terms| match (terms.caller, terms.set) == (caller, set) {
            _ if ends_all => !reply.is_accepted(),
            true => !is_ended,
            false => true,
        };
        grant.possible_claims.retain(is_kept);
        grant.predecessors_claims.retain(is_kept);
        grant.possible_claims.extend(grant.step.wish);
        if grant.is_namesake && grant.step.disturbance.is_some() {
            grant.predecessors_claims.extend(grant.step.wish);
        }
        if matches!(request.route, Route::Import(site) if site == key.0)
            && let Some(claim) = grant.claim_of(caller, set)
            && claim.terms.level <= grant.level.max(grant.widest_span().high)
        {
            grant.possible_claims.push(claim.terms);
            grant.is_namesake = false;
        }
        if grant.step.wish.is_some() && grant.claim_of(caller, set).is_some() {
            grant.is_namesake = false;
        }
    }

    fn follow_outside_access(&mut self, request: &Request, reply: &Reply, key: GrantKey) {
        let is_spelled_so = |user| self.estate.key(key.0, user) == key;
        if let Route::LiftBlock(user) = request.route
            && reply.is_accepted()
            && user.eq_ignore_ascii_case(key.1)
        {
            return self.lift_block(key, is_spelled_so(user));
        }
        let grant = &self.grants[&key];
        let Some(kept) = grant.step.takes_above else {
            return;
        };
        let claim = grant.claim_of(request.caller, request.set());
        let is_skipped = matches!(request.route, Route::Import(_))
            && claim.is_some_and(|claim| claim.terms.is_timed);
        let has_claim = claim.is_some() && !is_skipped;
        let is_imported = has_claim && reply.is_done() && !grant.is_hidden;
        let is_certain = match request.route {
            Route::Offboard(user) => reply.is_accepted() && is_spelled_so(user),
            Route::Revoke(..) => reply.is_accepted(),
            Route::Import(_) if has_claim => is_imported,
            _ if request.has(RequestOption::Import) => is_imported,
            _ => return,
        };
        let grant = self.grant(key);
        let last_read = grant.unseen.map_or(0, |span| span.high);
        let taken = grant.widest_span().high.max(last_read).min(key.0.top());
        (grant.covered, grant.owed) = (grant.covered.max(taken), grant.owed.min(kept));
        // The import of a hidden grant takes what it finds, for as long as it is pending.
        let seems_hidden = grant.is_hidden || (key.0.is_controller() && is_external(key.1));
        grant.is_being_revoked |= matches!(request.route, Route::Revoke(..))
            || (request.has(RequestOption::Import) && seems_hidden);
        if matches!(request.route, Route::Offboard(_)) && !reply.complete {
            grant.offboarding = grant
                .offboarding
                .max(Some(grant.widest_span().high.min(key.0.top())));
        }
        if !is_certain {
            return;
        }
        if let Some(limit) = grant.step.disturbance {
            grant.allow(limit, Span::up_to(grant.spared.min(grant.level)));
        } else if grant.unanswered_until.is_none() && !has_claim {
            let spans = grant.leeway.iter_mut();
            spans.for_each(|(_, span)| span.high = span.high.min(kept));
        }
        grant.spared = grant.spared.min(kept);
    }

    /// What the offboarding has not reached by now, it may leave.
    fn lift_block(&mut self, key: GrantKey, is_lifted: bool) {
        // A migration's copy may hold more than the model does by now.
        let is_migrating = self.estate.site(key.0).is_migrating;
        let grant = self.grant(key);
        if let Some(spared) = grant.offboarding {
            let held = if is_migrating { spared } else { grant.level };
            grant.spared = grant.spared.max(spared.min(held));
            grant.circumstances.insert("LiftBlock".into());
            grant.offboarding = grant.offboarding.filter(|_| !is_lifted);
        }
    }
}
