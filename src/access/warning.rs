//! What a caller should know about a write that succeeded.

use super::entry::{Entry, Purpose};
use super::{Sheet, UserName, spelled_enum};

spelled_enum! {
    Caution {
        HigherAccessRemains = "higher-access-remains",
        AlreadyHeld = "already-held",
        InheritedAccessRemains = "inherited-access-remains",
        ClaimReplaced = "claim-replaced",
        NothingFound = "nothing-found",
        NotClaimed = "not-claimed",
        Protected = "protected",
        UserBlocked = "user-blocked",
        BindingExpired = "binding-expired",
        RaiseRefused = "raise-refused",
        TargetGone = "target-gone",
        TimedClaim = "timed-claim",
        Lockout = "lockout",
        RelationsInUse = "relations-in-use",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub id: String,
    pub code: Caution,
    pub detail: String,
}

impl Warning {
    pub fn new(id: impl ToString, code: Caution, detail: impl Into<String>) -> Self {
        Self {
            id: id.to_string(),
            code,
            detail: detail.into(),
        }
    }
}

/// Warnings about the access that a grant is left with.
pub(super) fn aftermath(sheet: &Sheet, user: &UserName, entry: &Entry) -> Vec<Warning> {
    let asked = match entry.purpose {
        _ if sheet.is_gone() => return Vec::new(),
        Purpose::Nothing => return Vec::new(),
        Purpose::Claim(level) => Some(level),
        Purpose::Release => None,
    };
    let grant = &entry.grant;
    let standing = sheet.standing(user);
    let left = if grant.work.is_some() {
        grant.heading(standing)
    } else {
        grant.live
    };
    let mut warnings = Vec::new();
    let mut warn =
        |code, detail| warnings.push(Warning::new(sheet.target().id.grant(user), code, detail));

    if let Some(foreign) = &grant.foreign {
        warn(
            Caution::Protected,
            format!(
                "{user} holds {foreign:?}, a level that the gateway does not know and leaves alone."
            ),
        );
    } else if let Some(level) = left.filter(|_| left > asked) {
        let holders = grant.holders().join("; ");
        warn(
            Caution::HigherAccessRemains,
            format!("{user} keeps {level}: {holders}."),
        );
    }
    if let Some(level) = grant
        .outside
        .filter(|_| asked.is_some() && grant.outside >= asked)
    {
        warn(
            Caution::AlreadyHeld,
            format!(
                "{user} already held {level} from outside the gateway, so a release will not remove it."
            ),
        );
    }
    let everyone = sheet.everyone_level().filter(|&level| Some(level) > left);
    if let Some(level) = everyone.filter(|_| !user.is_local() && !user.is_everyone()) {
        warn(
            Caution::InheritedAccessRemains,
            format!("{user} still gets {level} through everyone@external."),
        );
    }
    warnings
}
