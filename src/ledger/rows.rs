//! Each table's columns, beside the code that fills them in that order.

use serde::Serialize;

use super::sql::{Value, number, optional, text, time};
use crate::access::{
    AccountId, AuditRecord, Claim, Grant, Holder, State, TargetKey, TargetRecord, Time, UserName,
};

pub(super) fn json(value: Option<&impl Serialize>) -> Value {
    Value::Text(value.and_then(|value| serde_json::to_string(value).ok()))
}

pub(super) const TARGET: &str = "target_key, kind, controller, address, series, owner_spelling, \
    model_uuid, hosts_controller, gone_at, exclusive_manager, exclusive_set, surveyed_at, \
    allow_managers";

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
        json(Some(&record.allow_managers).filter(|all| !all.is_empty())),
    ]
}

pub(super) const GRANT: &str = "target_key, user_name, live, foreign_level, outside, unverified, \
    any_case, observed_at, doubt, work, due_at, state, spelling, account, inherited_level, \
    overdue, offboarding, lowering, layers";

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
        json(grant.unanswered.as_ref()),
        json(grant.work.as_ref()),
        time(grant.due_at.map(|due| due.0)),
        optional(state),
        optional(grant.identity.spelling.as_ref()),
        optional(grant.identity.account.as_ref().map(AccountId::as_str)),
        optional(grant.inherited),
        number(grant.is_overdue()),
        number(grant.is_offboarding()),
        number(grant.is_lowering()),
        json(grant.layers.as_ref()),
    ]
}

pub(super) const CLAIM: &str = "target_key, user_name, manager, set_name, level, expires_at, \
    reason, actor, on_behalf_of, created_at, inert, via";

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
            optional(claim.inert),
            json(claim.terms.via.as_ref()),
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

pub(super) const AUDIT: &str = "seq, recorded_at, address, user_name, series, action, actor, \
    manager, set_name, on_behalf_of, reason, expires_at, request_id, level, level_before, \
    level_after, target_key, group_name";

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
        optional(record.target_key.as_ref()),
        optional(origin.group.as_ref()),
    ]
}

pub(super) const OFFBOARDING: &str = "user_name, controller, origin, attempts, due_at";

pub(super) const PERIOD: &str =
    "target_key, user_name, began_at, ended_at, account, level, outside, claims";
