//! A target's identity, as distinct from its address.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Code, Error, Holder, Kind, Naming, TargetId, Text, Time};

/// What the ledger and the locks know a target by: its kind and UUID, so that it follows a
/// migration and a namesake inherits nothing. A cloud has its controller's UUID and its name.
///
/// A backend that keeps a model's access itself, apart from the controller that runs the model, adds
/// its own UUID as a realm. The same model is then another target there than on that controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TargetKey(Text);

impl TargetKey {
    pub fn new(kind: Kind, identity: &str) -> Self {
        Self(format!("{kind}:{identity}").into())
    }

    pub fn in_realm(self, realm: Option<&str>) -> Self {
        match realm {
            Some(realm) => Self(format!("{self}@{realm}").into()),
            None => self,
        }
    }

    pub fn realm(&self) -> Option<&str> {
        self.0.split_once('@').map(|(_, realm)| realm)
    }

    /// `None` for a cloud, which has none.
    pub fn uuid(&self) -> Option<&str> {
        let (kind, identity) = self.0.split_once(':')?;
        let uuid = identity.split('@').next();
        uuid.filter(|_| kind != Kind::Cloud.as_str())
    }

    pub fn from_stored(key: String) -> Self {
        Self(key.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TargetKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub key: TargetKey,
    pub id: TargetId,
    pub naming: Naming,
    /// The owner as Juju spells it, which offer URLs must match exactly.
    pub owner_spelling: Option<Text>,
    /// The UUID of a model, or of an offer's model.
    pub model_uuid: Option<Text>,
    /// Whether this is the model that the controller itself runs in. Only a read of its access tells.
    pub hosts_controller: bool,
}

impl Target {
    pub fn kind(&self) -> Kind {
        self.id.kind()
    }

    /// The model that an offer is in, or a model itself.
    pub fn model(&self) -> Self {
        Self {
            key: TargetKey::new(Kind::Model, self.model_uuid.as_deref().unwrap_or_default())
                .in_realm(self.key.realm()),
            id: self.id.clone().with_offer(None),
            ..self.clone()
        }
    }

    pub fn uuid(&self) -> Option<&str> {
        self.key.uuid()
    }
}

/// What the ledger holds about a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetRecord {
    pub target: Target,
    pub gone_at: Option<Time>,
    pub exclusive: Option<Holder>,
    /// The other managers whose claims that policy lets stand.
    pub allow_managers: BTreeSet<Text>,
    /// When all of its users were last read. It spares writing each unchanged grant at every scan.
    pub surveyed_at: Option<Time>,
}

impl TargetRecord {
    /// Rule 7.
    pub fn require_open_to(&self, manager: &Text) -> Result<(), Error> {
        let rival = self.exclusive.as_ref();
        let rival = rival
            .filter(|holder| holder.manager != *manager && !self.allow_managers.contains(manager));
        rival.map_or(Ok(()), |rival| Err(self.held_by(rival)))
    }

    pub(super) fn held_by(&self, holder: &Holder) -> Error {
        self.conflict(&format!("is held exclusively by {holder}"))
    }

    pub(super) fn conflict(&self, situation: &str) -> Error {
        Error::new(
            Code::ExclusiveConflict,
            format!(
                "The {} {situation}. Ask them, or as an admin PUT an exclusive policy with \
                 take_over=true, which ends their claims.",
                self.target.id.described()
            ),
        )
    }
}

impl From<Target> for TargetRecord {
    fn from(target: Target) -> Self {
        Self {
            target,
            gone_at: None,
            exclusive: None,
            allow_managers: BTreeSet::new(),
            surveyed_at: None,
        }
    }
}
