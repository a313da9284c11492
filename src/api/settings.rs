//! The settings under `[limits]` and `[cors]`.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::http::HeaderValue;
use serde::Deserialize;

use crate::settings;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub(super) body_bytes: NonZeroU32,
    pub(super) grants_per_request: NonZeroU32,
    pub grants_per_set: NonZeroU32,
    /// For each manager.
    pub(super) requests_in_flight: NonZeroU32,
    /// For a client to send its headers, and again for its body.
    #[serde(deserialize_with = "settings::duration")]
    pub client_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: const { NonZeroU32::new(4 << 20).unwrap() },
            grants_per_request: const { NonZeroU32::new(10_000).unwrap() },
            grants_per_set: const { NonZeroU32::new(100_000).unwrap() },
            requests_in_flight: const { NonZeroU32::new(1024).unwrap() },
            client_timeout: Duration::from_secs(30),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CorsSettings {
    #[serde(deserialize_with = "settings::list")]
    pub(super) origins: Vec<WebOrigin>,
}

/// As a browser sends it: lower case, with no path and no default port.
#[derive(Clone, Debug)]
pub(super) struct WebOrigin(pub HeaderValue);

impl TryFrom<String> for WebOrigin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = reqwest::Url::parse(&text).ok();
        let url =
            url.filter(|url| url.path() == "/" && url.origin().is_tuple() && !text.contains('*'));
        let value = url.and_then(|url| url.origin().ascii_serialization().parse().ok());
        value.map(Self).ok_or_else(|| {
            format!(
                "{text:?} is not an origin. List each as SCHEME://HOST[:PORT], with no wildcard."
            )
        })
    }
}
