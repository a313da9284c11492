//! What expansion did, for the requests that wait for it.

use std::collections::HashSet;

use crate::access::{
    Caution, FoldedName, GrantId, Level, Naming, Scope, TargetId, Terms, UserName, Warning,
};

#[derive(Clone)]
pub struct Movement {
    pub id: GrantId,
    pub before: Option<Level>,
    pub after: Option<Level>,
}

#[derive(Clone)]
pub struct ClaimChange {
    pub id: GrantId,
    pub before: Option<Terms>,
    pub after: Option<Terms>,
}

#[derive(Default)]
pub struct Report {
    pub changes: Vec<Movement>,
    pub warnings: Vec<Warning>,
    pub skipped: Vec<Warning>,
    /// Only in a dry run.
    pub claims: Vec<ClaimChange>,
}

impl Report {
    /// A set releases what has left its declarer's reach, and a narrowed token must not learn where.
    pub(super) fn keep_within(&mut self, scope: &Scope) {
        let allows = |id: &GrantId| scope.allows_grant(id, Naming::AnyCase);
        self.changes.retain(|one| allows(&one.id));
        self.claims.retain(|one| allows(&one.id));
        self.warnings
            .retain(|one| is_within(one, scope, |_| Naming::AnyCase));
        self.skipped
            .retain(|one| is_within(one, scope, |_| Naming::AnyCase));
    }

    /// With `users`, only what concerns them.
    pub(super) fn add(&mut self, more: &Self, users: Option<&HashSet<FoldedName>>) {
        let concerns = |user: &UserName| users.is_none_or(|users| users.contains(&user.folded()));
        let is_about = |one: &&Warning| {
            let last = || UserName::parse(one.id.rsplit('~').next().unwrap_or_default());
            users.is_none() || last().is_ok_and(|user| concerns(&user))
        };
        let changes = more.changes.iter().filter(|one| concerns(&one.id.user));
        self.changes.extend(changes.cloned());
        let claims = more.claims.iter().filter(|one| concerns(&one.id.user));
        self.claims.extend(claims.cloned());
        self.warnings
            .extend(more.warnings.iter().filter(is_about).cloned());
        self.skipped
            .extend(more.skipped.iter().filter(is_about).cloned());
    }
}

/// One that is about no grant or target may be about any member of a group.
pub(super) fn is_within(
    warning: &Warning,
    scope: &Scope,
    naming: impl Fn(&TargetId) -> Naming,
) -> bool {
    if !scope.hides_some() {
        return true;
    }
    match (GrantId::parse(&warning.id), TargetId::parse(&warning.id)) {
        (Ok(id), _) => scope.allows_grant(&id, naming(&id.target)),
        (_, Ok(id)) => scope.allows(&id, naming(&id)),
        _ => scope.users.is_none() || warning.code != Caution::InvalidUser,
    }
}
