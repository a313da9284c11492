//! An OpenID Connect issuer: discovery, cached keys and their rotation.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Client, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::keys::{Header, KeySet};
use super::{local, rejected};
use crate::access::{Code, Error, SetName};
use crate::runtime::Guarded;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_DOCUMENT: usize = 1 << 20;
/// Anyone can send an unknown `kid`, so it must not be a way to load the issuer.
const UNKNOWN_KEY_INTERVAL: Duration = Duration::from_secs(60);
/// How long a key that the issuer has withdrawn is still believed.
const REFRESH_INTERVAL: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    name: String,
    url: String,
    audience: String,
    /// PEM, in place of the system's roots.
    ca_cert: Option<String>,
    /// A JWK Set, in place of discovery.
    jwks: Option<String>,
    /// The public client as which the console signs people in.
    client_id: Option<String>,
}

/// What a browser needs to sign in at an issuer. None of it is secret.
#[derive(Clone, Serialize)]
pub struct SignIn {
    name: String,
    url: String,
    client_id: String,
    audience: String,
    authorization_endpoint: String,
    token_endpoint: String,
}

pub(super) struct Issuer {
    pub name: String,
    pub url: String,
    audience: String,
    client_id: Option<String>,
    /// As of the latest discovery.
    sign_in: Guarded<Option<SignIn>>,
    /// `None` if the keys are configured, and so are never fetched.
    client: Option<Client>,
    keys: Guarded<Arc<KeySet>>,
    /// Held during a fetch, so that callers share it.
    fetches: tokio::sync::Mutex<Fetches>,
}

#[derive(Default)]
struct Fetches {
    last_failed: bool,
    any_succeeded: bool,
    /// When a token last caused one, other than the first that succeeded.
    last_on_demand: Option<Instant>,
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse();
    host == "localhost" || address.is_ok_and(|address: IpAddr| address.is_loopback())
}

fn trustworthy(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).with_context(|| format!("{text:?} is not a URL"))?;
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)),
        "{text:?} must use https, unless it is on loopback"
    );
    Ok(url)
}

/// `None` unless it can be trusted, and can stand in a content security policy as one source.
fn origin_of(url: &str) -> Option<String> {
    let origin = trustworthy(url).ok()?.origin().ascii_serialization();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/.-_[]".contains(c);
    origin.chars().all(is_plain).then_some(origin)
}

fn client(url: &str, ca_cert: Option<&str>) -> anyhow::Result<Client> {
    // A redirect could lead away from HTTPS.
    let mut client = Client::builder()
        .timeout(FETCH_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    if is_loopback(&trustworthy(url).context("`url`")?) {
        client = client.no_proxy();
    }
    if let Some(pem) = ca_cert {
        let roots = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
        ensure!(!roots.is_empty(), "`ca_cert`: it holds no PEM certificate");
        client = client.tls_certs_only(roots);
    }
    Ok(client.build()?)
}

fn configured_keys(jwks: &str) -> anyhow::Result<KeySet> {
    let keys = KeySet::parse(&jwks.parse().unwrap_or_default())?;
    keys.require_usable()?;
    Ok(keys)
}

impl Issuer {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let name = SetName::parse(&settings.name)
            .ok()
            .map(|name| name.to_string());
        let name = name.filter(|name| !["local", "system", "entitlement"].contains(&name.as_str()));
        let name = name.context(
            "`name`: use letters, digits and hyphens, but not local, system or entitlement",
        )?;
        let (url, audience) = (settings.url.trim(), settings.audience.trim());
        ensure!(!audience.is_empty(), "`audience`: it is empty");
        ensure!(
            !["", local::NAME].contains(&url),
            "`url`: set it to the `iss` of the issuer's tokens"
        );
        let client_id = settings.client_id.as_deref().map(str::trim);
        ensure!(client_id != Some(""), "`client_id`: it is empty");
        let (client, keys) = match &settings.jwks {
            Some(jwks) => (None, configured_keys(jwks).context("`jwks_file`")?),
            None => (
                Some(client(url, settings.ca_cert.as_deref())?),
                KeySet::default(),
            ),
        };
        let issuer = Self {
            name,
            url: url.to_owned(),
            audience: audience.to_owned(),
            client_id: client_id.map(Into::into),
            sign_in: Guarded::default(),
            client,
            keys: Guarded::default(),
            fetches: tokio::sync::Mutex::default(),
        };
        *issuer.keys.lock() = Arc::new(keys);
        Ok(issuer)
    }

    pub fn sign_in(&self) -> Option<SignIn> {
        self.sign_in.lock().clone()
    }

    /// Those that a browser calls in order to sign in.
    pub fn sign_in_origins(&self) -> impl Iterator<Item = String> {
        let own = self.client_id.as_ref().map(|_| self.url.clone());
        let urls = [own, self.sign_in().map(|one| one.token_endpoint)];
        urls.into_iter().filter_map(|url| origin_of(&url?))
    }

    /// For after a discovery.
    pub fn require_sign_in(&self) -> anyhow::Result<()> {
        ensure!(
            self.client_id.is_none() || self.sign_in().is_some(),
            "it has a `client_id`, but the console cannot sign in there. That takes discovery, and \
             not `jwks`, with an `authorization_endpoint` and a `token_endpoint` that use https."
        );
        Ok(())
    }

    fn sign_in_from(&self, discovery: &Value) -> Option<SignIn> {
        let endpoint = |name: &str| {
            let url = discovery[name].as_str()?;
            origin_of(url).map(|_| url.to_owned())
        };
        Some(SignIn {
            name: self.name.clone(),
            url: self.url.clone(),
            client_id: self.client_id.clone()?,
            audience: self.audience.clone(),
            authorization_endpoint: endpoint("authorization_endpoint")?,
            token_endpoint: endpoint("token_endpoint")?,
        })
    }

    /// The token's claims.
    pub async fn verify(&self, token: &str) -> Result<Value, Error> {
        let header = Header::of(token)?;
        if let Some(outcome) = self.try_keys(token, &header) {
            return outcome;
        }
        let mut fetches = self.fetches.lock().await;
        let recently = |at: Instant| at.elapsed() < UNKNOWN_KEY_INTERVAL;
        if self.try_keys(token, &header).is_none() && !fetches.last_on_demand.is_some_and(recently)
        {
            let is_first = !fetches.any_succeeded;
            self.refresh(&mut fetches).await;
            fetches.last_on_demand = (!is_first || fetches.last_failed).then(Instant::now);
        }
        self.try_keys(token, &header).unwrap_or_else(|| {
            if !fetches.last_failed {
                return Err(rejected(
                    "is signed with a key that its issuer does not publish, or that cannot be used",
                ));
            }
            let detail = format!(
                "The keys of issuer {} cannot be fetched. Try again later.",
                self.name
            );
            Err(Error::new(Code::IssuerUnavailable, detail))
        })
    }

    /// `None` if no cached key could be the token's.
    fn try_keys(&self, token: &str, header: &Header) -> Option<Result<Value, Error>> {
        let keys = self.keys.lock().clone();
        keys.verify(token, header, &self.audience)
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        while self.client.is_some() {
            let mut fetches = self.fetches.lock().await;
            self.refresh(&mut fetches).await;
            let failed = fetches.last_failed;
            drop(fetches);
            sleep(if failed {
                RETRY_INTERVAL
            } else {
                REFRESH_INTERVAL
            })
            .await;
        }
    }

    /// While the issuer is down, its cached keys stay.
    async fn refresh(&self, fetches: &mut Fetches) {
        let fetched = self.current_keys().await;
        let failed_before = std::mem::replace(&mut fetches.last_failed, fetched.is_err());
        match fetched {
            Ok(keys) => {
                if let Err(error) = keys.require_usable() {
                    tracing::warn!(issuer = self.name, "cannot accept its tokens: {error}");
                }
                fetches.any_succeeded = true;
                *self.keys.lock() = keys;
            }
            Err(_) if failed_before => {}
            Err(error) => {
                tracing::warn!(issuer = self.name, "cannot fetch signing keys: {error:#}")
            }
        }
    }

    pub async fn current_keys(&self) -> anyhow::Result<Arc<KeySet>> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
            #[serde(flatten)]
            rest: Value,
        }
        let Some(client) = &self.client else {
            return Ok(self.keys.lock().clone());
        };
        let base = self.url.trim_end_matches('/');
        let Discovery {
            issuer,
            jwks_uri,
            rest,
        } = get(client, &format!("{base}/.well-known/openid-configuration")).await?;
        ensure!(
            issuer == self.url,
            "it calls itself {issuer:?}. Set `url` to exactly that."
        );
        *self.sign_in.lock() = self.sign_in_from(&rest);
        let keys = KeySet::parse(&get(client, &jwks_uri).await?);
        Ok(Arc::new(keys.context(jwks_uri)?))
    }
}

async fn get<T: DeserializeOwned>(client: &Client, url: &str) -> anyhow::Result<T> {
    let mut response = client.get(trustworthy(url)?).send().await?;
    ensure!(
        response.status().is_success(),
        "{url} answers {}",
        response.status()
    );
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > LARGEST_DOCUMENT {
            bail!("{url} answers with more than 1 MiB");
        }
    }
    serde_json::from_slice(&body)
        .with_context(|| format!("{url} is not what OpenID Connect specifies"))
}
