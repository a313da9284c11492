//! What every `/v1` route extracts first: the caller, held to a role, and the parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::app::App;
use super::observe::RequestId;
use super::params::{Holding, Path, Query, WriteQuery};
use super::views::Viewer;
use crate::access::{
    Caller, Code, Error, Holder, Naming, Options, Origin, Request, Role, Scope, SetName, TargetId,
    rights,
};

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
    request_id: Option<String>,
}

impl<const ROLE: usize, P: Path, Q: Query> FromRequestParts<Arc<App>> for Incoming<ROLE, P, Q> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Error> {
        let caller = app
            .authenticator
            .authenticate(bearer(&parts.headers)?)
            .await?;
        tracing::Span::current().record("actor", &caller.actor);
        caller.require(const { Role::ALL[ROLE] }, "This route")?;

        let segments = RawPathParams::from_request_parts(parts, app).await;
        let segments =
            segments.map_err(|_| Error::new(Code::MalformedId, "The path is not UTF-8."))?;
        let query = Q::parse(parts.uri.query().unwrap_or_default())?;
        let path = P::parse(segments.iter().map(|(_, value)| value))?;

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

fn bearer(headers: &HeaderMap) -> Result<&str, Error> {
    let value = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    match value.and_then(|value| value.trim().split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Error::new(
            Code::Unauthenticated,
            "Send a token in the header `Authorization: Bearer TOKEN`.",
        )),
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
        Viewer { holder, protection }
    }

    pub fn request(&self, default_set: &str) -> Result<Request, Error>
    where
        Q: WriteQuery,
    {
        let query = self.query.parts();
        let holder = self.holder(&query.holding, default_set)?;
        let options = Options {
            dry_run: query.writing.dry_run,
            import: query.import,
            take_over: query.take_over,
            allow_lockout: query.writing.allow_lockout,
            allow_suspend: query.writing.allow_suspend,
            if_match: self.if_match(),
        };
        let request = Request {
            origin: Origin {
                actor: self.caller.actor.clone(),
                holder: Some(holder.clone()),
                on_behalf_of: query.writing.on_behalf_of.0,
                reason: query.reason.0,
                expires_at: None,
                request_id: self.request_id.clone(),
            },
            caller: self.caller.clone(),
            holder,
            options,
        };
        rights::require_request(&request)?;
        Ok(request)
    }

    /// A shell eats the quotes, and a compressing proxy adds `W/`, so both are optional.
    fn if_match(&self) -> Option<Vec<String>> {
        let values = self.headers.get_all(header::IF_MATCH).into_iter();
        let tags = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
        let tags = tags.map(|tag| {
            tag.trim()
                .trim_start_matches("W/")
                .trim_matches('"')
                .to_owned()
        });
        Some(Vec::from_iter(tags)).filter(|tags| !tags.is_empty())
    }

    async fn bytes(&self, body: Body) -> Result<Bytes, Error> {
        let limits = self.app.limits;
        let reading = axum::body::to_bytes(body, limits.body_bytes.get() as usize);
        let read = tokio::time::timeout(limits.client_timeout, reading).await;
        read.map_err(|_| {
            Error::new(
                Code::RequestTimeout,
                "The body did not arrive in time. Send it again.",
            )
        })?
        .map_err(|_| {
            let detail = format!(
                "A body may have at most {} bytes. Split the request.",
                limits.body_bytes
            );
            Error::new(Code::TooLarge, detail)
        })
    }

    /// For a write that takes no body, where a `dry_run` put in one must not pass unnoticed.
    pub async fn require_empty(&self, body: Body) -> Result<(), Error> {
        let bytes = self.bytes(body).await?;
        let fields = serde_json::from_slice::<Option<BTreeMap<String, IgnoredAny>>>(&bytes);
        let advice =
            Error::invalid("This route takes no body. Put its parameters in the query string.");
        match fields.map(|fields| fields.unwrap_or_default().pop_first()) {
            Ok(Some((field, _))) => Err(advice.at(&field)),
            Err(_) if !bytes.trim_ascii().is_empty() => Err(advice),
            _ => Ok(()),
        }
    }

    /// Reads the body as JSON, whatever its `Content-Type`.
    pub async fn json<T: DeserializeOwned>(&self, body: Body) -> Result<T, Error> {
        Self::parse(&self.bytes(body).await?)
    }

    pub async fn optional_json<T: DeserializeOwned>(&self, body: Body) -> Result<Option<T>, Error> {
        let bytes = self.bytes(body).await?;
        (!bytes.trim_ascii().is_empty())
            .then(|| Self::parse(&bytes))
            .transpose()
    }

    fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let json: &serde_json::value::RawValue =
            serde_json::from_slice(bytes).map_err(|error| {
                Error::new(
                    Code::MalformedRequest,
                    format!("The body is not JSON in UTF-8: {error}."),
                )
            })?;
        if !json.get().starts_with('{') {
            return Err(Error::invalid("The body must be a JSON object."));
        }
        let mut fields = serde_json::Deserializer::from_str(json.get());
        serde_path_to_error::deserialize(&mut fields).map_err(|error| {
            let (path, error) = (
                error.path().to_string(),
                Error::invalid(format!("{}.", error.inner())),
            );
            if path == "." { error } else { error.at(&path) }
        })
    }

    /// For a filter. Its rows are held to the scope anyway, but an empty list would mislead.
    pub fn require_in_scope(&self, target: Option<&TargetId>) -> Result<(), Error> {
        match target.filter(|id| !self.caller.scope.allows(id, Naming::AnyCase)) {
            Some(id) => Err(Scope::refusal(id.described())),
            None => Ok(()),
        }
    }

    pub fn require_few(&self, grants: usize) -> Result<(), Error> {
        let limit = self.app.limits.grants_per_request.get() as usize;
        if grants <= limit {
            return Ok(());
        }
        let detail =
            format!("This request names {grants} grants, and the limit is {limit}. Split it.");
        Err(Error::new(Code::TooLarge, detail))
    }
}
