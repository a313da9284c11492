//! What each action takes, in one place. No match here has a wildcard, so a new action, kind or
//! option does not compile until this file says who may use it.

use super::{
    Action, Caller, Error, Holder, Initiator, Kind, Options, Request, Role, Scope, TargetRecord,
    Text, UserName,
};

/// The least that an action takes, on any target.
enum Needs {
    /// The text starts a refusal's sentence.
    Role(Role, &'static str),
    /// It reaches every target, so it takes an admin with no limit.
    FullAdmin(&'static str),
    /// Only the gateway's own jobs.
    System,
}

fn needs(action: &Action) -> Needs {
    match action {
        Action::ReplacePolicy {
            exclusive: Some(true),
            ..
        } => EXCLUSIVE,
        Action::Claim { .. }
        | Action::Release(_)
        | Action::Edit { .. }
        | Action::ReplacePolicy {
            exclusive: Some(false) | None,
            ..
        }
        | Action::DeletePolicy
        | Action::ReplaceUser { .. } => Needs::Role(Role::Writer, "Changing claims"),
        Action::Revoke(_) => Needs::Role(Role::Admin, "Revoking access"),
        Action::Abandon { .. } => Needs::Role(Role::Admin, "Abandoning a change"),
        Action::Import => IMPORT,
        Action::Reconcile => Needs::Role(Role::Admin, "Reconciling a target"),
        Action::Offboard(_) | Action::LiftBlock(_) => OFFBOARDING,
        Action::Resume { .. } | Action::Scan { .. } => Needs::System,
    }
}

const EXCLUSIVE: Needs = Needs::Role(Role::Admin, "Writing to an exclusive policy");
const IMPORT: Needs = Needs::Role(Role::Admin, "Importing access");
const OFFBOARDING: Needs = Needs::FullAdmin("Offboarding");

impl Needs {
    fn require(&self, caller: &Caller) -> Result<(), Error> {
        match *self {
            Self::Role(role, doing) => caller.require(role, doing),
            Self::FullAdmin(doing) if caller.scope.is_narrowed() => Err(Error::forbidden(format!(
                "{doing} reaches every target, so it takes a token that is not narrowed."
            ))),
            Self::FullAdmin(doing) => caller.require(Role::Admin, doing),
            Self::System => Err(Error::forbidden("Only the gateway's own jobs may do that.")),
        }
    }
}

/// What can be judged before any name is looked up.
pub fn require_request(request: &Request) -> Result<(), Error> {
    let Request {
        caller,
        holder,
        options,
        origin: _,
    } = request;
    let Options {
        import,
        take_over,
        dry_run: _,
        allow_lockout: _,
        allow_suspend: _,
        if_match: _,
        if_none_match: _,
    } = options;
    caller.require(Role::Writer, "Changing access")?;
    acting_as(caller, Some(holder.manager.clone()))?;
    if *import {
        IMPORT.require(caller)?;
    }
    if *take_over {
        caller.require(Role::Admin, "Taking over a target")?;
    }
    Ok(())
}

/// Offboarding a user, or lifting their block.
pub fn require_offboarding(caller: &Caller) -> Result<(), Error> {
    OFFBOARDING.require(caller)
}

/// The manager that a request acts as: only an admin may name another.
pub fn acting_as(caller: &Caller, manager: Option<Text>) -> Result<Text, Error> {
    let manager = manager.unwrap_or_else(|| caller.manager.clone());
    if manager != caller.manager {
        caller.require(Role::Admin, "Acting as another manager")?;
    }
    Ok(manager)
}

/// Every action passes through here, with its target as it is under the lock.
pub(super) fn require_action(
    initiator: &Initiator,
    action: &Action,
    record: &TargetRecord,
) -> Result<(), Error> {
    let request = match (initiator, needs(action)) {
        (Initiator::Caller(request), needs) => {
            needs.require(&request.caller)?;
            request
        }
        // A job finishes an offboarding that an admin began, and gives nobody anything new.
        (Initiator::System(_), Needs::System | Needs::FullAdmin(_)) => return Ok(()),
        (Initiator::System(_), Needs::Role(..)) => {
            return Err(Error::forbidden("The gateway's own jobs may not do that."));
        }
    };
    require_request(request)?;
    let (caller, target) = (&request.caller, &record.target);
    if !caller.scope.allows(&target.id, target.naming) {
        // It was in scope when it was named, so it has migrated since.
        return Err(Scope::refusal("the new address of this target"));
    }
    match target.kind() {
        Kind::Cloud | Kind::Controller => {
            caller.require(Role::Admin, "Changing cloud or controller access")?;
        }
        Kind::Model if target.hosts_controller && action.claims() => {
            caller.require(Role::Admin, "A claim on the controller model")?;
        }
        Kind::Model | Kind::Offer => {}
    }
    if holds_exclusively(&request.holder, record) {
        EXCLUSIVE.require(caller)?;
    }
    let mut wishes = action.wishes().iter();
    wishes.try_for_each(|wish| caller.scope.require_level(wish.terms.level))
}

pub(super) fn holds_exclusively(holder: &Holder, record: &TargetRecord) -> bool {
    record.exclusive.as_ref() == Some(holder)
}

/// Only an admin may give `everyone@external` more than it has, or keep it there for longer.
pub(super) fn require_raise(caller: &Caller, user: &UserName) -> Result<(), Error> {
    match user.is_everyone() {
        true => caller.require(Role::Admin, "Raising everyone@external"),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests;
