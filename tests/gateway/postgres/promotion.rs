//! The primary is lost, and its standby takes over. Run this on its own: it uses the standby up.

use super::{replicated, reroute, setup, variable};
use crate::support::*;

#[tokio::test]
#[ignore = "needs PostgreSQL and a standby, and stops the one and promotes the other"]
async fn a_claim_expires_on_the_promoted_standby() {
    let mut setup = setup().await;
    let standby = variable("TEST_STANDBY_ADDRESS");
    let hosts = format!("{},{standby}", setup.database.address());
    reroute(&mut setup, &hosts);
    let app = setup.start().await;
    let timed = json!({"access": "admin", "ttl": "1h"});
    app.portal.put(BOB_ON_WEB, timed).await.created();
    replicated(&app.setup.database).await;

    Database::control("TEST_POSTGRES_CTL", "--mode immediate stop").await;
    Database::control("TEST_STANDBY_CTL", "promote").await;
    eventually("it is ready again", async || {
        app.anonymous.get("/readyz").await.status == 200
    })
    .await;
    // The old primary comes back writable, and must not be gone back to.
    Database::control("TEST_POSTGRES_CTL", "start").await;
    app.after(3601).await;
    assert_eq!(app.history(&web(), "bob"), "admin -");
    let expiries = "audit WHERE action = 'expired'";
    assert_eq!(app.setup.database.at(&standby).count(expiries).await, 1);
}
