//! A set's document, and what was fixed when it was declared.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::GroupName;
use crate::access::{
    Caller, ControllerName, Error, Kind, Level, Naming, Pattern, Recalls, Scope, TargetId, Terms,
    Text, Time, UserName, stored_as_text,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    pub bindings: Vec<Binding>,
}

/// `T` is how it gives a target: as a request does, until that name has been resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding<T = Selector> {
    pub targets: Vec<T>,
    pub groups: Vec<GroupName>,
    pub users: Vec<UserName>,
    pub level: Level,
    pub expires_at: Option<Time>,
    pub reason: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    Named(TargetId),
    Pattern(Pattern),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declaration {
    /// Empty while the set is being deleted.
    pub document: Document,
    /// By the key of each name that the document gives a group.
    pub group_ids: BTreeMap<String, Text>,
    /// Whose rights and limits all later expansion has.
    pub declarer: Caller,
    pub at: Time,
    pub applying: Applying,
}

/// What a PUT allowed, which covers only its own changes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Applying {
    pub import: bool,
    pub allow_lockout: bool,
    pub allow_suspend: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, Error> {
        match text.contains('*') {
            true => Pattern::parse(text).map(Self::Pattern),
            false => TargetId::parse(text).map(Self::Named),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Named(id) => id.kind(),
            Self::Pattern(pattern) => pattern.kind(),
        }
    }

    /// The controller, if it is named in full.
    pub fn controller(&self) -> Option<ControllerName> {
        match self {
            Self::Named(id) => Some(id.controller.clone()),
            Self::Pattern(pattern) => pattern.controller(),
        }
    }

    pub fn is_within(&self, scope: &Scope, naming: Naming) -> bool {
        match self {
            Self::Named(id) => scope.allows(id, naming),
            Self::Pattern(pattern) => scope.covers(pattern),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(id) => id.fmt(f),
            Self::Pattern(pattern) => f.write_str(&pattern.written()),
        }
    }
}

stored_as_text!(Selector, ToString::to_string);

impl<T> Binding<T> {
    pub fn with_targets<U>(self, targets: Vec<U>) -> Binding<U> {
        Binding {
            targets,
            groups: self.groups,
            users: self.users,
            level: self.level,
            expires_at: self.expires_at,
            reason: self.reason,
        }
    }

    pub fn terms(&self) -> Terms {
        Terms {
            level: self.level,
            expires_at: self.expires_at,
            reason: self.reason.clone(),
            via: None,
        }
    }
}

impl Document {
    /// The fewest bindings of one shape that imply just these claims.
    pub fn of_claims<'a>(
        claims: impl Iterator<Item = (&'a TargetId, &'a UserName, &'a Terms)>,
    ) -> Self {
        let mut users = BTreeMap::<_, BTreeSet<_>>::new();
        for (target, user, terms) in claims {
            let terms = (terms.level, terms.expires_at, &terms.reason);
            users.entry((terms, target)).or_default().insert(user);
        }
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for ((terms, target), users) in users {
            let selector = Selector::Named(target.clone());
            targets.entry((terms, users)).or_default().push(selector);
        }
        let bindings = targets.into_iter();
        let bindings = bindings.map(|(((level, expires_at, reason), users), targets)| Binding {
            targets,
            groups: Vec::new(),
            users: users.into_iter().cloned().collect(),
            level,
            expires_at,
            reason: reason.clone(),
        });
        Self {
            bindings: bindings.collect(),
        }
    }

    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.bindings.iter().flat_map(|binding| &binding.targets)
    }

    pub fn patterns(&self) -> BTreeSet<&Pattern> {
        let patterns = self.selectors().filter_map(|selector| match selector {
            Selector::Pattern(pattern) => Some(pattern),
            Selector::Named(_) => None,
        });
        patterns.collect()
    }

    /// What its patterns match, as a scope.
    pub fn reach(&self) -> Scope {
        Scope::of_targets(self.patterns().into_iter().cloned())
    }

    pub fn users(&self) -> impl Iterator<Item = &UserName> {
        self.bindings.iter().flat_map(|binding| &binding.users)
    }

    /// Says which binding an error is in.
    pub fn check_each(
        &self,
        mut check: impl FnMut(&Binding) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut bindings = self.bindings.iter().enumerate();
        bindings.try_for_each(|(index, binding)| {
            check(binding).map_err(|error| error.within(&format!("bindings[{index}]")))
        })
    }

    /// With each group called what it is called now.
    pub fn renamed(&self, current: impl Fn(&GroupName) -> Option<GroupName>) -> Self {
        let mut document = self.clone();
        for name in document.bindings.iter_mut().flat_map(|one| &mut one.groups) {
            *name = current(name).unwrap_or_else(|| name.clone());
        }
        document
    }

    /// What a narrowed token may see of it.
    pub fn within(mut self, scope: &Scope, naming: impl Fn(&Selector) -> Naming) -> Self {
        self.bindings.retain_mut(|binding| {
            binding
                .targets
                .retain(|one| one.is_within(scope, naming(one)));
            let namings = Vec::from_iter(binding.targets.iter().map(&naming));
            binding.users.retain(|user| {
                namings
                    .iter()
                    .all(|&naming| scope.allows_user(user, naming))
            });
            !binding.targets.is_empty() && binding.users.len() + binding.groups.len() > 0
        });
        self
    }

    pub fn tag(&self) -> String {
        let hash = Sha256::digest(serde_json::to_vec(self).unwrap_or_default());
        format!("{hash:.32x}")
    }
}

impl Declaration {
    /// The set is then frozen. This is worked out each time, so that it also holds for a PUT that was
    /// under way when its token was revoked.
    pub fn is_recalled(&self, recalls: &Recalls) -> bool {
        recalls.cover(&self.declarer.actor, self.declarer.issued_at)
    }

    /// What the group that the document calls `name` is called now. `named` finds that by its ID.
    pub fn current_name<'a>(
        &self,
        name: &GroupName,
        named: impl Fn(&Text) -> Option<&'a GroupName>,
    ) -> Option<GroupName> {
        named(self.group_ids.get(&name.key())?).cloned()
    }
}
