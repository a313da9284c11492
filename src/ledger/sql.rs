//! Building a statement with `$n` placeholders, which both engines take.

use std::fmt::Write;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, AnyConnection, Arguments, AssertSqlSafe, Executor};

use crate::access::Time;

/// The most values in one `IN` list.
pub(super) const LONGEST_LIST: usize = 256;

/// SQLite's cost of binding grows with the square of the placeholders, so statements stay small.
const ROWS_PER_STATEMENT: [usize; 3] = [16, 4, 1];

#[derive(Clone, Debug)]
pub(super) enum Value {
    Text(Option<String>),
    Number(Option<i64>),
}

pub(super) fn text(value: impl ToString) -> Value {
    Value::Text(Some(value.to_string()))
}

pub(super) fn optional(value: Option<impl ToString>) -> Value {
    Value::Text(value.map(|value| value.to_string()))
}

pub(super) fn number(value: impl Into<i64>) -> Value {
    Value::Number(Some(value.into()))
}

pub(super) fn time(value: impl Into<Option<Time>>) -> Value {
    Value::Number(value.into().map(|time| time.timestamp_millis()))
}

/// Text can only be a literal of the program, so nothing a caller sends becomes SQL.
#[derive(Default)]
pub(super) struct Sql {
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self::default().then(text)
    }

    pub fn then(mut self, text: &'static str) -> Self {
        self.text.push_str(text);
        self
    }

    pub fn bind(mut self, value: Value) -> Self {
        self.values.push(value);
        _ = write!(self.text, "${}", self.values.len());
        self
    }

    /// Adds `text` and the value, if there is a value.
    pub fn given(self, text: &'static str, value: Option<Value>) -> Self {
        match value {
            Some(value) => self.then(text).bind(value),
            None => self,
        }
    }

    fn tuple(mut self, values: impl IntoIterator<Item = Value>) -> Self {
        for (index, value) in values.into_iter().enumerate() {
            self = self.then(if index == 0 { "(" } else { "," }).bind(value);
        }
        self.then(")")
    }

    /// A list for `IN`, padded to one of a few lengths so that prepared statements are reused.
    pub fn list(self, items: &[impl std::fmt::Display]) -> Self {
        let length = items.len().next_power_of_two();
        let padded = items
            .iter()
            .map(text)
            .chain(std::iter::repeat(optional(None::<&str>)));
        self.tuple(padded.take(length))
    }

    fn arguments(values: Vec<Value>) -> sqlx::Result<AnyArguments> {
        let mut arguments = AnyArguments::default();
        for value in values {
            let added = match value {
                Value::Text(text) => arguments.add(text),
                Value::Number(number) => arguments.add(number),
            };
            added.map_err(sqlx::Error::Encode)?;
        }
        Ok(arguments)
    }

    pub async fn fetch(self, on: impl Executor<'_, Database = Any>) -> sqlx::Result<Vec<AnyRow>> {
        let query = sqlx::query_with(AssertSqlSafe(self.text), Self::arguments(self.values)?);
        query.fetch_all(on).await
    }

    /// Returns the number of rows written.
    pub async fn execute(self, on: impl Executor<'_, Database = Any>) -> sqlx::Result<u64> {
        let query = sqlx::query_with(AssertSqlSafe(self.text), Self::arguments(self.values)?);
        Ok(query.execute(on).await?.rows_affected())
    }
}

/// Runs `head (row), (row) ... tail` until every row has been in one.
pub(super) async fn for_rows(
    connection: &mut AnyConnection,
    head: &[&'static str],
    rows: Vec<Vec<Value>>,
    tail: &'static str,
) -> sqlx::Result<()> {
    let mut rows = rows.into_iter();
    while let Some(size) = ROWS_PER_STATEMENT.into_iter().find(|&n| n <= rows.len()) {
        let mut sql = head.iter().fold(Sql::default(), |sql, part| sql.then(part));
        for (index, row) in rows.by_ref().take(size).enumerate() {
            sql = sql.then(if index == 0 { "" } else { "," }).tuple(row);
        }
        sql.then(tail).execute(&mut *connection).await?;
    }
    Ok(())
}
