//! Which calls the gateway may accept, and what an accepted one must have done.

use super::{Judgement, Oracle, Request, Sent};
use crate::requests::history::*;
use crate::run::name_of;

impl Oracle {
    /// Gives a decision its request and its person. None if there is nothing to decide on, or for a
    /// lock that would meet outside access, which the other histories judge.
    pub fn aim(&self, call: Call) -> Option<Call> {
        let mut decision = match call {
            Call::Decide(decision) => decision,
            Call::Lock(model, _) if self.outside.keys().any(|one| one.0 == model) => return None,
            _ => return Some(call),
        };
        let fits = |one: &Request| match (decision.aim, decision.verb) {
            (Aim::Anywhere, _) => true,
            (_, Verb::Withdraw) => one.shown.is_open(),
            (Aim::EarlierApprover, _) if one.may_count.is_empty() => false,
            _ => one.shown.state == "waiting",
        };
        let newest_first = (0..self.requests.len()).rev();
        let fitting = Vec::from_iter(newest_first.filter(|&index| fits(&self.requests[index])));
        decision.request = fitting[decision.request.checked_rem(fitting.len())?];
        let request = &self.requests[decision.request];
        let mut people = (0..PEOPLE.len()).map(|turn| (decision.person + turn) % PEOPLE.len());
        let person = people.find(|person| match decision.aim {
            Aim::Anywhere => true,
            Aim::Requester => *person == request.shown.requester(),
            Aim::EarlierApprover => request.may_have(*person),
            Aim::NewApprover => {
                self.may_approve(request.shown.wish, *person) && !request.may_have(*person)
            }
        });
        decision.person = person.unwrap_or(decision.person);
        Some(Call::Decide(decision))
    }

    /// What is not allowed is never accepted. With `is_calm`, what is allowed always is.
    pub(super) fn judge_answer(&mut self, sent: &Sent, is_calm: bool) -> Judgement {
        let (is_allowed, is_due) = match sent.call {
            Call::Ask(wish, _) => (self.may_ask(wish), !self.is_locked_out(wish)),
            Call::Decide(decision) => self.weigh(decision, sent),
            Call::Recall(_) | Call::Lock(..) => (true, true),
            Call::Unlock(model) => (true, self.locks.contains_key(&model)),
            _ => return Ok(()),
        };
        let is_allowed = is_allowed && !self.has_revoked_token(sent.call);
        require!(is_allowed || !sent.is_accepted(), "it accepted {sent:?}");
        let must_accept = is_allowed && is_due && is_calm;
        require!(sent.is_accepted() || !must_accept, "it refused {sent:?}");
        Ok(())
    }

    /// Notes a decision. Tells whether it is allowed, and whether nothing else is in its way.
    fn weigh(&mut self, decision: Decision, sent: &Sent) -> (bool, bool) {
        let (Decision { verb, person, .. }, request) = (decision, &self.requests[decision.request]);
        let (shown, wish) = (&request.shown, request.shown.wish);
        let (is_own, is_approver) = (person == shown.requester(), self.may_approve(wish, person));
        let has_right = match verb {
            Verb::Approve | Verb::Deny => is_approver && shown.state == "waiting",
            Verb::Withdraw => (is_approver || is_own) && shown.is_open(),
        };
        let is_allowed = has_right && !self.has_revoked_token(sent.call);
        let is_locked_out = self.is_locked_out(wish);
        let is_due = verb != Verb::Approve || (self.may_stand(request) && !is_locked_out);
        if verb == Verb::Approve && shown.state == "waiting" {
            let is_stale = |&earlier: &usize| !self.may_approve(wish, earlier);
            let kinds = [
                ("own-approval", is_own),
                ("repeated-approval", request.may_have(person)),
                ("locked-out-approval", is_allowed && is_locked_out),
                ("namesake-approval", is_allowed && request.is_stranded),
                (
                    "recalled-approval",
                    is_allowed && shown.approvers.iter().any(|&one| !request.may_have(one)),
                ),
                (
                    "stale-approval",
                    is_allowed && shown.approvers.iter().any(is_stale),
                ),
            ];
            let met = kinds.into_iter().filter(|kind| kind.1);
            self.counted.extend(met.map(|kind| kind.0.into()));
        }
        let request = &mut self.requests[decision.request];
        if is_allowed && !sent.is_refused() {
            match verb {
                Verb::Approve => request.may_count.insert((person, decision.token)),
                Verb::Deny => request.may_become.insert("denied"),
                Verb::Withdraw => request.may_become.insert("withdrawn"),
            };
        }
        if verb == Verb::Approve && sent.is_accepted() {
            request.must_count.insert(person);
        }
        (is_allowed, is_due)
    }

    /// Takes in a call that the gateway has accepted.
    pub fn accept(&mut self, call: Call) {
        let mut forget = |ends: &dyn Fn(Grant) -> bool| {
            self.direct.retain(|&grant, _| !ends(grant));
            self.outside.retain(|&grant, _| !ends(grant));
        };
        match call {
            Call::Ask(..) | Call::Decide(_) => {}
            Call::Join(group, person, is_timed) => {
                let end = if is_timed { self.now + TTL } else { u64::MAX };
                self.members.insert((group, person), end);
            }
            Call::Leave(group, person) => _ = self.members.remove(&(group, person)),
            Call::Claim(grant, level) => _ = self.direct.insert(grant, level),
            Call::Revoke(revoked) => forget(&|grant| grant == revoked),
            Call::Offboard(person) => {
                forget(&|(_, of)| of == person);
                self.blocked.insert(person);
                self.members.retain(|&(_, of), _| of != person);
            }
            Call::Unblock(person) => _ = self.blocked.remove(&person),
            Call::Recall(person) => _ = self.revoked_tokens.insert((person, Token::Second)),
            Call::Lock(model, allowed) => _ = self.locks.insert(model, allowed),
            Call::Unlock(model) => _ = self.locks.remove(&model),
        }
    }

    /// An accepted call has done what it says, so racing decisions have one outcome.
    pub(super) fn judge_effect(&mut self, sent: &Sent) -> Judgement {
        let mut all = self.requests.iter().map(|one| &one.shown);
        let is_done = match sent.call {
            Call::Decide(Decision {
                verb: Verb::Deny, ..
            }) => all.any(|one| one.id == sent.id && one.state == "denied"),
            Call::Decide(Decision {
                verb: Verb::Withdraw,
                ..
            }) => all.any(|one| one.id == sent.id && one.state == "withdrawn"),
            Call::Ask(..) | Call::Decide(_) => all.any(|one| {
                one.id == sent.id && (sent.state != "granted" || one.expires_at.is_some())
            }),
            Call::Revoke(grant) => !self.granted().any(|wish| wish.grant == grant),
            Call::Lock(..) => !self.granted().any(|wish| self.is_locked_out(wish)),
            Call::Offboard(person) => !all.any(|one| one.requester() == person && one.is_open()),
            Call::Join(..)
            | Call::Leave(..)
            | Call::Claim(..)
            | Call::Unblock(_)
            | Call::Recall(_)
            | Call::Unlock(_) => true,
        };
        require!(is_done, "the requests do not show {sent:?}");
        self.counted.push(match sent.call {
            Call::Decide(decision) => name_of(&decision.verb),
            call => name_of(&call),
        });
        Ok(())
    }
}
