//! Tokens and keys as issuers make them.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self as aws, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::get_current_timestamp;

use crate::oidc::Issuer;
use crate::support::*;

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

/// Signs without the gateway's JWT library.
struct Signer {
    algorithm: &'static str,
    jwk: Value,
    sign: Sign,
}

fn encoded(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Signer {
    fn new(algorithm: &'static str) -> Self {
        let (mut jwk, sign) = match algorithm {
            "RS256" => Self::rsa(&aws::RSA_PKCS1_SHA256),
            "RS384" => Self::rsa(&aws::RSA_PKCS1_SHA384),
            "RS512" => Self::rsa(&aws::RSA_PKCS1_SHA512),
            "PS256" => Self::rsa(&aws::RSA_PSS_SHA256),
            "PS384" => Self::rsa(&aws::RSA_PSS_SHA384),
            "PS512" => Self::rsa(&aws::RSA_PSS_SHA512),
            "ES256" => Self::ec("P-256", &aws::ECDSA_P256_SHA256_FIXED_SIGNING),
            "ES384" => Self::ec("P-384", &aws::ECDSA_P384_SHA384_FIXED_SIGNING),
            "ES512" => Self::ec("P-521", &aws::ECDSA_P521_SHA512_FIXED_SIGNING),
            _ => Self::edwards(),
        };
        (jwk["kid"], jwk["alg"], jwk["use"]) = (algorithm.into(), algorithm.into(), "sig".into());
        Self {
            algorithm,
            jwk,
            sign,
        }
    }

    fn rsa(padding: &'static dyn aws::RsaEncoding) -> (Value, Sign) {
        let pair = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
        let modulus = pair.public_key().modulus();
        let jwk = json!({"kty": "RSA", "n": encoded(modulus.big_endian_without_leading_zero()), "e": "AQAB"});
        let sign = move |message: &[u8]| {
            let mut signature = vec![0; pair.public_modulus_len()];
            pair.sign(padding, &SystemRandom::new(), message, &mut signature)
                .unwrap();
            signature
        };
        (jwk, Box::new(sign))
    }

    fn ec(curve: &str, algorithm: &'static aws::EcdsaSigningAlgorithm) -> (Value, Sign) {
        let pair = EcdsaKeyPair::generate(algorithm).unwrap();
        let point = &pair.public_key().as_ref()[1..];
        let (x, y) = point.split_at(point.len() / 2);
        let jwk = json!({"kty": "EC", "crv": curve, "x": encoded(x), "y": encoded(y)});
        let sign = move |message: &[u8]| {
            pair.sign(&SystemRandom::new(), message)
                .unwrap()
                .as_ref()
                .to_vec()
        };
        (jwk, Box::new(sign))
    }

    fn edwards() -> (Value, Sign) {
        let pair = Ed25519KeyPair::generate().unwrap();
        let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": encoded(pair.public_key())});
        (
            jwk,
            Box::new(move |message| pair.sign(message).as_ref().to_vec()),
        )
    }

    fn part(&self, name: &str) -> Vec<u8> {
        BASE64_URL_SAFE_NO_PAD
            .decode(self.jwk[name].as_str().unwrap())
            .unwrap()
    }

    fn token_with(&self, header: Value, claims: &Value) -> String {
        let message = [header.to_string(), claims.to_string()]
            .map(encoded)
            .join(".");
        format!("{message}.{}", encoded((self.sign)(message.as_bytes())))
    }

    fn token(&self, claims: &Value) -> String {
        self.token_with(
            json!({"alg": self.algorithm, "kid": self.algorithm}),
            claims,
        )
    }
}

/// `rule` holds the claims that make a writer, and `more` further keys of the issuer.
async fn trusting(issuer: &Issuer, more: &str, rule: &str) -> Setup {
    let settings = format!(
        "[[auth.issuers]]\nname = 'corp'\nurl = '{}'\naudience = 'gateway'\n{more}\n\
         [[auth.rules]]\nissuer = 'corp'\nclaims = {{ {rule} }}\nrole = 'writer'",
        issuer.url
    );
    Setup::new(Dialect::Juju36, &settings).await
}

fn claims(issuer: &Issuer, more: Value) -> Value {
    let mut all = json!({"iss": issuer.url, "aud": "gateway", "sub": "ann", "exp": get_current_timestamp() + 600});
    all.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    all
}

async fn probe(app: &TestApp, token: &str) -> Answer {
    app.anonymous.bearing(token).get("/v1/grants").await
}

#[tokio::test]
async fn only_scopes_are_lists_with_spaces() {
    let signer = Signer::new("ES256");
    let issuer = Issuer::publishing(vec![signer.jwk.clone()]).await;
    for (name, wanted, held, status) in [
        ("scope", "juju.write", json!("openid juju.write email"), 200),
        ("scp", "juju.write", json!("juju.write  openid"), 200),
        ("scp", "juju.write", json!(["openid", "juju.write"]), 200),
        (
            "scope",
            "openid juju.write",
            json!("openid juju.write"),
            200,
        ),
        (
            "scope",
            "openid juju.write",
            json!("juju.write email openid"),
            200,
        ),
        ("scope", "openid juju.write", json!("openid email"), 403),
        ("scp", "a b", json!(["b", "c", "a"]), 200),
        ("scp", "a b", json!(["a", "c"]), 403),
        (
            "scope",
            "juju.write",
            json!("openid juju.write.all JUJU.WRITE"),
            403,
        ),
        ("scope", "juju.write", json!("openid\tjuju.write"), 403),
        ("scope", "", json!("openid  email"), 403),
        ("groups", "sre", json!("former sre"), 403),
    ] {
        let setup = trusting(&issuer, "", &format!("{name} = '{wanted}'")).await;
        let token = signer.token(&claims(&issuer, json!({name: held})));
        let answer = probe(&setup.start().await, &token).await;
        assert_eq!(answer.status, status, "{name} = {wanted:?} for {held}");
    }
}

#[tokio::test]
async fn every_algorithm_works_under_the_same_rules() {
    let signers = [
        "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA",
    ]
    .map(Signer::new);
    let issuer = Issuer::publishing(signers.iter().map(|one| one.jwk.clone()).collect()).await;
    let app = trusting(&issuer, "", "").await.start().await;
    let (good, now) = (claims(&issuer, json!({})), get_current_timestamp());
    for signer in &signers {
        let algorithm = signer.algorithm;
        let caller = app.anonymous.bearing(&signer.token(&good));
        caller.put(BOB_ON_WEB, access("read")).await.created();
        assert_eq!(app.level(&web(), "bob"), "read");
        caller.delete(BOB_ON_WEB).await.ok();

        let without_kid = |claims| signer.token_with(json!({"alg": algorithm}), &claims);
        let with = |more| without_kid(claims(&issuer, more));
        probe(&app, &with(json!({}))).await.ok();
        let extended = json!({"alg": algorithm, "crit": ["more"], "more": 1});
        for (token, named) in [
            (with(json!({"exp": now - 2})), "expired"),
            (with(json!({"exp": null})), "`exp`"),
            (with(json!({"nbf": now + 600})), "not valid yet"),
            (with(json!({"aud": "portal"})), "audience"),
            (Signer::new(algorithm).token(&good), "signature"),
            (signer.token_with(extended, &good), "signature"),
        ] {
            let detail = probe(&app, &token).await.problem(401, "unauthenticated");
            assert!(detail.contains(named), "{algorithm}, {named}: {detail}");
        }
    }
    let unknown = signers[0].token_with(json!({"alg": "ES256K"}), &good);
    let detail = probe(&app, &unknown).await.problem(401, "unauthenticated");
    assert!(detail.contains("ES256K"), "{detail}");
}

#[tokio::test]
async fn a_key_may_have_zeros_added_or_dropped_and_be_padded() {
    let mut rsa = Signer::new("RS256");
    rsa.jwk["n"] = BASE64_STANDARD
        .encode([vec![0], rsa.part("n")].concat())
        .into();
    let mut keys = std::iter::repeat_with(|| Signer::new("ES512"));
    let mut ec = keys.find(|one| one.part("x")[0] == 0).unwrap();
    ec.jwk["x"] = encoded(&ec.part("x")[1..]).into();
    let issuer = Issuer::publishing(vec![rsa.jwk.clone(), ec.jwk.clone()]).await;
    let app = trusting(&issuer, "", "").await.start().await;
    for signer in [rsa, ec] {
        probe(&app, &signer.token(&claims(&issuer, json!({}))))
            .await
            .ok();
    }
}

#[tokio::test]
async fn check_fails_unless_a_key_can_be_used() {
    let signer = Signer::new("ES256");
    let with = |name: &str, value: Value| {
        let mut jwk = signer.jwk.clone();
        jwk[name] = value;
        vec![jwk]
    };
    let short = json!({"kty": "RSA", "n": encoded([255; 128]), "e": "AQAB"});
    for (keys, named) in [
        (Vec::new(), "is empty"),
        (with("use", json!("enc")), "not for signatures"),
        (with("key_ops", json!(["deriveKey"])), "not for signatures"),
        (with("alg", json!("ECDH-ES")), "not for signatures"),
        (with("crv", json!("secp256k1")), "secp256k1"),
        (with("y", signer.jwk["x"].clone()), "malformed"),
        (
            vec![json!({"kty": "OKP", "crv": "Ed448", "x": encoded([1; 57])})],
            "Ed448",
        ),
        (
            vec![json!({"kty": "oct", "k": encoded(SECRET)})],
            "shared secret",
        ),
        (vec![short], "1024 bits"),
    ] {
        let setup = trusting(&Issuer::publishing(keys).await, "", "").await;
        let (passed, report) = output(setup.command("check")).await;
        assert!(
            !passed && report.contains("PROBLEM  issuer corp") && report.contains(named),
            "{report}"
        );
    }
}

#[tokio::test]
async fn tokens_do_not_load_an_issuer_that_has_no_key() {
    let issuer = Issuer::publishing(Vec::new()).await;
    let app = trusting(&issuer, "", "").await.start().await;
    let token = Signer::new("ES256").token(&claims(&issuer, json!({})));
    for _ in 0..10 {
        probe(&app, &token).await.problem(401, "unauthenticated");
    }
    assert!(issuer.fetches() <= 3, "{}", issuer.fetches());
}

#[tokio::test]
async fn a_refusal_says_when_the_issuer_left_the_groups_out() {
    let signer = Signer::new("ES256");
    let issuer = Issuer::publishing(vec![signer.jwk.clone()]).await;
    let app = trusting(&issuer, "", "groups = 'sre', tid = 'ours'")
        .await
        .start()
        .await;
    let source = Issuer::publishing(Vec::new()).await;
    let sources = json!({"src1": {"endpoint": format!("{}/keys", source.url)}});
    let pointing = |name: &str, tenant| json!({"tid": tenant, "_claim_names": {name: "src1"}, "_claim_sources": sources});
    for (more, is_the_cause) in [
        (pointing("groups", "ours"), true),
        (json!({"tid": "ours", "hasgroups": true}), true),
        (pointing("groups", "theirs"), false),
        (pointing("address", "ours"), false),
        (json!({"tid": "ours", "groups": ["staff"]}), false),
    ] {
        let caller = app.anonymous.bearing(&signer.token(&claims(&issuer, more)));
        let detail = caller
            .put(BOB_ON_WEB, access("read"))
            .await
            .problem(403, "forbidden");
        assert_eq!(
            detail.contains("left the groups out"),
            is_the_cause,
            "{detail}"
        );
    }
    assert_eq!(
        (source.fetches(), app.level(&web(), "bob")),
        (0, "-".into())
    );
}

#[tokio::test]
async fn keys_from_a_file_replace_discovery() {
    let (filed, published) = (Signer::new("ES512"), Signer::new("ES256"));
    let issuer = Issuer::publishing(vec![published.jwk.clone()]).await;
    let setup = trusting(&issuer, "jwks_file = 'keys.json'", "").await;
    for wrong in [
        "-----BEGIN PUBLIC KEY-----",
        r#"{"keys": []}"#,
        &filed.jwk.to_string(),
    ] {
        setup.write("keys.json", wrong);
        let (passed, report) = output(setup.command("check")).await;
        assert!(
            !passed && report.contains("auth.issuers[0]: `jwks_file`"),
            "{report}"
        );
    }
    setup.write("keys.json", &json!({"keys": [filed.jwk]}).to_string());
    let (passed, report) = output(setup.command("check")).await;
    assert!(passed && report.contains("signing keys: 1"), "{report}");

    let (app, claims) = (setup.start().await, claims(&issuer, json!({})));
    probe(&app, &filed.token(&claims)).await.ok();
    for other in [published, Signer::new("ES512")] {
        probe(&app, &other.token(&claims))
            .await
            .problem(401, "unauthenticated");
    }
    assert_eq!(issuer.fetches(), 0);
}

#[tokio::test]
async fn a_rule_that_spells_out_the_scopes_goes_first_and_no_other_does() {
    let signer = Signer::new("ES256");
    let issuer = Issuer::publishing(vec![signer.jwk.clone()]).await;
    let reader = |claims| {
        format!("[[auth.rules]]\nissuer = 'corp'\nclaims = {{ {claims} }}\nrole = 'reader'")
    };
    let anns_rule = format!("\n{}", reader("sub = 'ann'").replace("reader", "writer"));
    for (above, below, status) in [
        (reader("scope = 'read'"), "scope = 'read write'", 201),
        (reader("scope = 'read'"), "", 403),
        (
            reader("scope = 'read'") + &anns_rule,
            "scope = 'read write'",
            201,
        ),
    ] {
        let app = trusting(&issuer, &above, below).await.start().await;
        let token = signer.token(&claims(&issuer, json!({"scope": "read write"})));
        let caller = app.anonymous.bearing(&token);
        caller.put(BOB_ON_WEB, access("read")).await.expect(status);
        assert_eq!(app.level(&web(), "bob") == "read", status == 201);
    }
}

#[tokio::test]
async fn a_key_may_have_null_members_and_an_empty_list_of_operations() {
    let mut signer = Signer::new("ES256");
    signer.jwk["key_ops"] = json!([]);
    (signer.jwk["n"], signer.jwk["e"]) = (Value::Null, Value::Null);
    let issuer = Issuer::publishing(vec![signer.jwk.clone()]).await;
    let app = trusting(&issuer, "", "").await.start().await;
    let token = signer.token(&claims(&issuer, json!({})));
    probe(&app, &token).await.ok();
}
