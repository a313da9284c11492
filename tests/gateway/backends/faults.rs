//! Lost answers, late arrivals and outages.

use super::*;
use crate::support::cases::*;

on_every_backend!(
    no_fault_in_a_raise_leaves_access_behind,
    no_fault_in_a_lowering_takes_too_much_or_too_little,
    a_raise_that_lands_after_its_release_is_lowered,
    a_lowering_that_lands_after_a_new_claim_is_mended,
    a_release_is_accepted_while_the_controller_is_down,
);

fn passing_faults() -> Vec<Fault> {
    let (message, code) = ("try again".to_owned(), "try again".to_owned());
    vec![
        Fault::HangUpBefore,
        Fault::HangUpAfter,
        failure(&message, &code),
        Fault::FailAfter { message, code },
    ]
}

async fn no_fault_in_a_raise_leaves_access_behind(app: TestApp) {
    for (index, fault) in passing_faults().into_iter().enumerate() {
        let user = format!("user{index}@example.com");
        shop().set_by_hand(&app, &user, "read");
        fault_write(&app, 0, fault);
        Route::Grant.claim(&app, &[&shop()], &user, "admin").await;
        Route::Grant.finish(&app, &[&shop()], &user).await;
        assert_eq!(app.history(&shop().place, &user), "admin read");
    }
}

/// On JAAS it takes two writes, and either can meet the fault.
async fn no_fault_in_a_lowering_takes_too_much_or_too_little(app: TestApp) {
    for (index, fault) in passing_faults().into_iter().enumerate() {
        for skipped in 0..2 {
            let user = format!("user{index}{skipped}@example.com");
            Route::Grant.claim(&app, &[&shop()], &user, "admin").await;
            fault_write(&app, skipped, fault.clone());
            Route::Grant.claim(&app, &[&shop()], &user, "write").await;
            app.juju.clear_hook();
            Route::Grant.finish(&app, &[&shop()], &user).await;
            assert_eq!(app.history(&shop().place, &user), "admin write -");
        }
    }
}

async fn a_raise_that_lands_after_its_release_is_lowered(app: TestApp) {
    fault_write(&app, 0, Fault::HangUpAndHold);
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    Route::Grant.finish(&app, &[&shop()], BOB).await;
    app.juju.release_held();
    assert_eq!(shop().level(&app, BOB), "write");
    retries(&app).await;
    assert_eq!(shop().level(&app, BOB), "-");
}

async fn a_lowering_that_lands_after_a_new_claim_is_mended(app: TestApp) {
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    fault_write(&app, 0, Fault::HangUpAndHold);
    Route::Grant.finish(&app, &[&shop()], BOB).await;
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    app.juju.release_held();
    assert_eq!(shop().level(&app, BOB), "-");
    retries(&app).await;
    assert_eq!(shop().level(&app, BOB), "write");
}

async fn a_release_is_accepted_while_the_controller_is_down(mut app: TestApp) {
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    app.juju.set_down(true);
    app.admin
        .put(&shop().grant(CAROL), access("read"))
        .await
        .problem(503, "juju-unavailable");
    app.admin.delete(&shop().grant(BOB)).await.expect(202);
    app.restart().await;
    app.juju.set_down(false);
    retries(&app).await;
    assert_eq!(
        [BOB, CAROL].map(|user| shop().level(&app, user)),
        ["-", "-"]
    );
}
