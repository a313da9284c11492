//! A row of `targets`.

use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::values::{Millis, holder, naming, parsed};
use crate::access::{Target, TargetId, TargetKey, TargetRecord};

#[derive(FromRow)]
struct TargetRow {
    target_key: String,
    address: String,
    series: String,
    owner_spelling: Option<String>,
    model_uuid: Option<String>,
    hosts_controller: i64,
    gone_at: Option<Millis>,
    exclusive_manager: Option<String>,
    exclusive_set: Option<String>,
    surveyed_at: Option<Millis>,
    allow_managers: Option<String>,
}

impl FromRow<'_, AnyRow> for TargetRecord {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let row = TargetRow::from_row(row)?;
        // A release without that column leaves it behind when it ends the policy.
        let allowed = row
            .allow_managers
            .filter(|_| row.exclusive_manager.is_some());
        let allowed = allowed.map(|json| parsed(&json, |json| serde_json::from_str(json)));
        Ok(Self {
            allow_managers: allowed.transpose()?.unwrap_or_default(),
            target: Target {
                key: TargetKey::from_stored(row.target_key),
                id: parsed(&row.address, TargetId::parse)?,
                naming: naming(&row.series),
                owner_spelling: row.owner_spelling.map(Into::into),
                model_uuid: row.model_uuid.map(Into::into),
                hosts_controller: row.hosts_controller == 1,
            },
            gone_at: row.gone_at.map(Into::into),
            exclusive: holder(row.exclusive_manager, row.exclusive_set)?,
            surveyed_at: row.surveyed_at.map(Into::into),
        })
    }
}
