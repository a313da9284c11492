//! The ledger as a file: its lock, its backup, and its copy into PostgreSQL.

use super::tables::{DUMP, assert_lists_the_dump, known_since, periods};
use crate::support::*;

async fn on_sqlite() -> Setup {
    let mut setup = Setup::new(Dialect::Juju36, "").await;
    // A relative name starts from the configuration's folder, wherever the program is run.
    setup.edit(&setup.database.url.clone(), "sqlite://my ledger.db");
    setup.juju.set_level(&web(), "bob", Some("read"));
    setup
}

#[tokio::test]
async fn a_second_gateway_on_one_sqlite_ledger_refuses_to_start() {
    let setup = on_sqlite().await;
    let first = setup.serve().await;
    let (started, error) = output(setup.command("serve")).await;
    assert!(
        !started && error.contains("another gateway is using"),
        "{error}"
    );
    assert!(setup.folder.path().join("my ledger.db").exists());
    first.client.get("/readyz").await.ok();
}

#[tokio::test]
async fn a_backup_of_a_live_ledger_can_be_restored() {
    let mut setup = on_sqlite().await;
    let backup = format!("backup {}", setup.folder.path().join("copy.db").display());
    assert!(
        output(setup.command(&backup))
            .await
            .1
            .contains("does not exist")
    );
    let gateway = setup.serve().await;
    gateway
        .client
        .put(BOB_ON_WEB, access("admin"))
        .await
        .created();
    assert_eq!(output(setup.command(&backup)).await, (true, String::new()));
    assert!(output(setup.command(&backup)).await.1.contains("exists"));
    drop(gateway);

    setup.edit("my ledger.db", "copy.db");
    let restored = setup.serve().await;
    restored.client.delete(BOB_ON_WEB).await.ok();
    assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "read");
    let copy = Database::sqlite(&setup.folder.path().join("copy.db"));
    assert_eq!(periods(&copy, "bob").await[0].level, "admin");
}

#[tokio::test]
async fn a_released_ledger_is_copied_whole_into_postgresql() {
    let mut setup = on_sqlite().await;
    let file = setup.folder.path().join("released.db");
    let source = Database::sqlite(&file);
    source.execute(DUMP).await;
    setup.edit("my ledger.db", "released.db");
    let mut app = setup.start().await;
    assert_lists_the_dump(&app.admin).await;
    if !app.setup.database.is_postgres() {
        return;
    }
    let copy = format!("copy-ledger {}", file.display());
    app.setup
        .edit("sqlite://released.db", &app.setup.database.url.clone());
    let refusal = output(app.setup.command(&copy)).await.1;
    assert!(refusal.contains("another gateway is using"), "{refusal}");
    app.stop().await;
    let (copied, report) = output(app.setup.command(&copy)).await;
    assert!(
        copied && report.contains("offboardings: 1 rows"),
        "{report}"
    );
    let refusal = output(app.setup.command(&copy)).await.1;
    assert!(refusal.contains("Use an empty one"), "{refusal}");

    let copy = &app.setup.database;
    assert_eq!(known_since(copy).await, known_since(&source).await);
    assert_eq!(copy.count("periods").await, 16);
    assert_eq!(periods(copy, "bob").await, periods(&source, "bob").await);
    app.restart().await;
    assert_lists_the_dump(&app.admin).await;
}
