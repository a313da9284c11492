//! One connection, set up for its purpose whatever the server's defaults.
//!
//! A pooler in transaction mode keeps nothing from one transaction to the next. Behind one, each
//! statement is unnamed and runs in a transaction, which brings its own settings.

use std::time::{Duration, Instant};

use sqlx::any::{AnyConnectOptions, AnyRow};
use sqlx::{AnyConnection, AssertSqlSafe, ConnectOptions, Connection, Executor, Row};

use super::sql::{Decode, Sql};

/// Each has connections of its own, so that none waits for another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Writing,
    Leasing,
    /// The small reads that concurrent requests share.
    LookingUp,
    /// The other reads of the write path, the jobs and the gauges.
    Reading,
    /// Lists, exports, and large records that are read only to be shown.
    Listing,
}

/// A log of 16 MiB is copied back a quarter as often, and a busy page once for many commits. The last
/// keeps the undo log of each many-row statement off the disk.
const SQLITE_WRITER: &str = "PRAGMA busy_timeout = 2000; PRAGMA journal_mode = WAL; \
    PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 4000; PRAGMA temp_store = MEMORY;";

/// Every commit empties a reader's cache, so a large one only costs memory.
const SQLITE_READER: &str =
    "PRAGMA busy_timeout = 2000; PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY;";

/// Leases and the turn at the audit trail need each statement to see what was committed before it.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

const POSTGRES: [&str; 5] = [
    "default_transaction_isolation = 'read committed'",
    // A replica that is paused inside a transaction must not keep its row locks.
    "idle_in_transaction_session_timeout = '5s'",
    "lock_timeout = '10s'",
    "client_min_messages = warning",
    "jit = off",
];

/// For statements that only follow keys. Planning one costs more than running it, so it is not
/// planned at each use, and its joins are taken as they are written.
const BY_KEY: [&str; 6] = [
    "plan_cache_mode = force_generic_plan",
    "join_collapse_limit = 1",
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_hashjoin = off",
    "enable_mergejoin = off",
];

/// A plan that suited an empty table must not be kept while the table grows.
const LONGEST_PLAN: Duration = Duration::from_secs(10);

/// A lease lost in a crash only fails the commit that checks it, so it need not wait for the disk.
const UNFLUSHED: &str = "synchronous_commit = off";

/// The server would otherwise go on with a list that the gateway has given up on.
const IMPATIENT: &str = "statement_timeout = '30s'";

/// The driver sends this setting as it connects. A pooler keeps it from the server, whose
/// connections are not the client's own.
const SURVEY: &str = "SELECT current_setting('transaction_read_only'), source FROM pg_settings \
    WHERE name = 'extra_float_digits'";

pub(super) struct Session {
    pub connection: AnyConnection,
    begin: String,
    is_behind_pooler: bool,
    /// Since when plans have been kept, if they are made [`BY_KEY`].
    planned_at: Option<Instant>,
}

impl Session {
    pub async fn on_sqlite(file: &AnyConnectOptions, purpose: Purpose) -> sqlx::Result<Self> {
        let mut connection = file.connect().await?;
        let pragmas = match purpose {
            Purpose::Writing => SQLITE_WRITER,
            _ => SQLITE_READER,
        };
        connection.execute(pragmas).await?;
        Ok(Self {
            connection,
            begin: "BEGIN IMMEDIATE".into(),
            is_behind_pooler: false,
            planned_at: None,
        })
    }

    pub async fn on_postgres(host: &AnyConnectOptions, purpose: Purpose) -> sqlx::Result<Self> {
        let mut connection = host.connect().await?;
        // On its own, so that a pooler that allows no transactions says so now.
        connection.execute(BEGIN).await?;
        let survey = connection.fetch_one(SURVEY).await?;
        connection.execute("COMMIT").await?;
        if let Err(refusal) = require_writable(Some(&survey)) {
            _ = connection.close().await;
            return Err(refusal);
        }
        let is_behind_pooler = survey.try_get::<String, _>(1)? != "client";
        let mut settings = POSTGRES.to_vec();
        settings.extend((purpose == Purpose::Leasing).then_some(UNFLUSHED));
        settings.extend((purpose == Purpose::Listing).then_some(IMPATIENT));
        let (mut begin, mut planned_at) = (BEGIN.to_owned(), None);
        if is_behind_pooler {
            connection.close().await?;
            let mut unnamed = host.clone();
            let url = &mut unnamed.database_url;
            url.query_pairs_mut()
                .append_pair("statement-cache-capacity", "0");
            connection = unnamed.connect().await?;
            // The pooler may lead to another server at any time.
            let settings = settings.join("; SET LOCAL ");
            begin = format!("{BEGIN}; SET LOCAL {settings}; SHOW transaction_read_only");
        } else {
            if !matches!(purpose, Purpose::Reading | Purpose::Listing) {
                settings.extend(BY_KEY);
                planned_at = Some(Instant::now());
            }
            let settings = format!("SET {}", settings.join("; SET "));
            connection.execute(AssertSqlSafe(settings)).await?;
        }
        Ok(Self {
            connection,
            begin,
            is_behind_pooler,
            planned_at,
        })
    }

    pub fn begin_statement(&self) -> AssertSqlSafe<String> {
        AssertSqlSafe(self.begin.clone())
    }

    pub async fn forget_plans_after(&mut self, age: Duration) -> sqlx::Result<()> {
        if self.planned_at.is_some_and(|at| at.elapsed() >= age) {
            self.connection.execute("DISCARD PLANS").await?;
            self.planned_at = Some(Instant::now());
        }
        Ok(())
    }

    pub async fn begin(&mut self) -> sqlx::Result<()> {
        self.forget_plans_after(LONGEST_PLAN).await?;
        let statement = self.begin_statement();
        require_writable(self.connection.fetch_all(statement).await?.first())
    }

    pub async fn commit(&mut self) -> sqlx::Result<()> {
        self.connection.execute("COMMIT").await.map(drop)
    }

    /// Runs a statement outside any transaction of the caller's.
    pub async fn fetch<T: Send>(&mut self, sql: Sql, decode: Decode<T>) -> sqlx::Result<Vec<T>> {
        if !self.is_behind_pooler {
            self.forget_plans_after(LONGEST_PLAN).await?;
            return sql.fetch(&mut self.connection, decode).await;
        }
        self.begin().await?;
        let rows = sql.fetch(&mut self.connection, decode).await?;
        self.commit().await.map(|()| rows)
    }
}

/// The row, if there is one, begins with `transaction_read_only`.
fn require_writable(row: Option<&AnyRow>) -> sqlx::Result<()> {
    match row.map(|row| row.try_get::<String, _>(0)).transpose()? {
        Some(read_only) if read_only == "on" => Err(sqlx::Error::InvalidArgument(
            "it is read-only, as a standby is, and the gateway needs the primary".into(),
        )),
        _ => Ok(()),
    }
}

/// Whether the fault lies with the connection or with where it leads, and not with the statement.
pub(super) fn is_lost(error: &sqlx::Error) -> bool {
    use sqlx::Error::{Database, InvalidArgument, Io, Protocol, Tls};
    // A broken connection, a server that is stopping or starting, a full one, and a read-only one.
    const STATES: [&str; 4] = ["08", "57P", "53300", "25006"];
    match error {
        Io(_) | Tls(_) | Protocol(_) | InvalidArgument(_) => true,
        Database(error) => error
            .code()
            .is_some_and(|code| STATES.iter().any(|state| code.starts_with(state))),
        _ => false,
    }
}
