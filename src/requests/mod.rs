//! Access on request. A decision commits under a guard on the request's revision, and the one that
//! grants or ends it commits together with its claim.

mod ask;
mod claim;
mod decide;
mod settings;
mod show;
mod upkeep;

use std::sync::Arc;

pub use ask::Asking;
pub use decide::Decision;
pub use settings::{EntitlementSettings, entitlements};
pub use show::{Listing, Offered};

use crate::access::requests::{AccessRequest, Entitlement, Standing};
use crate::access::{AuditRecord, Caller, Error, Extent, Origin, SetName, Time, UserName};
use crate::directory::Directory;
use crate::ledger::teams::{Edit, Guard, TeamWrite};
use crate::ledger::{Commit, Lease, Ledger};
use crate::runtime::Clock;
use crate::write::{Outcome, Rider, Writer};

/// How often a decision starts afresh because another got in before it.
const ATTEMPTS: usize = 32;

pub struct Requests {
    directory: Arc<Directory>,
    ledger: Arc<Ledger>,
    writer: Arc<Writer>,
    clock: Clock,
    entitlements: Vec<Entitlement>,
    /// When this replica read its entitlements.
    started_at: Time,
}

/// Who calls, and how.
pub struct Call {
    pub caller: Caller,
    pub origin: Origin,
    pub dry_run: bool,
}

/// A request as a call has left it.
pub struct Handled {
    pub request: AccessRequest,
    pub is_new: bool,
    /// If its claim was made or ended.
    pub outcome: Option<Outcome>,
}

impl Handled {
    fn of(request: AccessRequest) -> Self {
        Self {
            request,
            is_new: false,
            outcome: None,
        }
    }
}

/// Stores the request as it is, if it is still at that revision in the ledger.
fn rider(request: &AccessRequest, record: AuditRecord) -> Rider {
    let guard = Guard::Request(request.id.clone(), request.revision);
    Rider {
        teams: TeamWrite::under(guard, vec![Edit::Request(request.clone().into())]),
        audit: vec![record],
    }
}

async fn afresh<F: Future<Output = Result<Handled, Error>>>(
    attempt: impl Fn() -> F,
) -> Result<Handled, Error> {
    for _ in 0..ATTEMPTS {
        match attempt().await {
            Err(error) if error.stale => {}
            outcome => return outcome,
        }
    }
    Err(Error::stale())
}

impl Requests {
    pub fn new(
        directory: Arc<Directory>,
        ledger: Arc<Ledger>,
        writer: Arc<Writer>,
        clock: Clock,
        entitlements: Vec<Entitlement>,
    ) -> Self {
        Self {
            directory,
            ledger,
            writer,
            started_at: clock.now(),
            clock,
            entitlements,
        }
    }

    fn entitlement(&self, name: &SetName) -> Option<&Entitlement> {
        self.entitlements.iter().find(|one| one.name == *name)
    }

    async fn standing(&self, user: &UserName) -> Result<Standing, Error> {
        let (now, extent) = (self.clock.now(), Extent::of([user]));
        let (memberships, is_deactivated, blocks) = tokio::try_join!(
            self.ledger.teams().memberships(user),
            self.ledger.teams().is_deactivated(user),
            self.ledger.blocked(&extent)
        )?;
        let present = memberships.iter().filter(|one| one.member.counts(now));
        Ok(Standing {
            user: user.clone(),
            groups: present.map(|one| one.group.key()).collect(),
            is_blocked: !blocks.is_empty() || is_deactivated,
        })
    }

    async fn standing_of(&self, caller: &Caller) -> Result<Option<Standing>, Error> {
        match caller
            .user
            .as_ref()
            .filter(|_| !self.entitlements.is_empty())
        {
            Some(user) => self.standing(user).await.map(Some),
            None => Ok(None),
        }
    }

    /// For a change that touches no claim.
    async fn commit(&self, call: &Call, Rider { teams, audit }: Rider) -> Result<(), Error> {
        let mut commit = Commit {
            at: self.clock.now(),
            teams,
            ..Commit::default()
        };
        commit.delta.audit = audit;
        match call.dry_run {
            true => Ok(()),
            false => self.ledger.commit(commit, &Lease::default()).await,
        }
    }
}
