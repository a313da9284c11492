//! The real gateway on a temporary ledger, against the simulator.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;
use uuid::Uuid;

use super::remote::Remote;
use super::{local_issuer, print, serve};
use crate::auth::{TokenRequest, WrittenPowers};
use crate::config::Config;
use crate::simulator::{Dialect, Place, Simulator};

const TOKEN_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

const ENTITLEMENT: &str = "
[[entitlements]]
name = 'data-admin'
targets = ['model~prod~frank~*']
levels = ['admin']
max_ttl = '4h'
requesters = { groups = ['data-team'] }
approvers = { users = ['frank'] }
";

struct Tokens {
    admin: String,
    directory: String,
    requester: String,
    approver: String,
    /// What signs them.
    secret: String,
}

pub(super) async fn run(listen: &str) -> anyhow::Result<()> {
    let (juju, jaas) = (furnished_juju().await?, furnished_jaas().await?);
    let folder = tempfile::tempdir()?;
    let secret = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let settings = format!(
        "default_controller = 'prod'\nauth.local.secret = '{secret}'{}{}{ENTITLEMENT}",
        juju.settings("prod"),
        jaas.settings("jaas")
    );
    let mut config = Config::parse(&settings, folder.path())?;
    listen.clone_into(&mut config.listen);
    let issue = |subject: &str, role: &str, user: Option<&str>| {
        let request = TokenRequest {
            subject: subject.into(),
            user: user.map(Into::into),
            powers: WrittenPowers {
                role: role.into(),
                ..WrittenPowers::default()
            },
        };
        local_issuer(&config)?.issue(request, TOKEN_LIFE)
    };
    let tokens = Tokens {
        admin: issue("demo", "admin", None)?,
        directory: issue("directory", "provisioner", None)?,
        requester: issue("grace", "requester", Some("grace"))?,
        approver: issue("frank", "requester", Some("frank"))?,
        secret,
    };
    serve(&config, async |gateway| {
        let mut address = gateway.address();
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        furnish(&Remote::on_this_machine(address, &tokens.admin)?).await?;
        print(guide(address, &tokens))
    })
    .await
}

async fn furnished_juju() -> std::io::Result<Simulator> {
    let juju = Simulator::start_release("3.6.20").await?;
    juju.record_calls(false);
    for user in ["bob", "carol", "dave", "frank", "grace", "heidi", "ivan"] {
        juju.add_user(user);
    }
    for model in ["web", "db", "staging"] {
        juju.add_model("alice", model);
    }
    for model in ["etl", "warehouse"] {
        juju.add_model("frank", model);
    }
    juju.add_offer("alice/db.postgresql");
    juju.set_level(&Place::model("alice/web"), "carol", Some("read"));
    juju.set_level(&Place::model("alice/staging"), "dave", Some("write"));
    juju.set_level(&Place::model("frank/etl"), "dave", Some("admin"));
    Ok(juju)
}

async fn furnished_jaas() -> std::io::Result<Simulator> {
    let jaas = Simulator::start(Dialect::Jaas).await?;
    jaas.record_calls(false);
    jaas.add_model("alice@example.com", "shop");
    jaas.add_offer("alice@example.com/shop.catalogue");
    jaas.add_group_or_role("group-support");
    jaas.set_tuple("user-erin@example.com member group-support", true);
    jaas.set_tuple(
        "group-support#member reader model-alice@example.com/shop",
        true,
    );
    Ok(jaas)
}

/// Through the API, as anyone would.
async fn furnish(gateway: &Remote) -> anyhow::Result<()> {
    let binding = json!({
        "targets": ["model~prod~frank~*"], "groups": ["data-team"], "access": "write", "reason": "The data team runs these"
    });
    for (path, body) in [
        (
            ["groups", "data-team"],
            json!({"members": ["grace", "heidi"]}),
        ),
        (["sets", "data"], json!({"bindings": [binding]})),
    ] {
        let request = gateway.request(Method::PUT, &path, &[]).json(&body);
        gateway.send::<IgnoredAny>(request).await?;
    }
    Ok(())
}

fn guide(address: SocketAddr, tokens: &Tokens) -> String {
    let Tokens {
        admin: token,
        directory,
        requester,
        approver,
        secret,
    } = tokens;
    let curl = format!("curl -s -w '\\n' -H 'Authorization: Bearer {token}'");
    let url = format!("http://{address}");
    format!(
        r#"The gateway is at {url}, with its API at {url}/docs. Ctrl-C stops it.

Its two controllers are simulators, and nothing is kept. prod is Juju, with the users alice, bob, carol
and dave, the models alice/web, alice/db and alice/staging, and the offer alice/db.postgresql. By hand,
carol was given read on web, and dave write on staging. jaas is JAAS, with the model
alice@example.com/shop, which erin@example.com reads through the group support.

The declared set data gives the group data-team, which is grace and heidi, write on all of frank's
models on prod: frank/etl and frank/warehouse. dave was given admin on frank/etl by hand.

# An admin's token
export GATEWAY={url}
export TOKEN={token}
export JUJU_GATEWAY_URL=$GATEWAY JUJU_GATEWAY_TOKEN=$TOKEN

# A token for SCIM
export DIRECTORY_TOKEN={directory}

# What this demo signs tokens with, for trying the `token` command
export DEMO_SECRET={secret}

# grace may ask for admin on frank's models, and frank approves. Play both, in two terminals:
#   JUJU_GATEWAY_TOKEN=$REQUESTER_TOKEN juju-access-gateway request frank/etl --access admin --ttl 1h --reason INC-7
#   JUJU_GATEWAY_TOKEN=$APPROVER_TOKEN juju-access-gateway requests --to-approve
#   JUJU_GATEWAY_TOKEN=$APPROVER_TOKEN juju-access-gateway approve ID
export REQUESTER_TOKEN={requester}
export APPROVER_TOKEN={approver}

# Give carol write on a model for eight hours
{curl} {url}/v1/grants -d '{{"kind": "model", "target": "prod:alice/web", "user": "carol", "access": "write", "ttl": "8h"}}'

# Let bob consume an offer
{curl} {url}/v1/grants -d '{{"kind": "offer", "target": "prod:alice/db.postgresql", "user": "bob", "access": "consume"}}'

# Release the first claim: carol keeps the read that she had before
{curl} -X DELETE {url}/v1/grants/model~prod~alice~web~carol

# See who did what
{curl} '{url}/v1/audit?user=carol'

# ivan joins the data team, and gets write on both of its models
{curl} -X PUT {url}/v1/groups/data-team/members/ivan

# The same API serves JAAS
{curl} {url}/v1/grants -d '{{"kind": "model", "target": "jaas:alice@example.com/shop", "user": "erin@example.com", "access": "write"}}'

# Release that: the answer warns that erin still gets in through her group
{curl} -X DELETE {url}/v1/grants/model~jaas~alice@example.com~shop~erin@example.com
"#
    )
}
