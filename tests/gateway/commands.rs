//! The program's commands and its configuration.

use crate::support::*;

#[tokio::test]
async fn token_prints_a_token_that_serve_accepts_and_no_secret_is_logged() {
    let setup = Setup::new(Dialect::Juju36, "log.level = 'trace'").await;
    let words = "token --subject portal --role Writer --manager sre --ttl 5m --target model~prod~alice~* --level read";
    let (printed, token) = output(setup.command(words)).await;
    assert!(printed && token.lines().count() == 1, "{token}");
    let gateway = setup.serve().await;
    let client = gateway.client.bearing(token.trim());
    let made = client.put(BOB_ON_WEB, access("read")).await;
    assert_eq!(column(&made.json["claims"], "manager"), "sre");
    client
        .put(BOB_ON_WEB, access("write"))
        .await
        .problem(403, "forbidden");
    client
        .put(BOB_ON_OFFER, access("read"))
        .await
        .problem(403, "forbidden");

    let log = gateway.log();
    let line = log
        .lines()
        .find(|line| line.contains(made.header("x-request-id")))
        .unwrap();
    let line: Value = line.parse().unwrap();
    assert_eq!(
        (&line["status"], &line["span"]["actor"]),
        (&json!(201), &json!("local:portal"))
    );
    assert!(
        [SECRET, token.trim(), &setup.juju.password()]
            .iter()
            .all(|secret| !log.contains(secret))
    );
    let (printed, complaint) =
        output(setup.command("token --subject portal --role admin --target model~prod~*")).await;
    assert!(
        !printed && complaint.contains("model~CONTROLLER~OWNER~MODEL"),
        "{complaint}"
    );
}

#[tokio::test]
async fn a_stop_answers_the_request_under_way() {
    let setup = Setup::new(Dialect::Juju36, "").await;
    let mut gateway = setup.serve().await;
    setup.juju.fault_next("ModifyModelAccess", Fault::Hold);
    let stopping = async {
        eventually("the grant is in flight", async || setup.juju.held() == 1).await;
        gateway.signal("TERM");
        eventually("it begins to stop", async || {
            gateway.log().contains("stopping")
        })
        .await;
        setup.juju.release_held();
    };
    tokio::join!(gateway.client.put(BOB_ON_WEB, access("read")), stopping)
        .0
        .created();
    assert!(gateway.ended().await.success());
}

#[tokio::test]
async fn a_configuration_error_names_the_file_and_key_and_no_secret() {
    let mut setup = Setup::new(Dialect::Juju36, "#top").await;
    let (good, password) = (setup.settings.clone(), setup.juju.password());
    let quoted = format!("'{password}'");
    for (from, to, named) in [
        ("#top", "lisen = 'x'", "lisen"),
        ("#top", "juju.timeout = '20'", "juju.timeout"),
        ("#top", "drift.repair = 'perhaps'", "drift.repair"),
        ("#top", "limits.body_bytes = 0", "limits.body_bytes"),
        ("#top", "default_controller = 'edge'", "default_controller"),
        ("#top", "cors.origins = ['*']", "cors.origins"),
        (
            "#top",
            "auth.issuers = [{ name = 'corp', url = 'http://id.example.com', audience = 'x' }]",
            "https",
        ),
        (
            "#top",
            "auth.rules = [{ issuer = 'corp', claims = {}, role = 'admin' }]",
            "auth.rules[0]",
        ),
        ("#top", &format!("tls = {quoted}"), "tls: expected a table"),
        (SECRET, "short", "auth.local.secret"),
        (&quoted, &format!("x{password}"), "line "),
        ("password =", "pasword =", "controllers.prod.pasword"),
        (
            "password =",
            "password_file = 'none'\npassword =",
            "controllers.prod.password_file",
        ),
        (
            "addresses = ['",
            "addresses = ['https://",
            "controllers.prod.addresses",
        ),
        ("BEGIN CERTIFICATE", "", "controllers.prod.ca_cert"),
    ] {
        setup.settings = good.replace(from, to);
        let (started, error) = output(setup.command("serve")).await;
        assert!(
            !started && error.contains("gateway.toml") && error.contains(named),
            "{to}: {error}"
        );
        assert!(!error.contains(&password), "{error}");
    }
}

#[tokio::test]
async fn settings_come_from_files_the_environment_and_the_client_store() {
    let mut setup = Setup::new(Dialect::Juju36, "").await;
    let juju = setup.juju.clone();
    let (address, ca_cert) = (juju.address(), juju.ca_cert().replace('\n', "\n      "));
    let store = format!(
        "controllers:\n  my-cloud:\n    uuid: x\n    api-endpoints: ['{address}']\n    ca-cert: |\n      {ca_cert}\n  \
         other:\n    api-endpoints: []\ncurrent-controller: other\n"
    );
    setup.write("controllers.yaml", &store);
    setup.write("password", &format!("{}\r\n", juju.password()));
    setup.edit(
        &juju.settings("prod"),
        "[controllers.Prod-EU]\r\nclient_store = 'my-cloud'\r\npassword_file = 'password'\r\n",
    );
    setup.edit(SECRET, "the environment overrides this secret");
    let mut serve = setup.command("serve");
    serve
        .env("JUJU_DATA", setup.folder.path())
        .env("JAG_CONTROLLERS__PROD_EU__USERNAME", USERNAME);
    serve.env(
        "JAG_AUTH__LOCAL__SECRET_FILE",
        setup.write("secret", &format!("{SECRET}\n")),
    );
    serve
        .env("JAG_PROTECTED_USERS", "admin, dave")
        .env("JAG_LIMITS__GRANTS_PER_REQUEST", "1");
    // With a controller configured, these are not looked at.
    serve.env("JUJU_CONTROLLER_ADDRESSES", "not an address");

    let gateway = Process::start(serve).await;
    let policy_path = "/v1/targets/model~prod-eu~alice~web/policy";
    gateway
        .client
        .put(policy_path, policy(&[("read", "bob")]))
        .await
        .ok();
    assert_eq!(juju.level(&web(), "bob").unwrap(), "read");
    gateway
        .client
        .put(policy_path, policy(&[("read", "bob carol")]))
        .await
        .problem(413, "too-large");
    assert_eq!(
        gateway
            .client
            .get("/v1/grants/controller~prod-eu~dave")
            .await
            .ok()["protected"],
        true
    );

    let mut mistyped = setup.command("serve");
    mistyped
        .env("JAG_AUTH__ISSUERS__0__NAM", "corp")
        .env("JAG_CONTROLLERS__PROD_EU__USERNAME", USERNAME);
    assert!(output(mistyped).await.1.contains("auth.issuers[0].nam"));
}

#[tokio::test]
async fn the_example_configuration_is_valid_with_every_comment_taken_in() {
    let setup = Setup::new(Dialect::Juju36, "").await;
    for name in [
        "local-secret",
        "prod-password",
        "jaas-secret",
        "prod-ca.pem",
        "corp-keys.json",
        "cert.pem",
        "key.pem",
    ] {
        setup.write(name, SECRET);
    }
    let example = include_str!("../../config/gateway.toml");
    let whole = example.lines().map(|line| {
        line.strip_prefix('#')
            .filter(|rest| !rest.starts_with(' '))
            .unwrap_or(line)
    });
    for text in [example.to_owned(), Vec::from_iter(whole).join("\n")] {
        juju_access_gateway::harness::Config::parse(&text, setup.folder.path()).unwrap();
    }
}

#[tokio::test]
async fn check_says_what_is_wrong_and_how_to_fix_it() {
    let mut setup = Setup::new(Dialect::Juju4, "").await;
    let (juju, good) = (setup.juju.clone(), setup.settings.clone());
    let (passed, report) = output(setup.command("check")).await;
    assert!(passed && report.contains("Juju 4.0.8"), "{report}");
    assert!(!setup.folder.path().join("gateway.db").exists());

    let stranger = Simulator::start(Dialect::Juju4).await.unwrap();
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let with_closed = format!("addresses = ['{}', ", closed.local_addr().unwrap());
    juju.set_level(&web(), USERNAME, Some("write"));
    for (from, to, advice) in [
        ("", "", "juju grant gateway admin alice/web"),
        ("addresses = [", &*with_closed, "is unreachable"),
        (
            &*juju.ca_cert(),
            &*stranger.ca_cert(),
            "juju show-controller",
        ),
        (&*juju.password(), "wrong", "password"),
        (
            "username = 'gateway'",
            "username = 'bob'",
            "juju grant bob superuser",
        ),
        ("127.0.0.1:0", "8080", "listen: use HOST:PORT"),
    ] {
        setup.settings = good.replace(from, to);
        let (passed, report) = output(setup.command("check")).await;
        assert!(!passed && report.contains(advice), "{report}");
    }
    assert_eq!(juju.counts().writes, 0);
}
