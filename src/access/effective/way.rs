//! One way in: the level that it gives, and where it comes from.

use serde::Deserialize;

use super::tie::Party;
use crate::access::{Level, Text, Time, spelled_enum};

spelled_enum! {
    Source {
        Superuser = "superuser",
        ModelAdmin = "model-admin",
        Claim = "claim",
        Outside = "outside",
        JaasGroup = "jaas-group",
        JaasRole = "jaas-role",
        Everyone = "everyone",
    }
}

/// A claim as a period keeps it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct PastClaim {
    pub manager: Text,
    pub set: Text,
    pub level: Text,
    pub reason: Option<Text>,
    #[serde(default)]
    pub group: Option<Text>,
    /// Known only while the period lasts, since a renewal begins no new one.
    #[serde(skip)]
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Way {
    pub source: Source,
    /// As text, since Juju can hold a level that the gateway does not know.
    pub access: Text,
    /// `None` under `Source::Claim` if the claim has ended, and its level is not yet lowered.
    pub claim: Option<PastClaim>,
    pub jaas_group: Option<Text>,
    pub jaas_role: Option<Text>,
    /// The controller behind JAAS whose administrators get it.
    pub host: Option<Text>,
    /// What a group, a role or everyone is, if they hold nothing on the target itself.
    pub through: Option<Source>,
    /// Keeps apart ways that look the same, such as those of two namesakes.
    pub(super) mark: Option<Text>,
}

/// A level that the gateway does not know may be anything short of the highest.
pub(super) fn rank(access: &str) -> (Level, bool) {
    Level::named(access).map_or((Level::Admin, false), |level| (level, true))
}

impl Way {
    pub(super) fn new(source: Source, access: impl Into<Text>) -> Self {
        Self {
            source,
            access: access.into(),
            claim: None,
            jaas_group: None,
            jaas_role: None,
            host: None,
            through: None,
            mark: None,
        }
    }

    pub fn is_ending(&self) -> bool {
        self.source == Source::Claim && self.claim.is_none()
    }

    fn passed_on(self, source: Source) -> Self {
        let from_above = matches!(self.source, Source::Superuser | Source::ModelAdmin);
        let through = self.through.or(from_above.then_some(self.source));
        Self {
            source,
            through,
            ..self
        }
    }

    /// The same for a member of `party`. The outermost group or role is the one that is named.
    pub(super) fn for_member_of(self, party: &Party) -> Self {
        if matches!(self.source, Source::JaasGroup | Source::JaasRole) {
            return self;
        }
        match party {
            Party::User(_) => self,
            Party::Group(name) => Self {
                jaas_group: Some(name.clone()),
                ..self.passed_on(Source::JaasGroup)
            },
            Party::Role(name) => Self {
                jaas_role: Some(name.clone()),
                ..self.passed_on(Source::JaasRole)
            },
            Party::Host(name) => Self {
                source: Source::Superuser,
                host: Some(name.clone()),
                ..self
            },
        }
    }

    /// What a way of `everyone@external` is to a user with a domain.
    pub(super) fn for_anyone(&self) -> Self {
        match self.source {
            Source::JaasGroup | Source::JaasRole => self.clone(),
            Source::Superuser
            | Source::ModelAdmin
            | Source::Claim
            | Source::Outside
            | Source::Everyone => self.clone().passed_on(Source::Everyone),
        }
    }
}
