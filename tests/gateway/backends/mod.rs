//! One suite for every backend. A test that does not hold on one names it, and says why.

/// Makes a test of each `async fn name(app: TestApp)` for each backend that is named.
macro_rules! on {
    (@one $name:ident, juju_3) => { on!(@test $name, juju_3, Juju36); };
    (@one $name:ident, juju_4) => { on!(@test $name, juju_4, Juju4); };
    (@one $name:ident, jaas) => { on!(@test $name, jaas, Jaas); };
    (@test $name:ident, $test:ident, $dialect:ident) => {
        #[tokio::test]
        async fn $test() {
            super::$name(crate::backends::start(crate::support::Dialect::$dialect).await).await;
        }
    };
    ($($backend:ident)and+, $reason:literal: $name:ident) => {
        #[doc = $reason]
        mod $name { $(on!(@one $name, $backend);)+ }
    };
}

macro_rules! on_every_backend {
    ($($name:ident),+ $(,)?) => {$(on!(juju_3 and juju_4 and jaas, "No exception.": $name);)+};
}

mod faults;
mod ownership;
mod routes;

use crate::support::cases::Target;
use crate::support::*;

pub const ALICE: &str = "alice@example.com";
pub const BOB: &str = "bob@example.com";
pub const CAROL: &str = "carol@example.com";
pub const EVERYONE: &str = "everyone@external";

pub fn shop() -> Target {
    Target::model("alice@example.com/shop")
}

pub fn mail() -> Target {
    Target::model("alice@example.com/mail")
}

pub fn catalogue() -> Target {
    Target::offer("alice@example.com/shop.catalogue")
}

/// Nobody has anything on it by default.
pub fn lab() -> Target {
    Target::cloud("lab")
}

pub fn of_each_kind() -> [Target; 4] {
    [shop(), catalogue(), lab(), Target::controller()]
}

/// With the targets above, on the controller `prod`.
pub async fn setup(dialect: Dialect, settings: &str) -> Setup {
    let setup = Setup::new(dialect, settings).await;
    if dialect == Dialect::Juju36 {
        setup.juju.set_version("3.6.20");
    }
    for model in ["shop", "mail"] {
        setup.juju.add_model(ALICE, model);
    }
    setup.juju.add_offer("alice@example.com/shop.catalogue");
    setup.juju.add_cloud("lab");
    setup
}

pub async fn start(dialect: Dialect) -> TestApp {
    setup(dialect, "").await.start().await
}

/// Gives the fault to the write after `skipped` others.
pub fn fault_write(app: &TestApp, skipped: usize, fault: Fault) {
    let mut writes = 0;
    app.juju.set_hook(move |call| {
        writes += usize::from(call.is_write());
        match call.is_write() && writes == skipped + 1 {
            true => fault.clone(),
            false => Fault::None,
        }
    });
}

/// Refuses every write that names this user.
pub fn refuse_for(app: &TestApp, user: &'static str) {
    app.juju.set_hook(move |call| {
        match call.is_write() && call.params.to_string().contains(user) {
            true => failure("out of order", ""),
            false => Fault::None,
        }
    });
}

pub fn failure(message: &str, code: &str) -> Fault {
    let (message, code) = (message.into(), code.into());
    Fault::Fail { message, code }
}

pub fn codes(answer: &Value) -> String {
    column(&answer["warnings"], "code")
}
