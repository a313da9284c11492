//! Setting the clock moves a claim's end, and no length of time.

use chrono::TimeDelta;

use super::*;

const HOUR: TimeDelta = TimeDelta::hours(1);

/// bob's `admin` is released, and Juju has put the revoke off.
async fn put_off() -> TestApp {
    let app = start("3.6.20").await;
    app.admin.put(BOB_ON_WEB, access("admin")).await.created();
    app.juju.set_hook(|call| match call.is_write() {
        true => Fault::Fail {
            message: "try again".into(),
            code: "try again".into(),
        },
        false => Fault::None,
    });
    app.admin.delete(BOB_ON_WEB).await.expect(202);
    app.juju.clear_hook();
    app
}

/// A raise of bob's is on its way, and its claim is released.
async fn watching() -> TestApp {
    let app = start("3.6.20").await;
    app.juju
        .fault_next("ModifyModelAccess", Fault::HangUpAndHold);
    app.admin.put(BOB_ON_WEB, access("admin")).await.created();
    app.admin.delete(BOB_ON_WEB).await.ok();
    app
}

async fn land_late(app: &TestApp) {
    app.after(3).await;
    app.juju.release_held();
    assert_eq!(app.level(&web(), "bob"), "admin");
    app.after(3).await;
}

#[tokio::test]
async fn a_retry_comes_though_the_clock_was_set_back() {
    for while_stopped in [false, true] {
        let mut app = put_off().await;
        app.clock.jump(-HOUR);
        if while_stopped {
            app.restart().await;
        }
        app.after(2).await;
        assert_eq!(app.level(&web(), "bob"), "-");
    }
}

#[tokio::test]
async fn a_watch_goes_on_though_the_clock_was_set_forward() {
    let app = watching().await;
    app.clock.jump(HOUR);
    land_late(&app).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_watch_goes_on_after_a_restart_that_follows_the_jump() {
    let mut app = watching().await;
    app.gateway().start_jobs();
    app.clock.jump(HOUR);
    let database = &app.setup.database;
    let is_noted = async || database.count("counters WHERE name = 'clock_jumps'").await == 1;
    eventually("the jump is noted", is_noted).await;
    app.restart().await;
    land_late(&app).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_watch_ends_in_time_though_the_clock_was_set_back() {
    let app = watching().await;
    app.juju.discard_held();
    app.clock.jump(-HOUR);
    app.after(700).await;
    app.juju.set_level(&web(), "bob", Some("write"));
    retries(&app).await;
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_change_is_not_stuck_because_the_clock_was_set_forward() {
    let app = put_off().await;
    let abandon = format!("{BOB_ON_WEB}/abandon?reason=stuck");
    app.clock.jump(HOUR);
    app.admin.act(&abandon).await.problem(409, "not-stuck");
    app.after(2).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_claims_end_follows_the_clock() {
    let app = start("3.6.20").await;
    lend(&app, &[Target::web()]).await.ok();
    app.clock.jump(-HOUR);
    app.after(3601).await;
    assert_eq!(app.level(&web(), "bob"), "admin");
    app.clock.jump(HOUR);
    app.after(0).await;
    assert_eq!(app.level(&web(), "bob"), "-");
}
