//! Other writes that meet a refused request whose raise is still to be undone.

use super::*;

/// Bob has `read` by hand, and `admin` from a refused request.
async fn half_undone(release: &str) -> TestApp {
    let app = start(release).await;
    Target::web().set_by_hand(&app, "bob", "read");
    jam(&app, "revoke", "bob");
    let body = policy(&[("admin", "bob nobody")]);
    app.portal.put(WEB_POLICY, body).await.expect(422);
    assert_eq!(app.level(&web(), "bob"), "admin");
    app
}

#[tokio::test]
async fn an_undo_stops_at_outside_access_that_was_imported_meanwhile() {
    for release in BOTH {
        let app = half_undone(release).await;
        accepted(app.admin.act(&Target::web().path("/import")).await);
        app.juju.clear_hook();
        retries(&app).await;
        assert_eq!(app.level(&web(), "bob"), "read");
        app.admin.delete(WEB_POLICY).await.ok();
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn an_exclusive_policy_takes_what_an_unfinished_undo_would_have_left() {
    for release in BOTH {
        let app = half_undone(release).await;
        app.juju.clear_hook();
        let body = exclusive("read", "carol");
        app.admin.put(WEB_POLICY, body).await.ok();
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}
