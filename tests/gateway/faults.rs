//! Lost sockets, time-outs, late arrivals, crashes and a failing ledger.

use std::time::Duration;

use crate::support::*;

on_both_dialects!(
    a_lost_socket_is_followed_by_a_read_and_never_a_blind_resend,
    a_claim_while_juju_is_down_changes_nothing_then_or_later,
    a_release_while_juju_is_down_is_finished_after_a_restart,
    a_raise_that_lands_after_its_release_is_lowered,
    a_late_revoke_that_raises_is_lowered,
    a_raise_refused_after_a_202_brings_back_the_earlier_claim,
    a_crash_during_an_undo_is_finished_after_the_restart,
    a_retryable_error_is_retried,
    a_failing_ledger_sends_nothing_to_juju,
    a_ledger_that_fails_after_the_send_leaves_the_grant_ours,
    work_goes_on_when_the_client_hangs_up,
);

const MODIFY: &str = "ModifyModelAccess";

/// Leaves a raise to `admin` pending, with its call held in Juju.
async fn time_out_a_raise(app: &mut TestApp) {
    app.setup.settings.insert_str(0, "juju.timeout = '1s'\n");
    app.restart().await;
    app.juju.fault_next(MODIFY, Fault::Hold);
    let pending = app
        .portal
        .put(BOB_ON_WEB, access("admin"))
        .await
        .expect(202);
    assert_eq!(
        (&pending["state"], &pending["pending"]["access"]),
        (&json!("pending"), &json!("admin"))
    );
}

async fn a_lost_socket_is_followed_by_a_read_and_never_a_blind_resend(app: TestApp) {
    for (fault, writes) in [(Fault::HangUpAfter, 2), (Fault::HangUpBefore, 4)] {
        app.juju.clear_calls();
        app.juju.fault_next(MODIFY, fault.clone());
        let made = app.portal.put(BOB_ON_WEB, access("write")).await.created();
        assert_eq!(
            (&made["outside_access"], column(&made["changes"], "after")),
            (&Value::Null, "write".into())
        );
        app.juju.fault_next(MODIFY, fault);
        app.portal.delete(BOB_ON_WEB).await.ok();
        assert_eq!(app.juju.counts().writes, writes);
    }
    assert_eq!(app.history(&web(), "bob"), "write - write -");
}

async fn a_claim_while_juju_is_down_changes_nothing_then_or_later(app: TestApp) {
    app.portal.get(WEB).await.ok();
    app.juju.set_down(true);
    for path in [BOB_ON_WEB, BOB_ON_OFFER] {
        let refused = app.portal.put(path, access("read")).await;
        refused.problem(503, "juju-unavailable");
        assert!(refused.header("retry-after").parse::<u32>().is_ok());
    }
    app.anonymous.get("/readyz").await.ok();
    app.juju.set_down(false);
    app.after(60).await;
    assert_eq!(
        (app.juju.counts().writes, app.actions("").await),
        (0, String::new())
    );
}

async fn a_release_while_juju_is_down_is_finished_after_a_restart(mut app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("write")).await.created();
    app.juju.set_down(true);
    app.restart().await;
    let pending = app.portal.delete(BOB_ON_WEB).await.expect(202);
    assert!(
        pending["pending"]["last_error"]
            .as_str()
            .unwrap()
            .contains("cannot be reached")
    );
    assert_eq!(
        column(&app.portal.all("/v1/grants?state=pending").await, "user"),
        "bob"
    );
    app.restart().await;
    app.gateway().start_jobs();
    app.juju.set_down(false);
    eventually("bob is released", async || app.level(&web(), "bob") == "-").await;
}

async fn a_raise_that_lands_after_its_release_is_lowered(mut app: TestApp) {
    time_out_a_raise(&mut app).await;
    app.portal.delete(BOB_ON_WEB).await.ok();
    app.after(300).await;
    app.juju.release_held();
    app.restart().await;
    app.after(3).await;
    assert_eq!(app.history(&web(), "bob"), "admin -");

    app.after(600).await;
    app.juju.set_level(&web(), "bob", Some("admin"));
    app.scan().await;
    app.after(60).await;
    assert_eq!(
        app.level(&web(), "bob"),
        "admin",
        "after the window it is outside access"
    );
}

async fn a_late_revoke_that_raises_is_lowered(app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("admin")).await.created();
    app.juju.fault_next(MODIFY, Fault::HangUpAndHold);
    app.portal.put(BOB_ON_WEB, access("write")).await.ok();
    app.portal.put(BOB_ON_WEB, access("read")).await.ok();
    app.juju.release_held();
    app.after(3).await;
    assert_eq!(app.history(&web(), "bob"), "admin write read write read");
}

async fn a_raise_refused_after_a_202_brings_back_the_earlier_claim(mut app: TestApp) {
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    time_out_a_raise(&mut app).await;
    app.juju.discard_held();
    app.juju.fault_next(MODIFY, refusing(&[0], ""));
    app.after(5).await;
    let grant = app.portal.get(BOB_ON_WEB).await.ok();
    assert_eq!(
        (&grant["access"], &grant["state"]),
        (&json!("read"), &json!("in_sync"))
    );
    assert_eq!(
        app.actions("user=bob").await,
        "claimed raised claimed refused"
    );
    assert_eq!(app.history(&web(), "bob"), "read");
}

async fn a_crash_during_an_undo_is_finished_after_the_restart(mut app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    let crash = app.gateway().kill_switch();
    app.juju.set_hook(
        move |call| match call.params["changes"][0]["action"] == "revoke" {
            true => {
                crash.cancel();
                Fault::HangUpBefore
            }
            false => Fault::None,
        },
    );
    assert_eq!(
        app.portal
            .put(WEB_POLICY, policy(&[("admin", "bob nobody")]))
            .await
            .status,
        500
    );
    app.juju.clear_hook();
    assert_eq!(app.level(&web(), "bob"), "admin");
    app.restart().await;
    app.after(5).await;
    assert_eq!(app.history(&web(), "bob"), "admin read");
    app.portal.get(WEB_POLICY).await.problem(404, "not-claimed");
}

async fn a_retryable_error_is_retried(app: TestApp) {
    app.juju
        .fault_next(MODIFY, refusing(&[0], "excessive contention"));
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.fault_next(MODIFY, refusing(&[0], ""));
    assert!(
        app.portal
            .put(BOB_ON_WEB, access("write"))
            .await
            .problem(422, "juju-refused")
            .contains("not today")
    );
    assert_eq!(app.history(&web(), "bob"), "read");
}

#[tokio::test]
async fn retries_grow_apart_to_half_a_minute() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.juju.set_hook(|call| {
        if call.is_write() {
            refusing(&[0], "")
        } else {
            Fault::None
        }
    });
    app.portal.delete(BOB_ON_WEB).await.expect(202);
    let mut gaps = Vec::new();
    for _ in 0..8 {
        let (writes, since) = (app.juju.counts().writes, app.clock.now());
        while app.juju.counts().writes == writes {
            app.after(1).await;
        }
        gaps.push((app.clock.now() - since).num_seconds());
    }
    assert!(
        gaps[0] < gaps[4] && gaps[5..].iter().all(|gap| (14..=35).contains(gap)),
        "{gaps:?}"
    );
    app.juju.clear_hook();
    app.after(30).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

async fn a_failing_ledger_sends_nothing_to_juju(app: TestApp) {
    app.setup.database.fail_commits(true).await;
    app.portal
        .put(BOB_ON_WEB, access("read"))
        .await
        .problem(503, "ledger-unavailable");
    app.admin
        .act("/v1/users/bob/offboard")
        .await
        .problem(503, "ledger-unavailable");
    app.setup.database.fail_commits(false).await;
    app.after(60).await;
    assert_eq!(
        (
            app.juju.counts().writes,
            app.setup.database.count("claims").await
        ),
        (0, 0)
    );
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
}

#[tokio::test]
async fn a_locked_ledger_is_not_ready_and_sends_nothing() {
    use sqlx::Connection;
    let app = TestApp::start(Dialect::Juju36).await;
    let lock = match app.setup.database.is_postgres() {
        true => "BEGIN; LOCK TABLE counters IN EXCLUSIVE MODE",
        false => "BEGIN IMMEDIATE",
    };
    let mut intruder = app.setup.database.connect().await;
    let locked = intruder.begin_with(lock).await.unwrap();
    app.portal
        .put(BOB_ON_WEB, access("read"))
        .await
        .problem(503, "ledger-unavailable");
    app.anonymous
        .get("/readyz")
        .await
        .problem(503, "ledger-unavailable");
    app.anonymous.get("/healthz").await.ok();
    locked.rollback().await.unwrap();
    app.anonymous.get("/readyz").await.ok();
    assert_eq!(app.juju.counts().writes, 0);
}

async fn a_ledger_that_fails_after_the_send_leaves_the_grant_ours(app: TestApp) {
    app.juju.fault_next(MODIFY, Fault::Hold);
    let breaking = async {
        eventually("the grant is in flight", async || app.juju.held() == 1).await;
        app.setup.database.fail_commits(true).await;
        app.juju.release_held();
    };
    let (answer, ()) = tokio::join!(app.portal.put(BOB_ON_WEB, access("write")), breaking);
    assert_eq!(answer.expect(202)["state"], "pending");
    app.setup.database.fail_commits(false).await;
    app.after(5).await;
    assert_eq!(app.actions("user=bob").await, "claimed raised");
    app.portal.delete(BOB_ON_WEB).await.ok();
    assert_eq!(app.history(&web(), "bob"), "write -");
}

async fn work_goes_on_when_the_client_hangs_up(app: TestApp) {
    app.portal
        .put(WEB_POLICY, policy(&[("read", "bob")]))
        .await
        .ok();
    app.juju.fault_next(MODIFY, Fault::Hold);
    tokio::select! {
        _ = app.portal.put(WEB_POLICY, policy(&[("read", "carol")])) => unreachable!(),
        () = eventually("the raise is in flight", async || app.juju.held() == 1) => {}
    }
    tokio::time::sleep(Duration::from_millis(50)).await;
    app.juju.release_held();
    eventually("the lowering follows", async || {
        app.level(&web(), "bob") == "-"
    })
    .await;
}

#[tokio::test]
async fn a_grant_that_juju_applied_as_the_process_was_killed_is_still_ours() {
    let setup = Setup::new(Dialect::Juju36, "juju.timeout = '2s'").await;
    setup.juju.set_level(&web(), "bob", Some("read"));
    setup.juju.fault_next(MODIFY, Fault::Hold);
    let mut gateway = setup.serve().await;
    let killing = async {
        eventually("the grant is in flight", async || setup.juju.held() == 1).await;
        gateway.signal("KILL");
    };
    let (answer, ()) = tokio::join!(
        gateway
            .client
            .attempt("PUT", BOB_ON_WEB, access("admin").to_string()),
        killing
    );
    assert!(answer.is_err() && !gateway.ended().await.success());
    setup.juju.release_held();
    assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "admin");

    let gateway = setup.serve().await;
    let settled = async || gateway.client.get(BOB_ON_WEB).await.ok()["state"] == "in_sync";
    eventually("the job finishes the grant", settled).await;
    assert_eq!(
        gateway.client.delete(BOB_ON_WEB).await.ok()["outside_access"],
        "read"
    );
    assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "read");
}
