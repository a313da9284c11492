//! JAAS and plain Juju behind one gateway.

use super::*;

const ON_EDGE: &str = "model~edge~alice@example.com~shop";

async fn with_edge() -> (TestApp, Simulator) {
    let mut app = jaas().await;
    let edge = app.add_edge(Dialect::Juju36).await;
    edge.add_model(ALICE, "shop");
    (app, edge)
}

#[tokio::test]
async fn one_request_names_both_and_is_all_or_nothing() {
    let (app, edge) = with_edge().await;
    let levels = || (held(&app, &shop(), BOB), edge.level(&shop().place, BOB));
    let body =
        json!({"grant": [{"targets": [shop().id, ON_EDGE], "users": [BOB], "access": "write"}]});
    edge.fault_next("ModifyModelAccess", failure("out of order", ""));
    app.portal
        .post("/v1/changes", body.clone())
        .await
        .problem(422, "juju-refused");
    assert_eq!(levels(), (String::new(), None));
    app.portal.post("/v1/changes", body).await.ok();
    assert_eq!(levels(), ("write".into(), Some("write".into())));
    assert_eq!(offboard(&app, BOB).await.ok()["complete"], true);
    assert_eq!(levels(), (String::new(), None));
}

#[tokio::test]
async fn neither_is_searched_for_what_the_other_has_lost() {
    let (app, edge) = with_edge().await;
    app.portal
        .put(&format!("/v1/grants/{ON_EDGE}~{BOB}"), access("read"))
        .await
        .created();
    app.portal
        .put(&shop().grant(BOB), access("read"))
        .await
        .created();
    for (lost, silent, id) in [(&edge, &app.juju, ON_EDGE), (&app.juju, &edge, &shop().id)] {
        lost.destroy(&shop().place);
        silent.set_down(true);
        app.portal
            .delete(&format!("/v1/grants/{id}~{BOB}"))
            .await
            .ok();
        silent.set_down(false);
    }
}

#[tokio::test]
async fn a_name_that_passes_to_the_other_kind_of_controller_takes_no_claim_along() {
    let mut app = jaas().await;
    Route::Grant.claim(&app, &[&shop()], BOB, "write").await;
    let juju = Simulator::start(Dialect::Juju36).await.unwrap();
    juju.add_model(ALICE, "shop");
    let (of_jaas, of_juju) = (app.juju.settings("prod"), juju.settings("prod"));
    app.setup.edit(&of_jaas, &of_juju);
    app.restart().await;
    app.admin.delete(&shop().grant(BOB)).await.ok();
    assert_eq!(
        (juju.counts().writes, held(&app, &shop(), BOB)),
        (0, "write".into())
    );

    app.setup.edit(&of_juju, &of_jaas);
    app.restart().await;
    app.scan().await;
    retries(&app).await;
    assert_eq!(held(&app, &shop(), BOB), "");
}
