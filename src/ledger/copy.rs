//! Copying a SQLite ledger: to another file, or into PostgreSQL.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use futures_util::{StreamExt, TryStreamExt};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Connection, Row};

use super::rows::{AUDIT, CLAIM, GRANT, OFFBOARDING, PERIOD, TARGET};
use super::session::Purpose;
use super::sql::{Sql, Value, insert, number, run_all, text};
use super::time_line::CLOCK_JUMPS;
use super::{Location, history, scans, stays, teams, webhooks};

/// Every table but `counters` and those of the leases, each after those that it refers to.
const TABLES: [(&str, &str); 22] = [
    ("targets", TARGET),
    ("grants", GRANT),
    ("claims", CLAIM),
    ("blocks", "user_name, source"),
    ("offboardings", OFFBOARDING),
    ("audit", AUDIT),
    ("periods", PERIOD),
    stays::STAYS,
    scans::TIES,
    scans::SCANS,
    scans::LAPSES,
    teams::GROUPS,
    teams::MEMBERSHIPS,
    teams::PEOPLE,
    teams::SETS,
    teams::SET_PARTS,
    teams::SET_NAMES,
    teams::SET_REVOCATIONS,
    teams::MEMBER_ACCOUNTS,
    teams::RECALLS,
    teams::REQUESTS,
    webhooks::WEBHOOKS,
];

/// The columns of those tables that are not `TEXT`.
fn is_number(column: &str) -> bool {
    column.ends_with("_at")
        || [
            "seq",
            "hosts_controller",
            "unverified",
            "any_case",
            "attempts",
            "overdue",
            "offboarding",
            "lowering",
            "active",
            "revision",
            "frozen",
            "deleted",
            "needs_consent",
            "unread",
        ]
        .contains(&column)
}

fn require_file(location: &Location, otherwise: &str) -> anyhow::Result<()> {
    match location {
        Location::Sqlite(path) if path.exists() => Ok(()),
        Location::Sqlite(_) => bail!("{location} does not exist"),
        Location::Postgres(_) => bail!("{otherwise}"),
    }
}

/// Writes a consistent copy while the gateway runs. The file appears only once it is whole.
pub async fn backup(location: &Location, file: &Path) -> anyhow::Result<()> {
    let shown = file.display();
    ensure!(!file.exists(), "{shown} exists. Name a new file.");
    let advice = "`backup` copies a SQLite ledger. For PostgreSQL, use pg_dump.";
    require_file(location, advice)?;
    let (_, mut source) = location.connect(Purpose::Writing).await?;
    let folder = std::path::absolute(file)?.with_file_name("");
    let partial = tempfile::NamedTempFile::new_in(&folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let copying = Sql::new("VACUUM INTO ").bind(text(partial.path().display()));
    let copied = source.fetch(copying, Ok).await;
    _ = source.connection.close().await;
    copied.map_err(|cause| anyhow::anyhow!("cannot copy {location}: {cause}"))?;
    partial.as_file().sync_all()?;
    partial.persist_noclobber(file)?;
    Ok(())
}

/// Copies everything in one transaction, and returns the number of rows of each table.
pub async fn copy_to_postgres(
    from: &Location,
    to: &Location,
) -> anyhow::Result<Vec<(&'static str, usize)>> {
    ensure!(
        matches!(to, Location::Postgres(_)),
        "database: set it to the postgres:// URL of the empty database to copy into"
    );
    require_file(from, "the ledger to copy must be a SQLite file")?;
    let _stopped = from.lock()?;
    let (_, migrated) = from.migrate(chrono::Utc::now()).await?;
    migrated.close().await;
    let mut source = from.connect(Purpose::Reading).await?.1.connection;
    let (_, destination) = to.migrate(chrono::Utc::now()).await?;

    let mut transaction = destination.begin().await?;
    // A gateway that is already serving commits nothing meanwhile.
    let lock = "LOCK TABLE targets, blocks, counters IN EXCLUSIVE MODE";
    Sql::new(lock).execute(&mut transaction).await?;
    let mut counts = Vec::new();
    for (table, columns) in TABLES {
        // A gateway that has started on the database has only noted where its webhooks begin.
        if table == webhooks::WEBHOOKS.0 {
            Sql::new("DELETE FROM webhooks")
                .execute(&mut transaction)
                .await?;
        }
        let any = Sql::new("SELECT 1 FROM ").then(table).then(" LIMIT 1");
        let is_empty = any.fetch(&mut transaction, Ok).await?.is_empty();
        ensure!(is_empty, "{to} already holds {table}. Use an empty one.");
        let select = AssertSqlSafe(format!("SELECT {columns} FROM {table}"));
        let rows = sqlx::query(select).fetch(&mut source);
        let mut pages = rows
            .and_then(|row| std::future::ready(values(&row, columns)))
            .chunks(1024);
        let mut count = 0;
        while let Some(page) = pages.next().await {
            count += page.len();
            let page: Vec<_> = page.into_iter().collect::<Result<_, _>>()?;
            run_all(
                &mut transaction,
                insert((table, columns), page.into_iter(), ""),
            )
            .await?;
        }
        counts.push((table, count));
    }
    let kept = [&history::COUNTERS[..], &[CLOCK_JUMPS]].concat();
    let counters = Sql::new("SELECT name, value FROM counters WHERE name IN ").list(&kept);
    let counters = counters.fetch_as::<(String, i64)>(&mut source).await?;
    let counters = counters.into_iter();
    let rows = counters.map(|(name, value)| vec![text(name), number(value)]);
    let replacing = " ON CONFLICT (name) DO UPDATE SET value = excluded.value";
    let copying = insert(("counters", "name, value"), rows, replacing);
    run_all(&mut transaction, copying).await?;
    transaction.commit().await?;
    destination.close().await;
    _ = source.close().await;
    Ok(counts)
}

fn values(row: &AnyRow, columns: &str) -> sqlx::Result<Vec<Value>> {
    let value = |column| match is_number(column) {
        true => row.try_get(column).map(Value::Number),
        false => row.try_get(column).map(Value::Text),
    };
    columns.split(", ").map(value).collect()
}
