//! The `Bearer` scheme of RFC 6750: where a token is, and what a refusal says of it.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};

pub(super) fn token(headers: &HeaderMap) -> Option<Cow<'_, str>> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes().trim_ascii();
    let (scheme, token) = value.split_at_checked("bearer ".len())?;
    let is_bearer = scheme.eq_ignore_ascii_case(b"bearer ");
    is_bearer.then(|| String::from_utf8_lossy(token.trim_ascii()))
}

/// The `WWW-Authenticate` of an answer. A caller who sent no token has made no error (3.1).
pub(super) fn challenge(status: StatusCode, has_token: bool) -> Option<HeaderValue> {
    let challenge = match status {
        StatusCode::UNAUTHORIZED if has_token => r#"Bearer error="invalid_token""#,
        StatusCode::UNAUTHORIZED => "Bearer",
        StatusCode::FORBIDDEN => r#"Bearer error="insufficient_scope""#,
        _ => return None,
    };
    Some(HeaderValue::from_static(challenge))
}
