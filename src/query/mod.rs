//! Live reads. They take no lock and store nothing.

mod targets;

use futures_util::future::join_all;

pub use targets::TargetFilter;

use crate::access::{
    Code, Error, Found, Grant, GrantId, Holder, Scope, Sheet, Target, TargetId, UserName,
};
use crate::backend::Gap;
use crate::directory::{Directory, Lookup, Subject};

/// Targets that are read at a time, so that everyone else's grants are never all in memory.
const TARGETS_PER_READ: usize = 400;

/// One user's grants, and what could not be read.
#[derive(Default)]
pub struct Holdings {
    pub sheets: Vec<Sheet>,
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
pub fn gap_in(sheet: &Sheet, user: Option<&UserName>) -> Option<Gap> {
    let error = sheet.failure(user)?.clone();
    Some(Gap::new(sheet.target().id.clone(), error))
}

/// The target at an address, or else the gone one that `is_wanted` picks. Its read may have failed.
async fn sheet_at(
    directory: &Directory,
    scope: &Scope,
    id: &TargetId,
    whose: Whose<'_>,
    is_wanted: impl Fn(&Sheet) -> bool,
) -> Result<Sheet, Error> {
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
        let mut sheets = directory.glimpse(&subjects).await?.into_iter();
        let is_here =
            |sheet: &Sheet| sheet.target().id == id.clone().canonical(sheet.target().naming);
        let sheet = sheets.find(|sheet| match found {
            Found::InLedger => is_here(sheet) && is_wanted(sheet),
            Found::Live | Found::Remembered => is_here(sheet) && !sheet.is_gone(),
        });
        if let Some(sheet) = sheet {
            return Ok(sheet);
        }
        located.live?;
    }
    Err(Error::target_not_found(id.described()))
}

fn require_read(sheet: Sheet, user: Option<&UserName>) -> Result<Sheet, Error> {
    sheet.failure(user).cloned().map_or(Ok(sheet), Err)
}

/// An unverified grant may be there and in use, though nothing of it can be seen.
fn may_hold(sheet: &Sheet, user: &UserName) -> bool {
    let entry = sheet.entries.get(&sheet.target().naming.key(user));
    entry.is_some_and(|entry| {
        let may_be_hidden = entry.unknown().is_some_and(|why| !why.is_dormant());
        !entry.grant().is_vacant() || (may_be_hidden && sheet.failure(Some(user)).is_none())
    })
}

fn holding<'s>(sheet: &'s Sheet, user: &UserName) -> Option<&'s Grant> {
    let (_, grant) = sheet.grant(user)?;
    (!grant.is_vacant()).then_some(grant)
}

/// While Juju cannot be read, only a pending grant is shown, since its caller was told to watch it.
pub async fn grant(directory: &Directory, scope: &Scope, id: &GrantId) -> Result<Sheet, Error> {
    let GrantId { target, user } = id;
    let is_held = |sheet: &Sheet| holding(sheet, user).is_some();
    let sheet = sheet_at(directory, scope, target, Whose::User(user), is_held).await?;
    if holding(&sheet, user).is_some_and(|grant| grant.work.is_some()) {
        return Ok(sheet);
    }
    let sheet = require_read(sheet, Some(user))?;
    match may_hold(&sheet, user) {
        true => Ok(sheet),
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

pub async fn target(directory: &Directory, scope: &Scope, id: &TargetId) -> Result<Sheet, Error> {
    let has_claims = |sheet: &Sheet| {
        let mut entries = sheet.entries.values();
        !sheet.is_gone() || entries.any(|entry| !entry.grant().claims.is_empty())
    };
    require_read(
        sheet_at(directory, scope, id, Whose::Everyone, has_claims).await?,
        None,
    )
}

/// The claims are the ledger's, so the sheet's read may have failed.
pub async fn policy(
    directory: &Directory,
    scope: &Scope,
    id: &TargetId,
    holder: &Holder,
) -> Result<Sheet, Error> {
    let has_policy = |sheet: &Sheet| sheet.has_policy(holder);
    let sheet = sheet_at(directory, scope, id, Whose::Policy(holder), has_policy).await?;
    match has_policy(&sheet) {
        true => Ok(sheet),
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
    targets.extend(directory.recorded(user, None).await?);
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
    let claimed = directory.recorded(user, Some(holder)).await?;
    holdings(directory, scope, user, claimed).await
}

async fn holdings(
    directory: &Directory,
    scope: &Scope,
    user: &UserName,
    mut targets: Vec<Target>,
) -> Result<Holdings, Error> {
    let in_scope = |target: &Target| scope.allows(&target.id, target.naming);
    targets.retain(in_scope);
    targets.sort_by(|one, other| one.key.cmp(&other.key));
    targets.dedup_by(|later, first| later.key == first.key);
    let mut holdings = Holdings::default();
    for targets in targets.chunks(TARGETS_PER_READ) {
        let subjects = Vec::from_iter(targets.iter().map(|target| Subject::user(target, user)));
        let sheets = directory.glimpse(&subjects).await?.into_iter();
        for sheet in sheets.filter(|sheet| in_scope(sheet.target())) {
            holdings.gaps.extend(gap_in(&sheet, Some(user)));
            if may_hold(&sheet, user) {
                holdings.sheets.push(sheet);
            }
        }
    }
    Ok(holdings)
}
