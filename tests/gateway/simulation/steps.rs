//! What can happen in a history.

use super::history::{History, USERS};
use crate::support::*;

impl History<'_> {
    pub async fn step(&mut self) {
        let (site, user) = (self.rng.usize(..2), USERS[self.rng.usize(..USERS.len())]);
        match self.rng.usize(..20) {
            0..=3 => drop(self.claim(site, user, false).await),
            4..=6 => self.release(site, user).await,
            7..=9 => self.put_policy(site).await,
            10 => self.put_user_grants(user).await,
            11 => self.end_outside_access(site, user).await,
            12..=14 => self.change_by_hand(site, user),
            15 | 16 => self.run_jobs().await,
            17 => self.land_a_late_call(),
            18 => self.scan().await,
            _ => self.start_afresh().await,
        }
    }

    fn manager(&mut self) -> Client {
        [&self.app.portal, &self.app.script][self.rng.usize(..2)].clone()
    }

    fn grant_path(&self, site: usize, user: &str) -> String {
        format!("/v1/grants/{}~{user}", self.sites[site].id)
    }

    /// Some level for the user, perhaps for a few minutes.
    fn terms(&mut self, site: usize, user: &str) -> (usize, Value) {
        let level = self.rng.usize(1..4);
        self.truth(site, user, |truth| truth.ceiling = truth.ceiling.max(level));
        let ttl = (self.rng.usize(..5) == 0).then_some("100s");
        (
            level,
            json!({"access": self.sites[site].ladder[level], "ttl": ttl}),
        )
    }

    /// The status, or 0 if no answer came.
    async fn request(&mut self, client: &Client, method: &str, path: &str, body: Value) -> u16 {
        self.log.push(format!("{method} {path} {body}"));
        self.shared.lock().unwrap().tally.requests += 1;
        let is_down = self.rng.usize(..25) == 0;
        self.app.juju.set_down(is_down);
        self.plan_faults();
        let answer = client.attempt(method, path, body.to_string()).await;
        self.app.juju.set_down(false);
        let status = answer.map_or(0, |answer| answer.status);
        self.log.push(format!(
            "  {status}{}",
            if is_down { ", with Juju down" } else { "" }
        ));
        assert!(status != 500 || self.app.gateway().kill_switch().is_cancelled());
        self.recover().await;
        status
    }

    async fn claim(&mut self, site: usize, user: &str, import: bool) -> u16 {
        let (level, body) = self.terms(site, user);
        let client = if import {
            self.app.admin.clone()
        } else {
            self.manager()
        };
        let path = format!("{}?import={import}", self.grant_path(site, user));
        let status = self.request(&client, "PUT", &path, body).await;
        assert!(
            ![200, 201].contains(&status) || self.live(site, user) >= level,
            "it was not granted"
        );
        status
    }

    async fn release(&mut self, site: usize, user: &str) {
        let path = match self.rng.usize(..3) {
            0 => format!("/v1/targets/{}/policy", self.sites[site].id),
            _ => self.grant_path(site, user),
        };
        let client = self.manager();
        self.request(&client, "DELETE", &path, Value::Null).await;
    }

    async fn put_policy(&mut self, site: usize) {
        let mut bindings = Vec::new();
        for (user, in_six) in USERS
            .map(|user| (user, 4))
            .into_iter()
            .chain([("nobody", 1)])
        {
            if self.rng.usize(..6) < in_six {
                let (_, mut binding) = self.terms(site, user);
                binding["users"] = json!([user]);
                bindings.push(binding);
            }
        }
        let (client, path) = (
            self.manager(),
            format!("/v1/targets/{}/policy", self.sites[site].id),
        );
        self.request(&client, "PUT", &path, json!({"bindings": bindings}))
            .await;
    }

    async fn put_user_grants(&mut self, user: &str) {
        let bindings = Vec::from_iter((self.rng.usize(..3)..2).map(|site| {
            let (_, mut binding) = self.terms(site, user);
            binding["targets"] = json!([self.sites[site].id]);
            binding
        }));
        let (client, path) = (self.manager(), format!("/v1/users/{user}/grants"));
        self.request(&client, "PUT", &path, json!({"bindings": bindings}))
            .await;
    }

    /// By a revoke or an import. An admin who gets no clear answer revokes again.
    async fn end_outside_access(&mut self, site: usize, user: &str) {
        // Until the revoke is done, nothing counts as outside access.
        let before = self.truth(site, user, |truth| {
            truth.ceiling = 3;
            std::mem::take(&mut truth.outside)
        });
        let (admin, revoke) = (
            self.app.admin.clone(),
            self.grant_path(site, user) + "/revoke",
        );
        let status = match self.rng.bool() {
            true => self.claim(site, user, true).await,
            false => self.request(&admin, "POST", &revoke, Value::Null).await,
        };
        match status {
            200 | 201 => {}
            422 | 503 => self.truth(site, user, |truth| truth.outside = before),
            _ => assert!(admin.act(&revoke).await.status <= 202),
        }
    }

    /// Leaves out only what Juju's API puts beyond the gateway: a hand change that a call already
    /// sent would overwrite, and a hand grant that is, when first read, no higher than a claim.
    fn change_by_hand(&mut self, site: usize, user: &str) {
        let (level, live) = (self.rng.usize(..4), self.live(site, user));
        let truth = self.truth(site, user, |truth| *truth);
        let is_distinct = level == 0 || level > truth.ceiling || (level < live && !truth.unseen);
        if self.app.juju.held() == 0 && level != live && is_distinct {
            self.shared.lock().unwrap().tally.hand_changes += 1;
            self.set_by_hand(site, user, level);
        }
    }

    /// At most 13 steps of 40 seconds keep a held call inside the window in which it may land.
    async fn run_jobs(&mut self) {
        self.log.push("40 seconds pass, and the jobs run".into());
        self.app.clock.advance(std::time::Duration::from_secs(40));
        self.plan_faults();
        let gateway = self.app.gateway();
        gateway
            .kill_switch()
            .run_until_cancelled(gateway.work_once())
            .await;
        self.recover().await;
    }

    async fn scan(&mut self) {
        self.log.push("the drift scan runs".into());
        self.app.scan().await;
        for (site, user) in Self::grants() {
            self.truth(site, user, |truth| truth.unseen = false);
        }
    }

    /// Once all has settled, only the claims that remain stand in the way of a hand grant.
    async fn start_afresh(&mut self) {
        self.calm_down().await;
        self.scan().await;
        self.app.restart().await;
        for site in 0..2 {
            let listed = self.listed(site).await;
            for user in USERS {
                let mut grants = listed.iter().filter(|grant| grant["user"] == user);
                if grants.all(|grant| grant["claims"] == json!([]) && grant["state"] != "pending") {
                    self.truth(site, user, |truth| truth.ceiling = 0);
                }
            }
        }
    }
}
