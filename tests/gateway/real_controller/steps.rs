//! What the gateway is asked to do, and what Juju must then hold.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::bare::{items, text};
use super::hand::Hand;
use super::target::Target;
use crate::support::{Answer, Client, access};

/// The gateway retries unfinished work at least every 30 seconds.
const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(200);

pub type Level = Option<&'static str>;

pub fn shown(level: Option<&str>) -> &str {
    level.unwrap_or("none")
}

pub struct Steps<'a> {
    pub gateway: &'a Client,
    pub hand: &'a mut Hand,
}

fn grant(target: &Target, user: &str) -> String {
    format!("/v1/grants/{}~{user}", target.id())
}

/// How long Juju may take to agree with an answer: only a 202 leaves anything for later.
fn allowance(answer: &Answer) -> Result<Duration> {
    match answer.status {
        200 | 201 => Ok(Duration::ZERO),
        202 => Ok(PATIENCE),
        status => bail!(
            "the gateway answered {status} {}: {}",
            text(&answer.json["code"]),
            text(&answer.json["detail"])
        ),
    }
}

impl Steps<'_> {
    async fn expect(
        &mut self,
        target: &Target,
        user: &str,
        level: Level,
        within: Duration,
    ) -> Result<()> {
        let began = Instant::now();
        loop {
            let held = self.hand.level(target, user).await?;
            if held.as_deref() == level {
                return Ok(());
            }
            let (held, level) = (shown(held.as_deref()), shown(level));
            ensure!(
                began.elapsed() < within,
                "Juju holds {held} on the {target}, not {level}"
            );
            tokio::time::sleep(POLL).await;
        }
    }

    /// Claims the level, or releases the claim, for a user with no outside access.
    async fn set(&mut self, target: &Target, user: &str, level: Level) -> Result<()> {
        let path = grant(target, user);
        let answer = match level {
            Some(level) => self.gateway.put(&path, access(level)).await,
            None => self.gateway.delete(&path).await,
        };
        self.expect(target, user, level, allowance(&answer)?).await
    }

    async fn claim_over_a_hand_grant(&mut self, target: &Target, user: &str) -> Result<()> {
        self.hand.admit(target, user).await?;
        self.set(target, user, Some(target.highest())).await
    }

    pub async fn transition(
        &mut self,
        target: &Target,
        user: &str,
        from: Level,
        to: Level,
    ) -> Result<()> {
        if self.hand.level(target, user).await?.as_deref() != from {
            self.set(target, user, from).await?;
        }
        self.set(target, user, to).await
    }

    pub async fn expiry(&mut self, target: &Target, user: &str) -> Result<()> {
        // The claim gets its expiry once the raise has been seen, which a slow read could miss.
        self.claim_over_a_hand_grant(target, user).await?;
        let body = json!({"access": target.highest(), "ttl": "1s"});
        allowance(&self.gateway.put(&grant(target, user), body).await)?;
        self.expect(target, user, Some(target.lowest()), PATIENCE)
            .await
    }

    /// Juju may refuse the lowering or hide the grant, and then the gateway must not say it is done.
    pub async fn release_while_disabled(&mut self, target: &Target, user: &str) -> Result<()> {
        self.claim_over_a_hand_grant(target, user).await?;
        self.hand.manage("DisableUser", user).await?;
        let answer = self.gateway.delete(&grant(target, user)).await;
        self.hand.manage("EnableUser", user).await?;
        self.expect(target, user, Some(target.lowest()), allowance(&answer)?)
            .await
    }

    /// Returns the IDs of other targets that the gateway says it could not clear or read.
    pub async fn offboarding(
        &mut self,
        targets: &[Target],
        user: &str,
        claimed: bool,
    ) -> Result<Vec<String>> {
        for target in targets {
            self.hand.admit(target, user).await?;
            self.expect(target, user, Some(target.lowest()), Duration::ZERO)
                .await?;
            if claimed {
                self.set(target, user, Some(target.highest())).await?;
            }
        }
        let answer = self
            .gateway
            .act(&format!("/v1/users/{user}/offboard"))
            .await;
        let within = allowance(&answer)?;
        for target in targets {
            self.expect(target, user, None, within).await?;
            let path = grant(target, user);
            let again = self.gateway.put(&path, access(target.lowest())).await;
            ensure!(
                again.json["code"] == "user-blocked",
                "a new claim on the {target} got {}",
                again.status
            );
            self.expect(target, user, None, Duration::ZERO).await?;
        }
        let gaps = items(&answer.json["incomplete"]).map(|gap| text(&gap["id"]).to_owned());
        let gaps = Vec::from_iter(gaps);
        let is_let_in =
            items(&answer.json["warnings"]).any(|one| one["code"] == "inherited-access-remains");
        ensure!(
            answer.json["complete"] == true
                || answer.status == 202
                || !gaps.is_empty()
                || is_let_in,
            "it is not complete, and the answer does not say why"
        );
        Ok(gaps)
    }
}
