//! A new ledger on whichever engine is under test, and a way into it behind the gateway's back.

use std::path::Path;

use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

pub struct Database {
    pub url: String,
    _own: Option<Disposal>,
}

/// Drops a test's own database on PostgreSQL, where a run would otherwise leave gigabytes.
struct Disposal {
    server: String,
    name: String,
}

impl Drop for Disposal {
    fn drop(&mut self) {
        let server = self.server.clone();
        let sql = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        // The test's runtime is ending, and some tests leave the server down.
        std::thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build()?.block_on(async {
                let mut connection = AnyConnection::connect(&server).await?;
                connection.execute(AssertSqlSafe(sql)).await?;
                connection.close().await
            })
        });
    }
}

impl Database {
    fn of(url: String) -> Self {
        Self { url, _own: None }
    }

    /// A URL with no query, such as `postgres://postgres@127.0.0.1:5432/postgres`.
    pub fn server() -> Option<Self> {
        std::env::var("TEST_POSTGRES_URL").ok().map(Self::of)
    }

    pub fn sqlite(file: &Path) -> Self {
        Self::of(format!("sqlite://{}", file.display()))
    }

    pub async fn create(folder: &Path) -> Self {
        let Some(server) = Self::server() else {
            return Self::sqlite(&folder.join("gateway.db"));
        };
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        server.execute(&format!("CREATE DATABASE {name}")).await;
        let url = format!("{}/{name}", server.url.rsplit_once('/').unwrap().0);
        let server = server.url;
        Self {
            url,
            _own: Some(Disposal { server, name }),
        }
    }

    pub fn is_postgres(&self) -> bool {
        self.url.starts_with("postgres")
    }

    /// The `HOST:PORT` of its server.
    pub fn address(&self) -> &str {
        let (_, rest) = self.url.rsplit_once('@').unwrap();
        rest.split_once('/').unwrap().0
    }

    /// The same database, reached another way.
    pub fn at(&self, hosts: &str) -> Self {
        Self::of(self.url.replace(self.address(), hosts))
    }

    /// It holds for the connections that are made from now on.
    pub async fn set_default(&self, setting: &str) {
        let (_, name) = self.url.rsplit_once('/').unwrap();
        let sql = format!("ALTER DATABASE {name} SET {setting}");
        self.execute(&sql).await;
    }

    /// Runs the `pg_ctl` command that is in the variable, with these words.
    pub async fn control(variable: &str, words: &str) {
        let mut shell = std::process::Command::new("sh");
        let command = std::env::var(variable).unwrap();
        shell.arg("-c").arg(format!("{command} {words}"));
        let (done, said) = super::output(shell).await;
        assert!(done, "{said}");
    }

    pub async fn connect(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        let create = if self.is_postgres() { "" } else { "?mode=rwc" };
        AnyConnection::connect(&format!("{}{create}", self.url))
            .await
            .unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        let mut connection = self.connect().await;
        connection.execute(AssertSqlSafe(sql)).await.unwrap();
        connection.close().await.unwrap();
    }

    pub async fn count(&self, rows: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {rows}")));
        query.fetch_one(&mut self.connect().await).await.unwrap()
    }

    /// Makes every commit with an audit record fail, as on a full disk, or ends that.
    pub async fn fail_commits(&self, fail: bool) {
        let sql = match fail {
            true => "ALTER TABLE audit RENAME TO out_of_reach",
            false => "ALTER TABLE out_of_reach RENAME TO audit",
        };
        self.execute(sql).await;
    }
}
