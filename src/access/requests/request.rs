//! One request, from its asking to its end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entitlement, PREFIX, Standing};
use crate::access::{
    AuditRecord, Caller, Code, Error, Event, Grant, GrantId, Happening, Holder, Level, Origin,
    Recalls, SetName, State, Target, Terms, Text, Time, UserName, spelled_enum,
};

spelled_enum! {
    RequestState {
        Waiting = "waiting",
        Granted = "granted",
        Denied = "denied",
        Withdrawn = "withdrawn",
        Lapsed = "lapsed",
        Failed = "failed",
        Ended = "ended",
    }
}

#[derive(Clone, Debug)]
pub struct AccessRequest {
    pub id: SetName,
    pub state: RequestState,
    pub revision: i64,
    /// Why it is over.
    pub outcome: Option<Text>,
    pub asked: Asked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Asked {
    pub requester: Identity,
    pub entitlement: SetName,
    pub target: Target,
    pub level: Level,
    pub ttl: Duration,
    pub reason: Text,
    pub created_at: Time,
    pub lapses_at: Time,
    pub approvals_needed: usize,
    pub approvals: Vec<Approval>,
    /// Once it is granted.
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub approver: Identity,
    pub at: Time,
    pub reason: Option<Text>,
}

/// All the names under which someone has acted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub actor: Text,
    pub user: UserName,
    pub on_behalf_of: Option<Text>,
    pub issued_at: Option<Time>,
}

impl Identity {
    /// `doing` starts the refusal's sentence.
    pub fn of(caller: &Caller, origin: &Origin, doing: &str) -> Result<Self, Error> {
        let user = caller.user.clone().ok_or_else(|| {
            Error::forbidden(format!(
                "{doing} takes a token that names its bearer's Juju user. That is `--as` for a local \
                 token, and `user_claim` in an issuer's rule."
            ))
        })?;
        Ok(Self {
            actor: caller.actor.clone(),
            user,
            on_behalf_of: origin.on_behalf_of.clone(),
            issued_at: caller.issued_at,
        })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let behalf = self.on_behalf_of.as_deref();
        let behalf =
            behalf.map(|text| UserName::parse(text).map_or(text.into(), |user| user.to_string()));
        let names = [self.actor.to_string(), self.user.to_string()].into_iter();
        names.chain(behalf).map(|name| name.to_lowercase())
    }

    /// A shared manager is not a person, and so makes no difference.
    pub fn may_be(&self, other: &Self) -> bool {
        self.names()
            .any(|name| other.names().any(|other| other == name))
    }

    pub fn is_recalled(&self, recalls: &Recalls) -> bool {
        recalls.cover(&self.actor, self.issued_at)
    }
}

impl AccessRequest {
    pub fn holder(&self) -> Holder {
        Holder {
            manager: format!("{PREFIX}{}", self.asked.entitlement).into(),
            set: self.id.clone(),
        }
    }

    pub fn grant_id(&self) -> GrantId {
        let target = &self.asked.target;
        target
            .id
            .grant(&target.naming.key(&self.asked.requester.user))
    }

    /// The ledger follows a deadline only when a job gets to it.
    pub fn state_at(&self, now: Time) -> RequestState {
        if self.state == RequestState::Waiting && self.asked.lapses_at <= now {
            RequestState::Lapsed
        } else if self.state == RequestState::Granted && self.asked.expires_at <= Some(now) {
            RequestState::Ended
        } else {
            self.state
        }
    }

    pub fn is_open(&self, now: Time) -> bool {
        matches!(
            self.state_at(now),
            RequestState::Waiting | RequestState::Granted
        )
    }

    /// What a granted one waits for, going by its own claim and whoever else's work is on the grant.
    /// With no claim among `grants`, it is about to be closed.
    pub fn lag<'a>(&self, mut grants: impl Iterator<Item = &'a Grant>) -> Option<State> {
        let (holder, level) = (self.holder(), self.asked.level);
        match grants.find(|grant| grant.claims.contains_key(&holder)) {
            Some(grant) if grant.meets(level) && grant.assured() >= Some(level) => None,
            Some(grant) if grant.is_abandoned() => Some(State::Abandoned),
            Some(grant) if !grant.is_pending() => None,
            Some(_) | None => Some(State::Pending),
        }
    }

    pub fn is_of(&self, caller: &Caller) -> bool {
        let user = &self.asked.requester.user;
        caller
            .user
            .as_ref()
            .is_some_and(|own| own.matches_in_any_case(user))
    }

    pub fn decided(&self, now: Time) -> Error {
        let (state, outcome) = (
            self.state_at(now),
            self.outcome.as_deref().unwrap_or_default(),
        );
        let detail = format!("The request is no longer waiting: its state is {state}. {outcome}");
        Error::new(Code::RequestDecided, detail.trim_end())
    }

    /// Those of its claim, if it were granted now.
    pub fn terms(&self, now: Time) -> Terms {
        Terms {
            level: self.asked.level,
            expires_at: Some(now + self.asked.ttl),
            reason: Some(self.asked.reason.clone()),
            via: None,
        }
    }

    /// Why it can no longer stand, if that is so. `entitlement` is the one of its name.
    pub fn flaw(
        &self,
        entitlement: Option<&Entitlement>,
        requester: &Standing,
        recalls: &Recalls,
    ) -> Option<String> {
        let Asked {
            target,
            level,
            ttl,
            entitlement: name,
            ..
        } = &self.asked;
        let user = &requester.user;
        match entitlement {
            _ if requester.is_blocked => Some(format!("{user} was offboarded or deactivated.")),
            Some(one) if !one.requesters.has(requester) => {
                Some(format!("{user} may no longer ask for {name}."))
            }
            Some(one) if one.offers(target, *level, *ttl) => {
                let is_recalled = self.state == RequestState::Waiting
                    && self.asked.requester.is_recalled(recalls);
                is_recalled.then(|| "The token that asked has been revoked.".into())
            }
            Some(_) | None => Some(format!("The entitlement {name} no longer offers this.")),
        }
    }

    pub fn closed(&self, state: RequestState, outcome: impl Into<Text>) -> Self {
        Self {
            state,
            outcome: Some(outcome.into()),
            ..self.clone()
        }
    }

    /// A record that grants it has the claim's end.
    pub fn audited(&self, happening: Happening, origin: &Origin) -> AuditRecord {
        let GrantId { target, user } = self.grant_id();
        let origin = Origin {
            holder: Some(self.holder()),
            expires_at: self
                .asked
                .expires_at
                .filter(|_| self.state == RequestState::Granted),
            ..origin.clone()
        };
        AuditRecord {
            target: Some(target),
            target_key: Some(self.asked.target.key.clone()),
            user: Some(user),
            naming: self.asked.target.naming,
            event: Event {
                access: Some(self.asked.level),
                ..Event::new(happening, origin)
            },
        }
    }
}
