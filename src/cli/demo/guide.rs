//! What the demo prints.

use std::net::SocketAddr;

pub(super) struct Tokens {
    pub admin: String,
    pub reader: String,
    pub directory: String,
    pub requester: String,
    pub approver: String,
    /// What signs them.
    pub secret: String,
}

pub(super) fn guide(address: SocketAddr, tokens: &Tokens) -> String {
    let Tokens {
        admin: token,
        reader,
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
models on prod: frank/etl and frank/warehouse. dave was given admin on frank/etl by hand. heidi has asked
for admin on frank/warehouse, and waits for frank.

The set payments gives olivia and peggy write on alice/payments. peggy was then lowered by hand, so
her grant has drifted. This history was played through the API, with the clock set back by five days.

# An admin's token
export GATEWAY={url}
export TOKEN={token}
export JUJU_GATEWAY_URL=$GATEWAY JUJU_GATEWAY_TOKEN=$TOKEN

# A reader's token
export READER_TOKEN={reader}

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

# Or open the console, as an admin
{url}/console#token={token}

# As a reader
{url}/console#token={reader}

# As the requester, grace
{url}/console#token={requester}

# As the approver, frank
{url}/console#token={approver}
"#
    )
}
