//! The trial against the simulator, which can show what it stores and hides.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;

use super::bare::{Account, Connection, items, text};
use super::report::Report;
use super::trial;
use crate::support::*;

/// Every pair of levels on four targets, expiry and a disabled user on each, two offboardings, and
/// the clean-up of five users.
const STEPS: usize = (12 + 12 + 6 + 6) + 2 * 4 + 2 + 5;

struct Estate {
    juju: Simulator,
    places: Vec<Place>,
    variables: BTreeMap<&'static str, String>,
}

impl Estate {
    /// With one model beside the controller's, and no offer.
    async fn plain(release: &str) -> Self {
        let juju = Simulator::start_release(release).await.unwrap();
        juju.add_model("alice", "web");
        juju.set_level(&web(), "bob", Some("write"));
        let second = juju.add_address().await.unwrap();
        // As loosely written as the provider accepts them.
        let variables = BTreeMap::from([
            (
                "JUJU_CONTROLLER_ADDRESSES",
                format!("{}, {second}", juju.address()),
            ),
            ("JUJU_USERNAME", format!("{USERNAME}@local")),
            ("JUJU_PASSWORD", juju.password()),
            ("JUJU_CA_CERT", juju.ca_cert().replace('\n', "\r\n    ")),
        ]);
        let places = vec![
            Place::Controller,
            Place::cloud("aws"),
            Place::model("admin/controller"),
            web(),
        ];
        Self {
            juju,
            places,
            variables,
        }
    }

    async fn furnished(release: &str) -> Self {
        let mut estate = Self::plain(release).await;
        estate.juju.add_model("alice", "db");
        estate.juju.add_offer("alice/db.postgresql");
        estate.juju.set_level(&offer(), "bob", Some("consume"));
        estate.places.extend([Place::model("alice/db"), offer()]);
        estate
    }

    /// The users who exist, and every stored grant, those of removed users included.
    async fn contents(&self) -> (BTreeSet<String>, Vec<BTreeMap<String, String>>) {
        let account = Account::of(&self.juju);
        let (mut connection, _) = Connection::open(&account).await.unwrap();
        let everyone = json!({"entities": [], "include-disabled": true});
        let listed = connection
            .call("UserManager.UserInfo", everyone)
            .await
            .unwrap();
        let users = items(&listed["results"]).map(|item| text(&item["result"]["username"]).into());
        let grants = self.places.iter().map(|place| self.juju.levels(place));
        (users.collect(), grants.collect())
    }

    async fn trial(&self) -> Report<'static> {
        self.trial_with(|line| println!("{line}"), pending::<()>())
            .await
    }

    /// However the trial goes, it must leave everything as it was and change nobody else.
    async fn trial_with(
        &self,
        print: impl FnMut(&str) + 'static,
        interruption: impl Future,
    ) -> Report<'static> {
        let (before, mut report) = (self.contents().await, Report::new(print));
        let variables = |name: &str| self.variables.get(name).cloned();
        trial::run(&variables, &mut report, interruption).await;
        assert_eq!(self.contents().await, before);

        let (mut created, mut changed) = (BTreeSet::new(), BTreeSet::new());
        for call in self.juju.calls() {
            let (names, list, field) = match call.method.as_str() {
                "AddUser" => (&mut created, "users", "username"),
                "DisableUser" | "EnableUser" | "RemoveUser" => (&mut changed, "entities", "tag"),
                _ => (&mut changed, "changes", "user-tag"),
            };
            let named = items(&call.params[list]).map(|item| text(&item[field]));
            names.extend(named.map(|name| name.trim_start_matches("user-").to_owned()));
        }
        assert_eq!(changed, created);
        assert!(created.is_disjoint(&before.0), "{created:?}");
        report
    }

    /// Gives the fault to the second call of this method, which comes in the offer's turn.
    fn fault_half_way(&self, method: &'static str, fault: Fault) {
        let mut seen = 0;
        self.juju.set_hook(move |call| {
            seen += usize::from(call.method == method);
            match call.method == method && seen == 2 {
                true => fault.clone(),
                false => Fault::None,
            }
        });
    }
}

#[track_caller]
fn assert_lines(lines: &[String], parts: &[&str]) {
    let agree = lines
        .iter()
        .zip(parts)
        .all(|(line, part)| line.contains(part));
    assert!(agree && lines.len() == parts.len(), "{lines:#?}");
}

macro_rules! on_each_release {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            on_each_release!(@ $name, juju_2_9_57 "2.9.57", juju_3_6_3 "3.6.3", juju_3_6_20 "3.6.20", juju_4_0_8 "4.0.8");
        }
    )+};
    (@ $name:ident, $($test:ident $release:literal),+) => {$(
        #[tokio::test]
        async fn $test() {
            super::$name(super::Estate::furnished($release).await).await;
        }
    )+};
}

on_each_release!(every_step_passes, a_panic_half_way_leaves_nothing);

async fn every_step_passes(estate: Estate) {
    let report = estate.trial().await;
    assert_lines(&report.failed, &[]);
    assert_lines(&report.skipped, &[]);
    assert_eq!(report.passed, STEPS);
}

/// The user is then disabled and holds a grant on the offer, which is the hardest case to clear.
async fn a_panic_half_way_leaves_nothing(estate: Estate) {
    let (message, code) = ("out of order".into(), String::new());
    estate.fault_half_way("EnableUser", Fault::Fail { message, code });
    let print = |line: &str| assert!(!line.contains("out of order"), "a forced panic");
    let report = estate.trial_with(print, pending::<()>()).await;
    assert_lines(&report.failed, &["out of order", "a step panicked"]);
}

#[tokio::test]
async fn a_connection_lost_while_a_user_is_created_leaves_nothing() {
    let estate = Estate::furnished("3.6.20").await;
    estate.fault_half_way("AddUser", Fault::HangUpAfter);
    assert_lines(
        &estate.trial().await.failed,
        &["ended early: UserManager.AddUser"],
    );
}

#[tokio::test]
async fn an_interruption_leaves_nothing() {
    let estate = Estate::furnished("3.6.20").await;
    estate.fault_half_way("EnableUser", Fault::Hold);
    let stuck = eventually("the trial is stuck", async || estate.juju.held() == 1);
    let report = estate.trial_with(|line| println!("{line}"), stuck).await;
    assert_lines(&report.failed, &["it was interrupted"]);
}

#[tokio::test]
async fn a_level_that_juju_does_not_hold_fails_its_step() {
    let estate = Estate::plain("3.6.20").await;
    let juju = estate.juju.clone();
    // The gateway reads a lowering back and mends it, so the mending must miss too.
    let has_missed = std::sync::atomic::AtomicBool::new(false);
    estate.juju.on_change(move |place, user, before, after| {
        let is_lowering = before == Some("admin");
        if after == Some("write")
            && (has_missed.swap(is_lowering, std::sync::atomic::Ordering::SeqCst) || is_lowering)
        {
            juju.set_level(place, user, Some("read"));
        }
    });
    let report = estate.trial().await;
    estate.juju.on_change(|_, _, _, _| {});
    let wrong =
        "model alice/web: admin to write: Juju holds read on the model alice/web, not write";
    assert!(
        report.failed.iter().any(|line| line == wrong),
        "{:#?}",
        report.failed
    );
}

#[tokio::test]
async fn a_kind_that_is_missing_or_out_of_reach_is_skipped_with_the_reason() {
    let estate = Estate::plain("4.0.8").await;
    for model in [web(), Place::model("admin/controller")] {
        estate.juju.set_level(&model, USERNAME, None);
    }
    let report = estate.trial().await;
    assert_lines(&report.failed, &[]);
    assert_lines(
        &report.skipped,
        &["permission not found", "offer: the controller has no offer"],
    );
}

#[tokio::test]
async fn an_account_that_cannot_create_users_skips_every_kind() {
    let mut estate = Estate::furnished("3.6.20").await;
    estate.variables.insert("JUJU_USERNAME", "alice".into());
    let report = estate.trial().await;
    assert_lines(&report.skipped, &["only a superuser"; 4]);
    assert_eq!(report.passed, 0);
}

#[tokio::test]
async fn named_targets_are_the_only_ones_tried() {
    let mut estate = Estate::furnished("3.6.20").await;
    estate.variables.extend([
        ("TRIAL_MODEL", "alice/web".into()),
        ("TRIAL_OFFER", "alice/db.postgresql".into()),
        ("TRIAL_CLOUD", "mistyped".into()),
    ]);
    let (moves, moved) = std::sync::mpsc::channel();
    estate
        .juju
        .on_change(move |place, _, _, _| _ = moves.send(place.clone()));
    assert_lines(
        &estate.trial().await.failed,
        &["the controller has no cloud mistyped"],
    );
    let expected = BTreeSet::from([web(), offer(), Place::Controller]);
    assert_eq!(BTreeSet::from_iter(moved.try_iter()), expected);
}

#[tokio::test]
async fn on_jaas_it_skips_by_name_what_jaas_lacks_and_leaves_nothing() {
    let jaas = crate::backends::setup(Dialect::Jaas, "").await.juju;
    let variables = BTreeMap::from([
        ("JUJU_CONTROLLER_ADDRESSES", jaas.endpoint()),
        ("JUJU_CLIENT_ID", USERNAME.into()),
        ("JUJU_CLIENT_SECRET", jaas.password()),
        ("JUJU_CA_CERT", jaas.ca_cert()),
    ]);
    let (before, mut report) = (jaas.tuples(), Report::new(|line| println!("{line}")));
    trial::run(
        &|name| variables.get(name).cloned(),
        &mut report,
        pending::<()>(),
    )
    .await;
    assert_lines(&report.failed, &[]);
    assert_lines(
        &report.skipped,
        &["to and from login", "back to login", "is disabled"],
    );
    assert_eq!(
        (report.passed, jaas.tuples()),
        ((12 + 12 + 6 + 2) + 3 + 2 + 4, before)
    );
}
