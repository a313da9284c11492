//! A group and its members.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::effects::Effects;
use crate::access::{Naming, Scope, Time, teams};

#[derive(Hash, Serialize, ToSchema)]
pub(in crate::api) struct Group {
    #[schema(example = "web-team")]
    name: String,
    /// `local`, or `scim` if a directory keeps it.
    #[schema(example = "local")]
    source: &'static str,
    /// Those who count now, by name.
    members: Vec<Member>,
}

#[derive(Hash, Serialize, ToSchema)]
struct Member {
    #[schema(example = "bob")]
    user: String,
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct GroupResult {
    #[serde(flatten)]
    pub group: Group,
    #[serde(flatten)]
    pub effects: Effects,
}

impl Group {
    pub fn new(group: &teams::Group, now: Time, scope: &Scope) -> Self {
        let is_seen = |one: &&teams::Member| {
            scope.users.is_none()
                || one
                    .user()
                    .is_ok_and(|user| scope.allows_user(&user, Naming::AnyCase))
        };
        let mut members = Vec::from_iter(group.present(now).filter(is_seen).map(|member| Member {
            user: member.name.to_string(),
            expires_at: member.expires_at,
        }));
        members.sort_by_cached_key(|member| member.user.to_lowercase());
        Self {
            name: group.name.to_string(),
            source: group.name.display_name().map_or("local", |_| "scim"),
            members,
        }
    }
}
