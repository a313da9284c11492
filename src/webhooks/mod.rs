//! Webhooks, fed from the audit trail: in order, at least once, and by one replica at a time.
//!
//! Each has a task and a position of its own, so a dead receiver delays only itself.

mod message;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, sleep};

pub use settings::{Webhook, WebhookSettings, webhooks};

use crate::access::{Error, backoff};
use crate::ledger::{AuditEntry, Commit, Lease, Ledger};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// Longer than a delivery may take. Each commit of the position renews it.
const LEASE: Duration = Duration::from_secs(15);
const RECORDS_PER_TURN: usize = 100;
/// Records that it does not want are gone through again until there are so many.
const WORTH_A_COMMIT: i64 = 1000;

enum Turn {
    Idle,
    Busy,
    /// What went wrong, in words that hold no part of the address.
    Undelivered(String),
}

impl Webhook {
    pub async fn deliver_for_ever(self, ledger: Arc<Ledger>) {
        let (name, mut failures) = (&self.subscription.name, 0_u32);
        loop {
            let pause = match self.take_turn(&ledger, &mut failures).await {
                Ok(Turn::Busy) => continue,
                Ok(Turn::Idle) => LOOK_INTERVAL,
                Ok(Turn::Undelivered(cause)) => {
                    if failures == 0 {
                        tracing::warn!(
                            webhook = name,
                            "a webhook is not delivered, and is tried again: {cause}"
                        );
                    }
                    failures = failures.saturating_add(1);
                    backoff(failures - 1, LONGEST_RETRY, fastrand::f64())
                }
                Err(_) => LOOK_INTERVAL * 4,
            };
            sleep(pause).await;
        }
    }

    async fn take_turn(&self, ledger: &Ledger, failures: &mut u32) -> Result<Turn, Error> {
        let next = ledger.undelivered(&self.subscription, 1).await?;
        if next.records.is_empty() && next.to - next.from < WORTH_A_COMMIT {
            return Ok(Turn::Idle);
        }
        let key = [format!("webhook:{}", self.subscription.name)];
        let Some(lease) = ledger
            .lease(&key, LEASE, Instant::now() + LEASE * 2)
            .await?
        else {
            return Ok(Turn::Idle);
        };
        // Another replica may have gone on meanwhile.
        let next = ledger
            .undelivered(&self.subscription, RECORDS_PER_TURN)
            .await?;
        let mut position = next.from;
        for record in next.records {
            let seq = record.seq;
            if let Err(cause) = self.deliver(record).await {
                return Ok(Turn::Undelivered(cause));
            }
            self.advance(ledger, &lease, seq).await?;
            (position, *failures) = (seq, 0);
        }
        if position < next.to {
            self.advance(ledger, &lease, next.to).await?;
        }
        Ok(Turn::Busy)
    }

    async fn advance(&self, ledger: &Ledger, lease: &Lease, seq: i64) -> Result<(), Error> {
        let commit = Commit {
            delivered: vec![(self.subscription.name.clone(), seq)],
            ..Commit::default()
        };
        ledger.commit(commit, lease).await
    }

    /// The answer's body is never read.
    async fn deliver(&self, record: AuditEntry) -> Result<(), String> {
        let (id, body) = (record.seq.to_string(), message::body(record));
        let timestamp = chrono::Utc::now().timestamp().to_string();
        let request = (self.client.post(self.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header(
                "webhook-signature",
                message::signature(&self.key, [&id, &timestamp, &body]),
            )
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp);
        match request.body(body).send().await {
            Ok(answer) if answer.status().is_success() => Ok(()),
            Ok(answer) => Err(format!(
                "the receiver answered {}",
                answer.status().as_u16()
            )),
            Err(error) if error.is_timeout() => Err("the receiver did not answer in time".into()),
            Err(error) if error.is_connect() => {
                Err("no connection, or its certificate is not trusted".into())
            }
            Err(_) => Err("the connection broke".into()),
        }
    }
}
