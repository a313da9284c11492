//! The gateway's own issuer, whose tokens carry their role and scope.

use std::time::Duration;

use anyhow::{Context, ensure};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::powers::{Powers, WrittenPowers};
use super::{actor, rejected, verified};
use crate::access::{Caller, Error, UserName};

pub(super) const NAME: &str = "local";
const AUDIENCE: &str = "juju-access-gateway";
/// For a token with a role or limit that the first release does not know. That one must refuse it,
/// and not ignore the limit.
const LATER_AUDIENCE: &str = "juju-access-gateway/2";
const SHORTEST_SECRET: usize = 32;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "crate::settings::secret")]
    secret: SecretString,
}

/// What a token says of its bearer.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TokenRequest {
    #[serde(rename = "sub")]
    pub subject: String,
    /// The bearer's own Juju name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(flatten)]
    pub powers: WrittenPowers,
}

#[derive(Deserialize)]
struct Claims {
    iat: Option<f64>,
    #[serde(flatten)]
    request: TokenRequest,
}

pub struct Local {
    signing: EncodingKey,
    verifying: DecodingKey,
}

impl TokenRequest {
    fn parse(&self) -> Result<(Powers, Option<UserName>), Error> {
        let user = self.user.as_deref().map(UserName::parse).transpose();
        let user = user.map_err(|error| error.at("as"))?;
        if user
            .as_ref()
            .is_some_and(|user| user.matches_in_any_case(&UserName::everyone()))
        {
            return Err(Error::invalid("That is nobody's own name.").at("as"));
        }
        Ok((self.powers.parse(user.is_some())?, user))
    }
}

impl Local {
    pub fn new(Settings { secret }: &Settings) -> anyhow::Result<Self> {
        let secret = secret.expose_secret().as_bytes();
        ensure!(
            secret.len() >= SHORTEST_SECRET,
            "auth.local.secret: use at least {SHORTEST_SECRET} bytes, such as the output of \
             `openssl rand -hex 32`"
        );
        Ok(Self {
            signing: EncodingKey::from_secret(secret)?,
            verifying: DecodingKey::from_secret(secret)?,
        })
    }

    pub fn issue(&self, mut request: TokenRequest, ttl: Duration) -> anyhow::Result<String> {
        request.subject = request.subject.trim().to_owned();
        let (powers, _) = request.parse()?;
        request.powers.role = powers.role.to_string();
        actor(NAME, &request.subject)
            .ok()
            .context("`subject`: use 1 to 1024 bytes of text")?;
        let now = jsonwebtoken::get_current_timestamp();
        let mut claims = serde_json::to_value(request)?;
        claims["iss"] = NAME.into();
        claims["aud"] = match powers.fit_the_first_release() {
            true => AUDIENCE.into(),
            false => LATER_AUDIENCE.into(),
        };
        claims["iat"] = now.into();
        claims["exp"] = (now + ttl.as_secs()).into();
        Ok(jsonwebtoken::encode(
            &Header::new(Algorithm::HS256),
            &claims,
            &self.signing,
        )?)
    }

    pub(super) fn verify(&self, token: &str) -> Result<Caller, Error> {
        let Claims { iat, request } = verified(
            token,
            (&self.verifying, Algorithm::HS256),
            &[AUDIENCE, LATER_AUDIENCE],
        )?;
        let (powers, user) = request
            .parse()
            .map_err(|_| rejected("has no valid role or scope"))?;
        Ok(powers.given_to(actor(NAME, &request.subject)?, user, iat))
    }
}
