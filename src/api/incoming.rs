//! What every `/v1` route extracts first: the caller, held to a role, and the parameters.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use futures_util::StreamExt;

use super::app::{App, RequestId};
use super::json::{self, RequestBody};
use super::params::{Holding, Path, Query, WriteParts, WriteQuery};
use super::views::Viewer;
use super::{bearer, etag};
use crate::access::{
    Caller, Code, Error, Holder, Naming, Options, Origin, Request, Role, Scope, SetName, TargetId,
    Text, UserName, rights,
};

/// Any role will do.
pub(super) type Anyone<P, Q> = Incoming<{ usize::MAX }, P, Q>;
pub(super) type Requester<P, Q> = Incoming<{ Role::Requester as usize }, P, Q>;
pub(super) type Provisioner<P, Q> = Incoming<{ Role::Provisioner as usize }, P, Q>;
pub(super) type Reader<P, Q> = Incoming<{ Role::Reader as usize }, P, Q>;
pub(super) type Writer<P, Q> = Incoming<{ Role::Writer as usize }, P, Q>;
pub(super) type Admin<P, Q> = Incoming<{ Role::Admin as usize }, P, Q>;

/// It counts against its manager's requests in flight until it is dropped.
pub(super) struct Incoming<const ROLE: usize, P, Q> {
    pub app: Arc<App>,
    pub caller: Caller,
    pub path: P,
    pub query: Q,
    pub headers: HeaderMap,
    request_id: Option<Text>,
}

impl<const ROLE: usize, P: Path, Q: Query> FromRequestParts<Arc<App>> for Incoming<ROLE, P, Q> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Error> {
        let token = bearer::token(&parts.headers).ok_or_else(|| {
            Error::new(
                Code::Unauthenticated,
                "Send a token in the header `Authorization: Bearer TOKEN`.",
            )
        })?;
        let caller = app.authenticator.authenticate(&token).await?;
        tracing::Span::current().record("actor", &*caller.actor);
        app.recalls.require_standing(&caller).await?;
        if let Some(&role) = Role::ALL.get(ROLE) {
            caller.require(role, "This route")?;
        }

        let segments = RawPathParams::from_request_parts(parts, app).await;
        let segments =
            segments.map_err(|_| Error::new(Code::MalformedId, "The path is not UTF-8."))?;
        let query = Q::parse(parts.uri.query().unwrap_or_default(), app.clock.now())?;
        let path = P::parse(segments.iter().map(|(_, value)| value))?;
        if let Some(user) = path.user() {
            caller.scope.require_user(user, Naming::AnyCase)?;
        }

        let mut in_flight = app.in_flight.lock();
        let count = in_flight.entry(caller.manager.clone()).or_default();
        if *count >= app.limits.requests_in_flight.get() {
            let detail = format!(
                "{} has {count} requests in flight, which is the limit. Wait for some to be answered.",
                caller.manager
            );
            return Err(Error::new(Code::TooManyRequests, detail));
        }
        *count += 1;
        Ok(Self {
            app: app.clone(),
            caller,
            path,
            query,
            headers: std::mem::take(&mut parts.headers),
            request_id: parts.extensions.remove().map(|RequestId(id)| id),
        })
    }
}

impl<const ROLE: usize, P, Q> Drop for Incoming<ROLE, P, Q> {
    fn drop(&mut self) {
        let mut in_flight = self.app.in_flight.lock();
        match in_flight.get_mut(&self.caller.manager) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(in_flight.remove(&self.caller.manager)),
        }
    }
}

impl<const ROLE: usize, P, Q> Incoming<ROLE, P, Q> {
    /// Whose claims the call is about. `default_set` is the route's own.
    pub fn holder(&self, holding: &Holding, default_set: &str) -> Result<Holder, Error> {
        let Holding { set, manager } = holding.clone();
        Ok(Holder {
            manager: rights::acting_as(&self.caller, manager)?,
            set: set.map_or_else(|| SetName::parse(default_set), Ok)?,
        })
    }

    pub fn viewer<'a>(&'a self, holder: &'a Holder) -> Viewer<'a> {
        let protection = &self.app.protection;
        Viewer {
            holder,
            protection,
            scope: &self.caller.scope,
        }
    }

    pub fn request(&self, default_set: &str) -> Result<Request, Error>
    where
        Q: WriteQuery,
    {
        self.request_of(self.query.parts(), default_set)
    }

    pub fn origin(&self) -> Origin {
        Origin {
            actor: self.caller.actor.clone(),
            holder: None,
            on_behalf_of: None,
            reason: None,
            expires_at: None,
            request_id: self.request_id.clone(),
            group: None,
        }
    }

    pub fn request_of(&self, query: WriteParts, default_set: &str) -> Result<Request, Error> {
        let holder = self.holder(&query.holding, default_set)?;
        let options = Options {
            dry_run: query.writing.dry_run,
            import: query.import,
            take_over: query.take_over,
            allow_lockout: query.writing.allow_lockout,
            allow_suspend: query.writing.allow_suspend,
            if_match: etag::listed(&self.headers, header::IF_MATCH),
            if_none_match: etag::listed(&self.headers, header::IF_NONE_MATCH),
        };
        let request = Request {
            origin: Origin {
                holder: Some(holder.clone()),
                on_behalf_of: query.writing.on_behalf_of.0,
                reason: query.reason.0,
                ..self.origin()
            },
            caller: self.caller.clone(),
            holder,
            options,
        };
        rights::require_request(&request)?;
        Ok(request)
    }

    async fn bytes(&self, body: Body) -> Result<Vec<u8>, Error> {
        self.bytes_up_to(usize::MAX, body).await
    }

    pub async fn bytes_up_to(&self, most: usize, body: Body) -> Result<Vec<u8>, Error> {
        let limits = self.app.limits;
        let reading = read(body, most.min(limits.body_bytes.get() as usize));
        let read = tokio::time::timeout(limits.client_timeout, reading).await;
        read.map_err(|_| {
            Error::new(
                Code::RequestTimeout,
                "The body did not arrive in time. Send it again.",
            )
        })?
    }

    pub async fn require_empty(&self, body: Body) -> Result<(), Error> {
        json::require_empty(&self.bytes(body).await?)
    }

    /// Reads the body as JSON, whatever its `Content-Type`.
    pub async fn json<T: RequestBody>(&self, body: Body) -> Result<T, Error> {
        self.parse(&self.bytes(body).await?)
    }

    pub async fn optional_json<T: RequestBody>(&self, body: Body) -> Result<Option<T>, Error> {
        let bytes = self.bytes(body).await?;
        (!bytes.trim_ascii().is_empty())
            .then(|| self.parse(&bytes))
            .transpose()
    }

    fn parse<T: RequestBody>(&self, bytes: &[u8]) -> Result<T, Error> {
        json::parse(bytes, self.app.limits.grants_per_request.get() as usize)
    }

    /// For a filter. Its rows are held to the scope anyway, but an empty list would mislead.
    pub fn require_in_scope(
        &self,
        target: Option<&TargetId>,
        user: Option<&UserName>,
    ) -> Result<(), Error> {
        user.map_or(Ok(()), |user| {
            self.caller.scope.require_user(user, Naming::AnyCase)
        })?;
        match target.filter(|id| !self.caller.scope.allows(id, Naming::AnyCase)) {
            Some(id) => Err(Scope::refusal(id.described())),
            None => Ok(()),
        }
    }
}

/// Copies each chunk as it comes: kept as they are, chunks of one byte would take 32 each.
async fn read(body: Body, limit: usize) -> Result<Vec<u8>, Error> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| {
            Error::new(Code::MalformedRequest, "The body broke off. Send it again.")
        })?;
        if bytes.len() + chunk.len() > limit {
            let detail = format!("A body may have at most {limit} bytes. Split the request.");
            return Err(Error::new(Code::TooLarge, detail));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
