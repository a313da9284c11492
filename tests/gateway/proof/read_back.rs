//! Juju's "done" is not the new level: a lowering is read back before the answer.

use std::time::Duration;

use super::*;

fn store_instead(app: &TestApp, target: &Target, level: Option<&str>) {
    let fault = Fault::StoreInstead {
        index: 0,
        level: level.map(str::to_owned),
    };
    app.juju.fault_next(target.write_method(), fault);
}

/// Ends a claim whose first revoke leaves `left`.
async fn assert_ends_with_nothing(app: &TestApp, route: Route, target: &Target, left: &str) {
    route.claim(app, &[target], "bob", target.highest()).await;
    store_instead(app, target, Some(left));
    let answers = route.end(app, &[target], "bob").await;
    if target.level(app, "bob") != "-" {
        assert!(
            answers.iter().all(|answer| answer.status == 202),
            "{answers:?}"
        );
        assert_eq!(target.state(app, "bob").await, "pending");
    }
    app.after(5).await;
    app.after(5).await;
    assert_eq!(target.level(app, "bob"), "-");
}

#[tokio::test]
async fn a_lowering_that_stops_short_goes_on_and_is_pending_until_it_is_right() {
    for release in BOTH {
        let app = start(release).await;
        for &route in Route::ALL {
            assert_ends_with_nothing(&app, route, &Target::web(), "write").await;
        }
    }
}

#[tokio::test]
async fn a_lowering_that_changes_little_or_nothing_goes_on_for_every_kind_of_target() {
    for release in RELEASES {
        let app = start(release).await;
        for target in Target::of_each_kind() {
            // A controller grant starts at `login`, which only `revoke` ends.
            let route = if target.place == Place::Controller {
                Route::Revoke
            } else {
                Route::Grant
            };
            for left in [target.below_highest(), target.highest()] {
                assert_ends_with_nothing(&app, route, &target, left).await;
            }
        }
    }
}

#[tokio::test]
async fn a_scan_does_not_take_what_a_lowering_left_for_outside_access() {
    for release in BOTH {
        let (app, web) = (start_with(release, REPAIR).await, Target::web());
        web.give(&app, "bob", "admin").await;
        store_instead(&app, &web, Some("write"));
        Route::Grant.end(&app, &[&web], "bob").await;
        for _ in 0..10 {
            app.scan().await;
            app.after(1).await;
        }
        assert_eq!(web.level(&app, "bob"), "-");
    }
}

#[tokio::test]
async fn a_lowering_that_goes_too_far_is_mended_or_shown() {
    for release in BOTH {
        let app = start(release).await;
        for target in &Target::of_each_kind()[..3] {
            let level = target.below_highest();
            target.give(&app, "bob", "admin").await;
            store_instead(&app, target, None);
            accepted(app.admin.put(&target.grant("bob"), access(level)).await);
            let state = target.state(&app, "bob").await;
            let is_shown = matches!(&*state, "pending" | "drifted");
            assert!(target.level(&app, "bob") == level || is_shown, "{state}");
        }
    }
}

#[tokio::test]
async fn a_lowering_whose_read_back_fails_stays_pending() {
    let (app, web) = (start(V3).await, Target::web());
    web.give(&app, "bob", "admin").await;
    store_instead(&app, &web, Some("write"));
    let juju = app.juju.clone();
    app.juju
        .on_change(move |_, _, _, after| juju.break_model("alice/web", after == Some("write")));
    let answer = app.admin.delete(BOB_ON_WEB).await;
    assert!(
        answer.status == 202 || web.level(&app, "bob") == "-",
        "{}",
        answer.text
    );
    app.juju.break_model("alice/web", false);
    retries(&app).await;
    assert_eq!(web.level(&app, "bob"), "-");
}

#[tokio::test]
async fn a_lowering_is_read_back_before_the_answer() {
    for release in BOTH {
        let app = start(release).await;
        for target in Target::of_each_kind() {
            target.give(&app, "bob", target.highest()).await;
            app.juju.clear_calls();
            Route::Grant.finish(&app, &[&target], "bob").await;
            let last = app
                .juju
                .calls()
                .into_iter()
                .rfind(|call| !call.is_ping())
                .unwrap();
            assert_eq!((app.juju.counts().writes, last.is_write()), (1, false));
        }
    }
}

#[tokio::test]
async fn a_raise_of_one_grant_takes_two_round_trips() {
    for release in BOTH {
        let (app, web) = (start(release).await, Target::web());
        web.give(&app, "carol", "read").await;
        app.juju.set_hook(|call| {
            if call.is_ping() {
                Fault::None
            } else {
                Fault::Hold
            }
        });
        for level in ["read", "admin"] {
            let mut rounds = 0;
            // Calls that are sent together are answered together, and count once.
            let answering = async {
                loop {
                    eventually("a call arrives", async || app.juju.held() > 0).await;
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    rounds += 1;
                    app.juju.release_held();
                }
            };
            tokio::select! {
                () = web.give(&app, "bob", level) => {}
                () = answering => {}
            }
            assert_eq!(rounds, 2, "the raise to {level}");
        }
    }
}
