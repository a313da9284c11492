//! Approving, denying and withdrawing.

use super::{Call, Handled, Requests, afresh, rider};
use crate::access::requests::{
    AccessRequest, Approval, Entitlement, Identity, RequestState, Standing,
};
use crate::access::{Code, Error, Happening, Recalls, Role, SetName};

#[derive(Clone, Copy)]
pub enum Decision {
    Approve,
    Deny,
    Withdraw,
}

impl Call {
    /// Says who closed a request, and why.
    fn outcome(&self, verb: &str) -> String {
        let who = self
            .caller
            .user
            .as_ref()
            .map_or(&*self.caller.actor, |user| user.as_str());
        let reason = self
            .origin
            .reason
            .as_ref()
            .map(|reason| format!(": {reason}"));
        format!("{who} {verb} it{}", reason.unwrap_or(".".into()))
    }
}

impl Requests {
    pub async fn decide(
        &self,
        call: &Call,
        id: &SetName,
        decision: Decision,
    ) -> Result<Handled, Error> {
        afresh(|| async {
            let (request, standing) = self.visible(&call.caller, id).await?;
            match decision {
                Decision::Withdraw => self.withdraw(call, request, standing.as_ref()).await,
                Decision::Approve | Decision::Deny => {
                    let (approver, entitlement) =
                        self.require_approver(call, &request, standing.as_ref())?;
                    if request.state_at(self.clock.now()) != RequestState::Waiting {
                        return Err(request.decided(self.clock.now()));
                    }
                    match decision {
                        Decision::Approve => {
                            self.approve(call, request, entitlement, approver).await
                        }
                        _ => {
                            self.end(
                                call,
                                &request,
                                (RequestState::Denied, Happening::Denied),
                                call.outcome("denied"),
                            )
                            .await
                        }
                    }
                }
            }
        })
        .await
    }

    fn require_approver(
        &self,
        call: &Call,
        request: &AccessRequest,
        standing: Option<&Standing>,
    ) -> Result<(Identity, &Entitlement), Error> {
        let approver = Identity::of(&call.caller, &call.origin, "Deciding on a request")?;
        if approver.may_be(&request.asked.requester) {
            return Err(Error::forbidden(
                "Nobody decides on their own request. To take it back, withdraw it.",
            ));
        }
        let name = &request.asked.entitlement;
        match self.approved_by(standing).find(|one| one.name == *name) {
            Some(entitlement) => Ok((approver, entitlement)),
            None => Err(Error::forbidden(format!(
                "{} is not an approver of {name}. No role makes anyone one.",
                approver.user
            ))),
        }
    }

    pub(super) async fn end(
        &self,
        call: &Call,
        request: &AccessRequest,
        (state, happening): (RequestState, Happening),
        outcome: String,
    ) -> Result<Handled, Error> {
        let closed = request.closed(state, outcome);
        Ok(Handled {
            outcome: self.close(call, (request, &closed), happening).await?,
            ..Handled::of(closed)
        })
    }

    async fn withdraw(
        &self,
        call: &Call,
        request: AccessRequest,
        standing: Option<&Standing>,
    ) -> Result<Handled, Error> {
        let is_approver = self
            .approved_by(standing)
            .any(|one| one.name == request.asked.entitlement);
        if !request.is_of(&call.caller) && !is_approver {
            call.caller
                .require(Role::Admin, "Withdrawing someone else's request")?;
        }
        if !request.is_open(self.clock.now()) {
            return Err(request.decided(self.clock.now()));
        }
        self.end(
            call,
            &request,
            (RequestState::Withdrawn, Happening::Withdrawn),
            call.outcome("withdrew"),
        )
        .await
    }

    /// The earlier approvals whose givers are still approvers, and are not this one.
    async fn other_approvals(
        &self,
        request: &AccessRequest,
        (entitlement, approver): (&Entitlement, &Identity),
        recalls: &Recalls,
    ) -> Result<Vec<Approval>, Error> {
        let mut valid = Vec::new();
        for approval in &request.asked.approvals {
            let giver = &approval.approver;
            if !giver.may_be(approver)
                && !giver.is_recalled(recalls)
                && entitlement
                    .approvers
                    .has(&self.standing(&giver.user).await?)
            {
                valid.push(approval.clone());
            }
        }
        Ok(valid)
    }

    async fn approve(
        &self,
        call: &Call,
        waiting: AccessRequest,
        entitlement: &Entitlement,
        approver: Identity,
    ) -> Result<Handled, Error> {
        let requester = self.standing(&waiting.asked.requester.user);
        let (requester, recalls) = tokio::try_join!(requester, self.ledger.teams().recalls())?;
        if approver.is_recalled(&recalls) {
            return Err(Error::new(
                Code::Unauthenticated,
                "The bearer token has been revoked.",
            ));
        }
        if let Some(flaw) = waiting.flaw(Some(entitlement), &requester, &recalls) {
            let ended = self
                .end(
                    call,
                    &waiting,
                    (RequestState::Ended, Happening::Ended),
                    flaw,
                )
                .await?;
            return Err(ended.request.decided(self.clock.now()));
        }
        let mut request = waiting.clone();
        request.asked.approvals = self
            .other_approvals(&waiting, (entitlement, &approver), &recalls)
            .await?;
        let (now, needed) = (self.clock.now(), entitlement.approvals);
        let terms = request.terms(now);
        call.caller.scope.require_terms(&terms, now)?;
        let mut earlier = waiting.asked.approvals.iter();
        let is_repeat = earlier
            .any(|one| one.approver.may_be(&approver) && !one.approver.is_recalled(&recalls));
        request.asked.approvals_needed = needed;
        request.asked.approvals.push(Approval {
            approver,
            at: now,
            reason: call.origin.reason.clone(),
        });
        if request.asked.approvals.len() < needed {
            if is_repeat {
                return Ok(Handled::of(waiting));
            }
            let record = request.audited(Happening::Approved, &call.origin);
            return self
                .commit(call, rider(&request, record))
                .await
                .map(|()| Handled::of(request));
        }
        (request.state, request.asked.expires_at) = (RequestState::Granted, terms.expires_at);
        let record = request.audited(Happening::Approved, &call.origin);
        match self
            .claim(call, (&request, entitlement), now, rider(&request, record))
            .await
        {
            Ok(outcome) => Ok(Handled {
                outcome: Some(outcome),
                ..Handled::of(request)
            }),
            Err(error) => {
                // If the claim was committed before Juju refused it, the request has failed with it.
                if matches!(
                    error.code,
                    Code::TargetNotFound | Code::UnknownUser | Code::JujuRefused
                ) {
                    let failing = (RequestState::Failed, Happening::Failed);
                    _ = self
                        .end(call, &waiting, failing, error.detail.clone())
                        .await;
                }
                Err(error)
            }
        }
    }
}
