//! The ways in that are not a user's own level on a target: groups, roles, everyone, and being an
//! administrator of what a target is linked to.

mod everywhere;
mod on_targets;
mod ties;

use super::session::Session;
use super::tuple::Tag;
use crate::access::Error;

impl Session<'_> {
    /// Such as `group sre`.
    async fn describe_set(&self, set: &Tag) -> Result<String, Error> {
        let name = self.name_of(set).await?;
        let name = name.as_deref().or(set.id()).unwrap_or_default();
        Ok(format!("{} {name}", set.kind_name()))
    }
}
