//! Requests while Juju is down, and through crashes.

use super::*;

/// bob's request for write is granted, and Juju keeps putting its raise off.
async fn with_a_stuck_raise() -> (TestApp, String) {
    let app = entitled(Dialect::Juju36).await;
    let request = ask(&app, "write").await;
    crate::proof::jam(&app, "grant", "bob");
    decide(&app, "dave", &request, "approve").await.expect(202);
    (app, request)
}

#[tokio::test]
async fn while_juju_is_down_an_approval_waits_and_a_withdrawal_does_not() {
    let app = entitled(Dialect::Juju36).await;
    let request = ask(&app, "write").await;
    app.juju.set_down(true);
    decide(&app, "dave", &request, "approve")
        .await
        .problem(503, "juju-unavailable");
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(outcome(&app, &request).await, "waiting -");
    decide(&app, "dave", &request, "approve").await.ok();

    app.juju.set_down(true);
    assert_eq!(
        decide(&app, "bob", &request, "withdraw").await.expect(202)["pending"],
        true
    );
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(outcome(&app, &request).await, "withdrawn -");
    assert_eq!(app.admin.get(&request).await.ok()["pending"], false);
}

#[tokio::test]
async fn an_abandoned_raise_does_not_pass_for_access() {
    let (app, request) = with_a_stuck_raise().await;
    let standings = async || {
        let bob = person(&app, "bob");
        let again = bob.post(REQUESTS, asking("write", "alice/web")).await;
        [again.ok(), bob.get(&request).await.ok()]
            .map(|one| ["pending", "abandoned"].map(|field| one[field] == true))
    };
    assert_eq!(standings().await, [[true, false]; 2]);
    app.after(700).await;
    let abandon = format!("{BOB_ON_WEB}/abandon?reason=OPS-7");
    app.admin.act(&abandon).await.ok();
    assert_eq!(outcome(&app, &request).await, "granted -");
    assert_eq!(standings().await, [[true, true]; 2]);
    let (succeeded, text) = terminal::run(&app, "bob", terminal::ASK).await;
    assert!(!succeeded && text.contains("stopped the retries"), "{text}");
}

#[tokio::test]
async fn a_request_lags_by_its_own_level_whoever_elses_work_is_on_the_grant() {
    for (held, portals, lags) in [(None, "read", true), (Some("write"), "admin", false)] {
        let app = entitled(Dialect::Juju36).await;
        app.juju.set_level(&web(), "bob", held);
        let request = ask(&app, "write").await;
        crate::proof::jam(&app, "grant", "bob");
        let approve = async || decide(&app, "dave", &request, "approve").await;
        let claim = async || app.portal.put(BOB_ON_WEB, access(portals)).await;
        match lags {
            true => _ = (approve().await, claim().await),
            false => _ = (claim().await, approve().await),
        }
        assert_eq!(app.admin.get(&request).await.ok()["pending"], lags);
        app.after(700).await;
        let abandon = format!("{BOB_ON_WEB}/abandon?reason=OPS-7");
        app.admin.act(&abandon).await.ok();
        assert_eq!(app.admin.get(&request).await.ok()["abandoned"], lags);
        let level = held.unwrap_or("-");
        assert_eq!(outcome(&app, &request).await, format!("granted {level}"));
    }
}

#[tokio::test]
async fn a_raise_whose_target_has_gone_never_passes_for_done() {
    let (app, request) = with_a_stuck_raise().await;
    app.juju.destroy(&web());
    app.scan().await;
    let shown = app.admin.get(&request).await.ok();
    assert!(
        shown["state"] != "granted" || shown["pending"] == true,
        "{shown}"
    );
}

#[tokio::test]
async fn a_crash_at_any_call_leaves_it_waiting_with_no_claim_or_granted_with_one() {
    let mut seen = std::collections::BTreeSet::new();
    for (number, fault) in each(&[1, 2, 3, 4], &[&Fault::HangUpBefore, &Fault::HangUpAfter]) {
        let mut app = entitled(Dialect::Juju36).await;
        let request = ask(&app, "write").await;
        let (crash, fault, mut calls) = (app.gateway().kill_switch(), fault.clone(), 0);
        app.juju.set_hook(move |_| {
            calls += 1;
            if calls < number {
                return Fault::None;
            }
            crash.cancel();
            fault.clone()
        });
        _ = person(&app, "dave")
            .attempt("POST", &format!("{request}/approve"), "")
            .await;
        app.juju.clear_hook();
        app.restart().await;
        let claims = count_claims(&app.admin, &request).await;
        seen.insert(format!("{} {claims}", state(&app.admin, &request).await));
        retries(&app).await;
        assert_eq!(
            outcome(&app, &request).await,
            ["waiting -", "granted write"][claims]
        );
        app.after(3601).await;
        assert_eq!(app.level(&web(), "bob"), "-");
    }
    assert_eq!(Vec::from_iter(seen), ["granted 1", "waiting 0"]);
}
