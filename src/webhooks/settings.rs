//! The settings under `[[webhooks]]`. An address is a secret too, as a chat service's is.

use std::time::Duration;

use anyhow::{Context, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use reqwest::{Client, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::access::{Happening, SetName, listing};
use crate::ledger::Subscription;
use crate::settings;

const LONGEST_DELIVERY: Duration = Duration::from_secs(10);
const SHORTEST_KEY: usize = 16;
const OF_REQUESTS: [Happening; 5] = [
    Happening::Requested,
    Happening::Approved,
    Happening::Denied,
    Happening::Withdrawn,
    Happening::Lapsed,
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    name: SetName,
    #[serde(deserialize_with = "settings::secret")]
    url: SecretString,
    #[serde(deserialize_with = "settings::secret")]
    secret: SecretString,
    #[serde(default, deserialize_with = "settings::optional_list")]
    actions: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Webhook {
    pub subscription: Subscription,
    pub(super) url: Url,
    pub(super) key: hmac::Key,
    pub(super) client: Client,
}

/// Dials nothing. An error starts with the key at fault.
pub fn webhooks(all: &[WebhookSettings]) -> anyhow::Result<Vec<Webhook>> {
    let each = all.iter().enumerate().map(|(index, one)| {
        let is_new = all
            .iter()
            .take(index)
            .all(|earlier| earlier.name != one.name);
        ensure!(
            is_new,
            "webhooks[{index}].name: an earlier webhook is {} too",
            one.name
        );
        one.parse().with_context(|| format!("webhooks[{index}]"))
    });
    each.collect()
}

impl WebhookSettings {
    fn parse(&self) -> anyhow::Result<Webhook> {
        let url = Url::parse(self.url.expose_secret().trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("`url`: give one that starts with https:// or http://")?;
        let secret = self.secret.expose_secret().trim();
        let key = BASE64_STANDARD_NO_PAD.decode(
            secret
                .strip_prefix("whsec_")
                .unwrap_or(secret)
                .trim_end_matches('='),
        );
        let key = key.ok().filter(|key| key.len() >= SHORTEST_KEY).with_context(|| {
            format!("`secret`: give whsec_ and at least {SHORTEST_KEY} bytes in base64, as from `echo whsec_$(openssl rand -base64 32)`")
        })?;
        let mut client = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(LONGEST_DELIVERY);
        // A machine may have no roots, and plain HTTP needs none.
        if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        Ok(Webhook {
            subscription: Subscription {
                name: self.name.to_string(),
                actions: self.actions()?,
            },
            url,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            client: client.build()?,
        })
    }

    fn actions(&self) -> anyhow::Result<Option<Vec<Happening>>> {
        let Some(names) = &self.actions else {
            return Ok(Some(OF_REQUESTS.into()));
        };
        ensure!(!names.is_empty(), "`actions`: name some, or \"*\" for all");
        let named = names.iter().filter(|name| *name != "*").map(|name| {
            Happening::named(name).with_context(|| {
                format!(
                    "`actions`: {name:?} is not \"*\" or one of: {}",
                    listing(Happening::ALL)
                )
            })
        });
        let actions = named.collect::<anyhow::Result<Vec<_>>>()?;
        Ok((actions.len() == names.len()).then_some(actions))
    }
}
