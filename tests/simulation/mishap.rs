//! One fault at one call to Juju, at which the gateway may also crash.

use fastrand::Rng;

use crate::run::{Verdict, name_of};
use crate::support::{Fault, TestApp};

#[derive(Clone, Debug)]
pub struct Mishap {
    /// At which call, counting only writes or all of them.
    number: usize,
    is_at_write: bool,
    fault: Fault,
    is_crash: bool,
}

/// Draws one, a third of the time.
pub fn mishap(rng: &mut Rng) -> Option<Mishap> {
    let (message, code) = ("database is locked".to_owned(), String::new());
    let failure = Fault::Fail { message, code };
    let fault = rng.choice([
        Fault::HangUpBefore,
        Fault::HangUpAfter,
        Fault::HangUpAfterItems(1),
        failure,
    ])?;
    let is_at_write = rng.bool();
    let mishap = Mishap {
        number: rng.usize(..if is_at_write { 2 } else { 8 }),
        is_at_write,
        fault,
        is_crash: rng.bool(),
    };
    (rng.usize(..3) == 0).then_some(mishap)
}

impl Mishap {
    /// It lies in wait until [`recover`].
    pub fn arrange(&self, app: &TestApp, verdict: &mut Verdict) {
        verdict.counted.push(name_of(&self.fault));
        let (mishap, crash, mut calls) = (self.clone(), app.gateway().kill_switch(), 0);
        app.juju.set_hook(move |call| {
            let counts = !call.is_login() && (call.is_write() || !mishap.is_at_write);
            calls += usize::from(counts);
            if !counts || calls != mishap.number + 1 {
                return Fault::None;
            }
            if mishap.is_crash {
                crash.cancel();
            }
            mishap.fault.clone()
        });
    }
}

/// Starts the gateway again, if it has crashed.
pub async fn recover(app: &mut TestApp, verdict: &mut Verdict) {
    app.juju.clear_hook();
    if app.gateway().kill_switch().is_cancelled() {
        verdict.counted.push("Crash".into());
        app.stop().await;
        app.juju.drop_connections();
        app.restart().await;
    }
}
