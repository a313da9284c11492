//! Pages, and the items that appear only in lists.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::grant::Grant;
use super::group::Group;
use super::notice::Notice;
use super::request::AccessRequest;
use super::set::SetSummary;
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
    RequestPage of AccessRequest {}
    SetPage of SetSummary {}
    GroupPage of Group {}
    UserPage of KnownUser {}
    ControllerPage of Controller {}
    TargetPage of Target {
        /// The controllers and models that could not be listed.
        pub incomplete: Vec<Notice>,
    }
}

/// Something that happened to a claim, a level, a target, a user, a set, a group or a request.
#[derive(Default, Serialize, ToSchema)]
pub struct AuditRecord {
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
    /// The group that changed, or through which the claim was given.
    #[schema(required)]
    group: Option<String>,
}

impl From<AuditEntry> for AuditRecord {
    fn from(entry: AuditEntry) -> Self {
        let grant = entry.address.as_ref().zip(entry.user_name.as_ref());
        Self {
            grant_id: grant.map(|(target, user)| format!("{target}~{user}")),
            target_uuid: entry.target_uuid(),
            expires_at: entry.expires_at(),
            id: entry.seq,
            time: entry.recorded_at,
            actor: entry.actor,
            manager: entry.manager,
            set: entry.set_name,
            on_behalf_of: entry.on_behalf_of,
            action: entry.action,
            target_id: entry.address,
            user: entry.user_name,
            access: entry.level,
            before: entry.level_before,
            after: entry.level_after,
            reason: entry.reason,
            request_id: entry.request_id,
            group: entry.group_name,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct KnownUser {
    #[schema(example = "bob")]
    pub user: String,
    /// Whether the user was offboarded, and can be given nothing.
    pub blocked: bool,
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
