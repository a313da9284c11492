//! A write, what it does to grants, and what each answer to it proves.

use reqwest::Method;
use serde_json::Value;

use crate::estate::GrantKey;
use crate::fleet::Answer;
use crate::oracle::Edit;

pub struct Request {
    /// What it is counted as.
    pub kind: &'static str,
    pub method: Method,
    pub path: String,
    pub body: Value,
    pub edits: Vec<(GrantKey, Edit)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Made,
    /// This attempt changed nothing.
    Refused,
    Unknown,
}

impl Request {
    pub fn bodiless(
        kind: &'static str,
        method: Method,
        path: String,
        edits: Vec<(GrantKey, Edit)>,
    ) -> Self {
        Self {
            kind,
            method,
            path,
            body: Value::Null,
            edits,
        }
    }

    /// Follows "What an answer promises" in docs/guarantees.md.
    pub fn outcome(&self, answer: &Answer) -> Outcome {
        let body = answer.json();
        let mut warnings = body["warnings"].as_array().into_iter().flatten();
        let has_unmet_claim = warnings.any(|warning| warning["code"] == "raise-refused");
        let is_offboarding = self.method == Method::POST && self.path.ends_with("/offboard");
        let is_unfinished = is_offboarding && body["complete"] != true;
        let mut edits = self.edits.iter();
        let has_claim = edits.any(|(_, edit)| matches!(edit, Edit::Claim(..)));
        match (answer.status, body["code"].as_str()) {
            (200..=202, _) if has_unmet_claim || is_unfinished => Outcome::Unknown,
            // Juju can still refuse a raise, which takes the claim back.
            (202, _) if has_claim => Outcome::Unknown,
            (200..=202, _) => Outcome::Made,
            // An earlier attempt released it, or it has expired.
            (404, Some("not-claimed" | "grant-not-found")) if !has_claim => Outcome::Made,
            // The connection to the database may have broken during the commit.
            (0 | 500, _) | (_, Some("ledger-unavailable")) => Outcome::Unknown,
            _ => Outcome::Refused,
        }
    }
}
