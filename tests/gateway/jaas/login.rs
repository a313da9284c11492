//! Reaching JAAS, logging in, and what `check` says when that fails.

use super::*;

async fn jaas_setup() -> Setup {
    crate::backends::setup(Dialect::Jaas, "").await
}

#[tokio::test]
async fn check_tells_each_cause_apart_and_says_what_to_do() {
    let (stranger, juju) = (
        Simulator::start(Dialect::Jaas).await.unwrap(),
        Simulator::start_public(Dialect::Juju36, &["127.0.0.1"])
            .await
            .unwrap(),
    );
    for (fault, words) in [
        (
            "none",
            "ok       controller prod: JAAS, with gateway@serviceaccount as an administrator",
        ),
        ("prefix", "check the address and its path prefix"),
        ("host name", "use the host name in JAAS's certificate"),
        ("ca", "set ca_cert to the CA that signed it"),
        ("secret", "Check client_id and client_secret"),
        (
            "rights",
            "add-permission user-gateway@serviceaccount administrator controller-jimm",
        ),
        ("plain Juju", "is not JAAS"),
        ("client ID", "client_id: JAAS takes only letters"),
        ("no secret", "client_secret: it is not set"),
        ("both accounts", "Set one pair"),
        ("password", "If it is JAAS, set client_id"),
    ] {
        let mut setup = jaas_setup().await;
        let jaas = setup.juju.clone();
        let secret = format!("client_secret = '{}'", jaas.password());
        match fault {
            "prefix" => setup.edit("/jimm", ""),
            "host name" => setup.edit("['127.0.0.1", "['localhost"),
            "ca" => setup.edit(&jaas.ca_cert(), &stranger.ca_cert()),
            "secret" => setup.edit(&jaas.password(), "not-the-one"),
            "rights" => jaas.set_level(&Place::Controller, SERVICE_ACCOUNT, None),
            "plain Juju" => {
                setup.edit(&jaas.endpoint(), &juju.endpoint());
                setup.edit(&jaas.ca_cert(), &juju.ca_cert());
            }
            "client ID" => setup.edit("'gateway'", "'not_the_one'"),
            "no secret" => setup.edit(&secret, ""),
            "both accounts" => setup.edit("client_id", "username = 'admin'\nclient_id"),
            "password" => setup.edit(
                &format!("client_id = 'gateway'\n{secret}"),
                "username = 'gateway'\npassword = 'x'",
            ),
            _ => {}
        }
        let (is_fine, said) = output(setup.command("check")).await;
        assert!(
            is_fine == (fault == "none") && said.contains(words),
            "{fault}: {said}"
        );
        assert_eq!(
            said.matches("PROBLEM").count(),
            usize::from(!is_fine),
            "{said}"
        );
        assert!(
            ["not-the-one", "not_the_one", &jaas.password()]
                .iter()
                .all(|one| !said.contains(one)),
            "{said}"
        );
        let may_log_in = ["none", "secret", "rights"].contains(&fault);
        assert_eq!(
            jaas.counts().logins > 0,
            may_log_in,
            "no secret for a stranger"
        );
    }
}

#[tokio::test]
async fn the_account_comes_from_a_file_or_the_providers_variables_as_people_write_it() {
    let mut setup = jaas_setup().await;
    let jaas = setup.juju.clone();
    setup.write("jaas-secret", &format!("{}\r\n", jaas.password()));
    setup.edit(
        &format!("client_secret = '{}'", jaas.password()),
        "client_secret_file = 'jaas-secret'",
    );
    setup.edit("'gateway'", "' gateway@serviceaccount '");
    setup.edit("/jimm'", "/jimm/'");
    let from_file = setup.command("serve");
    setup
        .settings
        .truncate(setup.settings.find("[controllers").unwrap());
    let mut from_variables = setup.command("serve");
    from_variables.envs([
        ("JUJU_CONTROLLER_ADDRESSES", jaas.endpoint()),
        ("JUJU_CLIENT_ID", USERNAME.into()),
        ("JUJU_CLIENT_SECRET", jaas.password()),
        ("JUJU_CA_CERT", jaas.ca_cert()),
    ]);
    for (mut command, user) in [(from_file, BOB), (from_variables, CAROL)] {
        command.env("JAG_LOG__LEVEL", "trace");
        let gateway = Process::start(command).await;
        let body = json!({"kind": "model", "target": "shop", "user": user, "access": "read"});
        gateway.client.post("/v1/grants", body).await.created();
        assert_eq!(jaas.relations(&shop().place, user), ["read"]);
        assert!(!gateway.log().contains(&jaas.password()));
    }
}

#[tokio::test]
async fn a_refused_login_is_tried_again_and_stops_no_release() {
    let app = jaas().await;
    app.gateway().start_jobs();
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    app.juju.set_outage(Outage::IdentityProvider, true);
    app.juju.drop_connections();
    let logins = app.juju.counts().logins;
    eventually("it tries again", async || {
        app.juju.counts().logins > logins + 1
    })
    .await;
    app.admin
        .put(&shop().grant(CAROL), access("read"))
        .await
        .problem(503, "juju-unavailable");
    app.admin.delete(&shop().grant(BOB)).await.expect(202);
    app.juju.set_outage(Outage::IdentityProvider, false);
    eventually("bob is lowered", async || {
        held(&app, &shop(), BOB).is_empty()
    })
    .await;
}

#[tokio::test]
async fn rights_that_are_given_later_need_no_restart() {
    let app = jaas().await;
    app.juju
        .set_level(&Place::Controller, SERVICE_ACCOUNT, None);
    app.admin
        .put(&shop().grant(BOB), access("read"))
        .await
        .problem(502, "juju-rights");
    app.juju
        .set_level(&Place::Controller, SERVICE_ACCOUNT, Some("superuser"));
    Route::Grant.claim(&app, &[&shop()], BOB, "read").await;
}

#[tokio::test]
async fn a_password_for_jaas_is_refused_with_the_way_to_log_in() {
    let jaas = Simulator::start_public(Dialect::Jaas, &["juju-apiserver"])
        .await
        .unwrap();
    jaas.serve_without_prefix();
    let mut setup = Setup::new(Dialect::Juju4, "").await;
    let as_juju = jaas
        .settings("prod")
        .replace("client_id", "username")
        .replace("client_secret", "password");
    setup.edit(&setup.juju.settings("prod"), &as_juju);
    let answer = setup
        .start()
        .await
        .portal
        .put(BOB_ON_WEB, access("read"))
        .await;
    let detail = answer.problem(502, "juju-unsupported");
    assert!(
        detail.contains("is JAAS") && detail.contains("client_id"),
        "{detail}"
    );
}
