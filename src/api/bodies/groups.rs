//! A group's members, as a request gives them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::fields::expiry;
use crate::access::teams::{Group, Member};
use crate::access::{Error, Text, Time, UserName};
use crate::api::json::{Echo, RequestBody, typed};

/// The other fields of a group may be sent back, and are ignored.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"members": ["bob", {"user": "carol", "ttl": "12h"}]})))]
pub(in crate::api) struct NewGroup {
    /// Each is read on its own, since an untagged enum would not say what is wrong with it.
    #[schema(value_type = Vec<NewMember>)]
    members: Vec<Box<RawValue>>,
}

/// A user's name, or the user with the end of their membership.
#[derive(ToSchema)]
#[serde(untagged)]
enum NewMember {
    Name(String),
    Timed(TimedMember),
}

#[derive(Deserialize, ToSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a user's name, or an object with `user`"
)]
struct TimedMember {
    user: String,
    /// How long the membership lasts, such as `12h`. Not with `expires_at`.
    ttl: Option<String>,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// With neither field, the membership is permanent.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"ttl": "12h"})))]
pub(in crate::api) struct MemberTerms {
    /// How long the membership lasts, such as `12h`. Not with `expires_at`.
    ttl: Option<String>,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

impl RequestBody for NewGroup {
    const ECHO: Option<Echo> = Some(Echo {
        read: &["members"],
        ignored: &["name", "source"],
    });
}

impl RequestBody for MemberTerms {}

impl NewMember {
    fn read(json: &RawValue) -> Result<Self, Error> {
        match json.get().starts_with('"') {
            true => typed(json.get()).map(Self::Name),
            false => typed(json.get()).map(Self::Timed),
        }
    }

    fn parse(&self, now: Time) -> Result<(Text, Member), Error> {
        let (user, expires_at) = match self {
            Self::Name(user) => (user, None),
            Self::Timed(one) => (
                &one.user,
                expiry(one.ttl.as_deref(), one.expires_at.as_deref(), now)?,
            ),
        };
        Member::local(&UserName::parse(user)?, expires_at, now)
    }
}

impl NewGroup {
    pub fn parse(&self, now: Time) -> Result<BTreeMap<Text, Member>, Error> {
        Group::require_few(self.members.len())?;
        let mut members = BTreeMap::<_, Member>::new();
        for (index, json) in self.members.iter().enumerate() {
            let at = |error: Error| error.at(&format!("members[{index}]"));
            let (key, member) = NewMember::read(json)
                .and_then(|one| one.parse(now))
                .map_err(at)?;
            match members.entry(key) {
                Entry::Vacant(first) => drop(first.insert(member)),
                Entry::Occupied(first) if first.get().expires_at != member.expires_at => {
                    let detail = format!(
                        "{} is named with two expiries. Name each member once.",
                        member.name
                    );
                    return Err(at(Error::invalid(detail)));
                }
                // Whatever the order, lower case wins.
                Entry::Occupied(mut first) if first.get().name < member.name => {
                    drop(first.insert(member))
                }
                Entry::Occupied(_) => {}
            }
        }
        Ok(members)
    }
}

impl MemberTerms {
    pub fn parse(&self, user: &UserName, now: Time) -> Result<(Text, Member), Error> {
        let expires_at = expiry(self.ttl.as_deref(), self.expires_at.as_deref(), now)?;
        if expires_at.is_some_and(|end| end <= now) {
            return Err(Error::invalid("That time is past.").at("expires_at"));
        }
        Member::local(user, expires_at, now)
    }
}
