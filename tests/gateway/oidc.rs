//! Tokens of an OpenID Connect issuer that the test runs.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};

use crate::support::*;

struct Key {
    id: &'static str,
    algorithm: Algorithm,
    private: EncodingKey,
}

impl Key {
    fn new(id: &'static str, algorithm: Algorithm) -> Self {
        let pem = |kind| {
            rcgen::KeyPair::generate_for(kind)
                .unwrap()
                .serialize_pem()
                .into_bytes()
        };
        let private = match algorithm {
            Algorithm::RS256 => EncodingKey::from_rsa_pem(&pem(&rcgen::PKCS_RSA_SHA256)),
            _ => EncodingKey::from_ec_pem(&pem(&rcgen::PKCS_ECDSA_P256_SHA256)),
        };
        let private = private.unwrap();
        Self {
            id,
            algorithm,
            private,
        }
    }

    fn public(&self) -> Jwk {
        let mut jwk = Jwk::from_encoding_key(&self.private, self.algorithm).unwrap();
        jwk.common.key_id = Some(self.id.into());
        jwk
    }

    fn header(&self) -> Header {
        let mut header = Header::new(self.algorithm);
        header.kid = Some(self.id.into());
        header
    }

    fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header(), claims, &self.private).unwrap()
    }
}

#[derive(Default)]
struct Published {
    keys: Vec<Value>,
    fetches: usize,
    is_down: bool,
}

pub struct Issuer {
    pub url: String,
    published: Arc<Mutex<Published>>,
}

impl Issuer {
    async fn start(key: &Key) -> Self {
        Self::publishing(vec![json!({"kty": "future"}), json!(key.public())]).await
    }

    pub async fn publishing(keys: Vec<Value>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/realm", listener.local_addr().unwrap());
        let published = Arc::new(Mutex::new(Published::default()));
        published.lock().unwrap().keys = keys;
        let discovery = json!({
            "issuer": url, "jwks_uri": format!("{url}/keys"),
            "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token")
        });
        let keys = async |State(published): State<Arc<Mutex<Published>>>| {
            let mut published = published.lock().unwrap();
            published.fetches += 1;
            let keys = &published.keys;
            (!published.is_down)
                .then(|| Json(json!({"keys": keys})))
                .ok_or(StatusCode::BAD_GATEWAY)
        };
        let router = Router::new()
            .route(
                "/realm/.well-known/openid-configuration",
                get(async || Json(discovery)),
            )
            .route("/realm/keys", get(keys))
            .with_state(published.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, published }
    }

    pub fn fetches(&self) -> usize {
        self.published.lock().unwrap().fetches
    }

    async fn gateway(&self) -> TestApp {
        let settings = format!(
            "[[auth.issuers]]
            name = 'corp'
            url = '{}'
            audience = 'gateway'
            [[auth.rules]]
            issuer = 'corp'
            claims = {{ groups = 'sre', email_verified = true }}
            role = 'writer'
            manager = 'sre'
            targets = ['model~prod~alice~*']
            levels = ['read', 'write']
            [[auth.rules]]
            issuer = 'corp'
            claims = {{ realmAccess = {{ roles = 'Auditor' }} }}
            role = 'reader'",
            self.url
        );
        TestApp::with(Dialect::Juju36, &settings).await
    }

    /// Each rule is for the tokens whose claim `rule` is its name.
    fn settings(&self, rules: &[(&str, &str)]) -> String {
        let issuer = format!(
            "[[auth.issuers]]\nname = 'corp'\nurl = '{}'\naudience = 'gateway'\n",
            self.url
        );
        rules.iter().fold(issuer, |all, (name, keys)| {
            format!("{all}[[auth.rules]]\nissuer = 'corp'\nclaims = {{ rule = '{name}' }}\nrole = 'writer'\n{keys}\n")
        })
    }

    fn claims_for(&self, rule: &str, mut claims: Value) -> Value {
        for name in ["iss", "aud", "sub", "exp"] {
            claims[name] = self.claims()[name].clone();
        }
        claims["rule"] = rule.into();
        claims
    }

    fn claims(&self) -> Value {
        json!({
            "iss": self.url, "aud": ["portal", "gateway"], "sub": "ann", "exp": get_current_timestamp() + 600,
            "groups": ["staff", "sre"], "email_verified": true, "realmAccess": {"roles": ["Auditor"]},
        })
    }
}

async fn probe(app: &TestApp, token: &str) -> Answer {
    app.anonymous.bearing(token).get("/v1/grants").await
}

#[tokio::test]
async fn the_first_rule_that_matches_gives_the_role_manager_and_scope() {
    let key = Key::new("one", Algorithm::RS256);
    let issuer = Issuer::start(&key).await;
    let (app, mut claims) = (issuer.gateway().await, issuer.claims());
    // Only the local issuer's tokens carry their own powers.
    (claims["role"], claims["manager"]) = ("admin".into(), "local:portal".into());
    let sre = app.anonymous.bearing(&key.sign(&claims));
    let made = sre.put(BOB_ON_WEB, access("write")).await.created();
    assert_eq!(
        (
            column(&made["claims"], "manager"),
            column(&made["claims"], "actor")
        ),
        ("sre".into(), "corp:ann".into())
    );
    sre.put(BOB_ON_WEB, access("admin"))
        .await
        .problem(403, "forbidden");
    sre.put(BOB_ON_OFFER, access("read"))
        .await
        .problem(403, "forbidden");
    sre.act(&format!("{BOB_ON_WEB}/revoke"))
        .await
        .problem(403, "forbidden");

    claims["groups"] = "sre-interns".into();
    let auditor = app.anonymous.bearing(&key.sign(&claims));
    auditor.get(BOB_ON_WEB).await.ok();
    auditor.delete(BOB_ON_WEB).await.problem(403, "forbidden");
    claims["realmAccess"] = Value::Null;
    assert!(
        probe(&app, &key.sign(&claims))
            .await
            .problem(403, "forbidden")
            .contains("corp:ann")
    );
    assert_eq!(app.history(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_token_that_its_issuer_did_not_make_for_us_is_refused() {
    let key = Key::new("one", Algorithm::ES256);
    let issuer = Issuer::start(&key).await;
    let (app, claims) = (issuer.gateway().await, issuer.claims());
    probe(&app, &key.sign(&claims)).await.ok();

    let part = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let mut bad = vec![format!(
        "{}.{}.",
        part(&json!({"alg": "none", "kid": "one"})),
        part(&claims)
    )];
    for secret in [json!(key.public()).to_string(), SECRET.to_owned()] {
        let (algorithm, private) = (
            Algorithm::HS256,
            EncodingKey::from_secret(secret.as_bytes()).unwrap(),
        );
        bad.push(
            Key {
                id: "one",
                algorithm,
                private,
            }
            .sign(&claims),
        );
    }
    let stranger = Key::new("one", Algorithm::ES256);
    let mut carrying = stranger.header();
    carrying.jwk = Some(stranger.public());
    bad.push(jsonwebtoken::encode(&carrying, &claims, &stranger.private).unwrap());
    for (name, wrong) in [
        ("aud", json!("portal")),
        ("iss", json!(format!("{}/", issuer.url))),
        ("iss", json!("local")),
        ("exp", json!(get_current_timestamp() - 2)),
        ("sub", json!(7)),
    ] {
        let mut claims = claims.clone();
        claims[name] = wrong;
        bad.push(key.sign(&claims));
        claims.as_object_mut().unwrap().remove(name);
        bad.push(key.sign(&claims));
    }
    for token in bad {
        probe(&app, &token).await.problem(401, "unauthenticated");
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_once_and_unknown_ones_not_again() {
    let [old, new, unknown] = ["old", "new", "unknown"].map(|id| Key::new(id, Algorithm::ES256));
    let issuer = Issuer::start(&old).await;
    let (app, claims) = (issuer.gateway().await, issuer.claims());
    eventually("the keys are fetched", async || issuer.fetches() == 1).await;
    probe(&app, &old.sign(&claims)).await.ok();

    issuer.published.lock().unwrap().keys = vec![json!(new.public())];
    probe(&app, &new.sign(&claims)).await.ok();
    for key in [&old, &unknown, &unknown] {
        probe(&app, &key.sign(&claims))
            .await
            .problem(401, "unauthenticated");
    }
    assert_eq!(issuer.fetches(), 2);
}

#[tokio::test]
async fn an_issuer_that_is_down_stops_neither_cached_keys_nor_local_tokens() {
    let [cached, new] = ["cached", "new"].map(|id| Key::new(id, Algorithm::ES256));
    let issuer = Issuer::start(&cached).await;
    let (mut app, claims) = (issuer.gateway().await, issuer.claims());
    probe(&app, &cached.sign(&claims)).await.ok();
    issuer.published.lock().unwrap().is_down = true;
    probe(&app, &new.sign(&claims))
        .await
        .problem(503, "issuer-unavailable");
    probe(&app, &cached.sign(&claims)).await.ok();

    app.restart().await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    issuer.published.lock().unwrap().is_down = false;
    eventually("the keys are fetched again", async || {
        probe(&app, &cached.sign(&claims)).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_rules_limits_hold_whatever_the_token_says() {
    let key = Key::new("one", Algorithm::ES256);
    let issuer = Issuer::start(&key).await;
    let rule =
        "max_ttl = '1h'\nrequire_reason = true\nusers = ['self', 'b*']\nuser_claim = 'email'";
    let app = TestApp::with(Dialect::Juju36, &issuer.settings(&[("capped", rule)])).await;
    let bearer = |is_verified: bool| {
        let claims = json!({
            "email": "ann@example.com", "email_verified": is_verified,
            "user": "carol", "users": ["*"], "max_ttl": "30d", "require_reason": false,
        });
        app.anonymous
            .bearing(&key.sign(&issuer.claims_for("capped", claims)))
    };
    let grant = async |is_verified: bool, user: &str, ttl: Option<&str>, reason: Option<&str>| {
        let terms = json!({"access": "read", "ttl": ttl, "reason": reason});
        bearer(is_verified)
            .put(&cases::Target::web().grant(user), terms)
            .await
    };
    let (hour, why) = (Some("1h"), Some("OPS-12"));
    for (is_verified, user, ttl, reason, limit) in [
        (true, "bob", None, why, "`max_ttl`"),
        (true, "bob", Some("2h"), why, "`max_ttl`"),
        (true, "bob", hour, None, "`require_reason`"),
        (true, "carol", hour, why, "`users`"),
        (false, "ann@example.com", hour, why, "`users`"),
    ] {
        let detail = grant(is_verified, user, ttl, reason)
            .await
            .problem(403, "forbidden");
        assert!(detail.contains(limit), "{detail}");
    }
    assert_eq!(app.juju.counts().writes, 0);
    for user in ["bob", "ann@example.com"] {
        grant(true, user, hour, why).await.created();
        assert_eq!(app.level(&web(), user), "read");
    }
}

#[tokio::test]
async fn a_bearers_own_name_has_a_domain_and_can_be_believed() {
    let key = Key::new("one", Algorithm::ES256);
    let issuer = Issuer::start(&key).await;
    let settings = issuer.settings(&[
        ("none", ""),
        ("email", "user_claim = 'email'"),
        ("trusted", "user_claim = 'email'\ntrust_email = true"),
        ("login", "user_claim = 'login'"),
        ("domain", "user_claim = 'login'\nuser_domain = 'external'"),
    ]);
    let app = TestApp::with(Dialect::Juju36, &settings).await;
    let ann = "ann@example.com";
    for (rule, claims, own) in [
        (
            "none",
            json!({"user": ann, "email": ann, "email_verified": true}),
            None,
        ),
        (
            "email",
            json!({"email": ann, "email_verified": true}),
            Some(ann),
        ),
        (
            "email",
            json!({"email": ann, "email_verified": "true"}),
            Some(ann),
        ),
        (
            "email",
            json!({"email": ann, "email_verified": false}),
            None,
        ),
        ("email", json!({"email": ann}), None),
        ("trusted", json!({"email": ann}), Some(ann)),
        ("login", json!({"login": ann}), Some(ann)),
        ("login", json!({"login": "bob"}), None),
        ("login", json!({"login": "bob@local"}), None),
        ("login", json!({"login": "everyone@external"}), None),
        ("domain", json!({"login": "bob"}), Some("bob@external")),
        (
            "domain",
            json!({"login": "bob@external"}),
            Some("bob@external"),
        ),
        ("domain", json!({"login": ann}), None),
        ("domain", json!({"login": "bob@local"}), None),
        ("domain", json!({"login": "Everyone"}), None),
        ("domain", json!({"login": " bob"}), None),
        ("domain", json!({"login": ["bob"]}), None),
        ("domain", json!({}), None),
    ] {
        let claims = issuer.claims_for(rule, claims);
        let me = app
            .anonymous
            .bearing(&key.sign(&claims))
            .get("/v1/me")
            .await
            .ok();
        assert_eq!(
            (me["actor"].as_str(), me["user"].as_str()),
            (Some("corp:ann"), own),
            "{claims}"
        );
    }
}

#[tokio::test]
async fn a_rule_with_a_bad_limit_is_refused_by_its_key() {
    let issuer = Issuer::start(&Key::new("one", Algorithm::ES256)).await;
    for (keys, at_fault) in [
        ("max_ttl = 'soon'", "`max_ttl`"),
        ("users = ['two words']", "`users`"),
        ("users = ['self']", "`users`"),
        ("user_domain = 'external'", "`user_claim`"),
        ("trust_email = true", "`user_claim`"),
        (
            "user_claim = 'login'\nuser_domain = 'local'",
            "`user_domain`",
        ),
        ("manager = 'entitlement:on-call'", "`manager`"),
    ] {
        let setup = Setup::new(Dialect::Juju36, &issuer.settings(&[("bad", keys)])).await;
        let (passed, said) = output(setup.command("check")).await;
        assert!(
            !passed && said.contains("auth.rules[0]") && said.contains(at_fault),
            "{keys}: {said}"
        );
    }
}

#[tokio::test]
async fn revoking_an_issuers_actor_spares_a_local_namesake_and_a_new_sign_in() {
    let key = Key::new("one", Algorithm::ES256);
    let issuer = Issuer::start(&key).await;
    let (app, mut claims) = (issuer.gateway().await, issuer.claims());
    claims["iat"] = get_current_timestamp().into();
    probe(&app, &key.sign(&claims)).await.ok();
    app.admin
        .act("/v1/actors/corp:ann/revoke-tokens")
        .await
        .ok();
    probe(&app, &key.sign(&claims))
        .await
        .problem(401, "unauthenticated");
    probe(&app, &token(json!({"sub": "ann", "role": "reader"})))
        .await
        .ok();
    claims["iat"] = (get_current_timestamp() + 1).into();
    probe(&app, &key.sign(&claims)).await.ok();
}
