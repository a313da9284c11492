//! What a caller should know about a write that succeeded.

use std::collections::HashMap;

use super::grant_move::Purpose;
use super::{GrantMove, Inert, Kind, Level, Sheet, Snapshot, UserName, spelled_enum};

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
        Namesake = "namesake",
        ClaimKept = "claim-kept",
        Abandoned = "abandoned",
        OtherSpelling = "other-spelling",
        AdminRemoved = "admin-removed",
        LoginNeeded = "login-needed",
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

/// All that is worth saying about what a change leaves on one target.
pub(super) fn aftermath(sheet: &Sheet) -> Vec<Warning> {
    if sheet.is_gone() {
        return Vec::new();
    }
    let mut warnings = other_spellings(sheet);
    for (user, entry) in sheet.entries.iter().filter(|(_, entry)| entry.is_named()) {
        let remarks = [
            left_with_predecessor(user, entry),
            lost_admin(sheet, user, entry),
            lost_login(sheet, user, entry),
        ];
        let warning = |(code, detail)| Warning::new(sheet.target().id.grant(user), code, detail);
        warnings.extend(remarks.into_iter().flatten().map(warning));
        warnings.extend(access_left(sheet, user, entry));
    }
    warnings
}

/// Where case counts, a caller who types one spelling usually means the person behind all of them.
fn other_spellings(sheet: &Sheet) -> Vec<Warning> {
    if !sheet.target().naming.counts_case() {
        return Vec::new();
    }
    let addressed = sheet.entries.iter().filter(|(_, one)| one.is_addressed());
    let addressed: HashMap<_, _> = addressed.map(|(user, _)| (user.folded(), user)).collect();
    let recorded = sheet.entries.iter();
    let recorded = recorded.filter_map(|(user, one)| one.grant().live.map(|_| user));
    let listed = sheet.snapshot().into_iter().flat_map(Snapshot::holders);
    let is_addressed = |user| sheet.entries.get(user).is_some_and(GrantMove::is_addressed);
    let twins = recorded.chain(listed).filter(|twin| !is_addressed(twin));
    let warnings = twins.filter_map(|twin| {
        let user = addressed.get(&twin.folded())?;
        let detail = format!(
            "{twin} has access here, and is another user than {user}: letter case counts on this \
             controller. If you meant them too, repeat this with that spelling."
        );
        let id = sheet.target().id.grant(user);
        Some(Warning::new(id, Caution::OtherSpelling, detail))
    });
    warnings.collect()
}

fn left_with_predecessor(user: &UserName, entry: &GrantMove) -> Option<(Caution, String)> {
    let unmet = entry
        .grant()
        .unmet_inert_claim()
        .filter(|_| !entry.is_addressed())?;
    (unmet.inert == Some(Inert::Predecessor)).then(|| {
        let detail = format!(
            "{user} gets nothing from claims that were made for an earlier user or cloud of that \
             name. Release them, or PUT them again."
        );
        (Caution::Namesake, detail)
    })
}

/// Juju makes a target's creator its admin, and does not say who that was.
fn lost_admin(sheet: &Sheet, user: &UserName, entry: &GrantMove) -> Option<(Caution, String)> {
    let kind = sheet.target().kind();
    let creator_is_unknown = kind == Kind::Offer
        || (kind == Kind::Model && sheet.snapshot()?.capabilities.creator_may_not_own);
    let standing = sheet.standing(user);
    let is_lost = standing.exclusive
        && entry.before()?.outside == Some(Level::Admin)
        && entry.before()?.live == Some(Level::Admin)
        && entry.grant().wanted(standing) < Some(Level::Admin);
    (creator_is_unknown && is_lost).then(|| {
        let detail = format!(
            "The exclusive policy takes admin from {user}, who may have made this {kind}. To let \
             them keep it, add them to the policy."
        );
        (Caution::AdminRemoved, detail)
    })
}

fn lost_login(sheet: &Sheet, user: &UserName, entry: &GrantMove) -> Option<(Caution, String)> {
    let is_lost = sheet.target().kind() == Kind::Controller
        && user.is_local()
        && entry.movement().is_some_and(|(_, after)| after.is_none());
    (is_lost && sheet.snapshot()?.capabilities.removal_needs_login).then(|| {
        let name = entry.grant().identity.spelling.as_ref().unwrap_or(user);
        let detail = format!(
            "This controller cannot remove a user who has no access to it. To delete the account, \
             run `juju grant {name} login` first, and then `juju remove-user {name}`."
        );
        (Caution::LoginNeeded, detail)
    })
}

/// Warnings about the access that a grant is left with.
fn access_left(sheet: &Sheet, user: &UserName, entry: &GrantMove) -> Vec<Warning> {
    let asked = match entry.purpose() {
        Purpose::Upkeep => return Vec::new(),
        Purpose::Claim { level, .. } => Some(level),
        Purpose::Release => None,
    };
    let grant = entry.grant();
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
    if let Some(level) = sheet.inherited_by(user).filter(|&level| Some(level) > left) {
        warn(
            Caution::InheritedAccessRemains,
            format!("{user} still gets {level} through everyone@external."),
        );
    }
    warnings
}
