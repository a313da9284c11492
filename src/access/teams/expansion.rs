//! What a document implies: a pure function of it, its groups, the targets and the time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Declaration, Group, Match, Selector};
use crate::access::{
    AccountId, Caution, FoldedName, Naming, Pattern, TargetId, TargetRecord, Terms, Text, Time,
    UserName, Via, Warning,
};

/// The first account that was seen under a member's name on one controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    /// The ID of the group, or of the set that names the user itself.
    pub owner: Text,
    /// As that controller keys them.
    pub user: UserName,
    pub account: AccountId,
}

/// What one controller has said of some local users, by key.
#[derive(Clone, Debug, Default)]
pub struct Accounts {
    pub ids: Arc<HashMap<UserName, AccountId>>,
    pub missing: BTreeSet<UserName>,
    pub disabled: BTreeSet<UserName>,
}

/// What the document gives one user on one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Implied {
    /// As the document or the group spells them.
    pub user: UserName,
    /// `None` if all of it was meant for an earlier account of that name.
    pub terms: Option<Terms>,
    /// Whether a binding names the user itself.
    pub is_direct: bool,
    /// Whether it rests only on memberships that began after the document was declared.
    pub is_newcomer: bool,
}

pub(super) type Implications = Arc<BTreeMap<UserName, Implied>>;

/// The bindings that reach a target, each with the pattern by which it does.
type Reaching = Vec<(usize, Option<Text>)>;

/// One user's place in a group, or under a binding's `users`.
struct Source<'a> {
    owner: &'a Text,
    user: UserName,
    expires_at: Option<Time>,
    since: Option<Time>,
}

pub struct Expansion<'a> {
    pub(super) declaration: &'a Declaration,
    set_id: &'a Text,
    /// By ID.
    groups: &'a HashMap<Text, Group>,
    pins: HashMap<(&'a Text, &'a UserName), Vec<&'a AccountId>>,
    pub(super) now: Time,
    named: HashMap<&'a TargetId, Vec<usize>>,
    patterns: Vec<(&'a Pattern, Text, Vec<usize>)>,
}

/// Expands on one controller's targets in turn. Neighbours mostly have the same bindings.
pub(super) struct Walk<'a> {
    expansion: &'a Expansion<'a>,
    accounts: &'a Accounts,
    last: Option<((Reaching, Naming), Implications)>,
}

/// Who is in each bound group now, by the key of the group's name.
pub(super) struct Roster(HashMap<String, HashSet<FoldedName>>);

impl Roster {
    /// Whether the terms came through a group that is still bound, and no longer has the user.
    pub fn lacks(&self, user: &UserName, terms: &Terms) -> bool {
        let members = terms
            .group()
            .and_then(|name| self.0.get(&name.to_lowercase()));
        members.is_some_and(|members| !members.contains(&user.folded()))
    }
}

impl<'a> Expansion<'a> {
    pub fn new(
        (set_id, declaration): (&'a Text, &'a Declaration),
        groups: &'a HashMap<Text, Group>,
        pins: &'a [Pin],
        now: Time,
    ) -> Self {
        let (mut named, mut patterns) = (HashMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let bindings = declaration.document.bindings.iter().enumerate();
        for (index, binding) in bindings.filter(|(_, one)| !one.terms().has_expired(now)) {
            for selector in &binding.targets {
                match selector {
                    Selector::Named(id) => named.entry(id).or_default().push(index),
                    Selector::Pattern(pattern) => patterns.entry(pattern).or_default().push(index),
                }
            }
        }
        let mut accounts = HashMap::<_, Vec<_>>::new();
        for pin in pins {
            let pinned = accounts.entry((&pin.owner, &pin.user)).or_default();
            pinned.push(&pin.account);
        }
        let patterns = patterns.into_iter();
        Self {
            declaration,
            set_id,
            groups,
            pins: accounts,
            now,
            named,
            patterns: Vec::from_iter(patterns.map(|(one, all)| (one, one.written().into(), all))),
        }
    }

    pub(super) fn walk(&'a self, accounts: &'a Accounts) -> Walk<'a> {
        Walk {
            expansion: self,
            accounts,
            last: None,
        }
    }

    pub(super) fn roster(&self) -> Roster {
        let mut roster = HashMap::new();
        for (written, id) in &self.declaration.group_ids {
            let group = self.groups.get(id);
            let members = group.into_iter().flat_map(|group| self.members(group));
            let members = HashSet::from_iter(members.map(|one| one.user.folded()));
            roster.extend(group.map(|group| (group.name.key(), members.clone())));
            roster.insert(written.clone(), members);
        }
        Roster(roster)
    }

    fn reaching(&self, matched: &Match, record: Option<&TargetRecord>) -> Reaching {
        let named = matched.named.iter().filter_map(|id| self.named.get(id));
        let mut reaching = Vec::from_iter(named.flatten().map(|&index| (index, None)));
        if matched.is_open_to_patterns(self.declaration, record) {
            let (patterns, target) = (self.patterns.iter().map(|one| one.0), &matched.target);
            let matching = Pattern::matching(patterns, &target.id, target.naming).into_iter();
            for (_, text, bindings) in matching.filter_map(|at| self.patterns.get(at)) {
                reaching.extend(bindings.iter().map(|&index| (index, Some(text.clone()))));
            }
        }
        reaching.sort();
        reaching.dedup_by_key(|(index, _)| *index);
        reaching
    }

    fn members(&self, group: &'a Group) -> impl Iterator<Item = Source<'a>> {
        group.present(self.now).filter_map(|member| {
            Some(Source {
                owner: &group.id,
                user: member.user().ok()?,
                expires_at: member.expires_at,
                since: Some(member.since),
            })
        })
    }

    fn direct(&self, user: &UserName) -> Source<'a> {
        Source {
            owner: self.set_id,
            user: user.clone(),
            expires_at: None,
            since: None,
        }
    }

    /// Only a local user can have a namesake.
    fn local_sources(&self) -> impl Iterator<Item = Source<'a>> {
        let members = self.groups.values().flat_map(|group| self.members(group));
        let direct = self.declaration.document.users();
        let all = members.chain(direct.map(|user| self.direct(user)));
        all.filter(|source| source.user.is_local())
    }

    fn pinned(&self, source: &Source, key: &UserName) -> Vec<&'a AccountId> {
        let pins: &HashMap<(&Text, &UserName), Vec<&'a AccountId>> = &self.pins;
        pins.get(&(source.owner, key)).cloned().unwrap_or_default()
    }

    /// The keys of its local users. With a controller's UUID, only those with no account fixed there.
    pub fn local_users(&self, naming: Naming, unpinned_on: Option<&str>) -> BTreeSet<UserName> {
        let keys = self.local_sources().filter_map(|source| {
            let key = naming.key(&source.user);
            let mut pins = self.pinned(&source, &key).into_iter();
            let is_pinned = pins.any(|pin| Some(pin.controller_uuid()) == unpinned_on);
            (!is_pinned).then_some(key)
        });
        keys.collect()
    }

    /// The accounts that are seen for the first time.
    pub fn new_pins(&self, naming: Naming, accounts: &Accounts) -> Vec<Pin> {
        let pins = self.local_sources().filter_map(|source| {
            let user = naming.key(&source.user);
            let account = accounts.ids.get(&user)?;
            let mut pins = self.pinned(&source, &user).into_iter();
            let is_known = pins.any(|pin| pin.controller_uuid() == account.controller_uuid());
            (!is_known).then(|| Pin {
                owner: source.owner.clone(),
                user,
                account: account.clone(),
            })
        });
        pins.collect()
    }

    /// The groups and members that give nothing on any target.
    pub fn unusable(&self) -> Vec<Warning> {
        let ids = self.declaration.group_ids.iter();
        let deleted = ids.filter(|(_, id)| !self.groups.contains_key(*id));
        let mut skipped = Vec::from_iter(deleted.map(|(name, _)| {
            let detail = "The group was deleted. A new one of its name counts only once its \
                          bindings have been removed and written again.";
            Warning::new(name, Caution::UnknownGroup, detail)
        }));
        for member in self.groups.values().flat_map(|one| one.present(self.now)) {
            if let Err(error) = member.user() {
                skipped.push(Warning::new(
                    &member.name,
                    Caution::InvalidUser,
                    error.detail,
                ));
            }
        }
        skipped
    }

    fn implied(
        &self,
        (reaching, naming): &(Reaching, Naming),
        accounts: &Accounts,
    ) -> BTreeMap<UserName, Implied> {
        let mut found = BTreeMap::<_, (Implied, Vec<Terms>)>::new();
        let mut offer = |source: Source, offered: &Terms| {
            let key = naming.key(&source.user);
            let account = accounts.ids.get(&key);
            let is_namesake = account.is_some_and(|account| {
                let mut pins = self.pinned(&source, &key).into_iter();
                pins.any(|pin| account.replaces(pin))
            });
            let (implied, offers) = found.entry(key).or_insert_with(|| {
                let implied = Implied {
                    user: source.user.clone(),
                    terms: None,
                    is_direct: false,
                    is_newcomer: true,
                };
                (implied, Vec::new())
            });
            implied.is_direct |= source.since.is_none();
            implied.is_newcomer &= source.since > Some(self.declaration.at);
            let rungs = offered.rungs().filter(|_| !is_namesake);
            offers.extend(rungs.map(|terms| terms.ending_by(source.expires_at)));
        };
        // However many bindings name a group, its members are gone through once.
        let mut by_group = BTreeMap::<_, (&Group, Vec<Terms>)>::new();
        for (index, pattern) in reaching {
            let Some(binding) = self.declaration.document.bindings.get(*index) else {
                continue;
            };
            let through = |group| {
                binding.terms().with_via(Via {
                    group,
                    pattern: pattern.clone(),
                    next: None,
                })
            };
            let direct = through(None);
            for user in &binding.users {
                offer(self.direct(user), &direct);
            }
            let ids = binding.groups.iter();
            let ids = ids.filter_map(|name| self.declaration.group_ids.get(&name.key()));
            for group in ids.filter_map(|id| self.groups.get(id)) {
                let (_, offers) = by_group.entry(&group.name).or_insert((group, Vec::new()));
                offers.push(through(Some(group.name.text().clone())));
            }
        }
        for (group, offers) in by_group.into_values() {
            if let Some(ladder) = Terms::ladder(offers) {
                self.members(group).for_each(|one| offer(one, &ladder));
            }
        }
        let settled = found.into_iter().map(|(key, (implied, offers))| {
            let terms = Terms::ladder(offers);
            (key, Implied { terms, ..implied })
        });
        settled.collect()
    }
}

impl Walk<'_> {
    /// By the user's key.
    pub fn on(&mut self, matched: &Match, record: Option<&TargetRecord>) -> Implications {
        let expansion = self.expansion;
        let kind = (expansion.reaching(matched, record), matched.target.naming);
        self.last.take_if(|(last, _)| *last != kind);
        let (_, implied) = self.last.get_or_insert_with(|| {
            let implied = expansion.implied(&kind, self.accounts);
            (kind, implied.into())
        });
        implied.clone()
    }
}
