//! What may become of each request, by who has asked and decided, and what each person should hold.
//!
//! Where a call had no answer, or raced another, the gateway says what happened, and the oracle
//! whether that was allowed.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::history::*;
use crate::run::name_of;

pub type Judgement = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($otherwise:tt)+) => {
        if !$holds {
            return Err(format!($($otherwise)+));
        }
    };
}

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
    /// Whose valid approval may have been recorded.
    may_count: BTreeSet<usize>,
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
    fn is_accepted(&self) -> bool {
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

    pub fn level(&self, grant: Grant) -> Level {
        let shown = self.requests.iter().map(|one| &one.shown);
        let granted = shown.filter(|one| one.wish.grant == grant && one.state == "granted");
        let others = [&self.outside, &self.direct].map(|by| by.get(&grant).copied());
        let levels = granted.map(|one| one.wish.level);
        levels
            .chain(others.into_iter().flatten())
            .max()
            .unwrap_or(0)
    }

    /// Gives a decision its request and its person. None if there is nothing to decide on.
    pub fn aim(&self, call: Call) -> Option<Call> {
        let Call::Decide(mut decision) = call else {
            return Some(call);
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
            Aim::EarlierApprover => request.may_count.contains(person),
            Aim::NewApprover => {
                self.may_approve(request.shown.wish, *person) && !request.may_count.contains(person)
            }
        });
        decision.person = person.unwrap_or(decision.person);
        Some(Call::Decide(decision))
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

    /// What is not allowed is never accepted. With `is_calm`, what is allowed always is.
    fn judge_answer(&mut self, sent: &Sent, is_calm: bool) -> Judgement {
        let (is_allowed, is_due) = match sent.call {
            Call::Ask(wish, _) => (self.may_ask(wish), true),
            Call::Decide(decision) => self.weigh(decision, sent),
            _ => return Ok(()),
        };
        require!(is_allowed || !sent.is_accepted(), "it accepted {sent:?}");
        let must_accept = is_allowed && is_due && is_calm;
        require!(sent.is_accepted() || !must_accept, "it refused {sent:?}");
        Ok(())
    }

    /// Notes a decision. Tells whether it is allowed, and whether the request can still stand.
    fn weigh(&mut self, decision: Decision, sent: &Sent) -> (bool, bool) {
        let (Decision { verb, person, .. }, request) = (decision, &self.requests[decision.request]);
        let (shown, wish) = (&request.shown, request.shown.wish);
        let (is_own, is_approver) = (person == shown.requester(), self.may_approve(wish, person));
        let is_allowed = match verb {
            Verb::Approve | Verb::Deny => is_approver && shown.state == "waiting",
            Verb::Withdraw => (is_approver || is_own) && shown.is_open(),
        };
        if verb == Verb::Approve && shown.state == "waiting" {
            let is_stale = |&earlier: &usize| !self.may_approve(wish, earlier);
            let kinds = [
                ("own-approval", is_own),
                ("repeated-approval", request.may_count.contains(&person)),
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
                Verb::Approve => request.may_count.insert(person),
                Verb::Deny => request.may_become.insert("denied"),
                Verb::Withdraw => request.may_become.insert("withdrawn"),
            };
        }
        if verb == Verb::Approve && sent.is_accepted() {
            request.must_count.insert(person);
        }
        (is_allowed, self.may_ask(wish))
    }

    /// Notes what may end each request, and whose approval need no longer count.
    fn note_causes(&mut self, sent: &[Sent]) {
        let mut requests = std::mem::take(&mut self.requests);
        for request in &mut requests {
            let wish = request.shown.wish;
            let ends_it = |one: &Sent| match one.call {
                Call::Revoke(grant) => grant == wish.grant,
                Call::Offboard(person) => person == wish.grant.1,
                Call::Leave(group, person) => {
                    (group, person) == (ENTITLEMENTS[wish.entitlement].1, wish.grant.1)
                }
                _ => false,
            };
            if !self.may_ask(wish) || sent.iter().any(ends_it) {
                request.may_become.insert("ended");
            }
            let counts = |&person: &usize| self.may_approve(wish, person);
            request.must_count.retain(counts);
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
        let asks = |one: &Sent| matches!(one.call, Call::Ask(wish, _) if wish == shown.wish);
        let is_asked = sent.iter().any(|one| asks(one) && !one.is_refused());
        require!(
            is_asked && self.may_ask(shown.wish),
            "nobody eligible asked for {shown:?}"
        );
        let mut earlier = self.requests.iter().map(|one| &one.shown);
        let is_twin = earlier.any(|one| one.wish == shown.wish && one.is_open());
        require!(!is_twin, "one is already open for the same as {shown:?}");
        self.requests.push(Request {
            shown: Shown {
                state: "waiting".into(),
                expires_at: None,
                ..shown.clone()
            },
            deadline: self.now + LAPSE,
            may_count: BTreeSet::new(),
            must_count: BTreeSet::new(),
            may_become: BTreeSet::new(),
        });
        Ok(self.requests.len() - 1)
    }

    /// Judges a request's move from how it was last seen.
    fn follow(&mut self, shown: Shown, sent: &[Sent], time: DateTime<Utc>) -> Judgement {
        let index = self.find(&shown, sent)?;
        let before = self.requests[index].shown.clone();
        if !before.is_open() {
            require!(shown == before, "{before:?} was over, and became {shown:?}");
            return Ok(());
        }
        match (before.expires_at, shown.expires_at) {
            (None, Some(end)) => self.judge_granting(index, &shown, (end - time).num_seconds())?,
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
            "failed" => self.is_troubled,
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
        let is_valid =
            |&one: &usize| request.may_count.contains(&one) && self.may_approve(wish, one);
        let valid = BTreeSet::from_iter(shown.approvers.iter().copied().filter(is_valid));
        require!(
            valid.len() >= needed && valid.len() == shown.approvers.len(),
            "{shown:?} was granted with the valid approvals of {valid:?}"
        );
        require!(
            self.may_ask(wish),
            "{shown:?} was granted to someone not eligible"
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
        }
    }

    /// An accepted call has done what it says, so racing decisions have one outcome.
    fn judge_effect(&mut self, sent: &Sent) -> Judgement {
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
            Call::Revoke(grant) => {
                !all.any(|one| one.wish.grant == grant && one.state == "granted")
            }
            Call::Offboard(person) => !all.any(|one| one.requester() == person && one.is_open()),
            Call::Join(..) | Call::Leave(..) | Call::Claim(..) | Call::Unblock(_) => true,
        };
        require!(is_done, "the requests do not show {sent:?}");
        self.counted.push(match sent.call {
            Call::Decide(decision) => name_of(&decision.verb),
            call => name_of(&call),
        });
        Ok(())
    }

    /// A granted request has its one claim, and there is no other.
    fn judge_claims(&self, claims: &[Claim]) -> Judgement {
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

    /// Once the jobs have run, only the eligible have open requests, and each holds just their due.
    pub fn judge_rest(&mut self, held: impl Fn(Grant) -> Level) -> Judgement {
        for Request { shown, .. } in &self.requests {
            let may_stand = !shown.is_open() || self.may_ask(shown.wish);
            require!(may_stand, "{shown:?} is of someone no longer eligible");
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
