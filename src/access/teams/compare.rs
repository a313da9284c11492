//! From what a document implies, and the claims that its set has, to the changes that are needed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::expansion::{Implications, Implied, Walk};
use super::{Accounts, Document, Expansion, Match, Matches};
use crate::access::{
    Capabilities, Caution, Code, ControllerName, Culprit, Declared, Error, FoldedName, Gravity,
    Holder, Kind, Target, TargetKey, TargetRecord, Terms, Time, UserName, Warning, Wish, rights,
};

/// As many skipped grants as are kept of one controller, or of a set.
const MOST_SKIPPED: usize = 10_000;

/// One claim of the set.
#[derive(Clone, Debug)]
pub struct Held {
    pub terms: Terms,
    pub created_at: Time,
    /// It was made for an earlier user or cloud of the same name.
    pub is_stale: bool,
}

/// What the ledger has of a set, and of the targets that concern it.
#[derive(Debug, Default)]
pub struct Holdings {
    pub records: HashMap<TargetKey, TargetRecord>,
    pub claims: HashMap<TargetKey, BTreeMap<UserName, Held>>,
    /// The grants whose claim an admin has ended.
    pub revoked: HashMap<TargetKey, BTreeSet<UserName>>,
    /// The grants on which work of the set is unfinished.
    pub unfinished: HashMap<TargetKey, BTreeSet<UserName>>,
    pub blocked: HashMap<FoldedName, Vec<UserName>>,
}

/// How many more claims the set may have. Its controllers share it.
pub struct Room(AtomicUsize);

pub struct Comparison<'a> {
    pub holder: &'a Holder,
    pub expansion: &'a Expansion<'a>,
    pub matches: &'a Matches,
    pub holdings: &'a Holdings,
    /// Only removals go on.
    pub is_frozen: bool,
    /// The work at hand is that of a PUT or a DELETE.
    pub is_applying: bool,
}

/// What one controller's targets need.
#[derive(Debug, Default)]
pub struct Difference {
    pub changes: Vec<(Target, Declared)>,
    pub skipped: Vec<Warning>,
    /// What a PUT is refused for, and later expansion skips.
    pub objections: Vec<Culprit>,
    /// Revoked grants that are no longer implied, and so may be given again.
    pub pardoned: Vec<(TargetKey, UserName)>,
    /// Whether any claim is to give more than it does.
    pub grows: bool,
    pub is_out_of_room: bool,
}

/// Why a grant is not given as it is implied.
struct Obstacle {
    code: Caution,
    detail: String,
    /// The code with which it refuses a PUT.
    refuses: Option<Code>,
}

/// What holds for all users of one target.
struct Setting<'a> {
    matched: &'a Match,
    record: Option<&'a TargetRecord>,
    capabilities: Capabilities,
    accounts: &'a Accounts,
    /// It is a cloud whose claims were all for an earlier one of its name.
    is_replaced: bool,
}

impl Room {
    pub fn new(claims: usize) -> Self {
        Self(claims.into())
    }

    fn take(&self) -> bool {
        let taken = |left: usize| left.checked_sub(1);
        let order = Ordering::Relaxed;
        self.0.fetch_update(order, order, taken).is_ok()
    }
}

impl Holdings {
    pub fn count(&self) -> usize {
        self.claims.values().map(BTreeMap::len).sum()
    }

    /// Whether the changes could take a user below a level whose loss needs consent.
    pub fn may_need_consent(&self, target: &Target, declared: &Declared) -> bool {
        let claims = self.claims.get(&target.key);
        let falls = |user: &UserName, to| {
            let held = claims.and_then(|claims| claims.get(&target.naming.key(user)));
            held.is_some_and(|one| {
                one.terms.level.needs_consent_to_lose() && Some(one.terms.level) > to
            })
        };
        !declared.imported.is_empty()
            || declared.releases.iter().any(|user| falls(user, None))
            || (declared.wishes.iter()).any(|wish| falls(&wish.user, Some(wish.terms.level)))
    }

    /// The claims that give something, as a document.
    pub fn as_document(&self, now: Time) -> Document {
        let claims = self.all_claims();
        let claims = claims.filter(|(record, _, held)| record.gone_at.is_none() && !held.is_stale);
        Document::of_claims(claims.filter_map(|(record, user, held)| {
            Some((&record.target.id, user, held.terms.in_force(now)?))
        }))
    }

    pub fn all_claims(&self) -> impl Iterator<Item = (&TargetRecord, &UserName, &Held)> {
        let claims = self.claims.iter();
        let claims = claims.filter_map(|(key, claims)| Some((self.records.get(key)?, claims)));
        claims
            .flat_map(|(record, claims)| claims.iter().map(move |(user, one)| (record, user, one)))
    }
}

impl Obstacle {
    fn new(code: Caution, detail: impl Into<String>) -> Self {
        Self {
            code,
            detail: detail.into(),
            refuses: None,
        }
    }

    fn of(code: Caution, error: Error, refuses: bool) -> Self {
        Self {
            refuses: refuses.then_some(error.code),
            ..Self::new(code, error.detail)
        }
    }
}

impl Warning {
    /// One for each ID, in order, and no more than a set keeps.
    pub fn to_keep(mut skipped: Vec<Self>) -> Vec<Self> {
        skipped.sort_by(|one, other| one.rank().cmp(&other.rank()));
        skipped.dedup_by(|one, other| one.id == other.id);
        skipped.truncate(MOST_SKIPPED);
        skipped
    }

    fn rank(&self) -> impl Ord {
        (&self.id, self.code != Caution::Revoked, self.code)
    }

    pub fn revoked(id: impl ToString) -> Self {
        let detail = "An admin ended this claim. It comes back once it has left the set and been \
                      written again, or when an admin puts the set with restore=true.";
        Self::new(id, Caution::Revoked, detail)
    }
}

impl Comparison<'_> {
    /// The targets that are matched or that hold anything of the set, in the order of their IDs.
    fn targets(&self) -> Vec<&Target> {
        let Holdings {
            records,
            claims,
            revoked,
            unfinished,
            ..
        } = self.holdings;
        let exclusive = records.iter();
        let exclusive = exclusive.filter(|(_, one)| rights::holds_exclusively(self.holder, one));
        let keys = claims.keys().chain(revoked.keys()).chain(unfinished.keys());
        let keys = HashSet::<_>::from_iter(keys.chain(exclusive.map(|(key, _)| key)));
        let unmatched = keys
            .into_iter()
            .filter(|key| self.matches.get(key).is_none());
        let unmatched = unmatched.filter_map(|key| Some(&records.get(key)?.target));
        let mut targets = Vec::from_iter(self.matches.iter().map(|one| &one.target));
        targets.extend(unmatched);
        targets.sort_by_key(|&target| (&target.id, &target.key));
        targets
    }

    pub fn controllers(&self) -> BTreeSet<ControllerName> {
        let targets = self.targets().into_iter();
        targets.map(|one| one.id.controller.clone()).collect()
    }

    fn implied(&self, walk: &mut Walk, key: &TargetKey) -> Implications {
        let record = self.holdings.records.get(key);
        let matched = self.matches.get(key);
        matched.map_or_else(Default::default, |matched| walk.on(matched, record))
    }

    /// How many grants are implied, counted no further than just past `most`.
    pub fn count_implied(&self, most: usize) -> usize {
        let accounts = Accounts::default();
        let (mut walk, mut count) = (self.expansion.walk(&accounts), 0);
        for target in self.targets() {
            count += self.implied(&mut walk, &target.key).len();
            if count > most {
                break;
            }
        }
        count
    }

    /// How many of the set's claims are still implied.
    pub fn count_kept(&self) -> usize {
        let accounts = Accounts::default();
        let mut walk = self.expansion.walk(&accounts);
        let kept = self.targets().into_iter().filter_map(|target| {
            let claims = self.holdings.claims.get(&target.key)?;
            let implied = self.implied(&mut walk, &target.key);
            Some(
                claims
                    .keys()
                    .filter(|one| implied.contains_key(one))
                    .count(),
            )
        });
        kept.sum()
    }

    pub fn on(
        &self,
        (controller, capabilities): (&ControllerName, Capabilities),
        accounts: &Accounts,
        room: &Room,
    ) -> Difference {
        let (mut difference, mut walk) = (Difference::default(), self.expansion.walk(accounts));
        let (targets, mut roster) = (self.targets().into_iter(), None);
        for target in targets.filter(|one| one.id.controller == *controller) {
            let (key, record) = (&target.key, self.holdings.records.get(&target.key));
            let implied = self.implied(&mut walk, key);
            let mut declared = Declared {
                accounts: accounts.ids.clone(),
                ..self.removals(key, &implied)
            };
            if let Some(matched) = self.matches.get(key) {
                let claims = self
                    .holdings
                    .claims
                    .get(key)
                    .filter(|_| target.kind() == Kind::Cloud);
                let setting = Setting {
                    is_replaced: claims.is_some_and(|all| all.values().all(|one| one.is_stale)),
                    matched,
                    record,
                    capabilities,
                    accounts,
                };
                for (user, implied) in implied.iter() {
                    self.compare(
                        &setting,
                        (user, implied),
                        room,
                        (&mut declared, &mut difference),
                    );
                }
            }
            let revoked = self.holdings.revoked.get(key).into_iter().flatten();
            let pardoned = revoked.filter(|user| !implied.contains_key(user));
            difference
                .pardoned
                .extend(pardoned.map(|user| (key.clone(), user.clone())));
            if declared.ends_policy || !declared.releases.is_empty() {
                declared.gravity = Gravity::Takes;
            }
            if self.is_applying && declared.gravity == Gravity::Takes {
                let claims = self.holdings.claims.get(key).into_iter().flatten();
                let roster = roster.get_or_insert_with(|| self.expansion.roster());
                let leavers = claims.filter(|(user, held)| roster.lacks(user, &held.terms));
                declared.leavers = leavers.map(|(user, _)| user.clone()).collect();
            }
            // If a target takes several slices, its old and new admins change places in the first.
            declared
                .wishes
                .sort_by_key(|wish| Reverse(wish.terms.level));
            if declared.ends_policy || !declared.wishes.is_empty() || !declared.releases.is_empty()
            {
                difference.changes.push((target.clone(), declared));
            }
        }
        difference
    }

    fn removals(&self, key: &TargetKey, implied: &Implications) -> Declared {
        let (declaration, claims) = (self.expansion.declaration, self.holdings.claims.get(key));
        let is_given = |user| implied.get(user).is_some_and(|one| one.terms.is_some());
        // Other routes go on writing to a set that cannot be declared, even while it is deleted.
        let is_later =
            |held: &Held| !self.holder.set.can_be_declared() && held.created_at > declaration.at;
        let dropped = claims.into_iter().flatten();
        let dropped = dropped.filter(|(user, held)| !is_given(*user) && !is_later(held));
        // Releasing again is how a lowering that waits gets its consent.
        let applying = declaration.applying;
        let waiting = self.holdings.unfinished.get(key).into_iter().flatten();
        let waiting = waiting.filter(|user| {
            self.is_applying
                && (applying.allow_lockout || applying.allow_suspend)
                && claims.is_none_or(|claims| !claims.contains_key(user))
                && !is_given(user)
        });
        let mut dropped = Vec::from_iter(dropped);
        dropped.sort_by_key(|(_, held)| Reverse(held.terms.level));
        let record = self.holdings.records.get(key);
        Declared {
            releases: dropped
                .into_iter()
                .map(|(user, _)| user)
                .chain(waiting)
                .cloned()
                .collect(),
            ends_policy: declaration.document.bindings.is_empty()
                && record.is_some_and(|one| rights::holds_exclusively(self.holder, one)),
            ..Declared::default()
        }
    }

    fn compare(
        &self,
        setting: &Setting,
        (key, implied): (&UserName, &Implied),
        room: &Room,
        (declared, difference): (&mut Declared, &mut Difference),
    ) {
        let (matched, now) = (setting.matched, self.expansion.now);
        let claims = self.holdings.claims.get(&matched.target.key);
        let held = claims.and_then(|claims| claims.get(key));
        let current = held.and_then(|held| held.terms.in_force(now));
        let is_same = current == implied.terms.as_ref() && held.is_some_and(|one| !one.is_stale);
        let is_applied = matched.is_unapplied && !implied.is_newcomer && !self.is_frozen;
        if is_same && !is_applied && !setting.accounts.missing.contains(key) {
            return;
        }
        let cut = implied.terms.as_ref().zip(current);
        let cut = cut.map(|(terms, current)| terms.within(current));
        let grows = cut.as_ref().is_none_or(|cut| {
            !(implied.terms.as_ref()).is_some_and(|terms| terms.gives_the_same_as(cut))
        });
        let gravity = match (cut.as_ref() == current, is_same) {
            (false, _) => Gravity::Takes,
            (true, false) => Gravity::Gives,
            (true, true) => Gravity::Repeats,
        };
        declared.gravity = declared.gravity.max(gravity);
        let obstacle = self
            .obstacle(setting, (key, implied), held, grows)
            .or_else(|| {
                let is_full = held.is_none() && !room.take();
                difference.is_out_of_room |= is_full;
                let detail = "The set has as many claims as `limits.grants_per_set` allows.";
                is_full.then(|| Obstacle::new(Caution::TooLarge, detail))
            });
        let wish = implied.terms.clone().map(|terms| Wish {
            user: implied.user.clone(),
            terms,
            asked_at: now,
        });
        let Some(obstacle) = obstacle else {
            difference.grows |= grows;
            // Otherwise a removal, or a group's new name, would repair drift.
            if !grows && !is_applied && held.is_some_and(|one| !one.is_stale) {
                declared.withheld.insert(key.clone());
            }
            if is_applied && self.expansion.declaration.applying.import {
                declared.imported.insert(key.clone());
            }
            return declared.wishes.extend(wish);
        };
        if cut.as_ref() != current && wish.is_some() {
            declared.withheld.insert(key.clone());
            declared.wishes.extend(wish);
        }
        let id = || matched.target.id.grant(key);
        if let Some(code) = obstacle.refuses.filter(|_| grows)
            && difference.objections.len() < MOST_SKIPPED
        {
            let objection = Error::new(code, obstacle.detail.clone()).about(id());
            difference.objections.push(objection);
        }
        if difference.skipped.len() < MOST_SKIPPED {
            let skip = Warning::new(id(), obstacle.code, obstacle.detail);
            difference.skipped.push(skip);
        }
    }

    /// `grows` if the user is to get more than the set's claim gives now.
    fn obstacle(
        &self,
        setting: &Setting,
        (key, implied): (&UserName, &Implied),
        held: Option<&Held>,
        grows: bool,
    ) -> Option<Obstacle> {
        let Setting {
            matched,
            record,
            capabilities,
            accounts,
            is_replaced,
        } = setting;
        let (target, user) = (&matched.target, &implied.user);
        let controller = &target.id.controller;
        let revoked = self.holdings.revoked.get(&target.key);
        if revoked.is_some_and(|users| users.contains(key)) {
            let Warning { code, detail, .. } = Warning::revoked("");
            return Some(Obstacle::new(code, detail));
        }
        let Some(terms) = &implied.terms else {
            let detail = format!(
                "{user} is now the name of another account. To give it this access, remove the \
                 name from its group or binding, and write it again."
            );
            return Some(Obstacle::new(Caution::Namesake, detail));
        };
        let (is_named, is_stale) = (
            terms.pattern().is_none(),
            held.is_some_and(|one| one.is_stale),
        );
        let mut blocks = self
            .holdings
            .blocked
            .get(&key.folded())
            .into_iter()
            .flatten();
        if let Some(blocked) = blocks.find(|one| target.naming.same_user(one, key)) {
            let error = Error::user_blocked(user, blocked);
            return Some(Obstacle::of(Caution::UserBlocked, error, false));
        }
        let is_gone = record.is_some_and(|one| one.gone_at.is_some()) && !matched.is_unapplied;
        if is_gone
            || (is_named
                && (matched.is_lost || *is_replaced || (is_stale && target.kind() == Kind::Cloud)))
        {
            let detail = "The target is gone. A new one of its name counts only once its bindings \
                          have been removed and written again.";
            return Some(Obstacle::new(Caution::TargetGone, detail));
        }
        if let Some(Err(error)) = record.map(|one| one.require_open_to(&self.holder.manager)) {
            return Some(Obstacle::of(Caution::ExclusiveConflict, error, is_named));
        }
        if let Err(error) = capabilities.require_level(controller, terms.level) {
            return Some(Obstacle::of(Caution::JujuRefused, error, is_named));
        }
        if let Err(error) = capabilities.require_domain(controller, user) {
            return Some(Obstacle::of(Caution::NoDomain, error, implied.is_direct));
        }
        if accounts.missing.contains(key) {
            let error = Error::unknown_user(controller, user);
            return Some(Obstacle::of(Caution::UnknownUser, error, implied.is_direct));
        }
        if grows && accounts.disabled.contains(key) {
            let detail = format!("{user} is disabled on controller {controller}.");
            return Some(Obstacle::new(Caution::JujuRefused, detail));
        }
        let detail = "The set is frozen, so only removals go on. PUT it again.";
        (self.is_frozen && (grows || is_stale)).then(|| Obstacle::new(Caution::Frozen, detail))
    }
}
