//! The grant life cycle on a real controller, for anyone who has one. It has never been run on one.
//!
//! Set terraform-provider-juju's four `JUJU_*` variables, `TEST_MODEL` to `owner/name`, and
//! `TEST_USER` to a user with no access to it. Then: `cargo test real_controller -- --ignored`

use crate::support::*;

async fn life_cycle(variables: impl Fn(&str) -> String) {
    let folder = tempfile::tempdir().unwrap();
    let mut serve = command();
    serve.arg("serve").current_dir(&folder);
    serve
        .env("JAG_LISTEN", "127.0.0.1:0")
        .env("JAG_AUTH__LOCAL__SECRET", SECRET);
    for name in [
        "JUJU_CONTROLLER_ADDRESSES",
        "JUJU_USERNAME",
        "JUJU_PASSWORD",
        "JUJU_CA_CERT",
    ] {
        serve.env(name, variables(name));
    }
    let gateway = Process::start(serve).await;
    let (client, model) = (&gateway.client, variables("TEST_MODEL").replace('/', "~"));
    let path = format!(
        "/v1/grants/model~default~{model}~{}",
        variables("TEST_USER")
    );
    client.get(&path).await.problem(404, "grant-not-found");
    client.put(&path, access("read")).await.created();
    for level in ["admin", "write", "read"] {
        client.put(&path, access(level)).await.ok();
        assert_eq!(client.get(&path).await.ok()["live_access"], level);
    }
    client.delete(&path).await.ok();
    client.get(&path).await.problem(404, "grant-not-found");
}

#[tokio::test]
#[ignore = "needs a real controller"]
async fn the_life_cycle_works_on_a_real_controller() {
    life_cycle(|name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"))).await;
}

#[tokio::test]
async fn the_providers_variables_are_all_that_a_controller_needs() {
    let juju = furnished(Dialect::Juju36).await;
    let second = juju.add_address().await.unwrap();
    life_cycle(|name| match name {
        "JUJU_CONTROLLER_ADDRESSES" => format!("{}, {second}", juju.address()),
        "JUJU_USERNAME" => format!("{USERNAME}@local"),
        "JUJU_PASSWORD" => juju.password(),
        "JUJU_CA_CERT" => juju.ca_cert().replace('\n', "\r\n    "),
        "TEST_MODEL" => "alice/web".into(),
        _ => "bob".into(),
    })
    .await;
    assert_eq!(juju.history(&web(), "bob").len(), 5);
}
