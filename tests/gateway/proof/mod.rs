//! An absence, an error or a bare success proves nothing. These tests judge the gateway by what the
//! controller holds in the end.

mod abandon;
mod answers;
mod consent;
mod disabled_users;
mod hidden_grants;
mod late_changes;
mod migration;
mod namesakes;
mod read_back;
mod record;
mod rights;
mod stuck_raises;
mod undoing;

use juju_access_gateway::simulator::Call;

use crate::support::cases::*;
use crate::support::*;

const V3: &str = "3.6.3";
const V4: &str = "4.0.8";
const BOTH: &[&str] = &[V3, V4];
const EVERYONE: &str = "everyone@external";
const REPAIR: &str = "drift.repair = true";
const DB_URL: &str = "alice/db.postgresql";

/// One for each request that makes a claim.
const CLAIMING: &[Route] = &[
    Route::Grant,
    Route::Policy,
    Route::UserSet,
    Route::Changes,
    Route::Expiry,
];

impl Target {
    fn write_method(&self) -> &'static str {
        match self.place {
            Place::Model(_) => "ModifyModelAccess",
            Place::Offer(_) => "ModifyOfferAccess",
            Place::Cloud(_) => "ModifyCloudAccess",
            Place::Controller => "ModifyControllerAccess",
        }
    }

    fn below_highest(&self) -> &'static str {
        match self.place {
            Place::Model(_) => "write",
            Place::Offer(_) => "consume",
            Place::Cloud(_) => "add-model",
            Place::Controller => "login",
        }
    }

    /// Makes a claim that must take effect at once.
    async fn give(&self, app: &TestApp, user: &str, level: &str) {
        Route::Grant.claim(app, &[self], user, level).await;
    }
}

/// Checks that the write was recorded, whether or not its work is done.
#[track_caller]
fn accepted(answer: Answer) -> Value {
    assert!(matches!(answer.status, 200..=202), "{}", answer.text);
    answer.json
}

#[track_caller]
fn assert_status(answer: &Answer, allowed: &[u16]) {
    assert!(
        allowed.contains(&answer.status),
        "{}: {}",
        answer.status,
        answer.text
    );
}

/// The indexes of a change's items that do this to the user.
fn items_for(call: &Call, action: &str, user: &str) -> Vec<usize> {
    let (items, tag) = (&call.params["changes"], format!("user-{user}"));
    let matches =
        |&index: &usize| items[index]["action"] == action && items[index]["user-tag"] == tag;
    (0..call.items()).filter(matches).collect()
}

/// Answers each `grant` or each `revoke` for the user with a passing error, until the hook is cleared.
pub fn jam(app: &TestApp, action: &'static str, user: &'static str) {
    app.juju
        .set_hook(move |call| match items_for(call, action, user) {
            indexes if indexes.is_empty() => Fault::None,
            indexes => Fault::RefuseItems {
                indexes,
                message: "state changing too quickly; try again soon".into(),
                code: "excessive contention".into(),
            },
        });
}

async fn scan_and_retry(app: &TestApp) {
    app.scan().await;
    retries(app).await;
}

async fn gauge(app: &TestApp, name: &str) -> u64 {
    let metrics = app.anonymous.get("/metrics").await.text;
    let mut values = metrics
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    values.next().unwrap_or_else(|| panic!("no gauge {name}"))
}

/// The audit records that match the query and have one of these actions.
async fn records(app: &TestApp, query: &str, actions: &[&str]) -> Value {
    let all = app.admin.all(&format!("/v1/audit?{query}")).await;
    let wanted = |record: &&Value| actions.iter().any(|action| record["action"] == *action);
    all.as_array()
        .unwrap()
        .iter()
        .filter(wanted)
        .cloned()
        .collect()
}
