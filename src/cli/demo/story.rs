//! What has happened by the time the demo is ready. All but the drift goes through the API.

use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::remote::Remote;
use crate::simulator::{Place, Simulator};

pub(super) struct Cast {
    pub admin: Remote,
    pub grace: Remote,
    pub frank: Remote,
    pub heidi: Remote,
}

pub(super) async fn play(cast: &Cast, juju: &Simulator) -> anyhow::Result<()> {
    declare_teams(&cast.admin).await?;
    lend_access(&cast.admin).await?;
    ask_for_access(cast).await?;
    juju.set_level(&Place::model("alice/payments"), "peggy", Some("read"));
    Ok(())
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

/// One claim that is over, and one that ends in some days.
async fn lend_access(admin: &Remote) -> anyhow::Result<()> {
    let olivia = ["grants", "model~prod~alice~payments~olivia"];
    let terms = json!({"access": "admin", "ttl": "2h", "reason": "OPS-4: rotate the card keys"});
    call(admin, Method::PUT, &olivia, terms).await?;
    let release = admin.request(Method::DELETE, &olivia, &[("reason", "OPS-4 is done")]);
    admin.send::<Value>(release).await?;

    let dave = ["grants", "model~prod~alice~payments~dave"];
    let terms = json!({"access": "read", "ttl": "3d", "reason": "OPS-9: the quarterly review"});
    call(admin, Method::PUT, &dave, terms).await.map(drop)
}

/// grace's request is granted and given back, and heidi's waits.
async fn ask_for_access(cast: &Cast) -> anyhow::Result<()> {
    let wish = |reason: &str| json!({"target": "model~prod~frank~warehouse", "access": "admin", "ttl": "2h", "reason": reason});
    let first = wish("INC-3: the nightly load is stuck");
    let asked = call(&cast.grace, Method::POST, &["requests"], first).await?;
    for (caller, decision, reason) in [
        (&cast.frank, "approve", "Go ahead"),
        (&cast.grace, "withdraw", "INC-3 is over"),
    ] {
        let id = asked["id"].as_str().unwrap_or_default();
        let path = ["requests", id, decision];
        call(caller, Method::POST, &path, json!({"reason": reason})).await?;
    }
    let second = wish("OPS-11: add a read replica");
    call(&cast.heidi, Method::POST, &["requests"], second).await?;
    Ok(())
}
