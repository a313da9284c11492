//! Which requests and entitlements a caller sees.

use super::Requests;
use crate::access::requests::{AccessRequest, Entitlement, Identity, RequestState, Standing};
use crate::access::{
    Caller, Code, Error, Extent, Naming, Origin, Role, Scope, SetName, State, TargetId, UserName,
};
use crate::backend::Gap;
use crate::ledger::Page;
use crate::ledger::teams::RequestFilter;
use crate::query::TargetFilter;

const REQUESTS_PER_SEARCH: usize = 1000;
const MOST_TARGETS: usize = 1000;

pub struct Listing {
    pub state: Option<RequestState>,
    pub user: Option<UserName>,
    /// Only those that wait for the caller's own approval.
    pub to_approve: bool,
    pub before: Option<SetName>,
}

/// What a caller may ask for and approve.
pub struct Offered<'a> {
    /// With the targets that each covers.
    pub entitlements: Vec<(&'a Entitlement, Vec<TargetId>)>,
    pub approves: Vec<&'a SetName>,
    pub gaps: Vec<Gap>,
}

impl Requests {
    pub(super) fn approved_by<'a>(
        &'a self,
        person: Option<&Standing>,
    ) -> impl Iterator<Item = &'a Entitlement> {
        let all = self.entitlements.iter();
        all.filter(move |one| person.is_some_and(|person| one.approvers.has(person)))
    }

    fn sees(&self, caller: &Caller, standing: Option<&Standing>, request: &AccessRequest) -> bool {
        let is_approver = || {
            self.approved_by(standing)
                .any(|one| one.name == request.asked.entitlement)
        };
        caller
            .scope
            .allows_grant(&request.grant_id(), request.asked.target.naming)
            && (caller.role >= Role::Reader || request.is_of(caller) || is_approver())
    }

    /// One that the caller may not see is not found.
    pub(super) async fn visible(
        &self,
        caller: &Caller,
        id: &SetName,
    ) -> Result<(AccessRequest, Option<Standing>), Error> {
        let (request, standing) =
            tokio::try_join!(self.ledger.teams().request(id), self.standing_of(caller))?;
        let request = request.filter(|one| self.sees(caller, standing.as_ref(), one));
        let detail =
            "There is no such request among those that you may see. GET /v1/requests lists them.";
        Ok((
            request.ok_or_else(|| Error::new(Code::RequestNotFound, detail))?,
            standing,
        ))
    }

    pub async fn show(&self, caller: &Caller, id: &SetName) -> Result<AccessRequest, Error> {
        Ok(self.visible(caller, id).await?.0)
    }

    /// Its grant's state, while Juju has yet to follow it.
    pub async fn lag(&self, request: &AccessRequest) -> Result<Option<State>, Error> {
        if request.state_at(self.clock.now()) != RequestState::Granted {
            return self.ledger.teams_to_show().lag(&request.holder()).await;
        }
        let (key, user) = (&request.asked.target.key, &request.asked.requester.user);
        let records = self
            .ledger
            .load_to_show(&[key], &Extent::of([user]))
            .await?;
        let present = records.values().filter(|one| one.record.gone_at.is_none());
        Ok(request.lag(present.flat_map(|one| one.grants.values())))
    }

    pub async fn list(
        &self,
        caller: &Caller,
        listing: Listing,
        limit: usize,
    ) -> Result<Page<AccessRequest>, Error> {
        let (standing, now) = (self.standing_of(caller).await?, self.clock.now());
        let approved = Vec::from_iter(
            self.approved_by(standing.as_ref())
                .map(|one| one.name.clone()),
        );
        let state = listing
            .state
            .or(listing.to_approve.then_some(RequestState::Waiting));
        let mut filter = RequestFilter {
            states: match state {
                Some(RequestState::Lapsed) => vec![RequestState::Lapsed, RequestState::Waiting],
                Some(RequestState::Ended) => vec![RequestState::Ended, RequestState::Granted],
                other => other.into_iter().collect(),
            },
            user: listing.user,
            concerning: None,
            before: listing.before,
        };
        let mut items = Vec::new();
        if caller.role < Role::Reader || listing.to_approve {
            let Some(user) = caller.user.clone() else {
                return Ok(Page::of(items, limit));
            };
            filter.concerning = Some((user, approved.clone()));
        }
        let own = Identity::of(caller, &Origin::system("requests"), "Approving").ok();
        let recalls = self.ledger.teams_to_show().recalls().await?;
        let awaits_caller = |request: &AccessRequest| {
            let givers = request.asked.approvals.iter().map(|one| &one.approver);
            let givers = givers.filter(|one| !one.is_recalled(&recalls));
            let mut people = givers.chain([&request.asked.requester]);
            request.state_at(now) == RequestState::Waiting
                && approved.contains(&request.asked.entitlement)
                && own
                    .as_ref()
                    .is_some_and(|own| !people.any(|one| one.may_be(own)))
        };
        loop {
            let found = self
                .ledger
                .teams_to_show()
                .requests(&filter, REQUESTS_PER_SEARCH)
                .await?;
            filter.before = found
                .get(REQUESTS_PER_SEARCH - 1)
                .map(|last| last.id.clone());
            items.extend(found.into_iter().filter(|one| {
                state.is_none_or(|state| one.state_at(now) == state)
                    && (!listing.to_approve || awaits_caller(one))
                    && self.sees(caller, standing.as_ref(), one)
            }));
            if items.len() > limit || filter.before.is_none() {
                return Ok(Page::of(items, limit));
            }
        }
    }

    pub async fn offered(&self, caller: &Caller) -> Result<Offered<'_>, Error> {
        let standing = self
            .standing_of(caller)
            .await?
            .filter(|_| caller.role >= Role::Requester);
        let all = self.entitlements.iter();
        let own = Vec::from_iter(all.filter(|one| {
            standing
                .as_ref()
                .is_some_and(|person| one.requesters.has(person))
        }));
        let reach = Scope::of_targets(own.iter().flat_map(|one| one.targets.clone()));
        let (page, mut gaps) = TargetFilter::default()
            .page(&self.directory, &self.ledger, &reach, MOST_TARGETS)
            .await?;
        let mut targets = page.items;
        targets.retain(|one| caller.scope.allows(&one.id, one.naming));
        gaps.retain(|gap| {
            caller.scope.targets.is_none() || caller.scope.allows(&gap.id, Naming::Exact)
        });
        let keys = Vec::from_iter(targets.iter().map(|one| &one.key));
        let records = self.ledger.teams_to_show().records(keys).await?;
        for target in &mut targets {
            target.hosts_controller = records
                .get(&target.key)
                .is_some_and(|one| one.target.hosts_controller);
        }
        let covered = |entitlement: &Entitlement| {
            let covered = targets.iter().filter(|one| entitlement.covers(one));
            covered.map(|one| one.id.clone()).collect()
        };
        Ok(Offered {
            entitlements: own.into_iter().map(|one| (one, covered(one))).collect(),
            approves: self
                .approved_by(standing.as_ref())
                .map(|one| &one.name)
                .collect(),
            gaps,
        })
    }
}
