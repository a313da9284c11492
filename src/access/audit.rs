//! What the audit trail records.

use serde::{Deserialize, Serialize};

use super::{
    Holder, Level, Naming, TargetId, TargetKey, Terms, Text, Time, UserName, spelled_enum,
};

spelled_enum! {
    Happening {
        Claimed = "claimed",
        Released = "released",
        Expired = "expired",
        Imported = "imported",
        Revoked = "revoked",
        Offboarded = "offboarded",
        TakenOver = "taken-over",
        Refused = "refused",
        Abandoned = "abandoned",
        Raised = "raised",
        Lowered = "lowered",
        Observed = "observed",
        ExclusiveSet = "exclusive-set",
        ExclusiveCleared = "exclusive-cleared",
        TargetGone = "target-gone",
        TargetFound = "target-found",
        Blocked = "blocked",
        Unblocked = "unblocked",
        Transferred = "transferred",
        SetDeclared = "set-declared",
        SetDeleted = "set-deleted",
        SetTransferred = "set-transferred",
        GroupCreated = "group-created",
        GroupRenamed = "group-renamed",
        GroupDeleted = "group-deleted",
        MemberAdded = "member-added",
        MemberRemoved = "member-removed",
        UserActivated = "user-activated",
        UserDeactivated = "user-deactivated",
        TokensRevoked = "tokens-revoked",
        Requested = "requested",
        Approved = "approved",
        Denied = "denied",
        Withdrawn = "withdrawn",
        Lapsed = "lapsed",
        Failed = "failed",
        Ended = "ended",
    }
}

/// Who is behind a change, and why. It stays with unfinished work, so that a level that moves
/// later is still put down to the request that caused it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub actor: Text,
    pub holder: Option<Holder>,
    pub on_behalf_of: Option<Text>,
    pub reason: Option<Text>,
    pub expires_at: Option<Time>,
    pub request_id: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
}

const SYSTEM: &str = "system:";

impl Origin {
    /// The gateway's own work. No issuer may be named `system`.
    pub fn system(job: &str) -> Self {
        Self {
            actor: format!("{SYSTEM}{job}").into(),
            holder: None,
            on_behalf_of: None,
            reason: None,
            expires_at: None,
            request_id: None,
            group: None,
        }
    }

    pub(super) fn expiry() -> Self {
        Self::system("expiry")
    }

    pub(super) fn is_expiry(&self) -> bool {
        self.actor.strip_prefix(SYSTEM) == Some("expiry")
    }

    pub(super) fn is_system(&self) -> bool {
        self.actor.starts_with(SYSTEM)
    }

    /// A remark of the gateway's, behind the caller's own reason.
    pub fn after_reason(&self, remark: String) -> Text {
        match &self.reason {
            Some(reason) => format!("{reason} ({remark})").into(),
            None => remark.into(),
        }
    }

    /// This origin, concerning one claim.
    pub(super) fn concerning(&self, holder: &Holder, terms: &Terms) -> Self {
        Self {
            holder: Some(holder.clone()),
            expires_at: terms.expires_at,
            group: terms.group().cloned(),
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub happening: Happening,
    pub origin: Origin,
    /// The level of the claim concerned.
    pub access: Option<Level>,
    /// Live levels, as Juju spells them.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Event {
    pub fn new(happening: Happening, origin: Origin) -> Self {
        Self {
            happening,
            origin,
            access: None,
            before: None,
            after: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditRecord {
    pub target: Option<TargetId>,
    pub target_key: Option<TargetKey>,
    pub user: Option<UserName>,
    /// Tells whether letter case counts in the names above.
    pub naming: Naming,
    pub event: Event,
}

impl AuditRecord {
    /// Of something that concerns no one target.
    pub fn untargeted(happening: Happening, user: Option<UserName>, origin: Origin) -> Self {
        Self {
            target: None,
            target_key: None,
            user,
            naming: Naming::AnyCase,
            event: Event::new(happening, origin),
        }
    }
}
