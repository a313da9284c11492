//! Where the ledger is, and opening it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use secrecy::SecretString;
use serde::Deserialize;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, Executor};
use tokio::sync::mpsc;

use super::lease::Replica;
use super::pool::Pool;
use super::server::Server;
use super::session::{Purpose, Session};
use super::{Ledger, commit, history, lookup};
use crate::access::Time;

/// The migrator's own lock ends before the transaction does. The number is "jag" in ASCII.
const MIGRATION_LOCK: &str = "SELECT 1 FROM pg_advisory_xact_lock(6971751)";

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl TryFrom<String> for Location {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let url = url.trim();
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            return Ok(Self::Postgres(url.into()));
        }
        if url.contains(":memory:") || url.contains("mode=memory") {
            return Err("a ledger in memory would forget its claims. Use sqlite://FILE");
        }
        let options = SqliteConnectOptions::from_str(url).ok();
        let path = options.map(|options| options.get_filename().to_owned());
        path.filter(|path| url.starts_with("sqlite:") && path.file_name().is_some())
            .map(Self::Sqlite)
            .ok_or("use sqlite://FILE or postgres://USER:PASSWORD@HOST/DATABASE")
    }
}

impl Location {
    /// Makes a relative file name start from `folder`.
    pub fn within(&mut self, folder: &Path) {
        if let Self::Sqlite(path) = self {
            *path = folder.join(&*path);
        }
    }

    /// Creates a missing SQLite file.
    pub(super) async fn connect(&self, purpose: Purpose) -> anyhow::Result<(Arc<Server>, Session)> {
        let server = Server::at(self)?;
        let session = server.connect(purpose).await;
        let session = session.map_err(|cause| anyhow!("cannot open {self}: {cause}"))?;
        Ok((Arc::new(server), session))
    }

    /// The lock is on a file of its own, since SQLite's locks are lost when any handle closes.
    pub(super) fn lock(&self) -> anyhow::Result<Option<File>> {
        let Self::Sqlite(path) = self else {
            return Ok(None);
        };
        let mut name = path.canonicalize().unwrap_or(path.clone()).into_os_string();
        name.push(".lock");
        let file = File::create(&name)
            .with_context(|| format!("cannot write beside {self}: check its folder"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => bail!(
                "another gateway is using {self}. Stop it first, or use PostgreSQL for replicas."
            ),
            Err(TryLockError::Error(cause)) => Err(cause).context(format!("cannot lock {self}")),
        }
    }

    /// Returns the server, and its pool for writing.
    pub(super) async fn migrate(&self, now: Time) -> anyhow::Result<(Arc<Server>, Arc<Pool>)> {
        let (server, mut session) = self.connect(Purpose::Writing).await?;
        let writer = Pool::new(&server, Purpose::Writing);
        let mut migrator = sqlx::migrate!();
        // Replicas are upgraded in turn, so an older one must still start.
        migrator.set_ignore_missing(true);
        let migrating = async {
            if server.is_shared {
                while let Err(cause) = migrate_shared(&migrator, &mut session).await {
                    if !is_deadlock(&cause) {
                        return Err(cause);
                    }
                    // A serving replica's statement took the same tables in another order.
                    session = server.connect(Purpose::Writing).await?;
                }
            } else {
                let connection = &mut session.connection;
                migrator.run_direct(None, connection, false).await?;
            }
            history::begin(&writer, now).await?;
            while history::catch_up(&writer).await {}
            session.connection.close().await
        };
        let migrated = migrating.await;
        migrated.map_err(|cause| anyhow!("cannot migrate {self}: {cause}"))?;
        Ok((server, writer))
    }
}

/// In one transaction, so that a pooler keeps the locks on one connection.
async fn migrate_shared(migrator: &Migrator, session: &mut Session) -> sqlx::Result<()> {
    let begin = session.begin_statement();
    let mut transaction = session.connection.begin_with(begin).await?;
    transaction.execute(MIGRATION_LOCK).await?;
    migrator.run_direct(None, &mut *transaction, false).await?;
    transaction.commit().await
}

fn is_deadlock(error: &sqlx::Error) -> bool {
    let sqlx::Error::Migrate(error) = error else {
        return false;
    };
    let MigrateError::ExecuteMigration(sqlx::Error::Database(error), _) = &**error else {
        return false;
    };
    error.code().as_deref() == Some("40P01")
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "the ledger {}", path.display()),
            Self::Postgres(_) => f.write_str("the PostgreSQL database"),
        }
    }
}

impl Ledger {
    pub async fn open(location: &Location, now: Time) -> anyhow::Result<Self> {
        let file_lock = location.lock()?;
        let (server, writer) = location.migrate(now).await?;
        let pool = |purpose| Pool::new(&server, purpose);
        let (looking_up, leasing) = (pool(Purpose::LookingUp), pool(Purpose::Leasing));
        let (commits, queue) = mpsc::unbounded_channel();
        tokio::spawn(commit::serve(writer.clone(), queue));
        let (questions, queue) = mpsc::unbounded_channel();
        tokio::spawn(lookup::serve(looking_up.clone(), queue));
        Ok(Self {
            readers: pool(Purpose::Reading),
            listers: pool(Purpose::Listing),
            writer,
            commits,
            questions,
            searches: Default::default(),
            counting: Default::default(),
            replica: server.is_shared.then(|| Replica::start(leasing.clone())),
            other_pools: [looking_up, leasing],
            file_lock,
            last_commit_failed: false.into(),
        })
    }
}

/// Says in a sentence that the ledger is usable, without making or changing it.
pub async fn diagnose(location: &Location) -> anyhow::Result<String> {
    if let Location::Sqlite(path) = location
        && !path.exists()
    {
        let folder = std::path::absolute(path)?.with_file_name("");
        tempfile::tempfile_in(&folder)
            .with_context(|| format!("cannot create {location}: check its folder"))?;
        return Ok(format!("{location} will be created by `serve`"));
    }
    let (_, session) = location.connect(Purpose::Reading).await?;
    _ = session.connection.close().await;
    Ok(format!("{location} opens"))
}
