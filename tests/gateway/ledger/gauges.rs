//! The gauges that count columns of the ledger.

use super::tables::gauge;
use crate::support::*;

#[tokio::test]
async fn gauges_count_marks_only_on_pending_grants() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    for (state, expected) in [
        ("in_sync", [0, 0, 0]),
        ("pending", [1, 1, 0]),
        ("abandoned", [0, 0, 1]),
    ] {
        let marking = format!("UPDATE grants SET overdue = 1, offboarding = 1, state = '{state}'");
        app.setup.database.execute(&marking).await;
        let counts = [
            gauge(&app, "expiries_overdue").await,
            gauge(&app, "offboardings_unfinished").await,
            gauge(&app, "grants_abandoned").await,
        ];
        assert_eq!(counts, expected, "{state}");
    }
}

#[tokio::test]
async fn an_offboarding_counts_until_the_access_has_gone() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal
        .put(BOB_ON_OFFER, access("consume"))
        .await
        .created();
    app.juju.disable_user("bob");
    app.admin.act("/v1/users/bob/offboard").await.expect(202);
    assert!(gauge(&app, "offboardings_unfinished").await > 0);
    app.juju.enable_user("bob");
    app.after(600).await;
    assert_eq!(app.level(&offer(), "bob"), "-");
    assert_eq!(gauge(&app, "offboardings_unfinished").await, 0);
}
