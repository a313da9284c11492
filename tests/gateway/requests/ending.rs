//! A claim never outlives its request, and a granted request always has its claim.

use super::*;

#[tokio::test]
async fn every_way_of_ending_one_ends_the_other() {
    for (method, path, end) in [
        ("POST", "REQUEST/withdraw", "withdrawn"),
        (
            "POST",
            "/v1/grants/model~prod~alice~web~bob/revoke",
            "ended",
        ),
        ("POST", "/v1/users/bob/offboard", "ended"),
        ("DELETE", "/v1/groups/oncall/members/bob", "ended"),
    ] {
        let app = entitled(Dialect::Juju36).await;
        let request = granted(&app).await;
        let answer = app
            .admin
            .send(method, &path.replace("REQUEST", &request), "")
            .await;
        assert!(answer.status < 300, "{}", answer.text);
        app.after(0).await;
        assert_eq!(outcome(&app, &request).await, format!("{end} -"), "{path}");
        assert_eq!(count_claims(&app.admin, &request).await, 0);
    }
}

#[tokio::test]
async fn the_end_of_one_request_leaves_an_overlapping_one() {
    let app = entitled(Dialect::Juju36).await;
    let (lower, higher) = (granted(&app).await, ask(&app, "admin").await);
    app.after(1800).await;
    for approver in ["carol", "dave"] {
        decide(&app, approver, &higher, "approve").await.ok();
    }
    app.after(1801).await;
    assert_eq!(outcome(&app, &lower).await, "ended admin");
    app.portal.put(BOB_ON_WEB, access("read")).await;
    let withdrawn = decide(&app, "bob", &higher, "withdraw").await;
    assert!(!withdrawn.text.contains("portal"), "{}", withdrawn.text);
    assert_eq!(app.history(&web(), "bob"), "write admin read");
}

#[tokio::test]
async fn an_entitlement_that_is_taken_away_ends_its_requests() {
    let mut app = entitled(Dialect::Juju36).await;
    let request = granted(&app).await;
    app.setup.edit("name = 'one'", "name = 'other'");
    app.restart().await;
    app.after(0).await;
    assert_eq!(outcome(&app, &request).await, "ended -");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_has_yet_to_read_an_entitlement_leaves_its_requests() {
    let mut older = TestApp::start(Dialect::Juju36).await;
    older.setup.settings += ENTITLEMENTS;
    let newer = older.setup.serve().await;
    fill_groups(&newer.client).await;
    let bob = newer.client.bearing(&token_of("bob", "bob"));
    let request = path_of(
        &bob.post(REQUESTS, asking("admin", "alice/db"))
            .await
            .created(),
    );
    older.after(0).await;
    assert_eq!(state(&older.admin, &request).await, "granted");
    assert_eq!(older.level(&Place::model("alice/db"), "bob"), "admin");
}

#[tokio::test]
async fn a_destroyed_target_ends_its_requests() {
    let app = entitled(Dialect::Juju36).await;
    let request = granted(&app).await;
    app.juju.destroy(&web());
    app.after(1).await;
    app.scan().await;
    app.after(1).await;
    assert_eq!(state(&app.admin, &request).await, "ended");
    assert_eq!(count_claims(&app.admin, &request).await, 0);
}

#[tokio::test]
async fn a_take_over_that_is_rolled_back_leaves_the_request_granted() {
    let app = entitled(Dialect::Juju36).await;
    let (request, taking) = (granted(&app).await, format!("{WEB_POLICY}?take_over=true"));
    app.juju.fault_next("ModifyModelAccess", refusing(&[0], ""));
    let refused = app
        .admin
        .put(&taking, exclusive("admin", "alice carol"))
        .await;
    assert_eq!(refused.json["code"], "juju-refused", "{}", refused.text);
    retries(&app).await;
    assert_eq!(outcome(&app, &request).await, "granted write");
    app.admin
        .put(&taking, exclusive("admin", "alice carol"))
        .await
        .ok();
    assert_eq!(outcome(&app, &request).await, "ended -");
}
