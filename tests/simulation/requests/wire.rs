//! A history's names and calls, as the controller and the gateway have them.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::history::*;
use super::oracle::{Claim, Sent, Shown};
use super::play::Play;
use crate::http::ListedGrant;
use crate::support::{Client, Place, Value, json, token};

#[derive(Deserialize)]
struct ListedRequest {
    id: String,
    state: String,
    user: String,
    target_id: String,
    access: String,
    entitlement: String,
    approvals: Vec<ListedApproval>,
    expires_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct ListedApproval {
    user: String,
}

pub fn settings() -> String {
    let each = ENTITLEMENTS.iter().enumerate();
    let tables = each.map(|(approvals, &(name, requesters, approvers))| {
        let (requesters, approvers) = (GROUPS[requesters], GROUPS[approvers]);
        format!(
            "[[entitlements]]\nname = '{name}'\ntargets = ['model~prod~*~*']\n\
             levels = ['read', 'write', 'admin']\nmax_ttl = '1h'\nlapse = '{LAPSE}s'\n\
             approvals = {approvals}\nrequesters.groups = ['{requesters}']\n\
             approvers.groups = ['{approvers}']\n"
        )
    });
    format!("juju.timeout = '5s'\n{}", String::from_iter(tables))
}

fn subject(person: usize, kind: Token) -> String {
    format!("{kind:?}-{person}")
}

fn person_of(user: &str) -> usize {
    let user = user.to_lowercase();
    PEOPLE.iter().position(|one| user.starts_with(one)).unwrap()
}

fn grant_of(target_id: &str, user: &str) -> Grant {
    let model = MODELS.iter().position(|one| target_id.ends_with(one));
    (model.unwrap(), person_of(user))
}

impl Play {
    /// JAAS takes no name without a domain.
    pub fn user(&self, name: &str) -> String {
        match self.app.juju.is_jaas() {
            true => format!("{name}@example.com"),
            false => name.into(),
        }
    }

    pub fn site(&self, (model, person): Grant) -> (Place, String) {
        let path = format!("{}/{}", self.user("alice"), MODELS[model]);
        (Place::model(&path), self.user(PEOPLE[person]))
    }

    fn target_id(&self, model: usize) -> String {
        format!("model~prod~{}~{}", self.user("alice"), MODELS[model])
    }

    fn client(&self, via: &Client, person: usize, kind: Token) -> Client {
        let name = match kind {
            Token::Usual | Token::Second => PEOPLE[person].into(),
            Token::Capitals => PEOPLE[person].to_uppercase(),
        };
        via.bearing(&token(json!({
            "aud": "juju-access-gateway/2",
            "sub": subject(person, kind),
            "role": "requester",
            "user": self.user(&name),
        })))
    }

    fn encode(&self, via: &Client, call: Call) -> (Client, &'static str, String, Value) {
        let user = |person: usize| self.user(PEOPLE[person]);
        let grant = |(model, person)| format!("grants/{}~{}", self.target_id(model), user(person));
        let member = |group: usize, one| format!("groups/{}/members/{}", GROUPS[group], user(one));
        let block = |person| format!("users/{}/offboard", user(person));
        let lock = |model| format!("targets/{}/policy?set=lock", self.target_id(model));
        let (ttl, none) = (format!("{TTL}s"), Value::Null);
        let (method, path, body) = match call {
            Call::Ask(wish, token) => {
                let body = json!({
                    "target": self.target_id(wish.grant.0),
                    "access": LEVELS[wish.level],
                    "ttl": ttl,
                    "reason": "An incident",
                    "entitlement": ENTITLEMENTS[wish.entitlement].0,
                });
                return (
                    self.client(via, wish.grant.1, token),
                    "POST",
                    "requests".into(),
                    body,
                );
            }
            Call::Decide(one) => {
                let verb = format!("{:?}", one.verb).to_lowercase();
                let path = format!("requests/{}/{verb}", self.oracle.id(one.request));
                return (self.client(via, one.person, one.token), "POST", path, none);
            }
            Call::Join(group, person, is_timed) => {
                let body = json!({"ttl": is_timed.then_some(ttl)});
                ("PUT", member(group, person), body)
            }
            Call::Leave(group, person) => ("DELETE", member(group, person), none),
            Call::Claim(of, 0) => ("DELETE", grant(of), none),
            Call::Claim(of, level) => ("PUT", grant(of), json!({"access": LEVELS[level]})),
            Call::Revoke(of) => ("POST", grant(of) + "/revoke", none),
            Call::Offboard(person) => ("POST", block(person), none),
            Call::Unblock(person) => ("DELETE", block(person), none),
            Call::Recall(person) => {
                let actor = subject(person, Token::Second);
                ("POST", format!("actors/local:{actor}/revoke-tokens"), none)
            }
            Call::Lock(model, entitlement) => {
                let allowed = format!("entitlement:{}", ENTITLEMENTS[entitlement].0);
                let owner = json!({"access": "admin", "users": [self.user("alice")]});
                let body =
                    json!({"bindings": [owner], "exclusive": true, "allow_managers": [allowed]});
                ("PUT", lock(model) + "&take_over=true", body)
            }
            Call::Unlock(model) => ("DELETE", lock(model), none),
        };
        (self.app.admin.clone(), method, path, body)
    }

    /// People call the gateway that `via` does, and the admin always the first.
    pub async fn send(&self, via: &Client, call: Call) -> Sent {
        let (client, method, path, body) = self.encode(via, call);
        let body = body.as_object().map_or(String::new(), |_| body.to_string());
        let answer = client.attempt(method, &format!("/v1/{path}"), body).await;
        let (status, json) = answer.map_or((0, Value::Null), |one| (one.status, one.json));
        let text = |field: &str| json[field].as_str().unwrap_or_default().to_owned();
        Sent {
            call,
            status,
            id: text("id"),
            state: text("state"),
            code: text("code"),
            detail: text("detail"),
        }
    }

    /// Every request, oldest first, and every claim of an entitlement.
    pub async fn look(&self) -> (Vec<Shown>, Vec<Claim>) {
        let requests = self.app.admin.all("/v1/requests?limit=1000").await;
        let grants = self.app.admin.all("/v1/grants?limit=1000").await;
        let requests: Vec<ListedRequest> = serde_json::from_value(requests).unwrap();
        let grants: Vec<ListedGrant> = serde_json::from_value(grants).unwrap();
        let entitlement = |name: &str| ENTITLEMENTS.iter().position(|one| one.0 == name).unwrap();
        let shown = requests.into_iter().rev().map(|one| Shown {
            wish: Wish {
                entitlement: entitlement(&one.entitlement),
                grant: grant_of(&one.target_id, &one.user),
                level: level_of(Some(&one.access)),
            },
            approvers: one.approvals.iter().map(|by| person_of(&by.user)).collect(),
            id: one.id,
            state: one.state,
            expires_at: one.expires_at,
        });
        let claims = grants.iter().flat_map(|grant| {
            grant.claims.iter().filter_map(move |claim| {
                Some(Claim {
                    wish: Wish {
                        entitlement: entitlement(claim.manager.strip_prefix("entitlement:")?),
                        grant: grant_of(&grant.target_id, &grant.user),
                        level: level_of(Some(&claim.access)),
                    },
                    set: claim.set.clone(),
                    expires_at: claim.expires_at,
                })
            })
        });
        (shown.collect(), claims.collect())
    }
}
