//! What some people may ask for, and who approves it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use crate::access::teams::GroupName;
use crate::access::{
    FoldedName, Level, Naming, Pattern, Scope, SetName, Target, TargetId, UserName, listing,
};

#[derive(Clone, Debug)]
pub struct Entitlement {
    pub name: SetName,
    pub targets: Vec<Pattern>,
    pub levels: Vec<Level>,
    pub max_ttl: Duration,
    pub requesters: Circle,
    pub approvers: Circle,
    /// With none, a request is granted at once.
    pub approvals: usize,
    /// How long a request waits.
    pub lapse: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Circle {
    pub groups: Vec<GroupName>,
    pub users: Vec<UserName>,
}

/// What the ledger says of one person now. A person is a user in any letter case.
#[derive(Clone, Debug)]
pub struct Standing {
    pub user: UserName,
    /// The keys of the groups in which they count.
    pub groups: HashSet<String>,
    /// Offboarded, or deactivated in the directory.
    pub is_blocked: bool,
}

impl Circle {
    pub fn has(&self, person: &Standing) -> bool {
        let is_named = self
            .users
            .iter()
            .any(|user| user.matches_in_any_case(&person.user));
        !person.is_blocked
            && (is_named
                || self
                    .groups
                    .iter()
                    .any(|name| person.groups.contains(&name.key())))
    }

    /// `members` has those of each group, by its key.
    fn people(&self, members: &HashMap<String, Vec<UserName>>) -> BTreeSet<FoldedName> {
        let groups = self
            .groups
            .iter()
            .filter_map(|name| members.get(&name.key()));
        groups
            .flatten()
            .chain(&self.users)
            .map(UserName::folded)
            .collect()
    }
}

impl Entitlement {
    pub fn reach(&self) -> Scope {
        Scope::of_targets(self.targets.iter().cloned())
    }

    pub fn covers(&self, target: &Target) -> bool {
        self.reach().allows(&target.id, target.naming)
            && (!target.hosts_controller || self.names(&target.id, target.naming))
    }

    /// Whether it has the target in full, and not only by a pattern.
    pub fn names(&self, id: &TargetId, naming: Naming) -> bool {
        let named = self
            .targets
            .iter()
            .filter(|one| !one.written().contains('*'));
        Scope::of_targets(named.cloned()).allows(id, naming)
    }

    pub fn offers(&self, target: &Target, level: Level, ttl: Duration) -> bool {
        self.covers(target) && self.levels.contains(&level) && ttl <= self.max_ttl
    }

    /// Why some request could never get its approvals, as the groups now stand.
    pub fn lack_of_approvers(&self, members: &HashMap<String, Vec<UserName>>) -> Option<String> {
        let (approvers, needed) = (self.approvers.people(members), self.approvals);
        if approvers.len() < needed {
            return Some(format!(
                "nobody could get it: it takes {needed} approvals, and has {} approvers",
                approvers.len()
            ));
        }
        let requesters = self.requesters.people(members);
        let both = Vec::from_iter(approvers.intersection(&requesters));
        (needed > 0 && approvers.len() == needed && !both.is_empty()).then(|| {
            format!("{} could not get it: nobody approves their own request, and there are too few other approvers", listing(both))
        })
    }
}

/// For telling a caller what they may ask for.
impl fmt::Display for Entitlement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (levels, ttl) = (
            listing(&self.levels),
            humantime::format_duration(self.max_ttl),
        );
        let targets = listing(self.targets.iter().map(Pattern::written));
        write!(
            f,
            "{} ({levels} on {targets}, for at most {ttl})",
            self.name
        )
    }
}
