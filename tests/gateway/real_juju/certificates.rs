//! Controllers with a public certificate, which is checked against the system's roots and the host name.

use std::process::Command;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Source {
    File,
    ClientStore,
    ClientStoreWithEmptyCa,
    Provider,
}

const SOURCES: [Source; 4] = [
    Source::File,
    Source::ClientStore,
    Source::ClientStoreWithEmptyCa,
    Source::Provider,
];

async fn public(name: &str) -> Simulator {
    let juju = Simulator::start_public(Dialect::Juju36, &[name])
        .await
        .unwrap();
    juju.add_user("bob");
    juju.add_model("alice", "web");
    juju
}

/// The program, told of the controller by that source and with no CA. `roots` are the system's.
fn program(
    setup: &mut Setup,
    words: &str,
    source: Source,
    juju: &Simulator,
    roots: &str,
) -> Command {
    println!("{source:?}");
    let (address, password) = (
        format!("localhost:{}", juju.address().port()),
        juju.password(),
    );
    let account =
        format!("[controllers.default]\nusername = '{USERNAME}'\npassword = '{password}'\n");
    let mut store = format!("controllers:\n  edge:\n    api-endpoints: ['{address}']\n");
    if matches!(source, Source::ClientStoreWithEmptyCa) {
        store += "    ca-cert: \"\"\n";
    }
    setup.write("controllers.yaml", &store);
    let table = match source {
        Source::File => format!("{account}addresses = ['{address}']\n"),
        Source::Provider => String::new(),
        _ => format!("{account}client_store = 'edge'\n"),
    };
    let rest = setup.settings.split("[controllers.").next().unwrap();
    setup.settings = format!("{rest}{table}");
    let mut command = setup.command(words);
    command.env("SSL_CERT_FILE", setup.write("roots.pem", roots));
    command.env("JUJU_DATA", setup.folder.path());
    if matches!(source, Source::Provider) {
        command.env("JUJU_CONTROLLER_ADDRESSES", address);
        command.env("JUJU_USERNAME", USERNAME);
        command.env("JUJU_PASSWORD", password);
    }
    command
}

const BOB: &str = "/v1/grants/model~default~alice~web~bob";

#[tokio::test]
async fn a_controller_with_a_public_certificate_needs_no_ca_however_it_is_described() {
    for source in SOURCES {
        let (mut setup, juju) = (setup("3.6.20", "").await, public("localhost").await);
        let roots = juju.ca_cert();
        let (passed, report) = output(program(&mut setup, "check", source, &juju, &roots)).await;
        assert!(passed, "{report}");
        let gateway = Process::start(program(&mut setup, "serve", source, &juju, &roots)).await;
        gateway.client.put(BOB, access("write")).await.created();
        assert_eq!(juju.level(&web(), "bob").unwrap(), "write");
    }
}

async fn assert_nothing_is_sent(juju: &Simulator, roots: &str) {
    let mut setup = setup("3.6.20", "").await;
    for source in SOURCES {
        let (passed, report) = output(program(&mut setup, "check", source, juju, roots)).await;
        assert!(!passed && report.contains("certificate"), "{report}");
    }
    let gateway = Process::start(program(&mut setup, "serve", Source::File, juju, roots)).await;
    let refused = gateway.client.put(BOB, access("write")).await;
    refused.problem(503, "juju-unavailable");
    assert!(juju.calls().is_empty(), "{:?}", juju.calls());
}

#[tokio::test]
async fn a_public_certificate_for_another_name_is_sent_nothing() {
    for name in ["juju.example.com", "juju-apiserver"] {
        let juju = public(name).await;
        assert_nothing_is_sent(&juju, &juju.ca_cert()).await;
    }
}

#[tokio::test]
async fn a_certificate_from_a_ca_that_is_not_among_the_roots_is_sent_nothing() {
    let (juju, stranger) = (public("localhost").await, public("localhost").await);
    assert_nothing_is_sent(&juju, &stranger.ca_cert()).await;
}

#[tokio::test]
async fn the_systems_roots_do_not_count_where_a_ca_is_configured() {
    let (mut setup, stranger) = (setup("3.6.20", "").await, public("localhost").await);
    let own = setup.juju.ca_cert();
    setup.edit(&own, &stranger.ca_cert());
    setup.edit("addresses = ['127.0.0.1", "addresses = ['localhost");
    let mut check = setup.command("check");
    check.env("SSL_CERT_FILE", setup.write("roots.pem", &own));
    let (passed, report) = output(check).await;
    assert!(!passed, "{report}");
    assert!(setup.juju.calls().is_empty());
}
