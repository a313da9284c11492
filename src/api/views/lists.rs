//! Pages, and the items that appear only in lists.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::grant::Grant;
use super::notice::Notice;
use super::target::Target;
use crate::backend::{Condition, Status};
use crate::ledger::AuditEntry;

macro_rules! pages {
    ($($name:ident of $item:ident { $($fields:tt)* })+) => {$(
        #[derive(Serialize, ToSchema)]
        pub(in crate::api) struct $name {
            pub items: Vec<$item>,
            /// Null on the last page.
            #[schema(required)]
            pub next_cursor: Option<String>,
            $($fields)*
        }
    )+};
}

pages! {
    GrantPage of Grant {}
    AuditPage of AuditRecord {}
    ControllerPage of Controller {}
    TargetPage of Target {
        /// The controllers and models that could not be listed.
        pub incomplete: Vec<Notice>,
    }
}

/// Something that happened to a claim, a level, a target or a user.
#[derive(Default, Serialize, ToSchema)]
pub(in crate::api) struct AuditRecord {
    /// Rises in the order of commits. It can be sent as `cursor`, to go on after this record.
    id: i64,
    time: DateTime<Utc>,
    #[schema(example = "local:portal")]
    actor: String,
    #[schema(required)]
    manager: Option<String>,
    #[schema(required)]
    set: Option<String>,
    #[schema(required)]
    on_behalf_of: Option<String>,
    #[schema(example = "raised")]
    action: String,
    #[schema(required, example = "model~prod~alice~web~bob")]
    grant_id: Option<String>,
    #[schema(required)]
    target_id: Option<String>,
    /// Tells apart targets that have had the same ID. Null for a cloud, and in older records.
    #[schema(required)]
    target_uuid: Option<String>,
    #[schema(required)]
    user: Option<String>,
    /// The level of the claim concerned.
    #[schema(required)]
    access: Option<String>,
    /// The live level before, and then after.
    #[schema(required)]
    before: Option<String>,
    #[schema(required)]
    after: Option<String>,
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
    #[schema(required)]
    reason: Option<String>,
    #[schema(required)]
    request_id: Option<String>,
}

impl From<AuditEntry> for AuditRecord {
    fn from(grant_move: AuditEntry) -> Self {
        let grant = grant_move
            .address
            .as_ref()
            .zip(grant_move.user_name.as_ref());
        Self {
            grant_id: grant.map(|(target, user)| format!("{target}~{user}")),
            target_uuid: grant_move.target_uuid(),
            expires_at: grant_move.expires_at(),
            id: grant_move.seq,
            time: grant_move.recorded_at,
            actor: grant_move.actor,
            manager: grant_move.manager,
            set: grant_move.set_name,
            on_behalf_of: grant_move.on_behalf_of,
            action: grant_move.action,
            target_id: grant_move.address,
            user: grant_move.user_name,
            access: grant_move.level,
            before: grant_move.level_before,
            after: grant_move.level_after,
            reason: grant_move.reason,
            request_id: grant_move.request_id,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct Controller {
    #[schema(example = "prod")]
    name: String,
    /// `connected`, `unavailable`, `upgrading`, `unauthorized` or `unsupported`.
    #[schema(example = "connected")]
    status: &'static str,
    /// As of the latest login.
    #[schema(required, example = "3.6.3")]
    version: Option<String>,
    #[schema(required)]
    uuid: Option<String>,
    /// Why it is not connected.
    #[schema(required)]
    last_error: Option<String>,
}

impl Controller {
    pub fn new(name: String, status: Status) -> Self {
        let (version, uuid) = status.server.map(|one| (one.version, one.uuid)).unzip();
        Self {
            name,
            status: match status.condition {
                Condition::Connected => "connected",
                Condition::Unavailable => "unavailable",
                Condition::Upgrading => "upgrading",
                Condition::Unauthorized => "unauthorized",
                Condition::Unsupported => "unsupported",
            },
            version,
            uuid,
            last_error: status.failure.map(|error| error.detail),
        }
    }
}
