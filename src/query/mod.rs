//! Live reads. They take no lock and store nothing.

mod targets;

use futures_util::future::join_all;

pub use targets::TargetFilter;

use crate::access::{
    Code, Error, Found, Grant, GrantId, Holder, Scope, Target, TargetId, TargetState, UserName,
};
use crate::backend::Gap;
use crate::directory::{Directory, Lookup, Subject};

/// Targets that are read at a time, so that everyone else's grants are never all in memory.
const TARGETS_PER_READ: usize = 400;

/// One user's grants, and what could not be read.
#[derive(Default)]
pub struct Holdings {
    pub target_states: Vec<TargetState>,
    pub gaps: Vec<Gap>,
}

/// Whose grants are wanted.
#[derive(Clone, Copy)]
enum Whose<'a> {
    User(&'a UserName),
    Policy(&'a Holder),
    Everyone,
}

/// What kept the user's level, or with `None` anyone's, from being read.
pub fn gap_in(target_state: &TargetState, user: Option<&UserName>) -> Option<Gap> {
    let error = target_state.failure(user)?.clone();
    Some(Gap::new(target_state.target().id.clone(), error))
}

/// The target at an address, or else the gone one that `is_wanted` picks. Its read may have failed.
async fn state_at(
    directory: &Directory,
    scope: &Scope,
    id: &TargetId,
    whose: Whose<'_>,
    is_wanted: impl Fn(&TargetState) -> bool,
) -> Result<TargetState, Error> {
    let name = id.clone().into();
    for fresh in [false, true] {
        let located = directory
            .locate(&[(&name, false)], Lookup { scope, fresh })
            .await?
            .pop();
        let located = located.ok_or_else(Error::stale)??;
        let (targets, found) = match &located.live {
            Ok((target, found)) => (vec![target.clone()], *found),
            Err(_) => (located.recorded, Found::InLedger),
        };
        let subjects = Vec::from_iter(targets.iter().map(|target| match whose {
            Whose::User(user) => Subject::user(target, user),
            Whose::Policy(holder) => Subject::policy(target, holder),
            Whose::Everyone => Subject::everyone(target),
        }));
        let mut target_states = directory.glimpse(&subjects).await?.into_iter();
        let is_here = |target_state: &TargetState| {
            target_state.target().id == id.clone().canonical(target_state.target().naming)
        };
        let target_state = target_states.find(|target_state| match found {
            Found::InLedger => is_here(target_state) && is_wanted(target_state),
            Found::Live | Found::Remembered => is_here(target_state) && !target_state.is_gone(),
        });
        if let Some(target_state) = target_state {
            return Ok(target_state);
        }
        located.live?;
    }
    Err(Error::target_not_found(id.described()))
}

fn require_read(target_state: TargetState, user: Option<&UserName>) -> Result<TargetState, Error> {
    target_state
        .failure(user)
        .cloned()
        .map_or(Ok(target_state), Err)
}

/// An unverified grant may be there and in use, though nothing of it can be seen.
fn may_hold(target_state: &TargetState, user: &UserName) -> bool {
    let grant_move = target_state
        .moves
        .get(&target_state.target().naming.key(user));
    grant_move.is_some_and(|grant_move| {
        let may_be_hidden = grant_move.unknown().is_some_and(|why| !why.is_dormant());
        !grant_move.grant().is_vacant()
            || (may_be_hidden && target_state.failure(Some(user)).is_none())
    })
}

fn holding<'s>(target_state: &'s TargetState, user: &UserName) -> Option<&'s Grant> {
    let (_, grant) = target_state.grant(user)?;
    (!grant.is_vacant()).then_some(grant)
}

/// While Juju cannot be read, only a pending grant is shown, since its caller was told to watch it.
pub async fn grant(
    directory: &Directory,
    scope: &Scope,
    id: &GrantId,
) -> Result<TargetState, Error> {
    let GrantId { target, user } = id;
    let is_held = |target_state: &TargetState| holding(target_state, user).is_some();
    let target_state = state_at(directory, scope, target, Whose::User(user), is_held).await?;
    if holding(&target_state, user).is_some_and(|grant| grant.work.is_some()) {
        return Ok(target_state);
    }
    let target_state = require_read(target_state, Some(user))?;
    match may_hold(&target_state, user) {
        true => Ok(target_state),
        false => Err(Error::new(
            Code::GrantNotFound,
            format!(
                "{user} has no grant of their own on {}, and nobody claims one. They may still get in \
                 as a superuser or through everyone@external. PUT this address to grant it.",
                target.described()
            ),
        )),
    }
}

pub async fn target(
    directory: &Directory,
    scope: &Scope,
    id: &TargetId,
) -> Result<TargetState, Error> {
    let has_claims = |target_state: &TargetState| {
        let mut moves = target_state.moves.values();
        !target_state.is_gone() || moves.any(|grant_move| !grant_move.grant().claims.is_empty())
    };
    require_read(
        state_at(directory, scope, id, Whose::Everyone, has_claims).await?,
        None,
    )
}

/// The claims are the ledger's, so the target's read may have failed.
pub async fn policy(
    directory: &Directory,
    scope: &Scope,
    id: &TargetId,
    holder: &Holder,
) -> Result<TargetState, Error> {
    let has_policy = |target_state: &TargetState| target_state.has_policy(holder);
    let target_state = state_at(directory, scope, id, Whose::Policy(holder), has_policy).await?;
    match has_policy(&target_state) {
        true => Ok(target_state),
        false => Err(crate::access::no_policy(holder, id)),
    }
}

/// Everything that the user holds on any controller.
pub async fn user(
    directory: &Directory,
    scope: &Scope,
    user: &UserName,
) -> Result<Holdings, Error> {
    let controllers = directory.controllers(scope).into_iter();
    let listings = controllers.map(|controller| directory.inventory(&**controller, user, scope));
    let (listed, gaps): (Vec<_>, Vec<_>) =
        join_all(Vec::from_iter(listings)).await.into_iter().unzip();
    let mut targets = Vec::from_iter(listed.into_iter().flatten());
    targets.extend(directory.recorded_to_show(user, None).await?);
    let mut holdings = holdings(directory, scope, user, targets).await?;
    holdings.gaps.extend(gaps.into_iter().flatten());
    Ok(holdings)
}

/// The user's grants on which one set has a claim.
pub async fn user_set(
    directory: &Directory,
    scope: &Scope,
    user: &UserName,
    holder: &Holder,
) -> Result<Holdings, Error> {
    let claimed = directory.recorded_to_show(user, Some(holder)).await?;
    holdings(directory, scope, user, claimed).await
}

async fn holdings(
    directory: &Directory,
    scope: &Scope,
    user: &UserName,
    mut targets: Vec<Target>,
) -> Result<Holdings, Error> {
    let in_scope = |target: &Target| scope.allows_grant(&target.id.grant(user), target.naming);
    targets.retain(in_scope);
    targets.sort_by(|one, other| one.key.cmp(&other.key));
    targets.dedup_by(|later, first| later.key == first.key);
    let mut holdings = Holdings::default();
    for targets in targets.chunks(TARGETS_PER_READ) {
        let subjects = Vec::from_iter(targets.iter().map(|target| Subject::user(target, user)));
        let target_states = directory.glimpse(&subjects).await?.into_iter();
        for target_state in target_states.filter(|target_state| in_scope(target_state.target())) {
            holdings.gaps.extend(gap_in(&target_state, Some(user)));
            if may_hold(&target_state, user) {
                holdings.target_states.push(target_state);
            }
        }
    }
    Ok(holdings)
}
