//! What each action takes, in one place. No match here has a wildcard, so a new action, kind or
//! option does not compile until this file says who may use it.

use super::requests::require_ordinary_manager;
use super::teams::Document;
use super::{
    Action, Caller, Code, Error, Holder, Initiator, Kind, Naming, Options, Request, Role, Scope,
    Target, TargetRecord, Text, Time, UserName, Wish, each_at,
};

/// The least that an action takes, on any target.
enum Needs {
    /// The text starts a refusal's sentence.
    Role(Role, &'static str),
    /// It reaches every target, so it takes an admin with no limit.
    FullAdmin(&'static str),
    /// An admin with no `max_ttl`, since what it takes over has no end.
    Importer,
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
        | Action::ReplaceUser { .. }
        | Action::Expand(_) => Needs::Role(Role::Writer, "Changing claims"),
        Action::Revoke(_) => Needs::Role(Role::Admin, "Revoking access"),
        Action::Abandon { .. } => Needs::Role(Role::Admin, "Abandoning a change"),
        Action::Transfer(_) => TRANSFER,
        Action::Import => IMPORT,
        Action::Reconcile => Needs::Role(Role::Admin, "Reconciling a target"),
        Action::Offboard(_) | Action::LiftBlock(_) => OFFBOARDING,
        Action::Resume { .. } | Action::Scan { .. } => Needs::System,
    }
}

const EXCLUSIVE: Needs = Needs::Role(Role::Admin, "Writing to an exclusive policy");
const IMPORT: Needs = Needs::Importer;
const OFFBOARDING: Needs = Needs::FullAdmin("Offboarding");
const TRANSFER: Needs = Needs::FullAdmin("Transferring a set");
const GROUPS: Needs = Needs::FullAdmin("Changing a group");

impl Needs {
    fn require(&self, caller: &Caller) -> Result<(), Error> {
        match *self {
            Self::Role(role, doing) => caller.require(role, doing),
            Self::FullAdmin(doing) if caller.scope.is_narrowed() => Err(Error::forbidden(format!(
                "{doing} reaches every target, so it takes a token that is not narrowed."
            ))),
            Self::FullAdmin(doing) => caller.require(Role::Admin, doing),
            Self::Importer if caller.scope.max_ttl.is_some() => Err(Error::forbidden(
                "Outside access has no end, so a token with a `max_ttl` cannot import it.",
            )),
            Self::Importer => caller.require(Role::Admin, "Importing access"),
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

pub fn require_transfer(caller: &Caller) -> Result<(), Error> {
    TRANSFER.require(caller)
}

/// A group's members get what any set binds it to, whoever declared that.
pub fn require_group_write(caller: &Caller) -> Result<(), Error> {
    GROUPS.require(caller)
}

pub fn require_recall(caller: &Caller) -> Result<(), Error> {
    Needs::FullAdmin("Revoking an actor's tokens").require(caller)
}

pub fn require_restore(caller: &Caller) -> Result<(), Error> {
    caller.require(Role::Admin, "Restoring revoked claims")
}

/// Changing an exclusive policy as a whole, which decides the access of every user.
pub fn require_exclusive(caller: &Caller) -> Result<(), Error> {
    if caller.scope.users.is_some() {
        let detail =
            "An exclusive policy reaches every user, so it takes a token with no `users` limit.";
        return Err(Error::forbidden(detail));
    }
    EXCLUSIVE.require(caller)
}

/// What can be judged of a document without its targets. A pattern must lie wholly within the
/// token's own, so that no refusal tells what exists outside them.
pub fn require_document(caller: &Caller, document: &Document, now: Time) -> Result<(), Error> {
    document.check_each(|binding| {
        for selector in &binding.targets {
            if !selector.is_within(&caller.scope, Naming::AnyCase) {
                return Err(Scope::refusal(selector).at("targets"));
            }
            require_kind(caller, selector.kind()).map_err(|error| error.at("targets"))?;
        }
        let terms = caller.scope.require_terms(&binding.terms(), now);
        terms.map_err(|error| error.at("access"))?;
        if caller.scope.users.is_some() && !binding.groups.is_empty() {
            let detail =
                "Anyone can come to be in a group, so a token with a `users` limit binds none.";
            return Err(Error::forbidden(detail).at("groups"));
        }
        let may_name = |user: &UserName| {
            caller.scope.require_user(user, Naming::AnyCase)?;
            require_raise(caller, user)
        };
        each_at("users", &binding.users, may_name).map(drop)
    })
}

/// A pattern passes over, without a word, what its declarer could not name.
pub fn reaches_by_pattern(caller: &Caller, target: &Target) -> bool {
    require_target(caller, target, true).is_ok()
}

/// One claim of a declared set, whose `caller` is the declarer.
pub(super) fn require_claim(caller: &Caller, target: &Target, wish: &Wish) -> Result<(), Error> {
    require_target(caller, target, true)?;
    caller.scope.require_user(&wish.user, target.naming)?;
    caller.scope.require_terms(&wish.terms, wish.asked_at)
}

/// The manager that a request acts as: only an admin may name another.
pub fn acting_as(caller: &Caller, manager: Option<Text>) -> Result<Text, Error> {
    let manager = manager.unwrap_or_else(|| caller.manager.clone());
    if manager != caller.manager {
        caller.require(Role::Admin, "Acting as another manager")?;
        require_ordinary_manager(&manager)
            .map_err(|error| error.at("manager").with_code(Code::Forbidden))?;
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
        (Initiator::System(_), Needs::System) => return Ok(()),
        (Initiator::System(_), Needs::FullAdmin(_)) if !matches!(action, Action::Transfer(_)) => {
            return Ok(());
        }
        (Initiator::System(_), Needs::Role(..) | Needs::FullAdmin(_) | Needs::Importer) => {
            return Err(Error::forbidden("The gateway's own jobs may not do that."));
        }
    };
    require_request(request)?;
    // A set must be able to release what has left its declarer's reach. Each claim is judged alone.
    if matches!(action, Action::Expand(_)) {
        return Ok(());
    }
    let caller = &request.caller;
    require_target(caller, &record.target, action.claims())?;
    let is_held = holds_exclusively(&request.holder, record);
    if is_held {
        EXCLUSIVE.require(caller)?;
    }
    let takes_it = matches!(
        action,
        Action::ReplacePolicy {
            exclusive: Some(true),
            ..
        }
    );
    if takes_it || (is_held && action.replaces_policy()) {
        require_exclusive(caller)?;
    }
    require_limits(caller, action, record.target.naming)
}

/// The limits on whom an action names and on what it claims. They are judged once before any name is
/// looked up, in any letter case, and again for each target.
pub fn require_limits(caller: &Caller, action: &Action, naming: Naming) -> Result<(), Error> {
    let scope = &caller.scope;
    if !scope.is_narrowed() {
        return Ok(());
    }
    action
        .users()
        .into_iter()
        .try_for_each(|user| scope.require_user(user, naming))?;
    let mut wishes = action.wishes().iter();
    wishes.try_for_each(|wish| scope.require_terms(&wish.terms, wish.asked_at))
}

/// `claims` if the caller adds a claim there, and does not only end some.
pub fn require_target(caller: &Caller, target: &Target, claims: bool) -> Result<(), Error> {
    if !caller.scope.allows(&target.id, target.naming) {
        // It was in scope when it was named, so it has migrated since.
        return Err(Scope::refusal("the new address of this target"));
    }
    if target.kind() == Kind::Model && target.hosts_controller && claims {
        caller.require(Role::Admin, "A claim on the controller model")?;
    }
    require_kind(caller, target.kind())
}

fn require_kind(caller: &Caller, kind: Kind) -> Result<(), Error> {
    match kind {
        Kind::Cloud | Kind::Controller => {
            caller.require(Role::Admin, "Changing cloud or controller access")
        }
        Kind::Model | Kind::Offer => Ok(()),
    }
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
