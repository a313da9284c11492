//! The ledger as a file: its lock, its backup, its released formats, and its copy into PostgreSQL.

use crate::support::*;

async fn on_sqlite() -> Setup {
    let mut setup = Setup::new(Dialect::Juju36, "").await;
    // A relative name starts from the configuration's folder, wherever the program is run.
    setup.edit(&setup.database.url.clone(), "sqlite://my ledger.db");
    setup.juju.set_level(&web(), "bob", Some("read"));
    setup
}

async fn everything(client: &Client) -> Value {
    let mut grants = client.all("/v1/grants?limit=1000").await;
    grants
        .as_array_mut()
        .unwrap()
        .sort_by_key(|grant| grant["id"].to_string());
    json!({"grants": grants, "audit": client.all("/v1/audit?limit=1000").await})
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
}

/// Each fixture is a dump of a ledger that a release wrote, beside what that release listed from it.
#[tokio::test]
async fn a_released_ledger_opens_whole() {
    let mut setup = on_sqlite().await;
    let file = setup.folder.path().join("released.db");
    Database::sqlite(&file)
        .execute(include_str!("../fixtures/ledger-0001.sql"))
        .await;
    let listed: Value = include_str!("../fixtures/ledger-0001.json")
        .parse()
        .unwrap();
    setup.edit("my ledger.db", "released.db");
    let mut app = setup.start().await;
    assert_eq!(everything(&app.admin).await, listed);

    if app.setup.database.is_postgres() {
        let copy = format!("copy-ledger {}", file.display());
        app.setup
            .edit("sqlite://released.db", &app.setup.database.url.clone());
        assert!(
            output(app.setup.command(&copy))
                .await
                .1
                .contains("another gateway is using")
        );
        app.stop().await;
        let (copied, report) = output(app.setup.command(&copy)).await;
        assert!(
            copied && report.contains("offboardings: 1 rows"),
            "{report}"
        );
        assert!(
            output(app.setup.command(&copy))
                .await
                .1
                .contains("Use an empty one")
        );
        app.restart().await;
        assert_eq!(everything(&app.admin).await, listed);
    }
    app.portal
        .put("/v1/grants/model~prod~alice~db~dave", access("read"))
        .await
        .problem(409, "user-blocked");
    app.portal
        .put("/v1/grants/model~prod~alice~db~carol", access("read"))
        .await
        .created();
    let audit = everything(&app.admin).await["audit"].take();
    assert_eq!(
        audit.as_array().unwrap().last().unwrap()["id"],
        listed["audit"].as_array().unwrap().len() + 2
    );
}

#[tokio::test]
async fn a_ledger_that_a_later_release_has_migrated_still_opens() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let later = "ALTER TABLE grants ADD COLUMN later TEXT; \
        INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
        SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    app.setup.database.execute(later).await;
    app.restart().await;
    app.portal.delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read -");
}
