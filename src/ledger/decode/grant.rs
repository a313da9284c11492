//! A row of `grants` with one of its claims.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::values::{Millis, holder, parsed, unreadable};
use crate::access::{
    AccountId, Claim, Grant, Holder, Identity, Inert, Level, State, SteadyTime, TargetKey, Terms,
    Time, UserName, Via,
};

/// From `grants g LEFT JOIN claims c`: one row for each claim. A `target_key` must go with it.
pub(in crate::ledger) const GRANT_WITH_CLAIM: &str = "g.user_name, g.state, g.live, \
    g.foreign_level, g.outside, g.unverified, g.any_case, g.observed_at, g.doubt, g.work, g.due_at, \
    g.spelling, g.account, g.inherited_level, g.layers, c.manager, c.set_name, c.level, \
    c.expires_at, c.reason, c.actor, c.on_behalf_of, c.created_at, c.inert, c.via";

pub(in crate::ledger) const JOIN_CLAIMS: &str =
    " LEFT JOIN claims c ON c.target_key = g.target_key AND c.user_name = g.user_name";

#[derive(FromRow)]
struct GrantRow {
    target_key: String,
    user_name: String,
    state: Option<String>,
    live: Option<String>,
    foreign_level: Option<String>,
    outside: Option<String>,
    unverified: i64,
    any_case: i64,
    observed_at: Option<Millis>,
    doubt: Option<String>,
    work: Option<String>,
    due_at: Option<Millis>,
    spelling: Option<String>,
    account: Option<String>,
    inherited_level: Option<String>,
    layers: Option<String>,
    manager: Option<String>,
    set_name: Option<String>,
}

#[derive(FromRow)]
pub struct StoredClaim {
    pub level: String,
    pub reason: Option<String>,
    pub actor: String,
    pub on_behalf_of: Option<String>,
    #[sqlx(try_from = "Millis")]
    pub created_at: Time,
    expires_at: Option<Millis>,
    inert: Option<String>,
    via: Option<String>,
}

impl StoredClaim {
    pub fn expires_at(&self) -> Option<Time> {
        self.expires_at.map(Into::into)
    }

    /// One that cannot be read counts as none. Its claim then gives no more, and ends no later.
    pub fn via(&self) -> Option<Arc<Via>> {
        json(self.via.as_deref()).unwrap_or_default()
    }

    fn at(self, level: Level) -> Claim {
        Claim {
            terms: Terms {
                level,
                expires_at: self.expires_at(),
                via: self.via(),
                reason: self.reason.map(Into::into),
            },
            actor: self.actor.into(),
            on_behalf_of: self.on_behalf_of.map(Into::into),
            created_at: self.created_at,
            // A cause that only a later release knows still means that the claim gives nothing.
            inert: self
                .inert
                .map(|cause| Inert::named(&cause).unwrap_or(Inert::Predecessor)),
        }
    }
}

/// What a later release wrote in a grant, and a [`Grant`] cannot hold.
#[derive(Default)]
pub struct Uninterpreted {
    pub live: Option<String>,
    pub outside: Option<String>,
    pub claims: Vec<(Holder, StoredClaim)>,
    has_work: bool,
    state: Option<String>,
}

impl Uninterpreted {
    /// Whether the rules, which do not see this, could come to a wrong result.
    fn misleads(&self) -> bool {
        self.live.is_some() || self.outside.is_some() || !self.claims.is_empty() || self.has_work
    }

    /// The stored state, where this release cannot work it out.
    pub fn state(&self) -> Option<&str> {
        let state = self.state.as_deref();
        state.filter(|state| self.misleads() || State::named(state).is_none())
    }
}

pub(in crate::ledger) struct StoredGrant {
    pub key: TargetKey,
    pub user: UserName,
    pub grant: Grant,
    pub uninterpreted: Uninterpreted,
}

impl StoredGrant {
    pub fn is_understood(&self) -> bool {
        !self.uninterpreted.misleads()
    }

    /// For whatever may change the grant: it must not lower what a claim that it cannot read holds.
    pub fn require_understood(&self) -> sqlx::Result<()> {
        if self.is_understood() {
            return Ok(());
        }
        let (user, key) = (&self.user, &self.key);
        Err(unreadable(format!(
            "a level or work that this release does not know, for {user} on {key}"
        )))
    }
}

/// The level if it is known, and otherwise its text.
fn level(text: Option<String>) -> (Option<Level>, Option<String>) {
    let known = text.as_deref().and_then(Level::named);
    (known, text.filter(|_| known.is_none()))
}

fn json<T: DeserializeOwned>(text: Option<&str>) -> serde_json::Result<Option<T>> {
    text.map(serde_json::from_str).transpose()
}

impl FromRow<'_, AnyRow> for StoredGrant {
    fn from_row(joined: &AnyRow) -> sqlx::Result<Self> {
        let row = GrantRow::from_row(joined)?;
        let ((live, other_live), (outside, other_outside)) = (level(row.live), level(row.outside));
        let (doubt, work) = (json(row.doubt.as_deref()), json(row.work.as_deref()));
        let layers = json(row.layers.as_deref());
        let mut uninterpreted = Uninterpreted {
            live: other_live,
            outside: other_outside,
            claims: Vec::new(),
            has_work: doubt.is_err() || work.is_err() || layers.is_err(),
            state: row.state,
        };
        let spelling = row.spelling.map(|name| parsed(&name, UserName::parse));
        let mut grant = Grant {
            identity: Identity {
                spelling: spelling.transpose()?,
                account: row.account.map(AccountId::from_stored),
            },
            claims: Default::default(),
            live,
            foreign: row.foreign_level,
            outside,
            layers: layers.unwrap_or_default(),
            unverified: row.unverified == 1,
            inherited: level(row.inherited_level).0,
            any_case: row.any_case == 1,
            observed_at: row.observed_at.map(Into::into),
            unanswered: doubt.unwrap_or_default(),
            work: work.unwrap_or_default(),
            due_at: row.due_at.map(|due| SteadyTime(due.0)),
        };
        if let Some(holder) = holder(row.manager, row.set_name)? {
            let claim = StoredClaim::from_row(joined)?;
            match Level::named(&claim.level) {
                Some(level) => drop(grant.claims.insert(holder, claim.at(level).into())),
                None => uninterpreted.claims.push((holder, claim)),
            }
        }
        Ok(Self {
            key: TargetKey::from_stored(row.target_key),
            user: parsed(&row.user_name, UserName::parse)?,
            grant,
            uninterpreted,
        })
    }
}

/// Makes one of each grant's rows, which must be next to each other.
pub(in crate::ledger) fn gather_claims(rows: &mut Vec<StoredGrant>) {
    rows.dedup_by(|row, first| {
        let is_same = row.key == first.key && row.user == first.user;
        if is_same {
            // `append` would rebuild the whole map for each row.
            let claims = std::mem::take(&mut row.grant.claims);
            first.grant.claims.extend(claims);
            first
                .uninterpreted
                .claims
                .append(&mut row.uninterpreted.claims);
        }
        is_same
    });
}
