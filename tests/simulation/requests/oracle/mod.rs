//! What may become of each request, by who has asked and decided, and what each person should hold.
//!
//! Where a call had no answer, or raced another, the gateway says what happened, and the oracle
//! whether that was allowed.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::history::*;

pub type Judgement = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($otherwise:tt)+) => {
        if !$holds {
            return Err(format!($($otherwise)+));
        }
    };
}

mod calls;
mod states;

#[derive(Debug)]
pub struct Sent {
    pub call: Call,
    /// Zero if no answer came.
    pub status: u16,
    /// Of the request in the answer.
    pub id: String,
    pub state: String,
    /// Of the problem in the answer.
    pub code: String,
    pub detail: String,
}

/// A request, as the API shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub id: String,
    pub wish: Wish,
    pub state: String,
    pub approvers: Vec<usize>,
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(Debug, PartialEq)]
pub struct Claim {
    pub set: String,
    pub wish: Wish,
    pub expires_at: Option<DateTime<Utc>>,
}

struct Request {
    /// When it was last seen.
    shown: Shown,
    /// When it lapses or, once granted, expires.
    deadline: u64,
    asked_with: Token,
    /// Its model has been destroyed.
    is_stranded: bool,
    /// Whose valid approval may have been recorded, and under which token.
    may_count: BTreeSet<(usize, Token)>,
    /// Whose was accepted, and who have been approvers ever since.
    must_count: BTreeSet<usize>,
    /// The closed states for which it has been given cause.
    may_become: BTreeSet<&'static str>,
}

#[derive(Default)]
pub struct Oracle {
    pub now: u64,
    /// The end of each membership, by the group and the person.
    members: BTreeMap<(usize, usize), u64>,
    blocked: BTreeSet<usize>,
    revoked_tokens: BTreeSet<(usize, Token)>,
    /// The one entitlement that each locked model allows.
    locks: BTreeMap<usize, usize>,
    direct: BTreeMap<Grant, Level>,
    pub outside: BTreeMap<Grant, Level>,
    requests: Vec<Request>,
    /// The most that each grant has been due since the last rest.
    pub ceilings: BTreeMap<Grant, Level>,
    /// Since the last rest, Juju has had a fault or been down.
    pub is_troubled: bool,
    pub counted: Vec<String>,
}

impl Sent {
    pub fn is_accepted(&self) -> bool {
        self.status / 100 == 2
    }

    /// By the gateway, with nothing recorded. Juju's refusal comes after the decision.
    fn is_refused(&self) -> bool {
        matches!(self.status, 400..=499 | 503) && self.code != "juju-refused"
    }
}

impl Shown {
    fn is_open(&self) -> bool {
        self.state == "waiting" || self.state == "granted"
    }

    fn requester(&self) -> usize {
        self.wish.grant.1
    }
}

impl Request {
    fn may_have(&self, approver: usize) -> bool {
        self.may_count.iter().any(|one| one.0 == approver)
    }

    fn gives_access(&self) -> bool {
        self.shown.state == "granted" && !self.is_stranded
    }
}

pub fn grants() -> impl Iterator<Item = Grant> {
    (0..MODELS.len()).flat_map(|model| (0..PEOPLE.len()).map(move |person| (model, person)))
}

impl Oracle {
    pub fn id(&self, request: usize) -> &str {
        &self.requests[request].shown.id
    }

    fn is_member(&self, group: usize, person: usize) -> bool {
        let end = self.members.get(&(group, person));
        end.is_some_and(|&end| self.now < end) && !self.blocked.contains(&person)
    }

    fn may_ask(&self, wish: Wish) -> bool {
        self.is_member(ENTITLEMENTS[wish.entitlement].1, wish.grant.1)
    }

    fn may_approve(&self, wish: Wish, person: usize) -> bool {
        person != wish.grant.1 && self.is_member(ENTITLEMENTS[wish.entitlement].2, person)
    }

    fn is_locked_out(&self, wish: Wish) -> bool {
        let allowed = self.locks.get(&wish.grant.0);
        allowed.is_some_and(|&allowed| allowed != wish.entitlement)
    }

    pub fn has_revoked_token(&self, call: Call) -> bool {
        self.revoked_tokens.contains(&match call {
            Call::Ask(wish, token) => (wish.grant.1, token),
            Call::Decide(decision) => (decision.person, decision.token),
            _ => return false,
        })
    }

    /// A revoked token ends only a request that still waits.
    fn may_stand(&self, request: &Request) -> bool {
        let (shown, token) = (&request.shown, request.asked_with);
        let is_recalled = self.has_revoked_token(Call::Ask(shown.wish, token));
        self.may_ask(shown.wish)
            && !request.is_stranded
            && !(is_recalled && shown.state == "waiting")
    }

    /// Nothing of a model passes to its namesake.
    pub fn remake(&mut self, model: usize) {
        for request in &mut self.requests {
            request.is_stranded |= request.shown.wish.grant.0 == model;
        }
        self.locks.remove(&model);
        for levels in [&mut self.direct, &mut self.outside, &mut self.ceilings] {
            levels.retain(|grant, _| grant.0 != model);
        }
    }

    fn granted(&self) -> impl Iterator<Item = Wish> {
        let granted = self.requests.iter().filter(|one| one.gives_access());
        granted.map(|one| one.shown.wish)
    }

    pub fn level(&self, grant: Grant) -> Level {
        let granted = self.granted().filter(|wish| wish.grant == grant);
        let others = [&self.outside, &self.direct].map(|by| by.get(&grant).copied());
        let levels = granted.map(|wish| wish.level);
        levels
            .chain(others.into_iter().flatten())
            .max()
            .unwrap_or(0)
    }

    /// Judges one step: the calls that were sent together, and what the API showed afterwards.
    pub fn judge(
        &mut self,
        sent: &[Sent],
        (shown, claims): (Vec<Shown>, Vec<Claim>),
        time: DateTime<Utc>,
    ) -> Judgement {
        // A decision that races a removal may come first, so rights are judged as they were before.
        for one in sent {
            self.judge_answer(one, sent.len() == 1 && !self.is_troubled)?;
        }
        self.note_causes(sent);
        let count = shown.len();
        for one in shown {
            self.follow(one, sent, time)?;
        }
        require!(count == self.requests.len(), "a request has vanished");
        for one in sent.iter().filter(|one| one.is_accepted()) {
            self.accept(one.call);
            self.judge_effect(one)?;
        }
        self.note_causes(&[]);
        for grant in grants() {
            self.raise_ceiling(grant, self.level(grant));
        }
        self.judge_claims(&claims)
    }

    fn raise_ceiling(&mut self, grant: Grant, level: Level) {
        let ceiling = self.ceilings.entry(grant).or_default();
        *ceiling = level.max(*ceiling);
    }

    /// Once the jobs have run, no request is open that cannot stand, and each holds just their due.
    pub fn judge_rest(&mut self, held: impl Fn(Grant) -> Level) -> Judgement {
        for request @ Request { shown, .. } in &self.requests {
            let is_right = !shown.is_open() || self.may_stand(request);
            require!(is_right, "{shown:?} can no longer stand");
        }
        for grant in grants() {
            let (held, due) = (held(grant), self.level(grant));
            require!(
                held == due,
                "{grant:?} is at {held}, and should be at {due}"
            );
            self.ceilings.insert(grant, due);
        }
        Ok(())
    }

    /// Nobody is raised past what they have been due, or lowered below what they were given by hand.
    pub fn judge_move(&self, grant: Grant, level: Level) -> Judgement {
        let range = self.outside.get(&grant).copied().unwrap_or(0)..=self.ceilings[&grant];
        require!(
            range.contains(&level),
            "{grant:?} was moved to {level}, outside {range:?}"
        );
        Ok(())
    }
}
