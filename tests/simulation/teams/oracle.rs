//! What each user should hold, worked out the plain way: every binding, for every grant.
//!
//! Where a rule depends on what the gateway happened to see, there is a least and a most.

use std::collections::{BTreeMap, BTreeSet};

use super::history::*;

/// A model and a user.
pub type Grant = (usize, usize);

/// Whether a name still means the account that it was written for, or a revoke still holds.
#[derive(Clone, Copy, PartialEq)]
enum Void {
    No,
    Maybe,
    Yes,
}

#[derive(Clone)]
struct Group {
    generation: u32,
    /// With each membership's end.
    members: BTreeMap<usize, (u64, Void)>,
}

#[derive(Clone, Default)]
struct Set {
    /// With each binding's end.
    bindings: Vec<(Binding, u64)>,
    /// The generation of each model and group that it names.
    models: BTreeMap<usize, u32>,
    groups: BTreeMap<usize, u32>,
    users: BTreeMap<usize, Void>,
    revoked: BTreeMap<Grant, Void>,
}

#[derive(Clone, Default)]
pub struct Oracle {
    pub now: u64,
    generations: u32,
    pub models: BTreeMap<usize, u32>,
    groups: BTreeMap<usize, Group>,
    sets: [Set; SETS],
    inactive: BTreeSet<usize>,
    blocked: BTreeSet<usize>,
    claims: BTreeMap<Grant, Level>,
    pub outside: BTreeMap<Grant, Level>,
}

/// What the outside, the ordinary claim and each set give.
pub type Sources = [Level; SETS + 2];

#[derive(Clone, Copy)]
pub enum Reckoning {
    Most,
    Least,
    /// Without whatever is timed. Its successor may not be recorded in time, if the set must wait.
    Lasting,
}

impl Oracle {
    fn generation(&mut self) -> u32 {
        self.generations += 1;
        self.generations
    }

    fn end(&self, is_timed: bool) -> u64 {
        if is_timed { self.now + TTL } else { u64::MAX }
    }

    pub fn make_model(&mut self, model: usize) {
        let generation = self.generation();
        self.models.insert(model, generation);
    }

    pub fn destroy_model(&mut self, model: usize) {
        self.models.remove(&model);
        self.forget(|(on, _)| on == model);
        for set in &mut self.sets {
            set.revoked.retain(|&(on, _), _| on != model);
        }
    }

    pub fn make_group(&mut self, group: usize) {
        let (generation, members) = (self.generation(), BTreeMap::new());
        self.groups.entry(group).or_insert(Group {
            generation,
            members,
        });
    }

    fn forget(&mut self, ends: impl Fn(Grant) -> bool) {
        self.claims.retain(|&grant, _| !ends(grant));
        self.outside.retain(|&grant, _| !ends(grant));
    }

    fn reaches(&self, set: &Set, binding: &Binding, model: usize) -> bool {
        let live = self.models.get(&model);
        match binding.selector {
            Selector::Model(named) => named == model && set.models.get(&model) == live,
            Selector::Pattern(pattern) => live.is_some() && PATTERNS[pattern].1.contains(&model),
        }
    }

    /// The gateway has surely seen the account behind a name if a set with a target has that name.
    pub fn remake_user(&mut self, user: usize) {
        let has_target = |set: &Set| {
            let mut bindings = set.bindings.iter();
            bindings.any(|(binding, _)| {
                self.models
                    .keys()
                    .any(|&model| self.reaches(set, binding, model))
            })
        };
        let seen = self.sets.each_ref().map(has_target);
        let void = |old: &mut Void, is_seen| {
            *old = if is_seen || *old == Void::Yes {
                Void::Yes
            } else {
                Void::Maybe
            }
        };
        for (name, group) in &mut self.groups {
            let mut binders = self.sets.iter().zip(seen);
            let is_seen =
                binders.any(|(set, seen)| seen && set.groups.get(name) == Some(&group.generation));
            group
                .members
                .entry(user)
                .and_modify(|(_, old)| void(old, is_seen));
        }
        for (set, is_seen) in self.sets.iter_mut().zip(seen) {
            set.users.entry(user).and_modify(|old| void(old, is_seen));
        }
        self.forget(|(_, of)| of == user);
    }

    fn join(&mut self, group: usize, user: usize, is_timed: bool) {
        let (end, now) = (self.end(is_timed), self.now);
        let members = &mut self.groups.get_mut(&group).unwrap().members;
        let earlier = members.get(&user).filter(|(end, _)| now < *end);
        members.insert(user, (end, earlier.map_or(Void::No, |&(_, void)| void)));
    }

    fn declare(&mut self, number: usize, bindings: &[Binding]) {
        let old = std::mem::take(&mut self.sets[number]);
        let mut set = Set::default();
        for binding in bindings {
            if let Selector::Model(model) = binding.selector {
                set.models.insert(
                    model,
                    *old.models.get(&model).or(self.models.get(&model)).unwrap(),
                );
            }
            for &group in &binding.groups {
                let fixed = old.groups.get(&group).copied();
                set.groups.insert(
                    group,
                    fixed.unwrap_or_else(|| self.groups[&group].generation),
                );
            }
            let fixed = |&user| (user, old.users.get(&user).copied().unwrap_or(Void::No));
            set.users.extend(binding.users.iter().map(fixed));
            set.bindings
                .push((binding.clone(), self.end(binding.is_timed)));
        }
        set.revoked = old.revoked;
        self.sets[number] = set;
    }

    /// Takes in a request that the gateway has committed.
    pub fn accept(&mut self, request: &Request) {
        match *request {
            Request::PutSet(set, ref bindings) => self.declare(set, bindings),
            Request::DeleteSet(set) => self.sets[set] = Set::default(),
            Request::PutGroup(group, ref members) => {
                self.make_group(group);
                let members = members
                    .iter()
                    .filter(|(user, _)| !self.blocked.contains(user));
                let members = BTreeMap::from_iter(members.copied());
                members
                    .iter()
                    .for_each(|(&user, &is_timed)| self.join(group, user, is_timed));
                self.groups
                    .get_mut(&group)
                    .unwrap()
                    .members
                    .retain(|user, _| members.contains_key(user));
            }
            Request::DeleteGroup(group) => _ = self.groups.remove(&group),
            Request::Join(group, user, is_timed) => self.join(group, user, is_timed),
            Request::Leave(group, user) => {
                _ = self.groups.get_mut(&group).unwrap().members.remove(&user)
            }
            Request::Activate(user, true) => _ = self.inactive.remove(&user),
            Request::Activate(user, false) => _ = self.inactive.insert(user),
            Request::Claim(model, user, level) => _ = self.claims.insert((model, user), level),
            Request::Revoke(model, user) => self.forget(|grant| grant == (model, user)),
            Request::Offboard(user) => {
                self.blocked.insert(user);
                self.groups
                    .values_mut()
                    .for_each(|group| _ = group.members.remove(&user));
                self.forget(|(_, of)| of == user);
            }
            Request::Unblock(user) => _ = self.blocked.remove(&user),
        }
        self.weaken_revocations(false);
    }

    /// An admin has ended the set's claim. An offboarding bars only a user whom the set names.
    pub fn overrule(&mut self, set: usize, grant: Grant, is_by_name: bool) {
        if is_by_name || self.sets[set].users.contains_key(&grant.1) {
            self.sets[set].revoked.insert(grant, Void::Yes);
        }
    }

    /// A revoke stops holding once an expansion has seen that the grant is not implied.
    pub fn weaken_revocations(&mut self, is_seen: bool) {
        for number in 0..SETS {
            let grants = Vec::from_iter(self.sets[number].revoked.keys().copied());
            for grant in grants {
                if self.offers(&self.sets[number], grant).next().is_none() {
                    self.sets[number]
                        .revoked
                        .insert(grant, if is_seen { Void::No } else { Void::Maybe });
                }
            }
            self.sets[number]
                .revoked
                .retain(|_, void| *void != Void::No);
        }
    }

    /// Things may have gone as in the other.
    pub fn doubt_revocations_as(&mut self, other: &Self) {
        for (set, other) in self.sets.iter_mut().zip(&other.sets) {
            let doubtful = other
                .revoked
                .iter()
                .filter(|(_, void)| **void == Void::Maybe);
            set.revoked.extend(doubtful);
        }
    }

    /// Each way in which the set implies the grant now: the level, its end, and whether it is void.
    fn offers<'a>(
        &'a self,
        set: &'a Set,
        (model, user): Grant,
    ) -> impl Iterator<Item = (Level, u64, Void)> {
        let bindings = set
            .bindings
            .iter()
            .filter(move |(one, _)| self.reaches(set, one, model));
        let offers = bindings.flat_map(move |(binding, end)| {
            let groups = binding.groups.iter().filter_map(move |name| {
                let group = self
                    .groups
                    .get(name)
                    .filter(|one| one.generation == set.groups[name])?;
                let counts = *name != DIRECTORYS || !self.inactive.contains(&user);
                group.members.get(&user).copied().filter(|_| counts)
            });
            let direct = binding
                .users
                .contains(&user)
                .then(|| (u64::MAX, set.users[&user]));
            groups
                .chain(direct)
                .map(move |(until, void)| (binding.level, until.min(*end), void))
        });
        offers.filter(|&(_, end, _)| self.now < end)
    }

    pub fn sources(&self, grant: Grant, reckoning: Reckoning) -> Sources {
        let counts = |void, end| match reckoning {
            Reckoning::Most => void != Void::Yes,
            Reckoning::Least => void == Void::No,
            Reckoning::Lasting => void == Void::No && end == u64::MAX,
        };
        let of_set = |set: &Set| {
            let revoked = set.revoked.get(&grant).copied().unwrap_or(Void::No);
            let is_open = counts(revoked, u64::MAX) && !self.blocked.contains(&grant.1);
            let offers = self
                .offers(set, grant)
                .filter(|&(_, end, void)| is_open && counts(void, end));
            offers.map(|(level, ..)| level).max().unwrap_or(0)
        };
        let given = |by: &BTreeMap<Grant, Level>| by.get(&grant).copied().unwrap_or(0);
        [
            given(&self.outside),
            given(&self.claims),
            of_set(&self.sets[0]),
            of_set(&self.sets[1]),
        ]
    }

    pub fn level(&self, grant: Grant, reckoning: Reckoning) -> Level {
        self.sources(grant, reckoning)
            .into_iter()
            .max()
            .unwrap_or(0)
    }
}

/// What a grant may pass through between two rests.
pub struct Bounds {
    most: Level,
    /// What each source has given all the while.
    least: Sources,
    lasting: Sources,
}

impl Bounds {
    /// With `is_held` false, Juju has yet to be given any of it.
    pub fn new(oracle: &Oracle, grant: Grant, is_held: bool) -> Self {
        let held = |reckoning| {
            oracle
                .sources(grant, reckoning)
                .map(|level| level * usize::from(is_held))
        };
        Self {
            most: oracle.level(grant, Reckoning::Most),
            least: held(Reckoning::Least),
            lasting: held(Reckoning::Lasting),
        }
    }

    pub fn widen(&mut self, oracle: &Oracle, grant: Grant) {
        let now = Self::new(oracle, grant, true);
        self.most = self.most.max(now.most);
        for (all, more) in [
            (&mut self.least, now.least),
            (&mut self.lasting, now.lasting),
        ] {
            all.iter_mut()
                .zip(more)
                .for_each(|(all, more)| *all = more.min(*all));
        }
    }

    pub fn range(&self, has_waited: bool) -> std::ops::RangeInclusive<Level> {
        let least = if has_waited { self.lasting } else { self.least };
        least.into_iter().max().unwrap_or(0)..=self.most
    }
}
