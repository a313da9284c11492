//! A caller of the API.

use std::sync::{Arc, LazyLock, Mutex};

use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::SECRET;

/// A token of the local issuer with these claims, over valid defaults.
pub fn token(claims: Value) -> String {
    let mut all = json!({"iss": "local", "aud": "juju-access-gateway", "exp": get_current_timestamp() + 86_400});
    all.as_object_mut()
        .unwrap()
        .extend(claims.as_object().unwrap().clone());
    static KEY: LazyLock<EncodingKey> =
        LazyLock::new(|| EncodingKey::from_secret(SECRET.as_bytes()).unwrap());
    jsonwebtoken::encode(&Header::default(), &all, &KEY).unwrap()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Shared, so that it follows a restart.
    base: Arc<Mutex<String>>,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Client {
    pub fn new(base: &str) -> Self {
        Self::shared(Arc::new(Mutex::new(base.to_owned())))
    }

    pub fn shared(base: Arc<Mutex<String>>) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self {
            http: http.build().unwrap(),
            base,
            headers: Vec::new(),
        }
    }

    pub fn base(&self) -> String {
        self.base.lock().unwrap().clone()
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(name, _)| *name != header);
        client.headers.push((header, value.to_owned()));
        client
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn named(&self, subject: &str, role: &str) -> Self {
        self.bearing(&token(json!({"sub": subject, "role": role})))
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let request = self.http.request(method, self.base() + path);
        self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value)
        })
    }

    /// An error only if no answer came.
    pub async fn attempt(
        &self,
        method: &str,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> reqwest::Result<Answer> {
        let response = self.request(method, path).body(body).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Answer {
            status,
            headers,
            json: text.parse().unwrap_or_default(),
            text,
        })
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Answer {
        self.attempt(method, path, body).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "").await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, body.to_string()).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    /// A POST with no body.
    pub async fn act(&self, path: &str) -> Answer {
        self.send("POST", path, "").await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "").await
    }

    /// Every item of a list, by following its cursors. `path` must have a query.
    pub async fn all(&self, path: &str) -> Value {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}&cursor={cursor}")).await.ok();
            items.extend(page["items"].as_array().unwrap().iter().cloned());
            match page["next_cursor"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return items.into(),
            }
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.expect(200)
    }

    #[track_caller]
    pub fn created(self) -> Value {
        self.expect(201)
    }

    /// Checks that it is a whole problem document with this code, and returns its detail.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> String {
        assert_eq!(
            (self.status, self.json["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.text
        );
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(self.json["status"], status);
        assert_eq!(self.json["request_id"], self.header("x-request-id"));
        self.json["detail"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value
            .unwrap_or_else(|| panic!("no {name} header"))
            .to_str()
            .unwrap()
    }
}
