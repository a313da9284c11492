//! Making and ending a request's claim, in the commit that grants or closes the request.

use super::{Call, Requests, rider};
use crate::access::requests::{AccessRequest, Entitlement, RequestState};
use crate::access::{
    Action, Caller, Code, Declared, Error, Happening, Kind, Options, Origin, Request, Role, Time,
    Wish,
};
use crate::write::{Outcome, Rider, Slice};

/// The entitlement acts, with no limit but its own. Like an expiry, an end needs no consent.
fn acting(call: &Call, request: &AccessRequest, role: Role) -> Request {
    let holder = request.holder();
    Request {
        caller: Caller::acting_for(call.origin.actor.clone(), holder.manager.clone(), role),
        origin: Origin {
            holder: Some(holder.clone()),
            ..call.origin.clone()
        },
        holder,
        options: Options {
            dry_run: call.dry_run,
            allow_lockout: true,
            allow_suspend: true,
            ..Options::default()
        },
    }
}

impl Requests {
    /// Its time starts at `now`.
    pub(super) async fn claim(
        &self,
        call: &Call,
        (request, entitlement): (&AccessRequest, &Entitlement),
        now: Time,
        rider: Rider,
    ) -> Result<Outcome, Error> {
        let target = &request.asked.target;
        // As a writer, a pattern does not reach the controller model, which only a read can tell.
        let is_by_pattern =
            target.kind() == Kind::Model && !entitlement.names(&target.id, target.naming);
        let role = if is_by_pattern {
            Role::Writer
        } else {
            Role::Admin
        };
        let wish = Wish {
            user: request.asked.requester.user.clone(),
            terms: request.terms(now),
            asked_at: now,
        };
        let slice = Slice {
            actions: vec![(
                target.clone(),
                Action::Claim {
                    wish,
                    create: false,
                },
            )],
            rider,
            is_urgent: false,
            failure: None,
        };
        let acting = acting(call, request, role);
        let outcome = self.writer.apply_slice(&acting, slice).await;
        outcome.map_err(|error| match error.code {
            Code::Forbidden if is_by_pattern => Error::forbidden(format!(
                "No pattern covers the controller model. You may ask for: {entitlement}."
            )),
            _ => error,
        })
    }

    /// Stores `closed` in the place of `open`. It works while Juju is down.
    pub(super) async fn close(
        &self,
        call: &Call,
        (open, closed): (&AccessRequest, &AccessRequest),
        happening: Happening,
    ) -> Result<Option<Outcome>, Error> {
        let rider = rider(closed, closed.audited(happening, &call.origin));
        if open.state != RequestState::Granted {
            return self.commit(call, rider).await.map(|()| None);
        }
        // The target may have migrated since.
        let asked_for = &open.asked.target;
        let record = self
            .ledger
            .teams()
            .records([&asked_for.key])
            .await?
            .remove(&asked_for.key);
        let release = Declared {
            releases: vec![open.asked.requester.user.clone()],
            // Under whatever spelling the claim now is.
            ends_policy: true,
            ..Declared::default()
        };
        let slice = Slice {
            actions: vec![(
                record.map_or(asked_for.clone(), |one| one.target),
                Action::Expand(release.into()),
            )],
            rider,
            is_urgent: true,
            failure: None,
        };
        self.writer
            .apply_slice(&acting(call, open, Role::Admin), slice)
            .await
            .map(Some)
    }
}
