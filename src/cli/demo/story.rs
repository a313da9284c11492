//! What has happened by the time the demo is ready. All but the drift goes through the API.

use chrono::TimeDelta;
use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::remote::Remote;
use crate::gateway::Gateway;
use crate::runtime::Clock;
use crate::simulator::{Place, Simulator};

pub(super) const LENGTH: TimeDelta = TimeDelta::days(5);

pub(super) struct Cast {
    pub admin: Remote,
    pub grace: Remote,
    pub frank: Remote,
    pub heidi: Remote,
}

/// `clock` is the gateway's, set back by [`LENGTH`]. It is right again at the end.
pub(super) async fn play(
    cast: &Cast,
    juju: &Simulator,
    gateway: &Gateway,
    clock: &Clock,
) -> anyhow::Result<()> {
    let hours_ago = async |hours| {
        clock.advance((-clock.lead() - TimeDelta::hours(hours)).to_std()?);
        anyhow::Ok(gateway.scan_once().await?)
    };
    let Cast {
        admin,
        grace,
        frank,
        heidi,
    } = cast;
    gateway.scan_once().await?;
    hours_ago(108).await?;
    declare_teams(admin).await?;

    hours_ago(84).await?;
    let olivia = ["grants", "model~prod~alice~payments~olivia"];
    let terms = json!({"access": "admin", "ttl": "2d", "reason": "OPS-4: rotate the card keys"});
    call(admin, Method::PUT, &olivia, terms).await?;
    hours_ago(54).await?;
    let release = admin.request(Method::DELETE, &olivia, &[("reason", "OPS-4 is done")]);
    admin.send::<Value>(release).await?;

    hours_ago(40).await?;
    let dave = ["grants", "model~prod~alice~payments~dave"];
    let terms = json!({"access": "read", "ttl": "5d", "reason": "OPS-9: the quarterly review"});
    call(admin, Method::PUT, &dave, terms).await?;

    hours_ago(27).await?;
    let asked = ask(grace, "INC-3: the nightly load is stuck").await?;
    decide(frank, &asked, "approve", "Go ahead").await?;
    hours_ago(26).await?;
    decide(grace, &asked, "withdraw", "INC-3 is over").await?;

    juju.set_level(&Place::model("alice/payments"), "peggy", Some("read"));
    hours_ago(14).await?;
    hours_ago(0).await?;
    ask(heidi, "OPS-11: add a read replica").await.map(drop)
}

async fn call(
    caller: &Remote,
    method: Method,
    path: &[&str],
    body: Value,
) -> anyhow::Result<Value> {
    let request = caller.request(method, path, &[]).json(&body);
    Ok(caller.send(request).await?.body)
}

async fn declare_teams(admin: &Remote) -> anyhow::Result<()> {
    for (set, members, targets) in [
        ("data", ["grace", "heidi"], "model~prod~frank~*"),
        ("payments", ["olivia", "peggy"], "model~prod~alice~payments"),
    ] {
        let (group, members) = (format!("{set}-team"), json!({"members": members}));
        call(admin, Method::PUT, &["groups", &group], members).await?;
        let document = json!({"bindings": [{
            "targets": [targets], "groups": [group], "access": "write", "reason": format!("The {set} team runs these")
        }]});
        call(admin, Method::PUT, &["sets", set], document).await?;
    }
    Ok(())
}

async fn ask(requester: &Remote, reason: &str) -> anyhow::Result<Value> {
    let wish = json!({"target": "model~prod~frank~warehouse", "access": "admin", "ttl": "2h", "reason": reason});
    call(requester, Method::POST, &["requests"], wish).await
}

async fn decide(
    caller: &Remote,
    request: &Value,
    decision: &str,
    reason: &str,
) -> anyhow::Result<Value> {
    let path = [
        "requests",
        request["id"].as_str().unwrap_or_default(),
        decision,
    ];
    call(caller, Method::POST, &path, json!({"reason": reason})).await
}
