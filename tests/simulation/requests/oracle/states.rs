//! Which states a request may come to, and the claim that goes with each.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::{Claim, Judgement, Oracle, Request, Sent, Shown};
use crate::requests::history::*;

impl Oracle {
    /// Notes what may end each request, and whose approval need no longer count.
    pub(super) fn note_causes(&mut self, sent: &[Sent]) {
        let mut requests = std::mem::take(&mut self.requests);
        for request in &mut requests {
            let wish = request.shown.wish;
            let ends_it = |one: &Sent| match one.call {
                Call::Revoke(grant) => grant == wish.grant,
                Call::Offboard(person) => person == wish.grant.1,
                Call::Leave(group, person) => {
                    (group, person) == (ENTITLEMENTS[wish.entitlement].1, wish.grant.1)
                }
                Call::Recall(person) => {
                    (person, Token::Second) == (wish.grant.1, request.asked_with)
                        && request.shown.state == "waiting"
                }
                Call::Lock(model, allowed) => model == wish.grant.0 && allowed != wish.entitlement,
                _ => false,
            };
            if !self.may_stand(request) || sent.iter().any(ends_it) {
                request.may_become.insert("ended");
            }
            if request.is_stranded {
                request.may_become.insert("failed");
            }
            let voids = |one: &Sent, approver| match one.call {
                Call::Offboard(person) => person == approver,
                Call::Leave(group, person) => {
                    (group, person) == (ENTITLEMENTS[wish.entitlement].2, approver)
                }
                Call::Recall(person) => {
                    person == approver && request.may_count.contains(&(person, Token::Second))
                }
                _ => false,
            };
            request.must_count.retain(|&person| {
                self.may_approve(wish, person) && !sent.iter().any(|one| voids(one, person))
            });
            request.may_count = &request.may_count - &self.revoked_tokens;
        }
        self.requests = requests;
    }

    /// The request's position. A new one must have been asked for just now.
    fn find(&mut self, shown: &Shown, sent: &[Sent]) -> Result<usize, String> {
        if let Some(index) = self
            .requests
            .iter()
            .position(|one| one.shown.id == shown.id)
        {
            return Ok(index);
        }
        let mut heard = sent.iter().filter(|one| !one.is_refused());
        let asked_with = heard.find_map(|one| match one.call {
            Call::Ask(wish, token) if wish == shown.wish => Some(token),
            _ => None,
        });
        let is_possible = self.may_ask(shown.wish) && !self.is_locked_out(shown.wish);
        let Some(asked_with) = asked_with.filter(|_| is_possible) else {
            return Err(format!("nobody could ask for {shown:?}"));
        };
        let mut earlier = self.requests.iter().filter(|one| !one.is_stranded);
        let is_twin = earlier.any(|one| one.shown.wish == shown.wish && one.shown.is_open());
        require!(!is_twin, "one is already open for the same as {shown:?}");
        self.requests.push(Request {
            shown: Shown {
                state: "waiting".into(),
                expires_at: None,
                ..shown.clone()
            },
            deadline: self.now + LAPSE,
            asked_with,
            is_stranded: false,
            may_count: BTreeSet::new(),
            must_count: BTreeSet::new(),
            may_become: BTreeSet::new(),
        });
        Ok(self.requests.len() - 1)
    }

    /// Judges a request's move from how it was last seen.
    pub(super) fn follow(&mut self, shown: Shown, sent: &[Sent], time: DateTime<Utc>) -> Judgement {
        let index = self.find(&shown, sent)?;
        let before = self.requests[index].shown.clone();
        if !before.is_open() {
            require!(shown == before, "{before:?} was over, and became {shown:?}");
            return Ok(());
        }
        match (before.expires_at, shown.expires_at) {
            (None, Some(end)) => {
                // A lock that lets it in may have come first.
                let Wish {
                    entitlement, grant, ..
                } = shown.wish;
                let lets_in = |one: &Sent| matches!(one.call, Call::Lock(on, allowed) if (on, allowed) == (grant.0, entitlement));
                let is_open_to_it = !self.is_locked_out(shown.wish) || sent.iter().any(lets_in);
                require!(is_open_to_it, "{shown:?} was granted on a locked model");
                self.judge_granting(index, &shown, (end - time).num_seconds())?;
            }
            (old, new) => require!(old == new, "the end of {before:?} moved to {new:?}"),
        }
        let request = &mut self.requests[index];
        let (is_late, was_granted) = (request.deadline <= self.now, shown.expires_at.is_some());
        let has_cause = request.may_become.contains(&*shown.state);
        let is_right = match &*shown.state {
            "waiting" => {
                !is_late && !was_granted && request.must_count.len() < shown.wish.entitlement
            }
            "granted" => !is_late && was_granted,
            "lapsed" => is_late && !was_granted,
            "denied" => has_cause && !was_granted,
            "withdrawn" => has_cause,
            "ended" => has_cause || (is_late && was_granted),
            "failed" => has_cause || self.is_troubled,
            _ => false,
        };
        require!(
            is_right && shown.wish == before.wish,
            "{before:?} should not now be {shown:?}"
        );
        if shown.state != before.state {
            self.counted.push(shown.state.clone());
        }
        request.shown = shown;
        Ok(())
    }

    fn judge_granting(&mut self, index: usize, shown: &Shown, seconds_left: i64) -> Judgement {
        let (request, wish) = (&self.requests[index], shown.wish);
        let needed = wish.entitlement;
        let is_valid = |&one: &usize| request.may_have(one) && self.may_approve(wish, one);
        let valid = BTreeSet::from_iter(shown.approvers.iter().copied().filter(is_valid));
        require!(
            valid.len() >= needed && valid.len() == shown.approvers.len(),
            "{shown:?} was granted with the valid approvals of {valid:?}"
        );
        require!(
            self.may_stand(request),
            "{shown:?} was granted, though it could no longer be"
        );
        require!(
            self.now < request.deadline,
            "{shown:?} was granted once lapsed"
        );
        // The clock also runs while a step does.
        let is_whole = (TTL as i64 - 60..=TTL as i64).contains(&seconds_left);
        require!(is_whole, "{shown:?} was granted for {seconds_left}s");
        self.requests[index].deadline = self.now + TTL;
        self.raise_ceiling(wish.grant, wish.level);
        self.counted.push(format!("granted-by-{needed}"));
        Ok(())
    }

    /// A granted request has its one claim, and there is no other.
    pub(super) fn judge_claims(&self, claims: &[Claim]) -> Judgement {
        let mut others = Vec::from_iter(claims);
        for Request {
            shown, deadline, ..
        } in &self.requests
        {
            let own = Claim {
                set: shown.id.clone(),
                wish: shown.wish,
                expires_at: shown.expires_at,
            };
            let position = others.iter().position(|&claim| *claim == own);
            let is_granted = shown.state == "granted";
            require!(
                position.is_some() || !is_granted,
                "{shown:?} lacks its claim in {claims:?}"
            );
            // An expired claim is listed until a job gets to it.
            let has_expired = shown.expires_at.is_some() && *deadline <= self.now;
            let may_linger = shown.state == "ended" && has_expired && self.is_troubled;
            if let Some(position) = position.filter(|_| is_granted || may_linger) {
                others.remove(position);
            }
        }
        require!(others.is_empty(), "no granted request has {others:?}");
        Ok(())
    }
}
