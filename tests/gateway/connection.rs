//! Reaching a controller, and staying connected to it.

use futures_util::future::join_all;

use crate::support::*;

on_both_dialects!(
    a_hundred_requests_cause_one_login,
    the_gateway_reconnects_after_an_upgrade
);

async fn a_hundred_requests_cause_one_login(app: TestApp) {
    let answers = join_all((0..100).map(|_| app.portal.get(WEB))).await;
    assert!(answers.iter().all(|answer| answer.status == 200));
    assert_eq!(app.juju.counts().logins, 1);
}

async fn the_gateway_reconnects_after_an_upgrade(app: TestApp) {
    let newer = if app.is_juju4().await {
        "4.0.9"
    } else {
        "3.6.20"
    };
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.set_version(newer);
    app.juju.set_upgrading(true);
    app.portal
        .put(BOB_ON_WEB, access("write"))
        .await
        .problem(503, "juju-unavailable");
    app.juju.set_upgrading(false);
    app.portal.put(BOB_ON_WEB, access("admin")).await.ok();
    assert_eq!(app.history(&web(), "bob"), "read admin");
    assert_eq!(
        column(
            &app.portal.get("/v1/controllers").await.ok()["items"],
            "version"
        ),
        newer
    );
}

#[tokio::test]
async fn an_address_that_never_answers_does_not_stop_the_next() {
    // If the addresses were tried in turn, the first would use up all the time for dialling.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut setup = Setup::new(Dialect::Juju36, "").await;
    setup.edit(
        "addresses = [",
        &format!("addresses = ['{}', ", silent.local_addr().unwrap()),
    );
    let app = setup.start().await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    assert_eq!(app.level(&web(), "bob"), "read");
}

#[tokio::test]
async fn a_socket_that_has_gone_silent_is_replaced() {
    let app = TestApp::with(Dialect::Juju36, "juju.timeout = '1s'").await;
    app.gateway().start_jobs();
    app.portal.get(WEB).await.ok();
    app.juju.set_hook(|call| {
        if call.is_login() {
            Fault::None
        } else {
            Fault::Hold
        }
    });
    app.portal.get(WEB).await.problem(503, "juju-unavailable");
    eventually("it logs in again", async || app.juju.counts().logins > 1).await;
    app.juju.clear_hook();
    app.portal.get(WEB).await.ok();
}

#[tokio::test]
async fn a_controller_that_cannot_be_used_says_why() {
    let stranger = Simulator::start(Dialect::Juju36).await.unwrap();
    for (fault, status, code, cause) in [
        ("password", 502, "juju-rights", "password"),
        ("rights", 502, "juju-rights", "has login"),
        ("version", 502, "juju-unsupported", "5.0.0"),
        ("ca", 503, "juju-unavailable", "CA does not vouch"),
    ] {
        let mut setup = Setup::new(Dialect::Juju4, "").await;
        let juju = setup.juju.clone();
        match fault {
            "password" => setup.edit(&juju.password(), "not-the-one"),
            "rights" => juju.set_level(&Place::Controller, USERNAME, None),
            "version" => juju.set_version("5.0.0"),
            _ => setup.edit(&juju.ca_cert(), &stranger.ca_cert()),
        }
        let detail = setup
            .start()
            .await
            .portal
            .put(BOB_ON_WEB, access("read"))
            .await
            .problem(status, code);
        assert!(
            detail.contains(cause) && !detail.contains("not-the-one"),
            "{detail}"
        );
        assert_eq!(juju.counts().calls, 0);
        assert_eq!(
            juju.counts().logins,
            usize::from(fault != "ca"),
            "no password for a stranger"
        );
    }
}
