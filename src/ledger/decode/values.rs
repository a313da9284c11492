//! The values that columns hold.

use sqlx::any::{AnyRow, AnyTypeInfo, AnyValueRef};
use sqlx::error::BoxDynError;
use sqlx::{Any, Decode, FromRow, Row, Type};

use crate::access::{Holder, Naming, SetName, TargetKey, Time, UserName};

pub(in crate::ledger) fn unreadable(what: impl std::fmt::Display) -> sqlx::Error {
    sqlx::Error::Decode(format!("the ledger holds {what}").into())
}

pub(in crate::ledger) fn parsed<T, E>(
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> sqlx::Result<T> {
    parse(text).map_err(|_| unreadable(format!("{text:?}")))
}

/// An unknown naming is read as the strictest, under which a token's patterns match the least.
pub(in crate::ledger) fn naming(text: &str) -> Naming {
    Naming::named(text).unwrap_or(Naming::Exact)
}

pub(super) fn holder(manager: Option<String>, set: Option<String>) -> sqlx::Result<Option<Holder>> {
    let Some((manager, set)) = manager.zip(set) else {
        return Ok(None);
    };
    let set = parsed(&set, SetName::parse)?;
    Ok(Some(Holder {
        manager: manager.into(),
        set,
    }))
}

/// A time, which is stored as milliseconds since 1970.
#[derive(Clone, Copy)]
pub(in crate::ledger) struct Millis(pub Time);

impl Type<Any> for Millis {
    fn type_info() -> AnyTypeInfo {
        <i64 as Type<Any>>::type_info()
    }

    fn compatible(found: &AnyTypeInfo) -> bool {
        <i64 as Type<Any>>::compatible(found)
    }
}

impl<'r> Decode<'r, Any> for Millis {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        let millis = <i64 as Decode<Any>>::decode(value)?;
        let time = Time::from_timestamp_millis(millis).ok_or_else(|| unreadable(millis))?;
        Ok(Self(time))
    }
}

impl From<Millis> for Time {
    fn from(millis: Millis) -> Self {
        millis.0
    }
}

/// A row's `user_name`.
pub(in crate::ledger) struct User(pub UserName);

impl FromRow<'_, AnyRow> for User {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        parsed(&row.try_get::<String, _>("user_name")?, UserName::parse).map(Self)
    }
}

/// A row's `target_key` and `user_name`.
pub(in crate::ledger) struct GrantKey(pub TargetKey, pub UserName);

impl FromRow<'_, AnyRow> for GrantKey {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let key = TargetKey::from_stored(row.try_get("target_key")?);
        Ok(Self(key, User::from_row(row)?.0))
    }
}
