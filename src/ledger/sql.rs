//! Building statements that both engines take.

use std::borrow::Cow;
use std::fmt::Display;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{AnyConnection, Arguments, AssertSqlSafe, FromRow};

use crate::access::Time;

/// The most values in one `IN` list.
pub(super) const LONGEST_LIST: usize = 256;

/// Few sizes, so that prepared statements are reused.
const ROWS_PER_STATEMENT: [usize; 4] = [64, 16, 4, 1];

pub(super) enum Value {
    Text(Option<String>),
    Number(Option<i64>),
}

pub(super) type Row = Vec<Value>;
/// Each is built only when it is about to run.
pub(super) type Statements<'a> = Box<dyn Iterator<Item = Sql> + Send + 'a>;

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
    /// With a `?` for each argument, and no other.
    text: String,
    arguments: AnyArguments,
    failure: Option<sqlx::error::BoxDynError>,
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
        let added = match value {
            Value::Text(text) => self.arguments.add(text),
            Value::Number(number) => self.arguments.add(number),
        };
        self.failure = self.failure.or(added.err());
        self.then("?")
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
    pub fn list(self, items: &[impl Display]) -> Self {
        let padding = std::iter::repeat_with(|| Value::Text(None));
        let padded = items.iter().map(text).chain(padding);
        self.tuple(padded.take(items.len().next_power_of_two()))
    }

    /// PostgreSQL takes only `$1`. SQLite takes it too, but then binds in quadratic time.
    pub async fn fetch(self, connection: &mut AnyConnection) -> sqlx::Result<Vec<AnyRow>> {
        if let Some(failure) = self.failure {
            return Err(sqlx::Error::Encode(failure));
        }
        let mut text = self.text;
        if connection.backend_name() == "PostgreSQL" {
            let pieces = text
                .split('?')
                .enumerate()
                .map(|(index, piece)| match index {
                    0 => Cow::from(piece),
                    _ => format!("${index}{piece}").into(),
                });
            text = pieces.collect();
        }
        let query = sqlx::query_with(AssertSqlSafe(text), self.arguments);
        query.fetch_all(connection).await
    }

    pub async fn fetch_as<T: for<'r> FromRow<'r, AnyRow>>(
        self,
        connection: &mut AnyConnection,
    ) -> sqlx::Result<Vec<T>> {
        decoded(&self.fetch(connection).await?)
    }

    pub async fn execute(self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        self.fetch(connection).await.map(drop)
    }
}

pub(super) fn decoded<T: for<'r> FromRow<'r, AnyRow>>(rows: &[AnyRow]) -> sqlx::Result<Vec<T>> {
    rows.iter().map(T::from_row).collect()
}

/// `head (row), (row) ... tail`, as many times as it takes to hold every row.
pub(super) fn for_rows<'a, const N: usize>(
    head: [&'static str; N],
    mut rows: impl Iterator<Item = Row> + Send + 'a,
    tail: &'static str,
) -> Statements<'a> {
    let mut waiting = Vec::new();
    Box::new(std::iter::from_fn(move || {
        waiting.extend(rows.by_ref().take(ROWS_PER_STATEMENT[0] - waiting.len()));
        let size = ROWS_PER_STATEMENT
            .into_iter()
            .find(|&size| size <= waiting.len())?;
        let mut sql = head.into_iter().fold(Sql::default(), Sql::then);
        for (index, row) in waiting.drain(..size).enumerate() {
            sql = sql.then(if index == 0 { "" } else { "," }).tuple(row);
        }
        Some(sql.then(tail))
    }))
}

pub(super) fn insert<'a>(
    (table, columns): (&'static str, &'static str),
    rows: impl Iterator<Item = Row> + Send + 'a,
    on_conflict: &'static str,
) -> Statements<'a> {
    for_rows(
        ["INSERT INTO ", table, " (", columns, ") VALUES "],
        rows,
        on_conflict,
    )
}

/// SQLite uses an index for a list of rows only if it comes from a `SELECT`.
pub(super) fn delete<'a>(
    (table, key): (&'static str, &'static str),
    keys: impl Iterator<Item = Row> + Send + 'a,
) -> Statements<'a> {
    let head = [
        "DELETE FROM ",
        table,
        " WHERE (",
        key,
        ") IN (SELECT * FROM (VALUES ",
    ];
    for_rows(head, keys, ") AS listed)")
}

/// Builds each statement while the database runs the one before it.
pub(super) async fn run_all(
    connection: &mut AnyConnection,
    mut statements: Statements<'_>,
) -> sqlx::Result<()> {
    let mut next = statements.next();
    while let Some(current) = next {
        let building = async { Ok(statements.next()) };
        ((), next) = futures_util::future::try_join(current.execute(connection), building).await?;
    }
    Ok(())
}
