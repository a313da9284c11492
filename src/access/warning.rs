//! What a caller should know about a write that succeeded.

use std::collections::HashMap;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::grant_move::Purpose;
use super::{
    Code, Error, GrantId, GrantMove, Inert, Kind, Level, Snapshot, TargetState, UserName,
    spelled_enum,
};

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
        InheritanceUnknown = "inheritance-unknown",
        NoDomain = "no-domain",
        Revoked = "revoked",
        Frozen = "frozen",
        TooLarge = "too-large",
        UnknownUser = "unknown-user",
        InvalidUser = "invalid-user",
        UnknownGroup = "unknown-group",
        ExclusiveConflict = "exclusive-conflict",
        Forbidden = "forbidden",
        JujuRefused = "juju-refused",
        JujuRights = "juju-rights",
        JujuUnavailable = "juju-unavailable",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    /// Of a grant that is passed over, where a request for it alone would fail with this error.
    pub fn in_place_of(id: impl ToString, error: &Error) -> Self {
        let code = match error.code == Code::TargetNotFound {
            true => Some(Caution::TargetGone),
            false => Caution::named(error.code.as_str()),
        };
        Self::new(id, code.unwrap_or(Caution::JujuRefused), &error.detail)
    }

    pub fn inherited(grant: &GrantId, access: impl Display, through: impl Display) -> Self {
        let detail = format!("{} still gets {access} through {through}.", grant.user);
        Self::new(grant, Caution::InheritedAccessRemains, detail)
    }
}

/// All that is worth saying about what a change leaves on one target.
pub(super) fn aftermath(target_state: &TargetState) -> Vec<Warning> {
    if target_state.is_gone() {
        return Vec::new();
    }
    let mut warnings = other_spellings(target_state);
    for (user, grant_move) in target_state
        .moves
        .iter()
        .filter(|(_, grant_move)| grant_move.is_named())
    {
        let remarks = [
            left_with_predecessor(user, grant_move),
            lost_admin(target_state, user, grant_move),
            lost_login(target_state, user, grant_move),
        ];
        let warning =
            |(code, detail)| Warning::new(target_state.target().id.grant(user), code, detail);
        warnings.extend(remarks.into_iter().flatten().map(warning));
        warnings.extend(access_left(target_state, user, grant_move));
    }
    warnings
}

/// Where case counts, a caller who types one spelling usually means the person behind all of them.
fn other_spellings(target_state: &TargetState) -> Vec<Warning> {
    if !target_state.target().naming.counts_case() {
        return Vec::new();
    }
    let addressed = target_state
        .moves
        .iter()
        .filter(|(_, one)| one.is_addressed());
    let addressed: HashMap<_, _> = addressed.map(|(user, _)| (user.folded(), user)).collect();
    let recorded = target_state.moves.iter();
    let recorded = recorded.filter_map(|(user, one)| one.grant().live.map(|_| user));
    let listed = target_state
        .snapshot()
        .into_iter()
        .flat_map(Snapshot::holders);
    let is_addressed = |user| {
        target_state
            .moves
            .get(user)
            .is_some_and(GrantMove::is_addressed)
    };
    let twins = recorded.chain(listed).filter(|twin| !is_addressed(twin));
    let warnings = twins.filter_map(|twin| {
        let user = addressed.get(&twin.folded())?;
        let detail = format!(
            "{twin} has access here, and is another user than {user}: letter case counts on this \
             controller. If you meant them too, repeat this with that spelling."
        );
        let id = target_state.target().id.grant(user);
        Some(Warning::new(id, Caution::OtherSpelling, detail))
    });
    warnings.collect()
}

fn left_with_predecessor(user: &UserName, grant_move: &GrantMove) -> Option<(Caution, String)> {
    let unmet = grant_move
        .grant()
        .unmet_inert_claim()
        .filter(|_| !grant_move.is_addressed())?;
    (unmet.inert == Some(Inert::Predecessor)).then(|| {
        let detail = format!(
            "{user} gets nothing from claims that were made for an earlier user or cloud of that \
             name. Release them, or PUT them again."
        );
        (Caution::Namesake, detail)
    })
}

/// Juju makes a target's creator its admin, and does not say who that was.
fn lost_admin(
    target_state: &TargetState,
    user: &UserName,
    grant_move: &GrantMove,
) -> Option<(Caution, String)> {
    let kind = target_state.target().kind();
    let creator_is_unknown = kind == Kind::Offer
        || (kind == Kind::Model && target_state.snapshot()?.capabilities.creator_may_not_own);
    let rules = target_state.rules(user);
    let is_lost = rules.exclusive
        && grant_move.before()?.outside == Some(Level::Admin)
        && grant_move.before()?.live == Some(Level::Admin)
        && grant_move.grant().wanted(rules) < Some(Level::Admin);
    (creator_is_unknown && is_lost).then(|| {
        let detail = format!(
            "The exclusive policy takes admin from {user}, who may have made this {kind}. To let \
             them keep it, add them to the policy."
        );
        (Caution::AdminRemoved, detail)
    })
}

fn lost_login(
    target_state: &TargetState,
    user: &UserName,
    grant_move: &GrantMove,
) -> Option<(Caution, String)> {
    let is_lost = target_state.target().kind() == Kind::Controller
        && user.is_local()
        && grant_move
            .movement()
            .is_some_and(|(_, after)| after.is_none());
    (is_lost && target_state.snapshot()?.capabilities.removal_needs_login).then(|| {
        let name = grant_move
            .grant()
            .identity
            .spelling
            .as_ref()
            .unwrap_or(user);
        let detail = format!(
            "This controller cannot remove a user who has no access to it. To delete the account, \
             run `juju grant {name} login` first, and then `juju remove-user {name}`."
        );
        (Caution::LoginNeeded, detail)
    })
}

/// Warnings about the access that a grant is left with.
fn access_left(
    target_state: &TargetState,
    user: &UserName,
    grant_move: &GrantMove,
) -> Vec<Warning> {
    let asked = match grant_move.purpose() {
        Purpose::Upkeep => return Vec::new(),
        Purpose::Claim { level, .. } => Some(level),
        Purpose::Release => None,
    };
    let grant = grant_move.grant();
    let left = target_state.level_left(user);
    let mut warnings = Vec::new();
    let mut warn = |code, detail| {
        warnings.push(Warning::new(
            target_state.target().id.grant(user),
            code,
            detail,
        ))
    };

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
    if let Some(level) = target_state
        .inherited_by(user)
        .filter(|&level| Some(level) > left)
    {
        let grant = target_state.target().id.grant(user);
        warnings.push(Warning::inherited(&grant, level, UserName::everyone()));
    }
    warnings
}
