//! What the trial may have left on a controller, and removing it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use uuid::Uuid;

use super::bare::Account;
use super::hand::Hand;
use super::target::Target;

const ATTEMPTS: u64 = 3;

/// Each thing is noted before Juju is asked for it, since a call can work and lose its reply.
#[derive(Default)]
pub struct Footprint {
    pub users: Vec<String>,
    targets: Vec<Target>,
}

impl Footprint {
    /// A name must never be used again: Juju 3 would give it the old user's grants, and Juju 4
    /// would hide its controller grant. Juju 3 also takes other punctuation for a pattern.
    pub async fn new_user(&mut self, hand: &mut Hand) -> Result<String> {
        let random = Uuid::new_v4().simple().to_string();
        // JAAS takes any name, and no provider can vouch for an address in this domain.
        let domain = if hand.is_jaas { "@trial.invalid" } else { "" };
        let user = format!("trial-{}{domain}", &random[16..]);
        self.users.push(user.clone());
        if !hand.is_jaas {
            hand.add_user(&user).await?;
        }
        Ok(user)
    }

    pub fn touch(&mut self, target: &Target) {
        if *target != Target::Controller {
            self.targets.push(target.clone());
        }
    }

    /// Each attempt has a new connection, since a lost one may be why the trial ended.
    pub async fn erase(&self, account: &Account, user: &str) -> Result<()> {
        let mut attempt = 1;
        loop {
            match self.erase_once(account, user).await {
                Err(_) if attempt < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_secs(attempt)).await;
                    attempt += 1;
                }
                outcome => return outcome,
            }
        }
    }

    async fn erase_once(&self, account: &Account, user: &str) -> Result<()> {
        let mut hand = Hand::log_in(account).await?;
        ensure!(hand.is_superuser, "the account is no longer a superuser");
        if hand.is_jaas {
            return strip_all(&mut hand, &self.targets, user).await;
        }
        let Some(record) = hand.user(user).await? else {
            return Ok(());
        };
        if record["disabled"] == true {
            hand.manage("EnableUser", user).await?;
        }
        // Juju 3 keeps a removed user's offer and cloud grants, so the user stays if one does.
        strip_all(
            &mut hand,
            &[&[Target::Controller], &self.targets[..]].concat(),
            user,
        )
        .await?;
        // Juju 3 cannot remove a user who has no access to the controller.
        hand.admit(&Target::Controller, user).await?;
        hand.manage("RemoveUser", user).await?;
        ensure!(hand.user(user).await?.is_none(), "Juju still has the user");
        Ok(())
    }
}

/// A target that fails must not spare the others.
async fn strip_all(hand: &mut Hand, targets: &[Target], user: &str) -> Result<()> {
    let mut outcome = Ok(());
    for target in targets {
        let stripped = strip(hand, target, user).await;
        outcome = outcome.and(stripped.with_context(|| target.to_string()));
    }
    outcome
}

/// Revokes without looking first, since an offer's list can leave a user out.
async fn strip(hand: &mut Hand, target: &Target, user: &str) -> Result<()> {
    let revoked = hand.change(target, "revoke", user).await;
    match hand.level(target, user).await? {
        // Before 4 it is an error to revoke what is not held.
        None => Ok(()),
        Some(level) => revoked.and(Err(anyhow::anyhow!("the user still has {level}"))),
    }
}
