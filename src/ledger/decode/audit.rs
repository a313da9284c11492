//! A row of `audit`. It is only ever shown, so its names and enums stay text.

use sqlx::FromRow;

use super::values::Millis;
use crate::access::{TargetKey, Time};

#[derive(FromRow)]
pub struct AuditEntry {
    pub seq: i64,
    #[sqlx(try_from = "Millis")]
    pub recorded_at: Time,
    pub action: String,
    pub actor: String,
    pub manager: Option<String>,
    pub set_name: Option<String>,
    pub on_behalf_of: Option<String>,
    pub address: Option<String>,
    pub user_name: Option<String>,
    pub level: Option<String>,
    pub level_before: Option<String>,
    pub level_after: Option<String>,
    pub reason: Option<String>,
    pub request_id: Option<String>,
    pub group_name: Option<String>,
    expires_at: Option<Millis>,
    target_key: Option<String>,
    pub(in crate::ledger) series: String,
}

impl AuditEntry {
    pub fn expires_at(&self) -> Option<Time> {
        self.expires_at.map(Into::into)
    }

    /// `None` for a cloud, which has none, and in a record that predates keys.
    pub fn target_uuid(&self) -> Option<String> {
        let key = TargetKey::from_stored(self.target_key.clone()?);
        key.uuid().map(str::to_owned)
    }
}
