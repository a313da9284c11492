//! Asking for access.

use std::time::Duration;

use super::{Call, Handled, Requests, afresh};
use crate::access::requests::{AccessRequest, Asked, Entitlement, Identity, RequestState};
use crate::access::{
    Code, Error, Happening, Level, Origin, Scope, SetName, Target, TargetRef, Text, listing,
};
use crate::directory::Lookup;
use crate::ledger::teams::{Edit, Guard, TeamWrite};
use crate::write::Rider;

/// Of one requester.
const MOST_WAITING: usize = 20;

pub struct Asking {
    pub target: TargetRef,
    pub level: Level,
    pub ttl: Duration,
    pub reason: Text,
    pub entitlement: Option<SetName>,
}

/// The same for a target that exists and one that does not.
fn outside(own: &[&Entitlement]) -> Error {
    let own = Vec::from_iter(own.iter().map(ToString::to_string));
    Error::forbidden(match own.is_empty() {
        true => "No entitlement lets you ask for anything. Ask the gateway's operator.".into(),
        false => format!(
            "No entitlement lets you ask for that. You may ask for: {}.",
            own.join("; ")
        ),
    })
}

impl Requests {
    pub async fn ask(&self, call: &Call, asking: &Asking) -> Result<Handled, Error> {
        let requester = Identity::of(&call.caller, &call.origin, "Asking for access")?;
        let standing = self.standing(&requester.user).await?;
        if standing.is_blocked {
            return Err(Error::user_blocked(&requester.user, &requester.user));
        }
        let own = Vec::from_iter(
            self.entitlements
                .iter()
                .filter(|one| one.requesters.has(&standing)),
        );
        let target = self.find(&asking.target, &own, &call.caller.scope).await?;
        let fitting = own.iter().copied().filter(|one| {
            one.offers(&target, asking.level, asking.ttl)
                && asking
                    .entitlement
                    .as_ref()
                    .is_none_or(|name| *name == one.name)
        });
        let fitting = Vec::from_iter(fitting);
        if fitting.is_empty() {
            return Err(outside(&own));
        }
        afresh(|| self.try_ask(call, asking, (&requester, &target), &fitting)).await
    }

    async fn find(
        &self,
        name: &TargetRef,
        own: &[&Entitlement],
        limits: &Scope,
    ) -> Result<Target, Error> {
        let scope = &Scope::of_targets(own.iter().flat_map(|one| one.targets.clone()));
        let refusal = |error: Error| {
            if error.code == Code::Forbidden || own.is_empty() {
                outside(own)
            } else {
                error
            }
        };
        let found = self
            .directory
            .locate(&[(name, false)], Lookup { scope, fresh: true })
            .await;
        let located = found
            .map_err(refusal)?
            .pop()
            .ok_or_else(Error::stale)?
            .map_err(|mut error| {
                error.candidates.retain(|id| {
                    limits.allows(id, self.directory.strictest_naming(&id.controller))
                });
                refusal(error)
            })?;
        if !limits.allows(
            &located.address,
            self.directory.strictest_naming(&located.address.controller),
        ) {
            return Err(Scope::refusal(name));
        }
        let (mut target, _) = located.live?;
        let record = self
            .ledger
            .teams()
            .records([&target.key])
            .await?
            .remove(&target.key);
        target.hosts_controller = record.is_some_and(|one| one.target.hosts_controller);
        Ok(target)
    }

    async fn try_ask(
        &self,
        call: &Call,
        asking: &Asking,
        (requester, target): (&Identity, &Target),
        fitting: &[&Entitlement],
    ) -> Result<Handled, Error> {
        let (reader, user, scope) = (self.ledger.teams(), &requester.user, &call.caller.scope);
        scope.require_user(user, target.naming)?;
        let guard = Guard::Requests(user.clone(), reader.count_requests(user).await?);
        let (mut open, now) = (reader.open_requests(Some(user)).await?, self.clock.now());
        open.retain(|one| one.is_open(now));
        // An emergency must not wait behind an ordinary request for the same.
        let is_at_once = matches!(fitting, [only] if only.approvals == 0);
        let same = open.iter().find(|AccessRequest { asked, state, .. }| {
            (&asked.target.key, asked.level) == (&target.key, asking.level)
                && target.naming.same_user(&asked.requester.user, user)
                && (*state == RequestState::Granted || !is_at_once)
        });
        if let Some(same) = same {
            return Ok(Handled::of(same.clone()));
        }
        let [entitlement] = fitting else {
            let names = listing(fitting.iter().map(|one| &one.name));
            return Err(
                Error::invalid(format!("Several fit. Name one of: {names}.")).at("entitlement"),
            );
        };
        let waiting = open
            .iter()
            .filter(|one| one.state == RequestState::Waiting)
            .count();
        if waiting >= MOST_WAITING && !is_at_once {
            let detail =
                format!("You have {waiting} waiting requests, which is the limit. Withdraw some.");
            return Err(Error::new(Code::TooManyWaiting, detail));
        }
        let mut request = AccessRequest {
            id: SetName::parse(&uuid::Uuid::now_v7().to_string())?,
            state: RequestState::Waiting,
            revision: 0,
            outcome: None,
            asked: Asked {
                requester: requester.clone(),
                entitlement: entitlement.name.clone(),
                target: target.clone(),
                level: asking.level,
                ttl: asking.ttl,
                reason: asking.reason.clone(),
                created_at: now,
                lapses_at: now + entitlement.lapse,
                approvals_needed: entitlement.approvals,
                approvals: Vec::new(),
                expires_at: None,
            },
        };
        let terms = request.terms(now);
        scope.require_terms(&terms, now)?;
        if is_at_once {
            (request.state, request.asked.expires_at) = (RequestState::Granted, terms.expires_at);
        }
        let origin = Origin {
            reason: terms.reason,
            ..call.origin.clone()
        };
        let rider = Rider {
            teams: TeamWrite::under(guard, vec![Edit::Request(request.clone().into())]),
            audit: vec![request.audited(Happening::Requested, &origin)],
        };
        let outcome = match is_at_once {
            true => Some(
                self.claim(call, (&request, entitlement), now, rider)
                    .await?,
            ),
            false => {
                // Nobody should wait for an approval that could not be carried out.
                let trying = Call {
                    caller: call.caller.clone(),
                    origin,
                    dry_run: true,
                };
                self.claim(&trying, (&request, entitlement), now, Rider::default())
                    .await?;
                self.commit(call, rider).await.map(|()| None)?
            }
        };
        Ok(Handled {
            request,
            is_new: true,
            outcome,
        })
    }
}
