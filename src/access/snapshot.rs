//! What one read of a target showed, and what it could not show.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{
    AccountId, Capabilities, Error, Failure, Finding, Grant, Identity, Level, Target, Unknown,
    UserName,
};

#[derive(Clone, Debug)]
pub enum Reading {
    Seen(Arc<Snapshot>),
    /// No configured controller has it.
    Gone(Absence),
    /// The gateway's account does not manage it, or cannot see whether it exists.
    OutOfSight(Error),
    Failed(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// Its own controller said so.
    Removed,
    /// Its controller has left the configuration, and may return.
    Unconfigured,
    /// Its own controller said so, but keeps its grants in case it comes back.
    AccessKept,
}

/// Whether the target is being copied to another controller, which may not get what is written now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Migration {
    None,
    UnderWay,
    /// The read could not wait to be told, and another will.
    Unawaited,
    /// Juju could not say, so what it said last stands.
    Untold,
}

/// Users are keyed as the target's naming has it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub target: Target,
    pub capabilities: Capabilities,
    pub findings: HashMap<UserName, Finding>,
    /// The answer for every other user.
    pub others: Finding,
    pub identities: HashMap<UserName, Identity>,
    /// Why users are unreadable or withheld, if any are.
    pub failure: Option<Error>,
    /// Whose grants a list of this target may lack.
    pub unlistable: Option<&'static str>,
    /// Users with live relations to an offer.
    pub connected: HashSet<UserName>,
    /// The model is known to have an admin who is none of the users above, such as a group.
    pub has_unlisted_admin: bool,
    pub migration: Migration,
    /// How Juju is expected to refuse any change to it.
    pub likely_refusal: Option<Failure>,
}

/// What the ledger believes of a user, which tells a read how hard to look for them.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub user: UserName,
    /// Whether the grant may be moved or shown on this read, so that the read must ask about it.
    pub concerned: bool,
    /// The range of levels that the user may hold, if any.
    pub lowest: Option<Level>,
    pub highest: Option<Level>,
    pub revoking: bool,
    /// The level that is about to be asked for.
    pub wished: Option<Level>,
    /// A change to it may still land, or be undone by a migration.
    pub is_watched: bool,
    /// All of it is the gateway's, and the name has capitals that a removal may not have matched.
    pub may_outlive_user: bool,
    /// Juju has just accepted a lowering, which this read is to check.
    pub was_lowered: bool,
    /// The account, if Juju did not hide its level at the last read.
    pub shown_account: Option<AccountId>,
}

impl Reading {
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::OutOfSight(error) | Self::Failed(error) => Some(error),
            Self::Seen(_) | Self::Gone(_) => None,
        }
    }
}

impl Expectation {
    pub fn new(user: &UserName, grant: &Grant, concerned: bool) -> Self {
        let unanswered = grant.unanswered.iter();
        let unanswered = unanswered.flat_map(|one| [one.latest, one.level]).flatten();
        Self {
            user: user.clone(),
            concerned,
            lowest: grant.live.into_iter().chain(unanswered).min(),
            highest: grant.known(),
            revoking: grant.revoking().is_some(),
            wished: grant.asked(),
            is_watched: grant.unanswered.is_some(),
            may_outlive_user: grant.identity.spelling.is_some() && grant.outside.is_none(),
            was_lowered: false,
            shown_account: grant.identity.account.clone().filter(|_| !grant.unverified),
        }
    }

    /// After Juju's success, an absence where nothing should be left needs no other explanation.
    pub fn after_lowering(self, level: Option<Level>) -> Self {
        Self {
            lowest: level,
            highest: level,
            revoking: false,
            was_lowered: true,
            ..self
        }
    }

    /// Whether the user's absence would end work or erase a known level.
    pub fn needs_explaining(&self) -> bool {
        self.highest.is_some() || self.revoking
    }
}

impl Snapshot {
    /// Of a target on which nobody holds anything.
    pub fn new(target: Target, capabilities: Capabilities) -> Self {
        Self {
            target,
            capabilities,
            findings: HashMap::new(),
            others: Finding::Nothing,
            identities: HashMap::new(),
            failure: None,
            unlistable: None,
            connected: HashSet::new(),
            has_unlisted_admin: false,
            migration: Migration::None,
            likely_refusal: None,
        }
    }

    pub fn finding(&self, user: &UserName) -> &Finding {
        self.findings.get(user).unwrap_or(&self.others)
    }

    pub fn level(&self, user: &UserName) -> Option<Level> {
        self.finding(user).level()
    }

    /// The users who are known to hold something.
    pub fn holders(&self) -> impl Iterator<Item = &UserName> {
        let findings = self.findings.iter();
        findings.filter_map(|(user, finding)| matches!(finding, Finding::Holds(_)).then_some(user))
    }

    pub fn covers_everyone(&self) -> bool {
        self.others != Finding::Unknown(Unknown::NotAsked)
    }

    /// Why nothing can be claimed for, or shown of, this user. With `None`, of everyone.
    pub fn failure_for(&self, user: Option<&UserName>) -> Option<&Error> {
        let failed = |user| {
            self.finding(user)
                .unknown()
                .is_some_and(Unknown::is_failure)
        };
        self.failure.as_ref().filter(|_| user.is_none_or(failed))
    }

    /// Takes from an earlier read what this one did not ask.
    pub fn fill_in(&mut self, earlier: &Self) {
        if !self.covers_everyone() {
            let mut findings = earlier.findings.clone();
            findings.extend(self.findings.drain());
            (self.findings, self.others) = (findings, earlier.others.clone());
        }
        let mut identities = earlier.identities.clone();
        identities.extend(self.identities.drain());
        self.identities = identities;
    }
}
