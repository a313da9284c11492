//! Who gave each relation, from what was done by hand, asked and answered. It shares no code with
//! the gateway, and takes from it only the list of claims, which `judge` holds to the answers.

mod access;
mod judge;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use juju_access_gateway::simulator::{Call, RelationChange};

use super::history::*;
use crate::support::{Dialect, Fault, Simulator};
pub use access::Allowed;

const OUTAGES: [Outage; 3] = [Outage::OpenFga, Outage::Database, Outage::Controller];

#[derive(Default)]
pub struct Verdict {
    pub failure: Option<String>,
    pub log: Vec<String>,
    pub ingredients: Vec<String>,
    /// The limits of docs/ownership.md under which a relation's giver was left open.
    pub excuses: Vec<&'static str>,
    /// How many levels `GET /v1/access` was held to.
    pub comparisons: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    key: Key,
    manager: String,
    set: String,
    rank: Rank,
    is_timed: bool,
}

/// A relation that a call removed.
struct Removal {
    relation: Relation,
    was_given: bool,
    left: Rank,
}

/// What has happened in the work under way.
#[derive(Default)]
struct Turn {
    takes: Vec<Key>,
    removals: Vec<Removal>,
    writes: usize,
    had_event: bool,
    was_troubled: bool,
    was_exclusive: BTreeSet<Site>,
}

#[derive(Default)]
struct Beliefs {
    /// Someone else gave these, and the gateway has every means to know it.
    given: BTreeSet<Relation>,
    /// Either may have given these.
    open: BTreeSet<Relation>,
    /// What the gateway has been asked for, or has sent.
    touched: BTreeSet<Relation>,
    /// Taken from others by an offboarding that has not finished.
    swept: BTreeSet<Relation>,
    /// Removed by hand since the gateway last read everything.
    removed_unseen: BTreeSet<Relation>,
    /// A revoke may still be unfinished.
    revoking: BTreeSet<Key>,
    /// Something took a relation that a claim needs, or refused to put it back.
    drifted: BTreeSet<Key>,
    imported: BTreeSet<Key>,
    exclusive: BTreeSet<Site>,
    /// No longer exclusive, but a call from when they were may still land.
    leaving_exclusivity: BTreeSet<Site>,
    remade: BTreeSet<Site>,
    members: BTreeSet<User>,
    claims: BTreeSet<Claim>,
    pending: BTreeSet<Key>,
    /// Since the last rest, a call has gone wrong or work has been left unfinished.
    is_troubled: bool,
}

pub struct Oracle {
    pub jaas: Simulator,
    pub verdict: Verdict,
    pub is_landing_late: bool,
    uuids: BTreeMap<Site, String>,
    beliefs: Beliefs,
    turn: Option<Turn>,
}

impl Oracle {
    pub async fn new(history: &History) -> Self {
        let jaas = Simulator::start(Dialect::Jaas).await.unwrap();
        jaas.record_calls(false);
        jaas.refuse_repeats(history.refuses_repeats);
        jaas.add_model(OWNER, "db");
        jaas.add_cloud("lab");
        jaas.add_group_or_role("group-support");
        let uuids = BTreeMap::from([(Site::Cloud, "lab".into()), (Site::Jaas, jaas.uuid())]);
        let mut oracle = Self {
            jaas,
            verdict: Verdict::default(),
            is_landing_late: false,
            uuids,
            beliefs: Beliefs::default(),
            turn: None,
        };
        Site::ALL.into_iter().for_each(|site| oracle.make(site));
        for number in (0..110).filter(|_| history.is_crowded) {
            oracle.jaas.set_tuple(
                &format!("idpgroup-g{number}#member reader model-{OWNER}/m0"),
                true,
            );
        }
        let History {
            repair,
            refuses_repeats,
            is_crowded,
            ..
        } = history;
        oracle.verdict.log.push(format!(
            "repair {repair}, refuses repeats {refuses_repeats}, crowded {is_crowded}"
        ));
        oracle
    }

    fn make(&mut self, site: Site) {
        let uuid = match site {
            Site::Model(number) => self.jaas.add_model(OWNER, &format!("m{number}")),
            Site::Offer => self.jaas.add_offer(&format!("{OWNER}/db.postgresql")),
            Site::Cloud | Site::Jaas => return,
        };
        if site == Site::Model(0) {
            self.jaas
                .set_tuple(&format!("group-support#member reader model-{uuid}"), true);
        }
        self.uuids.insert(site, uuid);
    }

    /// Logs it, and counts it under its first word.
    fn note(&mut self, what: impl Debug) {
        let text = format!("{what:?}");
        let word = text
            .split(|c: char| !c.is_alphabetic())
            .find(|word| !word.is_empty());
        self.verdict.ingredients.extend(word.map(String::from));
        self.verdict.log.push(text);
    }

    fn fail(&mut self, why: String) {
        self.verdict.log.push(format!("WRONG: {why}"));
        self.verdict.failure.get_or_insert(why);
    }

    fn held(&self, (site, user): Key) -> BTreeSet<Rank> {
        let levels = self.jaas.relations(&site.target().place, user);
        levels.into_iter().map(|level| site.rank(level)).collect()
    }

    fn level(&self, key: Key) -> Rank {
        self.held(key).last().copied().unwrap_or(0)
    }

    fn claimed(&self, key: Key) -> Rank {
        let claims = self.beliefs.claims.iter().filter(|claim| claim.key == key);
        claims.map(|claim| claim.rank).max().unwrap_or(0)
    }

    pub fn happen(&mut self, event: Event) {
        self.note(event);
        self.turn.iter_mut().for_each(|turn| turn.had_event = true);
        match event {
            Event::Relate(relation, is_held) => self.relate(relation, is_held),
            Event::Remake(site) => {
                self.jaas.destroy(&site.target().place);
                self.make(site);
                let beliefs = &mut self.beliefs;
                for relations in [&mut beliefs.given, &mut beliefs.open, &mut beliefs.swept] {
                    relations.retain(|((at, _), _)| *at != site);
                }
                beliefs.claims.retain(|claim| claim.key.0 != site);
                beliefs.remade.insert(site);
                // The work under way may go on with either target.
                beliefs.is_troubled |= self.turn.is_some();
            }
            Event::Join(user, is_member) => {
                self.jaas
                    .set_tuple(&format!("user-{user} member group-support"), is_member);
                self.beliefs.members.retain(|member| *member != user);
                self.beliefs.members.extend(is_member.then_some(user));
            }
            Event::Down(part) => {
                self.jaas.set_outage(part, true);
                self.beliefs.is_troubled = true;
            }
            Event::Up => OUTAGES
                .into_iter()
                .for_each(|part| self.jaas.set_outage(part, false)),
            Event::LandLate => self.is_landing_late = true,
        }
    }

    fn relate(&mut self, relation @ (key @ (site, user), rank): Relation, is_held: bool) {
        if self.held(key).contains(&rank) == is_held {
            return;
        }
        self.jaas
            .set_relation(&site.target().place, user, site.level(rank), is_held);
        let (claimed, beliefs) = (self.claimed(key), &mut self.beliefs);
        if !is_held {
            beliefs.open.remove(&relation);
            beliefs.drifted.insert(key);
            if !beliefs.given.remove(&relation) || self.turn.is_some() {
                beliefs.removed_unseen.insert(relation);
            }
            return;
        }
        let is_taken = self
            .turn
            .as_ref()
            .is_some_and(|turn| turn.takes.contains(&key));
        let is_racing =
            (self.turn.is_some() || beliefs.is_troubled) && beliefs.touched.contains(&relation);
        let excuse = match () {
            () if beliefs.removed_unseen.contains(&relation) => "UndoneUnseen",
            () if is_racing || is_taken || beliefs.revoking.contains(&key) => "NoCompareAndSet",
            () => {
                beliefs.given.insert(relation);
                self.verdict
                    .ingredients
                    .extend((rank < claimed).then(|| "HandGrantBelowClaim".into()));
                return;
            }
        };
        beliefs.open.insert(relation);
        self.verdict.excuses.push(excuse);
    }

    pub fn begin(&mut self, work: &Work) {
        let mut turn = Turn {
            was_troubled: self.beliefs.is_troubled,
            was_exclusive: self.beliefs.exclusive.clone(),
            ..Turn::default()
        };
        match work {
            Work::Request(request) => {
                let Request {
                    caller,
                    route,
                    imports,
                    is_dry_run,
                } = request;
                self.note(format_args!(
                    "{route:?} by {caller}, imports {imports}, dry run {is_dry_run}"
                ));
                turn.takes = request.takes();
                let wished = request.wishes().iter().map(|wish| (wish.key, wish.rank));
                self.beliefs.touched.extend(wished.filter(|_| !is_dry_run));
                if let (Route::Policy(site, _, true), false) = (route, is_dry_run) {
                    self.beliefs.exclusive.insert(*site);
                    self.beliefs.leaving_exclusivity.remove(site);
                }
            }
            work => self.note(work),
        }
        self.turn = Some(turn);
    }

    /// A call has arrived, and is about to meet this mishap.
    pub fn hear(&mut self, call: &Call, mishap: Option<&Mishap>) {
        let tuples = call.params["tuples"].as_array().filter(|_| call.is_write());
        self.turn
            .iter_mut()
            .for_each(|turn| turn.writes += usize::from(call.is_write()));
        let is_refused = mishap.is_some_and(|one| matches!(one.fault, Fault::Fail { .. }));
        for tuple in tuples.into_iter().flatten() {
            let [holder, relation, target] =
                ["object", "relation", "target_object"].map(|key| tuple[key].as_str().unwrap());
            let Some(user) = USERS
                .into_iter()
                .find(|user| holder.strip_prefix("user-") == Some(user))
            else {
                return self.fail(format!("a bystander's tuple is written: {tuple}"));
            };
            let site = self.uuids.iter().find(|(_, uuid)| target.ends_with(*uuid));
            let Some((&site, _)) = site else { continue };
            self.verdict
                .log
                .push(format!("    {} {user} {relation} {site:?}", call.method));
            let is_new = self
                .beliefs
                .touched
                .insert(((site, user), site.rank(relation)));
            if is_new
                && call.method == "AddRelation"
                && !self.beliefs.drifted.contains(&(site, user))
            {
                self.fail(format!("nobody asked for {tuple}"));
            }
            // Only a raise that mends a late removal, or follows one that was left pending, can be lost so.
            if is_refused && self.beliefs.is_troubled && call.method == "AddRelation" {
                self.beliefs.drifted.insert((site, user));
            }
        }
        if let Some(Mishap {
            fault, is_crash, ..
        }) = mishap
        {
            self.note(format_args!("    {fault:?} at {}", call.method));
            is_crash.then(|| self.note(format_args!("    Crash")));
            self.beliefs.is_troubled |= *is_crash || !matches!(fault, Fault::None);
        }
    }

    /// A call has changed a relation.
    pub fn see(&mut self, change: &RelationChange) {
        let site = Site::ALL
            .into_iter()
            .find(|site| site.target().place == change.place);
        let user = USERS.into_iter().find(|user| *user == change.user);
        let Some(key @ (site, _)) = site.zip(user).filter(|_| !change.is_added) else {
            return;
        };
        let relation = (key, site.rank(change.level));
        self.beliefs.open.remove(&relation);
        let removal = Removal {
            relation,
            was_given: self.beliefs.given.remove(&relation),
            left: self.level(key),
        };
        match &mut self.turn {
            Some(turn) if !self.is_landing_late => turn.removals.push(removal),
            turn => {
                let is_taken = turn.as_ref().is_some_and(|turn| turn.takes.contains(&key));
                if removal.was_given && !is_taken && !self.beliefs.exclusive.contains(&site) {
                    self.fail(format!(
                        "a late call removed {relation:?}, which someone else gave"
                    ));
                }
            }
        }
    }
}
