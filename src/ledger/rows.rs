//! Each table's columns, beside the code that fills and reads them in that order.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::sql::{Value, number, optional, text, time};
use crate::access::{
    AccountId, AuditRecord, Claim, Event, Grant, Happening, Holder, Identity, Level, Naming,
    Origin, SetName, State, Target, TargetId, TargetKey, TargetRecord, Terms, Time, UserName,
};

/// Reads a row's columns from left to right.
pub(super) struct Columns<'r> {
    row: &'r AnyRow,
    next: usize,
}

fn unreadable(what: impl std::fmt::Display) -> sqlx::Error {
    sqlx::Error::Decode(format!("the ledger holds {what}").into())
}

fn required<T>(value: Option<T>) -> sqlx::Result<T> {
    value.ok_or_else(|| unreadable("a row that lacks a value"))
}

impl<'r> Columns<'r> {
    pub fn of(row: &'r AnyRow) -> Self {
        Self { row, next: 0 }
    }

    pub fn text(&mut self) -> sqlx::Result<Option<String>> {
        self.next += 1;
        self.row.try_get(self.next - 1)
    }

    pub fn number(&mut self) -> sqlx::Result<Option<i64>> {
        self.next += 1;
        self.row.try_get(self.next - 1)
    }

    fn flag(&mut self) -> sqlx::Result<bool> {
        Ok(self.number()? == Some(1))
    }

    pub fn time(&mut self) -> sqlx::Result<Option<Time>> {
        let moment = |millis| Time::from_timestamp_millis(millis).ok_or_else(|| unreadable(millis));
        self.number()?.map(moment).transpose()
    }

    pub fn parsed<T>(&mut self, parse: impl Fn(&str) -> Option<T>) -> sqlx::Result<Option<T>> {
        let parse = |text: String| parse(&text).ok_or_else(|| unreadable(format!("{text:?}")));
        self.text()?.map(parse).transpose()
    }

    pub fn needed<T>(&mut self, parse: impl Fn(&str) -> Option<T>) -> sqlx::Result<T> {
        required(self.parsed(parse)?)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> sqlx::Result<Option<T>> {
        self.parsed(|text| serde_json::from_str(text).ok())
    }

    pub fn key(&mut self) -> sqlx::Result<TargetKey> {
        required(self.text()?).map(TargetKey::from_stored)
    }

    pub fn user(&mut self) -> sqlx::Result<UserName> {
        self.needed(|name| UserName::parse(name).ok())
    }

    fn holder(&mut self) -> sqlx::Result<Option<Holder>> {
        let (manager, set) = (self.text()?, self.parsed(|set| SetName::parse(set).ok())?);
        Ok(manager
            .zip(set)
            .map(|(manager, set)| Holder { manager, set }))
    }
}

pub(super) fn json(value: Option<&impl Serialize>) -> Value {
    Value::Text(value.and_then(|value| serde_json::to_string(value).ok()))
}

pub(super) const TARGET: &str = "target_key, kind, controller, address, series, owner_spelling, \
    model_uuid, hosts_controller, gone_at, exclusive_manager, exclusive_set, surveyed_at";

pub(super) fn target_row(record: &TargetRecord) -> Vec<Value> {
    let (target, exclusive) = (&record.target, record.exclusive.as_ref());
    vec![
        text(&target.key),
        text(target.kind()),
        text(&target.id.controller),
        text(&target.id),
        text(target.naming),
        optional(target.owner_spelling.as_ref()),
        optional(target.model_uuid.as_ref()),
        number(target.hosts_controller),
        time(record.gone_at),
        optional(exclusive.map(|holder| &holder.manager)),
        optional(exclusive.map(|holder| &holder.set)),
        time(record.surveyed_at),
    ]
}

pub(super) fn target(row: &AnyRow) -> sqlx::Result<TargetRecord> {
    let mut columns = Columns::of(row);
    let key = columns.key()?;
    // The kind and the controller are also in the address.
    columns.next += 2;
    Ok(TargetRecord {
        target: Target {
            key,
            id: columns.needed(|id| TargetId::parse(id).ok())?,
            naming: columns.needed(Naming::named)?,
            owner_spelling: columns.text()?,
            model_uuid: columns.text()?,
            hosts_controller: columns.flag()?,
        },
        gone_at: columns.time()?,
        exclusive: columns.holder()?,
        surveyed_at: columns.time()?,
    })
}

pub(super) const GRANT: &str = "target_key, user_name, live, foreign_level, outside, unverified, \
    any_case, observed_at, doubt, work, due_at, state, spelling, account, inherited_level";

pub(super) fn grant_row(
    key: &TargetKey,
    user: &UserName,
    grant: &Grant,
    state: Option<State>,
) -> Vec<Value> {
    vec![
        text(key),
        text(user),
        optional(grant.live),
        optional(grant.foreign.as_ref()),
        optional(grant.outside),
        number(grant.unverified),
        number(grant.any_case),
        time(grant.observed_at),
        json(grant.doubt.as_ref()),
        json(grant.work.as_ref()),
        time(grant.due_at),
        optional(state),
        optional(grant.identity.spelling.as_ref()),
        optional(grant.identity.account.as_ref().map(AccountId::as_str)),
        optional(grant.inherited),
    ]
}

pub(super) const CLAIM: &str = "target_key, user_name, manager, set_name, level, expires_at, \
    reason, actor, on_behalf_of, created_at, for_former_account";

/// Without a claim, only the row's key.
pub(super) fn claim_row(
    key: &TargetKey,
    user: &UserName,
    holder: &Holder,
    claim: Option<&Claim>,
) -> Vec<Value> {
    let terms = claim.into_iter().flat_map(|claim| {
        [
            text(claim.terms.level),
            time(claim.terms.expires_at),
            optional(claim.terms.reason.as_ref()),
            text(&claim.actor),
            optional(claim.on_behalf_of.as_ref()),
            time(claim.created_at),
            number(claim.for_former_account),
        ]
    });
    let key = [
        text(key),
        text(user),
        text(&holder.manager),
        text(&holder.set),
    ];
    key.into_iter().chain(terms).collect()
}

/// From `grants g LEFT JOIN claims c`: one row for each claim.
pub(super) const GRANT_WITH_CLAIM: &str = "g.target_key, g.user_name, g.live, g.foreign_level, \
    g.outside, g.unverified, g.any_case, g.observed_at, g.doubt, g.work, g.due_at, g.spelling, \
    g.account, g.inherited_level, c.manager, c.set_name, c.level, c.expires_at, c.reason, c.actor, \
    c.on_behalf_of, c.created_at, c.for_former_account";

pub(super) const JOIN_CLAIMS: &str =
    " LEFT JOIN claims c ON c.target_key = g.target_key AND c.user_name = g.user_name";

pub(super) fn grant_with_claim(row: &AnyRow) -> sqlx::Result<(TargetKey, UserName, Grant)> {
    let mut columns = Columns::of(row);
    let (key, user) = (columns.key()?, columns.user()?);
    let mut grant = Grant {
        claims: Default::default(),
        live: columns.parsed(Level::named)?,
        foreign: columns.text()?,
        outside: columns.parsed(Level::named)?,
        unverified: columns.flag()?,
        any_case: columns.flag()?,
        observed_at: columns.time()?,
        doubt: columns.json()?,
        work: columns.json()?,
        due_at: columns.time()?,
        identity: Identity {
            spelling: columns.parsed(|name| UserName::parse(name).ok())?,
            account: columns.text()?.map(AccountId::from_stored),
        },
        inherited: columns.parsed(Level::named)?,
    };
    if let Some(holder) = columns.holder()? {
        let claim = Claim {
            terms: Terms {
                level: columns.needed(Level::named)?,
                expires_at: columns.time()?,
                reason: columns.text()?,
            },
            actor: required(columns.text()?)?,
            on_behalf_of: columns.text()?,
            created_at: required(columns.time()?)?,
            for_former_account: columns.flag()?,
        };
        grant.claims.insert(holder, claim);
    }
    Ok((key, user, grant))
}

pub(super) const AUDIT: &str = "seq, recorded_at, address, user_name, series, action, actor, \
    manager, set_name, on_behalf_of, reason, expires_at, request_id, level, level_before, \
    level_after";

pub(super) fn audit_row(seq: i64, at: Time, record: &AuditRecord) -> Vec<Value> {
    let (event, origin) = (&record.event, &record.event.origin);
    vec![
        number(seq),
        time(at),
        optional(record.target.as_ref()),
        optional(record.user.as_ref()),
        text(record.naming),
        text(event.happening),
        text(&origin.actor),
        optional(origin.holder.as_ref().map(|holder| &holder.manager)),
        optional(origin.holder.as_ref().map(|holder| &holder.set)),
        optional(origin.on_behalf_of.as_ref()),
        optional(origin.reason.as_ref()),
        time(origin.expires_at),
        optional(origin.request_id.as_ref()),
        optional(event.access),
        optional(event.before.as_ref()),
        optional(event.after.as_ref()),
    ]
}

pub(super) fn audit(row: &AnyRow) -> sqlx::Result<(i64, Time, AuditRecord)> {
    let mut columns = Columns::of(row);
    let (seq, at) = (required(columns.number()?)?, required(columns.time()?)?);
    let record = AuditRecord {
        target: columns.parsed(|id| TargetId::parse(id).ok())?,
        user: columns.parsed(|name| UserName::parse(name).ok())?,
        naming: columns.needed(Naming::named)?,
        event: Event {
            happening: columns.needed(Happening::named)?,
            origin: Origin {
                actor: required(columns.text()?)?,
                holder: columns.holder()?,
                on_behalf_of: columns.text()?,
                reason: columns.text()?,
                expires_at: columns.time()?,
                request_id: columns.text()?,
            },
            access: columns.parsed(Level::named)?,
            before: columns.text()?,
            after: columns.text()?,
        },
    };
    Ok((seq, at, record))
}

pub(super) const OFFBOARDING: &str = "user_name, controller, origin, attempts, due_at";
