//! From a bearer token to a caller.
//!
//! The token's `iss` picks the issuer, and the issuer fixes the algorithms and keys. Nothing else
//! that a token says about its own signature is believed.

mod issuer;
mod keys;
mod local;
mod own_name;
mod powers;
mod recalls;
mod rules;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use issuer::{Issuer, SignIn};
pub use local::{Local, TokenRequest};
pub use powers::WrittenPowers;
pub use recalls::RecallWatch;
use rules::Rule;

use crate::access::{Caller, Code, Error, Text, free_text, listing};
use crate::runtime::Tasks;

/// How far ahead an issuer's clock may be. Expiry has no such grace.
const CLOCK_SKEW_SECONDS: u64 = 30;
const NOT_SIGNED: &str = "does not carry its issuer's signature";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub local: Option<local::Settings>,
    issuers: Vec<issuer::Settings>,
    rules: Vec<rules::Settings>,
}

pub struct Authenticator {
    local: Option<Local>,
    issuers: Vec<Arc<Issuer>>,
    rules: Vec<Rule>,
}

impl Authenticator {
    /// Fetches nothing yet. An error starts with the key at fault.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        ensure!(
            settings.local.is_some() || !settings.issuers.is_empty(),
            "auth: no token could be accepted. Set auth.local.secret, or add [[auth.issuers]]."
        );
        let (mut names, mut urls) = (BTreeSet::new(), BTreeSet::new());
        let mut issuers = Vec::new();
        for (index, one) in settings.issuers.iter().enumerate() {
            let issuer = Issuer::new(one).with_context(|| format!("auth.issuers[{index}]"))?;
            ensure!(
                names.insert(issuer.name.clone()) && urls.insert(issuer.url.clone()),
                "auth.issuers[{index}]: an earlier issuer has the same name or url"
            );
            issuers.push(Arc::new(issuer));
        }
        let rules = settings.rules.iter().enumerate().map(|(index, rule)| {
            Rule::new(rule, &names).with_context(|| format!("auth.rules[{index}]"))
        });
        Ok(Self {
            local: settings.local.as_ref().map(Local::new).transpose()?,
            rules: rules.collect::<Result<_, _>>()?,
            issuers,
        })
    }

    pub fn keep_keys_fresh(&self, tasks: &Tasks) {
        for issuer in &self.issuers {
            tasks.repeat(issuer.clone().keep_fresh());
        }
    }

    /// The issuers at which the console can sign people in.
    pub fn sign_ins(&self) -> impl Iterator<Item = SignIn> {
        self.issuers.iter().filter_map(|issuer| issuer.sign_in())
    }

    pub fn sign_in_origins(&self) -> impl Iterator<Item = String> {
        self.issuers.iter().flat_map(|one| one.sign_in_origins())
    }

    pub async fn authenticate(&self, token: &str) -> Result<Caller, Error> {
        #[derive(Deserialize)]
        struct Issued {
            iss: String,
        }
        let Issued { iss } = jsonwebtoken::dangerous::insecure_decode_claims(token)
            .map_err(|_| rejected("is not a JWT with an `iss` claim"))?;
        if let Some(local) = self.local.as_ref().filter(|_| iss == local::NAME) {
            return local.verify(token);
        }
        let issuer = self.issuers.iter().find(|issuer| issuer.url == iss);
        let issuer =
            issuer.ok_or_else(|| rejected("has an `iss` that is not a configured issuer"))?;
        rules::caller(&self.rules, &issuer.name, &issuer.verify(token).await?)
    }

    /// An actor as someone typed it. Its issuer must be known, so that a slip does not pass for done.
    pub fn actor_named(&self, text: &str) -> Result<Text, Error> {
        let local = self.local.iter().map(|_| local::NAME);
        let issuers = Vec::from_iter(local.chain(self.issuers.iter().map(|one| one.name.as_str())));
        let named = text.trim().split_once(':').and_then(|(issuer, subject)| {
            let issuer = issuers
                .iter()
                .find(|name| name.eq_ignore_ascii_case(issuer))?;
            actor(issuer, subject).ok()
        });
        named.ok_or_else(|| {
            let issuers = listing(issuers);
            Error::invalid(format!("An actor is ISSUER:SUBJECT, as the audit trail shows it. The issuers are: {issuers}."))
        })
    }

    /// For each OpenID Connect issuer, its name and what is right or wrong with it.
    pub async fn diagnose(&self) -> Vec<(String, anyhow::Result<String>)> {
        let mut findings = Vec::new();
        for issuer in &self.issuers {
            let finding = issuer.current_keys().await.and_then(|keys| {
                keys.require_usable()?;
                issuer.require_sign_in()?;
                let has_rule = self.rules.iter().any(|rule| rule.issuer == issuer.name);
                ensure!(
                    has_rule,
                    "no rule names it, so its tokens get 403. Add [[auth.rules]]."
                );
                Ok(keys.summary())
            });
            findings.push((issuer.name.clone(), finding));
        }
        findings
    }
}

fn rejected(why: &str) -> Error {
    let detail = format!("The bearer token {why}. Get a new token, and send that.");
    Error::new(Code::Unauthenticated, detail)
}

fn verified<T: DeserializeOwned>(
    token: &str,
    (key, algorithm): (&DecodingKey, Algorithm),
    audiences: &[&str],
) -> Result<T, Error> {
    let mut validation = Validation::new(algorithm);
    validation.set_required_spec_claims(&["exp", "aud", "iss", "sub"]);
    validation.set_audience(audiences);
    validation.validate_nbf = true;
    validation.leeway = CLOCK_SKEW_SECONDS;
    validation.reject_tokens_expiring_in_less_than = CLOCK_SKEW_SECONDS;
    let decoded = jsonwebtoken::decode(token, key, &validation);
    decoded
        .map(|token| token.claims)
        .map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => rejected("has expired"),
            ErrorKind::ImmatureSignature => rejected("is not valid yet"),
            ErrorKind::InvalidAudience => rejected("is meant for another audience (`aud`)"),
            ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
                rejected(&format!("has no usable `{claim}` claim"))
            }
            _ => rejected(NOT_SIGNED),
        })
}

/// Equal subjects of two issuers are two callers.
fn actor(issuer: &str, subject: &str) -> Result<Text, Error> {
    match free_text(subject) {
        Ok(Some(clean)) if *clean == *subject => Ok(format!("{issuer}:{subject}").into()),
        _ => Err(rejected("has no usable `sub` claim")),
    }
}
