//! What a request or a job wants done to one target.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{
    AccountId, Caller, Code, Error, FoldedName, Grant, Holder, Moment, Origin, SteadyTime, Target,
    TargetRecord, Terms, Text, Time, UserName,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    pub user: UserName,
    pub terms: Terms,
    /// When the request arrived, from which a `ttl` was counted.
    pub asked_at: Time,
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
    /// Stops the retries of work that has been pending since before this time.
    Abandon {
        user: UserName,
        stuck_since: SteadyTime,
    },
    Edit {
        wishes: Vec<Wish>,
        releases: Vec<UserName>,
    },
    ReplacePolicy {
        wishes: Vec<Wish>,
        exclusive: Option<bool>,
        /// The other managers whose claims an exclusive policy lets stand.
        allow_managers: Option<BTreeSet<Text>>,
    },
    DeletePolicy,
    /// The set's claim for one user; none releases it.
    ReplaceUser {
        user: UserName,
        wishes: Vec<Wish>,
    },
    /// A declared set's changes, each of which stands or falls alone.
    Expand(Box<Declared>),
    /// Hands the set's claims and exclusivity to this manager.
    Transfer(Text),
    Import,
    Reconcile,
    /// Calls off what an offboarding has not done, under each name whose block is lifted.
    LiftBlock(Vec<UserName>),
    /// Ends these users' expired claims and continues their work: what is due, or `everything`.
    Resume {
        users: Vec<UserName>,
        everything: bool,
    },
    /// Records what Juju holds, and with `repair` undoes drift that needs no consent.
    Scan {
        repair: bool,
    },
}

/// Users are keyed as the target's naming has it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub wishes: Vec<Wish>,
    pub releases: Vec<UserName>,
    /// Those whose wish may only cut an existing claim down, or change where it comes from.
    pub withheld: BTreeSet<UserName>,
    /// Those who have left the group that gave their claim. Like an expiry, that needs no consent.
    pub leavers: BTreeSet<UserName>,
    /// Those whose outside access is taken over.
    pub imported: BTreeSet<UserName>,
    /// The accounts that the wishes are for, where they are known.
    pub accounts: Arc<HashMap<UserName, AccountId>>,
    /// Releases all that the set has here, and its exclusivity.
    pub ends_policy: bool,
    /// It is refused if it would do harm without consent. Otherwise that lowering waits.
    pub asks_consent: bool,
    pub gravity: Gravity,
}

/// The most pressing thing that a set has to do on a target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// It names claims that stay as they are.
    #[default]
    Repeats,
    Gives,
    Takes,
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
    pub if_none_match: Option<Vec<String>>,
}

impl Options {
    /// `tag` is that of what the request addresses, and `exists` whether `*` matches it.
    pub fn require_match(&self, tag: impl Fn() -> String, exists: bool) -> Result<(), Error> {
        let matches = |tags: &Vec<String>| {
            let current = tag();
            tags.iter()
                .any(|tag| *tag == current || (tag == "*" && exists))
        };
        let detail = if !self.if_match.as_ref().is_none_or(matches) {
            "This has changed since that ETag was issued. GET it again, and send the new ETag."
        } else if self.if_none_match.as_ref().is_some_and(matches) {
            "If-None-Match rules out what is here. To change it, leave that header out."
        } else {
            return Ok(());
        };
        Err(Error::new(Code::PreconditionFailed, detail))
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub caller: Caller,
    pub holder: Holder,
    pub origin: Origin,
    pub options: Options,
}

/// On whose word a plan is made.
#[derive(Clone, Debug)]
pub enum Initiator {
    Caller(Box<Request>),
    /// The gateway's own jobs, in this name.
    System(Origin),
}

impl Initiator {
    pub fn request(&self) -> Option<&Request> {
        match self {
            Self::Caller(request) => Some(request),
            Self::System(_) => None,
        }
    }

    pub fn origin(&self) -> &Origin {
        match self {
            Self::Caller(request) => &request.origin,
            Self::System(origin) => origin,
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.request()
            .is_some_and(|request| request.options.dry_run)
    }
}

impl From<&Request> for Initiator {
    fn from(request: &Request) -> Self {
        Self::Caller(Box::new(request.clone()))
    }
}

impl Declared {
    pub fn grants(&self) -> usize {
        self.wishes.len() + self.releases.len()
    }

    /// Into parts of at most so many wishes, and as many releases.
    pub fn split(mut self, most: usize) -> Vec<Self> {
        if self.ends_policy || self.wishes.len().max(self.releases.len()) <= most {
            return vec![self];
        }
        let mut wishes = std::mem::take(&mut self.wishes).into_iter();
        let mut releases = std::mem::take(&mut self.releases).into_iter();
        let parts = std::iter::repeat_with(|| Self {
            wishes: wishes.by_ref().take(most).collect(),
            releases: releases.by_ref().take(most).collect(),
            ..self.clone()
        });
        parts.take_while(|part| part.grants() > 0).collect()
    }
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
    /// The claims that it makes, and the other users whom it names.
    fn names(&self) -> (&[Wish], &[UserName]) {
        match self {
            Self::Claim { wish, .. } => (std::slice::from_ref(wish), &[]),
            Self::Release(user)
            | Self::Revoke(user)
            | Self::Offboard(user)
            | Self::Abandon { user, .. } => (&[], std::slice::from_ref(user)),
            Self::Edit { wishes, releases } => (wishes, releases),
            Self::Expand(declared) => (&declared.wishes, &declared.releases),
            Self::ReplacePolicy { wishes, .. } => (wishes, &[]),
            Self::ReplaceUser { user, wishes } => (wishes, std::slice::from_ref(user)),
            Self::LiftBlock(users) | Self::Resume { users, .. } => (&[], users),
            Self::DeletePolicy
            | Self::Transfer(_)
            | Self::Import
            | Self::Reconcile
            | Self::Scan { .. } => (&[], &[]),
        }
    }

    pub fn wishes(&self) -> &[Wish] {
        self.names().0
    }

    /// The users that it names, as they were typed.
    pub fn users(&self) -> Vec<&UserName> {
        let (wishes, others) = self.names();
        wishes.iter().map(|wish| &wish.user).chain(others).collect()
    }

    pub fn is_whole(&self) -> bool {
        self.replaces_policy()
            || matches!(
                self,
                Self::Transfer(_) | Self::Import | Self::Reconcile | Self::Scan { .. }
            )
    }

    pub(super) fn replaces_policy(&self) -> bool {
        matches!(self, Self::ReplacePolicy { .. } | Self::DeletePolicy)
            || matches!(self, Self::Expand(declared) if declared.ends_policy)
    }

    /// Whether it changes the claims of its request's set, which a declared set does not allow.
    pub fn edits_set(&self) -> bool {
        !self.is_revoke() && !matches!(self, Self::Abandon { .. } | Self::Reconcile)
    }

    /// Whether it may do the harm of rule 9 to this user, whatever its request says.
    pub(super) fn needs_no_consent_for(&self, user: &UserName) -> bool {
        self.is_revoke()
            || matches!(self, Self::Expand(declared) if declared.leavers.contains(user))
    }

    /// Whether harm that has no consent refuses it.
    pub(super) fn asks_consent(&self) -> bool {
        if let Self::Expand(declared) = self {
            return declared.asks_consent;
        }
        !self.is_revoke() && !self.is_job()
    }

    /// Whether it must know of users whom neither it nor the ledger names.
    pub fn needs_everyone(&self, is_exclusive: bool) -> bool {
        if let Self::ReplacePolicy { exclusive, .. } = self {
            return exclusive.unwrap_or(is_exclusive);
        }
        matches!(self, Self::Import | Self::Reconcile | Self::Scan { .. })
    }

    /// Whether it may move a recorded grant without naming its user.
    pub fn reaches(&self, holder: Option<&Holder>, grant: &Grant, now: Moment) -> bool {
        match self.replaces_policy() {
            true => holder.is_some_and(|holder| grant.claims.contains_key(holder)),
            false => self.is_job() && self.resumes(grant, now),
        }
    }

    pub fn is_job(&self) -> bool {
        matches!(self, Self::Resume { .. } | Self::Scan { .. })
    }

    /// Whether a job with this action carries on with the grant.
    pub fn resumes(&self, grant: &Grant, now: Moment) -> bool {
        let everything = matches!(
            self,
            Self::Resume {
                everything: true,
                ..
            }
        );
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
        if let Self::Edit { releases, .. } = self {
            let (wishes, releases) = (Vec::new(), releases.clone());
            return (!releases.is_empty()).then_some(Self::Edit { wishes, releases });
        }
        let ends_claims = matches!(
            self,
            Self::Release(_) | Self::Revoke(_) | Self::DeletePolicy | Self::Abandon { .. }
        );
        ends_claims.then(|| self.clone())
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
        let reaches_any = self.is_revoke() || matches!(self, Self::Abandon { .. });
        let mut grants = grants.iter().filter(|(user, _)| extent.covers(user));
        (self.is_whole() && record.exclusive.as_ref() == Some(holder))
            || grants.any(|(_, grant)| reaches_any || grant.claims.contains_key(holder))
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
) -> Result<BTreeMap<UserName, Wish>, Error> {
    let mut distinct: BTreeMap<UserName, Wish> = BTreeMap::new();
    for &wish in wishes {
        let (user, terms) = (target.naming.key(&wish.user), &wish.terms);
        let Some(Wish { terms: first, .. }) = distinct.get_mut(&user) else {
            distinct.insert(user, wish.clone());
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
