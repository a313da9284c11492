//! Where the ledger is, and opening it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, bail};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, ConnectOptions, Executor};
use tokio::sync::mpsc;

use super::{Ledger, commit, history};

/// The last keeps the undo log of each many-row statement off the disk.
const SQLITE_WRITER: &str = "PRAGMA busy_timeout = 2000; PRAGMA journal_mode = WAL; \
    PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;";

/// Every commit empties a reader's cache, so a large one only costs memory.
const SQLITE_READER: &str = "PRAGMA busy_timeout = 2000; PRAGMA cache_size = -256;";

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Writing,
    Reading,
}

/// A replica that is paused inside a transaction must not keep its row locks.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '5s'; \
    SET lock_timeout = '10s'; SET client_min_messages = warning;";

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

    /// Opens one connection, and more as they are needed. Creates a missing SQLite file.
    pub(super) async fn connect(&self, purpose: Purpose) -> anyhow::Result<AnyPool> {
        sqlx::any::install_default_drivers();
        let (most, session) = match (self, purpose) {
            (Self::Sqlite(_), Purpose::Writing) => (1, SQLITE_WRITER),
            (Self::Sqlite(_), Purpose::Reading) => (2, SQLITE_READER),
            (Self::Postgres(_), Purpose::Writing) => (1, POSTGRES_SESSION),
            (Self::Postgres(_), Purpose::Reading) => (10, POSTGRES_SESSION),
        };
        let options = match self {
            Self::Sqlite(path) => {
                let file = SqliteConnectOptions::new().filename(std::path::absolute(path)?);
                let url = file.create_if_missing(true).to_url_lossy();
                AnyConnectOptions::from_url(&url)
            }
            Self::Postgres(url) => url.expose_secret().parse(),
        };
        let pool = AnyPoolOptions::new()
            .max_connections(most)
            .acquire_timeout(Duration::from_secs(3))
            .test_before_acquire(matches!(self, Self::Postgres(_)))
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(session).await.map(drop) })
            })
            .connect_with(
                options
                    .context("database: the URL is not valid")?
                    .disable_statement_logging(),
            );
        match pool.await {
            Err(sqlx::Error::PoolTimedOut) => bail!("{self} does not accept connections"),
            pool => pool.map_err(|cause| anyhow::anyhow!("cannot open {self}: {cause}")),
        }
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

    pub(super) async fn migrate(&self, pool: &AnyPool) -> anyhow::Result<()> {
        let mut migrator = sqlx::migrate!();
        // Replicas are upgraded in turn, so an older one must still start.
        migrator.set_ignore_missing(true);
        let migrating = async {
            migrator.run(pool).await?;
            let (mut connection, shared) = (pool.acquire().await?, self.is_shared());
            history::begin(&mut connection, shared, chrono::Utc::now()).await?;
            history::catch_up(&mut connection, shared).await;
            Ok::<_, sqlx::Error>(())
        };
        let migrated = migrating.await;
        migrated.map_err(|cause| anyhow::anyhow!("cannot migrate {self}: {cause}"))
    }

    /// Whether other replicas may be using it.
    fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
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
    pub async fn open(location: &Location) -> anyhow::Result<Self> {
        let file_lock = location.lock()?;
        let writer = location.connect(Purpose::Writing).await?;
        location.migrate(&writer).await?;
        let shared = location.is_shared();
        let (commits, queue) = mpsc::unbounded_channel();
        tokio::spawn(commit::serve(writer.clone(), queue, shared));
        Ok(Self {
            readers: location.connect(Purpose::Reading).await?,
            writer,
            commits,
            replica: shared.then(|| uuid::Uuid::new_v4().to_string()),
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
    location.connect(Purpose::Reading).await?.close().await;
    Ok(format!("{location} opens"))
}
