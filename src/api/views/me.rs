//! A caller, and what has been done to one's tokens.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::notice::{Notice, notices};
use super::target::Holder;
use crate::access::{self, Caller, Pattern, Text, Time};
use crate::requests::Offered;

/// What a token may do. A limit that it does not have is null.
#[derive(Serialize, ToSchema)]
pub(in crate::api) struct Me {
    #[schema(example = "local:bob")]
    actor: String,
    manager: String,
    #[schema(example = "requester")]
    role: &'static str,
    /// Its bearer's own name in Juju.
    #[schema(required, example = "bob")]
    user: Option<String>,
    #[schema(required)]
    targets: Option<Vec<String>>,
    #[schema(required)]
    levels: Option<Vec<String>>,
    #[schema(required)]
    users: Option<Vec<String>>,
    #[schema(required, example = "8h")]
    max_ttl: Option<String>,
    require_reason: bool,
    /// What it may ask for.
    entitlements: Vec<Entitlement>,
    /// The entitlements whose requests it may decide.
    approves: Vec<String>,
    /// The controllers and models whose targets could not be listed.
    incomplete: Vec<Notice>,
}

#[derive(Serialize, ToSchema)]
struct Entitlement {
    #[schema(example = "prod-admin")]
    name: String,
    /// The IDs of those that it covers now, up to 1,000 for all entitlements.
    targets: Vec<String>,
    patterns: Vec<String>,
    levels: Vec<String>,
    #[schema(example = "4h")]
    max_ttl: String,
    /// How many it takes. With none, a request is granted at once.
    approvals: usize,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct TokenRevocation {
    actor: String,
    /// Its tokens that were issued up to this second, or that do not say when, are refused.
    issued_until: DateTime<Utc>,
    /// The sets that it declared. Only removals go on in them, until the next PUT.
    frozen: Vec<Holder>,
    dry_run: bool,
}

fn texts<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    values.into_iter().map(|one| one.to_string()).collect()
}

impl Me {
    pub fn new(caller: &Caller, offered: Offered) -> Self {
        let (scope, length) = (&caller.scope, |ttl| {
            humantime::format_duration(ttl).to_string()
        });
        let entitlements = offered
            .entitlements
            .into_iter()
            .map(|(one, targets)| Entitlement {
                name: one.name.to_string(),
                targets: texts(targets),
                patterns: texts(one.targets.iter().map(Pattern::written)),
                levels: texts(&one.levels),
                max_ttl: length(one.max_ttl),
                approvals: one.approvals,
            });
        Self {
            actor: caller.actor.to_string(),
            manager: caller.manager.to_string(),
            role: caller.role.as_str(),
            user: caller.user.as_ref().map(ToString::to_string),
            targets: scope
                .targets
                .as_ref()
                .map(|all| texts(all.iter().map(Pattern::written))),
            levels: scope.levels.as_ref().map(texts),
            users: scope.users.as_ref().map(texts),
            max_ttl: scope.max_ttl.map(length),
            require_reason: scope.require_reason,
            entitlements: entitlements.collect(),
            approves: texts(offered.approves),
            incomplete: notices(offered.gaps),
        }
    }
}

impl TokenRevocation {
    pub fn new(actor: &Text, issued_until: Time, frozen: &[access::Holder], dry_run: bool) -> Self {
        Self {
            actor: actor.to_string(),
            issued_until,
            frozen: frozen.iter().map(Into::into).collect(),
            dry_run,
        }
    }
}
