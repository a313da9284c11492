//! A history's names and requests, as the controller and the gateway have them.

use std::time::Duration;

use super::history::*;
use super::oracle::Grant;
use super::play::Play;
use crate::support::{Client, Place, Value, json};

impl Play {
    pub fn domain(&self) -> &'static str {
        if self.app.juju.is_jaas() {
            "@example.com"
        } else {
            ""
        }
    }

    pub fn user(&self, user: usize) -> String {
        let domain = if user < FIRST_EXTERNAL {
            self.domain()
        } else {
            "@example.com"
        };
        format!("{}{domain}", ["bob", "carol", "dana", "erin"][user])
    }

    pub fn place(&self, model: usize) -> Place {
        Place::model(&format!(
            "{}{}/{}",
            MODELS[model].0,
            self.domain(),
            MODELS[model].1
        ))
    }

    pub fn address(&self, selector: Selector) -> String {
        let path = match selector {
            Selector::Model(model) => format!("{}@~{}", MODELS[model].0, MODELS[model].1),
            Selector::Pattern(pattern) => PATTERNS[pattern].0.into(),
        };
        format!("model~prod~{}", path.replace('@', self.domain()))
    }

    pub fn grant_id(&self, (model, user): Grant) -> String {
        format!(
            "{}~{}",
            self.address(Selector::Model(model)),
            self.user(user)
        )
    }

    pub fn encode(&self, request: &Request) -> (Client, &'static str, String, Value) {
        let ttl = |is_timed: bool| is_timed.then(|| format!("{TTL}s"));
        let member = |group: usize, user| {
            format!("/v1/groups/{}/members/{}", GROUPS[group], self.user(user))
        };
        let patch = |path: String, operation: Value| {
            let directory = self.app.anonymous.named("entra", "provisioner");
            (
                directory,
                "PATCH",
                format!("/scim/v2/{path}"),
                json!({"Operations": [operation]}),
            )
        };
        let members = |verb, user| {
            let operation =
                json!({"op": verb, "path": "members", "value": [{"value": self.people[&user]}]});
            patch(format!("Groups/{}", self.group), operation)
        };
        let (method, path, body) = match *request {
            Request::PutSet(set, ref bindings) => {
                let bindings = Value::from_iter(bindings.iter().map(|one| self.binding(one)));
                (
                    "PUT",
                    format!("/v1/sets/set-{set}?allow_mass_removal=true"),
                    json!({"bindings": bindings}),
                )
            }
            Request::DeleteSet(set) => ("DELETE", format!("/v1/sets/set-{set}"), Value::Null),
            Request::PutGroup(group, ref members) => {
                let members = members.iter().map(
                    |&(user, is_timed)| json!({"user": self.user(user), "ttl": ttl(is_timed)}),
                );
                (
                    "PUT",
                    format!("/v1/groups/{}", GROUPS[group]),
                    json!({"members": Value::from_iter(members)}),
                )
            }
            Request::DeleteGroup(group) => (
                "DELETE",
                format!("/v1/groups/{}", GROUPS[group]),
                Value::Null,
            ),
            Request::Join(DIRECTORYS, user, _) => return members("Add", user),
            Request::Leave(DIRECTORYS, user) => return members("Remove", user),
            Request::Join(group, user, is_timed) => {
                ("PUT", member(group, user), json!({"ttl": ttl(is_timed)}))
            }
            Request::Leave(group, user) => ("DELETE", member(group, user), Value::Null),
            Request::Activate(user, is_active) => {
                let operation = json!({"op": "replace", "value": {"active": is_active}});
                return patch(format!("Users/{}", self.people[&user]), operation);
            }
            Request::Claim(model, user, 0) => (
                "DELETE",
                format!("/v1/grants/{}", self.grant_id((model, user))),
                Value::Null,
            ),
            Request::Claim(model, user, level) => (
                "PUT",
                format!("/v1/grants/{}", self.grant_id((model, user))),
                json!({"access": LEVELS[level]}),
            ),
            Request::Revoke(model, user) => (
                "POST",
                format!("/v1/grants/{}/revoke", self.grant_id((model, user))),
                Value::Null,
            ),
            Request::Offboard(user) => (
                "POST",
                format!("/v1/users/{}/offboard", self.user(user)),
                Value::Null,
            ),
            Request::Unblock(user) => (
                "DELETE",
                format!("/v1/users/{}/offboard", self.user(user)),
                Value::Null,
            ),
        };
        (self.app.admin.clone(), method, path, body)
    }

    pub fn binding(&self, binding: &Binding) -> Value {
        json!({
            "targets": [self.address(binding.selector)],
            "groups": Vec::from_iter(binding.groups.iter().map(|&group| GROUPS[group])),
            "users": Vec::from_iter(binding.users.iter().map(|&user| self.user(user))),
            "access": LEVELS[binding.level],
            "expires_at": binding.is_timed.then(|| self.app.clock.now() + Duration::from_secs(TTL)),
        })
    }
}
