//! Small reads by key. Those that arrive together share a statement, as commits share a transaction.

use std::sync::Arc;

use sqlx::Row as _;
use sqlx::any::AnyRow;
use tokio::sync::{mpsc, oneshot};

use super::decode::{GRANT_WITH_CLAIM, JOIN_CLAIMS};
use super::pool::Pool;
use super::rows::TARGET;
use super::sql::{ROWS_PER_STATEMENT, Row, Sql, Stored, decode, for_rows, number};
use super::{Ledger, bounded, unavailable};
use crate::access::Error;

const MOST_AT_ONCE: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lookup {
    /// By target key and folded user: the target, with a row for each of the user's claims.
    Records,
    /// By folded address.
    Targets,
    /// By folded user.
    Blocks,
    /// By folded user: the controllers on which they were last seen to be a superuser.
    Superusers,
}

impl Lookup {
    /// A row is the number of whoever asks, and then a key.
    ///
    /// PostgreSQL uses both columns of a grant's index only if one table supplies both values.
    fn statement(self, rows: Vec<Row>) -> Sql {
        let select = Sql::new("SELECT listed.column1, ");
        let and_targets = |sql: Sql| {
            sql.then(" CROSS JOIN (SELECT ")
                .then(TARGET)
                .then(" FROM targets) AS t")
        };
        match self {
            Self::Records => and_targets(select.then(GRANT_WITH_CLAIM).then(", t.*").over(rows))
                .then(" LEFT JOIN grants g ON g.target_key = listed.column2")
                .then(" AND lower(g.user_name) = listed.column3")
                .then(JOIN_CLAIMS)
                .then(" WHERE t.target_key = listed.column2"),
            Self::Targets => and_targets(select.then("t.*").over(rows))
                .then(" WHERE lower(t.address) = listed.column2"),
            Self::Blocks => select
                .then("user_name")
                .over(rows)
                .then(" CROSS JOIN blocks WHERE lower(user_name) = listed.column2"),
            Self::Superusers => Sql::new("SELECT pair.column1, controller, g.user_name")
                .then(" FROM (SELECT DISTINCT column1, column2, controller, target_key")
                .over(rows)
                .then(
                    " CROSS JOIN targets WHERE kind = 'controller' AND gone_at IS NULL) AS pair \
                     CROSS JOIN grants g WHERE g.target_key = pair.target_key AND \
                     lower(g.user_name) = pair.column2 AND g.live = 'superuser'",
                ),
        }
    }
}

pub(super) struct Question {
    lookup: Lookup,
    keys: Vec<Row>,
    answer: oneshot::Sender<Result<Vec<AnyRow>, Error>>,
}

impl Ledger {
    /// Many keys are asked for a few at a time, so that other callers get their turns in between.
    pub(super) async fn look_up<T: Stored>(
        &self,
        lookup: Lookup,
        keys: Vec<Row>,
    ) -> Result<Vec<T>, Error> {
        let (mut found, mut keys) = (Vec::new(), keys.into_iter());
        while keys.len() > 0 {
            let (answer, answered) = oneshot::channel();
            _ = self.questions.send(Question {
                lookup,
                keys: keys.by_ref().take(ROWS_PER_STATEMENT).collect(),
                answer,
            });
            let stopped = |_| Err(unavailable(sqlx::Error::WorkerCrashed));
            let rows = answered.await.unwrap_or_else(stopped)?;
            for row in rows {
                found.push(decode(row).map_err(unavailable)?);
            }
        }
        Ok(found)
    }
}

pub(super) async fn serve(pool: Arc<Pool>, mut queue: mpsc::UnboundedReceiver<Question>) {
    let mut waiting = Vec::new();
    while queue.recv_many(&mut waiting, MOST_AT_ONCE).await > 0 {
        // Tasks that are ready to run may be about to ask too.
        tokio::task::yield_now().await;
        let room = MOST_AT_ONCE - waiting.len();
        waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        while let Some(lookup) = waiting.first().map(|one| one.lookup) {
            let mut alike = Vec::from_iter(waiting.extract_if(.., |one| one.lookup == lookup));
            match bounded(answers(&pool, lookup, &mut alike)).await {
                Ok(answers) => {
                    for (question, rows) in alike.into_iter().zip(answers) {
                        _ = question.answer.send(Ok(rows));
                    }
                }
                Err(error) => {
                    for question in alike.into_iter().chain(waiting.drain(..)) {
                        _ = question.answer.send(Err(error.clone()));
                    }
                }
            }
        }
    }
}

async fn answers(
    pool: &Pool,
    lookup: Lookup,
    questions: &mut [Question],
) -> sqlx::Result<Vec<Vec<AnyRow>>> {
    let mut rows = Vec::new();
    for (asker, question) in (0_i64..).zip(questions.iter_mut()) {
        for mut key in question.keys.drain(..) {
            key.insert(0, number(asker));
            rows.push(key);
        }
    }
    let mut answers = vec![Vec::new(); questions.len()];
    for sql in for_rows(rows.into_iter(), move |rows| lookup.statement(rows)) {
        for row in pool.fetch(sql).await? {
            if let Some(answer) = answers.get_mut(row.try_get::<i64, _>(0)? as usize) {
                answer.push(row);
            }
        }
    }
    Ok(answers)
}
