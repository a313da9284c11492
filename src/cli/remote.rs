//! Calling a running gateway, for the commands that need no configuration.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use reqwest::header::{AUTHORIZATION, ETAG, HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::plain;

const TOKEN_VARIABLE: &str = "JUJU_GATEWAY_TOKEN";
const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// A dry run of a large set reads every target of it.
const LONGEST_CALL: Duration = Duration::from_secs(15 * 60);

#[derive(clap::Args)]
pub(super) struct RemoteArguments {
    /// Where the gateway is
    #[arg(long, env = "JUJU_GATEWAY_URL", hide_env_values = true)]
    url: String,
    /// A file that holds the token. Without it, JUJU_GATEWAY_TOKEN does
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub(super) struct Remote {
    client: Client,
    base: Url,
}

pub(super) struct Answer<T> {
    pub body: T,
    pub tag: String,
}

/// The gateway's refusal.
#[derive(Debug, Deserialize, thiserror::Error)]
pub(super) struct Problem {
    pub status: u16,
    pub code: String,
    pub detail: String,
    #[serde(default)]
    errors: Vec<Notice>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Notice {
    pub id: String,
    pub code: String,
    pub detail: String,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 20;
        write!(f, "{} ({})", plain(&self.detail), plain(&self.code))?;
        let mut others = self.errors.iter().skip(1).take(MOST_SHOWN);
        others.try_for_each(|one| write!(f, "\n  {}: {}", plain(&one.id), plain(&one.detail)))
    }
}

impl RemoteArguments {
    pub fn connect(&self) -> anyhow::Result<Remote> {
        let base = Url::parse(self.url.trim()).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.context("--url: give one that starts with https:// or http://")?;
        let token = match &self.token_file {
            // The name is not repeated, since a slip may have put the token itself there.
            Some(file) => std::fs::read_to_string(file)
                .context("cannot read the file that --token-file names")?,
            None => std::env::var(TOKEN_VARIABLE).unwrap_or_default(),
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        anyhow::ensure!(
            !token.is_empty(),
            "there is no token: give --token-file, or set {TOKEN_VARIABLE}"
        );
        Remote::new(Client::builder(), base, token)
    }
}

impl Remote {
    pub fn on_this_machine(address: SocketAddr, token: &str) -> anyhow::Result<Self> {
        let client = Client::builder().no_proxy().tls_certs_only([]);
        Self::new(client, format!("http://{address}").parse()?, token)
    }

    fn new(client: ClientBuilder, base: Url, token: &str) -> anyhow::Result<Self> {
        let bearer = HeaderValue::from_str(&format!("Bearer {token}"));
        let mut bearer = bearer.ok().context("the token must be one line of text")?;
        bearer.set_sensitive(true);
        let client = client
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(redirect::Policy::none())
            .connect_timeout(LONGEST_CONNECT)
            .timeout(LONGEST_CALL);
        Ok(Self {
            client: client.build()?,
            base,
        })
    }

    /// `path` is what follows `/v1`.
    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        url.query_pairs_mut().clear().extend_pairs(query);
        self.client.request(method, url)
    }

    /// A refusal is a [`Problem`].
    pub async fn send<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> anyhow::Result<Answer<T>> {
        let origin = self.base.origin().ascii_serialization();
        let unreached = |error: reqwest::Error| {
            anyhow!(error.without_url()).context(format!("no answer from {origin}"))
        };
        let response = request.send().await.map_err(unreached)?;
        let (status, tag) = (response.status(), response.headers().get(ETAG).cloned());
        let bytes = response.bytes().await.map_err(unreached)?;
        let strange =
            || format!("{origin} answered {status}, and not as a gateway does. Check --url");
        if !status.is_success() {
            let problem: Problem = serde_json::from_slice(&bytes).ok().with_context(strange)?;
            return Err(problem.into());
        }
        Ok(Answer {
            body: serde_json::from_slice(&bytes).ok().with_context(strange)?,
            tag: tag
                .as_ref()
                .and_then(|tag| tag.to_str().ok())
                .unwrap_or_default()
                .into(),
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> anyhow::Result<T> {
        Ok(self
            .send(self.request(Method::GET, path, query))
            .await?
            .body)
    }

    /// Every item of a list.
    pub async fn all<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> anyhow::Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let query = [query, &[("limit", "1000"), ("cursor", &after)]].concat();
            let page: Page<T> = self.get(path, &query).await?;
            items.extend(page.items);
            cursor = page.next_cursor;
        }
        Ok(items)
    }
}

/// Whether asking again may well succeed.
pub(super) fn is_passing(error: &anyhow::Error) -> bool {
    let problem = error.downcast_ref::<Problem>();
    problem.is_none_or(|problem| problem.status == 429 || problem.status >= 500)
}
