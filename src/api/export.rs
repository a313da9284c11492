//! Streaming a whole list as CSV, one page in memory at a time.

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::problem;
use crate::access::Error;

pub(super) fn is_wanted(headers: &HeaderMap) -> bool {
    let accepted = headers
        .get(header::ACCEPT)
        .and_then(|value| value.to_str().ok());
    let types = accepted.unwrap_or_default().split(',');
    let mut types =
        types.filter_map(|one| Some(one.split(';').next()?.trim().to_ascii_lowercase()));
    types
        .find(|one| one == "text/csv" || one == "application/json")
        .as_deref()
        == Some("text/csv")
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn encode(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>, Error> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let written = rows
        .into_iter()
        .try_for_each(|row| writer.write_record(row));
    let bytes = written.ok().and_then(|()| writer.into_inner().ok());
    bytes.ok_or_else(problem::internal)
}

/// `page` gives the rows from a position, as JSON objects, and the next position if there is one.
/// A failure after the first page breaks off the body, so that a part cannot pass for the whole.
pub(super) async fn stream<P, F>(
    columns: &'static [&'static str],
    start: P,
    page: impl Fn(P) -> F + Send + 'static,
) -> Result<Response, Error>
where
    P: Send + 'static,
    F: Future<Output = Result<(Vec<Value>, Option<P>), Error>> + Send + 'static,
{
    let cells = move |row: Value| Vec::from_iter(columns.iter().map(|name| cell(&row[name])));
    let (rows, next) = page(start).await?;
    let names = columns.iter().map(ToString::to_string).collect();
    let first = encode([names].into_iter().chain(rows.into_iter().map(cells)))?;
    let rest = stream::try_unfold(next, move |position| {
        let page = position.map(&page);
        async move {
            let Some(page) = page else { return Ok(None) };
            let (rows, next) = page.await?;
            Ok::<_, Error>(Some((encode(rows.into_iter().map(cells))?, next)))
        }
    });
    let body = Body::from_stream(stream::iter([Ok(first)]).chain(rest));
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response())
}
