//! What a decision leaves to be stored.

use std::collections::BTreeMap;

use super::requests::is_an_entitlements;
use super::{
    AuditRecord, Claim, Event, Grant, Happening, Holder, Level, SetName, State, TargetKey,
    TargetRecord, UserName,
};

/// What a commit must write.
#[derive(Debug, Default)]
pub struct Delta {
    pub targets: BTreeMap<TargetKey, TargetRecord>,
    pub grants: Vec<GrantDelta>,
    pub audit: Vec<AuditRecord>,
}

#[derive(Debug)]
pub struct GrantDelta {
    pub target: TargetKey,
    pub user: UserName,
    /// `None` deletes the record.
    pub grant: Option<Grant>,
    /// `None` keeps it out of lists.
    pub state: Option<State>,
    /// The claims that changed; `None` ends one.
    pub claims: Vec<(Holder, Option<Box<Claim>>)>,
    /// The live level that the ledger had.
    pub live_before: Option<Level>,
    pub target_is_gone: bool,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.grants.is_empty() && self.audit.is_empty()
    }

    /// The requests whose claim it ends, each with what has happened to that.
    pub fn ended_requests(&self) -> impl Iterator<Item = (&SetName, Option<&Event>)> {
        let claims = self.grants.iter().flat_map(|grant| &grant.claims);
        let ended =
            claims.filter(|(holder, claim)| claim.is_none() && is_an_entitlements(&holder.manager));
        ended.map(|(holder, _)| {
            let mut events = self.audit.iter().rev().map(|record| &record.event);
            let is_cause = |event: &&Event| {
                event.origin.holder.as_ref() == Some(holder) && event.access.is_some()
            };
            (&holder.set, events.find(is_cause))
        })
    }

    /// The requests whose claim it stores. A roll-back or a new spelling can bring back one that ended.
    pub fn claiming_requests(&self) -> impl Iterator<Item = &SetName> {
        let claims = self.grants.iter().flat_map(|grant| &grant.claims);
        let stored =
            claims.filter(|(holder, claim)| claim.is_some() && is_an_entitlements(&holder.manager));
        stored.map(|(holder, _)| &holder.set)
    }

    /// The claims that an admin has ended over their holder's head, in sets that may be declared.
    pub fn overruled(&self) -> impl Iterator<Item = (Happening, &Holder, &TargetKey, &UserName)> {
        self.audit.iter().filter_map(|record| {
            let Event {
                happening,
                origin,
                access,
                ..
            } = &record.event;
            let is_overruled = access.is_some()
                && matches!(
                    happening,
                    Happening::Revoked | Happening::Offboarded | Happening::TakenOver
                );
            let holder = origin.holder.as_ref();
            let holder = holder.filter(|one| is_overruled && one.set.can_be_declared())?;
            Some((
                *happening,
                holder,
                record.target_key.as_ref()?,
                record.user.as_ref()?,
            ))
        })
    }
}
