//! Closing the requests that have lapsed, or whose requester is no longer eligible.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use super::{Call, Requests};
use crate::access::requests::{AccessRequest, RequestState, Standing};
use crate::access::{Caller, Error, Happening, Origin, Recalls, Role, SetName};

/// After this, its claim was ended by a replica that is too old to know of requests.
const LEFT_TO_EXPIRY: Duration = Duration::from_secs(24 * 60 * 60);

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
        let keys = Vec::from_iter(open.iter().map(|one| &one.asked.target.key));
        let records = reader.records(keys).await?;
        let long_ago = self.clock.now() - LEFT_TO_EXPIRY;
        for request in open {
            let user = &request.asked.requester.user;
            let standing = match standings.entry(user.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.standing(user).await?),
            };
            let target = &request.asked.target;
            let gone_at = records.get(&target.key).and_then(|record| record.gone_at);
            let flaw = match gone_at > Some(request.asked.created_at) {
                true => Some(format!("{} is gone.", target.id)),
                false => self.flaw_of(&request, standing, &recalls),
            };
            let (closing, outcome) = match (request.state_at(self.clock.now()), flaw) {
                (RequestState::Lapsed, _) => (
                    (RequestState::Lapsed, Happening::Lapsed),
                    "Nobody decided in time.".into(),
                ),
                (RequestState::Ended, _) if request.asked.expires_at < Some(long_ago) => (
                    (RequestState::Ended, Happening::Ended),
                    "Its time is over.".into(),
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

    /// While replicas restart in turn, one may take a request under an entitlement that this one has
    /// yet to read. If that one's is the older, it ends the request when it has restarted.
    fn flaw_of(
        &self,
        request: &AccessRequest,
        requester: &Standing,
        recalls: &Recalls,
    ) -> Option<String> {
        let (asked, entitlement) = (&request.asked, self.entitlement(&request.asked.entitlement));
        let is_offered =
            entitlement.is_some_and(|one| one.offers(&asked.target, asked.level, asked.ttl));
        let is_anothers = !is_offered && asked.created_at > self.started_at;
        request
            .flaw(entitlement, requester, recalls)
            .filter(|_| !is_anothers)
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
