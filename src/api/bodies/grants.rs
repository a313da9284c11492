//! The bodies that claim and release.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::fields::{expiry, parse_kind, required_text};
use crate::access::{
    Action, Error, Kind, TargetRef, Terms, Time, UserName, Wish, each_at, free_text,
};
use crate::api::json::{Echo, RequestBody};

const MOST_ALLOWED: usize = 100;

/// Declares a body that claims a level, with the fields that all such bodies share.
macro_rules! claiming_body {
    ($(#[$meta:meta])* $name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize, ToSchema)]
        $(#[$meta])*
        pub(in crate::api) struct $name {
            /// A level of the target's kind.
            access: String,
            /// How long the claim lasts, such as `90s`, `8h` or `7d`. Not with `expires_at`.
            ttl: Option<String>,
            /// When the claim ends. Without this or `ttl`, it is permanent.
            #[schema(format = DateTime)]
            expires_at: Option<String>,
            /// Why, for the audit trail.
            reason: Option<String>,
            $($fields)*
        }

        impl $name {
            fn terms(&self, kind: Kind, now: Time) -> Result<Terms, Error> {
                let reason = free_text(self.reason.as_deref().unwrap_or_default());
                Ok(Terms {
                    level: kind.level(&self.access).map_err(|error| error.at("access"))?,
                    expires_at: expiry(self.ttl.as_deref(), self.expires_at.as_deref(), now)?,
                    reason: reason.map_err(|error| error.at("reason"))?,
                    via: None,
                })
            }
        }
    };
}

claiming_body! {
    #[serde(deny_unknown_fields)]
    #[schema(examples(json!({
        "kind": "model", "target": "prod:alice/web", "user": "bob", "access": "write", "ttl": "8h", "reason": "OPS-12"
    })))]
    NewGrant {
        /// `model`, `offer`, `cloud` or `controller`. Not needed with a target ID.
        kind: Option<String>,
        /// A target ID, or Juju's spelling such as `prod:alice/web`.
        target: String,
        user: String,
    }
}

claiming_body! {
    /// The other fields of a grant may be sent back, and are ignored.
    #[schema(examples(json!({"access": "write", "ttl": "8h", "reason": "OPS-12"})))]
    GrantTerms {
        #[schema(ignore)]
        user: Option<Box<RawValue>>,
    }
}

claiming_body! {
    #[serde(deny_unknown_fields)]
    NewBinding {
        users: Vec<String>,
    }
}

claiming_body! {
    #[serde(deny_unknown_fields)]
    NewUserBinding {
        /// Not needed with target IDs.
        kind: Option<String>,
        targets: Vec<String>,
    }
}

claiming_body! {
    #[serde(deny_unknown_fields)]
    BulkGrant {
        /// Not needed with target IDs.
        kind: Option<String>,
        targets: Vec<String>,
        users: Vec<String>,
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::api) struct BulkRelease {
    /// Not needed with target IDs.
    kind: Option<String>,
    targets: Vec<String>,
    users: Vec<String>,
}

/// The other fields of a policy may be sent back, and are ignored.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"bindings": [{"access": "read", "users": ["bob", "carol"]}]})))]
pub(in crate::api) struct NewPolicy {
    /// Whether to remove all access that this manager does not claim. Left out, it stays as it is.
    exclusive: Option<bool>,
    /// The other managers whose claims an exclusive policy lets stand. Left out, it stays as it is.
    allow_managers: Option<Vec<String>>,
    bindings: Vec<NewBinding>,
}

/// The other fields of a user's grants may be sent back, and are ignored.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"bindings": [{"kind": "model", "targets": ["prod:alice/web"], "access": "read"}]})))]
pub(in crate::api) struct NewUserGrants {
    bindings: Vec<NewUserBinding>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "grant": [{"kind": "model", "targets": ["prod:alice/web"], "users": ["bob", "carol"], "access": "read"}]
})))]
pub(in crate::api) struct NewChanges {
    #[serde(default)]
    grant: Vec<BulkGrant>,
    #[serde(default)]
    release: Vec<BulkRelease>,
}

impl RequestBody for NewGrant {}

impl RequestBody for Abandonment {}

impl RequestBody for GrantTerms {
    const ECHO: Option<Echo> = Some(Echo {
        read: &["access", "ttl", "expires_at", "reason", "user"],
        ignored: &[
            "id",
            "kind",
            "target",
            "target_id",
            "target_uuid",
            "live_access",
            "outside_access",
            "observed_at",
            "protected",
            "pending",
            "claims",
        ],
    });
}

impl RequestBody for NewPolicy {
    const ECHO: Option<Echo> = Some(Echo {
        read: &["exclusive", "allow_managers", "bindings"],
        ignored: &[
            "kind",
            "target",
            "target_id",
            "target_uuid",
            "manager",
            "set",
            "grants",
            "incomplete",
        ],
    });
    const IS_BULK: bool = true;
}

impl RequestBody for NewUserGrants {
    const ECHO: Option<Echo> = Some(Echo {
        read: &["bindings"],
        ignored: &["user", "manager", "set", "grants", "incomplete"],
    });
    const IS_BULK: bool = true;
}

impl RequestBody for NewChanges {
    const IS_BULK: bool = true;
}

/// Only a replacing PUT passes over a binding that has expired.
fn unexpired(terms: Terms, now: Time) -> Result<Terms, Error> {
    match terms.has_expired(now) {
        true => Err(Error::invalid("That time is past.").at("expires_at")),
        false => Ok(terms),
    }
}

fn parse_targets(kind: &Option<String>, names: &[String]) -> Result<Vec<TargetRef>, Error> {
    let kind = parse_kind(kind)?;
    let parse = |name: &String| TargetRef::parse(kind, name).map_err(|error| error.at("targets"));
    names.iter().map(parse).collect()
}

/// Gives each target the terms for its kind, which are parsed once however many targets share them.
fn with_terms(
    targets: Vec<TargetRef>,
    parse: impl Fn(Kind) -> Result<Terms, Error>,
) -> Result<Vec<(TargetRef, Terms)>, Error> {
    let mut parsed = HashMap::new();
    let pair = |target: TargetRef| {
        let terms = match parsed.entry(target.kind()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(parse(target.kind())?),
        };
        Ok((target, terms.clone()))
    };
    targets.into_iter().map(pair).collect()
}

fn parse_users(names: &[String]) -> Result<Vec<UserName>, Error> {
    let parse = |name: &String| UserName::parse(name).map_err(|error| error.at("users"));
    names.iter().map(parse).collect()
}

/// An entry with an empty list names no grant, however long its other list. So its names are checked
/// and dropped, but for a target of each kind, against which its terms are checked.
fn parse_entry(
    kind: &Option<String>,
    targets: &[String],
    users: &[String],
) -> Result<(Vec<TargetRef>, Vec<UserName>), Error> {
    const AT_A_TIME: usize = 1000;
    if !targets.is_empty() && !users.is_empty() {
        let users = parse_users(users)?;
        return Ok((parse_targets(kind, targets)?, users));
    }
    for some in users.chunks(AT_A_TIME) {
        parse_users(some)?;
    }
    parse_kind(kind)?;
    let mut samples = BTreeMap::new();
    for some in targets.chunks(AT_A_TIME) {
        let some = parse_targets(kind, some)?.into_iter();
        samples.extend(some.map(|target| (target.kind(), target)));
    }
    Ok((samples.into_values().collect(), Vec::new()))
}

fn wishes(users: &[UserName], terms: &Terms, asked_at: Time) -> Vec<Wish> {
    let wish = |user: &UserName| Wish {
        user: user.clone(),
        terms: terms.clone(),
        asked_at,
    };
    users.iter().map(wish).collect()
}

/// Parses each item of a list, and says which one an error is in.
fn each<T, U>(
    field: &str,
    items: &[T],
    parse: impl Fn(&T) -> Result<Vec<U>, Error>,
) -> Result<Vec<U>, Error> {
    let mut all = Vec::new();
    for (index, item) in items.iter().enumerate() {
        all.extend(parse(item).map_err(|error| error.within(&format!("{field}[{index}]")))?);
    }
    Ok(all)
}

/// Why an admin gives up on a change.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"reason": "OPS-12: the user will not be added again"})))]
pub(in crate::api) struct Abandonment {
    pub reason: String,
}

impl NewGrant {
    pub fn parse(&self, now: Time) -> Result<(TargetRef, Wish), Error> {
        let target = TargetRef::parse(parse_kind(&self.kind)?, &self.target);
        let target = target.map_err(|error| error.at("target"))?;
        let wish = Wish {
            user: UserName::parse(&self.user).map_err(|error| error.at("user"))?,
            terms: unexpired(self.terms(target.kind(), now)?, now)?,
            asked_at: now,
        };
        Ok((target, wish))
    }
}

impl GrantTerms {
    pub fn parse(&self, kind: Kind, user: &UserName, now: Time) -> Result<Wish, Error> {
        // A body about somebody else was most likely sent to the wrong address.
        let is_user =
            |named| UserName::parse(named).is_ok_and(|named| named.matches_in_any_case(user));
        let named = self.user.as_ref();
        let named = named.and_then(|json| serde_json::from_str::<String>(json.get()).ok());
        if !named.as_deref().is_none_or(is_user) {
            return Err(
                Error::invalid(format!("The path names {user}. Make the two agree.")).at("user"),
            );
        }
        Ok(Wish {
            user: user.clone(),
            terms: unexpired(self.terms(kind, now)?, now)?,
            asked_at: now,
        })
    }
}

impl NewPolicy {
    pub fn parse(&self, kind: Kind, now: Time) -> Result<Action, Error> {
        let wishes = each("bindings", &self.bindings, |binding| {
            Ok(wishes(
                &parse_users(&binding.users)?,
                &binding.terms(kind, now)?,
                now,
            ))
        })?;
        if wishes.is_empty() {
            return Err(
                Error::invalid("It names no user. To release everyone, use DELETE.").at("bindings"),
            );
        }
        let allowed =
            self.allow_managers
                .as_deref()
                .map(|names| match names.len() {
                    ..=MOST_ALLOWED => each_at("allow_managers", names, |name| required_text(name)),
                    _ => Err(Error::invalid(format!("Name at most {MOST_ALLOWED}."))
                        .at("allow_managers")),
                });
        Ok(Action::ReplacePolicy {
            wishes,
            exclusive: self.exclusive,
            allow_managers: allowed
                .transpose()?
                .map(|names| names.into_iter().collect()),
        })
    }
}

impl NewUserGrants {
    pub fn parse(&self, user: &UserName, now: Time) -> Result<Vec<(TargetRef, Wish)>, Error> {
        each("bindings", &self.bindings, |binding| {
            let targets = parse_targets(&binding.kind, &binding.targets)?;
            let targets = with_terms(targets, |kind| binding.terms(kind, now))?.into_iter();
            let wish = |terms| Wish {
                user: user.clone(),
                terms,
                asked_at: now,
            };
            Ok(targets
                .map(|(target, terms)| (target, wish(terms)))
                .collect())
        })
    }
}

impl NewChanges {
    pub fn parse(&self, now: Time) -> Result<Vec<(TargetRef, Action)>, Error> {
        let mut actions = each("grant", &self.grant, |grant| {
            let (targets, users) = parse_entry(&grant.kind, &grant.targets, &grant.users)?;
            let targets = with_terms(targets, |kind| unexpired(grant.terms(kind, now)?, now))?;
            let edit = |(target, terms)| {
                let (wishes, releases) = (wishes(&users, &terms, now), Vec::new());
                (target, Action::Edit { wishes, releases })
            };
            let targets = targets.into_iter().filter(|_| !users.is_empty());
            Ok(targets.map(edit).collect())
        })?;
        actions.extend(each("release", &self.release, |release| {
            let (targets, users) = parse_entry(&release.kind, &release.targets, &release.users)?;
            let edit = |target| {
                let (wishes, releases) = (Vec::new(), users.clone());
                (target, Action::Edit { wishes, releases })
            };
            let targets = targets.into_iter().filter(|_| !users.is_empty());
            Ok(targets.map(edit).collect())
        })?);
        if actions.is_empty() {
            return Err(Error::invalid(
                "Name some targets and users under `grant` or `release`.",
            ));
        }
        Ok(actions)
    }
}
