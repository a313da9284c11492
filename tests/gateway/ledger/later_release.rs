//! A ledger that a later release also writes to.

use crate::support::*;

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

#[tokio::test]
async fn unknown_values_in_the_audit_trail_are_listed_as_they_stand() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let later = "UPDATE audit SET action = 'approved', level = 'audit', series = '5' WHERE seq = 1; \
        UPDATE audit SET address = 'space~prod~dmz' WHERE seq = 2";
    app.setup.database.execute(later).await;
    let records = app.admin.all("/v1/audit?limit=1").await;
    assert_eq!(column(&records, "action"), "approved raised");
    assert_eq!(column(&records, "access"), "audit -");
    assert_eq!(records[1]["grant_id"], "space~prod~dmz~bob");

    let narrowed =
        token(json!({"sub": "ann", "role": "reader", "targets": ["model~prod~alice~*"]}));
    let seen = app
        .anonymous
        .bearing(&narrowed)
        .all("/v1/audit?limit=1")
        .await;
    assert_eq!(column(&seen, "action"), "approved");
}

#[tokio::test]
async fn unknown_values_in_grants_are_listed_as_they_stand_and_never_acted_on() {
    let app = TestApp::start(Dialect::Juju36).await;
    let on_web = |user| format!("/v1/grants/model~prod~alice~web~{user}");
    for user in ["bob", "carol", "dave"] {
        app.portal
            .put(&on_web(user), access("read"))
            .await
            .created();
    }
    app.script.put(BOB_ON_WEB, access("read")).await.created();
    let later = "UPDATE targets SET series = '5'; \
        UPDATE claims SET level = 'audit' WHERE user_name = 'bob' AND manager = 'local:portal'; \
        UPDATE grants SET live = 'audit', outside = 'peek' WHERE user_name = 'bob'; \
        UPDATE grants SET state = 'suspended' WHERE user_name = 'carol'; \
        UPDATE grants SET state = 'pending', work = '[]' WHERE user_name = 'dave'";
    app.setup.database.execute(later).await;
    let grants = app.portal.all("/v1/grants?limit=2").await;
    assert_eq!(column(&grants, "state"), "in_sync suspended pending");
    assert_eq!(column(&grants, "access"), "audit read read");
    assert_eq!(column(&grants, "live_access"), "audit read read");
    assert_eq!(column(&grants, "outside_access"), "peek - -");
    assert_eq!(column(&grants[0]["claims"], "access"), "read audit");

    app.script
        .delete(BOB_ON_WEB)
        .await
        .problem(503, "ledger-unavailable");
    assert_eq!(app.level(&web(), "bob"), "read");
    app.portal.delete(&on_web("carol")).await.ok();
}
