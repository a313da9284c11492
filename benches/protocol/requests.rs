//! The rows about access on request, and about webhooks.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::time::sleep;

use crate::background::with_models;
use crate::client::Client;
use crate::rig::{Rig, Setup, median, milliseconds, names, report};
use crate::support::installation::THIS_BUILD;

const SAMPLES: usize = 200;
const ENTITLEMENT: &str = "
entitlements = [{ name = 'on-call', targets = ['model~prod~admin~asked*'], levels = ['read'], \
max_ttl = '4h', requesters = { users = ['user0'] }, approvers = { users = ['user1'] } }]";

fn settings_file(rig: &Rig) -> PathBuf {
    rig.installation.folder.path().join("gateway.toml")
}

/// With the requester role, and that Juju name.
fn person(rig: &Rig, user: &str) -> Client {
    let mut command = Command::new(THIS_BUILD);
    command.env_clear().arg("--config").arg(settings_file(rig));
    command.args(format!("token --role requester --subject {user} --as {user}").split(' '));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut client = Client::new(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    client.base.clone_from(&rig.client.base);
    client
}

/// Every sample has a model of its own, so that all start alike.
async fn approvals(has_costs: bool) {
    let mut setup = Setup::new(2);
    setup.settings += ENTITLEMENT;
    let (mut rig, user) = (setup.build().await, names("user", 1));
    let (asked, direct) = (rig.models("asked", SAMPLES), rig.models("direct", SAMPLES));
    rig.start().await;
    rig.warm_up().await;
    let (requester, approver) = (person(&rig, "user0"), person(&rig, "user1"));
    if has_costs {
        rig.charge();
    }
    let terms = json!({"access": "read", "ttl": "1h", "reason": "INC-7"});
    let (mut approving, mut granting) = (Vec::new(), Vec::new());
    for (asked, direct) in asked.iter().zip(&direct) {
        let mut body = terms.clone();
        body["target"] = json!(asked.id);
        let (status, text) = requester.attempt(Method::POST, "/v1/requests", &body).await;
        assert_eq!(status, 201, "{text}");
        assert_eq!(rig.holding(&asked.place, &user, None), 1);
        let request: Value = text.parse().unwrap();

        let path = format!("/v1/requests/{}/approve", request["id"].as_str().unwrap());
        let approval = async {
            let (status, text) = approver.attempt(Method::POST, &path, &Value::Null).await;
            assert_eq!(status, 200, "{text}");
        };
        approving.push(milliseconds(approval).await);
        rig.require_readers(asked, &user);

        let path = format!("/v1/grants/{}~user0", direct.id);
        granting.push(milliseconds(rig.call(Method::PUT, &path, &terms)).await);
        rig.require_readers(direct, &user);
    }
    let (approval, grant) = (median(approving), median(granting));
    let costs = match has_costs {
        true => "the invented costs",
        false => "no delay",
    };
    report(
        &format!("an approval that grants, with {costs}"),
        format!(
            "{approval:.1} ms against {grant:.1} ms for a direct grant, {:.2} times",
            approval / grant
        ),
        "at most 1.25 times",
        approval <= 1.25 * grant,
    );
}

pub async fn approval() {
    approvals(true).await;
    approvals(false).await;
}

/// The most that a new process holds in its first seconds, when retries are most frequent.
async fn memory_after_a_start(rig: &mut Rig, settings: &str, is_behind: bool) -> f64 {
    std::fs::write(settings_file(rig), settings).unwrap();
    rig.start().await;
    let mut most = 0.0_f64;
    for _ in 0..5 {
        sleep(Duration::from_secs(1)).await;
        let metrics = rig.call(Method::GET, "/metrics", &Value::Null).await;
        let gauge = r#"jag_webhook_delay_seconds{webhook="dead"} "#;
        let delay = metrics.lines().find_map(|line| line.strip_prefix(gauge));
        assert_eq!(delay.is_some_and(|delay| delay != "0"), is_behind);
        most = most.max(rig.memory("VmRSS"));
    }
    most
}

/// Making the records takes memory too, so it compares restarts on one ledger.
pub async fn dead_receiver() {
    // It never listens, so the port refuses connections and nothing else can take it.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let webhook = format!(
        "\nwebhooks = [{{ name = 'dead', url = 'http://{}', secret = 'whsec_{}', actions = '*' }}]",
        closed.local_addr().unwrap(),
        "A".repeat(32)
    );
    // A webhook starts at the newest record, so it is there before the first.
    let mut setup = Setup::new(100);
    setup.settings += &webhook;
    let (mut rig, models) = with_models(setup, 500).await;
    let users = names("user", 100);
    for models in models.chunks(50) {
        let targets = Vec::from_iter(models.iter().map(|model| &model.id));
        let body = json!({"grant": [{"targets": targets, "users": users, "access": "read"}]});
        rig.call(Method::POST, "/v1/changes", &body).await;
    }
    let records = rig.client.list("/v1/audit?limit=1000").await.unwrap().len();
    assert!(records >= 100_000, "only {records} records");

    // This scan records the owners, so that all later starts are alike.
    rig.start().await;
    let settings = std::fs::read_to_string(settings_file(&rig)).unwrap();
    let plain = settings.replace(&webhook, "");
    let (mut with, mut without) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        with.push(memory_after_a_start(&mut rig, &settings, true).await);
        without.push(memory_after_a_start(&mut rig, &plain, false).await);
    }
    models
        .iter()
        .for_each(|model| rig.require_readers(model, &users));
    let (with, without) = (median(with), median(without));
    report(
        &format!("a dead receiver with {records} records behind it"),
        format!("{with:.1} MiB against {without:.1} with no webhook"),
        "under 10 MiB more",
        with - without < 10.0,
    );
}
