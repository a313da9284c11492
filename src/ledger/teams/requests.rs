//! Requests, and the actors whose tokens are refused.

use std::iter::once;

use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::{RECALLS, REQUESTS, TeamReader, select};
use crate::access::requests::{AccessRequest, RequestState};
use crate::access::{Error, Happening, Recalls, SetName, UserName};
use crate::ledger::Commit;
use crate::ledger::decode::{Millis, parsed};
use crate::ledger::rows::json;
use crate::ledger::sql::{Sql, Statements, insert, number, optional, text};

/// Newest first.
#[derive(Clone, Debug, Default)]
pub struct RequestFilter {
    /// Empty for any.
    pub states: Vec<RequestState>,
    pub user: Option<UserName>,
    /// Only this user's own, and those of these entitlements.
    pub concerning: Option<(UserName, Vec<SetName>)>,
    pub before: Option<SetName>,
}

impl FromRow<'_, AnyRow> for AccessRequest {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (id, state, _, _, revision, outcome, body) =
            <(String, String, String, String, i64, Option<String>, String)>::from_row(row)?;
        Ok(Self {
            id: parsed(&id, SetName::parse)?,
            // A state of a later release is none in which this one may act.
            state: RequestState::named(&state).unwrap_or(RequestState::Ended),
            revision,
            outcome: outcome.map(Into::into),
            asked: parsed(&body, |body| serde_json::from_str(body))?,
        })
    }
}

pub(super) fn request_row(request: &AccessRequest) -> Statements<'_> {
    let row = vec![
        text(&request.id),
        text(request.state),
        text(request.asked.requester.user.folded()),
        text(&request.asked.entitlement),
        number(request.revision + 1),
        optional(request.outcome.as_ref()),
        json(Some(&request.asked)),
    ];
    let replacing = " ON CONFLICT (request_id) DO UPDATE SET state = excluded.state, \
        revision = excluded.revision, outcome = excluded.outcome, body = excluded.body";
    insert(REQUESTS, once(row), replacing)
}

/// It does nothing to a request that has meanwhile left the state `from`.
pub(super) fn shift(
    id: &SetName,
    (from, to): (RequestState, RequestState),
    outcome: Option<&str>,
) -> Sql {
    Sql::new("UPDATE requests SET revision = revision + 1")
        .given(", state = ", Some(text(to)))
        .given(", outcome = ", Some(optional(outcome)))
        .given(" WHERE request_id = ", Some(text(id)))
        .given(" AND state = ", Some(text(from)))
}

/// However a request's claim ends or comes back, the request follows in the same commit.
pub(super) fn follow_claims(commit: &Commit) -> Statements<'_> {
    let closes = commit.delta.ended_requests().map(|(id, cause)| {
        let (state, outcome) =
            match cause.map(|event| (event.happening, event.origin.reason.as_deref())) {
                Some((Happening::Refused, why)) => (
                    RequestState::Failed,
                    format!("Juju refused: {}", why.unwrap_or_default()),
                ),
                Some((Happening::Expired, _)) => (RequestState::Ended, "Its time is over.".into()),
                Some((happening, _)) => (
                    RequestState::Ended,
                    format!("Its claim was ended: {happening}."),
                ),
                None => (RequestState::Ended, "Its claim was ended.".into()),
            };
        shift(id, (RequestState::Granted, state), Some(&outcome))
    });
    let reopens = commit.delta.claiming_requests();
    let reopens = reopens.map(|id| shift(id, (RequestState::Ended, RequestState::Granted), None));
    Box::new(closes.chain(reopens))
}

impl TeamReader<'_> {
    pub async fn request(self, id: &SetName) -> Result<Option<AccessRequest>, Error> {
        let sql = select(REQUESTS).given(" WHERE request_id = ", Some(text(id)));
        Ok(self.rows(sql).await?.pop())
    }

    pub async fn requests(
        self,
        filter: &RequestFilter,
        limit: usize,
    ) -> Result<Vec<AccessRequest>, Error> {
        let mut sql = select(REQUESTS)
            .then(" WHERE 1 = 1")
            .given(
                " AND name_key = ",
                filter.user.as_ref().map(|user| text(user.folded())),
            )
            .given(" AND request_id < ", filter.before.as_ref().map(text));
        if !filter.states.is_empty() {
            sql = sql.then(" AND state IN ").list(&filter.states);
        }
        if let Some((user, entitlements)) = &filter.concerning {
            sql = sql.given(" AND (name_key = ", Some(text(user.folded())));
            sql = sql.then(" OR entitlement IN ").list(entitlements).then(")");
        }
        self.rows(sql.given(
            " ORDER BY request_id DESC LIMIT ",
            Some(number(limit as i64)),
        ))
        .await
    }

    /// With `None`, everyone's.
    pub async fn open_requests(self, user: Option<&UserName>) -> Result<Vec<AccessRequest>, Error> {
        let filter = RequestFilter {
            states: vec![RequestState::Waiting, RequestState::Granted],
            user: user.cloned(),
            ..RequestFilter::default()
        };
        self.requests(&filter, i32::MAX as usize).await
    }

    /// How many the user has ever made.
    pub async fn count_requests(self, user: &UserName) -> Result<usize, Error> {
        let sql = Sql::new("SELECT count(*) FROM requests WHERE name_key = ");
        self.count(sql.bind(text(user.folded()))).await
    }

    /// Whether the directory has the user, and only as inactive.
    pub async fn is_deactivated(self, user: &UserName) -> Result<bool, Error> {
        let sql = Sql::new("SELECT active FROM people WHERE name_key = ").bind(text(user.folded()));
        let found = self.rows::<(i64,)>(sql).await?;
        Ok(found.into_iter().max() == Some((0,)))
    }

    pub async fn recalls(self) -> Result<Recalls, Error> {
        let rows = self
            .rows::<(String, Millis)>(select(RECALLS))
            .await?
            .into_iter();
        Ok(Recalls(
            rows.map(|(actor, Millis(at))| (actor.into(), at)).collect(),
        ))
    }
}
