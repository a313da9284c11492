//! What a request or a job wants done to one target.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Caller, Error, FoldedName, Grant, Holder, Origin, Target, TargetRecord, Terms, Time, UserName,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    pub user: UserName,
    pub terms: Terms,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// With `create`, an existing claim is kept and never replaced.
    Claim {
        wish: Wish,
        create: bool,
    },
    Release(UserName),
    Revoke(UserName),
    Offboard(UserName),
    Edit {
        wishes: Vec<Wish>,
        releases: Vec<UserName>,
    },
    ReplacePolicy {
        wishes: Vec<Wish>,
        exclusive: Option<bool>,
    },
    DeletePolicy,
    /// The set's claim for one user; none releases it.
    ReplaceUser {
        user: UserName,
        wishes: Vec<Wish>,
    },
    Import,
    Reconcile,
    /// Ends expired claims and continues unfinished work: what is due, or `everything`.
    Resume {
        everything: bool,
    },
    /// Records what Juju holds, and with `repair` undoes drift that needs no consent.
    Scan {
        repair: bool,
    },
}

/// Whose records an action needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Users(BTreeSet<FoldedName>),
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub dry_run: bool,
    pub import: bool,
    pub take_over: bool,
    pub allow_lockout: bool,
    pub allow_suspend: bool,
    /// Entity tags without their quotes, or `*`.
    pub if_match: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub caller: Caller,
    pub holder: Holder,
    pub origin: Origin,
    pub options: Options,
}

impl Extent {
    pub fn of<'a>(users: impl IntoIterator<Item = &'a UserName>) -> Self {
        Self::Users(users.into_iter().map(UserName::folded).collect())
    }

    pub fn covers(&self, user: &UserName) -> bool {
        match self {
            Self::Whole => true,
            Self::Users(users) => users.contains(&user.folded()),
        }
    }
}

impl Action {
    pub fn wishes(&self) -> &[Wish] {
        match self {
            Self::Claim { wish, .. } => std::slice::from_ref(wish),
            Self::Edit { wishes, .. }
            | Self::ReplacePolicy { wishes, .. }
            | Self::ReplaceUser { wishes, .. } => wishes,
            _ => &[],
        }
    }

    /// The users that it names, as they were typed.
    pub fn users(&self) -> Vec<&UserName> {
        let others = match self {
            Self::Release(user)
            | Self::Revoke(user)
            | Self::Offboard(user)
            | Self::ReplaceUser { user, .. } => std::slice::from_ref(user),
            Self::Edit { releases, .. } => releases,
            _ => &[],
        };
        self.wishes()
            .iter()
            .map(|wish| &wish.user)
            .chain(others)
            .collect()
    }

    pub fn is_whole(&self) -> bool {
        matches!(
            self,
            Self::ReplacePolicy { .. } | Self::DeletePolicy | Self::Import | Self::Reconcile
        ) || self.is_job()
    }

    /// Whether it must know of users whom neither it nor the ledger names.
    pub fn needs_everyone(&self, is_exclusive: bool) -> bool {
        match self {
            Self::ReplacePolicy { exclusive, .. } => exclusive.unwrap_or(is_exclusive),
            _ => matches!(self, Self::Import | Self::Reconcile | Self::Scan { .. }),
        }
    }

    /// Whether it may move a recorded grant without naming its user.
    pub fn reaches(&self, holder: Option<&Holder>, grant: &Grant, now: Time) -> bool {
        match self {
            Self::ReplacePolicy { .. } | Self::DeletePolicy => {
                holder.is_some_and(|holder| grant.claims.contains_key(holder))
            }
            _ => self.is_job() && self.resumes(grant, now),
        }
    }

    pub fn is_job(&self) -> bool {
        matches!(self, Self::Resume { .. } | Self::Scan { .. })
    }

    /// Whether a job with this action carries on with the grant.
    pub fn resumes(&self, grant: &Grant, now: Time) -> bool {
        let everything = matches!(self, Self::Resume { everything: true });
        grant.is_due(now) || (everything && grant.due_at.is_some())
    }

    /// Whether it ends access that the ledger may know nothing of.
    pub fn is_revoke(&self) -> bool {
        matches!(self, Self::Revoke(_) | Self::Offboard(_))
    }

    /// Whether it can add a claim, which a block on the user must stop.
    pub fn claims(&self) -> bool {
        !self.wishes().is_empty() || matches!(self, Self::Import)
    }

    /// What it does to a namesake that is gone: it takes claims away, if anything.
    pub fn for_namesake(&self) -> Option<Self> {
        match self {
            Self::Release(_) | Self::Revoke(_) | Self::DeletePolicy => Some(self.clone()),
            Self::Edit { releases, .. } if !releases.is_empty() => Some(Self::Edit {
                wishes: Vec::new(),
                releases: releases.clone(),
            }),
            _ => None,
        }
    }

    /// Adds what a list says of the same target under another name.
    pub fn absorb(&mut self, other: Self) {
        if let Self::Edit { wishes, .. } | Self::ReplaceUser { wishes, .. } = self {
            wishes.extend_from_slice(other.wishes());
        }
        if let (Self::Edit { releases, .. }, Self::Edit { releases: more, .. }) = (self, other) {
            releases.extend(more);
        }
    }

    /// Whether these records hold anything that it could end.
    pub fn finds(
        &self,
        holder: &Holder,
        record: &TargetRecord,
        grants: &BTreeMap<UserName, Grant>,
    ) -> bool {
        let extent = self.extent();
        let mut grants = grants.iter().filter(|(user, _)| extent.covers(user));
        (self.is_whole() && record.exclusive.as_ref() == Some(holder))
            || grants.any(|(_, grant)| self.is_revoke() || grant.claims.contains_key(holder))
    }

    pub fn extent(&self) -> Extent {
        match self.is_whole() {
            true => Extent::Whole,
            false => Extent::of(self.users()),
        }
    }

    /// Whether it only takes claims away, and so can be accepted while Juju is down.
    pub fn only_releases(&self) -> bool {
        !self.claims() && !matches!(self, Self::ReplacePolicy { .. } | Self::Reconcile)
    }
}

/// One wish per user's key, whatever the order and spelling in which they were given.
pub(super) fn distinct(
    target: &Target,
    wishes: &[&Wish],
) -> Result<BTreeMap<UserName, Terms>, Error> {
    let mut distinct: BTreeMap<UserName, Terms> = BTreeMap::new();
    for Wish { user, terms } in wishes {
        let user = target.naming.key(user);
        let Some(first) = distinct.get_mut(&user) else {
            distinct.insert(user, terms.clone());
            continue;
        };
        if (first.level, first.expires_at) != (terms.level, terms.expires_at) {
            let what = if first.level == terms.level {
                "with two expiries"
            } else {
                "at two levels"
            };
            return Err(Error::invalid(format!(
                "`users`: {user} is named {what} on {}. Name each grant once, or use two sets.",
                target.id.described()
            )));
        }
        first.reason = first.reason.take().max(terms.reason.clone());
    }
    Ok(distinct)
}
