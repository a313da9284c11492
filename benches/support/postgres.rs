//! The throw-away server of `.ci/postgres-server.sh`.

use std::process::Command;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use super::usage::Usage;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set. benches/run and benches/soak start PostgreSQL and set it.")
    })
}

/// Returns its URL.
pub async fn create_database() -> String {
    let server = variable("TEST_POSTGRES_URL");
    let name = format!("ledger_{}", uuid::Uuid::new_v4().simple());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    let create = AssertSqlSafe(format!("CREATE DATABASE {name}"));
    connection.execute(create).await.unwrap();
    connection.close().await.unwrap();
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

/// Runs `pg_ctl` with these arguments, to its end.
pub async fn control(arguments: &str) {
    let line = format!("{} {arguments}", variable("TEST_POSTGRES_CTL"));
    let run = move || Command::new("sh").args(["-c", &line]).status();
    let status = tokio::task::spawn_blocking(run).await.unwrap().unwrap();
    assert!(status.success(), "pg_ctl {arguments}: {status}");
}

/// The processor time of all the server's processes.
pub fn cpu_seconds() -> f64 {
    let file = format!("{}/postmaster.pid", variable("TEST_POSTGRES_DATA"));
    let text = std::fs::read_to_string(file).unwrap();
    Usage(text.lines().next().unwrap().parse().unwrap()).family_cpu_seconds()
}
