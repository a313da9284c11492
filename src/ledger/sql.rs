//! Building statements that both engines take.

use std::fmt::{Display, Write};

use futures_util::{StreamExt, TryStreamExt};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{AnyConnection, Arguments, AssertSqlSafe, FromRow};

use crate::access::Time;

/// The most values in one `IN` list.
pub(super) const LONGEST_LIST: usize = 256;

pub(super) const ROWS_PER_STATEMENT: usize = 64;

#[derive(Clone)]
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
#[derive(Clone, Default)]
pub(super) struct Sql {
    /// With a `?` for each argument, and no other.
    text: String,
    arguments: Vec<Value>,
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
        self.arguments.push(value);
        self.then("?")
    }

    pub fn append(mut self, other: Self) -> Self {
        self.text.push_str(&other.text);
        self.arguments.extend(other.arguments);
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
    pub fn list(self, items: &[impl Display]) -> Self {
        let padding = std::iter::repeat_with(|| Value::Text(None));
        let padded = items.iter().map(text).chain(padding);
        self.tuple(padded.take(items.len().next_power_of_two()))
    }

    /// ` FROM` the rows, as the table `listed` with the columns `column1` and so on. Rows of `NULL`
    /// pad it in the same way.
    pub fn over(mut self, rows: Vec<Row>) -> Self {
        let nulls = rows.iter().take(1).flatten().map(|value| match value {
            Value::Text(_) => Value::Text(None),
            Value::Number(_) => Value::Number(None),
        });
        let (nulls, size) = (Row::from_iter(nulls), rows.len().next_power_of_two());
        self.arguments.reserve(size * nulls.len());
        let padding = std::iter::repeat_n(nulls, size - rows.len());
        for (index, row) in rows.into_iter().chain(padding).enumerate() {
            let before = if index == 0 { " FROM (VALUES " } else { "," };
            self = self.then(before).tuple(row);
        }
        self.then(") AS listed")
    }

    /// Rows are decoded as they come, since the driver's are many times the size.
    pub async fn fetch<T: Send>(
        self,
        connection: &mut AnyConnection,
        decode: Decode<T>,
    ) -> sqlx::Result<Vec<T>> {
        let mut text = self.text;
        // PostgreSQL takes only `$1`. SQLite takes it too, but then binds in quadratic time.
        if connection.backend_name() == "PostgreSQL" {
            let mut numbered = String::with_capacity(text.len() + 4 * self.arguments.len());
            for (index, piece) in text.split('?').enumerate() {
                if index > 0 {
                    _ = write!(numbered, "${index}");
                }
                numbered.push_str(piece);
            }
            text = numbered;
        }
        let mut arguments = AnyArguments::default();
        arguments.reserve(self.arguments.len(), 0);
        for value in self.arguments {
            let added = match value {
                Value::Text(text) => arguments.add(text),
                Value::Number(number) => arguments.add(number),
            };
            added.map_err(sqlx::Error::Encode)?;
        }
        let query = sqlx::query_with(AssertSqlSafe(text), arguments);
        let rows = query.fetch(connection).map(|row| decode(row?));
        rows.try_collect().await
    }

    pub async fn fetch_as<T: Stored>(self, connection: &mut AnyConnection) -> sqlx::Result<Vec<T>> {
        self.fetch(connection, decode).await
    }

    pub async fn execute(self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        self.fetch(connection, |_| Ok(())).await.map(drop)
    }
}

pub(super) type Decode<T> = fn(AnyRow) -> sqlx::Result<T>;

/// What a row can be read as.
pub(super) trait Stored: for<'r> FromRow<'r, AnyRow> + Send + 'static {}

impl<T: for<'r> FromRow<'r, AnyRow> + Send + 'static> Stored for T {}

pub(super) fn decode<T: Stored>(row: AnyRow) -> sqlx::Result<T> {
    T::from_row(&row)
}

/// As many statements as it takes to hold every row.
pub(super) fn for_rows<'a>(
    mut rows: impl Iterator<Item = Row> + Send + 'a,
    statement: impl Fn(Vec<Row>) -> Sql + Send + 'a,
) -> Statements<'a> {
    Box::new(std::iter::from_fn(move || {
        let some = Vec::from_iter(rows.by_ref().take(ROWS_PER_STATEMENT));
        (!some.is_empty()).then(|| statement(some))
    }))
}

/// The first column must be one that is never `NULL`.
pub(super) fn insert<'a>(
    (table, columns): (&'static str, &'static str),
    rows: impl Iterator<Item = Row> + Send + 'a,
    on_conflict: &'static str,
) -> Statements<'a> {
    for_rows(rows, move |rows| {
        let sql = Sql::new("INSERT INTO ")
            .then(table)
            .then(" (")
            .then(columns);
        sql.then(") SELECT *")
            .over(rows)
            .then(" WHERE column1 IS NOT NULL")
            .then(on_conflict)
    })
}

/// SQLite uses an index for a list of rows only if it comes from a `SELECT`.
pub(super) fn delete<'a>(
    (table, key): (&'static str, &'static str),
    keys: impl Iterator<Item = Row> + Send + 'a,
) -> Statements<'a> {
    for_rows(keys, move |keys| {
        let sql = Sql::new("DELETE FROM ").then(table).then(" WHERE (");
        sql.then(key).then(") IN (SELECT *").over(keys).then(")")
    })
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
