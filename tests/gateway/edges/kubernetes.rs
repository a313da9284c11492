//! The variables that Kubernetes sets for the Services beside a pod.

use crate::support::*;

/// As the kubelet makes them. No address in them is dialled.
fn variables_of(service: &str, host: &str) -> Vec<(String, String)> {
    let url = |protocol: &str, port| match host.contains(':') {
        true => format!("{protocol}://[{host}]:{port}"),
        false => format!("{protocol}://{host}:{port}"),
    };
    let mut variables = vec![
        ("SERVICE_HOST".to_owned(), host.to_owned()),
        ("SERVICE_PORT".to_owned(), "80".to_owned()),
        ("PORT".to_owned(), url("tcp", 80)),
    ];
    for (name, port, protocol) in [
        ("http-api", 80, "tcp"),
        ("file", 53, "udp"),
        ("port", 9, "sctp"),
    ] {
        let link = format!("PORT_{port}_{protocol}");
        variables.extend([
            (format!("SERVICE_PORT_{name}"), port.to_string()),
            (format!("{link}_PROTO"), protocol.to_owned()),
            (format!("{link}_PORT"), port.to_string()),
            (format!("{link}_ADDR"), host.to_owned()),
            (link, url(protocol, port)),
        ]);
    }
    let whole = |suffix| {
        format!("{service}_{suffix}")
            .to_uppercase()
            .replace('-', "_")
    };
    variables
        .into_iter()
        .map(|(suffix, value)| (whole(suffix), value))
        .collect()
}

#[tokio::test]
async fn it_serves_beside_services_that_are_named_like_its_keys() {
    let mut setup = Setup::new(Dialect::Juju36, "").await;
    setup.edit("controllers.prod", "controllers.a-service-port-b");
    setup.edit(&setup.juju.password(), "overridden");
    let mut serve = setup.command("serve");
    for service in
        "jag jag-db jag-config jag-listen jag-database jag-auth jag-port jag--0 jag-drift--repair"
            .split(' ')
    {
        serve.envs(variables_of(service, "127.0.0.2"));
    }
    serve.envs(variables_of("jag-v6", "::1"));
    serve.env(
        "JAG_CONTROLLERS__A_SERVICE_PORT_B__PASSWORD",
        setup.juju.password(),
    );
    let gateway = Process::start(serve).await;
    let grant = "/v1/grants/model~a-service-port-b~alice~web~bob";
    gateway.client.put(grant, access("read")).await.created();
    assert_eq!(setup.juju.level(&web(), "bob").unwrap(), "read");
}

#[tokio::test]
async fn a_mistyped_key_is_still_an_error() {
    let setup = Setup::new(Dialect::Juju36, "").await;
    for (name, value, named) in [
        ("JAG_DRIFT__REPIAR", "true", "repiar"),
        ("JAG_PORT", "8080", "`port`"),
        ("JAG_LISTEN_PORT", "8080", "listen_port"),
        ("JAG_DATABASE_HOST", "127.0.0.1", "database_host"),
        ("JAG_LIMITS__SERVICE_PORT", "80", "service_port"),
        (
            "JAG_CONTROLLERS__PROD__API_SERVICE_PORT",
            "17070",
            "api_service_port",
        ),
    ] {
        let mut check = setup.command("check");
        check
            .envs(variables_of("jag", "127.0.0.2"))
            .env(name, value);
        let (passed, error) = output(check).await;
        assert!(
            !passed && error.contains("unknown field") && error.contains(named),
            "{name}: {error}"
        );
    }
}
