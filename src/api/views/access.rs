//! Who has access, and why.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::notice::Notice;
use crate::access::Text;
use crate::access::effective::{Caveat, Spell, Way};

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct AccessPage {
    pub items: Vec<EffectiveAccess>,
    /// Null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// When history starts.
    pub known_since: DateTime<Utc>,
    /// What the answer cannot know. They speak for all of its pages.
    pub warnings: Vec<Notice>,
}

/// What one user can do on one target, over a period in which their ways in stayed the same.
#[derive(Serialize, ToSchema)]
pub(in crate::api) struct EffectiveAccess {
    #[schema(example = "bob")]
    user: String,
    /// The target's ID at the time.
    #[schema(example = "model~prod~alice~web")]
    target_id: String,
    /// Tells apart targets that have had the same ID. Null for a cloud.
    #[schema(required)]
    target_uuid: Option<String>,
    /// The highest level that any way gives.
    #[schema(example = "admin")]
    access: String,
    since: DateTime<Utc>,
    /// When the period really ended. Null while it lasts.
    #[schema(required)]
    until: Option<DateTime<Utc>>,
    /// Highest first.
    via: Vec<AccessWay>,
}

/// One way in. Fields that do not apply are left out.
#[derive(Serialize, ToSchema)]
pub(in crate::api) struct AccessWay {
    /// `claim`, `outside`, `superuser`, `model-admin`, `everyone`, `jaas-group` or `jaas-role`.
    #[schema(example = "claim")]
    source: &'static str,
    #[schema(example = "write")]
    access: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<String>,
    /// The gateway's group behind a claim, or for `jaas-group` the group in JAAS.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// When the claim ends. It is known only while the user's own grant stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<DateTime<Utc>>,
    /// The role in JAAS.
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    /// The controller behind JAAS whose administrators get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    controller: Option<String>,
    /// `superuser` or `model-admin`, if that is what the group, the role or everyone is.
    #[serde(skip_serializing_if = "Option::is_none")]
    through: Option<&'static str>,
    /// True if the claim that gave this level has ended, and Juju had yet to lower it.
    #[serde(skip_serializing_if = "Option::is_none")]
    ending: Option<bool>,
}

impl From<&Spell> for EffectiveAccess {
    fn from(spell: &Spell) -> Self {
        Self {
            user: spell.user.to_string(),
            target_id: spell.id.to_string(),
            target_uuid: spell.key.uuid().map(str::to_owned),
            access: spell.access().to_owned(),
            since: spell.span.since(),
            until: spell.span.until(),
            via: spell.ways.iter().map(AccessWay::from).collect(),
        }
    }
}

impl From<&Way> for AccessWay {
    fn from(way: &Way) -> Self {
        let (claim, owned) = (way.claim.as_ref(), |text: &Text| text.to_string());
        let group = claim.and_then(|claim| claim.group.as_ref());
        Self {
            source: way.source.as_str(),
            access: owned(&way.access),
            manager: claim.map(|claim| owned(&claim.manager)),
            set: claim.map(|claim| owned(&claim.set)),
            group: group.or(way.jaas_group.as_ref()).map(owned),
            reason: claim.and_then(|claim| claim.reason.as_ref()).map(owned),
            expires_at: claim.and_then(|claim| claim.expires_at),
            role: way.jaas_role.as_ref().map(owned),
            controller: way.host.as_ref().map(owned),
            through: way.through.map(|source| source.as_str()),
            ending: way.is_ending().then_some(true),
        }
    }
}

impl From<Caveat> for Notice {
    fn from(Caveat { id, code, detail }: Caveat) -> Self {
        let code = code.as_str();
        Self { id, code, detail }
    }
}
