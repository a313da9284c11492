//! An issuer's public keys: reading a JWK Set (RFC 7517), and checking a token with one of them.

use anyhow::{Context, bail, ensure};
use aws_lc_rs::signature::{self, EcdsaVerificationAlgorithm, ParsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey};
use serde::Deserialize;
use serde_json::Value;

use super::{NOT_SIGNED, rejected, verified};
use crate::access::{Error, listing};

/// Each algorithm, and the type or curve of the keys that it takes (RFC 7518, 3.1).
const ALGORITHMS: [(&str, &str); 10] = [
    ("RS256", "RSA"),
    ("RS384", "RSA"),
    ("RS512", "RSA"),
    ("PS256", "RSA"),
    ("PS384", "RSA"),
    ("PS512", "RSA"),
    ("ES256", "P-256"),
    ("ES384", "P-384"),
    ("ES512", "P-521"),
    ("EdDSA", "Ed25519"),
];

/// What a token says of its own signature.
#[derive(Deserialize)]
pub(super) struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<Vec<String>>,
}

#[derive(Default)]
pub(super) struct KeySet {
    pub usable: Vec<Key>,
    /// Why each other key was passed over.
    passed_over: Vec<String>,
}

pub(super) struct Key {
    id: Option<String>,
    /// Its type or curve, as in [`ALGORITHMS`].
    kind: String,
    verifier: Verifier,
}

enum Verifier {
    Library(DecodingKey),
    /// The JWT library lacks this algorithm.
    Es512(ParsedPublicKey),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    r#use: Option<String>,
    key_ops: Vec<String>,
    alg: Option<String>,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl Header {
    pub fn of(token: &str) -> Result<Self, Error> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap_or_default());
        let header = json
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        let header: Self = header.ok_or_else(|| rejected("has no usable header"))?;
        if !ALGORITHMS.iter().any(|(name, _)| *name == header.alg) {
            return Err(rejected(&format!(
                "is signed with {:.16}, and an issuer must use an asymmetric key with one of: {}",
                header.alg,
                listing(ALGORITHMS.map(|(name, _)| name))
            )));
        }
        Ok(header)
    }
}

impl KeySet {
    /// One key of an unknown type must not spoil the others.
    pub fn parse(document: &Value) -> anyhow::Result<Self> {
        let listed = document["keys"].as_array();
        let listed = listed.context("it is not a JWK Set, which is JSON with a list of `keys`")?;
        let mut keys = Self::default();
        for (index, jwk) in listed.iter().enumerate() {
            // Some issuers write the members of every type of key, and make the others null.
            let members = jwk.as_object().cloned().map(|mut members| {
                members.retain(|_, value| !value.is_null());
                members
            });
            let jwk = members.and_then(|members| Jwk::deserialize(members).ok());
            let jwk = jwk.context("is not a JWK");
            match jwk.and_then(Key::new) {
                Ok(key) => keys.usable.push(key),
                Err(why) => keys.passed_over.push(format!("keys[{index}] {why}")),
            }
        }
        Ok(keys)
    }

    pub fn require_usable(&self) -> anyhow::Result<()> {
        ensure!(
            !self.usable.is_empty(),
            "it has no signing key that the gateway can use: {}. Give it a key for one of: {}.",
            match self.passed_over.is_empty() {
                true => "its JWK Set is empty".to_owned(),
                false => self.passed_over.join("; "),
            },
            listing(ALGORITHMS.map(|(name, _)| name))
        );
        Ok(())
    }

    pub fn summary(&self) -> String {
        let count = self.usable.len();
        match self.passed_over.join("; ").as_str() {
            "" => format!("signing keys: {count}"),
            others => format!("signing keys: {count} (not used: {others})"),
        }
    }

    /// The token's claims. `None` if no key here could be the token's.
    pub fn verify(
        &self,
        token: &str,
        header: &Header,
        audience: &str,
    ) -> Option<Result<Value, Error>> {
        let possible = self.usable.iter().filter(|key| {
            ALGORITHMS.contains(&(&header.alg, &key.kind))
                && (header.kid.is_none() || key.id == header.kid)
        });
        let outcomes = possible.map(|key| key.verify(token, header, audience));
        // What the key that signed it has to say is the news, and not that another key did not.
        let unsigned = Err(rejected(NOT_SIGNED));
        outcomes.min_by_key(|outcome| (outcome.is_err(), *outcome == unsigned))
    }
}

impl Key {
    fn new(jwk: Jwk) -> anyhow::Result<Self> {
        ensure!(jwk.is_for_signatures(), "is not for signatures");
        let verifier = match (jwk.kty.as_str(), jwk.crv.as_str()) {
            ("RSA", _) => {
                let (modulus, exponent) = (integer(&jwk.n)?, integer(&jwk.e)?);
                let unused_bits = modulus.first().map_or(0, |byte| byte.leading_zeros());
                let bits = modulus.len() * 8 - unused_bits as usize;
                ensure!(
                    (2048..=8192).contains(&bits),
                    "is RSA with {bits} bits, and not 2048 to 8192"
                );
                ensure!(!exponent.is_empty(), MALFORMED);
                Verifier::Library(DecodingKey::from_rsa_raw_components(&modulus, &exponent))
            }
            ("EC", "P-256") => {
                let point = jwk.point(&signature::ECDSA_P256_SHA256_FIXED, 32)?;
                Verifier::Library(DecodingKey::from_ec_der(point.as_ref()))
            }
            ("EC", "P-384") => {
                let point = jwk.point(&signature::ECDSA_P384_SHA384_FIXED, 48)?;
                Verifier::Library(DecodingKey::from_ec_der(point.as_ref()))
            }
            ("EC", "P-521") => Verifier::Es512(jwk.point(&signature::ECDSA_P521_SHA512_FIXED, 66)?),
            ("OKP", "Ed25519") => {
                let point = bytes(&jwk.x)?;
                ensure!(point.len() == 32, MALFORMED);
                Verifier::Library(DecodingKey::from_ed_der(&point))
            }
            ("EC" | "OKP", curve) => bail!("is on the curve {curve:?}"),
            ("oct", _) => bail!("is a shared secret"),
            (other, _) => bail!("is of the type {other:?}"),
        };
        Ok(Self {
            id: jwk.kid,
            kind: if jwk.kty == "RSA" { jwk.kty } else { jwk.crv },
            verifier,
        })
    }

    fn verify(&self, token: &str, header: &Header, audience: &str) -> Result<Value, Error> {
        let claims = match &self.verifier {
            Verifier::Library(key) => {
                let algorithm = header.alg.parse().ok();
                algorithm.map(|algorithm| verified(token, (key, algorithm), &[audience]))
            }
            // No extension is understood here (RFC 7515, 4.1.11).
            Verifier::Es512(_) if header.crit.is_some() => None,
            Verifier::Es512(key) => {
                signed_claims(token, key).and_then(|claims| validated(&claims, audience))
            }
        };
        claims.unwrap_or_else(|| Err(rejected(NOT_SIGNED)))
    }
}

fn signed_claims(token: &str, key: &ParsedPublicKey) -> Option<Value> {
    let (message, signature) = token.rsplit_once('.')?;
    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
    key.verify_sig(message.as_bytes(), &signature).ok()?;
    jsonwebtoken::dangerous::insecure_decode_claims(token).ok()
}

/// The library judges claims only along with a signature that it knows. So claims whose signature
/// has been checked get a stand-in for it, and every algorithm shares one set of rules.
fn validated(claims: &Value, audience: &str) -> Option<Result<Value, Error>> {
    const STAND_IN: &[u8] = &[0; 32];
    let header = jsonwebtoken::Header::new(Algorithm::HS256);
    let token = jsonwebtoken::encode(&header, claims, &EncodingKey::from_secret(STAND_IN).ok()?);
    let key = DecodingKey::from_secret(STAND_IN).ok()?;
    Some(verified(&token.ok()?, (&key, header.alg), &[audience]))
}

const MALFORMED: &str = "is malformed";

impl Jwk {
    fn is_for_signatures(&self) -> bool {
        let signs = |operation: &String| operation == "verify" || operation == "sign";
        let encrypts = |alg: &String| alg.starts_with("RSA") || alg.starts_with("ECDH");
        self.r#use.as_ref().is_none_or(|purpose| purpose == "sig")
            && (self.key_ops.is_empty() || self.key_ops.iter().any(signs))
            && !self.alg.as_ref().is_some_and(encrypts)
    }

    /// Each coordinate has `width` bytes.
    fn point(
        &self,
        curve: &'static EcdsaVerificationAlgorithm,
        width: usize,
    ) -> anyhow::Result<ParsedPublicKey> {
        const UNCOMPRESSED: u8 = 4;
        let mut point = vec![UNCOMPRESSED];
        for coordinate in [integer(&self.x)?, integer(&self.y)?] {
            let zeros = width.checked_sub(coordinate.len()).context(MALFORMED)?;
            point.extend(std::iter::repeat_n(0, zeros).chain(coordinate));
        }
        ParsedPublicKey::new(curve, point).ok().context(MALFORMED)
    }
}

/// Some issuers pad their Base64, or use its standard alphabet.
fn bytes(text: &str) -> anyhow::Result<Vec<u8>> {
    let text = text
        .trim_end_matches('=')
        .replace('+', "-")
        .replace('/', "_");
    BASE64_URL_SAFE_NO_PAD.decode(text).ok().context(MALFORMED)
}

/// Without leading zeros, which some issuers add to a modulus and others drop from a coordinate.
fn integer(text: &str) -> anyhow::Result<Vec<u8>> {
    let digits = bytes(text)?.into_iter();
    Ok(digits.skip_while(|&byte| byte == 0).collect())
}
