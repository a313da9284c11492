//! Writing and reading a ledger's tables behind the gateway's back.

use crate::support::*;

/// A SQLite ledger that the release of format 0001 wrote.
pub const DUMP: &str = include_str!("../../fixtures/ledger-0001.sql");

/// Compares with what that release listed from the dump.
pub async fn assert_lists_the_dump(client: &Client) {
    let mut listed: Value = include_str!("../../fixtures/ledger-0001.json")
        .parse()
        .unwrap();
    for record in listed["audit"].as_array_mut().unwrap() {
        record["target_uuid"] = Value::Null;
        record["group"] = Value::Null;
    }
    for grant in listed["grants"].as_array_mut().unwrap() {
        for claim in grant["claims"].as_array_mut().unwrap() {
            claim["via"] = json!({"group": null, "pattern": null});
        }
    }
    let mut grants = client.all("/v1/grants?limit=1000").await;
    grants
        .as_array_mut()
        .unwrap()
        .sort_by_key(|grant| grant["id"].to_string());
    let audit = client.all("/v1/audit?limit=1000").await;
    assert_eq!(json!({"grants": grants, "audit": audit}), listed);
}

/// Makes the empty tables of format 0001.
pub async fn create_0001(database: &Database) {
    let mut connection = database.connect().await;
    sqlx::migrate!().run_to(1, &mut connection).await.unwrap();
}

#[derive(Debug, PartialEq, sqlx::FromRow)]
pub struct Period {
    pub target_key: String,
    pub began_at: i64,
    pub ended_at: Option<i64>,
    pub account: Option<String>,
    pub level: String,
    outside: Option<String>,
    claims: String,
}

impl Period {
    /// As in `write, outside read, local:portal default write OPS-12`.
    pub fn summary(&self) -> String {
        let mut parts = vec![self.level.clone()];
        parts.extend(self.outside.iter().map(|level| format!("outside {level}")));
        for claim in self.claims.parse::<Value>().unwrap().as_array().unwrap() {
            let words = ["manager", "set", "level", "reason"].map(|field| claim[field].as_str());
            parts.push(Vec::from_iter(words.into_iter().flatten()).join(" "));
        }
        parts.join(", ")
    }
}

/// A user's periods on models, oldest first.
pub async fn periods(database: &Database, user: &str) -> Vec<Period> {
    let sql = "SELECT * FROM periods WHERE user_name = $1 AND target_key LIKE 'model:%' \
        ORDER BY began_at, target_key";
    let query = sqlx::query_as(sql).bind(user.to_owned());
    query
        .fetch_all(&mut database.connect().await)
        .await
        .unwrap()
}

pub async fn known_since(database: &Database) -> i64 {
    let query = sqlx::query_scalar("SELECT value FROM counters WHERE name = 'known_since'");
    query
        .fetch_one(&mut database.connect().await)
        .await
        .unwrap()
}

pub async fn gauge(app: &TestApp, name: &str) -> i64 {
    let metrics = app.anonymous.get("/metrics").await.text;
    let value = metrics
        .lines()
        .find_map(|line| line.strip_prefix(&format!("jag_{name} ")));
    value.unwrap().parse().unwrap()
}
