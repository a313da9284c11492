//! Controllers that the `juju` CLI reaches through a Kubernetes port-forward.

use std::process::Command;

use super::*;

const PROXY_TOKEN: &str = "the-token-of-the-service-account";

/// The controller is described by an entry in the client store, with these endpoints and a proxy.
async fn behind_a_proxy(endpoints: impl Fn(&Simulator) -> String) -> Setup {
    let mut setup = setup("3.6.20", "").await;
    let juju = setup.juju.clone();
    let store = format!(
        "controllers:
  micro:
    api-endpoints: [{}]
    ca-cert: {:?}
    proxy-config:
      type: kubernetes-port-forward
      config:
        api-host: https://127.0.0.1:16443
        namespace: controller-micro
        remote-port: '17070'
        service: controller-service
        service-account-token: {PROXY_TOKEN}
",
        endpoints(&juju),
        juju.ca_cert()
    );
    setup.write("controllers.yaml", &store);
    let table = format!(
        "[controllers.prod]\nclient_store = 'micro'\nusername = '{USERNAME}'\npassword = '{}'\n",
        juju.password()
    );
    setup.edit(&juju.settings("prod"), &table);
    setup
}

fn own_address(juju: &Simulator) -> String {
    format!("'{}'", juju.address())
}

fn program(setup: &Setup, words: &str) -> Command {
    let mut command = setup.command(words);
    command.env("JUJU_DATA", setup.folder.path());
    command
}

#[track_caller]
fn assert_names_the_proxy(text: &str) {
    for word in ["Kubernetes", "proxy", "addresses"] {
        assert!(text.contains(word), "no {word} in: {text}");
    }
    assert!(!text.contains(PROXY_TOKEN), "{text}");
}

#[tokio::test]
async fn check_names_the_proxy_when_the_endpoints_do_not_answer() {
    let setup = behind_a_proxy(own_address).await;
    setup.juju.set_down(true);
    let (passed, report) = output(program(&setup, "check")).await;
    assert!(!passed, "{report}");
    assert_names_the_proxy(&report);
}

#[tokio::test]
async fn check_and_serve_name_the_proxy_when_there_are_no_endpoints() {
    let setup = behind_a_proxy(|_| String::new()).await;
    for words in ["check", "serve"] {
        let (passed, report) = output(program(&setup, words)).await;
        assert!(!passed, "{report}");
        assert_names_the_proxy(&report);
    }
}

#[tokio::test]
async fn the_refusal_the_status_and_the_log_name_the_proxy() {
    let setup = behind_a_proxy(own_address).await;
    setup.juju.set_down(true);
    let gateway = Process::start(program(&setup, "serve")).await;
    let refused = gateway.client.put(BOB_ON_WEB, access("read")).await;
    assert_names_the_proxy(&refused.problem(503, "juju-unavailable"));
    assert_names_the_proxy(&status(&gateway.client).await.to_string());
    assert_names_the_proxy(&gateway.log());
    assert_eq!(setup.juju.level(&web(), "bob"), None);
}

#[tokio::test]
async fn an_entry_with_a_proxy_works_if_its_endpoints_answer_or_addresses_are_set() {
    let mut forwarded = behind_a_proxy(|_| String::new()).await;
    forwarded.settings += &format!("addresses = [{}]\n", own_address(&forwarded.juju));
    for setup in [behind_a_proxy(own_address).await, forwarded] {
        let (passed, report) = output(program(&setup, "check")).await;
        assert!(passed && !report.contains(PROXY_TOKEN), "{report}");
        let gateway = Process::start(program(&setup, "serve")).await;
        gateway
            .client
            .put(BOB_ON_WEB, access("read"))
            .await
            .created();
        assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "read");
    }
}

#[tokio::test]
async fn a_wrong_password_is_not_blamed_on_the_proxy() {
    let mut setup = behind_a_proxy(own_address).await;
    setup.edit(&setup.juju.password(), "not-the-one");
    let (passed, report) = output(program(&setup, "check")).await;
    assert!(!passed && report.contains("password"), "{report}");
    assert!(!report.contains("Kubernetes"), "{report}");
}
