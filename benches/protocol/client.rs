//! Calling one gateway with one token.

use reqwest::Method;
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub base: String,
    token: String,
}

impl Client {
    pub fn new(token: String) -> Self {
        Self {
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            base: String::new(),
            token,
        }
    }

    /// The status and the whole answer.
    pub async fn attempt(&self, method: Method, path: &str, body: &Value) -> (u16, String) {
        let has_body = method != Method::GET && method != Method::DELETE && !body.is_null();
        let text = if has_body {
            body.to_string()
        } else {
            String::new()
        };
        self.send(method, path, text).await
    }

    pub async fn send(&self, method: Method, path: &str, body: String) -> (u16, String) {
        let request = self.http.request(method, format!("{}{path}", self.base));
        let answer = request
            .bearer_auth(&self.token)
            .body(body)
            .send()
            .await
            .unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    }

    /// Hands over each line of a list as CSV, without keeping the whole.
    pub async fn export(&self, path: &str, mut each: impl FnMut(&str)) {
        let request = self.http.get(format!("{}{path}", self.base));
        let request = request
            .bearer_auth(&self.token)
            .header("accept", "text/csv");
        let mut answer = request.send().await.unwrap().error_for_status().unwrap();
        let mut unread = Vec::new();
        while let Some(chunk) = answer.chunk().await.unwrap() {
            unread.extend_from_slice(&chunk);
            if let Some(end) = unread.iter().rposition(|byte| *byte == b'\n') {
                let lines = std::str::from_utf8(&unread[..end]).unwrap().lines();
                lines.for_each(&mut each);
                unread.drain(..=end);
            }
        }
    }

    /// The items of every page of a list, or the status that turned a page away.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>, u16> {
        let (mut items, mut next) = (Vec::new(), path.to_owned());
        loop {
            let (status, text) = self.attempt(Method::GET, &next, &Value::Null).await;
            if status != 200 {
                return Err(status);
            }
            let mut page: Value = text.parse().unwrap();
            items.append(page["items"].as_array_mut().unwrap());
            let Some(cursor) = page["next_cursor"].as_str() else {
                return Ok(items);
            };
            let joint = if path.contains('?') { '&' } else { '?' };
            let cursor = String::from_iter(form_urlencoded::byte_serialize(cursor.as_bytes()));
            next = format!("{path}{joint}cursor={cursor}");
        }
    }
}
