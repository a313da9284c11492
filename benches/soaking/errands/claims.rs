//! The writers' routes, which edit only the caller's own slots.

use std::time::Duration;

use chrono::{SubsecRound, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use super::Errands;
use crate::estate::{GrantKey, NamedBy, Rank};
use crate::oracle::{Claim, Edit};
use crate::request::Request;
use crate::soak::some_time;

pub const SETS: [&str; 5] = ["default", "bulk", "policy", "user", "imported"];

/// A claim to ask for. Each attempt counts its lifetime afresh, so that none is already past.
#[derive(Clone, Copy)]
pub struct Wish {
    pub key: GrantKey,
    rank: Rank,
    lifetime: Option<Duration>,
}

impl Errands<'_> {
    pub(super) fn wish(&self, key: GrantKey) -> Wish {
        let target = &self.estate.targets[key.target];
        // What an exclusive policy takes would depend on which side of it a claim expired.
        let is_timed = target.named_by == NamedBy::Everyone && fastrand::u8(..4) > 0;
        Wish {
            key,
            rank: fastrand::usize(1..=target.top()),
            lifetime: is_timed.then(|| some_time(500..6000)),
        }
    }

    fn wishes(&self, keys: Vec<GrantKey>) -> Vec<Wish> {
        keys.into_iter().map(|key| self.wish(key)).collect()
    }

    /// Adds the wish's terms to `fields`.
    fn terms(&self, set: &'static str, wish: Wish, mut fields: Value) -> (Value, (GrantKey, Edit)) {
        let Wish {
            key,
            rank,
            lifetime,
        } = wish;
        let expires_at = lifetime.map(|lifetime| (Utc::now() + lifetime).trunc_subsecs(3));
        fields["access"] = json!(self.estate.targets[key.target].level(rank));
        fields["expires_at"] = json!(expires_at);
        let edit = Edit::Claim(self.slot(set), Claim { rank, expires_at });
        (fields, (key, edit))
    }

    fn releases(&self, set: &'static str, keys: &[GrantKey]) -> Vec<(GrantKey, Edit)> {
        let edit = Edit::Release(self.slot(set));
        keys.iter().map(|key| (*key, edit)).collect()
    }

    /// The bindings of a PUT that replaces the set's claims on the grants `within` it, and its edits.
    fn replacement(
        &self,
        set: &'static str,
        wishes: &[Wish],
        within: impl Fn(&GrantKey) -> bool,
        fields: impl Fn(GrantKey) -> Value,
    ) -> (Value, Vec<(GrantKey, Edit)>) {
        let terms = wishes
            .iter()
            .map(|wish| self.terms(set, *wish, fields(wish.key)));
        let (bindings, mut edits): (Vec<_>, Vec<_>) = terms.unzip();
        let mut ended = self.held(set);
        ended.retain(|key| within(key) && wishes.iter().all(|wish| wish.key != *key));
        edits.extend(self.releases(set, &ended));
        (json!({"bindings": bindings}), edits)
    }

    pub(super) fn put_grant(&self, wish: Wish) -> Request {
        let (body, edit) = self.terms("default", wish, json!({}));
        Request {
            kind: "PUT a grant",
            method: Method::PUT,
            path: format!("/v1/grants/{}", self.estate.id(wish.key)),
            body,
            edits: vec![edit],
        }
    }

    fn post_grant(&self, wish: Wish) -> Request {
        let names = json!({"target": self.target_id(wish.key), "user": self.user_name(wish.key)});
        let (body, edit) = self.terms("default", wish, names);
        Request {
            kind: "POST a grant",
            method: Method::POST,
            path: "/v1/grants".into(),
            body,
            edits: vec![edit],
        }
    }

    pub(super) async fn claim_one(&self) {
        let wish = self.wish(self.any());
        let posts = fastrand::bool() && !self.held("default").contains(&wish.key);
        // A repeated POST would keep the expiry of whichever attempt was recorded first.
        let request = |is_repeat: bool| match posts && !is_repeat {
            true => self.post_grant(wish),
            false => self.put_grant(wish),
        };
        self.caller.ask(request).await;
    }

    pub(super) async fn dry_run(&self) {
        let mut request = self.put_grant(self.wish(self.any()));
        request.path += "?dry_run=true";
        (request.kind, request.edits) = ("dry run", Vec::new());
        self.caller.attempt(&request).await;
    }

    pub(super) async fn release_one(&self) {
        let Some(key) = fastrand::choice(self.held("default")) else {
            return;
        };
        let request = |_| {
            let path = format!("/v1/grants/{}", self.estate.id(key));
            let edits = self.releases("default", &[key]);
            Request::bodiless("DELETE a grant", Method::DELETE, path, edits)
        };
        self.caller.ask(request).await;
    }

    fn changes(&self, set: &'static str, wishes: &[Wish], ended: &[GrantKey]) -> Request {
        let names = |key| json!({"targets": [self.target_id(key)], "users": [self.user_name(key)]});
        let terms = wishes
            .iter()
            .map(|wish| self.terms(set, *wish, names(wish.key)));
        let (grant, mut edits): (Vec<_>, Vec<_>) = terms.unzip();
        edits.extend(self.releases(set, ended));
        let release = Vec::from_iter(ended.iter().copied().map(names));
        Request {
            kind: "POST changes",
            method: Method::POST,
            path: format!("/v1/changes?set={set}"),
            body: json!({"grant": grant, "release": release}),
            edits,
        }
    }

    pub(super) async fn change_many(&self) {
        let ended = fastrand::choose_multiple(self.held("bulk"), 3);
        let wishes = self.wishes(self.some(5, |key| !ended.contains(key)));
        let request = |_| self.changes("bulk", &wishes, &ended);
        self.caller.ask(request).await;
    }

    pub async fn release_everything(&self) {
        for set in SETS {
            let held = self.held(set);
            if !held.is_empty() {
                self.caller.insist(|_| self.changes(set, &[], &held)).await;
            }
        }
    }

    pub(super) fn policy_wishes(&self, target: usize) -> Vec<Wish> {
        self.wishes(self.some(4, |key| key.target == target))
    }

    pub(super) fn policy(&self, target: usize, wishes: &[Wish]) -> Request {
        let names = |key| json!({"users": [self.user_name(key)]});
        let (body, edits) = self.replacement("policy", wishes, |key| key.target == target, names);
        Request {
            kind: "PUT a policy",
            method: Method::PUT,
            path: format!("/v1/targets/{}/policy", self.estate.targets[target].id),
            body,
            edits,
        }
    }

    pub(super) async fn put_policy(&self) {
        let target = self.any().target;
        let wishes = self.policy_wishes(target);
        self.caller.ask(|_| self.policy(target, &wishes)).await;
    }

    pub(super) fn policy_deletion(&self, set: &'static str, target: usize) -> Request {
        let mut held = self.held(set);
        held.retain(|key| key.target == target);
        let id = &self.estate.targets[target].id;
        let (path, edits) = (
            format!("/v1/targets/{id}/policy?set={set}"),
            self.releases(set, &held),
        );
        Request::bodiless("DELETE a policy", Method::DELETE, path, edits)
    }

    pub(super) async fn delete_policy(&self) {
        let set = if fastrand::u8(..8) == 0 {
            "imported"
        } else {
            "policy"
        };
        if let Some(key) = fastrand::choice(self.held(set)) {
            let request = |_| self.policy_deletion(set, key.target);
            self.caller.ask(request).await;
        }
    }

    /// Half of these release all of the set's claims for a user.
    pub(super) async fn put_user_grants(&self) {
        let leaving = fastrand::choice(self.held("user")).filter(|_| fastrand::bool());
        let named = leaving.unwrap_or_else(|| self.any());
        let is_theirs = |key: &GrantKey| key.user == named.user;
        let wishes = self.wishes(self.some(4, |key| leaving.is_none() && is_theirs(key)));
        let request = |_| {
            let names = |key| json!({"targets": [self.target_id(key)]});
            let (body, edits) = self.replacement("user", &wishes, is_theirs, names);
            Request {
                kind: "PUT a user's grants",
                method: Method::PUT,
                path: format!("/v1/users/{}/grants", self.user_name(named)),
                body,
                edits,
            }
        };
        self.caller.ask(request).await;
    }
}
