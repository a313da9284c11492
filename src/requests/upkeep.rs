//! Closing the requests that have lapsed, or whose requester is no longer eligible.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::{Call, Requests};
use crate::access::requests::{AccessRequest, RequestState};
use crate::access::{Caller, Error, Happening, Origin, Role, SetName};

/// A request that can no longer stand.
pub struct Overdue {
    request: AccessRequest,
    closing: (RequestState, Happening),
    outcome: String,
}

impl Overdue {
    pub fn id(&self) -> &SetName {
        &self.request.id
    }
}

impl Requests {
    pub async fn overdue(&self) -> Result<Vec<Overdue>, Error> {
        let (reader, mut overdue) = (self.ledger.teams(), Vec::new());
        let open = reader.open_requests(None).await?;
        if open.is_empty() {
            return Ok(overdue);
        }
        let (recalls, mut standings) = (reader.recalls().await?, HashMap::new());
        for request in open {
            let user = &request.asked.requester.user;
            let standing = match standings.entry(user.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.standing(user).await?),
            };
            let flaw = request.flaw(
                self.entitlement(&request.asked.entitlement),
                standing,
                &recalls,
            );
            let (closing, outcome) = match (request.state_at(self.clock.now()), flaw) {
                (RequestState::Lapsed, _) => (
                    (RequestState::Lapsed, Happening::Lapsed),
                    "Nobody decided in time.".into(),
                ),
                // Its claim's expiry ends it.
                (RequestState::Ended, _) | (_, None) => continue,
                (_, Some(flaw)) => ((RequestState::Ended, Happening::Ended), flaw),
            };
            overdue.push(Overdue {
                request,
                closing,
                outcome,
            });
        }
        Ok(overdue)
    }

    /// If it fails, the request is overdue again at the next look.
    pub async fn close_overdue(self: Arc<Self>, overdue: Overdue) {
        let origin = Origin {
            reason: Some(overdue.outcome.as_str().into()),
            ..Origin::system("requests")
        };
        let call = Call {
            caller: Caller::acting_for(origin.actor.clone(), origin.actor.clone(), Role::Admin),
            origin,
            dry_run: false,
        };
        let ended = self
            .end(&call, &overdue.request, overdue.closing, overdue.outcome)
            .await;
        if let Some(error) = ended.err().filter(|error| !error.stale) {
            tracing::warn!(id = %overdue.request.id, code = %error.code, "a request must wait to be closed: {error}");
        }
    }
}
